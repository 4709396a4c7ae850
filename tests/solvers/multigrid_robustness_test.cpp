#include "tests/support/grids.hpp"
#include "tests/support/meshes.hpp"

// Matrices as they come: with hubs, in odd units, singular, or changed since the set-up.
namespace krylith::test {
namespace {

double complexity_of(const Multigrid<double>& M) {
    const std::string words = M.describe();
    return std::stod(words.substr(words.find("complexity") + 10));
}

/// Adds an edge to a graph's Laplacian.
void tie(std::vector<Eigen::Triplet<Complex>>& entries, Index i, Index j, double weight) {
    for (const auto& [from, to] : {std::pair(i, j), std::pair(j, i)}) {
        entries.emplace_back(from, from, weight);
        entries.emplace_back(from, to, -weight);
    }
}

TEST_CASE("a large mesh that is numbered at random is put in order",
          "[multigrid][kernels][large]") {
    const Device device = Device::best();
    Mesh<double> mesh{364};
    const Matrix<double> A(device, mesh.csr().arrays());
    MultiVector<double> b(A.range()), x(A.domain()), ones(A.domain());
    fill(b, 1);
    fill(ones, 1);
    const Multigrid<double> M = amg(A, {.near_null_space = ones.view()});
    CHECK(says(M, "neighbours are numbered together"));
    A.set_values(mesh.csr(5).values);
    M.refresh();
    // The monitor keeps the solve out of a graph, for compute-sanitizer.
    const Report report = Cg(A, M, {.monitor = [](auto) { return true; }}).solve(b, x);
    CHECK(report.converged());
    CHECK(report.iterations <= 20);
}

TEST_CASE("a graph without locality does not fill the coarse levels", "[multigrid]") {
    ON_EVERY_DEVICE;
    constexpr Index n = 8000;
    Random random(130, false);
    const bool has_hubs = GENERATE(false, true);
    std::vector<Eigen::Triplet<Complex>> entries;
    for (Index i = 0; i < 4 * n; ++i) {
        const double place = static_cast<double>(random.integer(0, n - 1)) / n;
        tie(entries, i % n, static_cast<Index>(n * std::pow(place, has_hubs ? 3 : 1)), 1);
    }
    const Sparse host = sparse(n, n, entries) + tridiagonal(n, 0, 1e-3, 0);
    const Matrix<double> A = put<double>(device, host);
    const Dense b = random.block(n, 1);
    const Multigrid<double> M = amg(A);
    CHECK(says(M, "unsmoothed aggregation"));
    CHECK(complexity_of(M) < 2);
    CHECK(iterations(Cg(A, M), host, b) <= 14);
    const Dense before = product(M, b);
    M.refresh();
    CHECK(distance(product(M, b), before) == 0);

    const Multigrid<double> classical = amg(A, {.coarsening = AmgCoarsening::classical});
    CHECK(complexity_of(classical) < 8);
    CHECK(iterations(Cg(A, classical), host, b) <= 14);
}

TEST_CASE("an unknown that is tied to many changes neither the fill nor the iterations",
          "[multigrid]") {
    ON_EVERY_DEVICE;
    constexpr Index m = 70, n = m * m;
    const Dense b = Random(131, false).block(n, 1);
    const Matrix<double> plain = put<double>(device, laplacian(m));
    const Index usual = iterations(Cg(plain, amg(plain)), laplacian(m), b);
    // Every node, which leaves the hub to the smoother; and every seventh, which does not.
    for (const Index stride : {1, 7}) {
        for (const Index hub : {Index{0}, n - 1}) {
            std::vector<Eigen::Triplet<Complex>> entries;
            for (Index i = 1; i < n - 1; i += stride) tie(entries, hub, i, 1e-3);
            const Sparse ties = sparse(n, n, entries), host = laplacian(m) + ties;
            const Matrix<double> A = put<double>(device, host);
            const Multigrid<double> M = amg(A);
            CHECK(complexity_of(M) < 1.5);
            CHECK(iterations(Cg(A, M), host, b) <= usual + 2);
            CHECK(iterations(Cg(A, fsai(A)), host, b) <= 150);

            Sparse one_way = ties;
            one_way.prune([=](Index i, Index /*j*/, Complex /*value*/) { return i != hub; });
            one_way += laplacian(m);
            const Matrix<double> B = put<double>(device, one_way);
            CHECK(complexity_of(amg(B)) < 1.6);
            CHECK(iterations(Gmres(B, amg(B), {.etol = 0}), one_way, b) <= usual + 2);
        }
    }
}

TEST_CASE("the units of rows and unknowns hardly matter", "[multigrid]") {
    ON_EVERY_DEVICE;
    const bool single = GENERATE(false, true);
    Random random(132, false);
    const Dense first = random_units(random, 3600), second = random_units(random, 3600),
                ones = Dense::Ones(3600, 1), b = random.block(3600, 1);
    for (const Sparse& plain : {laplacian(60), vortex(60)}) {
        const auto count = [&](const Dense& left, const Dense& right) {
            const Sparse host = rescaled(left, plain, right);
            const Matrix<double> A = put<double>(device, host);
            const Multigrid<double> M = amg(A, {.single_precision = single});
            const Gmres solver(A, M, {.etol = 0});
            const Index taken = iterations(solver, host, left.cwiseProduct(b));
            // The next values come in other units.
            const Sparse swapped = rescaled(right, plain, left);
            A.set_values(values_of<double>(swapped));
            M.refresh();
            return std::max(taken, iterations(solver, swapped, right.cwiseProduct(b)));
        };
        const Index most = count(ones, ones) * 3 / 2;
        CHECK(count(first, ones) <= most);
        CHECK(count(ones, first) <= most);
        CHECK(count(first, first) <= most);
        CHECK(count(first, second) <= 2 * most);
    }
    const Sparse alike = rescaled(first, laplacian(60), first);
    const Matrix<double> A = put<double>(device, alike);
    CHECK(iterations(Cg(A, amg(A, {.single_precision = single}), {.etol = 0}), alike,
                     first.cwiseProduct(b)) <= 15);
}

TEST_CASE("waves in an uneven medium are not taken for odd units", "[multigrid]") {
    ON_EVERY_DEVICE;
    Sparse host = laplacian(30);
    for (Index i = 0; i < 900; ++i) host.coeffRef(i, i) = i % 30 < 6 ? Complex(1, 0.4) : 3.4;
    CHECK_FALSE(says(amg(put<Complex>(device, host)), "rescaled"));
}

TEST_CASE("near-null vectors may be nearly parallel, and in any units", "[multigrid]") {
    ON_EVERY_DEVICE;
    // The square of the Laplacian needs the linear functions too.
    constexpr Index m = 30;
    const Sparse plain = laplacian(m) * laplacian(m);
    Random random(133, false);
    const Dense b = random.block(m * m, 1), ones = Dense::Ones(m * m, 1);
    const auto count = [&](double origin, const Dense& units, bool single) {
        Dense vectors(m * m, 3);
        for (Index i = 0; i < m * m; ++i) {
            const Index across = i % m, up = i / m;
            vectors.row(i) << 1e-9, origin + static_cast<double>(across),
                origin + static_cast<double>(up);
            vectors.row(i) /= units(i);
        }
        const Sparse host = rescaled(units, plain, units);
        const Matrix<double> A = put<double>(device, host);
        const auto given = put<double>(device, vectors);
        const auto M = amg(
            A, {.near_null_space = given.view(), .coarsest_rows = 40, .single_precision = single});
        return iterations(Cg(A, M, {.rtol = 1e-6, .etol = 0}), host, units.cwiseProduct(b), 1e-6);
    };
    const Index usual = count(0, ones, false);
    CHECK(count(1e9, ones, true) <= usual + 3);
    CHECK(count(0, random_units(random, m * m), false) <= usual + 3);
    CHECK(count(0, random_units(random, m * m), true) <= usual + 3);
}

TEST_CASE("a cycle that is not refreshed stays as it was", "[multigrid]") {
    ON_EVERY_DEVICE;
    const Format format = GENERATE(Format::sliced, Format::csr);
    const auto heat = [](double step) -> Sparse {
        return tridiagonal(2500, 0, 1, 0).pruned() + step * laplacian(50);
    };
    const Matrix<double> A = put<double>(device, heat(100), format);
    const Multigrid<double> M = amg(A);
    CHECK(M.stored_bytes() > put<double>(device, heat(100)).stored_bytes());
    const Dense b = Random(134, false).block(2500, 1), before = product(M, b);
    const Cg solver(A, M);
    iterations(solver, heat(100), b);
    A.set_values(values_of<double>(heat(200)));
    CHECK(distance(product(M, b), before) == 0);
    CHECK(2 * iterations(solver, heat(200), b) <= 3 * iterations(Cg(A, amg(A)), heat(200), b));
}

TEST_CASE("a singular system may have a b that is a little off its range", "[multigrid]") {
    ON_EVERY_DEVICE;
    const bool single = GENERATE(false, true);
    // Two grids that do not touch, with a coefficient that varies.
    constexpr Index m = 60, n = 2 * m * m;
    Random random(135, false);
    std::vector<Eigen::Triplet<Complex>> entries;
    for (Index i = 0; i < n; ++i) {
        const auto weight = [&] { return static_cast<double>(random.integer(10, 30)) / 7; };
        if (i % m < m - 1) tie(entries, i, i + 1, weight());
        if (i / m % m < m - 1) tie(entries, i, i + m, weight());
    }
    const Sparse host = sparse(n, n, entries);
    const Matrix<double> A = put<double>(device, host);
    const Multigrid<double> M = amg(A, {.single_precision = single});
    CHECK(says(M, "a null space of dimension 2"));
    const Dense b = times(host, random.block(n, 1));
    const Index usual = iterations(Cg(A, M), host, b);
    CHECK(usual <= 20);
    const Dense off = b + Dense::Constant(n, 1, 1e-9 * b.norm() / std::sqrt(n));
    CHECK(iterations(Cg(A, M), host, off) <= usual + 1);
}

TEMPLATE_TEST_CASE("the last level is solved with pivoting, and a singular one by least squares",
                   "[multigrid]", double, std::complex<double>) {
    using T = TestType;
    ON_EVERY_DEVICE;
    Random random(136, is_complex<T>);
    const Sparse needs_pivots = sparse(dense({{1, 1, 0}, {1, 1, 1}, {0, 1, 1}}));
    const Dense b = random.block(3, 2);
    CHECK(distance(product(amg(put<T>(device, needs_pivots)), b), solution(needs_pivots, b)) <
          1e-14);
    const Sparse singular = sparse(random.block(20, 17) * random.block(17, 20));
    const Dense c = random.block(20, 1);
    const Operator<T> M = amg(put<T>(device, singular), {.unknowns_per_node = 2});
    CHECK(distance(times(singular, product(M, c)), times(singular, solution(singular, c))) < 1e-9);
}

}  // namespace
}  // namespace krylith::test
