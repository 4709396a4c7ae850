#include <atomic>
#include <chrono>
#include <thread>

#include <krylith/cuda.hpp>

#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

using cuda::check;

std::shared_ptr<CUstream_st> make_stream() {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreate");
    return {stream, cudaStreamDestroy};
}

void keep_busy(cudaStream_t stream) {
    const auto sleep = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(30)); };
    check(cudaLaunchHostFunc(stream, sleep, nullptr), "cudaLaunchHostFunc");
}

TEST_CASE("a function that has kept a stream is recorded if that is the device's", "[device]") {
    if (!replays_graphs(Device::best())) SKIP("there are no graphs");
    constexpr Index order = 900;
    const auto stream = make_stream(), other = make_stream();
    const Device device = Device::cuda(0, stream.get());
    const Sparse host = laplacian(30);
    const Matrix<double> A = put<double>(device, host);
    const Dense wanted = Random(5, false).block(order, 1), b = times(host, wanted);
    MultiVector<double> between(device, order);
    const auto solve_with = [&](const ProductFunction<double>& product) {
        return solve(Cg(make_operator<double>(device, order, order, product, {.replayable = true})),
                     b);
    };
    const auto copy_on = [](cudaStream_t kept, const double* from, double* to) {
        check(cudaMemcpyAsync(to, from, order * sizeof(double), cudaMemcpyDefault, kept), "copy");
    };

    CHECK_REFUSED("queued no work", solve_with([&](const auto& x, const auto& y) {
                      copy_on(other.get(), x.data(), y.data());
                  }));
    int calls = 0;
    CHECK_REFUSED("differs from a direct call",
                  solve_with([&](const auto& x, const auto& y) { A.apply(++calls, x, 0, y); }));
    CHECK_REFUSED("cannot be recorded", solve_with([&](const auto& x, const auto& y) {
                      copy_on(stream.get(), x.data(), y.data());
                      check(cudaStreamSynchronize(stream.get()), "the wait");
                  }));

    // This one passes its trial, and then waits inside a loop of the graph.
    calls = 0;
    CHECK_REFUSED("the late wait", solve_with([&](const auto& x, const auto& y) {
                      A.apply(x, y);
                      cudaStreamCaptureStatus status{};
                      check(cudaStreamIsCapturing(cuda::stream(device), &status),
                            "cudaStreamIsCapturing");
                      if (status != cudaStreamCaptureStatusNone && ++calls == 4)
                          check(cudaStreamSynchronize(cuda::stream(device)), "the late wait");
                  }));
    CHECK(cudaGetLastError() == cudaSuccess);

    calls = 0;
    const Solved solved = solve_with([&](const auto& x, const auto& y) {
        ++calls;
        copy_on(stream.get(), x.data(), between.data());
        A.apply(between, y);
    });
    CHECK((solved.report.converged() && distance(solved.x, wanted) < 1e-5));
    CHECK(calls < solved.report.iterations / 3);
}

TEST_CASE("all work runs on the caller's stream, in order with the caller's own", "[device]") {
    if (Device::cuda_count() == 0) SKIP("there is no GPU");
    constexpr Index order = 1 << 20;
    const Sparse host = tridiagonal(order, -1, 4, -1);
    const Dense ones = Dense::Ones(order, 1);
    const auto stream = make_stream();
    for (cudaStream_t chosen : {stream.get(), cudaStreamLegacy, cudaStreamPerThread}) {
        const Device device = Device::cuda(0, chosen);
        CHECK(cuda::stream(device) == chosen);
        for (const Format format : {Format::sliced, Format::csr, Format::ell}) {
            keep_busy(chosen);
            const Matrix<double> A = put<double>(device, host, format);
            const MultiVector<double> source = put<double>(device, ones);
            MultiVector<double> x(device, order), y(device, order);
            keep_busy(chosen);
            check(cudaMemcpyAsync(x.data(), source.data(), order * sizeof(double),
                                  cudaMemcpyDefault, chosen),
                  "cudaMemcpyAsync");
            A.apply(x, y);
            CHECK(distance(get(y), times(host, ones)) == 0);

            keep_busy(chosen);
            fill(x, 0);
            CHECK(Cg(A).solve(y, x).converged());
            CHECK(distance(get(x), ones) < 1e-4);
        }
    }
}

