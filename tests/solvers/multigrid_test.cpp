#include "tests/support/grids.hpp"
#include "tests/support/sequences.hpp"

namespace krylith::test {
namespace {

TEMPLATE_TEST_CASE("a cycle is Hermitian, positive definite, and contracts the error",
                   "[multigrid]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const Sparse host = model_problem(12, is_complex<T>);
    // The complex problem's smooth errors turn by a right angle from each node to the next.
    Dense turning(144, 1);
    for (Index i = 0; i < 144; ++i) turning(i) = std::pow(Complex(0, -1), i % 4);
    const MultiVector<T> vector = put<T>(device, turning);
    for (const int steps : {1, 2, 3}) {
        AmgOptions<T> options{.smoothing_steps = steps, .coarsest_rows = 8};
        if (is_complex<T>) options.near_null_space = vector.view();
        const Multigrid<T> M = amg(put<T>(device, host, formats[steps - 1]), options);
        CHECK(says(M, "3 levels"));
        const Dense inverse = product(M, Dense::Identity(144, 144));
        CHECK(distance(inverse, inverse.adjoint()) <= 100 * epsilon<T>);
        Dense error = Random(90, is_complex<T>).block(144, 1);
        const auto energy = [&] { return error.col(0).dot(times(host, error).col(0)).real(); };
        for (int cycle = 0; cycle < 10; ++cycle) {
            const double before = energy();
            error -= product(M, times(host, error));
            CHECK(energy() < before);
        }
    }
}

TEST_CASE("iterations hardly grow with the grid, in either precision, with any columns",
          "[multigrid]") {
    ON_EVERY_DEVICE;
    const bool single = GENERATE(false, true);
    const auto count = [&](Index m, Index columns) {
        const Sparse host = laplacian(m);
        const Matrix<double> A = put<double>(device, host);
        const Multigrid<double> M = amg(A, {.single_precision = single});
        CHECK(says(M, single ? "single" : "double"));
        return iterations(Cg(A, M), host, Random(91, false).block(m * m, columns));
    };
    const Index small = count(50, 9);
    CHECK(small <= 14);
    // Large enough for the Galerkin product to take one pass on a GPU.
    CHECK(2 * count(480, 1) <= 3 * small);
}

TEST_CASE("the user's near-null vectors and unknowns of a node are what makes it work",
          "[multigrid]") {
    ON_EVERY_DEVICE;
    // Two Laplacians, mixed at each node by a rotation of its own.
    constexpr Index m = 40, nodes = m * m;
    Random random(92, false);
    std::vector<Eigen::Triplet<Complex>> twice, turns;
    const Sparse scalar = laplacian(m);
    for (int i = 0; i < nodes; ++i) {
        const double angle = 3 * random.value().real();
        for (const int u : {0, 1}) {
            for (Sparse::InnerIterator entry(scalar, i); entry; ++entry)
                twice.emplace_back(2 * i + u, 2 * entry.col() + u, entry.value());
            turns.emplace_back(2 * i + u, 2 * i + u, std::cos(angle));
            turns.emplace_back(2 * i + u, 2 * i + 1 - u, (2 * u - 1) * std::sin(angle));
        }
    }
    const Sparse turn = sparse(2 * nodes, 2 * nodes, turns),
                 host = turn * sparse(2 * nodes, 2 * nodes, twice) * oriented(turn, Op::transpose);
    // The third vector repeats the first.
    const auto vectors =
        put<double>(device, times(turn, dense({{1, 0, 1}, {0, 1, 0}}).replicate(nodes, 1)));
    const Matrix<double> A = put<double>(device, host);
    const Dense b = random.block(2 * nodes, 1);
    const Index without = iterations(Cg(A, amg(A, {.unknowns_per_node = 2})), host, b);
    for (const bool single : {false, true}) {
        const Index with = iterations(Cg(A, amg(A, {.unknowns_per_node = 2,
                                                    .near_null_space = vectors.view(),
                                                    .single_precision = single})),
                                      host, b);
        CHECK(with <= 14);
        CHECK(2 * with < without);
    }
    CHECK_REFUSED("multiple of the 3 unknowns", amg(A, {.unknowns_per_node = 3}));
    CHECK_REFUSED("near_null_space is 5 x 3",
                  amg(A, {.near_null_space = vectors.view().block(0, 0, 5, 3)}));
    CHECK_REFUSED("strength is 2", amg(A, {.strength = 2}));
}

TEST_CASE("a refresh keeps the aggregates, and follows values that lose their symmetry",
          "[multigrid]") {
    ON_EVERY_DEVICE;
    const Matrix<double> A = put<double>(device, laplacian(40));
    const Multigrid<double> M = amg(A, {.single_precision = GENERATE(false, true)});
    const Dense b = Random(93, false).block(1600, 2), first = product(M, b);
    const std::string levels = M.describe().substr(0, M.describe().find("steps") - 14);
    CHECK(distance(product(amg(A), b), product(amg(A), b)) == 0);
    const Gmres solver(A, M);
    iterations(solver, laplacian(40), b);

    A.set_values(values_of<double>(4.0 * laplacian(40)));
    M.refresh();
    CHECK(distance(4 * product(M, b), first) == 0);
    const Sparse windy = laplacian(40, 0.5) - sparse(Dense::Identity(1600, 1600));
    A.set_values(values_of<double>(windy));
    M.refresh();
    CHECK(M.describe().starts_with(levels));
    CHECK(says(M, "l1-Jacobi"));
    CHECK(iterations(solver, windy, b) <= 20);
    CHECK(iterations(Bicgstab(A, M), windy, b) <= 14);
}

TEMPLATE_TEST_CASE("a refresh with the first values gives the bits of the set-up", "[multigrid]",
                   double, Complex) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const Index m = device.is_cuda() ? 1000 : 100, rows = m * m;
    std::vector<int> offsets{0}, columns;
    for (Index i = 0; i < rows; ++i) {
        for (const Index j : {i - m, i - 1, i, i + 1, i + m}) {
            if (j >= 0 && j < rows && (j / m == i / m || j % m == i % m))
                columns.push_back(static_cast<int>(j));
        }
        offsets.push_back(static_cast<int>(columns.size()));
    }
    const auto values = [&](double variation, double wind) {
        std::vector<T> result(columns.size());
        for (Index i = 0; i < rows; ++i) {
            for (int k = offsets[i]; k < offsets[i + 1]; ++k) {
                const Index j = columns[k];
                const double tie = variation * static_cast<double>((i + j) % 7) - 0.99;
                result[k] = j == i ? 4 : j > i ? tie + wind : tie;
                if constexpr (is_complex<T>)
                    result[k].imag(j == i ? 0 : j > i ? variation : -variation);
            }
        }
        return result;
    };
    const std::vector<T> first_values = values(0.02, 0);
    const Matrix<T> A = to_device(device, CsrArrays<T>{rows, rows, offsets, columns, first_values});
    const Multigrid<T> M = amg(A, {.coarsening = AmgCoarsening::aggregation});
    const Dense b = Random(96, is_complex<T>).block(rows, 1);
    const Dense first = product(M, b);

