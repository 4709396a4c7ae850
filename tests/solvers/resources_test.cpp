#include <algorithm>
#include <fstream>
#include <future>
#include <latch>

#if KRYLITH_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

#include "tests/support/failing_allocator.hpp"
#include "tests/support/methods.hpp"
#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

TEST_CASE("each allocation may fail: the error has its bytes, nothing leaks, and work goes on",
          "[resources]") {
    const int ordinal = GENERATE(range(-1, std::min(1, Device::cuda_count())));
    const auto allocator =
        std::make_shared<FailingAllocator>(ordinal < 0 ? Device::host() : Device::cuda(0, nullptr));
    const Device device =
        ordinal < 0 ? Device::host(allocator) : Device::cuda(0, nullptr, allocator);
    const Sparse host = laplacian(7);
    const Dense b = Random(80, false).block(49, 2);
    const Matrix<double> A = put<double>(device, host);
    const Cg bystander(A, jacobi(A));

    // The work's own objects end with it. Vendor libraries keep their workspace from the first run.
    const auto fail_in_turn = [&](const std::function<void()>& work, bool may_keep = false) {
        if (!may_keep) work();
        CHECK(solve(bystander, b).report.converged());
        const std::size_t held = allocator->held.size();
        for (Index turn = 0;; ++turn) {
            allocator->calls_left = turn;
            const std::string message = error_of(work);
            if (std::exchange(allocator->calls_left, -1) >= 0) {
                CHECK(message == "");
                return;
            }
            CAPTURE(turn, message);
            REQUIRE(message.find(detail::text("asked for ", allocator->refused_bytes, " bytes")) !=
                    std::string::npos);
            if (!may_keep) REQUIRE(allocator->held.size() == held);
        }
    };
    for (const Format format : formats) {
        CAPTURE(to_string(format));
        fail_in_turn([&] {
            product(put<double>(device, host, format).transpose().convert(format), b, Op::adjoint);
        });
        const Matrix<double> kept = put<double>(device, host, format);
        fail_in_turn([&] { product(kept, b, Op::transpose); }, true);
        fail_in_turn([&] { kept.set_values(values_of<double>(laplacian(7, 0.5))); }, true);
        for (const Op op : ops) CHECK(product_error(kept, laplacian(7, 0.5), b, op) <= 1);
    }
    for (const auto& kind : preconditioners<double>()) {
        CAPTURE(kind.name);
        fail_in_turn([&] { product(kind.make(A), b); });
        const Operator<double> kept = kind.make(A);
        fail_in_turn([&] { kept.refresh(); }, true);
        CHECK(solve(Cg(A, kept), b).report.converged());
    }
    A.prepare(Op::adjoint, 2);
    for (const auto& method : methods<double>()) {
        CAPTURE(method.name);
        fail_in_turn([&] { solve(method.make(A, {}, {.history = true}), b); });
        const Solver<double> kept = method.make(A, fsai(A), {});
        fail_in_turn([&] { solve(kept, b); }, true);
        CHECK(relative_residual(host, b, solve(kept, b).x) <= 1e-8);
    }
}

TEST_CASE("a GPU that has run out of memory works again once some is freed", "[huge]") {
    if (Device::cuda_count() == 0) SKIP("there is no GPU");
    const Device device = Device::cuda();
    const Matrix<double> A = put<double>(device, laplacian(10));
    std::vector<MultiVector<double>> hoard;
    CHECK_REFUSED("asked for 4294967296 bytes", [&] {
        while (true) hoard.emplace_back(device, Index{1} << 29);
    }());
    hoard.clear();
    device.trim();
    CHECK(solve(Cg(A, ic0(A)), Dense::Ones(100, 1)).report.converged());
}

TEST_CASE("objects end in any order, with work in flight", "[resources]") {
    const int ordinal = GENERATE(range(-1, std::min(1, Device::cuda_count())));
    const Sparse host = laplacian(ordinal < 0 ? 5 : 60);
    const Dense rhs = Random(81, false).block(host.rows(), 1);
    int order[] = {0, 1, 2, 3, 4};
    for (int round = 0; round < 20; ++round) {
        std::optional<Device> device = open_device(ordinal);
        std::optional<Matrix<double>> A = put<double>(*device, host, formats[round % 3]);
        std::optional<Operator<double>> M = fsai(*A);
        std::optional<Solver<double>> solver = Cg(*A, *M);
        std::optional<MultiVector<double>> b = put<double>(*device, rhs);
        MultiVector<double> x = zeros_like(*b);
        solver->solve_async(*b, x);
        const std::function<void()> ends[] = {[&] { device.reset(); }, [&] { A.reset(); },
                                              [&] { M.reset(); }, [&] { solver.reset(); },
                                              [&] { b.reset(); }};
        std::shuffle(std::begin(order), std::end(order), std::mt19937(round));
        for (const int k : order) ends[k]();
        CHECK(relative_residual(host, rhs, get(x)) <= 1e-8);
    }
}

