#pragma once

#include <atomic>
#include <cstdint>

#include "core/base/mutex.hpp"
#include "core/marker.hpp"
#include "measure/anchor_chain.hpp"

namespace gpuevent {

// Puts one context's events on CLOCK_MONOTONIC. The driver gives only the time between two events,
// as a float and on a clock that drifts, so each is measured from an anchor close to it.
class DeviceClock final : public Attachment {
public:
    static constexpr Key kKey = kClock;
    static constexpr int64_t kRenewalPeriod = 100 * kMillisecond;

    explicit DeviceClock(Context& context) : context_(context) {}
    ~DeviceClock() override;

    // Takes a new anchor if one is due. With none to fall back on, it waits up to `patience_ns`
    // for the device; otherwise a busy device costs it a moment at most, and is no failure.
    [[nodiscard]] Status renew(int64_t patience_ns);
    // Whether waiting for a renewal would place events that completed just now no better.
    [[nodiscard]] bool is_fresh() const;

    // For a complete, timed marker of this context. Never waits; kPending if there is no anchor.
    [[nodiscard]] Status time_of(Marker& marker, int64_t& ns);

private:
    // Streams share hardware queues, so one of ours may be stuck behind the user's work.
    static constexpr size_t kStreams = 4;

    Status take_anchor(int64_t patience_ns);
    Status bracket_a_record(Native& event, int64_t patience_ns, Bracket& bracket);
    Status offset_from(const Anchor& anchor, Native event, int64_t& ns);

    Context& context_;

    Mutex renewal_mutex_;
    Native streams_[kStreams] = {};
    size_t current_stream_ = 0;
    Native spare_events_[2] = {};
    int64_t usual_width_ = 0;

    Mutex chain_mutex_;
    AnchorChain chain_;
    std::atomic<int64_t> renewed_at_{0};
    std::atomic<int64_t> attempted_at_{0};
};

[[nodiscard]] Status timestamp_of(Handle event, int64_t& ns);

} // namespace gpuevent