TEST_CASE("a GPU uses the caller's allocator, and the caller's memory in place", "[device]") {
    if (Device::cuda_count() == 0) SKIP("there is no GPU");
    struct Counting final : Allocator {
        std::size_t held = 0;
        void* allocate(std::size_t bytes, CudaStream stream) override {
            void* memory = nullptr;
            check(cudaMallocAsync(&memory, bytes, stream), "cudaMallocAsync");
            held += bytes;
            return memory;
        }
        void deallocate(void* memory, std::size_t bytes, CudaStream stream) noexcept override {
            held -= bytes;
            cudaFreeAsync(memory, stream);
        }
    };
    const auto stream = make_stream();
    const auto allocator = std::make_shared<Counting>();
    double* own = nullptr;
    check(cudaMallocManaged(reinterpret_cast<void**>(&own), 3 * sizeof(double)),
          "cudaMallocManaged");
    const std::shared_ptr<double> owner(own, cudaFree);
    {
        const Device device = Device::cuda(0, stream.get(), allocator);
        const std::size_t before = allocator->held;
        const Matrix<double> A = put<double>(device, tridiagonal(3, -1, 4, -1));
        CHECK(allocator->held - before == A.stored_bytes());
        A.apply(put<double>(device, column({1, 2, 3})), View<double>(device, own, 3));
        device.synchronize();
    }
    CHECK(std::vector<double>(own, own + 3) == std::vector<double>{2, 4, 10});
    CHECK(allocator->held == 0);
}

TEST_CASE("a solve gives the same bits without each optional part of CUDA", "[device]") {
    if (Device::cuda_count() == 0) SKIP("there is no GPU");
    const char* variable = std::getenv("KRYLITH_DISABLE");
    const std::string before = variable != nullptr ? variable : "";
    const auto solve_without = [&](const std::string& features) {
        setenv("KRYLITH_DISABLE", features.c_str(), 1);
        const Device device = Device::cuda();
        setenv("KRYLITH_DISABLE", before.c_str(), 1);
        CHECK(device.name().find(features) != std::string::npos);
        const Matrix<double> A = put<double>(device, laplacian(60));
        return solve(Cg(A, amg(A)), Random(7, false).block(3600, 2)).x;
    };
    const Dense x = solve_without("");
    CHECK(relative_residual(laplacian(60), Random(7, false).block(3600, 2), x) <= 1e-8);
    for (const char* feature : {"graphs", "programmatic-launch", "pools"})
        CHECK(distance(solve_without(feature), x) == 0);
}

TEST_CASE("a solve that is ready does not wait for later work on its stream", "[device]") {
    if (Device::cuda_count() == 0) SKIP("there is no GPU");
    const Device device = Device::cuda();
    const Cg solver(put<double>(device, laplacian(10)), {.history = true});
    const auto b = put<double>(device, Dense::Ones(100, 1));
    auto x = zeros_like(b);
    const PendingSolve pending = solver.solve_async(b, x);
    for (int k = 0; k < 30; ++k) keep_busy(cuda::stream(device));
    while (!pending.ready()) std::this_thread::yield();
    const Report report = pending.wait();
    CHECK(cudaStreamQuery(cuda::stream(device)) == cudaErrorNotReady);
    CHECK(report.columns[0].history.back() <= 1e-8);
    device.synchronize();
}

TEST_CASE("another thread may synchronize the whole GPU while graphs are recorded", "[device]") {
    if (Device::cuda_count() == 0) SKIP("there is no GPU");
    const Device device = Device::cuda();
    const Sparse host = laplacian(18);
    const Dense b = Dense::Ones(324, 1);
    std::atomic<int> failures = 0;
    {
        const std::jthread other([&](const std::stop_token& finished) {
            while (!finished.stop_requested()) {
                failures += cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
                std::this_thread::sleep_for(std::chrono::microseconds(50));
            }
        });
        for (std::size_t k = 0; k < 48; ++k) {
            const Matrix<double> A = put<double>(device, host, formats[k % formats.size()]);
            const Operator<double> M = k % 3 == 0   ? Operator<double>(Lu(A))
                                       : k % 3 == 1 ? Operator<double>(amg(A))
                                                    : ic0(A, {.sweeps = 0});
            CHECK(relative_residual(host, b, solve(Cg(A, M), b).x) <= 1e-8);
        }
    }
    CHECK(failures == 0);
}

}  // namespace
}  // namespace krylith::test
