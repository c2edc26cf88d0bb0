#pragma once

#include <atomic>
#include <cstdint>

#include "base/mutex.hpp"
#include "clock/anchor_chain.hpp"
#include "events/marker.hpp"

namespace gpuevent {

// Puts one context's events on CLOCK_MONOTONIC. The driver gives only the time between two events,
// as a float and on a clock that drifts, so each is measured from an anchor close to it.
class DeviceClock final : public Attachment {
public:
    static constexpr Key kKey = kClock;
    static constexpr int64_t kRenewalPeriod = 100 * kMillisecond;

    explicit DeviceClock(Context& context) : context_(context) {}
    ~DeviceClock() override;

    // Takes a new anchor if one is due. A busy device costs it milliseconds at most, and gives
    // kPending only if there is no anchor to fall back on.
    [[nodiscard]] Status renew();
    // Whether waiting for a renewal would place events that completed just now no better.
    [[nodiscard]] bool is_fresh() const;

    // Keeps the anchors as they are, for any number of markers.
    class Reading : Immovable {
    public:
        explicit Reading(DeviceClock& clock) : clock_(clock), lock_(clock.chain_mutex_) {}
        // For a complete, timed marker of this context. Never waits; kPending with no anchor.
        [[nodiscard]] Status time_of(Marker& marker, int64_t& ns) const;

    private:
        DeviceClock& clock_;
        const Lock lock_;
    };

private:
    // Streams share hardware queues, so one of ours may be stuck behind the user's work.
    static constexpr size_t kStreams = 4;
    struct Probe {
        Native stream = nullptr;
        Native event = nullptr;
        bool stuck = false; // its last record was late, and no more are queued behind that
    };

    Status take_anchor(Probe& probe, int64_t patience_ns);
    Status bracket_a_record(Probe& probe, int64_t patience_ns, Bracket& bracket);
    Status offset_from(const Anchor& anchor, Native event, int64_t& ns);

    Context& context_;

    Mutex renewal_mutex_;
    Probe probes_[kStreams];
    Native best_event_ = nullptr;
    int64_t usual_width_ = 0;

    Mutex chain_mutex_;
    AnchorChain chain_;
    std::atomic<int64_t> renewed_at_{0};
    std::atomic<int64_t> attempted_at_{0};
};

[[nodiscard]] Status timestamp_of(Handle event, int64_t& ns);

} // namespace gpuevent
