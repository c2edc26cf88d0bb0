#include "trace/traced_context.hpp"

#include <algorithm>
#include <cstdlib>

namespace gpuevent {
namespace {

// Below this, the clocks drift too little for a zone's begin to be worth placing on its own.
constexpr int64_t kLongZone = kMillisecond;

// A zone's two ends may be placed by different estimates of the clock, such as a guess and then an
// anchor. The later one is the better, and the device's length holds whatever they say.
void keep_length(ZoneRecord& zone) {
    const int64_t length = std::max<int64_t>(zone.duration_ns, 0);
    const int64_t explained_by_anchors = (10 * kMicrosecond) + (length / 1000);
    if (std::abs(zone.end_ns - zone.begin_ns - length) > explained_by_anchors) {
        zone.begin_ns = zone.end_ns - length;
    }
}

template <class T, class Visit>
void for_each(const List<T>& list, Visit visit) {
    for (T* item = list.front(); item != nullptr;) visit(*std::exchange(item, item->list_next));
}

} // namespace

// Takes what GraphZones reports.
class TracedContext::Replays final : public GraphZones::Sink, public GraphZones::Visitor {
public:
    Replays(TracedContext& owner, bool is_wanted) : owner_(owner), is_wanted_(is_wanted) {}

    void finished(const ZoneFacts& zone, uint64_t begin_time, uint64_t end_time) override {
        if (!is_wanted_ || zone.name == kMutedName) return;
        ZoneRecord record = record_of(zone, EVT_PROGRESS_FINISHED, begin_time);
        record.end_ns = time_of(end_time);
        record.duration_ns = ns_between(begin_time, end_time);
        keep_length(record);
        owner_.mark_clock_.learn_step(record.duration_ns);
        owner_.collected_.journal.add_finished(record, owner_.mark_clock_.step_ns());
    }

    void nested(uint32_t parent_name, uint32_t name, int64_t ns) override {
        if (!is_wanted_ || name == kMutedName || parent_name == kMutedName) return;
        owner_.collected_.journal.add_nested(parent_name, ns);
    }

    void dropped(uint64_t count) override {
        if (is_wanted_) owner_.collected_.journal.add_dropped(count);
    }

    void unfinished(const ZoneFacts& zone, int32_t state, uint64_t since_time) override {
        if (zone.name == kMutedName) return;
        owner_.collected_.list_unfinished(record_of(zone, state, since_time));
    }

private:
    int64_t time_of(uint64_t mark_time) {
        return owner_.mark_clock_.time_of_mark(mark_time, owner_.replays_read_at_ns_);
    }

    ZoneRecord record_of(ZoneFacts zone, int32_t state, uint64_t begin_time) {
        zone.stream_id = owner_.collected_.stream_names.best_id(zone.stream_id);
        return {.facts = zone,
                .begin_ns = time_of(begin_time),
                .state = state,
                .device = owner_.context_->device()};
    }