    A.set_values(values(0.01, 0));
    M.refresh();
    CHECK(distance(product(M, b), first) > 0.01);
    const auto distance_with_first_values = [&] {
        A.set_values(first_values);
        M.refresh();
        return distance(product(M, b), first);
    };
    CHECK(distance_with_first_values() == 0);
    // Values that are not Hermitian unfold the levels for good.
    A.set_values(values(0.01, 0.1));
    M.refresh();
    CHECK(says(M, "l1-Jacobi"));
    CHECK(distance_with_first_values() <= 100 * epsilon<double>);
}

TEST_CASE("Dirichlet rows, isolated rows, a singular matrix and stalled coarsening",
          "[multigrid]") {
    ON_EVERY_DEVICE;
    Random random(94, false);
    const Dense x = random.block(2500, 1);
    const auto count = [&](const Sparse& host, bool hermitian = true) {
        const Matrix<double> A = put<double>(device, host);
        return iterations(hermitian ? Solver<double>(Cg(A, amg(A))) : Gmres(A, amg(A)), host,
                          times(host, x));
    };
    CHECK(count(neumann(50)) <= 16);
    CHECK(count(-neumann(50) - tridiagonal(2500, 0, 0.01, 0), false) <= 16);

    Sparse fixed = neumann(50), isolated = neumann(50);
    fixed.prune([](Index i, Index j, Complex /*value*/) { return i % 50 > 0 || i == j; });
    isolated.prune(
        [](Index i, Index j, Complex /*value*/) { return (i % 97 > 0 && j % 97 > 0) || i == j; });
    CHECK(count(fixed, false) <= 16);
    CHECK(count(isolated) <= 16);

    const Sparse dominant = tridiagonal(2500, -1, 100, -1);
    CHECK(says(amg(put<double>(device, dominant)), "coarsening stalled"));
    CHECK(count(dominant) <= 6);
    isolated.prune([](Index i, Index j, Complex /*value*/) { return i != 195 || j != 195; });
    CHECK_REFUSED("row 195", amg(put<double>(device, isolated)));
}

TEST_CASE("an anisotropy across the lines of a mesh is followed by a second smoothing",
          "[multigrid][kernels]") {
    ON_EVERY_DEVICE;
    // Bilinear elements, with diffusion along a line at 45 degrees and hardly any across it.
    constexpr int m = 60;
    std::vector<Eigen::Triplet<Complex>> entries;
    const double stiff[] = {-1, 2, -1}, mass[] = {1.0 / 6, 4.0 / 6, 1.0 / 6},
                 slope[] = {-0.5, 0, 0.5};
    for (int i = 0; i < m * m; ++i) {
        for (int k = 0; k < 9; ++k) {
            const int a = k / 3, c = k % 3, y = i / m + a - 1, x = i % m + c - 1;
            if (std::min(x, y) >= 0 && std::max(x, y) < m)
                entries.emplace_back(i, y * m + x,
                                     1.001 * (mass[a] * stiff[c] + stiff[a] * mass[c]) -
                                         1.998 * slope[a] * slope[c]);
        }
    }
    const Sparse host = sparse(m * m, m * m, entries);
    const Matrix<double> A = put<double>(device, host);
    const Multigrid<double> M = amg(A, {.coarsest_rows = 50});
    CHECK(says(M, "twice smoothed"));
    CHECK(iterations(Cg(A, M, {.etol = 0}), host, Random(166, false).block(m * m, 1)) <= 20);
    CHECK_FALSE(says(amg(put<double>(device, moving_wave(m, 20, 0))), "twice"));
}

TEST_CASE("tight pairs of nodes get aggregates of their own", "[multigrid]") {
    ON_EVERY_DEVICE;
    Random random(165, false);
    const auto count = [&](double tie) {
        const Sparse host =
            conduction(150, [&](double, double) { return random.chance(0.04) ? tie : 1; });
        const Matrix<double> A = put<double>(device, host);
        return iterations(Cg(A, amg(A), {.etol = 0}), host, random.block(22500, 1));
    };
    CHECK(2 * count(60) <= 3 * count(1));
}

}  // namespace
}  // namespace krylith::test
