#pragma once

#include <numbers>

#include "tests/support/oracle.hpp"

// Pencils whose eigenvalues are known in closed form, and the check of what was found for them.
namespace krylith::test {

struct KnownPencil {
    Sparse A, M;
    /// Rising, of A alone and of the pencil.
    std::vector<double> of_A, of_both;
};

/// A membrane of m x m nodes, most of whose eigenvalues are double. A complex one has its unknowns
/// turned by phases, which changes none of them.
inline KnownPencil membrane(Index m, bool complex) {
    const Sparse stiff = laplacian(m);
    Sparse unit(m * m, m * m);
    unit.setIdentity();
    Sparse turn = unit;
    for (Index i = 0; complex && i < m * m; ++i)
        turn.coeffRef(i, i) = std::pow(Complex(0, 1), static_cast<int>(i * i % 7));
    const auto turned = [&](const Sparse& B) -> Sparse {
        return turn * B * Sparse(turn.adjoint());
    };
    KnownPencil known{turned(stiff), turned(2 * unit - 0.125 * stiff), {}, {}};
    const auto of_line = [&](Index i) {
        return 2 - 2 * std::cos(std::numbers::pi * static_cast<double>(i + 1) /
                                static_cast<double>(m + 1));
    };
    for (Index i = 0; i < m * m; ++i) known.of_A.push_back(of_line(i % m) + of_line(i / m));
    std::ranges::sort(known.of_A);
    for (const double value : known.of_A) known.of_both.push_back(value / (2 - value / 8));
    return known;
}

/// All of them, the most wanted first.
inline std::vector<double> in_order(std::vector<double> values, const EigenOptions& options) {
    std::ranges::sort(values, {}, [&](double value) {
        if (options.which == Spectrum::lowest) return value;
        if (options.which == Spectrum::highest) return -value;
        return options.which == Spectrum::largest ? -std::abs(value)
                                                  : std::abs(value - options.shift);
    });
    return values;
}

/// The values are the first of `wanted`, and x is orthonormal and has the reported residuals.
inline void check_pairs(const EigenReport& report, const Sparse& A, const Sparse* M, const Dense& x,
                        const std::vector<double>& wanted, double rtol) {
    CAPTURE(to_string(report), report.config, report.reason);
    CHECK(report.converged());
    for (const std::string& warning : report.warnings)
        CHECK(warning.find("missing") == std::string::npos);
    const Dense Ax = times(A, x), Mx = M != nullptr ? times(*M, x) : x;
    CHECK(distance(x.adjoint() * Mx, Dense::Identity(x.cols(), x.cols())) <= rtol);
    for (Index j = 0; j < x.cols(); ++j) {
        const double value = report.values.at(j),
                     residual = (Ax.col(j) - value * Mx.col(j)).norm() / (value * Mx.col(j)).norm();
        CAPTURE(j, value, wanted[j], residual);
        CHECK(std::abs(value - wanted[j]) <= rtol * std::abs(wanted[j]));
        CHECK(residual <= 1.1 * rtol);
        CHECK(std::abs(residual - report.pairs.at(j).residual) <= rtol / 10);
    }
}

}  // namespace krylith::test
