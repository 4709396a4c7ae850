#pragma once

#include <Eigen/SparseLU>

#include "tests/support/problems.hpp"

// Systems whose values change from step to step, and their exact solutions.
namespace krylith::test {

/// Diffusion on an m x m grid that is held at zero beyond its first row of vertices.
/// `conductivity` gets the middle of each edge, in the unit square.
inline Sparse conduction(Index m, const std::function<double(double, double)>& conductivity) {
    const SquareMesh mesh{m};
    const Sparse gradient = mesh.gradient();
    const Dense middles = times(Sparse(gradient.cwiseAbs().cast<Complex>()), mesh.points()) /
                          (2 * static_cast<double>(m));
    const Sparse weights = diagonal_matrix(mesh.edges, [&](Index edge) {
        return conductivity(middles(edge, 0).real(), middles(edge, 1).real());
    });
    return Sparse(gradient.adjoint() * weights * gradient) +
           diagonal_matrix(m * m, [&](Index row) { return row < m ? 1 : 0; });
}

/// Its conductivity is a wave that moves with the phase, and spans exp(2 height).
inline Sparse moving_wave(Index m, double height, double phase) {
    return conduction(m, [=](double x, double y) {
        return std::exp(height * std::sin(9 * x + phase) * std::sin(7 * y));
    });
}

/// The largest relative error of any column.
inline double error_in(const Dense& x, const Sparse& A, const Dense& b) {
    const Eigen::SparseLU<Eigen::SparseMatrix<Complex>> factors(A);
    const Dense exact = factors.solve(b);
    return ((x - exact).colwise().norm().array() / exact.colwise().norm().array())
        .maxCoeff<Eigen::PropagateNaN>();
}

/// Right-hand sides that all lie in a space of three dimensions.
inline Dense turning(const Dense& three, double angle) {
    return times(sparse(three), column({1, std::cos(angle), std::sin(angle)}));
}

}  // namespace krylith::test
