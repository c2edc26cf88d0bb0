#include "trace/keeper.hpp"

#include <algorithm>

namespace gpuevent {
namespace {

constexpr int64_t kPeriod = 25 * kMillisecond;
constexpr int64_t kKeeperIdleLife = 250 * kMillisecond;
// How long each puts off collecting for the sake of an anchor.
constexpr int64_t kKeeperPatience = 150 * kMillisecond;
constexpr int64_t kReaderPatience = 5 * kMillisecond;

} // namespace

[[gnu::noinline]] Status Keeper::start() {
    worker_.stop(); // its thread has let go of the mutex for good
    EVT_TRY(worker_.start("gpuevent-trace", *this));
    is_running_ = true;
    return EVT_OK;
}

void Keeper::collect_for_reader() {
    const int64_t deadline = now_ns() + kReaderPatience;
    while (recorder.awaits_anchors(kReaderPatience) && now_ns() < deadline) {
        const Unlock unlock(mutex);
        nap(kReaderPatience / 100);
    }
    recorder.collect(enabled_.load());
}

void Keeper::collect_patiently() {
    if (!recorder.awaits_anchors(kKeeperPatience)) recorder.collect(enabled_.load());
}

void Keeper::describe_dump(evt_trace_counts& counts) const {
    counts.dumps = has_dumped_ ? 1 : 0;
    counts.dump_status = dump_status_;
}

bool Keeper::has_work() const {
    if (recorder.pending().count() > 0 || recorder.has_graphs()) return true;
    return is_armed() &&
           (recorder.can_fault() || (plan_.stall_ns > 0 && recorder.open_count() > 0));
}

void Keeper::run() {
    const Lock lock(mutex);
    for (int64_t idle_since = now_ns();;) {
        // The last pass, at exit, comes before the driver shuts down and takes the times with it.
        const bool is_last = worker_.stopping();
        if (is_last || !recorder.awaits_anchors(kKeeperPatience)) {
            recorder.collect(enabled_.load());
            dump_if_due();
        }
        if (is_last) break;
        if (std::exchange(had_activity_, false) || has_work()) idle_since = now_ns();
        if (now_ns() - idle_since >= kKeeperIdleLife) break;
        const Unlock unlock(mutex);
        worker_.sleep_until(now_ns() + kPeriod);
    }
    recorder.release_idle_contexts();
    is_running_ = false;
}

bool Keeper::has_stalled() {
    Vector<ZoneRecord> zones;
    // A zone cannot have run for longer than the host has known of it.
    if (plan_.stall_ns == 0 ||
        recorder.list_unfinished(now_ns() - plan_.stall_ns, enabled_.load(), zones) != EVT_OK) {
        return false;
    }
    return std::ranges::any_of(zones, [this](const ZoneRecord& zone) {
        return zone.state == EVT_PROGRESS_RUNNING && zone.duration_ms > to_ms(plan_.stall_ns);
    });
}

void Keeper::dump_if_due() {
    if (!is_armed() || (!recorder.has_faulted() && !has_stalled())) return;
    TraceSnapshot snapshot;
    snapshot.label = plan_.label;
    snapshot.dump_reason = recorder.has_faulted() ? "fault" : "stall";
    Status status = recorder.take_snapshot(enabled_.load(), snapshot);
    if (status == EVT_OK) {
        const Unlock unlock(mutex);
        status = write_trace_json(snapshot, plan_.dump_path.get(), 0);
    }
    has_dumped_ = true;
    dump_status_ = status;
}

} // namespace gpuevent
