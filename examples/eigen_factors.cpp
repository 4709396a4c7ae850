// An Eigen program that factors a changing matrix, and the same on the GPU by another namespace.
// `eigen_factors SIDE DIMENSIONS STEPS` times both on a grid of that size.

#include <Eigen/SparseCholesky>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include <krylith/eigen.hpp>

using Sparse = Eigen::SparseMatrix<double>;

/// The lower triangle for an implicit step of diffusion, whose conductivity grows with u.
Sparse step_matrix(int side, int dimensions, const Eigen::VectorXd& u) {
    std::vector<Eigen::Triplet<double>> entries;
    for (int cell = 0; cell < u.size(); ++cell) {
        entries.emplace_back(cell, cell, 1);
        for (int axis = 0, step = 1; axis < dimensions; ++axis, step *= side) {
            if (cell / step % side == 0) continue;
            const double conductivity = 100 * (1 + u[cell] * u[cell - step]);
            entries.emplace_back(cell, cell, conductivity);
            entries.emplace_back(cell - step, cell - step, conductivity);
            entries.emplace_back(cell, cell - step, -conductivity);
        }
    }
    Sparse lower(u.size(), u.size());
    lower.setFromTriplets(entries.begin(), entries.end());
    return lower;
}

template <class Factors>
Eigen::VectorXd diffuse(const char* name, int side, int dimensions, int steps) {
    Eigen::VectorXd u = Eigen::VectorXd::LinSpaced(std::lround(std::pow(side, dimensions)), 0, 1);
    Factors factors;
    for (int step = 0; step < steps; ++step) {
        const Sparse A = step_matrix(side, dimensions, u);
        const auto start = std::chrono::steady_clock::now();
        if (step == 0) factors.analyzePattern(A);
        factors.factorize(A);
        if (factors.info() != Eigen::Success) std::exit(1);
        u = factors.solve(u).eval();
        const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
        std::printf("%s, step %d: %.3f s\n", name, step, time.count());
    }
    return u;
}

int main(int argc, char** argv) {  // NOLINT(*-exception-escape)
    const auto argument = [&](int k, int usual) { return k < argc ? std::atoi(argv[k]) : usual; };
    const int side = argument(1, 40), dimensions = argument(2, 2), steps = argument(3, 3);
    const Eigen::VectorXd eigens =
        diffuse<Eigen::SimplicialLDLT<Sparse>>("Eigen", side, dimensions, steps);
    const Eigen::VectorXd ours =
        diffuse<krylith::eigen::SimplicialLDLT<Sparse>>("Krylith", side, dimensions, steps);
    std::printf("they differ by %.1e\n", (ours - eigens).norm() / eigens.norm());
    return ours.isApprox(eigens, 1e-10) ? 0 : 1;
}
