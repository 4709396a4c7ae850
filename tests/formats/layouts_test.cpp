#include "formats/matrix_impl.hpp"
#include "formats/system_matrix.hpp"
#include "tests/support/failing_allocator.hpp"
#include "tests/support/meshes.hpp"

// Only a large matrix on a GPU leaves its slices by itself, so most of these force that.
namespace krylith::test {
namespace {

bool mentions(const std::string& words, const char* part) {
    return words.find(part) != std::string::npos;
}

template <Scalar T>
bool has(const Matrix<T>& A, const char* part) {
    return mentions(A.describe(), part);
}

template <Scalar T>
Matrix<T> forced(const Device& device, const Sparse& host, Format format = Format::tiles) {
    return Matrix<T>(
        detail::make_automatic(detail::storage_of(put<T>(device, host)).csr(), format, true));
}

/// Returns whether recorded graphs stay good.
template <Scalar T>
bool stays_in_place(const Matrix<T>& A, const Sparse& host) {
    const Index before = A.impl().revision();
    A.set_values(values_of<T>(host));
    return A.impl().revision() == before;
}

/// A block of vectors in either layout, with a spare column that must stay as it is.
template <Scalar T>
struct Laid {
    Laid(const Device& device, const Dense& values, bool by_rows)
        : storage(put<T>(device, Dense::Constant(values.rows() * (values.cols() + 4), 1, 7))),
          view(by_rows ? View<T>(device, storage.data(), values.rows(), values.cols(),
                                 values.cols() + 4, 1)
                       : View<T>(device, storage.data(), values.rows(), values.cols(), 1,
                                 values.rows() + 1)) {
        copy(put<T>(device, values), view);
    }
    bool has_kept_its_border() const {
        return (get(storage).array() == Complex(7)).count() >= 4 * view.rows();
    }

