#include <krylith/eigen/convert.hpp>

#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

using ByColumns = Eigen::SparseMatrix<double>;
using ByRows = Eigen::SparseMatrix<double, Eigen::RowMajor>;

template <class Source>
void check_round_trip(const Device& device, const Source& source, const Eigen::MatrixXd& expected) {
    const Eigen::MatrixXd back = to_eigen(to_device(device, source));
    CHECK(distance(back.cast<Complex>(), expected.cast<Complex>()) == 0);
}

TEMPLATE_TEST_CASE("sparse Eigen input is read in its own order, compressed or not", "[eigen]",
                   ByColumns, ByRows) {
    ON_EVERY_DEVICE;
    TestType E = Eigen::MatrixXd{{1, 2, 0}, {0, 3, 4}, {5, 0, 6}}.sparseView();
    const Dense x = column({1, 10, 100});
    CHECK(distance(product(to_device(device, E), x), column({21, 430, 605})) == 0);
    E.insert(0, 2) = 7;
    REQUIRE_FALSE(E.isCompressed());
    const Matrix<double> A = to_device(device, E);
    CHECK(A.entries() == 7);
    CHECK(distance(product(A, x), column({721, 430, 605})) == 0);

    E.coeffRef(1, 1) = 0;
    set_values(A, E);
    CHECK(to_eigen(A).nonZeros() == 7);
    CHECK(distance(product(A, x), column({721, 400, 605})) == 0);
    E.insert(1, 0) = 1;
    CHECK_REFUSED("row 1", set_values(A, E));
}

TEST_CASE("sparse maps, blocks, views and expressions make the round trip exactly", "[eigen]") {
    ON_EVERY_DEVICE;
    const Eigen::MatrixXd full = Dense(Random(7, false).matrix(40, 40, 0.3)).real() / 3;
    const ByColumns A = full.sparseView();
    const ByRows R = A;
    check_round_trip(device,
                     Eigen::Map<const ByColumns>(40, 40, A.nonZeros(), A.outerIndexPtr(),
                                                 A.innerIndexPtr(), A.valuePtr()),
                     full);
    check_round_trip(device, Eigen::Ref<const ByRows>(R), full);
    check_round_trip(device, Eigen::Ref<const ByColumns>(A.middleCols(3, 9)),
                     full.middleCols(3, 9));
    check_round_trip(device, A.leftCols(9), full.leftCols(9));
    check_round_trip(device, R.middleRows(3, 9), full.middleRows(3, 9));
    check_round_trip(device, A.block(2, 3, 17, 9), full.block(2, 3, 17, 9));
    check_round_trip(device, A.transpose(), full.transpose());
    check_round_trip(device, 2 * A + A, 2 * full + full);
    check_round_trip(device, A.triangularView<Eigen::Upper>(), full.triangularView<Eigen::Upper>());
    check_round_trip(device, A.selfadjointView<Eigen::Lower>(),
                     full.selfadjointView<Eigen::Lower>());
    check_round_trip(device, R.selfadjointView<Eigen::Upper>(),
                     full.selfadjointView<Eigen::Upper>());
    check_round_trip(device, Eigen::SparseMatrix<double, Eigen::ColMajor, std::int64_t>(A), full);
    check_round_trip(device, Eigen::SparseMatrix<double, Eigen::ColMajor, short>(A), full);
    check_round_trip(device, ByColumns(3, 0), Eigen::MatrixXd(3, 0));
}

TEST_CASE("dense maps, blocks, views and expressions make the round trip exactly", "[eigen]") {
    ON_EVERY_DEVICE;
    const Eigen::MatrixXd A = Random(8, false).block(9, 9).real() / 3;
    const Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> R = A;
    using Strided = Eigen::Map<const Eigen::MatrixXd, 0, Eigen::Stride<Eigen::Dynamic, 2>>;
    const Strided strided(A.data(), 4, 3, {9, 2});
    check_round_trip(device, A, A);
    check_round_trip(device, R, A);
    check_round_trip(device, strided, strided);
    check_round_trip(device, Eigen::Ref<const Eigen::MatrixXd>(A.block(1, 2, 5, 3)),
                     A.block(1, 2, 5, 3));
    check_round_trip(device, R.block(1, 2, 5, 3), A.block(1, 2, 5, 3));
    check_round_trip(device, A.row(4), A.row(4));
    check_round_trip(device, R.col(4), A.col(4));
    check_round_trip(device, A.diagonal(), A.diagonal());
    check_round_trip(device, A.transpose(), A.transpose());
    check_round_trip(device, 2 * A + R, 2 * A + A);
    check_round_trip(device, A.array().square(), A.cwiseAbs2());
    check_round_trip(device, A.selfadjointView<Eigen::Lower>(), A.selfadjointView<Eigen::Lower>());
    check_round_trip(device, Eigen::MatrixXd(0, 4), Eigen::MatrixXd(0, 4));
    CHECK(to_device(device, A, Format::csr).format() == Format::csr);
    CHECK(to_multivector(device, A).cols() == 9);
}

TEST_CASE("a complex selfadjointView is mirrored with conjugation", "[eigen]") {
    ON_EVERY_DEVICE;
    const Dense expected = dense({{2, {1, -3}}, {{1, 3}, 5}});
    const Eigen::SparseMatrix<std::complex<float>> lower =
        sparse(dense({{2, 99}, {{1, 3}, 5}})).cast<std::complex<float>>();
    CHECK(same(get(to_device(device, lower.selfadjointView<Eigen::Lower>())), sparse(expected)));
}

}  // namespace
}  // namespace krylith::test
