#pragma once

#include <atomic>
#include <cstdint>

#include "base/time.hpp"
#include "base/worker.hpp"
#include "core/stream.hpp"

namespace gpuevent {

// Holds a stream while the host queues work behind it, so that the host's speed is not timed.
// A watchdog thread opens it for good if it stays closed too long, or when the process exits.
class Gate : public Allocated, Immovable {
public:
    Gate(Instruments& instruments, int64_t patience_ns)
        : instruments_(instruments), patience_ns_(patience_ns) {}
    ~Gate();

    [[nodiscard]] Status set_up();
    // Does nothing if it is closed already, or has been forced.
    [[nodiscard]] Status close(const StreamUse& stream);
    // Until the gate opens, or `release_others` is called. Does nothing unless it is closed.
    [[nodiscard]] Status hold_other(const StreamUse& stream);
    void release_others();
    void open();
    [[nodiscard]] bool was_forced() const { return forced_.load(); }

    void run();

private:
    Instruments& instruments_;
    const int64_t patience_ns_;
    Instruments::GateWord* word_ = nullptr;
    // The stream waits for the word to reach this, and other streams for one less.
    std::atomic<uint32_t> ticket_{0};
    std::atomic<int64_t> deadline_{kNever};
    std::atomic<bool> forced_{false};
    std::atomic<bool> watchdog_parked_{false};
    Worker watchdog_;
};

} // namespace gpuevent
