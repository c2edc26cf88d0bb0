#include "trace/trace.hpp"

#include <algorithm>
#include <cerrno>

#include "events/record.hpp"
#include "trace/trace_json.hpp"
#include "wait/pacer.hpp"

namespace gpuevent {

constinit TraceTable trace_table;

namespace {

constexpr size_t kDefaultHistoryZones = 65536;
constexpr size_t kDefaultInFlightZones = 8192;
constexpr int64_t kKeeperPeriod = DeviceClock::kRenewalPeriod / 2;

Status record_start(Zone& zone, StreamUse& stream, DeviceClock& clock) {
    EVT_TRY(mark_stream(stream, EVT_DEFAULT, zone.start));
    EVT_TRY(stream.label(zone.label));
    zone.clock = &clock;
    zone.stream = StreamLink(stream);
    return EVT_OK;
}

Status record_stop(Zone& zone) {
    const StreamLink link = std::move(zone.stream);
    StreamUse stream;
    EVT_TRY(link.open(stream));
    return mark_stream(stream, EVT_DEFAULT, zone.stop);
}

} // namespace

Trace::Trace(Extra& /*extra*/, size_t history_zones, size_t in_flight_zones, std::string_view label)
    : history_zones_(history_zones), in_flight_zones_(in_flight_zones) {
    copy_text(label_, label);
}

void Trace::State::run() {
    do {
        renew_clocks();
        bool idle = false;
        {
            const Lock lock(mutex);
            zones.collect(true);
            idle = !std::exchange(had_new_zones, false) &&
                   zones.open_count() + zones.pending_count() == 0;
            if (idle) {
                zones.discard_spares();
                contexts.clear();
            }
        }
        keeper.sleep_until(idle ? kNever : now_ns() + kKeeperPeriod);
    } while (!keeper.stopping());
}

void Trace::State::renew_clocks() {
    for (size_t index = 0;; ++index) {
        ContextRef context;
        {
            const Lock lock(mutex);
            if (index >= contexts.size()) return;
            context = contexts[index];
        }
        const Status status = context->attachment<DeviceClock>()->renew();
        if (status == EVT_OK || status == kPending) continue;
        // No anchor will come, so zones are not left waiting for one.
        const Lock lock(mutex);
        zones.collect(false);
    }
}

Status Trace::State::prepare_for(Context& context, size_t history_zones) {
    had_new_zones = true;
    if (!contexts.empty() && contexts[0].get() == &context) [[likely]]
        return EVT_OK;
    const auto is_it = [&](const ContextRef& known) { return known.get() == &context; };
    const bool known = std::any_of(contexts.begin(), contexts.end(), is_it);
    return known ? EVT_OK : add_context(context, history_zones);
}

[[gnu::noinline]] Status Trace::State::add_context(Context& context, size_t history_zones) {
    EVT_TRY(log.reserve(history_zones));
    if (!keeper.started()) EVT_TRY(keeper.start("gpuevent-trace", *this));
    EVT_TRY(contexts.push_back(ContextRef(&context)));
    keeper.wake();
    return EVT_OK;
}

[[gnu::noinline]] void Trace::State::drop_failed_or_oldest(Zone* failed, size_t limit) {
    Owned<Zone> dropped; // outlives the lock, as it may take its stream with it
    const Lock lock(mutex);
    dropped = failed != nullptr ? zones.withdraw(*failed) : zones.evict_beyond(limit);
}

Status Trace::begin(Handle stream, const char* name, uint64_t& id) {
    std::string_view text;
    EVT_TRY(read_name(name, "zone's name", text));
    StreamUse use;
    EVT_TRY(use.open(stream));
    auto* clock = use.context->attachment<DeviceClock>();
    if (clock == nullptr) return fail_out_of_memory();

    State& state = state_.get();
    Zone* zone = nullptr;
    bool too_many = false;
    {
        const Lock lock(state.mutex);
        EVT_TRY(state.prepare_for(*use.context, history_zones_));
        ZoneName* known = nullptr;
        EVT_TRY(state.log.intern(text, known));
        EVT_TRY(state.zones.open(*known, zone));
        too_many = state.zones.open_count() > in_flight_zones_;
    }
    const Status status = record_start(*zone, use, *clock);
    if (status != EVT_OK || too_many) [[unlikely]] {
        state.drop_failed_or_oldest(status != EVT_OK ? zone : nullptr, in_flight_zones_);
        EVT_TRY(status);
    }
    if (!has_zones_.load()) [[unlikely]]
        has_zones_.store(true);
    id = zone->key;
    zone->enter(Zone::Stage::kRecorded);
    return EVT_OK;
}

Status Trace::end(uint64_t id) {
    State& state = state_.get();
    Zone* zone = nullptr;
    bool due = false;
    {
        Owned<Zone> owned; // outlives the lock, as dropping it may destroy the stream
        const Lock lock(state.mutex);
        EVT_TRY(state.zones.take_open(id, owned));
        zone = owned.get();
        Status status = state.prepare_for(zone->stream.context(), history_zones_);
        if (status == EVT_OK) status = state.zones.add_ending(owned, in_flight_zones_, due);
        if (owned) [[unlikely]] {
            state.zones.count_dropped();
            return status;
        }
    }
    const uint64_t stream_id = zone->label->id.load();
    const Status status = record_stop(*zone);
    zone->enter(status == EVT_OK ? Zone::Stage::kRecorded : Zone::Stage::kFailed);
    if (due) [[unlikely]] {
        const Lock lock(state.mutex);
        state.zones.collect_stream(stream_id);
    }
    return status;
}

void Trace::count(evt_trace_counts& counts) {
    read_log([&](const ZoneLog& log) {
        const ZonesInFlight& zones = state_->zones;
        counts.names = static_cast<uint32_t>(log.names().size());
        counts.open = zones.open_count();
        counts.pending = zones.pending_count();
        counts.finished = log.counted();
        counts.dropped = zones.dropped_count();
        counts.overwritten = log.forgotten();
    });
}

Status Trace::write(const char* path, int64_t timeout_ns) {
    ZonesInFlight& zones = state_->zones;
    const uint64_t ended = read_log([&](const ZoneLog&) { return zones.ended_count(); });
    const Status waited = paced_wait(timeout_ns, WaitStyle::kNeverSpin, nullptr, [&] {
        if (cancelled_.load())
            return fail(EVT_ERROR_CANCELLED, "the trace was destroyed meanwhile");
        return read_log([&](const ZoneLog&) {
            return zones.has_pending_among_first(ended) ? kPending : EVT_OK;
        });
    });
    if (waited != EVT_ERROR_TIMEOUT) EVT_TRY(waited);

    // A copy, so that other threads' zones do not wait for the disk.
    TraceSnapshot snapshot;
    snapshot.label = label_;
    EVT_TRY(read_log([&](const ZoneLog& log) {
        snapshot.dropped = zones.dropped_count();
        snapshot.overwritten = log.forgotten();
        snapshot.unfinished = zones.open_count() + zones.pending_count();
        EVT_TRY(snapshot.zones.reserve(log.size()));
        for (size_t position = 0; position < log.size(); ++position) {
            EVT_TRY(snapshot.zones.push_back(log.at(position)));
        }
        return EVT_OK;
    }));
    return write_trace_json(snapshot, path);
}

Status create_trace(const evt_trace_options& options, Handle& trace) {
    if (options.reserved != 0) return fail(EVT_ERROR_INVALID_ARGUMENT, "`reserved` must be 0");
    if (std::max(options.history_zones, options.in_flight_zones) > EVT_MAX_TRACE_ZONES) {
        return fail(EVT_ERROR_LIMIT, "history_zones and in_flight_zones can each be %d at most",
                    EVT_MAX_TRACE_ZONES);
    }
    std::string_view label = program_invocation_short_name;
    if (options.label != nullptr) EVT_TRY(read_name(options.label, "trace's label", label));
    return trace_table.create(
        trace, options.history_zones != 0 ? options.history_zones : kDefaultHistoryZones,
        options.in_flight_zones != 0 ? options.in_flight_zones : kDefaultInFlightZones, label);
}

} // namespace gpuevent
