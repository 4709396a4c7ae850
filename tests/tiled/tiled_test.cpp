#include <nlohmann/json.hpp>
#include <set>

#include "tests/blas/ways.hpp"
#include "tests/support/files.hpp"
#if KRYLITH_WITH_CUDA
#include <krylith/cuda.hpp>
#endif

namespace krylith::test {
namespace {

using Eigen::MatrixXd;

MatrixXd random_matrix(Index rows, Index cols, unsigned seed) {
    return Random(seed, false).block(rows, cols).real();
}

/// |A B v - C v| over |C v|, for a random v.
double product_gap(const MatrixXd& A, const MatrixXd& B, const MatrixXd& C) {
    const Eigen::VectorXd v = random_matrix(C.cols(), 1, 140), expected = A * (B * v);
    return (expected - C * v).norm() / expected.norm();
}

TEST_CASE("Eigen matrices, blocks and plain pointers are host arrays", "[tiled]") {
    ON_EVERY_DEVICE;
    const MatrixXd A = random_matrix(30, 20, 141);
    const Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> B =
        random_matrix(20, 25, 142);
    MatrixXd C = MatrixXd::Zero(40, 40);
    const tiled::Config config{.devices = {{device}}, .tile = 8};
    tiled::gemm(config, Op::none, Op::none, 1, A, B, 0, C.block(3, 4, 30, 25));
    CHECK(product_gap(A, B, C.block(3, 4, 30, 25)) < 1e-14);
    tiled::gemm(config, Op::none, Op::none, -1, B.transpose(), A.transpose(), 1,
                C.block(3, 4, 30, 25).transpose());
    CHECK(C.norm() < 1e-12);
    tiled::gemm(config, Op::transpose, Op::none, 1, {A.data(), 10, 20, 30}, {A.data(), 10, 20, 30},
                0, tiled::HostArray(C.data(), 20, 20, 40));
    CHECK(product_gap(A.topRows(10).transpose(), A.topRows(10), C.topLeftCorner(20, 20)) < 1e-14);

    const MatrixXd before = C;
    CHECK_REFUSED("the leading dimension of A is 39; expected at least 40",
                  tiled::getrf(config, tiled::HostArray(C.data(), 40, 40, 39)));
    CHECK_REFUSED("A is a null pointer",
                  tiled::potrf(config, Uplo::lower, tiled::HostArray<double>(nullptr, 4, 4)));
    CHECK_REFUSED("A and C overlap",
                  tiled::syrk(config, Uplo::lower, Op::none, 1, C.leftCols(3), 0, C));
    CHECK_REFUSED(
        "the packed matrix has 3 elements; expected 820",
        tiled::spmm(config, Side::left, Uplo::lower, 1, std::vector<double>(3), before, 0, C));
    CHECK_REFUSED("the tile size is -1", tiled::getrf(tiled::Config{.tile = -1}, C));
    CHECK_REFUSED("cannot write",
                  tiled::getrf(tiled::Config{.timeline = "/no/such/folder/t.json"}, C));
    if (device.is_cuda())
        CHECK_REFUSED("expected the host", tiled::getrf(config, MultiVector<double>(device, 3, 3)));
    CHECK(C == before);
}

TEST_CASE("the cap holds, and a cap too small is refused with the size needed", "[tiled]") {
    ON_EVERY_DEVICE;
    constexpr Index n = 700;
    const MatrixXd A = random_matrix(n, n, 143) + n * MatrixXd::Identity(n, n),
                   B = random_matrix(n, 40, 144);
    const bool lu = GENERATE(true, false);
    MatrixXd factors = A, X = B;
    const auto solve = [&](std::size_t cap) {
        const tiled::Config config{{{device, cap}}};
        lu ? (void)tiled::gesv(config, factors, X) : tiled::posv(config, Uplo::lower, factors, X);
    };
    const std::size_t least = cap_needed(error_of([&] { solve(1); }));
    REQUIRE(least > 0);
    CHECK_REFUSED(std::to_string(least), solve(least - 1));
    CHECK((factors == A && X == B));

    const std::size_t cap = least + A.size() * sizeof(double) / 8;
    solve(cap);
    CHECK(product_gap(lu ? A : MatrixXd(A.selfadjointView<Eigen::Lower>()), X, B) < 1e-13);
    // What is counted leaves out cuBLAS's 32 MiB.
    CHECK(device.memory_use().peak_bytes + (device.is_cuda() ? 32 << 20 : 0) <= cap);
    CHECK(device.memory_use().bytes == 0);
}

TEST_CASE("tiles are used again while they fit", "[tiled]") {
    ON_EVERY_DEVICE;
    // Large enough for several threads and buffers to share the staging of a tile.
    const Index tile = device.is_cuda() ? 600 : 32, n = 8 * tile;
    const auto matrix_bytes = static_cast<std::size_t>(n * n) * sizeof(double);
    const MatrixXd A = random_matrix(tile, tile + 1, 145).replicate(8, 8).leftCols(n),
                   B = A.transpose().reverse();
    MatrixXd C(n, n);
    const auto multiply = [&](std::size_t cap) {
        const tiled::Context context({{{device, cap}}, tile});
        C.setConstant(not_a_number);
        tiled::gemm(context, Op::none, Op::none, 1, A, B, 0, C);
        CHECK(product_gap(A, B, C) < 1e-13);
        CHECK(context.usage().downloaded_bytes == matrix_bytes);
        return context.usage().uploaded_bytes;
    };
    CHECK(multiply(0) == 2 * matrix_bytes);
    // Room for 4 x 4 tiles of C, and for those that two of their terms read.
    const std::size_t least = cap_needed(error_of([&] { multiply(1); }));
    CHECK(multiply(least + matrix_bytes / 2) == 4 * matrix_bytes);
}

TEST_CASE("triangles, packed matrices and long strided columns pass through staging", "[tiled]") {
    ON_EVERY_DEVICE;
    const Index n = device.is_cuda() ? 1100 : 110;
    const tiled::Context context({{device}, n * 6 / 11});
    const MatrixXd half = random_matrix(n, n, 147) + n * MatrixXd::Identity(n, n),
                   B = random_matrix(n, 3, 148);
    const MatrixXd A = half.selfadjointView<Eigen::Upper>();
    std::vector<double> packed;
    for (Index j = 0; j < n; ++j) packed.insert(packed.end(), &A(0, j), &A(j, j) + 1);
    MatrixXd C(n, 3), factor = half;
    tiled::spmm(context, Side::left, Uplo::upper, 1, packed, B, 0, C);
    CHECK(product_gap(A, B, C) < 1e-13);
    tiled::posv(context, Uplo::upper, factor, C);
    CHECK((C - B).norm() < 1e-12 * B.norm());
    CHECK(MatrixXd((factor - half).triangularView<Eigen::StrictlyLower>()).isZero(0));

    const MatrixXd wide = random_matrix(3, 130 * n, 149);
    MatrixXd by_rows = wide, by_columns = wide.transpose();
    CHECK(tiled::getrf(context, by_rows.transpose()) == tiled::getrf(context, by_columns));
    CHECK((by_rows.transpose() == by_columns && by_rows != wide));
}

#if KRYLITH_WITH_CUDA
TEST_CASE("pinned memory is copied directly, and a GPU's is refused", "[tiled]") {
    if (Device::cuda_count() == 0) SKIP("there is no GPU");
    const tiled::Config config{{Device::cuda()}, 16};
    void* memory = nullptr;
    cuda::check(cudaMallocHost(&memory, 50 * 90 * sizeof(double)), "cudaMallocHost");
    const std::shared_ptr<void> owner(memory, cudaFreeHost);
    Eigen::Map<MatrixXd> pinned(static_cast<double*>(memory), 50, 90);
    const MatrixXd before = pinned = random_matrix(50, 90, 150);
    const auto A = pinned.block(3, 0, 40, 40);
    tiled::gemm(config, Op::none, Op::none, 1, A, A, 0, pinned.block(1, 45, 40, 40));
    CHECK(product_gap(A, A, pinned.block(1, 45, 40, 40)) < 1e-14);
    CHECK(pinned.bottomRows(9) == before.bottomRows(9));

    MultiVector<double> on_gpu(config.devices[0].device, 4, 4);
    CHECK_REFUSED("points to a GPU's memory",
                  tiled::getrf(config, tiled::HostArray(on_gpu.data(), 4, 4)));
}
#endif

TEST_CASE("the timeline has a lane for each device and direction", "[tiled]") {
    ON_EVERY_DEVICE;
    const TemporaryFolder folder;
    const MatrixXd A = random_matrix(40, 40, 146);
    MatrixXd C(40, 40);
    tiled::gemm(tiled::Config{{{device}, {device}}, 10, folder.path() / "t.json"}, Op::none,
                Op::none, 1, A, A, 0, C);
    const auto trace = nlohmann::json::parse(read_text(folder.path() / "t.json"));
    std::set<std::pair<int, int>> named, used;
    int products = 0;
    for (const auto& event : trace["traceEvents"]) {
        if (event["name"] == "thread_name") named.emplace(event["pid"], event["tid"]);
        if (event["ph"] == "X" && event["dur"] >= 0) used.emplace(event["pid"], event["tid"]);
        products += event["name"] == "gemm" ? 1 : 0;
    }
    CHECK((named.size() == 6 && used == named && products == 64));
}

}  // namespace
}  // namespace krylith::test
