#include "formats/auxiliary/keeper.hpp"
#include "formats/matrix_impl.hpp"
#include "tests/support/meshes.hpp"

// Only a large matrix on a GPU gets an auxiliary format by itself, so most of these ask for one
// directly.
namespace krylith::test {
namespace {

using detail::Operands;

bool mentions(const std::string& words, const char* part) {
    return words.find(part) != std::string::npos;
}

/// Slices with their keeper, as a matrix holds them.
template <Scalar T>
struct Kept {
    Kept(const Device& device, const Sparse& host)
        : Kept(detail::storage_of(put<T>(device, host)).csr()) {}
    explicit Kept(const detail::Csr<T>& csr)
        : pattern(csr.pattern),
          slices(detail::SlicedValues<T>::build(*pattern, csr.values.data())),
          keeper(slices, pattern->longest_row()) {
        keeper.expect_many_products(slices);
    }
    bool set_values(const Sparse& host) {
        const auto values = detail::storage_of(put<T>(pattern->device(), host)).csr().values;
        detail::SlicedValues<T>::store(slices, pattern->offsets.pointer(), values.data());
        return keeper.follow(slices, pattern->offsets.pointer(), values.data());
    }
    bool has(const char* part) const {
        return keeper.auxiliary() && mentions(keeper.details(), part);
    }

