// Graphs. A launch runs the nodes one after another, in the order they were added.
#include "driver.hpp"

namespace fake_cuda {
namespace {

// A node's handle is its position, counted from 1.
CUgraphNode node_handle(std::size_t index) { return reinterpret_cast<CUgraphNode>(index + 1); }

template <class Handle>
CUresult destroy(Table<Handle, Graph>& table, Handle handle, FunctionId function) {
    if (handle == nullptr) return CUDA_ERROR_INVALID_VALUE;
    if (table.objects.erase(handle) == 0) crash(table.stale_message);
    return injected_failure(function);
}

} // namespace

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
    ENTER(cuGraphCreate);
    if (graph == nullptr || flags != 0) return CUDA_ERROR_INVALID_VALUE;
    *graph = driver().graphs.add(std::make_shared<Graph>());
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    ENTER_AS(cuGraphDestroy, Call::Needs::init_and_cannot_fail);
    return destroy(driver().graphs, graph, FunctionId::cuGraphDestroy);
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode* added, CUgraph graph, const CUgraphNode* after,
                                 std::size_t after_count, const CUDA_KERNEL_NODE_PARAMS* kernel) {
    ENTER(cuGraphAddKernelNode_v2);
    ContextPtr context;
    TRY(healthy_current_context(context));
    if (added == nullptr || kernel == nullptr || (after == nullptr && after_count != 0) ||
        kernel->gridDimX * kernel->gridDimY * kernel->gridDimZ == 0 ||
        kernel->blockDimX * kernel->blockDimY * kernel->blockDimZ == 0) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    auto& nodes = driver().graphs[graph]->nodes;
    Node node;
    for (std::size_t i = 0; i < after_count; ++i) {
        node.after.push_back(reinterpret_cast<std::size_t>(after[i]) - 1);
        if (node.after.back() >= nodes.size()) return CUDA_ERROR_INVALID_VALUE;
    }
    TRY(kernel_work(*driver().functions[kernel->func], kernel->kernelParams, node.work));
    *added = node_handle(nodes.size());
    nodes.push_back(std::move(node));
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, std::size_t* count) {
    ENTER(cuGraphGetNodes);
    if (count == nullptr) return CUDA_ERROR_INVALID_VALUE;
    const std::size_t size = driver().graphs[graph]->nodes.size();
    if (nodes == nullptr || *count > size) *count = size;
    for (std::size_t i = 0; nodes != nullptr && i < *count; ++i) nodes[i] = node_handle(i);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long /*flags*/) {
    ENTER(cuGraphInstantiateWithFlags);
    if (executable == nullptr || graph == nullptr) return CUDA_ERROR_INVALID_VALUE;
    ContextPtr context;
    TRY(healthy_current_context(context));
    TRY(check_unsafe_call());
    *executable = driver().executables.add(std::make_shared<Graph>(*driver().graphs[graph]));
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
    ENTER(cuGraphLaunch);
    if (executable == nullptr) return CUDA_ERROR_INVALID_VALUE;
    const std::shared_ptr<Graph> graph = driver().executables[executable];
    StreamPtr stream;
    TRY(find_stream_for_launch(handle, stream));
    if (stream->capture) return invalidate(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);

    TRY(submit(stream, launch_overhead()));
    enqueue(stream, {}, graph->last_launch);
    for (const Node& node : graph->nodes) {
        if (node.records) {
            enqueue_record(stream, *node.records, false);
        } else if (node.waits_for) {
            enqueue_wait(stream, *node.waits_for);
        } else {
            enqueue(stream, node.work);
        }
    }
    graph->last_launch = stream->last;
    return finish_launch(*stream);
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    ENTER_AS(cuGraphExecDestroy, Call::Needs::init_and_cannot_fail);
    return destroy(driver().executables, executable, FunctionId::cuGraphExecDestroy);
}

} // namespace fake_cuda
