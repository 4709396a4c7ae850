#pragma once

#include <unordered_map>
#include <vector>

#include "device/backend.hpp"
#include "device/cuda/features.hpp"
#include "device/cuda/handle.hpp"
#include "device/cuda/recording_context.hpp"
#include "device/cuda/spare_blocks.hpp"
#include "device/cuda/staging.hpp"

namespace krylith::detail {

/// One stream of one GPU. Memory and handles are in backend.cpp, launches and graphs in launch.cpp.
class CudaBackend final : public Backend {
public:
    /// A GPU's backend; the host is refused.
    static CudaBackend& of(const Device& device);

    CudaBackend(int ordinal, const CudaStream* stream, std::shared_ptr<Allocator> allocator);
    ~CudaBackend() override;

    std::string name() const override { return name_; }
    void* allocate(std::size_t bytes) override;
    void deallocate(void* memory, std::size_t bytes) noexcept override;
    std::shared_ptr<void> allocate_mapped(std::size_t bytes) override;
    bool can_reach(const void* pointer) const override;
    bool is_gpu_memory(const void* pointer) const override {
        return pointer != nullptr && attributes_of(pointer, ordinal_).type == cudaMemoryTypeDevice;
    }
    void upload(const Transfer& transfer) override;
    void download(const Transfer& transfer) override;
    void copy(void* to, const void* from, std::size_t bytes) override;
    void clear(void* memory, std::size_t bytes) override;
    std::unique_ptr<Link> open_link() override { return open_cuda_link(ordinal_); }
    void adopt_thread() const noexcept override { cudaSetDevice(ordinal_); }
    Index workspace_bytes() const override;
    std::optional<Index> free_bytes() const override;
    bool has_fast_doubles() const override { return features_.fast_doubles; }
    void synchronize() override;
    std::unique_ptr<Marker> make_marker() override;
    void trim() override;
    ReductionScratch reduction_scratch() const override;
    std::shared_ptr<void> record(const std::function<void()>& work) override;
    void replay(void* recording) override;
    bool record_own_stream(bool wanted) override;
    bool records_own_stream() const override { return records_own_stream_; }
    bool has_recorded_nothing() const override { return has_recorded_nothing_; }
    bool has_spoilt_recording() const override { return is_spoilt_; }
    void await_all_streams() noexcept override;
    bool is_capturing() const override { return is_capturing_; }
    bool is_captured_by_caller() const override;

    /// Where work goes now: the device's stream, or the one that records.
    cudaStream_t stream() const {
        return is_capturing_ && !records_own_stream_ ? recorder_.get() : stream_;
    }
    cublasHandle_t cublas();
    cusparseHandle_t cusparse();
    cusolverDnHandle_t cusolver();
    GpuSizes sizes() const { return sizes_; }
    Index resident_blocks(const void* kernel) { return facts(kernel).resident_blocks; }
    void launch(const void* kernel, Grid grid, void** arguments);
    void run_loop(const std::function<void(LoopSignal)>& test, const std::function<void()>& body);

private:
    struct KernelFacts {
        Index resident_blocks;
        bool awaits_earlier_kernels;
        /// The most that a launch can ask for, beside what the kernel declares.
        int most_shared_bytes;
    };
    using Memory = std::shared_ptr<void>;

    void wait_interruptibly() const;
    Memory allocate_own(std::size_t bytes);
    const KernelFacts& facts(const void* kernel);
    bool may_overlap_earlier_work() const;
    void begin_capture(cudaGraph_t graph, cudaGraphNode_t after);
    cudaError_t end_capture();
    void capture_into(cudaGraph_t graph, const std::function<void()>& work);
    void in_recording_context(const std::function<void()>& work);

    int ordinal_;
    GpuFeatures features_;
    GpuSizes sizes_{};
    std::string name_;
    OwnedStream own_stream_;
    cudaStream_t stream_ = nullptr;
    std::shared_ptr<RecordingContext> recording_context_;
    /// The caller's stream may be one that cannot record, or that other threads wait for.
    OwnedStream recorder_;
    bool records_own_stream_ = false, is_capturing_ = false, is_spoilt_ = false,
         has_recorded_nothing_ = false;
    /// While the device's stream records, a free on it would become a node of the graph.
    std::vector<std::pair<void*, std::size_t>> freed_while_capturing_;
    std::shared_ptr<Allocator> allocator_;
    Owned<cudaMemPool_t, cudaMemPoolDestroy> pool_;
    /// Only beside a pool.
    std::optional<SpareBlocks> spare_blocks_;
    Memory scratch_;
    Memory cublas_workspace_;
    Owned<cublasHandle_t, KRYLITH_VENDOR(cublasDestroy)> cublas_;
    Owned<cusparseHandle_t, KRYLITH_VENDOR(cusparseDestroy)> cusparse_;
    Owned<cusolverDnHandle_t, KRYLITH_VENDOR(cusolverDnDestroy)> cusolver_;
    PinnedMemory loop_flag_;
    /// Below 16 MiB, starting threads and pinning memory cost more than they win.
    Staging staging_{ordinal_, std::size_t{16} << 20};
    std::unordered_map<const void*, KernelFacts> kernels_;
};

}  // namespace krylith::detail
