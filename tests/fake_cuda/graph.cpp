// Graphs, their executables and their user objects. A launch runs the nodes one after another.
#include <algorithm>

#include "driver.hpp"

namespace fake_cuda {
namespace {

template <class Handle, class Object>
CUresult destroy(Table<Handle, Object>& table, Handle handle, FunctionId function) {
    if (handle == nullptr) return CUDA_ERROR_INVALID_VALUE;
    if (table.objects.erase(handle) == 0) crash(table.stale_message);
    return injected_failure(function);
}

// In the order that they were added, as far as the edges allow. A node that was not captured goes
// as soon as it can, since on a GPU it would run beside the next one.
std::vector<Node> steps_of(const Graph& graph) {
    std::unordered_map<const Node*, std::size_t> waiting_for;
    std::unordered_map<const Node*, std::size_t> position;
    std::multimap<std::size_t, const Node*> ready;
    const auto release = [&](const Node* node) {
        ready.emplace(node->was_captured ? position[node] : 0, node);
    };
    for (const auto& node : graph.nodes) {
        position.emplace(node.get(), position.size());
        waiting_for[node.get()] = node->before.size();
        if (node->before.empty()) release(node.get());
    }
    std::vector<Node> steps;
    while (!ready.empty()) {
        const Node* node = ready.extract(ready.begin()).mapped();
        steps.push_back(*node);
        steps.back().work.launch_number = position[node];
        for (const Node* later : node->after) {
            if (--waiting_for[later] == 0) release(later);
        }
    }
    if (steps.size() != graph.nodes.size()) crash("the graph has a cycle");
    return steps;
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

CUresult cuUserObjectCreate(CUuserObject* object, void* data, CUhostFn destructor,
                            unsigned references, unsigned /*flags*/) {
    ENTER(cuUserObjectCreate);
    if (references != 1) crash("only one reference to a user object is modelled");
    *object = driver().user_objects.add(std::shared_ptr<void>(data, destructor));
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned /*references*/) {
    ENTER_AS(cuUserObjectRelease, Call::Needs::init_and_cannot_fail);
    return destroy(driver().user_objects, object, FunctionId::cuUserObjectRelease);
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned /*references*/,
                                 unsigned flags) {
    ENTER(cuGraphRetainUserObject);
    driver().graphs[graph]->user_objects.push_back(driver().user_objects[object]);
    if (flags == CU_GRAPH_USER_OBJECT_MOVE) driver().user_objects.objects.erase(object);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* handle, CUgraph graph,
                                     unsigned long long /*flags*/) {
    ENTER(cuGraphInstantiateWithFlags);
    if (handle == nullptr || graph == nullptr) return CUDA_ERROR_INVALID_VALUE;
    ContextPtr context;
    TRY(healthy_current_context(context));
    TRY(check_unsafe_call());
    auto executable = std::make_shared<Executable>();
    executable->steps = steps_of(*driver().graphs[graph]);
    executable->user_objects = driver().graphs[graph]->user_objects;
    executable->first_launch_number = driver().next_id;
    driver().next_id += executable->steps.size();
    *handle = driver().executables.add(std::move(executable));
    return CUDA_SUCCESS;
}

CUresult cuGraphExecUpdate_v2(CUgraphExec handle, CUgraph graph, void* /*result*/) {
    ENTER(cuGraphExecUpdate_v2);
    Executable& executable = *driver().executables[handle];
    std::vector<Node> steps = steps_of(*driver().graphs[graph]);
    if (steps.size() != executable.steps.size()) return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    executable.steps = std::move(steps);
    executable.user_objects = driver().graphs[graph]->user_objects;
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
    ENTER(cuGraphLaunch);
    if (executable == nullptr) return CUDA_ERROR_INVALID_VALUE;
    const std::shared_ptr<Executable> graph = driver().executables[executable];
    StreamPtr stream;
    TRY(find_stream_for_launch(handle, stream));
    if (stream->capture) return invalidate(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);

    TRY(submit(stream, launch_overhead()));
    enqueue(stream, {}, graph->last_launch);
    for (const Node& node : graph->steps) {
        if (node.records) {
            enqueue_record(stream, *node.records, false);
        } else if (node.waits_for) {
            enqueue_wait(stream, *node.waits_for);
        } else {
            Work work = node.work;
            work.launch_number += graph->first_launch_number;
            enqueue(stream, std::move(work));
        }
    }
    Work keeper_of_objects;
    keeper_of_objects.on_end = [objects = graph->user_objects](Context& /*context*/) {};
    graph->last_launch = enqueue(stream, std::move(keeper_of_objects));
    return finish_launch(*stream);
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    ENTER_AS(cuGraphExecDestroy, Call::Needs::init_and_cannot_fail);
    return destroy(driver().executables, executable, FunctionId::cuGraphExecDestroy);
}

} // namespace fake_cuda
