#pragma once

#include <functional>
#include <memory>

#include <krylith/kernels/passes.hpp>

namespace krylith::detail {

class Recording;

#ifdef __CUDACC__
template <class Condition>
__global__ void loop_test_kernel(Condition condition, LoopSignal signal) {
    await_earlier_kernels();
    if (threadIdx.x != 0) return;
    const bool again = condition();
    if (signal.flag != nullptr) {
        *signal.flag = again;
    } else {
        cudaGraphSetConditional(signal.condition, again);
    }
}
#endif

}  // namespace krylith::detail

namespace krylith::kernels {

/// Work that is recorded once and replayed without the host: a CUDA graph. The work may not
/// allocate, copy to or from the host, or wait. The host calls `work` at each launch, under the
/// same rules, so that tests without a GPU find what would break a graph.
class Graph {
public:
    Graph(Device device, std::function<void()> work);
    /// Queues the work and returns. It is recorded again first if an operator that it applied has
    /// another revision, or memory of the library's that it used has been freed.
    void launch() const;

private:
    void record() const;

    Device device_;
    std::function<void()> work_;
    std::shared_ptr<detail::Recording> recording_;
};

inline namespace KRYLITH_COMPILER {

/// `while (condition()) body();`, with the condition evaluated by one thread of the device. In a
/// `Graph` it becomes a WHILE node, and loops nest. Outside one, the host waits for each test.
template <class Condition>
void repeat_while(const Device& device, const Condition& condition,
                  const std::function<void()>& body) {
    if (!device.is_cuda()) {
        while (condition()) body();
        return;
    }
#ifdef __CUDACC__
    const auto test = [&](detail::LoopSignal signal) {
        detail::launch(device, detail::loop_test_kernel<Condition>, {1}, condition, signal);
    };
    detail::run_cuda_loop(device, test, body);
#else
    detail::refuse_without_nvcc();
#endif
}

}  // namespace KRYLITH_COMPILER
}  // namespace krylith::kernels
