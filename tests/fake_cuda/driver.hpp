// What the test driver's parts share.
#pragma once

#include <map>
#include <mutex>

#include "model.hpp"

// Exceptions are avoided: sanitizers cannot follow one in a library that a C program has loaded.
#define TRY(expression) \
    if (const CUresult refusal = (expression); refusal != CUDA_SUCCESS) return refusal

// Opens an entry point: counts the call, takes the lock and brings the timeline up to date.
#define ENTER_AS(symbol, needs)                 \
    const Call call(FunctionId::symbol, needs); \
    TRY(call.result())
#define ENTER(symbol) ENTER_AS(symbol, Call::Needs::init)

namespace fake_cuda {

#define DECLARE(symbol, name, since, parameters) \
    extern "C" __attribute__((visibility("default"))) CUresult symbol parameters;
FAKE_CUDA_FUNCTIONS(DECLARE)
#undef DECLARE
// The one variant for the per-thread default stream that is modelled.
extern "C" __attribute__((visibility("default"))) decltype(cuLaunchKernel) cuLaunchKernel_ptsz;

#define ENUMERATE(symbol, name, since, parameters) symbol,
enum class FunctionId : std::uint8_t { FAKE_CUDA_FUNCTIONS(ENUMERATE) count };
#undef ENUMERATE

// ---- process.cpp

class Call {
public:
    enum class Needs : std::uint8_t { nothing, init, init_and_cannot_fail };

    Call(FunctionId function, Needs needs);
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call();

    [[nodiscard]] CUresult result() const { return result_; }

private:
    CUresult result_ = CUDA_SUCCESS;
    bool locked_ = false;
};

// Where the real driver crashes, or its behaviour is undefined.
[[noreturn]] void crash(const char* why);
CUresult injected_failure(FunctionId function);
int driver_version();
bool is_forked_child();
Thread& this_thread();
std::uintptr_t fresh_address();

// Handles are never reused, so that every stale one is caught.
template <class Handle, class Object>
struct Table {
    const char* stale_message;
    std::unordered_map<Handle, std::shared_ptr<Object>> objects{};

    Handle add(std::shared_ptr<Object> object) {
        const auto handle = reinterpret_cast<Handle>(fresh_address());
        objects.emplace(handle, std::move(object));
        return handle;
    }

