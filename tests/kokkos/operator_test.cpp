#include <chrono>
#include <cstdio>

#include <krylith/kokkos.hpp>
#include <krylith/krylith.hpp>

#include "tests/support/catch.hpp"

#ifdef KOKKOS_ENABLE_CUDA
#include <krylith/cuda.hpp>
#endif

namespace krylith::test::on_kokkos {

using ExecutionSpace = Kokkos::DefaultExecutionSpace;
using Policy = Kokkos::RangePolicy<ExecutionSpace, Kokkos::IndexType<int>>;
using Input = Kokkos::View<const double*>;
using Output = Kokkos::View<double*>;

/// Row k of the 7-point Laplacian on a cube.
template <class X>
KOKKOS_INLINE_FUNCTION double laplacian_at(int side, const X& x, int k) {
    double sum = 6 * x[k];
    for (int axis = 0, step = 1; axis < 3; ++axis, step *= side) {
        const int place = k / step % side;
        sum -= (place > 0 ? x[k - step] : 0) + (place + 1 < side ? x[k + step] : 0);
    }
    return sum;
}

void apply_laplacian(const ExecutionSpace& space, int side, const Input& x, const Output& y) {
    Kokkos::parallel_for(
        Policy(space, 0, side * side * side),
        KOKKOS_LAMBDA(int k) { y(k) = laplacian_at(side, x, k); });
}

/// With a delay, so that a solve that did not wait for it would read zeros.
void fill_slowly(const ExecutionSpace& space, const Output& x, int delay) {
    Kokkos::parallel_for(
        Policy(space, 0, static_cast<int>(x.extent(0))), KOKKOS_LAMBDA(int k) {
            double one = 0;
            for (int step = 0; step < delay; ++step) one = 0.5 * one + 0.5;
            x(k) = one + k % 7;
        });
}

double largest_difference(const ExecutionSpace& space, const Input& a, const Input& b) {
    double largest = 0;
    Kokkos::parallel_reduce(
        Policy(space, 0, static_cast<int>(a.extent(0))),
        KOKKOS_LAMBDA(int k, double& own) {
            const double difference = a(k) > b(k) ? a(k) - b(k) : b(k) - a(k);
            if (!(difference <= own)) own = difference;
        },
        Kokkos::Max<double>(largest));
    return largest;
}

template <class Function>
Operator<double> replayable(const Device& device, int side, Function product) {
    const Index rows = Index{side} * side * side;
    return make_operator<double>(device, rows, rows, on_kokkos_vectors<double>(product),
                                 {.replayable = true});
}

TEST_CASE("a parallel_for over Views is an operator inside the graph, without any fence",
          "[solvers]") {
    constexpr int side = 24, rows = side * side * side;
    const ExecutionSpace space;
    const Device device = device_of(space);
    CHECK(device == device_of(space));
    int calls = 0;
    const Cg solver(replayable(device, side, [&](const Input& x, const Output& y) {
        ++calls;
        apply_laplacian(space, side, x, y);
    }));
    const Output wanted("wanted", rows), b("b", rows), x("x", rows);
    for (int round = 0; round < 2; ++round) {
        calls = 0;
        Kokkos::deep_copy(space, b, 0.0);
        Kokkos::deep_copy(space, x, 0.0);
        fill_slowly(space, wanted, device.is_cuda() ? 2'000'000 : 60);
        apply_laplacian(space, side, wanted, b);
        const PendingSolve pending = solver.solve_async(as_view(device, b), as_view(device, x));
        CHECK(largest_difference(space, x, wanted) < 1e-5);
        CHECK(pending.wait().converged());
    }
    CHECK((calls == 0) == replays_graphs(device));
}

#ifdef KOKKOS_ENABLE_CUDA

/// Kokkos passes a functor of this size through constant memory, and waits for that.
template <class Hint>
void apply_large_functor(const ExecutionSpace& space, int side, const Input& x, const Output& y,
                         Hint hint) {
    Kokkos::Array<double, 100> factors{};
    factors[99] = 1;
    Kokkos::parallel_for(
        Kokkos::Experimental::require(Policy(space, 0, side * side * side), hint),
        KOKKOS_LAMBDA(int k) { y(k) = factors[99] * laplacian_at(side, x, k); });
}

TEST_CASE("a kernel that a graph would get wrong is refused with the cause", "[solvers]") {
    constexpr int side = 10;
    using Hints = Kokkos::Experimental::WorkItemProperty;
    const auto spaces = Kokkos::Experimental::partition_space(ExecutionSpace(), 1, 1);
    const ExecutionSpace &own = spaces[0], &other = spaces[1];
    const Device device = device_of(own);
    if (!replays_graphs(device)) SKIP("there are no graphs");
    MultiVector<double> b(device, side * side * side);
    fill(b, 1);
    const auto solve_with = [&](auto product) {
        MultiVector<double> x = zeros_like(b);
        return Cg(replayable(device, side, product)).solve(b, x);
    };
    CHECK_REFUSED("queued no work", solve_with([&](const Input& x, const Output& y) {
                      apply_laplacian(other, side, x, y);
                  }));
    CHECK_REFUSED("cannot be recorded", solve_with([&](const Input& x, const Output& y) {
                      apply_laplacian(own, side, x, y);
                      own.fence();
                  }));
    CHECK(solve_with([&](const Input& x, const Output& y) {
              apply_large_functor(own, side, x, y, Hints::HintLightWeight);
          }).converged());
    CHECK_REFUSED("replayable", solve_with([&](const Input& x, const Output& y) {
                      apply_large_functor(own, side, x, y, Hints::HintHeavyWeight);
                  }));
}

__global__ void laplacian_kernel(int side, const double* x, double* y) {
    const int k = blockIdx.x * blockDim.x + threadIdx.x;
    if (k < side * side * side) y[k] = laplacian_at(side, x, k);
}

TEST_CASE("an iteration of CG costs no more with Kokkos than with plain CUDA", "[speed]") {
    constexpr int side = 100, rows = side * side * side;
    const auto microseconds = [&](const Operator<double>& A) {
        const Cg solver(A, {.rtol = 0, .max_iterations = 200, .etol = 0});
        MultiVector<double> b(A.range()), x(A.range());
        fill(b, 1);
        std::vector<double> times;
        for (int round = 0; round < 9; ++round) {
            fill(x, 0);
            A.device().synchronize();
            const auto start = std::chrono::steady_clock::now();
            REQUIRE(solver.solve(b, x).iterations == 200);
            times.push_back(
                std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
                    .count() /
                200);
        }
        std::ranges::sort(times);
        return times[4];
    };
    const ExecutionSpace space;
    const Device device = Device::cuda();
    const double with_kokkos =
        microseconds(replayable(device_of(space), side, [&](const Input& x, const Output& y) {
            apply_laplacian(space, side, x, y);
        }));
    const double plain =
        microseconds(replayable(device, side, [&](const Input& x, const Output& y) {
            laplacian_kernel<<<(rows + 255) / 256, 256, 0, cuda::stream(device)>>>(side, x.data(),
                                                                                   y.data());
        }));
    std::printf("an iteration takes %.1f us with Kokkos, and %.1f us with CUDA\n", with_kokkos,
                plain);
    CHECK(with_kokkos <= 1.1 * plain);
}

#endif

}  // namespace krylith::test::on_kokkos
