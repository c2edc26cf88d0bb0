#include "clock/device_clock.hpp"

#include "events/query.hpp"
#include "wait/pacer.hpp"

namespace gpuevent {
namespace {

constexpr int kBracketsPerAnchor = 12;
constexpr int64_t kMoment = kMillisecond;
constexpr int64_t kRetryPeriod = 10 * kMillisecond;
constexpr int64_t kFirstAnchorPatience = 20 * kMillisecond;
constexpr int64_t kTimestampPatience = 5 * kSecond;
// Within this, the driver's float is good to a few tens of nanoseconds.
constexpr int64_t kNear = 500 * kMillisecond;
// What the clocks may drift apart by, once the usual drift is allowed for: 20 ppm.
constexpr int64_t kAgePerDrift = 50000;

EVT_FAILS Status fail_every_queue_busy() {
    return fail(EVT_ERROR_TIMEOUT,
                "every queue of the device is busy, so its clock cannot be read; try again later");
}

} // namespace

DeviceClock::~DeviceClock() {
    for (const Anchor& anchor : chain_.anchors()) context_.destroy_event(anchor.event, false);
    if (best_event_ != nullptr) context_.destroy_event(best_event_, false);
    for (const Probe& probe : probes_) {
        if (probe.event != nullptr) context_.destroy_event(probe.event, false);
        if (probe.stream != nullptr) context_.destroy_stream(probe.stream, false);
    }
}

bool DeviceClock::is_fresh() const {
    return context_.has_host_clock() ||
           (renewed_at_.load() != 0 && now_ns() - attempted_at_.load() < 3 * kRenewalPeriod);
}

Status DeviceClock::renew() {
    const auto is_due = [this] {
        const int64_t renewed_at = renewed_at_.load();
        return renewed_at == 0 || now_ns() - renewed_at >= kRenewalPeriod;
    };
    if (context_.has_host_clock() || !is_due()) return EVT_OK;
    const Lock lock(renewal_mutex_);
    const bool has_anchor = renewed_at_.load() != 0;
    if (!is_due() || (has_anchor && now_ns() - attempted_at_.load() < kRetryPeriod)) return EVT_OK;

    Status status = kPending;
    for (Probe& probe : probes_) {
        status = take_anchor(probe, has_anchor ? kMoment : kFirstAnchorPatience);
        if (status != kPending) break;
    }
    attempted_at_.store(now_ns());
    return status == kPending && has_anchor ? EVT_OK : status;
}

Status DeviceClock::bracket_a_record(Probe& probe, int64_t patience_ns, Bracket& bracket) {
    if (probe.stuck && context_.query_event(probe.event) == kPending) return kPending;
    probe.stuck = false;
    if (probe.stream == nullptr) {
        EVT_TRY(context_.create_stream(EVT_STREAM_NON_BLOCKING, 0, probe.stream));
    }
    if (probe.event != nullptr && !context_.reuses_events()) {
        context_.destroy_event(std::exchange(probe.event, nullptr), false);
    }
    if (probe.event == nullptr) EVT_TRY(context_.create_event(EVT_DEFAULT, probe.event));
    bracket.earliest = now_ns();
    EVT_TRY(context_.record(probe.stream, context_, probe.event, InCapture::kRefuse));
    const Status status = paced_wait(patience_ns, WaitStyle::kPaced, nullptr, [&] {
        const Status polled = context_.query_event(probe.event);
        bracket.latest = now_ns();
        return polled;
    });
    probe.stuck = status == EVT_ERROR_TIMEOUT;
    return probe.stuck ? kPending : status;
}

Status DeviceClock::take_anchor(Probe& probe, int64_t patience_ns) {
    Bracket best;
    for (int count = 0; count < kBracketsPerAnchor; ++count) {
        Bracket trial;
        const Status status = bracket_a_record(probe, count == 0 ? patience_ns : kMoment, trial);
        if (status == kPending && count > 0) break;
        EVT_TRY(status);
        if (trial.width() >= best.width()) continue;
        best = trial;
        std::swap(best_event_, probe.event);
    }

    const Lock lock(chain_mutex_);
    int64_t after_newest = 0;
    if (!chain_.empty()) {
        // An anchor that is vaguer than the old one has become would only make things worse.
        const int64_t age = best.latest - renewed_at_.load();
        if (best.width() > 2 * usual_width_ + age / kAgePerDrift) return EVT_OK;
        EVT_TRY(offset_from(chain_.newest(), best_event_, after_newest));
    }
    usual_width_ = best.width();
    best_event_ = chain_.append(best_event_, after_newest, best);
    renewed_at_.store(best.latest);
    return EVT_OK;
}

Status DeviceClock::offset_from(const Anchor& anchor, Native event, int64_t& ns) {
    double ms = 0;
    const Status status = context_.elapsed(anchor.event, context_, event, ms);
    ns = to_ns(ms);
    return status == kPending ? fail_not_ready() : status;
}

Status DeviceClock::Reading::time_of(Marker& marker, int64_t& ns) const {
    const NativeUse use(marker, NativeUse::Purpose::kRead);
    EVT_TRY(use.status());
    if (clock_.context_.has_host_clock()) {
        ns = clock_.context_.host_time_of(use.event());
        return EVT_OK;
    }
    const AnchorChain& chain = clock_.chain_;
    if (chain.empty()) return kPending;
    const Anchor* anchor = &chain.newest();
    int64_t offset = 0;
    EVT_TRY(clock_.offset_from(*anchor, use.event(), offset));
    if (offset < -kNear) {
        anchor = &chain.nearest(anchor->device_ns + offset);
        EVT_TRY(clock_.offset_from(*anchor, use.event(), offset));
    }
    ns = chain.host_time(anchor->device_ns + offset);
    return EVT_OK;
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

    auto* clock = marker.owner().attachment<DeviceClock>();
    if (clock == nullptr) return fail_out_of_memory();
    Status renewed = clock->renew();
    for (const int64_t deadline = now_ns() + kTimestampPatience;
         renewed == kPending && now_ns() < deadline; renewed = clock->renew()) {
        nap(kMoment);
    }
    EVT_TRY(renewed == kPending ? fail_every_queue_busy() : renewed);
    EVT_TRY(DeviceClock::Reading(*clock).time_of(marker, ns));
    ns = marker.keep_timestamp(std::min(ns, now_ns()));
    return EVT_OK;
}

} // namespace gpuevent
