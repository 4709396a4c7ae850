#pragma once

#include "tests/support/problems.hpp"

// Systems with several fields on an m x m grid.
namespace krylith::test {

/// The block `weights` for each entry of A, so that the fields are interleaved.
inline Sparse by_nodes(const Sparse& A, const Rows& weights) {
    const auto size = std::ssize(weights);
    Triplets entries;
    for (Index row = 0; row < A.rows(); ++row) {
        for (Sparse::InnerIterator entry(A, row); entry; ++entry) {
            for (Index k = 0; k < size * size; ++k) {
                if (const Complex weight = weights[k / size][k % size]; weight != 0.0)
                    entries.emplace_back(row * size + k / size, entry.col() * size + k % size,
                                         weight * entry.value());
            }
        }
    }
    return sparse(size * A.rows(), size * A.cols(), entries);
}

/// Each node less the one before it along an axis.
inline Sparse upwind_difference(Index m, int axis) {
    Triplets entries;
    for (Index node = 0; node < m * m; ++node) {
        entries.emplace_back(node, node, 1);
        if ((axis == 0 ? node % m : node / m) > 0)
            entries.emplace_back(node, node - (axis == 0 ? 1 : m), -1);
    }
    return sparse(m * m, m * m, entries);
}

/// The balances of two phases, for a saturation and a pressure, in that order.
inline Sparse two_phase_flow(Index m) {
    return by_nodes(laplacian(m), {{0, 0.3}, {0, 0.7}}) +
           by_nodes(identity(m * m), {{1, 0}, {-1, 0}}) +
           by_nodes(upwind_difference(m, 0), {{2, 0}, {-1.9, 0}});
}

/// An implicit step of sound in a fast stream: three fields, which are all carried along.
inline Sparse sound_in_a_stream(Index m) {
    return by_nodes(upwind_difference(m, 0), {{1.2, 1, 0}, {1, 1.2, 0}, {0, 0, 1.2}}) +
           by_nodes(upwind_difference(m, 1), {{1.1, 0, 1}, {0, 1.1, 0}, {1, 0, 1.1}}) +
           0.01 * identity(3 * m * m);
}

/// Three fields that diffuse, of which each drives the next.
inline Sparse driven_diffusion(Index m) {
    const Sparse across = upwind_difference(m, 0), along = upwind_difference(m, 1);
    const double h = 1.0 / static_cast<double>(m);
    return by_nodes(laplacian(m), {{1, 0.2, 0}, {0, 1, 0}, {0, 0, 1}}) +
           by_nodes(Sparse(across - Sparse(across.adjoint())),
                    {{0, 0, 0}, {3 * h, 0, 0}, {0, 0, 0}}) +
           by_nodes(Sparse(along - Sparse(along.adjoint())),
                    {{0, 0, 0}, {0, 0, 3 * h}, {3 * h, 0, 0}});
}

/// Two-phase flow with so many wells before and after its cells, each of which meets a line of
/// them.
inline Sparse flow_with_wells(Index m, Index before, Index after) {
    const Index cells = 2 * m * m, wells = before + after;
    Triplets entries;
    add_block(entries, two_phase_flow(m), before, before);
    for (Index k = 0; k < wells; ++k) {
        const Index well = k < before ? k : cells + k;
        for (Index step = 0; step < m / 2; ++step) {
            const Index row = before + 2 * ((k + 1) * m / (wells + 1) * m + step);
            for (const auto& [i, share] : {std::pair(row, 0.3), {row + 1, 0.7}, {well, -1.0}}) {
                entries.emplace_back(i, row + 1, share);
                entries.emplace_back(i, well, -share);
            }
        }
    }
    return sparse(cells + wells, cells + wells, entries);
}

/// A short step of four species in a stream, which meet only by reacting within a cell.
inline Sparse reacting_species(Index m) {
    return by_nodes(laplacian(m) + 2 * upwind_difference(m, 0) + identity(m * m),
                    {{1, 0, 0, 0}, {0, 2, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 3}}) +
           by_nodes(identity(m * m),
                    {{90, -40, 0, -5}, {-90, 70, -8, 0}, {0, -30, 9, -60}, {0, 0, -1, 65}});
}

/// A step of the Cahn-Hilliard equation, for a concentration and its potential. Neither is carried.
inline Sparse phase_separation(Index m) {
    return by_nodes(laplacian(m), {{0, 500}, {-2, 0}}) +
           by_nodes(identity(m * m), {{1, 0}, {-1, 1}});
}

inline Sparse stored_by_field(const Sparse& A, Index fields) {
    Triplets moves;
    for (Index i = 0; i < A.rows(); ++i)
        moves.emplace_back(i % fields * (A.rows() / fields) + i / fields, i, 1);
    const Sparse P = sparse(A.rows(), A.rows(), moves);
    return P * A * Sparse(P.adjoint());
}

/// Each field and each of a node's equations gets units of its own.
inline Sparse in_other_units(const Sparse& A, Index fields) {
    const auto units = [&](double base) {
        return diagonal_matrix(
            A.rows(), [&](Index i) { return std::pow(base, static_cast<double>(i % fields) - 1); });
    };
    return units(300) * A * units(0.002);
}

/// The viscous stress of a flow in a box of m x m cells, on a staggered grid: all the velocities
/// across, and then those along. They form no nodes.
inline Sparse staggered_stress(Index m) {
    const auto across = [&](Index i, Index j) { return (i - 1) * m + j; };
    const auto along = [&](Index i, Index j) { return (m - 1) * m + i * (m - 1) + j - 1; };
    Triplets strains;
    int row = 0;
    const double root = std::sqrt(2.0);
    for (Index i = 0; i < m; ++i) {
        for (Index j = 0; j < m; ++j, row += 3) {
            for (const Index side : {0, 1}) {
                const double sign = side == 0 ? -1 : 1;
                if ((i + side) % m != 0)
                    strains.emplace_back(row, across(i + side, j), sign * root);
                if ((j + side) % m != 0)
                    strains.emplace_back(row + 1, along(i, j + side), sign * root);
                if (i == 0 || j == 0) continue;
                strains.emplace_back(row + 2, across(i, j - 1 + side), sign);
                strains.emplace_back(row + 2, along(i - 1 + side, j), sign);
            }
        }
    }
    const Sparse strain = sparse(row, 2 * (m - 1) * m, strains);
    return Sparse(strain.adjoint()) * strain;
}

/// A wave in a cube of m^3 cells, which a layer along the walls absorbs. `sign` is that of time.
inline Sparse wave_in_a_cube(Index m, double sign) {
    Triplets entries;
    for (Index i = 0; i < m * m * m; ++i) {
        double depth = 0;
        for (const Index step : {Index{1}, m, m * m}) {
            const Index place = i / step % m;
            depth += static_cast<double>(std::max<Index>(4 - std::min(place, m - 1 - place), 0));
            if (place > 0) entries.emplace_back(i, i - step, -1);
            if (place + 1 < m) entries.emplace_back(i, i + step, -1);
        }
        entries.emplace_back(i, i, Complex(6 - 0.3, sign * 0.06 * depth));
    }
    return sparse(m * m * m, m * m * m, entries);
}

/// Two membranes, of which the second is held only by ties to the first.
inline Sparse tied_membranes(Index m) {
    const Index n = m * m;
    Triplets bodies, ties;
    add_block(bodies, laplacian(m), 0, 0);
    add_block(bodies, SquareMesh{m}.neumann(), n, n);
    for (Index k = 0; k < m; ++k) {
        ties.emplace_back(k, n - m + k, 1);
        ties.emplace_back(k, n + k, -1);
    }
    return saddle_point(sparse(2 * n, 2 * n, bodies), sparse(m, 2 * n, ties));
}

/// A stabilised flow, as [F -G; G^H C] with a positive diagonal.
inline Sparse flow_with_turned_signs(Index m) {
    const SquareMesh mesh{m};
    const Sparse F = mesh.stokes().topLeftCorner(mesh.edges, mesh.edges), G = mesh.gradient();
    Triplets entries;
    add_block(entries, F, 0, 0);
    add_block(entries, -G, 0, mesh.edges);
    add_block(entries, G.adjoint(), mesh.edges, 0);
    add_block(entries, 1e-3 * identity(m * m), mesh.edges, mesh.edges);
    return sparse(mesh.edges + m * m, mesh.edges + m * m, entries);
}

}  // namespace krylith::test