    MultiVector<T> storage;
    View<T> view;
};

/// A product with coefficients, one with the conjugate, and a relaxation.
template <Scalar T>
void check_products(const Matrix<T>& A, const Sparse& host, Index columns, bool by_rows) {
    CAPTURE(columns, by_rows);
    const Device& device = A.device();
    Random random(150, is_complex<T>);
    const Dense x = random.block(host.rows(), columns), y0 = random.block(host.rows(), columns),
                b = random.block(host.rows(), columns), d = random.block(host.rows(), 1),
                image = times(host, x);
    const Laid<T> own_x(device, x, by_rows), own_b(device, b, by_rows), y(device, y0, by_rows);
    const MultiVector<T> own_d = put<T>(device, d);

    A.apply(2, own_x.view, -3, y.view);
    CHECK(product_error(get(y.view), 2, host, x, -3, y0, epsilon<T>) <= 1);
    if constexpr (is_complex<T>) {
        fill(y.view, narrow<T>(not_a_number));
        A.apply(own_x.view, y.view, Op::adjoint);
        CHECK(product_error(get(y.view), 1, Sparse(host.adjoint()), x, 0, 0 * y0, epsilon<T>) <= 1);
    }
    copy(put<T>(device, y0), y.view);
    detail::storage_of(A).relax(
        {own_b.view, own_x.view, kernels::numbers(own_d.data()), 0.5, 2, -1}, own_x.view, y.view);
    CHECK(distance(get(y.view), 0.5 * d.asDiagonal() * (b - image) + 2 * x - y0) <=
          1000 * epsilon<T> * image.cwiseAbs().maxCoeff());
    CHECK(y.has_kept_its_border());
}

template <Scalar T>
void check_dots(const Matrix<T>& A, const Sparse& host) {
    const Dense given = Random(155, is_complex<T>).block(host.rows(), 2),
                image = times(host, given.col(0));
    const double tolerance = 100 * epsilon<T> * image.cwiseAbs().maxCoeff();
    const MultiVector<T> vectors = put<T>(A.device(), given);
    MultiVector<T> y(A.device(), host.rows()), dots(A.device(), 1);
    for (const Index w : {0, 1}) {
        A.apply_and_dot(vectors.column(0), y, vectors.column(w), dots);
        CHECK(distance(get(y), image) <= tolerance);
        CHECK(std::abs(get(dots)(0) - given.col(w).dot(image.col(0))) <= 100 * tolerance);
    }
}

template <Scalar T>
void check_rows(const Matrix<T>& A, const Sparse& host) {
    CHECK(same(get(A), host));
    CHECK(distance(get(A.diagonal()), Dense(host.diagonal())) == 0);
    const auto own = detail::SystemMatrix<T>(A).properties(),
               expected =
                   detail::SystemMatrix<T>(put<T>(A.device(), host, Format::csr)).properties();
    CHECK(own.is_hermitian == expected.is_hermitian);
    CHECK(own.rows.zero == expected.rows.zero);
    CHECK(own.rows.balanced == expected.rows.balanced);

    Random random(156, is_complex<T>);
    const Dense x = random.block(host.rows(), 3), b = random.block(host.rows(), 3);
    const MultiVector<T> own_x = put<T>(A.device(), x), own_b = put<T>(A.device(), b);
    MultiVector<T> r = zeros_like(own_b);
    const kernels::Array<double> boosts(A.device(), std::vector<double>{1, 0, 2});
    detail::storage_of(A).accurate_residual({own_b, own_x, r, host.rows(), 3, boosts.data()});
    const Dense wanted = (b - times(host, x)) * column({1, 0, 2}).asDiagonal();
    CHECK(distance(get(r), wanted) <= 20 * epsilon<T> * wanted.cwiseAbs().maxCoeff());
}

template <Scalar T>
void check_everything(const Matrix<T>& A, const Sparse& host) {
    constexpr Index panel = 64 / sizeof(T);
    for (const auto& [columns, by_rows] : {std::pair(Index{1}, false),
                                           {2, true},
                                           {3, false},
                                           {panel + 3, false},
                                           {panel + panel / 4, true}})
        check_products(A, host, columns, by_rows);
    check_dots(A, host);
    check_rows(A, host);
}

TEMPLATE_TEST_CASE("tiles stand for the whole matrix", "[formats][kernels]", EVERY_SCALAR) {
    using T = TestType;
    using enum Mirroring;
    for (const auto& [size, kind] :
         {std::pair(1, hermitian), {1, general}, {2, symmetric}, {3, hermitian}}) {
        CAPTURE(size, kind);
        const Mesh<T> mesh{size == 1 ? 32 : 18, size, kind};
        const Matrix<T> A = forced<T>(Device::best(), get(mesh.csr()));
        REQUIRE(has(A, size == 1 ? "16 bits an entry" : size == 2 ? "2 x 2" : "3 x 3"));
        CHECK(has(A, "mirror images") == (kind != general));
        const Sparse host = get(mesh.csr(7));
        CHECK(stays_in_place(A, host));
        check_everything(A, host);
    }
}

TEMPLATE_TEST_CASE("tiles keep few distinct values in a table, until new ones do not fit",
                   "[formats][kernels]", EVERY_SCALAR) {
    const Sparse many = get(Mesh<TestType>{32, 1, Mirroring::symmetric}.csr());
    const Sparse few =
        many.unaryExpr([](Complex value) { return Complex(std::round(4 * value.real())); });
    const Matrix<TestType> A = forced<TestType>(Device::best(), few);
    REQUIRE(has(A, "a byte names each"));
    CHECK(stays_in_place(A, -3 * few));
    CHECK(has(A, "a byte names each"));
    check_everything(A, -3 * few);
    CHECK(!stays_in_place(A, many));
    REQUIRE(has(A, "mirror images"));
    CHECK(!has(A, "a byte names each"));
    check_products(A, many, 3, false);
}

TEST_CASE("tiles take empty, long and lopsided rows, and values that part a pair",
          "[formats][kernels]") {
    ON_EVERY_DEVICE;
    Sparse host = get(Mesh<double>{48}.csr());
    host.prune(
        [](Index i, Index j, Complex /*value*/) { return i % 97 != 5 && (i != j || i % 7 != 0); });
    // Its tile reads too much of x for a whole panel.
    for (Index j = 0; j < 700; ++j) host.coeffRef(11, 3 * j) = 0.25;
    host.makeCompressed();
    const Matrix<double> A = forced<double>(device, host);
    REQUIRE(has(A, "mirror images"));
    check_everything(A, host);

    // An Inf reaches just the rows that have an entry in its column.
    for (const Index columns : {1, 8}) {
        for (const Index row : {0, 5}) {
            Dense x = Dense::Ones(host.rows(), columns);
            x(row, 0) = infinity;
            CHECK(product<double>(A, x).real().array().isFinite().count() ==
                  x.size() - Sparse(host.transpose()).row(row).nonZeros());
        }
    }

    host = Random(151, false).with_new_values(host);
    CHECK(!stays_in_place(A, host));
    REQUIRE(has(A, "tiles:"));
    CHECK(!has(A, "mirror images"));
    check_everything(A, host);
}

TEMPLATE_TEST_CASE("tiles in any numbering multiply column-major vectors", "[formats][kernels]",
                   float, std::complex<double>) {
    // The first gathers x in place, and the second goes through row-major copies.
    for (const bool is_scrambled : {false, true}) {
        const Sparse host = get(Mesh<TestType>{100, 1, Mirroring::hermitian, is_scrambled}.csr());
        const Matrix<TestType> A = forced<TestType>(Device::best(), host);
        REQUIRE(has(A, "tiles:"));
        const std::size_t before = A.device().memory_use().bytes;
        A.prepare(Op::none, 8);
        CHECK((A.device().memory_use().bytes > before) == is_scrambled);
        check_products(A, host, 64 / sizeof(TestType) + 1, false);
    }
}

TEST_CASE("tiles replace the slices once enough products have been made", "[formats]") {
    ON_EVERY_DEVICE;
    const Sparse host = get(Mesh<double>{40}.csr());
    const Matrix<double> A = forced<double>(device, host, Format::automatic);
    const std::size_t in_slices = A.stored_bytes();
    const Dense x = Random(157, false).block(host.rows(), 8);
    const MultiVector<double> own_x = put<double>(device, x);
    MultiVector<double> y = zeros_like(own_x);
    A.prepare(Op::none, 8);
    const kernels::Graph graph(device, [&] { A.apply(own_x, y); });
    graph.launch();
    for (Index k = 0; k <= detail::products_for_tiles / 2; ++k) {
        CHECK(has(A, "tiles will be tried"));
        A.apply(own_x, y);
    }
    CHECK((has(A, "tiles:") && !has(A, "narrow")));
    CHECK(A.stored_bytes() < 1.3 * static_cast<double>(in_slices));
    fill(y, 0);
    graph.launch();
    CHECK(distance(get(y), times(host, x)) < 1e-12);
}

TEST_CASE("copies of tiles and stencils follow their source", "[formats]") {
    ON_EVERY_DEVICE;
    const Sparse mesh = get(Mesh<double>{32}.csr());
    for (const Sparse& host : {mesh, laplacian(30), Sparse(mesh.unaryExpr([](Complex value) {
                                   return Complex(std::round(value.real()));
                               }))}) {
        const Matrix<double> A = forced<double>(device, host),
                             twin(detail::storage_of(A).quick_copy());
        const Matrix<float> rounded(detail::storage_of(A).rounded_copy());
        A.set_values(values_of<double>(-2 * host));
        CHECK(same(get(twin), host));
        CHECK(same(get(rounded), host));
        CHECK(detail::storage_of(A).round_into(detail::storage_of(rounded)));
        check_products(rounded, -2 * host, 3, false);
    }
}

TEST_CASE("a matrix whose new values failed halfway gives no wrong product", "[formats]") {
    const auto allocator = std::make_shared<FailingAllocator>(Device::host());
    const Sparse before = model_problem(40, false), after = model_problem(40, false, 0.4);
    const Dense x = Random(3, false).block(before.rows(), 1);
    const Index failing_call = GENERATE(range(0, 40, 3));
    const Matrix<double> A = put<double>(Device::host(allocator), before);
    A.prepare(Op::transpose, 1);
    allocator->calls_left = failing_call;
    const Sparse* expected = &after;
    try {
        A.set_values(values_of<double>(after));
    } catch (const Error& error) {
        REQUIRE(error.kind() == Error::Kind::out_of_memory);
        expected = &before;
    }
    allocator->calls_left = -1;
    try {
        for (const Op op : ops) {
            const double error = product_error(A, *expected, x, op);
            CHECK(error <= 1);
        }
    } catch (const Error& error) {
        CHECK(std::string(error.what()).find("call it again") != std::string::npos);
    }
    A.set_values(values_of<double>(after));
    for (const Op op : ops) CHECK(product_error(A, after, x, op) <= 1);
}

TEST_CASE("a grid, and a graph that is no mesh, get no tiles", "[formats]") {
    ON_EVERY_DEVICE;
    Random random(152, false);
    std::vector<Eigen::Triplet<Complex>> entries;
    constexpr Index order = 12'000;
    for (Index k = 0; k < 16 * order; ++k)
        entries.emplace_back(k % order, random.integer(0, order - 1), random.value());
    CHECK(!has(forced<double>(device, sparse(order, order, entries)), "tiles"));
    CHECK(!has(forced<double>(device, random.with_new_values(laplacian(64))), "tiles"));
}

TEMPLATE_TEST_CASE("stencils stand for the whole matrix, until the values differ",
                   "[formats][kernels]", EVERY_SCALAR) {
    using T = TestType;
    const Sparse plain = laplacian(30, Complex(0.25, is_complex<T> ? 0.5 : 0));
    // One for each size of batch.
    for (const Sparse& grid :
         {plain, Sparse(plain + Sparse(tridiagonal(900, 1, 0, 0) * tridiagonal(900, 1, 0, 0))),
          Sparse(plain * plain * plain)}) {
        const Matrix<T> A = forced<T>(Device::best(), grid, Format::automatic);
        REQUIRE(has(A, "stencils"));
        Sparse host = -2 * grid;
        CHECK(stays_in_place(A, host));
        check_products(A, host, 1, false);
        host.coeffRef(400, 400) = 3;
        CHECK(stays_in_place(A, host));
        check_everything(A, host);
        host = Random(153, is_complex<T>).with_new_values(host);
        CHECK(!stays_in_place(A, host));
        CHECK(!has(A, "stencils"));
        CHECK(same(get(A), host));
    }
}

TEMPLATE_TEST_CASE("compressed rows multiply groups of columns", "[formats][kernels]", float,
                   std::complex<double>) {
    const Sparse host = Random(158, is_complex<TestType>).matrix(300, 300, 0.1);
    const Matrix<TestType> A(
        detail::make_small_csr(detail::storage_of(put<TestType>(Device::best(), host)).csr()));
    for (const Index columns : {4, 11, 44}) {
        for (const bool by_rows : {false, true}) check_products(A, host, columns, by_rows);
    }
}

TEST_CASE("a large mesh gets its tiles when they will pay", "[formats]") {
    if (Device::cuda_count() == 0) SKIP("no GPU");
    const Device device = Device::cuda();
    const HostCsr<double> mesh = Mesh<double>{800}.csr();
    const auto is_tiled = [](const Matrix<double>& A) { return mentions(A.describe(), "tiles:"); };
    const Matrix<double> A(device, mesh.arrays()), at_once(device, mesh.arrays(), Format::tiles),
        by_name(device, mesh.arrays(), Format::sliced), vendors(device, mesh.arrays(), Format::csr);
    const Dense given = Random(154, false).block(mesh.rows, 1), expected = product(vendors, given);
    const MultiVector<double> x = put<double>(device, given);
    MultiVector<double> y = zeros_like(x);
    for (Index k = 0; k <= detail::products_for_tiles; ++k) {
        CHECK(!is_tiled(A));
        by_name.apply(x, y);
        A.apply(x, y);
    }
    CHECK((is_tiled(A) && is_tiled(at_once) && !is_tiled(by_name)));
    CHECK(distance(get(y), expected) < 1e-12);
    CHECK(distance(get(y), product(at_once, given)) == 0);
    CHECK(distance(product(at_once, given, Op::adjoint), expected) < 1e-12);

    // A solver's graph follows new values, also those that replace the tiles.
    const Matrix<double> solved = vendors.convert(Format::automatic);
    build(solved, "cg(pc=amg)").solve(x, y);
    CHECK(!is_tiled(solved));
    const Matrix<double> shared = vendors.convert(Format::automatic);
    const Dense wanted = Random(157, false).block(mesh.rows, 8);
    const Solved block = solve(build(shared, "cg(pc=amg)"), product(vendors, wanted));
    CHECK((is_tiled(shared) && distance(block.x, wanted) < 1e-4));
    const Solver<double> solver = build(solved, "bicgstab(pc=none, rtol=1e-4)");
    for (const auto kind : {Mirroring::symmetric, Mirroring::general}) {
        const std::vector<double> values = Mesh<double>{800, 1, kind}.csr(3).values;
        for (const Matrix<double>& matrix : {solved, vendors}) matrix.set_values(values);
        fill(y, 0);
        CHECK(solver.solve(x, y).converged());
        CHECK(is_tiled(solved));
        CHECK((product(vendors, get(y)) - given).norm() <= 1.01e-4 * given.norm());
    }
}

}  // namespace
}  // namespace krylith::test
