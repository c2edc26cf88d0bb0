#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "bench/gate.hpp"
#include "events/marker.hpp"
#include "wait/pacer.hpp"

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
    // Where the run-up was timed too: its start, and how many runs lie between that and `start`.
    MarkerHold run_up_start;
    size_t run_up_runs = 0;
};

// Times one interval after another on a stream: flush, gate, start, (work), stop, open.
class Sampler : Immovable {
public:
    Sampler(StreamLink stream, int64_t timeout_ns, DeviceMemory flush_buffer)
        : stream_(std::move(stream)), timeout_ns_(timeout_ns), flush_buffer_(flush_buffer) {}

    [[nodiscard]] const StreamLink& stream() const { return stream_; }
    // Null if the backend has none.
    [[nodiscard]] Instruments* instruments() const { return stream_.context().instruments(); }

    // Where the device cannot have a gate, there is simply none.
    [[nodiscard]] Status add_gate(int64_t patience_ns);
    void remove_gate() { gate_.reset(); }
    [[nodiscard]] bool is_gated() const { return gate_ != nullptr; }
    [[nodiscard]] Gate& gate() const { return *gate_; }
    // Whether the watchdog had to open the gate, which spoils the last interval and removes the
    // gate.
    [[nodiscard]] bool gate_was_forced() const { return gate_was_forced_; }

    // Before each run of a run-up.
    [[nodiscard]] Status begin_run_up(Flush flush, bool use_gate);
    // After that, for a run that is to be timed too.
    [[nodiscard]] Status time_run_up();
    // Before `begin`.
    [[nodiscard]] Status flush_for_sample(Flush flush);
    [[nodiscard]] Status begin(bool use_gate = true);
    [[nodiscard]] Status stop(QueuedSample& sample);
    // Lets the sample run, and whatever was queued behind it.
    void open_gate();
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

    // Returns as soon after the mark as the host can. It moves `pending_at` on to the last moment
    // at which the mark was not yet reached.
    [[nodiscard]] Status spin_until(Marker& mark, int64_t& pending_at,
                                    std::optional<int64_t> timeout_ns = {});
    // Waits for all that is on the stream.
    [[nodiscard]] Status drain();

    // From any thread: ends a wait in progress, and all later ones.
    void cancel() { cancelled_.store(true); }

private:
    Status open(StreamUse& stream) const;
    Status flush_cache(Flush flush);
    Status close_gate(const StreamUse& stream);
    Status await_with(PaceHistory* pace, Marker& start, Marker& end, double& ms);
    [[nodiscard]] Status poll(Marker& mark) const;

    const StreamLink stream_;
    const int64_t timeout_ns_;
    const DeviceMemory flush_buffer_;
    Owned<Gate> gate_; // after the stream, so that it opens before that is released
    bool gate_was_forced_ = false;
    QueuedSample next_; // as far as it is queued
    int unread_samples_ = 0;
    bool in_run_up_ = false;
    PaceHistory pace_{0};
    PaceHistory run_up_pace_{0};
    std::atomic<bool> cancelled_{false};
};

} // namespace gpuevent
