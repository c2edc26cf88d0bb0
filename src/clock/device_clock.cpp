#include "clock/device_clock.hpp"

#include <algorithm>
#include <cstdlib>

#include "events/query.hpp"

namespace gpuevent {
namespace {

constexpr int kSightingsPerAnchor = 12;
// For each sighting after the first, and between tries.
constexpr int64_t kShortPatience = kMillisecond;
// Longer than another process's time slice.
constexpr int64_t kTimestampPatience = 4 * kMillisecond;
constexpr int64_t kFirstTimestampPatience = 5 * kSecond;
// The driver gives an elapsed time as a float. Up to this, that is good to some tens of
// nanoseconds.
constexpr int64_t kNear = 500 * kMillisecond;
// An anchor loses 1 ns of accuracy for each this many of its age: 20 parts per million.
constexpr int64_t kAgePerDrift = 50000;

template <ClockSource Source, Attachment::Key ClockKey>
struct AttachedClock final : DeviceClock {
    static constexpr Key kKey = ClockKey;
    explicit AttachedClock(Context& context) : DeviceClock(context, Source) {}
};

Status renew_for_timestamp(DeviceClock& clock) {
    const std::atomic<bool> never_cancelled{false};
    const int64_t deadline = now_ns() + kFirstTimestampPatience;
    for (;;) {
        const int64_t patience = clock.has_anchor() ? kTimestampPatience : deadline - now_ns();
        if (const Status status = clock.renew(patience, never_cancelled); status != kPending) {
            return status;
        }
        if (now_ns() >= deadline) {
            return fail(EVT_ERROR_TIMEOUT,
                        "every queue of the device is busy, so its clock cannot be read; try "
                        "again later");
        }
        nap(kShortPatience);
    }
}

} // namespace

DeviceClock* DeviceClock::of(Context& context, ClockSource source) {
    if (source == ClockSource::kMarks)
        return context.attachment<AttachedClock<ClockSource::kMarks, kMarkClock>>();
    return context.attachment<AttachedClock<ClockSource::kEvents, kEventClock>>();
}

DeviceClock::~DeviceClock() {
    const auto destroy = [this](Native event) {
        if (event != nullptr) context_.destroy_event(event, false);
    };
    for (const Anchor& anchor : chain_.anchors()) destroy(anchor.event);
    destroy(best_.event);
    destroy(trial_.event);
}

bool DeviceClock::is_due() const {
    if (context_.has_host_clock()) return false;
    return !has_anchor() || now_ns() - attempted_at_.load() >= kRenewalPeriod;
}

bool DeviceClock::is_fresh() const {
    return context_.has_host_clock() ||
           (has_anchor() && now_ns() - attempted_at_.load() < 3 * kRenewalPeriod);
}

Status DeviceClock::renew(int64_t patience_ns, const std::atomic<bool>& cancelled) {
    Status status = EVT_OK;
    if (is_due() && renewal_mutex_.try_lock()) {
        status = take_anchor(patience_ns, cancelled);
        attempted_at_.store(now_ns());
        renewal_mutex_.unlock();
    }
    if (status != EVT_OK && status != kPending) return status;
    return has_anchor() ? EVT_OK : kPending;
}

Status DeviceClock::take_anchor(int64_t patience_ns, const std::atomic<bool>& cancelled) {
    EVT_TRY(streams_.sight(patience_ns, cancelled, best_));
    for (int count = 1; count < kSightingsPerAnchor && !cancelled.load(); ++count) {
        if (streams_.sight(kShortPatience, cancelled, trial_) != EVT_OK) break;
        if (trial_.bracket.width() < best_.bracket.width()) std::swap(best_, trial_);
    }
    return keep_best();
}

Status DeviceClock::keep_best() {
    const Lock lock(chain_mutex_);
    int64_t after_newest = 0;
    if (!chain_.empty()) {
        after_newest = ns_between(newest_mark_time_, best_.mark_time);
        if (source_ == ClockSource::kEvents)
            EVT_TRY(offset_from(chain_.newest(), best_.event, after_newest));
        if (after_newest <= 0) return EVT_OK; // it ran before the last anchor, and was seen late
        // A sighting with a wide bracket is worse than the last anchor, even with that one's age,
        // unless it shows that one to be further off.
        const Bracket& bracket = best_.bracket;
        const int64_t predicted = chain_.host_time(chain_.newest().device_ns + after_newest);
        const int64_t miss =
            std::abs(predicted - std::clamp(predicted, bracket.earliest, bracket.latest));
        const int64_t age = bracket.latest - anchored_at_.load();
        if (bracket.width() > 2 * (anchor_width_.load() + miss) + age / kAgePerDrift) return EVT_OK;
    }
    best_.event = chain_.append(best_.event, after_newest, best_.bracket);
    newest_mark_time_ = best_.mark_time;
    anchor_width_.store(best_.bracket.width());
    anchored_at_.store(best_.bracket.latest);
    return EVT_OK;
}

Status DeviceClock::offset_from(const Anchor& anchor, Native event, int64_t& ns) {
    double ms = 0;
    const Status status = context_.elapsed(anchor.event, context_, event, ms);
    ns = to_ns(ms);
    return status == kPending ? fail_not_ready() : status;
}

Status DeviceClock::time_of(Marker& marker, int64_t& ns) {
    assert(source_ == ClockSource::kEvents && has_anchor());
    const NativeUse use(marker, NativeUse::Purpose::kRead);
    EVT_TRY(use.status());
    if (context_.has_host_clock()) {
        ns = context_.host_time_of(use.event());
        return EVT_OK;
    }
    const Lock lock(chain_mutex_);
    const Anchor* anchor = &chain_.newest();
    int64_t offset = 0;
    EVT_TRY(offset_from(*anchor, use.event(), offset));
    if (offset < -kNear) {
        anchor = &chain_.nearest(anchor->device_ns + offset);
        EVT_TRY(offset_from(*anchor, use.event(), offset));
    }
    ns = chain_.host_time(anchor->device_ns + offset);
    return EVT_OK;
}

int64_t DeviceClock::time_of_mark(uint64_t mark_time) {
    assert(source_ == ClockSource::kMarks && has_anchor());
    const Lock lock(chain_mutex_);
    return chain_.host_time(chain_.newest().device_ns + ns_between(newest_mark_time_, mark_time));
}

Status timestamp_of(Handle event, int64_t& ns) {
    HeldRecord record;
    EVT_TRY(record.hold(event));
    EVT_TRY(record.check_timed());
    EVT_TRY(record.check_runs());
    Marker& marker = *record.marker;
    const Status polled = marker.poll();
    EVT_TRY(polled == kPending ? fail_not_ready() : polled);
    if (marker.find_timestamp(ns)) return EVT_OK;

    DeviceClock* clock = DeviceClock::of(marker.owner(), ClockSource::kEvents);
    if (clock == nullptr) return fail_out_of_memory();
    EVT_TRY(renew_for_timestamp(*clock));
    EVT_TRY(clock->time_of(marker, ns));
    ns = marker.keep_timestamp(std::min(ns, now_ns()));
    return EVT_OK;
}

} // namespace gpuevent
