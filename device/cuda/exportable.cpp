#include "device/exportable.hpp"

#include "device/cuda/backend.hpp"

namespace krylith::detail {

Buffer allocate_exportable(const Device& device, std::size_t bytes) {
    const CurrentGpu current(device.ordinal());
    void* memory = nullptr;
    const cudaError_t status = cudaMalloc(&memory, bytes);
    if (status == cudaErrorMemoryAllocation) {
        cudaGetLastError();
        throw Error(Error::Kind::out_of_memory, text("out of memory on ", device.name(),
                                                     ": asked for ", bytes, " bytes for MPI"));
    }
    check(status, "allocating GPU memory for MPI");
    return {device, memory, bytes,
            std::shared_ptr<void>(memory, [gpu = device.ordinal()](void* own) {
                const CurrentGpu owner(gpu);
                cudaFree(own);
            })};
}

}  // namespace krylith::detail
