#include "trace/collector.hpp"

#include <algorithm>

namespace gpuevent {
namespace {

// The time between rounds. With a dump path, the quick one is kPeriodToLocateFaults.
constexpr int64_t kQuickPeriod = 10 * kMillisecond;
constexpr int64_t kSlowPeriod = 25 * kMillisecond;
// The pace stays quick for this long after the last zone or read.
constexpr int64_t kAfterglow = 250 * kMillisecond;
// A disk that takes longer counts as hung, and must not keep the process from ending.
constexpr int64_t kLongestDump = 60 * kSecond;

} // namespace

void Collector::stop() {
    worker_.stop();
    // Attached readers outlive us, and must see their knowledge grow old from here.
    round_began_ns_ = now_ns();
    publish(false);
}

Collector::~Collector() {
    take_entries();
    contexts_.clear();
}

void Collector::run() {
    active_at_ns_ = now_ns();
    for (bool is_last = false; !is_last;) {
        sleep_until_round();
        // At exit, the last round comes before the driver shuts down and takes the times with it.
        is_last = worker_.stopping();
        make_round(is_last);
        if (!is_last && slow_down(wanted_pace())) return;
    }
    pace_.store(Pace::kResting);
}

// A begin that rouses the thread is about to be timed, so the round does not follow at once.
void Collector::sleep_until_round() {
    const int64_t quick = plan_.dump_path ? kPeriodToLocateFaults : kQuickPeriod;
    int64_t due = now_ns() + kSlowPeriod;
    for (;;) {
        if (pace_.load() == Pace::kQuick) due = std::min(due, now_ns() + quick);
        if (worker_.stopping() || rounds_asked_.load() != rounds_served_.load()) return;
        if (now_ns() >= due) return;
        worker_.sleep_until(due);
    }
}

void Collector::make_round(bool is_last) {
    const uint64_t asked = rounds_asked_.load();
    const bool is_read = is_read_.exchange(false);
    const bool hurry = must_hurry_.exchange(false) || is_last;
    const bool must_reset = must_reset_.exchange(false);
    const bool wants_replays = enabled_.load();
    round_began_ns_ = now_ns();
    if (is_read || !collected_.inbox.empty()) active_at_ns_ = round_began_ns_;

    take_entries();
    for (size_t next = 0; next < contexts_.size();) {
        TracedContext& traced = *contexts_[next++];
        const ThreadUsage before = ThreadUsage::now();
        int64_t call_began_ns = 0;
        const Status failure = traced.poll(round_began_ns_, call_began_ns);
        if (failure == EVT_OK) continue;
        const int64_t met_at_ns = latest_look_ns(call_began_ns, before);
        take_entries(); // the zones that began meanwhile are candidates too
        traced.fail(failure, met_at_ns);
        next = 0; // an end among those entries may have met a fault in a context polled before
    }
    drop_excess();

    bool is_up_to_date = update_zones(hurry, wants_replays);
    // A dump must not lack the zones that wait for an anchor, nor blame one that has ended.
    if (!is_up_to_date &&
        dumps_.has_trouble(collected_.faults, collected_.unfinished, round_began_ns_)) {
        is_up_to_date = update_zones(true, wants_replays);
    }
    if (must_reset) collected_.journal.reset_summary();
    if (is_read || is_last || round_began_ns_ - names_read_at_ns_ >= kAfterglow) {
        collected_.stream_names.refresh();
        names_read_at_ns_ = round_began_ns_;
    }
    publish(false);

    dumps_.look_for_trouble(collected_.faults, collected_.unfinished, round_began_ns_);
    if (dumps_.is_due(is_last)) write_dump();
    awaits_anchor_.store(!is_up_to_date);
    rounds_served_.store(asked);
}

// A process that gave up on this thread meanwhile could end, and lose the dump.
void Collector::write_dump() {
    worker_.ask_for_patience(now_ns() + kLongestDump);
    dumps_.try_to_write(reader_);
    worker_.ask_for_patience(now_ns() + kLongestWaitForRound); // a last round may be still to come
    publish(false);
}

// False if some finished zones still wait for an anchor.
bool Collector::update_zones(bool hurry, bool wants_replays) {
    bool is_done = true;
    collected_.unfinished.clear();
    collected_.unlisted = 0;
    for (const Owned<TracedContext>& traced : contexts_) {
        if (!traced->finish_zones(hurry, wants_replays)) is_done = false;
        traced->list_unfinished(wants_replays);
    }
    for (const ZoneRecord& zone : collected_.cut_short) collected_.list_unfinished(zone);
    return is_done;
}

void Collector::take_entries() {
    List<Entry> entries;
    collected_.inbox.take_entries(entries);
    while (const Entry* entry = entries.pop_front()) {
        Zone& zone = *entry->zone;
        if (entry == &zone.begin_entry) {
            ++open_;
            if (TracedContext* traced = find_context(*zone.context)) traced->add_begin(zone);
            continue;
        }
        assert(open_ > 0);
        --open_;
        zone.end_number = next_end_++;
        if (zone.stream != nullptr) {
            zone.stream->context->add_end(zone);
        } else {
            collected_.journal.add_dropped();
            collected_.inbox.give_back(zone);
        }
    }
}

// Null if there is no memory for it.
TracedContext* Collector::find_context(Context& context) {
    for (const Owned<TracedContext>& traced : contexts_) {
        if (&traced->context() == &context) return traced.get();
    }
    Owned<TracedContext> made(
        new TracedContext(context, plan_.source_of_stamps(context), collected_));
    if (!made || contexts_.push_back(std::move(made)) != EVT_OK) return nullptr;
    return contexts_.back().get();
}

// The older zones are kept, since they show where the GPU is stuck.
void Collector::drop_excess() {
    uint64_t unreached = 0;
    for (const Owned<TracedContext>& traced : contexts_) unreached += traced->unreached();
    for (; unreached > plan_.in_flight_zones; --unreached) {
        Zone* newest = nullptr;
        for (const Owned<TracedContext>& traced : contexts_) traced->find_newer_unreached(newest);
        non_null(newest)->stream->context->drop_unreached(*newest);
    }
}

void Collector::publish(bool is_resting) {
    uint64_t oldest_pending_end = UINT64_MAX;
    int64_t replayed_at_ns = 0;
    bool has_graphs = false;
    for (const Owned<TracedContext>& traced : contexts_) {
        uncertainty_ns_ = std::max(uncertainty_ns_, traced->uncertainty_ns());
        oldest_pending_end = std::min(oldest_pending_end, traced->oldest_pending_end());
        replayed_at_ns = std::max(replayed_at_ns, traced->replayed_at_ns());
        has_graphs = has_graphs || traced->has_graphs();
    }
    collected_.journal.publish({.seen_at_ns = round_began_ns_,
                                .open = open_,
                                .pending = collected_.pending,
                                .unlisted = collected_.unlisted,
                                .clock_uncertainty_ns = uncertainty_ns_,
                                .dumps = dumps_.count(),
                                .dump_status = dumps_.status(),
                                .fault = collected_.faults > 0 ? EVT_ERROR_DEVICE_FAULT : EVT_OK,
                                .is_resting = is_resting ? 1U : 0U},
                               collected_.unfinished);
    shows_rest_ = is_resting;
    oldest_pending_end_.store(oldest_pending_end);
    ends_taken_.store(next_end_);
    replayed_at_ns_.store(replayed_at_ns);
    has_graphs_.store(has_graphs);
}

Collector::Pace Collector::wanted_pace() const {
    const auto is_recent = [this](int64_t ns) { return round_began_ns_ - ns < kAfterglow; };
    if (is_recent(active_at_ns_)) return Pace::kQuick;
    Pace pace = dumps_.may_come() ? Pace::kSlow : Pace::kResting;
    for (const Owned<TracedContext>& traced : contexts_) {
        if (traced->is_busy() || is_recent(traced->replayed_at_ns())) return Pace::kQuick;
        // A replay or a fault comes with no call to us, as does the stamp of a begin that is
        // blocked in the driver.
        if (traced->has_graphs() || traced->has_unplaced_begins() ||
            (plan_.dump_path && traced->can_fault()))
            pace = Pace::kSlow;
    }
    return pace;
}

// Returns whether the thread is to end. The pace is set before the last look at the inbox, so a
// thread that appends meanwhile is either seen here or sees the new pace and rouses us.
bool Collector::slow_down(Pace pace) {
    if (pace == Pace::kQuick) {
        pace_.store(pace);
        return false;
    }
    if (pace == Pace::kResting) {
        // The program may be waiting to see the last of a context that it has finished with.
        for (size_t index = contexts_.size(); index-- > 0;) {
            if (!contexts_[index]->can_be_forgotten()) continue;
            std::swap(contexts_[index], contexts_.back());
            contexts_.pop_back();
        }
    }
    const Lock lock(thread_mutex_);
    pace_.store(pace);
    if (!collected_.inbox.empty() || rounds_asked_.load() != rounds_served_.load()) {
        pace_.store(Pace::kQuick);
        return false;
    }
    if (pace == Pace::kResting) publish(true);
    return pace == Pace::kResting;
}

} // namespace gpuevent
