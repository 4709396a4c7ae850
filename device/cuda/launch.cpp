#include "device/cuda/backend.hpp"

namespace krylith::detail {

using cuda::check;

namespace {

// CUDA 13 gave the plain names to the forms that take edge data.
#if CUDART_VERSION >= 13000
constexpr auto get_capture_info = cudaStreamGetCaptureInfo;
constexpr auto add_graph_node = cudaGraphAddNode;
#else
constexpr auto get_capture_info = cudaStreamGetCaptureInfo_v3;
constexpr auto add_graph_node = cudaGraphAddNode_v2;
#endif

/// The graph that a stream records into, and the nodes that its next node will follow.
struct CaptureState {
    cudaGraph_t graph = nullptr;
    const cudaGraphNode_t* last_nodes = nullptr;
    const cudaGraphEdgeData* edges = nullptr;
    std::size_t count = 0;

    explicit CaptureState(cudaStream_t stream) {
        cudaStreamCaptureStatus status{};
        check(get_capture_info(stream, &status, nullptr, &graph, &last_nodes, &edges, &count),
              "cudaStreamGetCaptureInfo");
    }
};

}  // namespace

const CudaBackend::KernelFacts& CudaBackend::facts(const void* kernel) {
    if (const auto known = kernels_.find(kernel); known != kernels_.end()) return known->second;
    const CurrentGpu current(ordinal_);
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
    int blocks = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, block_threads, 0),
          "cudaOccupancyMaxActiveBlocksPerMultiprocessor");
    return kernels_[kernel] = {Index{blocks} * sizes_.multiprocessors,
                               features_.programmatic_launch && attributes.ptxVersion >= 90,
                               sizes_.shared_bytes - static_cast<int>(attributes.sharedSizeBytes)};
}

bool CudaBackend::may_overlap_earlier_work() const {
    if (!is_capturing_) return true;
    // In a graph, only an edge from one kernel to the next may let them overlap.
    const CaptureState capture(stream());
    if (capture.count != 1) return false;
    cudaGraphNodeType type{};
    check(cudaGraphNodeGetType(capture.last_nodes[0], &type), "cudaGraphNodeGetType");
    return type == cudaGraphNodeTypeKernel;
}

bool CudaBackend::is_captured_by_caller() const {
    if (is_capturing_ && records_own_stream_) return false;
    const CurrentGpu current(ordinal_);
    cudaStreamCaptureStatus status{};
    check(cudaStreamIsCapturing(stream_, &status), "cudaStreamIsCapturing");
    return status != cudaStreamCaptureStatusNone;
}

void CudaBackend::launch(const void* kernel, Grid grid, void** arguments) {
    const CurrentGpu current(ordinal_);
    cudaLaunchAttribute overlap{};
    overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    overlap.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(static_cast<unsigned>(grid.x), static_cast<unsigned>(grid.y));
    config.blockDim = dim3(grid.threads);
    config.dynamicSmemBytes = grid.shared_bytes;
    // The limit belongs to the kernel, so threads share it, and all must set the same.
    if (grid.shared_bytes > 0)
        check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   facts(kernel).most_shared_bytes),
              "cudaFuncSetAttribute");
    config.stream = stream();
    config.attrs = &overlap;
    config.numAttrs = facts(kernel).awaits_earlier_kernels && may_overlap_earlier_work() ? 1 : 0;
    check(cudaLaunchKernelExC(&config, kernel, arguments), "a kernel launch");
}

bool CudaBackend::record_own_stream(bool wanted) {
    return records_own_stream_ = wanted && stream_ != nullptr && stream_ != cudaStreamLegacy;
}

void CudaBackend::in_recording_context(const std::function<void()>& work) {
    if (records_own_stream_) return work();
    if (!recording_context_) recording_context_ = RecordingContext::of(ordinal_);
    recording_context_->run(work);
}

void CudaBackend::begin_capture(cudaGraph_t graph, cudaGraphNode_t after) {
    check(
        cudaStreamBeginCaptureToGraph(stream(), graph, after != nullptr ? &after : nullptr, nullptr,
                                      after != nullptr ? 1 : 0, cudaStreamCaptureModeThreadLocal),
        "cudaStreamBeginCaptureToGraph");
}

cudaError_t CudaBackend::end_capture() {
    cudaGraph_t graph = nullptr;
    const cudaError_t status = cudaStreamEndCapture(stream(), &graph);
    is_spoilt_ = is_spoilt_ || status == cudaErrorStreamCaptureInvalidated ||
                 status == cudaErrorStreamCaptureUnjoined;
    return status;
}

void CudaBackend::capture_into(cudaGraph_t graph, const std::function<void()>& work) {
    begin_capture(graph, nullptr);
    try {
        work();
    } catch (...) {
        end_capture();
        cudaGetLastError();
        throw;
    }
    check(end_capture(), "recording a graph");
}

