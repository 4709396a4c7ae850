#include "device/cuda/backend.hpp"

#include <cstring>
#include <limits>

#include <krylith/interruption.hpp>

#include "device/cuda/discovery.hpp"

namespace krylith::detail {

using cuda::check;

namespace {

constexpr std::size_t cublas_workspace_bytes = std::size_t{32} << 20;
constexpr std::size_t ticket_bytes = ReductionScratch::ticket_count * sizeof(unsigned);

/// "Not ready" is an answer, and not an error for the next launch to find.
bool is_over(cudaError_t status) {
    if (status == cudaErrorNotReady) cudaGetLastError();
    return status != cudaErrorNotReady;
}

class CudaMarker final : public Marker {
public:
    CudaMarker(int ordinal, cudaStream_t stream) : ordinal_(ordinal), stream_(stream) {}

    void place() override {
        const CurrentGpu current(ordinal_);
        check(cudaEventRecord(event_.get(), stream_), "cudaEventRecord");
    }
    bool is_reached() const override {
        const CurrentGpu current(ordinal_);
        return is_over(cudaEventQuery(event_.get()));
    }
    void wait() const override {
        const CurrentGpu current(ordinal_);
        if (Interruption* interruption = Interruption::active()) {
            interruption->poll_until([&] { return is_reached(); },
                                     [&] { cudaEventSynchronize(event_.get()); });
        }
        check(cudaEventSynchronize(event_.get()), "work on the GPU");
    }

private:
    int ordinal_;
    cudaStream_t stream_;
    OwnedEvent event_ = create_event();
};

}  // namespace

std::shared_ptr<Backend> make_cuda_backend(int ordinal, const CudaStream* stream,
                                           std::shared_ptr<Allocator> allocator) {
    require_gpu(ordinal);
    return std::make_shared<CudaBackend>(ordinal, stream, std::move(allocator));
}

CudaBackend& CudaBackend::of(const Device& device) {
    if (!device.is_cuda()) refuse("the device is ", device.name(), "; expected a CUDA device");
    return static_cast<CudaBackend&>(Backend::of(device));
}

CudaBackend::CudaBackend(int ordinal, const CudaStream* stream,
                         std::shared_ptr<Allocator> allocator)
    : ordinal_(ordinal), features_(GpuFeatures::of(ordinal)), allocator_(std::move(allocator)) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, ordinal_), "cudaGetDeviceProperties");
    name_ = text("cuda:", ordinal_, " (", properties.name, features_.describe_absent(), ")");
    sizes_ = {properties.multiProcessorCount, properties.l2CacheSize,
              static_cast<int>(properties.sharedMemPerBlockOptin)};

    const CurrentGpu current(ordinal_);
    if (stream == nullptr) own_stream_ = create_stream();
    stream_ = stream == nullptr ? own_stream_.get() : *stream;

    if (!allocator_ && features_.pools) {
        cudaMemPoolProps pool{};
        pool.allocType = cudaMemAllocationTypePinned;
        pool.location = {cudaMemLocationTypeDevice, ordinal_};
        pool_ = create<decltype(pool_)>("cudaMemPoolCreate", cudaMemPoolCreate, &pool);
        // By default a pool gives its free memory back at every wait.
        auto keep = std::numeric_limits<std::uint64_t>::max();
        check(cudaMemPoolSetAttribute(pool_.get(), cudaMemPoolAttrReleaseThreshold, &keep),
              "cudaMemPoolSetAttribute");
        spare_blocks_.emplace(ordinal_, stream_);
    }
    scratch_ = allocate_own(ticket_bytes + ReductionScratch::bytes);
    CudaBackend::clear(scratch_.get(), ticket_bytes);
}

CudaBackend::~CudaBackend() {
    const CurrentGpu current(ordinal_);
    cudaStreamSynchronize(stream_);
}

