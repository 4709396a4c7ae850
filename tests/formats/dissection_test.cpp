#include <numeric>

#include "formats/matrix_impl.hpp"
#include "formats/ordering/dissection.hpp"
#include "formats/ordering/metis.hpp"
#include "tests/support/nasty.hpp"
#include "tests/support/problems.hpp"

namespace krylith::test {
namespace {

using detail::Dissection;

/// Nodes on a grid, each tied to the 26 around it or only to those along the axes.
Sparse solid(int nx, int ny, int nz, int unknowns, bool has_corners) {
    Triplets entries;
    for (int node = 0; node < nx * ny * nz; ++node) {
        for (int step = 0; step < 27; ++step) {
            const int dx = step % 3 - 1, dy = step / 3 % 3 - 1, dz = step / 9 - 1;
            const int x = node % nx + dx, y = node / nx % ny + dy, z = node / (nx * ny) + dz;
            if (std::min({x, y, z}) < 0 || x >= nx || y >= ny || z >= nz ||
                (!has_corners && dx * dx + dy * dy + dz * dz > 1))
                continue;
            for (int k = 0; k < unknowns * unknowns; ++k)
                entries.emplace_back(node * unknowns + k / unknowns,
                                     (x + nx * (y + ny * z)) * unknowns + k % unknowns, 1);
        }
    }
    const Index order = Index{nx} * ny * nz * unknowns;
    return sparse(order, order, entries);
}

Dissection dissection_of(const Device& device, const Sparse& A,
                         const std::vector<int>& partners = {}) {
    const Matrix<double> matrix = put<double>(device, A, Format::csr);
    return dissect(*detail::storage_of(matrix).pattern(), kernels::Array<int>(device, partners));
}

/// Each entry must join a node of the tree with itself or with one of its ancestors.
void check_tree(const Sparse& A, const Dissection& found) {
    std::vector<int> rows(A.rows()), heap_number(A.rows());
    std::iota(rows.begin(), rows.end(), 0);
    std::vector<int> sorted = found.order;
    std::ranges::sort(sorted);
    REQUIRE(sorted == rows);
    REQUIRE(std::accumulate(found.tree.begin(), found.tree.end(), 0) == A.rows());
    auto row = found.order.begin();
    auto size = found.tree.begin();
    for (int width = 1 << (Dissection::levels - 1); width > 0; width /= 2) {
        for (int k = 0; k < width; ++k, ++size) {
            for (int count = 0; count < *size; ++count) heap_number[*row++] = width + k;
        }
    }
    Index across = 0;
    for (Index i = 0; i < A.rows(); ++i) {
        for (Sparse::InnerIterator entry(A, i); entry; ++entry) {
            int lower = std::max(heap_number[entry.row()], heap_number[entry.col()]);
            const int upper = std::min(heap_number[entry.row()], heap_number[entry.col()]);
            while (lower > upper) lower /= 2;
            across += lower != upper ? 1 : 0;
        }
    }
    CHECK(across == 0);
}

TEST_CASE("a nested dissection fills in about as little as METIS's, and says how much",
          "[direct]") {
    ON_EVERY_DEVICE;
    const int which = GENERATE(0, 1, 2);
    const Sparse A = which == 0   ? solid(70, 50, 1, 1, false)
                     : which == 1 ? solid(15, 14, 13, 1, false)
                                  : solid(14, 9, 8, 3, true);
    const Dissection found = dissection_of(device, A);
    check_tree(A, found);
    CHECK(found.has_small_separators);
    CHECK(found.order == dissection_of(device, A).order);

    detail::Neighbours graph(*detail::storage_of(put<double>(device, A, Format::csr)).pattern());
    const detail::Fill own = count_fill(graph, found.order, infinity);
    CHECK(std::abs(std::log(found.fill.entries / own.entries)) < 0.2);
    const auto places = places_by_metis(graph);
    if (!places) SKIP("METIS is not installed");
    std::vector<int> order(places->size());
    for (int row = 0; row < graph.order(); ++row) order[(*places)[row]] = row;
    CHECK(own.entries < 1.2 * count_fill(graph, order, infinity).entries);
}

TEST_CASE("a nested dissection takes pieces, chains, dense rows and one-sided entries",
          "[direct][kernels]") {
    ON_EVERY_DEVICE;
    Triplets entries;
    add_block(entries, solid(12, 11, 1, 2, true), 0, 0);
    add_block(entries, solid(6, 5, 5, 1, false), 264, 264);
    add_block(entries, tridiagonal(200, 1, 1, 1), 414, 414);
    // Rows 614 to 629 are empty, and the last has an entry for half of the others.
    for (int k = 0; k < 630; k += 2) entries.emplace_back(630, k, 1);
    const Sparse one_sided = sparse(631, 631, entries);
    for (const Sparse& A : {one_sided, Sparse(one_sided + Sparse(one_sided.transpose()))}) {
        const Dissection found = dissection_of(device, A);
        check_tree(A, found);
        CHECK(found.order.back() == 630);
    }
    for (const Sparse& A :
         {identity(1), identity(90), sparse(Dense::Ones(70, 70)), star(150, 3, 1)})
        check_tree(A, dissection_of(device, A));
}

TEST_CASE("a nested dissection puts a weak row after its partner", "[direct][kernels]") {
    ON_EVERY_DEVICE;
    const Sparse A = solid(16, 16, 1, 1, true);
    std::vector<int> partners(256);
    for (int row = 1; row < 256; row += 2) partners[row] = row;
    const Dissection found = dissection_of(device, A, partners);
    check_tree(A, found);
    for (int row = 1; row < 256; row += 2)
        CHECK(std::ranges::find(found.order, row - 1) < std::ranges::find(found.order, row));
}

TEST_CASE("a nested dissection puts a few weak rows after all their neighbours",
          "[direct][kernels]") {
    ON_EVERY_DEVICE;
    const Sparse A = solid(16, 16, 1, 1, false);
    std::vector<int> partners(256);
    for (int row = 17; row < 240; row += 17) partners[row] = row;
    const Dissection found = dissection_of(device, A, partners);
    check_tree(A, found);
    for (int row = 17; row < 240; row += 17) {
        for (const int other : {row - 16, row - 1, row + 1, row + 16})
            CHECK(std::ranges::find(found.order, other) < std::ranges::find(found.order, row));
    }
}

TEST_CASE("a nested dissection owns up to a graph without small separators", "[direct]") {
    ON_EVERY_DEVICE;
    const Sparse A = Random(5, false).matrix(3000, 3000, 0.002);
    const Dissection found = dissection_of(device, A);
    check_tree(A, found);
    CHECK_FALSE(found.has_small_separators);
}

}  // namespace
}  // namespace krylith::test
