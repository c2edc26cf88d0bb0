#pragma once

#include <atomic>
#include <cstdint>

#include "clock/anchor_chain.hpp"
#include "clock/mark_board.hpp"

namespace gpuevent {

// Events and marks show the same clock, but the driver does not say how their numbers relate.
enum class Dial : uint8_t { kEvents, kMarks };

// One reading of the device's clock, and when the host saw it happen.
struct Sighting {
    Native event = nullptr; // whoever has the sighting owns this
    uint64_t mark_time = 0;
    Bracket bracket;
};

// Streams of our own, on which the device's clock is read. There are several because streams share
// hardware queues, so any one may be stuck behind the program's work. One thread uses it at a time.
class Probes : Immovable {
public:
    Probes(Context& context, Dial dial) : context_(context), dial_(dial) {}
    ~Probes();

    // Keeps the sighting's old event for later use. Gives kPending if the device is too busy; the
    // next call then waits for what this one sent, and queues nothing behind it.
    [[nodiscard]] Status sight(int64_t patience_ns, const std::atomic<bool>& cancelled,
                               Sighting& sighting);

private:
    static constexpr size_t kCount = 4;

    struct Probe {
        Native stream = nullptr;
        Native event = nullptr;
        MarkHold mark;
        bool under_way = false;
        int64_t earliest = 0;
    };

    Status send(Probe& probe);
    Status poll(Probe& probe, Sighting& sighting);

    Context& context_;
    const Dial dial_;
    Probe probes_[kCount];
    size_t quickest_ = 0;
};

} // namespace gpuevent
