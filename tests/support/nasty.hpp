#pragma once

#include "tests/support/oracle.hpp"

// Systems on which rounding misleads.
namespace krylith::test {

/// With the values that a matrix or a vector of T really holds.
template <Scalar T, class Values>
Values rounded_to(const Values& values) {
    return values.unaryExpr([](Complex value) { return Complex(narrow<T>(value)); });
}

/// I - 0.85 P, for links that mostly lead to the first few pages: long rows of one sign.
inline Sparse pagerank(Index order, bool complex) {
    std::mt19937_64 bits(1);
    std::vector<Eigen::Triplet<Complex>> entries;
    for (Index page = 0; page < order; ++page) {
        entries.emplace_back(page, page, Complex(1, complex ? 0.01 : 0));
        for (int link = 0; link < 5; ++link) {
            const double place = std::pow(static_cast<double>(bits() >> 11) * 0x1p-53, 5);
            entries.emplace_back(static_cast<Index>(place * static_cast<double>(order)), page,
                                 -0.17);
        }
    }
    return sparse(order, order, entries);
}

/// A chain whose nodes are all tied to one hub; positive definite.
inline Sparse star(Index order, Index hub, double tie) {
    std::vector<Eigen::Triplet<Complex>> ties;
    for (Index i = 0; i < order; ++i)
        ties.insert(ties.end(), {{int(i), int(i), tie},
                                 {int(hub), int(hub), tie},
                                 {int(i), int(hub), -tie},
                                 {int(hub), int(i), -tie}});
    return tridiagonal(order, -1, 3.1, -1) + sparse(order, order, ties);
}

/// Long rows, rows in wild units or under a penalty, and a b anywhere down to the subnormals.
template <Scalar T>
std::pair<Sparse, Dense> nasty_system(Random& random) {
    using Limits = std::numeric_limits<krylith::Real<T>>;
    const Index order = random.chance(0.15) ? 1500 : random.integer(1, 70);
    Sparse A = random.chance(0.5) ? pagerank(order, is_complex<T>)
                                  : star(order, random.integer(0, order - 1), 0.1);
    const int far = Limits::max_exponent / 3;
    const auto power = [&](int most) {
        return std::ldexp(1.0, static_cast<int>(random.integer(-most, most)));
    };
    const Index twist = random.integer(0, 5);
    Eigen::VectorXcd units(order);
    for (Complex& unit : units) unit = power(twist == 0 ? far / 4 : 6);
    if (twist == 0) A = units.asDiagonal() * A * units.asDiagonal();
    if (twist == 1) A = units.asDiagonal() * A;
    if (twist == 2) A *= power(far);
    if (twist == 3) A.coeffRef(0, 0) += 1e20;

    Dense b = random.block(order, random.integer(1, 2));
    if (random.chance(0.5)) b = b.array() + 2.1;
    if (twist != 2) b *= random.chance(0.3) ? Limits::min() * power(12) : power(far);
    return {rounded_to<T>(A), rounded_to<T>(b)};
}

}  // namespace krylith::test