std::shared_ptr<void> CudaBackend::record(const std::function<void()>& work) {
    if (!features_.graphs) return nullptr;
    const CurrentGpu current(ordinal_);
    if (!records_own_stream_ && !recorder_)
        in_recording_context([&] { recorder_ = create_stream(); });
    auto graph =
        create<Owned<cudaGraph_t, cudaGraphDestroy>>("cudaGraphCreate", cudaGraphCreate, 0U);
    const auto finish = [&] {
        is_capturing_ = false;
        // The driver has destroyed a graph whose capture was spoilt. If that was a loop's body,
        // destroying the graph around it would crash, so its few nodes are given up.
        if (is_spoilt_) static_cast<void>(graph.release());
        for (const auto& [memory, bytes] : std::exchange(freed_while_capturing_, {}))
            deallocate(memory, bytes);
    };
    is_capturing_ = true;
    is_spoilt_ = false;
    try {
        capture_into(graph.get(), work);
        if (is_spoilt_) throw Error(Error::Kind::device, "recording a loop of a graph failed");
    } catch (...) {
        finish();
        throw;
    }
    finish();
    std::size_t nodes = 0;
    check(cudaGraphGetNodes(graph.get(), nullptr, &nodes), "cudaGraphGetNodes");
    has_recorded_nothing_ = nodes == 0;
    return create<Owned<cudaGraphExec_t, cudaGraphExecDestroy>>(
        "cudaGraphInstantiate", cudaGraphInstantiateWithFlags, graph.get(), 0ULL);
}

void CudaBackend::replay(void* recording) {
    const CurrentGpu current(ordinal_);
    check(cudaGraphLaunch(static_cast<cudaGraphExec_t>(recording), stream_), "cudaGraphLaunch");
}

void CudaBackend::run_loop(const std::function<void(LoopSignal)>& test,
                           const std::function<void()>& body) {
    const CurrentGpu current(ordinal_);
    if (!is_capturing_) {
        if (!loop_flag_) loop_flag_ = allocate_pinned(sizeof(int));
        auto* again = static_cast<int*>(loop_flag_.get());
        while (true) {
            test({0, again});
            synchronize();
            if (*again == 0) return;
            body();
        }
    }

    // A loop must belong to the context of the kernels in it.
    cudaGraphConditionalHandle condition{};
    in_recording_context([&] {
        check(cudaGraphConditionalHandleCreate(&condition, CaptureState(stream()).graph, 0, 0),
              "cudaGraphConditionalHandleCreate");
    });
    test({condition, nullptr});

    cudaGraphNodeParams loop{};
    loop.type = cudaGraphNodeTypeConditional;
    loop.conditional.handle = condition;
    loop.conditional.type = cudaGraphCondTypeWhile;
    loop.conditional.size = 1;
    const CaptureState capture(stream());
    cudaGraphNode_t node = nullptr;
    in_recording_context([&] {
        check(
            add_graph_node(&node, capture.graph, capture.last_nodes, nullptr, capture.count, &loop),
            "adding a WHILE node");
    });
    // One stream records all depths, so it leaves the outer graph for as long as the body takes.
    check(end_capture(), "recording a graph");
    std::exception_ptr failure;
    try {
        capture_into(loop.conditional.phGraph_out[0], [&] {
            body();
            test({condition, nullptr});
        });
    } catch (...) {
        failure = std::current_exception();
    }
    begin_capture(capture.graph, node);
    if (failure) std::rethrow_exception(failure);
}

GpuSizes gpu_sizes(const Device& device) { return CudaBackend::of(device).sizes(); }

Index resident_blocks(const Device& device, const void* kernel) {
    return CudaBackend::of(device).resident_blocks(kernel);
}

void launch_kernel(const Device& device, const void* kernel, Grid grid, void** arguments) {
    CudaBackend::of(device).launch(kernel, grid, arguments);
}

void launch_for_each(const Device& device, const void* kernel, const void* pass, Index rows,
                     Index columns) {
    const Index blocks =
        std::min(ceil_div(rows, block_threads), 16 * resident_blocks(device, kernel));
    for (Index first = 0; first < columns; first += max_grid_y) {
        void* arguments[] = {const_cast<void*>(pass), &rows, &first};
        launch_kernel(device, kernel, {blocks, std::min(max_grid_y, columns - first)}, arguments);
    }
}

void launch_reduce(const Device& device, const void* kernel, const void* pass, Index rows,
                   Index columns, Index sum_bytes, const void* shared) {
    const Index blocks =
        std::clamp<Index>(ceil_div(rows, block_threads), 1, resident_blocks(device, kernel));
    const Index batch = std::min<Index>(ReductionScratch::ticket_count,
                                        ReductionScratch::bytes / sum_bytes / blocks);
    ReductionScratch scratch = reduction_scratch(device);
    for (Index first = 0; first < columns; first += batch) {
        void* arguments[] = {const_cast<void*>(pass), &rows, &first, &scratch,
                             const_cast<void*>(shared)};
        launch_kernel(device, kernel, {blocks, std::min(batch, columns - first)}, arguments);
    }
}

void run_cuda_loop(const Device& device, const std::function<void(LoopSignal)>& test,
                   const std::function<void()>& body) {
    CudaBackend::of(device).run_loop(test, body);
}

}  // namespace krylith::detail
