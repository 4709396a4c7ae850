#pragma once

#include <numeric>

#include "tests/support/oracle.hpp"

namespace krylith::test {

enum class Mirroring { symmetric, hermitian, general };

/// A flat mesh on side x side nodes whose squares are cut along random diagonals. Each node has
/// `size` unknowns. Plain arrays, since Eigen is slow to build large ones without the optimiser.
template <Scalar T>
struct Mesh {
    int side, size = 1;
    Mirroring kind = Mirroring::hermitian;
    /// Nodes are numbered at random.
    bool is_scrambled = true;

    /// It is positive definite if Hermitian, and nearly annihilates a constant if real.
    HostCsr<T> csr(unsigned seed = 0) const {
        std::vector<int> places(static_cast<std::size_t>(side) * side), numbers(places.size());
        std::iota(places.begin(), places.end(), 0);
        if (is_scrambled) std::shuffle(places.begin(), places.end(), std::mt19937(1));
        for (int node = 0; node < side * side; ++node) numbers[places[node]] = node;
        const Index rows = Index{side} * side * size;
        HostCsr<T> A{rows, rows, {0}};
        for (int node = 0; node < side * side; ++node) {
            std::vector<int> others = neighbours(places[node]);
            for (int& other : others) other = numbers[other];
            std::ranges::sort(others);
            for (int u = 0; u < size; ++u) append_row(A, node * size + u, others, seed);
        }
        return A;
    }

private:
    static unsigned mixed(unsigned a, unsigned b) {
        return (a * 2654435761U + b) * 2246822519U >> 20;
    }

    std::vector<int> neighbours(int place) const {
        std::vector<int> found;
        for (int k = 0; k < 9; ++k) {
            const int dx = k % 3 - 1, dy = k / 3 - 1, x = place % side + dx, y = place / side + dy;
            if (x < 0 || y < 0 || x == side || y == side) continue;
            const bool rises = mixed(x - (dx > 0), y - (dy > 0)) % 2 == 0;
            if (dx * dy == 0 || (dx * dy > 0) == rises) found.push_back(y * side + x);
        }
        return found;
    }
    void append_row(HostCsr<T>& A, int row, const std::vector<int>& nodes, unsigned seed) const {
        double sum = 1.0 / 1024;
        std::size_t diagonal = 0;
        for (int k = 0; k < std::ssize(nodes) * size; ++k) {
            const int col = nodes[k / size] * size + k % size;
            const bool is_swapped = kind != Mirroring::general && col < row;
            const unsigned bits = is_swapped ? mixed(col + seed, row) : mixed(row + seed, col);
            const Complex value(-1 - bits % 64 / 64.0, (1 + (bits >> 6)) / 1024.0);
            if (col == row) diagonal = A.values.size();
            if (col != row) sum += (is_complex<T> ? 0.125 : 0) - value.real();
            A.col_indices.push_back(col);
            A.values.push_back(
                narrow<T>(is_swapped && kind == Mirroring::hermitian ? std::conj(value) : value));
        }
        A.values[diagonal] = narrow<T>(sum);
        A.row_offsets.push_back(std::ssize(A.values));
    }
};

}  // namespace krylith::test
