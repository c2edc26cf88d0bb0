#pragma once

// A mark is a one-thread kernel that stores the device's time in host memory. Unlike an event, it
// keeps every pass of a replayed graph, and can still be read after a fault.

#include <atomic>
#include <cstdint>

#include "base/status.hpp"
#include "base/vector.hpp"

namespace gpuevent {

using Native = void*;

// What a mark stores each time that it runs. Both words end in the same check byte, so that a
// reader can tell a whole entry from one that is being written.
struct MarkEntry {
    static constexpr unsigned kCheckBits = 8;
    static constexpr unsigned kLaunchBits = 19;
    static constexpr unsigned kCountBits = 20;

    std::atomic<uint64_t> time;   // nanoseconds (56 bits), check
    std::atomic<uint64_t> detail; // the mark's id (17), its pass count, its launch number, check
};

struct MarkMemory {
    static constexpr uint32_t kLogEntries = 1 << 18;

    MarkEntry log[kLogEntries];            // a ring of all passes; the check counts laps from 1
    MarkEntry latest[EVT_MAX_TRACE_MARKS]; // by id; the check is the low byte of the count
};

struct CapturePosition {
    uint64_t capture_id = 0; // 0 if the stream is not being captured
    Native graph = nullptr;
    Native last_node = nullptr; // null unless the stream's next work follows just one node
};

struct GraphNode {
    enum class Kind : uint8_t { kKernel, kMark, kOther };

    Kind kind = Kind::kOther;
    const char* symbol = "";  // a kernel's
    bool leaves_room = false; // a mark can run beside it
};

class Marks {
public:
    enum class Side : uint8_t { kBefore, kAfter };
    enum class Place : uint8_t {
        kBefore,
        kAfter,
        kLeaf, // after the node, but the next does not wait for it
    };

    // May wait for running work. The memory is never freed. The others come after this.
    virtual Status load(const MarkMemory*& memory) = 0;
    // Queues or captures a mark. It always updates `latest`.
    virtual Status launch(Native stream, uint32_t mark, bool logged) = 0;

    // These are for a thread that takes part in the capture.
    virtual Status find_position(Native stream, CapturePosition& position) = 0;
    // Calls `release` once the graph and all that was made from it are gone, on any thread. It
    // does so also if it fails.
    virtual Status tie_to_graph(Native graph, void (*release)(void*), void* owner) = 0;
    virtual Status describe(Native node, GraphNode& description) = 0;
    virtual Status list_neighbours(Native node, Side side, Vector<Native>& neighbours) = 0;
    virtual Status add_to_graph(Native graph, Native node, Place place, uint32_t mark,
                                Native& added) = 0;
    // Makes a later node wait for a leaf. That is only for speed, so a failure is not reported.
    virtual void join(Native graph, Native leaf, Native later) = 0;

protected:
    ~Marks() = default;
};

} // namespace gpuevent
