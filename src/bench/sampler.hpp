#pragma once

#include <atomic>
#include <cstdint>

#include "bench/gate.hpp"
#include "events/marker.hpp"

namespace gpuevent {

enum class Flush : uint8_t { kNone, kByReading, kByWriting };

// For a correction that a bench can do without.
inline Status unless_unsupported(Status status) {
    return status == EVT_ERROR_UNSUPPORTED ? EVT_OK : status;
}

// For times too short to sleep through.
inline void busy_wait(int64_t ns) {
    for (const int64_t end = now_ns() + ns; now_ns() < end;) {
    }
}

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
    // Null if the backend has none.
    [[nodiscard]] Instruments* instruments() const { return stream_.context().instruments(); }

    // Where the device cannot have a gate, there is simply none.
    [[nodiscard]] Status add_gate(int64_t patience_ns);
    void remove_gate() { gate_.reset(); }
    [[nodiscard]] bool is_gated() const { return gate_ != nullptr; }
    // Whether the watchdog had to open the gate, which spoils the last interval and removes the
    // gate.
    [[nodiscard]] bool gate_was_forced() const { return gate_was_forced_; }

    // Before a run that is not timed.
    [[nodiscard]] Status begin_run_up(Flush flush, bool use_gate);
    [[nodiscard]] Status begin(Flush flush, bool use_gate = true);
    [[nodiscard]] Status stop(QueuedSample& sample);
    // Lets the sample run, and whatever was queued behind it.
    void open_gate(int64_t after_ns = 0);
    [[nodiscard]] Status await(const QueuedSample& sample, double& ms);

    [[nodiscard]] Status mark(MarkerHold& marker);
    // Calls a member of Instruments that queues something on the stream.
    template <class Launch, class... Arguments>
    [[nodiscard]] Status launch(Launch member, Arguments... arguments) {
        StreamUse stream;
        EVT_TRY(open(stream));
        return (instruments()->*member)(stream.native, arguments...);
    }
    // Waits for `end`, and gives the time since `start`, which must not come later.
    [[nodiscard]] Status await_between(Marker& start, Marker& end, double& ms);

    // From any thread: ends a wait in progress, and all later ones.
    void cancel() { cancelled_.store(true); }

private:
    Status open(StreamUse& stream) const;
    Status flush_cache(Flush flush);
    Status flush_cache_of_everything(Flush flush);
    Status close_gate(const StreamUse& stream);
    Status await_with(PaceHistory* pace, Marker& start, Marker& end, double& ms);

    const StreamLink stream_;
    const int64_t timeout_ns_;
    Owned<Gate> gate_; // after the stream, so that it opens before that is released
    bool gate_was_forced_ = false;
    MarkerHold start_;
    int unread_samples_ = 0;
    bool in_run_up_ = false;
    PaceHistory pace_{0};
    PaceHistory run_up_pace_{0};
    std::atomic<bool> cancelled_{false};
};

} // namespace gpuevent
