#include "trace/zone_clock.hpp"

#include <algorithm>

namespace gpuevent {
namespace {

// A probe behind a busy queue arrives about as late as the host is ahead of the GPU.
constexpr int64_t kRenewalPatience = 2 * kSecond;
constexpr int64_t kStopPatience = 10 * kMillisecond;

} // namespace

void ClockRenewal::perform() {
    (void)clock_.renew(kRenewalPatience, cancelled_);
    context_ = {};
}

ZoneClock::~ZoneClock() {
    if (!renewal_) return;
    renewal_->cancel();
    renewal_->wait_until(now_ns() + kStopPatience);
}

Status ZoneClock::prepare() {
    if (clock_ == nullptr) clock_ = DeviceClock::of(context_, dial_);
    return clock_ != nullptr ? EVT_OK : fail_out_of_memory();
}

void ZoneClock::renew_if_due() {
    if (clock_ == nullptr || !clock_->is_due()) return;
    if (is_renewing() || now_ns() - asked_at_ < DeviceClock::kRenewalPeriod) return;
    // Without memory or a thread, the anchors that there are will have to do.
    renewal_ = Ref<ClockRenewal>(new ClockRenewal(context_, *clock_));
    if (renewal_ && renewal_->start() != EVT_OK) renewal_ = {};
    asked_at_ = now_ns();
}

bool ZoneClock::awaits_anchor(int64_t patience_ns) const {
    return is_renewing() && now_ns() - asked_at_ < patience_ns;
}

bool ZoneClock::use_anchors() {
    if (!clock_->has_anchor()) return false;
    uncertainty_ns_ = std::max(uncertainty_ns_, clock_->uncertainty_ns());
    return true;
}

// A guess is always late, so a stamp that it would put in the future makes a better one.
bool ZoneClock::needs_new_guess(int64_t after_guess, int64_t earliest, int64_t& ns) {
    const int64_t now = now_ns();
    ns = guessed_ns_ + after_guess;
    if (guessed_ns_ != 0 && ns <= now) return false;
    if (guessed_ns_ == 0) uncertainty_ns_ = std::max(uncertainty_ns_, now - earliest);
    ns = guessed_ns_ = now;
    return true;
}

int64_t ZoneClock::time_of_mark(uint64_t mark_time, int64_t earliest) {
    if (use_anchors()) return clock_->time_of_mark(mark_time);
    int64_t ns = 0;
    if (needs_new_guess(ns_between(guessed_mark_time_, mark_time), earliest, ns)) {
        guessed_mark_time_ = mark_time;
    }
    return ns;
}

Status ZoneClock::time_of(const Stamp& stamp, int64_t earliest, int64_t& ns) {
    if (dial_ == Dial::kMarks) {
        ns = time_of_mark(stamp.mark_time(), earliest);
        return EVT_OK;
    }
    if (use_anchors()) [[likely]]
        return clock_->time_of(*stamp.marker(), ns);
    double ms = 0;
    if (guessed_marker_) EVT_TRY(elapsed_between(*guessed_marker_, *stamp.marker(), ms));
    if (needs_new_guess(to_ns(ms), earliest, ns)) guessed_marker_ = stamp.marker();
    return EVT_OK;
}

} // namespace gpuevent