CudaBackend::Memory CudaBackend::allocate_own(std::size_t bytes) {
    void* memory = CudaBackend::allocate(bytes);
    if (memory == nullptr) {
        throw Error(Error::Kind::out_of_memory,
                    text("out of memory on ", name_, ": asked for ", bytes, " bytes of workspace"));
    }
    return {memory, [this, bytes](void* p) { CudaBackend::deallocate(p, bytes); }};
}

void* CudaBackend::allocate(std::size_t bytes) {
    const CurrentGpu current(ordinal_);
    if (allocator_) return allocator_->allocate(bytes, stream_);
    void* memory = spare_blocks_ ? spare_blocks_->take(bytes) : nullptr;
    if (memory != nullptr) return memory;
    const cudaError_t status = pool_ ? cudaMallocFromPoolAsync(&memory, bytes, pool_.get(), stream_)
                                     : cudaMalloc(&memory, bytes);
    if (status == cudaErrorMemoryAllocation) {
        cudaGetLastError();
        return spare_blocks_ && spare_blocks_->release() ? CudaBackend::allocate(bytes) : nullptr;
    }
    check(status, "allocating GPU memory");
    return memory;
}

void CudaBackend::deallocate(void* memory, std::size_t bytes) noexcept {
    if (is_capturing_ && records_own_stream_)
        return freed_while_capturing_.push_back({memory, bytes});
    const CurrentGpu current(ordinal_);
    if (allocator_) return allocator_->deallocate(memory, bytes, stream_);
    if (spare_blocks_ && spare_blocks_->keep(memory, bytes)) return;
    // cudaFree waits for the work that still uses the memory.
    pool_ ? cudaFreeAsync(memory, stream_) : cudaFree(memory);
}

std::shared_ptr<void> CudaBackend::allocate_mapped(std::size_t bytes) {
    const CurrentGpu current(ordinal_);
    PinnedMemory memory = allocate_pinned(bytes);
    std::memset(memory.get(), 0, bytes);
    return memory;
}

bool CudaBackend::can_reach(const void* pointer) const {
    const cudaPointerAttributes attributes = attributes_of(pointer, ordinal_);
    if (attributes.type == cudaMemoryTypeDevice) return attributes.device == ordinal_;
    return attributes.type != cudaMemoryTypeUnregistered;
}

void CudaBackend::upload(const Transfer& transfer) {
    const CurrentGpu current(ordinal_);
    staging_.copy(Direction::to_device, transfer, stream_);
}

void CudaBackend::download(const Transfer& transfer) {
    const CurrentGpu current(ordinal_);
    wait_interruptibly();
    staging_.copy(Direction::to_host, transfer, stream_);
}

void CudaBackend::copy(void* to, const void* from, std::size_t bytes) {
    const CurrentGpu current(ordinal_);
    queue_copy({to, from, bytes}, cudaMemcpyDefault, stream());
}

void CudaBackend::clear(void* memory, std::size_t bytes) {
    const CurrentGpu current(ordinal_);
    check(cudaMemsetAsync(memory, 0, bytes, stream()), "cudaMemsetAsync");
}

Index CudaBackend::workspace_bytes() const {
    return cublas_workspace_bytes + ticket_bytes + ReductionScratch::bytes;
}

std::optional<Index> CudaBackend::free_bytes() const {
    const CurrentGpu current(ordinal_);
    std::size_t free = 0, total = 0;
    check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
    if (!pool_) return free;
    std::uint64_t reserved = 0, used = 0;
    check(cudaMemPoolGetAttribute(pool_.get(), cudaMemPoolAttrReservedMemCurrent, &reserved),
          "cudaMemPoolGetAttribute");
    check(cudaMemPoolGetAttribute(pool_.get(), cudaMemPoolAttrUsedMemCurrent, &used),
          "cudaMemPoolGetAttribute");
    return free + reserved - used;
}

/// A wait inside CUDA could not be ended. Without an `Interruption`, this leaves the wait to CUDA.
void CudaBackend::wait_interruptibly() const {
    if (Interruption* interruption = Interruption::active()) {
        interruption->poll_until([&] { return is_over(cudaStreamQuery(stream_)); },
                                 [&] { cudaStreamSynchronize(stream_); });
    }
}

