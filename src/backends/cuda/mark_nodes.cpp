// Reading a graph that is being captured, and putting marks into it.

#include "backends/cuda/context.hpp"
#include "backends/cuda/marks.hpp"

namespace gpuevent::cuda {
namespace {

CUgraphNode as_node(Native node) { return static_cast<CUgraphNode>(node); }

// The edges on one side of a node.
struct Edges {
    Status read(CUgraphNode node, Marks::Side side) {
        EVT_TRY(ask(node, side));
        if (count == 0) return EVT_OK;
        nodes = zeroed_buffer<CUgraphNode>(count);
        data = zeroed_buffer<CUgraphEdgeData>(count);
        return nodes && data ? ask(node, side) : fail_out_of_memory();
    }

    Status ask(CUgraphNode node, Marks::Side side) {
        return side == Marks::Side::kBefore
                   ? EVT_CUDA(cuGraphNodeGetDependencies, node, nodes.get(), data.get(), &count)
                   : EVT_CUDA(cuGraphNodeGetDependentNodes, node, nodes.get(), data.get(), &count);
    }

    Buffer<CUgraphNode> nodes;
    Buffer<CUgraphEdgeData> data;
    size_t count = 0;
};

// Makes `to` follow the mark as it followed `from`, so that a programmatic edge stays one.
Status reroute(CUgraph graph, CUgraphNode from, CUgraphNode mark, CUgraphNode to,
               const CUgraphEdgeData& edge) {
    EVT_TRY(EVT_CUDA(cuGraphAddDependencies, graph, &mark, &to, &edge, 1));
    // The mark now orders the two, so if the old edge stays it costs only speed.
    driver.cuGraphRemoveDependencies(graph, &from, &to, &edge, 1);
    return EVT_OK;
}

} // namespace

Status CudaMarks::find_position(Native stream, CapturePosition& position) {
    position = {};
    const SetUpScope scope(context_);
    EVT_TRY(scope.status());
    auto* const captured = static_cast<CUstream>(stream);
    int state = CU_STREAM_CAPTURE_STATUS_NONE;
    uint64_t id = 0;
    CUgraph graph = nullptr;
    EVT_TRY(EVT_CUDA(cuStreamGetCaptureInfo, captured, &state, &id, &graph, nullptr, nullptr));
    if (state == CU_STREAM_CAPTURE_STATUS_NONE) return EVT_OK;
    if (state != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
        return fail(
            EVT_ERROR_CAPTURED,
            "an earlier call has broken the stream's graph capture; end it and start again");
    }
    position.capture_id = id + 1;
    position.graph = graph;
    const CUgraphNode* last = nullptr;
    size_t count = 0;
    const CUresult result =
        driver.cuStreamGetCaptureInfo(captured, &state, nullptr, nullptr, &last, &count);
    if (result == kErrorLossyQuery) return EVT_OK; // the next work follows by a programmatic edge
    EVT_TRY(check(result, "cuStreamGetCaptureInfo"));
    if (count == 1) position.last_node = *last;
    return EVT_OK;
}

Status CudaMarks::tie_to_graph(Native graph, void (*release)(void*), void* owner) {
    const SetUpScope scope(context_);
    CUuserObject object = nullptr;
    Status status = scope.status();
    if (status == EVT_OK) {
        status = EVT_CUDA(cuUserObjectCreate, &object, owner, release, 1,
                          CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    }
    if (status != EVT_OK) {
        release(owner);
        return status;
    }
    status = EVT_CUDA(cuGraphRetainUserObject, static_cast<CUgraph>(graph), object, 1,
                      CU_GRAPH_USER_OBJECT_MOVE);
    if (status != EVT_OK) driver.cuUserObjectRelease(object, 1);
    return status;
}

bool CudaMarks::leaves_room(const CUDA_KERNEL_NODE_PARAMS& kernel) const {
    const unsigned threads = kernel.blockDimX * kernel.blockDimY * kernel.blockDimZ;
    int per_multiprocessor = 0;
    if (driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(&per_multiprocessor, kernel.func,
                                                           static_cast<int>(threads),
                                                           kernel.sharedMemBytes) != CUDA_SUCCESS) {
        return false;
    }
    const int64_t blocks = int64_t{kernel.gridDimX} * kernel.gridDimY * kernel.gridDimZ;
    return blocks < int64_t{per_multiprocessor} * multiprocessors_;
}

Status CudaMarks::describe(Native node, GraphNode& description) {
    description = {};
    const SetUpScope scope(context_);
    EVT_TRY(scope.status());
    int type = 0;
    EVT_TRY(EVT_CUDA(cuGraphNodeGetType, as_node(node), &type));
    if (type != CU_GRAPH_NODE_TYPE_KERNEL) return EVT_OK;
    CUDA_KERNEL_NODE_PARAMS kernel{};
    EVT_TRY(EVT_CUDA(cuGraphKernelNodeGetParams, as_node(node), &kernel));
    if (kernel.func == kernel_) {
        description = {.kind = GraphNode::Kind::kMark, .leaves_room = true};
        return EVT_OK;
    }
    if (kernel.func == nullptr) EVT_TRY(EVT_CUDA(cuKernelGetFunction, &kernel.func, kernel.kern));
    description.kind = GraphNode::Kind::kKernel;
    description.leaves_room = leaves_room(kernel);
    return EVT_CUDA(cuFuncGetName, &description.symbol, kernel.func);
}

Status CudaMarks::list_neighbours(Native node, Side side, Vector<Native>& neighbours) {
    neighbours.clear();
    const SetUpScope scope(context_);
    EVT_TRY(scope.status());
    Edges edges;
    EVT_TRY(edges.read(as_node(node), side));
    for (size_t index = 0; index < edges.count; ++index) {
        EVT_TRY(neighbours.push_back(edges.nodes[index]));
    }
    return EVT_OK;
}

Status CudaMarks::add_to_graph(Native graph, Native node, Place place, uint32_t mark,
                               Native& added) {
    const SetUpScope scope(context_);
    EVT_TRY(scope.status());
    auto* const edited = static_cast<CUgraph>(graph);
    CUgraphNode timed = as_node(node);
    const bool before = place == Place::kBefore;
    Edges crossed;
    if (place != Place::kLeaf) EVT_TRY(crossed.read(timed, before ? Side::kBefore : Side::kAfter));

    uint32_t logged = 1;
    void* arguments[] = {&memory_on_device_, &mark, &logged};
    CUDA_KERNEL_NODE_PARAMS kernel{};
    kernel.func = kernel_;
    kernel.gridDimX = kernel.gridDimY = kernel.gridDimZ = 1;
    kernel.blockDimX = kernel.blockDimY = kernel.blockDimZ = 1;
    kernel.kernelParams = arguments;
    CUgraphNode made = nullptr;
    EVT_TRY(EVT_CUDA(cuGraphAddKernelNode, &made, edited, before ? crossed.nodes.get() : &timed,
                     before ? crossed.count : 1, &kernel));
    added = made;

    if (before) EVT_TRY(EVT_CUDA(cuGraphAddDependencies, edited, &made, &timed, nullptr, 1));
    for (size_t index = 0; index < crossed.count; ++index) {
        if (before) {
            driver.cuGraphRemoveDependencies(edited, &crossed.nodes[index], &timed,
                                             &crossed.data[index], 1);
        } else {
            EVT_TRY(reroute(edited, timed, made, crossed.nodes[index], crossed.data[index]));
        }
    }
    return EVT_OK;
}

void CudaMarks::join(Native graph, Native leaf, Native later) {
    const SetUpScope scope(context_);
    CUgraphNode from = as_node(leaf);
    CUgraphNode to = as_node(later);
    if (scope.status() != EVT_OK) return;
    driver.cuGraphAddDependencies(static_cast<CUgraph>(graph), &from, &to, nullptr, 1);
}

} // namespace gpuevent::cuda
