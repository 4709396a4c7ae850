#include <unsupported/Eigen/KroneckerProduct>

#include <krylith/findings.hpp>

#include "tests/support/grids.hpp"
#include "tests/support/problems.hpp"

namespace krylith::test {
namespace {

Error::Cause cause_of(const std::function<void()>& call) {
    try {
        call();
    } catch (const Error& error) {
        return error.cause();
    }
    return Error::Cause::other;
}

/// Whether each part that asks takes A for Hermitian. They must all agree.
template <Scalar T>
bool is_taken_for_hermitian(const Matrix<T>& A) {
    const bool answer = detail::findings_of(A).is_hermitian;
    for (const char* kind : {"ic0", "fsai", "sparse-cholesky", "cholesky"}) {
        CAPTURE(kind);
        CHECK((cause_of([&] { build_preconditioner(A, kind); }) != Error::Cause::not_hermitian) ==
              answer);
    }
    CHECK(says(amg(A, {.coarsest_rows = 8}), "l1-Jacobi") <= !answer);
    return answer;
}

TEMPLATE_TEST_CASE("all parts agree on whether a matrix is Hermitian", "[analysis][kernels]", float,
                   Complex) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const double allowed = std::sqrt(epsilon<T>);
    for (const Format format : formats) {
        Sparse host = model_problem(9, is_complex<T>);
        const Matrix<T> A = put<T>(device, host, format);
        CHECK(is_taken_for_hermitian(A));
        const Complex entry = host.coeff(40, 41), size = host.coeff(40, 40);
        // One entry decides, on either side of the bound and far from it.
        for (const double gap : {0.01, 10.0, 0.1, 1000.0, 0.0}) {
            CAPTURE(format, gap);
            host.coeffRef(40, 41) =
                entry + gap * allowed * std::min(std::abs(size), std::abs(host.coeff(41, 41)));
            A.set_values(values_of<T>(host));
            CHECK(is_taken_for_hermitian(A) == (gap < 1));
        }
        // The column of a penalty row still counts in the other rows.
        host.coeffRef(40, 40) = 1e30;
        host.coeffRef(40, 41) = 0;
        A.set_values(values_of<T>(host));
        CHECK(!is_taken_for_hermitian(A));
    }
}

TEST_CASE("a write through a view that was taken earlier is noticed", "[analysis][kernels]") {
    ON_EVERY_DEVICE;
    const Dense symmetric = laplacian(5), drifting = laplacian(5, 0.5);
    const DenseMatrix<double> A(put<double>(device, symmetric));
    const View<double> elements = A.writable_view();
    CHECK(is_taken_for_hermitian(A));
    copy(put<double>(device, drifting), elements);
    CHECK(!is_taken_for_hermitian(A));
}

TEST_CASE("the block size and the size of a node agree", "[analysis][kernels]") {
    ON_EVERY_DEVICE;
    for (const auto& [size, expected] : {std::pair{1, 1},
                                         {2, 2},
                                         {3, 3},
                                         {5, 5},
                                         {6, 6},
                                         {7, 7},
                                         {8, 8},
                                         {9, 3},
                                         {11, 1},
                                         {12, 6},
                                         {16, 8}}) {
        CAPTURE(size);
        const Sparse block = sparse(Dense::Identity(size, size) + Dense::Constant(size, size, 0.1));
        Sparse host = Eigen::kroneckerProduct(laplacian(12), block);
        const Matrix<double> full = put<double>(device, host);
        CHECK((full.block_size() == expected &&
               detail::findings_of(full).unknowns_per_node == expected));
        // Boundary values in a few nodes leave the nodes, but no full blocks.
        const Index fixed = Index{4} * size;
        host.prune(
            [&](Index row, Index col, Complex /*value*/) { return row >= fixed || row == col; });
        const Matrix<double> bounded = put<double>(device, host);
        CHECK((bounded.block_size() == 1 &&
               detail::findings_of(bounded).unknowns_per_node == expected));
    }
    // Rows that all begin in one dense column are no nodes.
    const Index order = 240;
    std::vector<Eigen::Triplet<Complex>> arrow{{0, 0, 1}};
    for (int row = 1; row < order; ++row) arrow.insert(arrow.end(), {{row, 0, 1}, {row, row, 2}});
    CHECK(detail::findings_of(put<double>(device, sparse(order, order, arrow))).unknowns_per_node ==
          1);
}

TEST_CASE("many points that a few cameras see leave a graph its small separators", "[analysis]") {
    ON_EVERY_DEVICE;
    const int side = 12, cameras = side * side, points = 100 * (side - 1) * (side - 1);
    Random random(1, false);
    Triplets sights;
    for (int point = 0; point < points; ++point) {
        const int cell = point / 100, corner = cell / (side - 1) * side + cell % (side - 1);
        for (const int step : {0, 1, side, side + 1}) {
            const auto row = static_cast<int>(sights.size() / 2);
            sights.insert(sights.end(), {{row, corner + step, random.chance(0.5) ? 3.0 : -3.0},
                                         {row, cameras + point, 1}});
        }
    }
    const Sparse J = sparse(4 * points, cameras + points, sights);
    const Sparse normal = Sparse(Sparse(J.adjoint()) * J) + 1e-4 * identity(cameras + points);
    CHECK(detail::findings_of(put<double>(device, normal)).choice.reason.find("small separators") !=
          std::string::npos);
}

}  // namespace
}  // namespace krylith::test
