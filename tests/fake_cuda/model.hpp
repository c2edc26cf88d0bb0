// The test driver's objects. One lock guards them all.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "cuda_api.hpp"

namespace fake_cuda {

using Nanoseconds = std::int64_t;
inline constexpr Nanoseconds unknown_time = std::numeric_limits<Nanoseconds>::max();
inline constexpr int rated_clock_khz = 1'980'000;
inline constexpr int device_multiprocessors = 132;

struct Capture;
struct Context;
struct Event;
struct Graph;
struct Node;
struct Operation;
struct Stream;
using ContextPtr = std::shared_ptr<Context>;
using EventPtr = std::shared_ptr<Event>;
using OperationPtr = std::shared_ptr<Operation>;
using StreamPtr = std::shared_ptr<Stream>;

// What a stream or a graph node is asked to do.
struct Work {
    Nanoseconds latency = 0; // from the host's call to the earliest start
    Nanoseconds duration = 0;
    bool takes_queue_entry = false;
    bool fills_device = false;       // so it takes twice as long beside another stream's work
    std::uint64_t launch_number = 0; // %gridid
    std::function<bool()> may_start; // polled once the work is first in its stream
    std::function<void(Nanoseconds)> on_schedule; // given the time at which it will end
    std::function<void(Context&)> on_end;
};

// Work in a stream. Its end is worked out as soon as nothing unpredictable is ahead of it.
struct Operation {
    Work work;
    std::vector<OperationPtr> after;
    Nanoseconds earliest_start = 0;
    Nanoseconds end = unknown_time;
};

// A primary context that is reset and retained again is a new one under the old handle.
struct Context {
    CUcontext handle = nullptr;
    unsigned long long id = 0;
    CUdevice device = 0;
    ContextPtr green_parent;
    bool is_primary = false;
    bool destroyed = false;
    CUresult fault = CUDA_SUCCESS;
    int lock_holders = 0;      // threads that wait for the device with the driver's lock held
    int blocked_launchers = 0; // on any of its streams
    OperationPtr pinned_cache; // the latest kernel that pinned lines in L2, until they are reset
    StreamPtr legacy;
    unsigned multiprocessors = device_multiprocessors;
    std::deque<OperationPtr> launches_with_objects; // of graphs that hold a user object
    std::vector<StreamPtr> busy_streams;            // destroyed ones too: their work still runs

    Context& root() { return green_parent ? *green_parent : *this; }
};

struct Stream {
    ContextPtr context;
    unsigned long long id = 0;
    unsigned flags = 0;
    int priority = 0;
    bool is_legacy = false;
    bool listed_busy = false;
    bool on_copy_engine = false;
    bool has_gate_since_kernel = false;
    int blocked_launchers = 0;
    std::deque<OperationPtr> unscheduled;
    std::deque<OperationPtr> queue_entries;
    OperationPtr last;
    Nanoseconds free_at = 0;
    std::shared_ptr<Capture> capture;
    std::vector<Node*> capture_tail; // the nodes that the next captured one follows

    [[nodiscard]] bool is_blocking() const { return (flags & CU_STREAM_NON_BLOCKING) == 0; }
};

struct SharedSlot;

struct Event {
    ContextPtr context;
    unsigned flags = 0;
    OperationPtr record;
    std::shared_ptr<Capture> capture; // of the latest record, if that was captured
    std::vector<Node*> capture_tail;
    SharedSlot* slot = nullptr; // holds the state of an interprocess event
    CUipcEventHandle ipc_handle{};
    bool imported = false;

    [[nodiscard]] bool is_timed() const { return (flags & CU_EVENT_DISABLE_TIMING) == 0; }
};

// Its address is its handle.
struct Node {
    struct Edge {
        Node* from;
        CUgraphEdgeData data;
    };

    Work work;
    EventPtr records;
    EventPtr waits_for;
    CUDA_KERNEL_NODE_PARAMS kernel{}; // its function is null for any other work
    std::shared_ptr<Graph> child;
    const Node* cloned_from = nullptr;
    bool is_enabled = true;
    int priority = 0;
    bool was_captured = false; // rather than added by a call on the graph
    bool needs_join = false;   // or else its capture fails
    // Those of a graph's mark, which the library reads back. No other kernel's are kept.
    CUdeviceptr mark_log = 0;
    std::array<std::uint64_t, 3> mark_label{};
    std::array<void*, 2> mark_parameters{};
    std::vector<Edge> before;
    std::vector<Node*> after;
};

using UserObjects = std::vector<std::shared_ptr<void>>;

struct Graph {
    std::vector<std::unique_ptr<Node>> nodes; // in the order that they were added
    UserObjects user_objects;
};

struct Executable {
    Graph graph; // a clone, whose nodes know those of the graph that it was first made from
    std::vector<Node> steps; // in an order that keeps every edge
    std::string shape;       // what an update must keep
    bool heeds_priorities = false;
    std::size_t leaves = 0;
    UserObjects user_objects;
    std::uint64_t first_launch_number = 0;
    OperationPtr last_launch; // the next follows it, on whichever stream
};

struct Thread {
    struct Current {
        CUcontext handle;
        bool pushed_after_destroy;
    };
    std::vector<Current> contexts;
    int capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    std::unordered_map<unsigned long long, StreamPtr> per_thread_streams; // by context id
};

struct Capture {
    std::uint64_t id = 0;
    int mode = 0;
    const Thread* thread = nullptr;
    bool invalidated = false;
    bool ended = false;
    std::vector<StreamPtr> streams; // the one that began it is first
    CUgraph graph = nullptr;
};

struct Function {
    ContextPtr context;
    std::string name;
    bool first_parameter_is_64_bit = false;
    bool can_wait = false; // for the kernel ahead of it, if it starts early
    std::shared_ptr<std::uint64_t> mark_tally =
        std::make_shared<std::uint64_t>(); // its module's variable
};

struct Module {
    ContextPtr context;
    std::string ptx;
    std::unordered_map<std::string, CUfunction> functions;
};

struct Memory {
    enum class Kind : std::uint8_t { device, pinned, registered };
    ContextPtr context;
    Kind kind;
    std::size_t size;
};

} // namespace fake_cuda