    std::shared_ptr<const detail::Pattern> pattern;
    detail::SlicedStorage<T> slices;
    detail::AuxiliaryKeeper<T> keeper;
};

/// A product with coefficients, one with the conjugate, a dot and a relaxation.
template <Scalar T>
void check_endings(const Kept<T>& kept, const Sparse& host) {
    const detail::AuxiliaryFormat<T>& auxiliary = *kept.keeper.auxiliary();
    const Device& device = kept.pattern->device();
    const Dense given = Random(150, is_complex<T>).block(host.rows(), 4), zero = 0 * given.col(0);
    const Dense x = given.col(0), y0 = given.col(1), b = given.col(2), d = given.col(3),
                image = times(host, x);
    const MultiVector<T> vectors = put<T>(device, given);
    const double tolerance = 100 * epsilon<T> * image.cwiseAbs().maxCoeff();

    MultiVector<T> y = put<T>(device, y0), dots(device, 1);
    auxiliary.multiply(Operands<T>::of({Op::none, 2, vectors.column(0), -3, y}));
    CHECK(product_error(get(y), 2, host, x, -3, y0, epsilon<T>) <= 1);
    fill(y, narrow<T>(not_a_number));
    auxiliary.multiply(Operands<T>::of({Op::adjoint, 1, vectors.column(0), 0, y}));
    CHECK(product_error(get(y), 1, Sparse(host.conjugate()), x, 0, zero, epsilon<T>) <= 1);
    for (const Index w : {0, 2}) {
        auxiliary.multiply(Operands<T>::with_dot(vectors.column(0), y, vectors.column(w), dots));
        CHECK(distance(get(y), image) <= tolerance);
        CHECK(std::abs(get(dots)(0) - given.col(w).dot(image.col(0))) <= 100 * tolerance);
    }
    copy(vectors.column(1), y);
    const detail::Relaxation<T> step{vectors.column(2),
                                     vectors.column(0),
                                     kernels::numbers(vectors.column(3).data()),
                                     0.5,
                                     2,
                                     -1};
    auxiliary.multiply(Operands<T>::relaxing(step, vectors.column(0), y));
    CHECK(distance(get(y), 0.5 * d.cwiseProduct(b - image) + 2 * x - y0) <= 10 * tolerance);
}

TEMPLATE_TEST_CASE("tiles multiply as Eigen does", "[formats][kernels]", EVERY_SCALAR) {
    using T = TestType;
    using enum Mirroring;
    for (const auto& [size, kind] :
         {std::pair(1, hermitian), {1, general}, {2, symmetric}, {3, hermitian}}) {
        CAPTURE(size, kind);
        const Mesh<T> mesh{size == 1 ? 48 : 24, size, kind};
        Kept<T> kept(Device::best(), get(mesh.csr()));
        REQUIRE(kept.has(size == 1 ? "16 bits an entry" : size == 2 ? "2 x 2" : "3 x 3"));
        CHECK(kept.has("mirror images") == (kind != general));
        const Sparse host = get(mesh.csr(7));
        CHECK(kept.set_values(host));
        check_endings(kept, host);
    }
}

TEMPLATE_TEST_CASE("tiles keep few distinct values in a table, until new ones do not fit",
                   "[formats][kernels]", EVERY_SCALAR) {
    const Sparse many = get(Mesh<TestType>{48, 1, Mirroring::symmetric}.csr());
    const Sparse few =
        many.unaryExpr([](Complex value) { return Complex(std::round(4 * value.real())); });
    Kept<TestType> kept(Device::best(), few);
    REQUIRE(kept.has("a byte names each"));
    check_endings(kept, few);
    CHECK(kept.set_values(-3 * few));
    CHECK(kept.has("a byte names each"));
    check_endings(kept, -3 * few);
    CHECK(!kept.set_values(many));
    REQUIRE(kept.has("mirror images"));
    CHECK(!kept.has("a byte names each"));
    check_endings(kept, many);
}

TEST_CASE("tiles take empty, long and lopsided rows, and values that part a pair", "[formats]") {
    ON_EVERY_DEVICE;
    Sparse host = get(Mesh<double>{48}.csr());
    host.prune(
        [](Index i, Index j, Complex /*value*/) { return i % 97 != 5 && (i != j || i % 7 != 0); });
    for (Index j = 0; j < 700; ++j) host.coeffRef(11, 3 * j) = 0.25;
    host.makeCompressed();
    Kept<double> kept(device, host);
    REQUIRE(kept.has("mirror images"));
    check_endings(kept, host);

    // An Inf reaches just the rows that have an entry in its column.
    Dense x = Dense::Ones(host.rows(), 1);
    x(5) = infinity;
    MultiVector<double> y(device, host.rows());
    kept.keeper.auxiliary()->multiply(
        Operands<double>::of({Op::none, 1, put<double>(device, x), 0, y}));
    CHECK(get(y).real().array().isFinite().count() ==
          host.rows() - Sparse(host.transpose()).row(5).nonZeros());

    host = Random(151, false).with_new_values(host);
    CHECK(!kept.set_values(host));
    REQUIRE(kept.has("tiles"));
    CHECK(!kept.has("mirror images"));
    check_endings(kept, host);
}

TEST_CASE("a graph that is no mesh gets no tiles", "[formats]") {
    ON_EVERY_DEVICE;
    Random random(152, false);
    std::vector<Eigen::Triplet<Complex>> entries;
    constexpr Index order = 12'000;
    for (Index k = 0; k < 16 * order; ++k)
        entries.emplace_back(k % order, random.integer(0, order - 1), random.value());
    CHECK(Kept<double>(device, sparse(order, order, entries)).keeper.details().empty());
}

TEMPLATE_TEST_CASE("stencils multiply as Eigen does, until the values differ", "[formats][kernels]",
                   EVERY_SCALAR) {
    using T = TestType;
    const Sparse plain = laplacian(30, Complex(0.25, is_complex<T> ? 0.5 : 0));
    // One for each size of batch.
    for (const Sparse& grid :
         {plain, Sparse(plain + Sparse(tridiagonal(900, 1, 0, 0) * tridiagonal(900, 1, 0, 0))),
          Sparse(plain * plain * plain)}) {
        Kept<T> kept(Device::best(), grid);
        REQUIRE(kept.has("stencils"));
        Sparse host = -2 * grid;
        CHECK(kept.set_values(host));
        check_endings(kept, host);
        host.coeffRef(400, 400) = 3;
        CHECK(kept.set_values(host));
        check_endings(kept, host);
        CHECK(!kept.set_values(Random(153, is_complex<T>).with_new_values(host)));
        CHECK(kept.keeper.auxiliary() == nullptr);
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