    std::shared_ptr<Object> operator[](Handle handle) const {
        const auto found = objects.find(handle);
        if (found == objects.end()) crash(stale_message);
        return found->second;
    }
};

struct Device {
    ContextPtr primary;
    int retains = 0;
};

struct Driver {
    std::mutex mutex;
    Nanoseconds now = 0;
    unsigned long long next_id = 1;
    // Of the work whose on_end is being called.
    Nanoseconds ending_at = 0;
    std::uint64_t ending_launch_number = 0;
    bool launch_blocking = false;
    Nanoseconds launch_cost = 0; // the host's time in each launch
    Nanoseconds resume_cost = 0;
    Nanoseconds tick = 32;
    std::uint32_t sm_clock_khz = rated_clock_khz;
    std::vector<Device> devices;
    Table<CUcontext, Context> contexts{"garbage context"};
    Table<CUstream, Stream> streams{"destroyed or garbage stream"};
    Table<CUevent, Event> events{"destroyed or garbage event"};
    Table<CUmodule, Module> modules{"unloaded or garbage module"};
    Table<CUfunction, Function> functions{"unloaded or garbage kernel"};
    Table<CUgraph, Graph> graphs{"destroyed or garbage graph"};
    Table<CUgraphExec, Executable> executables{"destroyed or garbage executable graph"};
    Table<CUuserObject, void> user_objects{"released or garbage user object"};
    std::map<CUdeviceptr, Memory> memory;
    std::vector<std::shared_ptr<Capture>> captures;
};
Driver& driver();

// ---- timeline.cpp

void advance();
OperationPtr enqueue(const StreamPtr& stream, Work work, OperationPtr after = nullptr);
bool is_done(const OperationPtr& operation);
// What new work on the stream would follow, by the legacy stream's rules too.
std::vector<OperationPtr> work_ahead(const Stream& stream);
void abandon_work(Context& context);
// These release the lock while they wait, and end early at a fault or a destroy.
CUresult block_until(Context& context, const std::function<bool()>& ready);
CUresult block_until_done(Context& context, const std::vector<OperationPtr>& operations);
CUresult block_until_idle(Context& context);
CUresult block_until_room(Stream& stream);
// As cuMemFree and a module load do, which keeps others in the two below.
CUresult block_until_idle_holding_lock(Context& context);
CUresult block_before_queueing(const Stream& stream);
CUresult block_before_creating_or_destroying(Context& context);
// The last work of each of the context's streams.
std::vector<OperationPtr> all_work(Context& context);

// ---- clock.cpp

Nanoseconds host_now();
Nanoseconds device_timestamp(Nanoseconds host_time);
Nanoseconds host_duration(Nanoseconds device_duration);
void set_drift(double ppm);

// ---- context.cpp

CUresult check_device(CUdevice device);
CUresult health(Context& context);
CUresult current_context(ContextPtr& context);
CUresult healthy_current_context(ContextPtr& context);
ContextPtr make_context(CUdevice device, CUcontext handle = nullptr);
void destroy_context(const ContextPtr& context);
CUresult retain_primary_context(CUdevice ordinal, ContextPtr& context);

// ---- stream.cpp

CUresult create_stream(CUstream* stream, const ContextPtr& context, unsigned flags, int priority);
CUresult find_stream(CUstream handle, StreamPtr& stream);
// Also refuses what a fault or a capture forbids.
CUresult find_stream_for_work(CUstream handle, StreamPtr& stream);
// Also demands that the stream's context, or one that shares its device state, is current.
CUresult find_stream_for_launch(CUstream handle, StreamPtr& stream);
// Queues or captures the work.
CUresult submit(const StreamPtr& stream, Work work);

// ---- event.cpp

EventPtr find_event(CUevent handle);
void enqueue_record(const StreamPtr& stream, Event& event, bool takes_queue_entry);
void enqueue_wait(const StreamPtr& stream, const Event& event);

// ---- capture.cpp

CUresult invalidate(Capture& capture, CUresult why);
// For the calls that a capture in global or thread-local mode prohibits.
CUresult check_unsafe_call();
CUresult check_legacy_use(const Stream& stream);
CUresult invalidate_captures(Context& context);
void end_captures(const Context& context);
void capture_node(Stream& stream, Node node, bool is_dependent_launch = false);
CUresult capture_wait(const StreamPtr& stream, const Event& event);

// ---- graph_copies.cpp

Graph clone_of(const Graph& graph);
void set_child(Node& node, const Graph& child);
Node* find_in_clone(const Graph& clone, CUgraphNode original);

// ---- graph_nodes.cpp

Node& add_node(Graph& graph, Node node, const std::vector<Node*>& dependencies);

// ---- graph_order.cpp

// The nodes in the order that they run in.
std::vector<Node> steps_of(const Graph& graph, bool heeds_priorities);

// ---- marks.cpp

Work stream_mark_work(CUdeviceptr slot, std::uint64_t ticket);
Work graph_mark_work(const Function& function, CUdeviceptr log, const void* label);

// ---- ipc.cpp

CUresult acquire_slot(Event& event);
void release_slot(const Event& event);
void publish_record(SharedSlot& slot, Work& work);
// Tells whether the record that is the latest now has completed.
std::function<bool()> latest_record_test(SharedSlot& slot);
void remove_shared_files();

// ---- kernel.cpp

CUresult kernel_work(const Function& function, void** parameters, Work& work);
// Fills in the node's kernel and work.
CUresult set_kernel(Node& node, const CUDA_KERNEL_NODE_PARAMS& kernel);
int compute_capability();
// What a launch costs its stream, beyond the work itself.
Work launch_overhead();
// Waits for the launch under CUDA_LAUNCH_BLOCKING.
CUresult finish_launch(const Stream& stream);

// ---- memory.cpp

bool is_mapped(CUdeviceptr address, std::size_t size);
std::uint32_t device_load(CUdeviceptr address);
void device_store(CUdeviceptr address, std::uint32_t value);
void free_memory(const Context& context);

} // namespace fake_cuda
