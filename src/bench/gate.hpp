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
    // Before `close`: holds the stream at an earlier point too, until `open_early` or `open`. The
    // watchdog opens that point at its deadline, which leaves the gate itself closed.
    [[nodiscard]] Status close_early(const StreamUse& stream);
    // Before each `close_early`. After it, the deadline may only be put off.
    void set_early_deadline(int64_t deadline) { early_deadline_.store(deadline); }
    void open_early() { open_barrier(early_ticket_.load()); }
    void open();
    [[nodiscard]] bool was_forced() const { return forced_.load(); }

    void run();

private:
    Status add_barrier(const StreamUse& stream);
    void open_barrier(uint32_t ticket);
    // Gives the time at which to call it again.
    int64_t open_early_if_due();

    Instruments& instruments_;
    const int64_t patience_ns_;
    Instruments::GateWord* word_ = nullptr;
    bool is_closed_ = false;
    std::atomic<uint32_t> ticket_{0}; // the latest barrier waits for the word to reach this
    std::atomic<int64_t> deadline_{kNever};
    std::atomic<uint32_t> early_ticket_{0};
    std::atomic<int64_t> early_deadline_{kNever};
    std::atomic<bool> forced_{false};
    std::atomic<bool> watchdog_parked_{false};
    Worker watchdog_;
};

} // namespace gpuevent
