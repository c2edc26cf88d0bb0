#include "trace/recorder.hpp"

#include <algorithm>
#include <tuple>

namespace gpuevent {

[[gnu::noinline]] Status Recorder::add_context(Context& context, TracedContext*& traced) {
    EVT_TRY(log_.reserve(history_zones_));
    Owned<TracedContext> made(new TracedContext(context));
    if (!made) return fail_out_of_memory();
    traced = made.get();
    return contexts_.push_back(std::move(made));
}

Status Recorder::find_context(Context& context, Dial dial, TracedContext*& traced) {
    const auto* found = std::ranges::find_if(contexts_, [&](const Owned<TracedContext>& known) {
        return known->context.get() == &context;
    });
    if (found != contexts_.end()) [[likely]] {
        traced = found->get();
    } else {
        EVT_TRY(add_context(context, traced));
    }
    return traced->clock(dial).prepare();
}

Status Recorder::find_replays(MarkBoard& board, Context& context, Replays*& replays) {
    TracedContext* traced = nullptr;
    EVT_TRY(find_context(context, Dial::kMarks, traced));
    if (!traced->replays)
        traced->replays = std::make_unique<Replays>(board.memory(), traced->mark_clock, log_);
    replays = traced->replays.get();
    return replays != nullptr ? EVT_OK : fail_out_of_memory();
}

Status Recorder::open(Owned<Zone>& zone, Context& context, std::string_view name, uint64_t& id) {
    EVT_TRY(find_context(context, zone->dial, zone->context));
    EVT_TRY(log_.intern(name, zone->facts.name));
    id = zone->facts.id = log_.next_id();
    ++zone->context->stream_zones;
    zone = open_.add(std::move(zone), in_flight_zones_);
    if (zone) [[unlikely]] {
        log_.add_dropped();
        --zone->context->stream_zones;
    }
    return EVT_OK;
}

Status Recorder::end_on_stream(Zone& zone, Status placed) {
    if (placed == EVT_OK) [[likely]]
        return pending_.add(open_.remove(zone));
    pending_.drop(open_.remove(zone), placed);
    return placed;
}

Status Recorder::end_in_graph(Zone& zone, Status placed, const GraphMark& stop,
                              const Vector<MarkedKernel>& kernels) {
    const Owned<Zone> ended = open_.remove(zone);
    --zone.context->stream_zones;
    Replays* replays = zone.context->replays.get();
    Status status = placed == EVT_OK && replays == nullptr ? fail_straddles_capture() : placed;
    if (status == EVT_OK)
        status = replays->add_zone(*zone.graph, zone.facts, zone.graph_start, stop);
    if (status != EVT_OK) {
        log_.add_dropped();
        return status;
    }
    for (const MarkedKernel& kernel : kernels) {
        ZoneFacts facts = zone.facts;
        facts.id = log_.next_id();
        facts.source = EVT_SOURCE_KERNEL;
        Status added = log_.intern(kernel.name, facts.name);
        if (added == EVT_OK) {
            added = replays->add_zone(*zone.graph, std::move(facts), kernel.begin, kernel.end);
        }
        if (added == EVT_OK) continue;
        log_.add_dropped();
        status = added;
    }
    return status;
}

bool Recorder::awaits_anchors(int64_t patience_ns) {
    bool awaits = false;
    for (const Owned<TracedContext>& traced : contexts_) {
        const bool has_replays = traced->replays && traced->replays->has_news();
        if (traced->health != EVT_OK || (traced->stream_zones == 0 && !has_replays)) continue;
        for (ZoneClock* clock : {&traced->event_clock, &traced->mark_clock}) {
            clock->renew_if_due();
            awaits = awaits || clock->awaits_anchor(patience_ns);
        }
    }
    return awaits;
}

void Recorder::collect(bool replays_wanted) {
    // The health comes first: once a context has failed, what its marks show is final.
    for (const Owned<TracedContext>& traced : contexts_) {
        const Status health = traced->context->check_health();
        const bool is_lasting = health == EVT_ERROR_DEVICE_FAULT ||
                                health == EVT_ERROR_CONTEXT_LOST || health == EVT_ERROR_SHUT_DOWN;
        if (is_lasting && traced->health == EVT_OK) traced->health = health;
        has_faulted_ = has_faulted_ || health == EVT_ERROR_DEVICE_FAULT;
        if (traced->replays) traced->replays->collect(replays_wanted);
    }
    pending_.collect();
}

void Recorder::release_idle_contexts() {
    for (size_t index = contexts_.size(); index-- > 0;) {
        const TracedContext& traced = *contexts_[index];
        if (traced.stream_zones > 0 || traced.has_graphs() || traced.is_renewing()) continue;
        uncertainty_ns_ = std::max(uncertainty_ns_, traced.uncertainty_ns());
        std::swap(contexts_[index], contexts_.back());
        contexts_.pop_back();
    }
}

bool Recorder::has_graphs() const {
    return std::ranges::any_of(contexts_, [](const Owned<TracedContext>& traced) {
        return traced->health == EVT_OK && traced->has_graphs();
    });
}

// Only a device that runs kernels of ours has faults that stop a whole context.
bool Recorder::can_fault() const {
    return std::ranges::any_of(contexts_, [](const Owned<TracedContext>& traced) {
        return traced->health == EVT_OK && traced->context->marks() != nullptr;
    });
}

Status Recorder::list_unfinished(int64_t queued_before, bool replays_wanted,
                                 Vector<ZoneRecord>& zones) {
    EVT_TRY(pending_.list_unfinished(queued_before, zones));
    for (const Zone* zone = open_.oldest_first().front(); zone != nullptr; zone = zone->list_next) {
        if (zone->graph || zone->facts.queued_ns >= queued_before) continue;
        EVT_TRY(zones.push_back(progress_of(*zone)));
    }
    for (const Owned<TracedContext>& traced : contexts_) {
        if (traced->replays && replays_wanted) EVT_TRY(traced->replays->list_unfinished(zones));
    }
    const int64_t now = now_ns();
    for (ZoneRecord& zone : zones)
        zone.duration_ms = to_ms(std::max<int64_t>(now - zone.begin_ns, 0));
    // By when the host began them, which for one stream or graph is the order that they run in.
    std::ranges::sort(zones, {}, [](const ZoneRecord& zone) {
        return std::tuple(zone.facts.queued_ns, zone.facts.id, zone.begin_ns);
    });
    return EVT_OK;
}

Status Recorder::take_snapshot(bool replays_wanted, TraceSnapshot& snapshot) {
    EVT_TRY(list_unfinished(kNever, replays_wanted, snapshot.unfinished));
    EVT_TRY(snapshot.zones.reserve(log_.finished() - log_.overwritten()));
    for (uint64_t number = log_.overwritten(); number < log_.finished(); ++number) {
        EVT_TRY(snapshot.zones.push_back(log_.at(number)));
    }
    snapshot.dropped = log_.dropped();
    snapshot.overwritten = log_.overwritten();
    snapshot.negative = log_.negative();
    snapshot.uncertainty_ns = uncertainty_ns_;
    for (const Owned<TracedContext>& traced : contexts_) {
        snapshot.uncertainty_ns = std::max(snapshot.uncertainty_ns, traced->uncertainty_ns());
    }
    return EVT_OK;
}

} // namespace gpuevent
