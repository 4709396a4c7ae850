// Times on a GPU. No ordinary run includes these: `krylith_tests '[speed]'` prints and checks them.

#include <chrono>
#include <iostream>

#include <krylith/cuda.hpp>

#include "solvers/direct/cudss_library.hpp"
#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

double median_ms(const Device& device, const std::function<void()>& work, int runs = 5) {
    std::vector<double> times;
    for (int run = 0; run <= runs; ++run) {
        device.synchronize();
        const auto start = std::chrono::steady_clock::now();
        work();
        device.synchronize();
        const std::chrono::duration<double, std::milli> time =
            std::chrono::steady_clock::now() - start;
        if (run > 0) times.push_back(time.count());
    }
    std::ranges::sort(times);
    return times[times.size() / 2];
}

/// Diffusion on a box with unequal weights, and convection if it drifts.
struct Grid {
    std::vector<int> offsets{0}, columns{};
    std::vector<double> values{};

    Grid(int side, int layers, double drift) {
        const int plane = side * side, rows = plane * layers;
        for (int row = 0; row < rows; ++row) {
            const int i = row % side, j = row / side % side;
            const auto tie = [&](bool exists, int col) {
                if (!exists) return;
                columns.push_back(col);
                values.push_back(-1 + 1e-3 * ((row + col) % 5) + (col > row ? drift : -drift));
            };
            tie(row >= plane, row - plane);
            tie(j > 0, row - side);
            tie(i > 0, row - 1);
            columns.push_back(row);
            values.push_back(layers > 1 ? 6 : 4);
            tie(i + 1 < side, row + 1);
            tie(j + 1 < side, row + side);
            tie(row + plane < rows, row + plane);
            offsets.push_back(static_cast<int>(columns.size()));
        }
    }
    Index rows() const { return std::ssize(offsets) - 1; }
    Matrix<double> on(const Device& device) const {
        return to_device(device, CsrArrays<double>{rows(), rows(), offsets, columns, values});
    }
};

TEST_CASE("the choice takes at most a tenth of the solve at 16 million rows", "[.speed]") {
    if (Device::cuda_count() == 0) SKIP("no GPU");
    const Device device = Device::cuda();
    const double drift = GENERATE(0.0, 0.2);
    const Grid grid(256, 256, drift);
    // A matrix keeps its analysis, so each run needs one of its own.
    std::vector<Matrix<double>> fresh(4, grid.on(device));
    for (Matrix<double>& own : fresh) own = own.convert(Format::automatic);
    auto next = fresh.begin();
    const double choice = median_ms(
        device, [&] { choose(*next++); }, 3);
    MultiVector<double> b(fresh[0].range()), x(fresh[0].domain());
    fill(b, 1);
    const auto solve_from_zero = [&] {
        fill(x, 0);
        CHECK(solve(fresh[0], b, x).converged());
    };
    const double whole = median_ms(device, solve_from_zero, 3);
    std::cout << "drift " << drift << ": the choice " << choice << " ms, the solve " << whole
              << " ms\n";
    CHECK(choice <= whole / 10);
}

template <class Value>
std::shared_ptr<void> on_gpu(const std::vector<Value>& values) {
    void* memory = nullptr;
    REQUIRE(cudaMalloc(&memory, values.size() * sizeof(Value)) == cudaSuccess);
    cudaMemcpy(memory, values.data(), values.size() * sizeof(Value), cudaMemcpyHostToDevice);
    return {memory, cudaFree};
}

/// The calls that a user of cuDSS would make, in its deterministic mode.
class PlainCudss {
public:
    PlainCudss(const Device& device, Index rows, Index entries,
               const std::array<std::shared_ptr<void>, 3>& csr, bool definite, double* b,
               double* x) {
        using detail::Cudss;
        const int yes = 1;
        cudss_.create(&handle_);
        cudss_.set_stream(handle_, cuda::stream(device));
        cudss_.create_config(&config_);
        cudss_.set_config(config_, cudss_.deterministic_mode(), &yes, sizeof yes);
        cudss_.create_data(handle_, &data_);
        cudss_.create_csr(&A_, rows, entries, csr[0].get(), csr[1].get(), csr[2].get(), CUDA_R_64F,
                          definite ? Cudss::real_definite : Cudss::general,
                          definite ? Cudss::lower : Cudss::both);
        cudss_.create_dense(&b_, rows, 1, rows, b, CUDA_R_64F, 0);
        cudss_.create_dense(&x_, rows, 1, rows, x, CUDA_R_64F, 0);
        run(Cudss::analysis);
        run(Cudss::factorization);
    }
    PlainCudss(const PlainCudss&) = delete;
    PlainCudss& operator=(const PlainCudss&) = delete;
    ~PlainCudss() {
        cudaDeviceSynchronize();
        for (void* matrix : {A_, b_, x_}) cudss_.destroy_matrix(matrix);
        cudss_.destroy_data(handle_, data_);
        cudss_.destroy_config(config_);
        cudss_.destroy(handle_);
    }
    void run(int phase) const {
        REQUIRE(cudss_.execute(handle_, phase, config_, data_, A_, x_, b_) == 0);
    }

private:
    const detail::Cudss& cudss_ = *detail::Cudss::loaded();
    void *handle_{}, *config_{}, *data_{}, *A_{}, *b_{}, *x_{};
};

TEST_CASE("sparse factors cost at most 1.1 times the calls to cuDSS", "[.speed]") {
    if (Device::cuda_count() == 0 || detail::Cudss::loaded() == nullptr)
        SKIP("no GPU, or no cuDSS");
    const Device device = Device::cuda();
    const bool definite = GENERATE(true, false), flat = GENERATE(true, false);
    const Grid grid(flat ? 400 : 48, flat ? 1 : 48, definite ? 0 : 0.2);
    const Matrix<double> A = grid.on(device);
    const std::array csr{on_gpu(grid.offsets), on_gpu(grid.columns), on_gpu(grid.values)};
    MultiVector<double> b(A.range()), x(A.domain());
    fill(b, 1);
    std::optional<Operator<double>> ours;
    std::optional<PlainCudss> theirs;
    const auto compare = [&](const char* task, const std::function<void()>& by_us,
                             const std::function<void()>& by_cudss) {
        // cuDSS orders on the host, whose times drift by a tenth, so the two take turns.
        double our_ms = HUGE_VAL, their_ms = HUGE_VAL;
        for (int turn = 0; turn < 3; ++turn) {
            our_ms = std::min(our_ms, median_ms(device, by_us, 1));
            their_ms = std::min(their_ms, median_ms(device, by_cudss, 1));
        }
        std::cout << (definite ? "Cholesky, " : "LU, ") << grid.rows() << " rows, " << task << ": "
                  << our_ms << " ms, cuDSS " << their_ms << " ms\n";
        return our_ms / their_ms;
    };
    const auto solve_ours = [&] { ours.value().apply(b, x); };
    const auto solve_theirs = [&] { theirs.value().run(detail::Cudss::solution); };
    CHECK(compare(
              "set-up and solve",
              [&] {
                  ours.reset();
                  ours = definite ? Operator<double>(SparseCholesky(A)) : SparseLu(A);
                  solve_ours();
              },
              [&] {
                  theirs.emplace(device, A.rows(), A.entries(), csr, definite, b.data(), x.data());
                  solve_theirs();
              }) <= 1.1);
    CHECK(compare("solve", solve_ours, solve_theirs) <= 1.1);
    compare(
        "refresh", [&] { ours.value().refresh(); },
        [&] { theirs.value().run(detail::Cudss::factorization); });
}

}  // namespace
}  // namespace krylith::test