std::unique_ptr<Marker> CudaBackend::make_marker() {
    const CurrentGpu current(ordinal_);
    return std::make_unique<CudaMarker>(ordinal_, stream_);
}

void CudaBackend::synchronize() {
    const CurrentGpu current(ordinal_);
    wait_interruptibly();
    check(cudaStreamSynchronize(stream_), "work on the GPU");
}

void CudaBackend::await_all_streams() noexcept {
    const CurrentGpu current(ordinal_);
    if (cudaDeviceSynchronize() != cudaSuccess) cudaGetLastError();
}

void CudaBackend::trim() {
    const CurrentGpu current(ordinal_);
    // The pool can give back only what the stream has freed.
    if (spare_blocks_ && spare_blocks_->release()) synchronize();
    if (pool_) check(cudaMemPoolTrimTo(pool_.get(), 0), "cudaMemPoolTrimTo");
}

ReductionScratch CudaBackend::reduction_scratch() const {
    return {static_cast<char*>(scratch_.get()) + ticket_bytes,
            static_cast<unsigned*>(scratch_.get())};
}

cublasHandle_t CudaBackend::cublas() {
    const CurrentGpu current(ordinal_);
    if (!cublas_) {
        forbid_in_graph("start cuBLAS");
        cublas_workspace_ = allocate_own(cublas_workspace_bytes);
        cublas_ = create<decltype(cublas_)>("cublasCreate", KRYLITH_VENDOR(cublasCreate));
    }
    // Setting the stream drops the workspace, without which cuBLAS allocates inside a graph.
    check(KRYLITH_VENDOR(cublasSetStream)(cublas_.get(), stream()), "cublasSetStream");
    check(KRYLITH_VENDOR(cublasSetWorkspace)(cublas_.get(), cublas_workspace_.get(),
                                             cublas_workspace_bytes),
          "cublasSetWorkspace");
    check(KRYLITH_VENDOR(cublasSetPointerMode)(cublas_.get(), CUBLAS_POINTER_MODE_HOST),
          "cublasSetPointerMode");
    check(KRYLITH_VENDOR(cublasSetMathMode)(
              cublas_.get(), allows_tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH),
          "cublasSetMathMode");
    return cublas_.get();
}

cusolverDnHandle_t CudaBackend::cusolver() {
    const CurrentGpu current(ordinal_);
    forbid_in_graph("use cuSOLVER");
    if (!cusolver_) {
        auto handle =
            create<decltype(cusolver_)>("cusolverDnCreate", KRYLITH_VENDOR(cusolverDnCreate));
        check(KRYLITH_VENDOR(cusolverDnSetStream)(handle.get(), stream_), "cusolverDnSetStream");
        cusolver_ = std::move(handle);
    }
    return cusolver_.get();
}

cusparseHandle_t CudaBackend::cusparse() {
    const CurrentGpu current(ordinal_);
    if (!cusparse_) {
        forbid_in_graph("start cuSPARSE");
        cusparse_ = create<decltype(cusparse_)>("cusparseCreate", KRYLITH_VENDOR(cusparseCreate));
    }
    check(KRYLITH_VENDOR(cusparseSetStream)(cusparse_.get(), stream()), "cusparseSetStream");
    check(KRYLITH_VENDOR(cusparseSetPointerMode)(cusparse_.get(), CUSPARSE_POINTER_MODE_HOST),
          "cusparseSetPointerMode");
    return cusparse_.get();
}

}  // namespace krylith::detail

namespace krylith::cuda {

cudaStream_t stream(const Device& device) { return detail::CudaBackend::of(device).stream(); }
cublasHandle_t cublas(const Device& device) { return detail::CudaBackend::of(device).cublas(); }
cusolverDnHandle_t cusolver(const Device& device) {
    return detail::CudaBackend::of(device).cusolver();
}
cusparseHandle_t cusparse(const Device& device) {
    return detail::CudaBackend::of(device).cusparse();
}

}  // namespace krylith::cuda
