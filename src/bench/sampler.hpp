#pragma once

#include <atomic>
#include <cstdint>

#include "bench/gate.hpp"
#include "events/marker.hpp"

namespace gpuevent {

enum class Flush : uint8_t { kNone, kByReading, kByWriting };

// A sample that is queued, and may not have run yet.
struct QueuedSample {
    MarkerHold start;
    MarkerHold stop;
};

// Times one interval after another on a stream: flush, gate, start, (work), stop, open.
class Sampler : Immovable {
public:
    Sampler(StreamLink stream, int64_t timeout_ns)
        : stream_(std::move(stream)), timeout_ns_(timeout_ns) {}

    [[nodiscard]] const StreamLink& stream() const { return stream_; }

    // Where the device cannot have a gate, there is simply none.
    [[nodiscard]] Status add_gate(int64_t patience_ns);
    void remove_gate() { gate_.reset(); }
    [[nodiscard]] bool is_gated() const { return gate_ != nullptr; }
    // Whether the watchdog had to open the gate, which spoils the last interval and removes the
    // gate.
    [[nodiscard]] bool gate_was_forced() const { return gate_was_forced_; }

    // Before a run that is not timed.
    [[nodiscard]] Status begin_run_up(Flush flush);
    [[nodiscard]] Status begin(Flush flush, bool use_gate = true);
    [[nodiscard]] Status end(QueuedSample& sample);
    [[nodiscard]] Status await(QueuedSample sample, double& ms);

    // From any thread: ends a wait in progress, and all later ones.
    void cancel() { cancelled_.store(true); }

private:
    Status open_and_flush(StreamUse& stream, Flush flush);
    Status close_gate(const StreamUse& stream);
    Status mark_stop(MarkerHold& stop);

    const StreamLink stream_;
    const int64_t timeout_ns_;
    Owned<Gate> gate_; // after the stream, so that it opens before that is released
    bool gate_was_forced_ = false;
    MarkerHold start_;
    PaceHistory pace_{0};
    std::atomic<bool> cancelled_{false};
};

} // namespace gpuevent
