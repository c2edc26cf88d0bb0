#pragma once

#include <atomic>
#include <cstdint>

#include "base/job.hpp"
#include "clock/device_clock.hpp"
#include "trace/stamp.hpp"

namespace gpuevent {

class ClockRenewal final : public Job {
public:
    ClockRenewal(Context& context, DeviceClock& clock) : context_(&context), clock_(clock) {}
    void perform() override;
    void cancel() { cancelled_.store(true); }

private:
    ContextRef context_;
    DeviceClock& clock_;
    std::atomic<bool> cancelled_{false};
};

// One trace's use of a device's clock. Taking an anchor can block, so it is left to a job, and
// until there is an anchor the zones are placed by when they were seen. Nothing here waits.
class ZoneClock : Immovable {
public:
    ZoneClock(Context& context, Dial dial) : context_(context), dial_(dial) {}
    // Gives a renewal a moment to stop, so that the program can destroy its context next.
    ~ZoneClock();

    [[nodiscard]] Status prepare();
    void renew_if_due();
    [[nodiscard]] bool is_renewing() const { return renewal_ && !renewal_->is_done(); }
    // Whether an anchor has been on its way for less than this.
    [[nodiscard]] bool awaits_anchor(int64_t patience_ns) const;
    [[nodiscard]] bool is_fresh() const { return clock_->is_fresh(); }

    // For what the GPU has passed, and the host had not queued before `earliest`.
    [[nodiscard]] Status time_of(const Stamp& stamp, int64_t earliest, int64_t& ns);
    [[nodiscard]] int64_t time_of_mark(uint64_t mark_time, int64_t earliest);
    // How far off the worst of those times can be, drift aside.
    [[nodiscard]] int64_t uncertainty_ns() const { return uncertainty_ns_; }

private:
    bool use_anchors();
    bool needs_new_guess(int64_t after_guess, int64_t earliest, int64_t& ns);

    Context& context_;
    const Dial dial_;
    DeviceClock* clock_ = nullptr;
    Ref<ClockRenewal> renewal_;
    int64_t asked_at_ = 0;
    int64_t uncertainty_ns_ = 0;

    // Stands in for an anchor: a stamp that had been passed by this time.
    MarkerHold guessed_marker_;
    uint64_t guessed_mark_time_ = 0;
    int64_t guessed_ns_ = 0;
};

} // namespace gpuevent
