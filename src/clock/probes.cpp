#include "clock/probes.hpp"

#include <algorithm>

#include "base/worker.hpp"

namespace gpuevent {
namespace {

// After each of these, one more stream is tried.
constexpr int64_t kTurn = 250 * kMicrosecond;
// Long enough to see the end of another process's time slice without a nap.
constexpr int64_t kProbeSpin = 3 * kMillisecond;
constexpr int64_t kNap = 100 * kMicrosecond;
// The device reads its clock up to this long before the host can see that it has.
constexpr int64_t kVisibleWithin = 5 * kMicrosecond;

} // namespace

Probes::~Probes() {
    for (const Probe& probe : probes_) {
        if (probe.event != nullptr) context_.destroy_event(probe.event, false);
        if (probe.stream != nullptr) context_.destroy_stream(probe.stream, false);
    }
}

Status Probes::send(Probe& probe) {
    if (probe.stream == nullptr) {
        EVT_TRY(context_.create_stream(EVT_STREAM_NON_BLOCKING, 0, probe.stream));
    }
    if (dial_ == Dial::kMarks) {
        MarkBoard* board = nullptr;
        EVT_TRY(MarkBoard::of(context_, board));
        probe.mark = {};
        EVT_TRY(board->take(probe.mark));
        probe.earliest = now_ns();
        return probe.mark.launch(probe.stream);
    }
    if (probe.event != nullptr && !context_.reuses_events()) {
        context_.destroy_event(std::exchange(probe.event, nullptr), false);
    }
    if (probe.event == nullptr) EVT_TRY(context_.create_event(EVT_DEFAULT, probe.event));
    probe.earliest = now_ns();
    return context_.record(probe.stream, context_, probe.event, InCapture::kRefuse);
}

Status Probes::poll(Probe& probe, Sighting& sighting) {
    if (!probe.under_way) EVT_TRY(send(probe));
    const int64_t polled_at = now_ns();
    Status status =
        dial_ == Dial::kMarks ? context_.check_health() : context_.query_event(probe.event);
    uint64_t mark_time = 0;
    if (status == EVT_OK && dial_ == Dial::kMarks && !probe.mark.find_time(mark_time)) {
        status = kPending;
    }
    probe.under_way = status == kPending;
    // Each poll that fails narrows the bracket, so a long wait for the device does not widen it.
    if (probe.under_way) probe.earliest = std::max(probe.earliest, polled_at - kVisibleWithin);
    EVT_TRY(status);
    sighting.bracket = {probe.earliest, now_ns()};
    sighting.mark_time = mark_time;
    std::swap(sighting.event, probe.event);
    return EVT_OK;
}

Status Probes::sight(int64_t patience_ns, const std::atomic<bool>& cancelled, Sighting& sighting) {
    // What has arrived since the last call came unwatched, so its time is too vague to be of use.
    for (Probe& probe : probes_) {
        if (probe.under_way) (void)poll(probe, sighting);
    }
    // The first send may take long to make its stream, which is not the device's doing.
    if (const Status status = poll(probes_[quickest_], sighting); status != kPending) return status;
    const int64_t start = now_ns();
    for (int64_t waited = 0; !cancelled.load() && !is_exiting(); waited = now_ns() - start) {
        const size_t in_use = std::min(kCount, 1 + static_cast<size_t>(waited / kTurn));
        for (size_t turn = 0; turn < in_use; ++turn) {
            const size_t index = (quickest_ + turn) % kCount;
            const Status status = poll(probes_[index], sighting);
            if (status == kPending) continue;
            quickest_ = index;
            return status;
        }
        if (waited > patience_ns) break;
        if (waited > kProbeSpin) nap(kNap);
    }
    return kPending;
}

} // namespace gpuevent
