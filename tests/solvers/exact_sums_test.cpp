#include "solvers/krylov/exact_sums.hpp"
#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

// The solvers use these only on a GPU with slow doubles, which scripts/test-gpu also plays.
TEMPLATE_TEST_CASE("sums in pairs of floats keep twice the digits", "[solvers]", float,
                   std::complex<float>) {
    using T = TestType;
    using E = detail::Exact<T, true>;
    const auto plain = [](auto number) {
        return Complex(kernels::real(number), kernels::imag(number));
    };
    Random random(170, is_complex<T>);
    const auto draw = [&] { return kernels::number(narrow<T>(random.value() / 3.0)); };
    typename E::Sum dot{}, combination{};
    Complex expected_dot = 0, expected_combination = 0;
    for (int k = 0; k < 200; ++k) {
        const auto a = draw(), b = draw();
        const auto factor = kernels::widen(b) / 7.0;
        dot += E::inner(a, b);
        combination += E::product(a, E::of(factor));
        expected_dot += std::conj(plain(a)) * plain(b);
        expected_combination += plain(a) * plain(factor);
    }
    CHECK(std::abs(plain(E::value(dot)) - expected_dot) < 1e-11);
    CHECK(std::abs(plain(E::value(combination)) - expected_combination) < 1e-11);
    const auto rounded = kernels::number(narrow<T>(expected_dot));
    CHECK(std::abs(plain(E::less(rounded, dot)) - (plain(rounded) - expected_dot)) < 1e-11);
}

}  // namespace
}  // namespace krylith::test
