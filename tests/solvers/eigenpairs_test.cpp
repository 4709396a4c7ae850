#include "tests/support/grids.hpp"
#include "tests/support/spectra.hpp"

namespace krylith::test {
namespace {

TEMPLATE_TEST_CASE("each part of the spectrum is found, with and without a mass", "[spectrum]",
                   EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const KnownPencil known = membrane(14, is_complex<T>);
    const Matrix<T> A = put<T>(device, known.A), M = put<T>(device, known.M);
    const double rtol = std::same_as<Real<T>, float> ? 1e-4 : 1e-6;
    for (const EigenOptions& options :
         std::vector<EigenOptions>{{},
                                   {.config = "amg(coarsest_rows=20)"},
                                   {.config = "none"},
                                   {.which = Spectrum::highest},
                                   {.which = Spectrum::largest},
                                   {.which = Spectrum::nearest},
                                   {.which = Spectrum::nearest, .shift = 1.3}}) {
        CAPTURE(to_string(options.which), options.shift, to_string(options.config));
        MultiVector<T> x(device, 196, 5), y(device, 196, 5);
        const EigenReport plain = eigenpairs(A, x, options), both = eigenpairs(A, M, y, options);
        check_pairs(plain, known.A, nullptr, get(x), in_order(known.of_A, options), rtol);
        check_pairs(both, known.A, &known.M, get(y), in_order(known.of_both, options), rtol);
        CHECK(std::ssize(both.value_history) == both.iterations + 1);
    }
}

TEST_CASE("a named preconditioner is used, and the same call gives the same bits", "[spectrum]") {
    ON_EVERY_DEVICE;
    const Matrix<double> A = put<double>(device, laplacian(40));
    const auto found_with = [&](const char* config) {
        MultiVector<double> x(device, 1600, 4);
        EigenReport report = eigenpairs(A, x, {.config = config});
        return std::pair(std::move(report), get(x));
    };
    const auto [first, x] = found_with("amg");
    CHECK((first.converged() && Config(first.config).kind() == "amg"));
    CHECK(3 * first.iterations < found_with("none").first.iterations);
    CHECK(distance(found_with("amg").second, x) == 0);
}

TEST_CASE("every null vector of a graph in several parts is found", "[spectrum]") {
    ON_EVERY_DEVICE;
    const Sparse part = neumann(8);
    std::vector<Eigen::Triplet<Complex>> entries;
    for (Index i = 0; i < 192; ++i) {
        for (Sparse::InnerIterator entry(part, i % 64); entry; ++entry)
            entries.emplace_back(i, i / 64 * 64 + entry.col(), entry.value());
    }
    const Sparse host = sparse(192, 192, entries);
    const double next = 2 - 2 * std::cos(std::numbers::pi / 8);
    for (const EigenOptions& options : std::vector<EigenOptions>{
             {}, {.config = "amg"}, {.which = Spectrum::nearest, .config = "direct"}}) {
        MultiVector<double> x(device, 192, 9);
        const EigenReport report = eigenpairs(put<double>(device, host), x, options);
        REQUIRE(report.converged());
        for (Index j = 0; j < 9; ++j)
            CHECK(std::abs(report.values[j] - (j < 3 ? 0 : next)) < 1e-10);
        CHECK(times(host, get(x).leftCols(3)).norm() < 1e-10);
        CHECK(distance(get(x).adjoint() * get(x), Dense::Identity(9, 9)) < 1e-10);
    }
}

TEST_CASE("guesses and constraints steer the search, and a wrong guess does not end it",
          "[spectrum]") {
    ON_EVERY_DEVICE;
    const KnownPencil known = membrane(14, false);
    const Matrix<double> A = put<double>(device, known.A);
    MultiVector<double> x(device, 196, 6), next(device, 196, 3);
    const Index from_nothing = eigenpairs(A, x, {.rtol = 1e-10, .config = "none"}).iterations;
    CHECK(2 * eigenpairs(A, x, {.config = "none"}).iterations < from_nothing);

    const EigenReport beyond =
        eigenpairs(A, next, {}, Inputs().set("constraints", x.columns(0, 3)));
    check_pairs(beyond, known.A, nullptr, get(next), {known.of_A.begin() + 3, known.of_A.end()},
                1e-6);
    MultiVector<double> misled = clone(x.columns(4, 2));
    const EigenReport lowest = eigenpairs(A, misled);
    check_pairs(lowest, known.A, nullptr, get(misled), known.of_A, 1e-6);
}

TEST_CASE("a status claims no pair that is not one", "[spectrum]") {
    ON_EVERY_DEVICE;
    const Sparse host = laplacian(30);
    const Matrix<double> A = put<double>(device, host);
    const auto report_of = [&](const EigenOptions& options, const Inputs& inputs = {}) {
        MultiVector<double> x(device, 900, 3);
        EigenReport report = eigenpairs(A, x, options, inputs);
        const Dense first = get(x).col(0);
        const double residual = (times(host, first) - report.values[0] * first).norm();
        CHECK(std::abs(report.pairs[0].absolute_residual - residual) <= 0.01 * residual + 1e-14);
        return report;
    };
    const EigenReport cut = report_of({.max_iterations = 3, .config = "none"});
    CHECK((cut.status == Status::iteration_limit && cut.iterations == 3 && cut.residual > 0.1));
    const EigenReport greedy = report_of({.rtol = 1e-18});
    CHECK((greedy.status == Status::stagnation && greedy.residual_floor >= greedy.residual));
    const EigenReport stopped =
        report_of({.config = "none"},
                  Inputs().set_monitor([](const Progress& now) { return now.iterations < 2; }));
    CHECK((stopped.status == Status::stopped && stopped.iterations == 2));
}

TEST_CASE("what has no real eigenpairs is refused by name, and x stays as it was", "[spectrum]") {
    ON_EVERY_DEVICE;
    const Sparse host = laplacian(10), unit = tridiagonal(100, 0, 1, 0);
    const Matrix<double> A = put<double>(device, host),
                         drifting = put<double>(device, laplacian(10, 0.01));
    const Dense guess = Random(3, false).block(100, 2);
    MultiVector<double> x = put<double>(device, guess);
    CHECK_REFUSED("symmetric", eigenpairs(drifting, x));
    CHECK_REFUSED("A is not symmetric", eigenpairs(drifting + A, x));
    CHECK_REFUSED("eigenpairs: M", eigenpairs(A, drifting, x));
    CHECK_REFUSED("M is not positive definite", eigenpairs(A, -1.0 * A, x));
    CHECK_REFUSED("M is not positive definite",
                  eigenpairs(A, put<double>(device, Sparse(host - 0.2 * unit)), x));
    CHECK_REFUSED("M is 81 x 81", eigenpairs(A, put<double>(device, laplacian(9)), x));
    CHECK_REFUSED("a shift was given", eigenpairs(A, x, {.shift = 1}));
    CHECK_REFUSED("rtol is -1", eigenpairs(A, x, {.rtol = -1}));
    MultiVector<double> too_many(device, 100, 101);
    CHECK_REFUSED("101 pairs", eigenpairs(A, too_many));
    CHECK(distance(get(x), guess) == 0);
}

}  // namespace
}  // namespace krylith::test
