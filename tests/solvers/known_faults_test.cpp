#include <ctime>

#include "tests/support/methods.hpp"
#include "tests/support/nasty.hpp"

// Kinds of fault that users of other libraries have met, in every method and format.
namespace krylith::test {
namespace {

/// With u = (1, 2, 3, 4), the tridiagonal (-1, 4, -1) gives c.
const Dense u = column({1, 2, 3, 4}), c = column({2, 4, 6, 13});

void for_each_pairing(
    const Device& device, const Sparse& host,
    const std::function<void(const NamedMethod<double>&, const Matrix<double>&)>& test) {
    for (const auto& method : methods<double>()) {
        for (const Format format : formats) {
            CAPTURE(method.name, to_string(format));
            test(method, put<double>(device, host, format));
        }
    }
}

TEST_CASE("with nothing to solve, no step is taken", "[faults]") {
    ON_EVERY_DEVICE;
    const Dense zero = Dense::Zero(4, 1);
    for_each_pairing(device, tridiagonal(4, -1, 4, -1), [&](const auto& method, const auto& A) {
        for (const auto& [b, guess, expected] :
             {std::tuple(c, u, u), {zero, zero, zero}, {zero, Dense::Ones(4, 1), zero}}) {
            const Solved solved = solve(method.make(A, {}, {}), b, guess);
            CHECK(solved.report.converged());
            CHECK(solved.report.iterations == 0);
            CHECK(solved.report.residual == 0);
            CHECK(distance(solved.x, expected) == 0);
        }
    });
    for_each_pairing(device, Sparse(0, 0), [&](const auto& method, const auto& A) {
        CHECK(solve(method.make(A, {}, {}), Dense(0, 1), Dense(0, 1)).report.converged());
    });
}

TEST_CASE("the scale of b makes no difference", "[faults]") {
    ON_EVERY_DEVICE;
    for_each_pairing(device, tridiagonal(4, -1, 4, -1), [&](const auto& method, const auto& A) {
        for (const double scale : {1e-20, 1e-170, 1e170}) {
            const Solved solved =
                solve(method.make(A, {}, {.rtol = 1e-10}), scale * c, Dense::Zero(4, 1));
            CHECK(solved.report.converged());
            CHECK(distance(solved.x * (1 / scale), u) < 1e-8);
        }
    });
}

TEST_CASE("a large x is no reason to claim success", "[faults]") {
    ON_EVERY_DEVICE;
    Dense diagonal(30, 1);
    for (int i = 0; i < 30; ++i) diagonal(i) = i == 0 ? 1e-6 : i % 2 == 1 ? -i : i;
    const Sparse host = sparse(Dense(diagonal.col(0).asDiagonal()));
    const Dense b = Dense::Ones(30, 1);
    for_each_pairing(device, host, [&](const auto& method, const auto& A) {
        const Solved solved = solve(method.make(A, {}, {.rtol = 1e-6}), b);
        if (solved.report.converged()) CHECK(relative_residual(host, b, solved.x) <= 1e-6);
        if (std::string(method.name) != "minres") return;
        CHECK(solved.report.converged());
        CHECK(solved.report.iterations <= 50);
    });
}

TEST_CASE("unsorted and repeated columns give the same preconditioners", "[faults]") {
    ON_EVERY_DEVICE;
    const std::vector<int> offsets{0, 3, 6, 8}, columns{2, 0, 0, 2, 1, 0, 2, 1};
    const std::vector<double> values{1, 3, 2, -1, 4, 2, 6, 1};
    const Dense x = column({1, 2, 3});
    for (const Format format : formats) {
        const Matrix<double> given(device, CsrArrays<double>{3, 3, offsets, columns, values},
                                   format);
        const Matrix<double> sorted =
            put<double>(device, sparse(dense({{5, 0, 1}, {2, 4, -1}, {0, 1, 6}})), format);
        for (const auto& M : preconditioners<double>()) {
            if (!M.hermitian)
                CHECK(distance(product(M.make(given), x), product(M.make(sorted), x)) == 0);
        }
    }
}

TEST_CASE("a singular system without a solution ends with a cause and a finite x", "[faults]") {
    ON_EVERY_DEVICE;
    const Sparse host = sparse(dense({{1, 2, 0}, {2, 4, 0}, {0, 0, 3}}));
    for_each_pairing(device, host, [&](const auto& method, const auto& A) {
        const Solved solved = solve(method.make(A, {}, {}), column({1, 0, 3}), Dense::Zero(3, 1));
        CHECK_FALSE(solved.report.converged());
        CHECK(solved.x.allFinite());
        CHECK(solved.report.residual >= 0.2828);
        if (std::string(method.name).ends_with("res")) CHECK(solved.report.residual <= 1);
        if (std::string(method.name) == "lsmr")
            CHECK(solved.report.status == Status::least_squares);
    });
}

TEST_CASE("a missing diagonal entry stops Jacobi, with its row, and not GMRES", "[faults]") {
    ON_EVERY_DEVICE;
    Sparse host = sparse(dense({{2, 1, 0}, {1, 0, 3}, {0, 3, 4}}));
    if (GENERATE(false, true)) host.insert(1, 1) = 0;
    host.makeCompressed();
    for_each_pairing(device, host, [&](const auto& method, const auto& A) {
        CHECK_REFUSED("row 1", jacobi(A));
        CHECK_REFUSED("row 1", ilu0(A));
        CHECK_REFUSED("row 1", ic0(A));
        CHECK_REFUSED("row 1", fsai(A));
        CHECK_REFUSED("row 1", chebyshev(A));
        if (method.needs_definite) return;
        const Solved solved = solve(method.make(A, {}, {}), column({4, 10, 18}), Dense::Zero(3, 1));
        CHECK(distance(solved.x, column({1, 2, 3})) < 1e-6);
    });
}

TEST_CASE("complex GMRES conjugates the right side", "[faults]") {
    ON_EVERY_DEVICE;
    const Sparse host =
        sparse(dense({{{2, 1}, 1, 0}, {{0, -1}, 3, {1, -1}}, {0, {0, 2}, {4, -1}}}));
    for (const Format format : formats) {
        MultiVector<Complex> x(device, 3);
        const Report report = Gmres(put<Complex>(device, host, format), {.rtol = 1e-12})
                                  .solve(put<Complex>(device, column({{2, 2}, 0, {1, -5}})), x);
        CHECK(report.iterations == 3);
        CHECK(distance(get(x), column({1, {0, 1}, {1, -1}})) < 1e-12);
    }
}

TEST_CASE("each column is judged against its own right-hand side", "[faults]") {
    ON_EVERY_DEVICE;
    Dense b(4, 4), guess = Dense::Zero(4, 4);
    b << Dense::Zero(4, 1), c, 1e-12 * column({3, 2, 2, 3}), column({4, -1, 0, 0});
    guess(0, 3) = 1;
    for_each_pairing(device, tridiagonal(4, -1, 4, -1), [&](const auto& method, const auto& A) {
        const Solved solved = solve(method.make(A, {}, {}), b, guess);
        CHECK(solved.report.converged());
        CHECK(distance(solved.x.col(1), u) < 1e-7);
        CHECK(distance(solved.x.col(2) * 1e12, Dense::Ones(4, 1)) < 1e-7);
        for (const Index j : {0, 3}) {
            CHECK(distance(solved.x.col(j), guess.col(j)) == 0);
            CHECK(solved.report.columns[j].iterations == 0);
        }
    });
}

TEST_CASE("new values reach a solver at once, and its preconditioner on refresh", "[faults]") {
    ON_EVERY_DEVICE;
    const Dense zero = Dense::Zero(4, 1), b = column({8, 16, 24, 37});
    for_each_pairing(device, tridiagonal(4, -1, 4, -1), [&](const auto& method, const auto& A) {
        const Operator<double> M = jacobi(A);
        const Solver<double> solver = method.make(A, M, {});
        CHECK(distance(solve(solver, c, zero).x, u) < 1e-7);
        A.set_values(values_of<double>(tridiagonal(4, -1, 10, -1)));
        CHECK(distance(solve(solver, b, zero).x, u) < 1e-7);
        CHECK(distance(product(M, u), u / 4) == 0);
        M.refresh();
        CHECK(distance(product(M, u), u / 10) < 1e-15);
        CHECK(solve(solver, b, zero).report.iterations ==
              solve(method.make(A, jacobi(A), {}), b, zero).report.iterations);
    });
}

TEST_CASE("a single-precision copy of a dense matrix follows a zero that becomes nonzero",
          "[faults]") {
    ON_EVERY_DEVICE;
    const DenseMatrix<double> A(put<double>(device, Dense(2 * Dense::Identity(4, 4))));
    const Operator<double> M =
        mixed_precision(A, [](const Matrix<float>& narrow) { return Lu(narrow); });
    for (const Dense& values : {Dense(tridiagonal(4, -1, 4, -1)), Dense(Dense::Identity(4, 4))}) {
        copy(put<double>(device, values), A.writable_view());
        M.refresh();
        CHECK(distance(product(M, values * u), u) < 1e-5);
    }
}

TEST_CASE("incomplete factors are right wherever a dense row lies, and take linear time",
          "[faults]") {
    ON_EVERY_DEVICE;
    for (const Index hub : {0, 40, 99}) {
        const Sparse host = star(100, hub, 0.5) + tridiagonal(100, 0.25, 0, 0);
        const auto factors = ilu0(put<double>(device, host));
        const Dense error = Dense(get(factors.lower())) * Dense(get(factors.upper())) - Dense(host);
        CHECK(error.cwiseProduct(Dense(host)).norm() < 1e-11);
    }
    const auto seconds_for = [&](Index order) {
        const Matrix<double> A = put<double>(device, star(order, 0, 0.5));
        const std::clock_t start = std::clock();
        ic0(A);
        return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    };
    CHECK(seconds_for(40'000) < 30 * seconds_for(4000) + 0.5);
}

}  // namespace
}  // namespace krylith::test
