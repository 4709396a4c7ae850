// A program of its own, whose functions take the place of the CUDA runtime's. They imitate a
// machine that no test has: several GPUs without memory pools, of which the last is too old.
#include <cuda.h>

#include <cstdlib>
#include <cstring>
#include <optional>
#include <set>
#include <thread>
#include <utility>

#include <krylith/cuda.hpp>
#include <krylith/installation.hpp>
#include <krylith/kernels/array.hpp>

#include "tests/support/catch.hpp"

namespace {

thread_local int current_gpu = 0;
/// Almost any call makes a context on the current GPU, and so takes memory there.
std::set<int> contexts;
int live_blocks = 0, driver_version = 13000, new_gpus = 2;

cudaError_t touch() {
    contexts.insert(current_gpu);
    return cudaSuccess;
}
cudaError_t allocate(void** memory, std::size_t bytes) {
    *memory = std::malloc(bytes);
    ++live_blocks;
    return touch();
}
cudaError_t release(void* memory) {
    std::free(memory);
    --live_blocks;
    return touch();
}
cudaError_t answer(int* result, int value) {
    *result = value;
    return cudaSuccess;
}
CUresult context_state(CUdevice gpu, unsigned* /*flags*/, int* active) {
    *active = static_cast<int>(contexts.count(gpu));
    return CUDA_SUCCESS;
}

}  // namespace

cudaError_t cudaGetDeviceCount(int* count) {
    return driver_version < 12000 ? cudaErrorInsufficientDriver : answer(count, 3);
}
cudaError_t cudaGetDevice(int* gpu) { return answer(gpu, current_gpu); }
cudaError_t cudaDriverGetVersion(int* version) { return answer(version, driver_version); }
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int gpu) {
    if (attribute == cudaDevAttrComputeCapabilityMajor) return answer(value, 7);
    return answer(value, attribute == cudaDevAttrComputeCapabilityMinor && gpu < new_gpus ? 5 : 0);
}
cudaError_t cudaSetDevice(int gpu) {
    current_gpu = gpu;
    return touch();
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*gpu*/) {
    *properties = {};
    std::memcpy(properties->name, "Mock", 5);
    return cudaSuccess;
}
#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char*, void** function, unsigned,
                                             unsigned long long, cudaDriverEntryPointQueryResult*)
#else
cudaError_t cudaGetDriverEntryPoint(const char*, void** function, unsigned long long,
                                    cudaDriverEntryPointQueryResult*)
#endif
{
    *function = reinterpret_cast<void*>(context_state);
    return cudaSuccess;
}
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
    return allocate(reinterpret_cast<void**>(stream), 1);
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return release(stream); }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return touch(); }
cudaError_t cudaMalloc(void** memory, std::size_t bytes) { return allocate(memory, bytes); }
cudaError_t cudaFree(void* memory) { return release(memory); }
cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned) {
    return allocate(memory, bytes);
}
cudaError_t cudaFreeHost(void* memory) { return release(memory); }
cudaError_t cudaMemsetAsync(void*, int, std::size_t, cudaStream_t) { return touch(); }
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind,
                            cudaStream_t) {
    std::memcpy(to, from, bytes);
    return touch();
}
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void*) {
    *attributes = {};
    return touch();
}

namespace krylith::test {
namespace {

/// Each has no current GPU at first.
void on_a_new_thread(const std::function<void()>& work) { std::thread(work).join(); }

TEST_CASE("a process touches only the GPU that it asked for, which needs no pool") {
    contexts.clear();
    std::optional<kernels::Array<int>> array;
    std::shared_ptr<void> mapped;
    std::vector<int> copy{1, 2, 3};
    on_a_new_thread([&] { array.emplace(Device::cuda(1), std::exchange(copy, {})); });
    on_a_new_thread([&] { copy = array->to_host(); });
    on_a_new_thread([&] { mapped = kernels::allocate_mapped(array->device(), 8); });
    on_a_new_thread([&] {
        CHECK_REFUSED("cannot reach", detail::require_reachable(array->device(), "x", copy.data()));
    });
    on_a_new_thread([&] { array->device().trim(); });
    on_a_new_thread([&] { mapped.reset(); });
    on_a_new_thread([&] { array.reset(); });
    CHECK(copy == std::vector<int>{1, 2, 3});
    CHECK(contexts == std::set<int>{1});
    CHECK(live_blocks == 0);
}

TEST_CASE("the caller's GPU stays the current one") {
    cudaSetDevice(0);
    kernels::Array<int>(Device::cuda(1), 4).clear();
    CHECK(current_gpu == 0);
}

TEST_CASE("a card before Turing is refused, untouched") {
    CHECK_REFUSED("its compute capability is 7.0; expected 7.5", Device::cuda(2));
    CHECK_FALSE(contexts.contains(2));
}

TEST_CASE("old cards and an old driver leave the work to the host, and say so") {
    unsetenv("CUDA_VISIBLE_DEVICES");
    CHECK(detail::count_gpus().usable == 3);
    CHECK(detail::count_gpus().warning.empty());
    new_gpus = 0;
    CHECK_FALSE(Device::best().is_cuda());
    CHECK(detail::count_gpus().warning.ends_with("capability is 7.0; expected 7.5 or later"));
    new_gpus = 2;
    driver_version = 11080;
    CHECK_FALSE(Device::best().is_cuda());
    CHECK(detail::count_gpus().warning.find("is of CUDA 11.8; update it") != std::string::npos);
    CHECK_REFUSED("is of CUDA 11.8; update it", Device::cuda());
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    CHECK(detail::count_gpus().warning.empty());
    driver_version = 13000;
}

TEST_CASE("the name says what the card or its driver lacks, and what was turned off") {
    unsetenv("KRYLITH_DISABLE");
    CHECK(Device::cuda().name() == "cuda:0 (Mock, no pools)");
    driver_version = 12020;
    CHECK(Device::cuda().name() == "cuda:0 (Mock, no graphs, no pools)");
    driver_version = 13000;
    setenv("KRYLITH_DISABLE", "programmatic-launch, graphs", 1);
    CHECK(Device::cuda().name() == "cuda:0 (Mock, no graphs, no programmatic-launch, no pools)");
    setenv("KRYLITH_DISABLE", "graph", 1);
    CHECK_REFUSED("KRYLITH_DISABLE names 'graph'", Device::cuda());
    unsetenv("KRYLITH_DISABLE");
}

TEST_CASE("a kernel that the card cannot load says how to get one") {
    for (const cudaError_t status :
         {cudaErrorNoKernelImageForDevice, cudaErrorUnsupportedPtxVersion})
        CHECK_REFUSED("CMAKE_CUDA_ARCHITECTURES", cuda::check(status, "a launch"));
}

}  // namespace
}  // namespace krylith::test