    TracedContext& owner_;
    const bool is_wanted_;
};

TracedContext::TracedContext(Context& context, ClockSource source, Collected& collected)
    : context_(&context),
      source_(source),
      collected_(collected),
      event_clock_(context, ClockSource::kEvents),
      mark_clock_(context, ClockSource::kMarks),
      replays_read_at_ns_(now_ns()) {}

TracedContext::~TracedContext() {
    while (const Entry* entry = passed_.pop_front()) collected_.inbox.give_back(*entry->zone);
    drop_those_that_met_fault();
    for_each(streams_, [&](const TracedStream& stream) {
        for_each(stream.ended(), [&](const Entry& entry) { drop_unreached(*entry.zone); });
    });
    forget_empty_streams();
    assert(streams_.empty());
}

void TracedContext::add_begin(Zone& zone) {
    prefetch(zone.begin.marker().get());
    prefetch(zone.end.marker().get());
    collected_.stream_names.meet(zone.facts.stream_id, zone.label);
    TracedStream* stream = streams_by_id_.find(zone.facts.stream_id);
    if (stream == nullptr) {
        stream = new TracedStream(this);
        if (stream == nullptr) return;
        stream->key = zone.facts.stream_id;
        streams_by_id_.insert(*stream);
        streams_.push_back(*stream);
    }
    stream->add_begin(zone);
}

void TracedContext::add_end(Zone& zone) {
    if (zone.graphs != nullptr) {
        graphs_ = zone.graphs; // which count what they lose themselves
        zone.stream->remove(zone);
        collected_.inbox.give_back(zone);
    } else if (zone.outcome == EVT_ERROR_DEVICE_FAULT && failure_ == EVT_OK) {
        met_fault_.push_back(zone.end_entry); // its state is judged with its stream's
    } else if (zone.outcome != EVT_OK || failure_ != EVT_OK) {
        drop(zone, failure_ != EVT_OK ? failure_ : zone.outcome);
    } else {
        zone.stream->add_end(zone);
        ++unreached_;
        ++collected_.pending;
    }
}

void TracedContext::drop_those_that_met_fault() {
    while (const Entry* entry = met_fault_.pop_front()) {
        drop(*entry->zone, EVT_ERROR_DEVICE_FAULT);
    }
}

void TracedContext::drop(Zone& zone, Status why) {
    if (why == EVT_ERROR_DEVICE_FAULT && zone.begin.is_placed() &&
        collected_.cut_short.size() < kMaxUnfinished) {
        ZoneRecord record = record_of_unfinished(zone);
        record.end_ns = kNever;
        (void)collected_.cut_short.push_back(record);
    }
    if (zone.has_ended) {
        --unreached_;
        --collected_.pending;
    }
    zone.stream->remove(zone);
    if (zone.facts.name != kMutedName) collected_.journal.add_dropped();
    collected_.inbox.give_back(zone);
}

void TracedContext::find_newer_unreached(Zone*& newest) const {
    for_each(streams_, [&](const TracedStream& stream) {
        if (stream.ended().empty()) return;
        Zone* last = stream.ended().back()->zone;
        if (newest == nullptr || last->end_number > newest->end_number) newest = last;
    });
}

void TracedContext::drop_unreached(Zone& zone) { drop(zone, EVT_ERROR_LIMIT); }

Status TracedContext::lasting_failure() {
    const Status health = context_->check_health();
    const bool is_lasting = health == EVT_ERROR_DEVICE_FAULT || health == EVT_ERROR_CONTEXT_LOST ||
                            health == EVT_ERROR_SHUT_DOWN;
    return is_lasting ? health : EVT_OK;
}

Status TracedContext::poll_stream(TracedStream& stream, int64_t now_ns) {
    const size_t passed_before = passed_.size();
    const Status status = stream.poll(now_ns, passed_);
    unreached_ -= passed_.size() - passed_before;
    if (stream.has_moved()) has_inexact_begins_ = true;
    return status;
}

Status TracedContext::poll(int64_t round_began_ns, int64_t& call_began_ns) {
    if (failure_ != EVT_OK) return EVT_OK;
    call_began_ns = now_ns();
    EVT_TRY(lasting_failure());
    for (TracedStream* stream = streams_.front(); stream != nullptr; stream = stream->list_next) {
        for (Status status = kPending; status != EVT_OK;) {
            call_began_ns = now_ns();
            status = poll_stream(*stream, round_began_ns);
            if (status == EVT_OK) break;
            EVT_TRY(lasting_failure());
            // The context goes on, as on OpenCL, so the failure costs one zone.
            if (stream->ended().empty()) break;
            Zone& oldest = *stream->ended().front()->zone;
            oldest.state = EVT_PROGRESS_UNKNOWN;
            if (status == EVT_ERROR_DEVICE_FAULT) ++collected_.faults;
            drop(oldest, status);
        }
    }
    return EVT_OK;
}

void TracedContext::fail(Status failure, int64_t met_at_ns) {
    assert(failure_ == EVT_OK && failure != EVT_OK);
    failure_ = failure;
    if (failure == EVT_ERROR_DEVICE_FAULT) ++collected_.faults;
    for_each(streams_, [&](TracedStream& stream) {
        if (source_ == ClockSource::kMarks) {
            (void)poll_stream(stream, now_ns()); // marks can still be read, and are now final
        } else if (failure == EVT_ERROR_DEVICE_FAULT) {
            stream.judge_after_fault(met_at_ns);
        } else {
            stream.forget_states();
        }
        for_each(stream.ended(), [&](const Entry& entry) { drop(*entry.zone, failure); });
    });
}

void TracedContext::finish(Zone& zone) {
    ZoneClock& clock = stamp_clock();
    const int64_t queued = zone.facts.queued_ns;
    const int64_t length = std::max<int64_t>(zone.duration_ns, 0);
    ZoneRecord record{
        .facts = zone.facts, .duration_ns = zone.duration_ns, .device = context_->device()};
    Status status = clock.time_of(zone.end, queued, record.end_ns);
    record.begin_ns = record.end_ns - length;
    if (status == EVT_OK && length >= kLongZone) {
        status = clock.time_of(zone.begin, queued, record.begin_ns);
    }
    if (status != EVT_OK) {
        // Events cannot be read after a fault. Its length is known, so the zone is kept.
        record.begin_ns = queued;
        record.end_ns = queued + length;
        clock.admit_uncertainty(now_ns() - record.end_ns);
    }
    keep_length(record);
    clock.learn_step(length);
    collected_.journal.add_finished(record, clock.step_ns());
    if (zone.nested_ns > 0) {
        collected_.journal.add_nested(zone.facts.name, std::min(zone.nested_ns, length));
    }
    --collected_.pending;
    collected_.inbox.give_back(zone);
}

// A running zone's age is from when it was first seen running, until the clock can say better.
void TracedContext::place_begins() {
    if (!stamp_clock().has_anchor()) return;
    has_inexact_begins_ = false;
    for_each(streams_, [&](const TracedStream& stream) {
        for_each(stream.begun(), [&](const Entry& entry) {
            Zone& zone = *entry.zone;
            if (zone.state != EVT_PROGRESS_RUNNING || zone.has_exact_begin) return;
            int64_t exact = 0;
            zone.has_exact_begin =
                stamp_clock().time_of(zone.begin, zone.facts.queued_ns, exact) == EVT_OK;
            if (zone.has_exact_begin) zone.begin_ns = exact;
        });
    });
}

bool TracedContext::finish_zones(bool hurry, bool wants_replays) {
    drop_those_that_met_fault();
    forget_empty_streams();
    const auto must_wait_for = [&](ZoneClock& clock) {
        if (failure_ != EVT_OK) return false;
        clock.renew();
        return !hurry && clock.is_worth_waiting_for();
    };
    bool is_done = true;
    if (is_busy() || has_inexact_begins_) {
        if (must_wait_for(stamp_clock())) {
            is_done = false;
        } else {
            while (const Entry* entry = passed_.pop_front()) finish(*entry->zone);
            place_begins();
        }
    }
    if (graphs_ != nullptr) {
        if (graphs_->has_news()) {
            replayed_at_ns_ = now_ns();
            if (must_wait_for(mark_clock_)) return false;
        }
        if (uint64_t newest = 0; !mark_clock_.has_anchor() && graphs_->find_newest_time(newest)) {
            mark_clock_.guess_from_mark(newest, replays_read_at_ns_);
        }
        Replays replays(*this, wants_replays);
        graphs_->collect(replays);
    }
    replays_read_at_ns_ = now_ns();
    return is_done;
}

ZoneRecord TracedContext::record_of_unfinished(const Zone& zone) const {
    const bool is_running = zone.state == EVT_PROGRESS_RUNNING;
    return {.facts = zone.facts,
            .begin_ns = std::max(is_running ? zone.begin_ns : 0, zone.facts.queued_ns),
            .state = zone.state,
            .device = context_->device()};
}

void TracedContext::list_unfinished(bool wants_replays) {
    for_each(streams_, [&](const TracedStream& stream) {
        for_each(stream.begun(), [&](const Entry& entry) {
            // A zone in a capture has no stamp, and is not on the GPU until the graph is replayed.
            const Zone& zone = *entry.zone;
            if (zone.begin.is_placed()) collected_.list_unfinished(record_of_unfinished(zone));
        });
    });
    if (graphs_ == nullptr || !wants_replays) return;
    const size_t listed_before = collected_.unfinished.size();
    Replays replays(*this, true);
    graphs_->list_unfinished(replays);
    if (collected_.unfinished.size() > listed_before && failure_ == EVT_OK)
        replayed_at_ns_ = now_ns();
}

void TracedContext::forget_empty_streams() {
    for_each(streams_, [&](TracedStream& stream) {
        if (!stream.begun().empty()) return;
        streams_by_id_.remove(stream);
        streams_.remove(stream);
        delete &stream;
    });
}

uint64_t TracedContext::oldest_pending_end() const {
    uint64_t oldest = UINT64_MAX;
    const auto consider = [&](const Entry& entry) {
        oldest = std::min(oldest, entry.zone->end_number);
    };
    for_each(passed_, consider);
    for_each(streams_, [&](const TracedStream& stream) {
        if (!stream.ended().empty()) consider(*stream.ended().front());
    });
    return oldest;
}

bool TracedContext::is_busy() const {
    bool is_busy = !passed_.empty();
    for_each(streams_, [&](const TracedStream& stream) {
        is_busy = is_busy || (failure_ == EVT_OK && stream.has_stamps_ahead());
    });
    return is_busy;
}

bool TracedContext::has_unplaced_begins() const {
    bool has_any = false;
    for_each(streams_, [&](const TracedStream& stream) {
        for_each(stream.begun(),
                 [&](const Entry& entry) { has_any = has_any || !entry.zone->begin.is_placed(); });
    });
    return has_any;
}

bool TracedContext::has_graphs() const {
    return failure_ == EVT_OK && graphs_ != nullptr && graphs_->has_graphs();
}

bool TracedContext::can_be_forgotten() const {
    // One that has faulted is kept, or its next zone would find the same fault again.
    return streams_.empty() && passed_.empty() && graphs_ == nullptr &&
           failure_ != EVT_ERROR_DEVICE_FAULT && !event_clock_.is_renewing() &&
           !mark_clock_.is_renewing();
}

int64_t TracedContext::uncertainty_ns() const {
    return std::max(event_clock_.uncertainty_ns(), mark_clock_.uncertainty_ns());
}

} // namespace gpuevent