TEST_CASE("eight threads, each with its own device, solve at once", "[resources]") {
    ON_EVERY_DEVICE;
    const Sparse host = model_problem(70, false);
    const Dense b = Random(82, false).block(4900, 1);
    const auto work = [&](int k) {
        const Matrix<double> A = put<double>(open_device(device.ordinal()), host, formats[k % 3]);
        return solve(Cg(A, preconditioners<double>()[k].make(A)), b).x;
    };
    std::vector<std::future<Dense>> results;
    results.reserve(8);
    for (int k = 0; k < 8; ++k) results.push_back(std::async(std::launch::async, work, k));
    for (auto& result : results) CHECK(relative_residual(host, b, result.get()) <= 1e-8);
}

// The races are in a process's first calls, so scripts/test-gpu runs this in many fresh ones.
TEST_CASE("four threads record their first solves and launch batches at once", "[threads]") {
    const int ordinal = Device::cuda_count() > 0 ? 0 : -1;
    std::latch start(4);
    const auto work = [&](int k) {
        const Device device = open_device(ordinal);
        const Sparse host = model_problem(4 + 6 * k, false);
        const Dense b = Random(83, false).block(host.rows(), 1);
        const auto values = put<double>(
                       device, Eigen::Map<const Dense>(host.valuePtr(), host.nonZeros(), 1)),
                   rhs = put<double>(device, b);
        const Matrix<double> A = put<double>(device, host);
        const batch::Solver<double> batch(device,
                                          {host.rows(),
                                           {host.outerIndexPtr(), host.rows() + 1},
                                           {host.innerIndexPtr(), host.nonZeros()}},
                                          "cg(pc=jacobi)");
        start.arrive_and_wait();
        double worst = relative_residual(host, b, solve(Cg(A, jacobi(A)), b).x);
        for (int round = 0; round < (device.is_cuda() ? 100 : 1); ++round) {
            MultiVector<double> x(device, host.rows());
            batch.solve(values, rhs, x);
            worst = std::max(worst, relative_residual(host, b, get(x)));
        }
        return worst;
    };
    std::vector<std::future<double>> results;
    results.reserve(4);
    for (int k = 0; k < 4; ++k) results.push_back(std::async(std::launch::async, work, k));
    for (auto& result : results) CHECK(result.get() <= 1e-8);
}

/// Of this process on the host, and of all on the GPU.
std::pair<Index, Index> megabytes_in_use([[maybe_unused]] const Device& device) {
    Index size = 0, resident_pages = 0;
    std::ifstream("/proc/self/statm") >> size >> resident_pages;
    std::size_t free = 0, total = 0;
#if KRYLITH_WITH_CUDA
    if (device.is_cuda()) cudaMemGetInfo(&free, &total);
#endif
    return {resident_pages >> 8, (total - free) >> 20};
}

TEST_CASE("10,000 cycles of build, solve and destroy do not grow memory", "[growth]") {
    ON_EVERY_DEVICE;
    const Sparse host = tridiagonal(4, -1, 4, -1);
    const auto b = put<double>(device, column({2, 4, 6, 13}));
    const auto cycles = [&](int count) {
        int converged = 0;
        for (int k = 0; k < count; ++k) {
            const Matrix<double> A = put<double>(device, host, formats[k % formats.size()]);
            auto x = zeros_like(b);
            converged += Cg(A, jacobi(A)).solve(b, x).converged() ? 1 : 0;
        }
        CHECK(converged == count);
    };
    cycles(200);
    const std::size_t bytes = device.memory_use().bytes;
    const auto [host_before, gpu_before] = megabytes_in_use(device);
    cycles(10'000);
    CHECK(device.memory_use().bytes == bytes);
    CHECK(megabytes_in_use(device).second <= gpu_before + 4);
    // AddressSanitizer holds freed memory back, and finds leaks itself.
#ifndef __SANITIZE_ADDRESS__
    CHECK(megabytes_in_use(device).first <= host_before + 4);
#endif
}

}  // namespace
}  // namespace krylith::test
