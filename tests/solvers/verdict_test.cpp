#include "tests/support/methods.hpp"
#include "tests/support/nasty.hpp"

// Whether `converged`, the residual and the floor are true, where rounding makes that hard to tell.
namespace krylith::test {
namespace {

TEMPLATE_TEST_CASE("a long row does not spoil the verdict, nor keep a solve from converging",
                   "[hard]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const double rtol = epsilon<T> > 1e-10 ? 1e-5 : 2e-14;
    const Sparse host = rounded_to<T>(pagerank(6000, is_complex<T>));
    const Dense b = Dense::Ones(6000, 1);
    for (const Format format : {Format::sliced, Format::csr}) {
        CAPTURE(to_string(format));
        const Solved solved = solve(Gmres(put<T>(device, host, format), {.rtol = rtol}), b);
        const double truth = relative_residual(host, b, solved.x);
        CHECK(solved.report.converged());
        CHECK(truth <= rtol);
        // The solve may go on to the floor, where the oracle has no two digits to spare.
        CHECK(std::abs(solved.report.residual - truth) <= 0.01 * rtol);
    }
}

TEMPLATE_TEST_CASE("sums, multiples and transposes of matrices are judged as accurately", "[hard]",
                   float, Complex) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const double rtol = is_complex<T> ? 2e-14 : 1e-5;
    const Complex factor(0.75, is_complex<T> ? 0.125 : 0);
    for (const auto& [order, format] :
         {std::pair(6000, Format::sliced), std::pair(200, Format::dense)}) {
        const Sparse host = rounded_to<T>(pagerank(order, is_complex<T>));
        const Matrix<T> A = put<T>(device, host, format), adjoint = A.adjoint();
        // In exact arithmetic this is A again, times the factor.
        const Operator<T> same = T(3) * A - T(2) * detail::flipped<T>(adjoint, Op::adjoint);
        const Operator<T> whole = narrow<T>(factor) * shifted(shifted(same, 0.5), -0.5);
        const Dense b = Dense::Ones(order, 1) * dense({{1, 3}});
        const Solved solved = solve(Gmres(whole, {.rtol = rtol, .etol = 0}), factor * b);
        const double truth = relative_residual(host, b, solved.x);
        CHECK((solved.report.converged() && truth <= rtol));
        CHECK(std::abs(solved.report.residual - truth) <= 0.01 * truth);
    }
}

TEST_CASE("a long sum in the caller's own operator is found out", "[hard]") {
    const Device device = Device::host();
    // In the second, every page links to the first, whose own term then swallows all the others.
    std::vector<Eigen::Triplet<Complex>> links;
    links.reserve(20'000);
    for (int page = 1; page < 20'000; ++page) links.emplace_back(0, page, 1e-8);
    const bool swallows = GENERATE(false, true);
    const Sparse host = rounded_to<float>(
        swallows ? Sparse(tridiagonal(20'000, 0, 1, 0) + sparse(20'000, 20'000, links))
                 : pagerank(20'000, false));
    const Dense b = Dense::Ones(20'000, 1);
    const double rtol = swallows ? 5e-7 : 1e-5;
    // The host's transposed CSR product adds a row's terms one after the other.
    const Matrix<float> A = put<float>(device, Sparse(host.transpose()), Format::csr);
    const auto product = [&](const View<const float>& x, const View<float>& y) {
        A.apply(x, y, Op::transpose);
    };
    const Solved solved =
        solve(Bicgstab(make_operator<float>(device, 20'000, 20'000, product), {.rtol = rtol}), b);
    REQUIRE(relative_residual(host, b, solved.x) > rtol);
    CHECK(solved.report.status == Status::stagnation);
    CHECK(solved.report.residual > rtol);
    CHECK(solved.report.residual_floor > rtol);
}

TEMPLATE_TEST_CASE("a tolerance just above the floor is met, and one below it is named", "[hard]",
                   float, Complex) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const Sparse host = tridiagonal(60, -1, 2, -1);
    const Dense b = rounded_to<T>(Dense(Random(5, false).block(60, 1).array() / 3 + 1));
    for (const Format format : formats) {
        CAPTURE(to_string(format));
        const Matrix<T> A = put<T>(device, host, format);
        const Solved best = solve(Cg(A, {.rtol = epsilon<T>, .max_iterations = 10'000}), b);
        const double least = relative_residual(host, b, best.x);
        CHECK(best.report.status == Status::stagnation);
        CHECK(best.report.residual_floor > least / 4);
        CHECK(best.report.residual_floor <= 1.01 * least);
        CHECK(best.report.columns[0].residual_floor == best.report.residual_floor);

        const Report again = solve(Cg(A, {.rtol = 1.05 * least}), b, best.x).report;
        CHECK((again.converged() && again.iterations == 0 && again.residual_floor == 0));
    }
}

TEST_CASE("stagnation for another cause has no floor", "[hard]") {
    ON_EVERY_DEVICE;
    // Restarted GMRES makes no progress at all on a cyclic shift.
    std::vector<Eigen::Triplet<Complex>> shift;
    shift.reserve(20);
    for (int i = 0; i < 20; ++i) shift.emplace_back(i, (i + 1) % 20, 1);
    const Gmres solver(put<double>(device, sparse(20, 20, shift)), {.restart = 3});
    const Report report = solve(solver, Dense::Identity(20, 1)).report;
    CHECK_FALSE(report.converged());
    CHECK(report.residual_floor == 0);
}

TEMPLATE_TEST_CASE("a subnormal b is solved if its few digits allow, and else is not claimed",
                   "[hard]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const Dense b =
        column({713 * static_cast<double>(std::numeric_limits<krylith::Real<T>>::denorm_min())});
    const Matrix<T> A = put<T>(device, sparse(dense({{0.875}})));
    for (const Operator<T>& op : {Operator<T>(A), A * put<T>(device, sparse(dense({{1}})))}) {
        const Report report = solve(Cg(op, {.rtol = 1e-5}), b).report;
        CHECK(report.status == Status::stagnation);
        CHECK(report.residual_floor > 1e-5);
    }
    const Solved tight = solve(Cg(A, {.rtol = 1e-5}), b);
    CHECK(std::abs(tight.report.residual / relative_residual(sparse(dense({{0.875}})), b, tight.x) -
                   1) < 1e-3);
    const Solved coarse = solve(Cg(A, {.rtol = 0.01}), b);
    CHECK(coarse.report.converged());
    CHECK(relative_residual(sparse(dense({{0.875}})), b, coarse.x) <= 0.01);
}

TEST_CASE("a huge null vector in x does not hide b", "[hard]") {
    ON_EVERY_DEVICE;
    const Sparse host = sparse(dense({{1, -1}, {-1, 1}}));
    for (const Format format : formats) {
        const Cg solver(put<float>(device, host, format));
        CHECK_FALSE(solve(solver, column({1, -1}), column({0x1p100, 0x1p100})).report.converged());
    }
}

TEMPLATE_TEST_CASE("no method, preconditioner or format claims a wrong answer on nasty systems",
                   "[hard]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const char* more = std::getenv("KRYLITH_TEST_SEEDS");
    const int seeds = more != nullptr ? std::atoi(more) : 120;
    const auto all_methods = methods<T>();
    const auto kinds = preconditioners<T>();
    int claims = 0;
    for (int seed = 0; seed < seeds; ++seed) {
        Random random(seed, is_complex<T>);
        const auto pick = [&](const auto& list) {
            return list[random.integer(0, std::ssize(list) - 1)];
        };
        const auto [host, b] = nasty_system<T>(random);
        const auto method = pick(all_methods);
        const auto kind = pick(kinds);
        const Format format =
            host.rows() > 300 ? pick(std::vector{Format::sliced, Format::csr}) : pick(formats);
        const double rtol = epsilon<T> * pick(std::vector{2.0, 30.0, 1e3, 1e5});
        CAPTURE(seed, method.name, kind.name, to_string(format), rtol);

        const Matrix<T> A = put<T>(device, host, format);
        std::optional<Operator<T>> M;
        if (random.chance(0.7)) error_of([&] { M = kind.make(A); });
        const Solved solved = solve(method.make(A, M, {.rtol = rtol, .max_iterations = 60}), b);
        CHECK(solved.x.allFinite());
        for (Index j = 0; j < b.cols(); ++j) {
            const ColumnReport& report = solved.report.columns[j];
            CHECK((report.residual_floor == 0 ||
                   (report.status == Status::stagnation && report.residual_floor > rtol)));
            if (report.status != Status::converged) continue;
            ++claims;
            // The oracle's own rounding is 2^-11 of a double's.
            CHECK(relative_residual(host, b.col(j), solved.x.col(j)) <= 1.02 * rtol);
        }
    }
    CHECK(claims > seeds / 4);
}

}  // namespace
}  // namespace krylith::test
