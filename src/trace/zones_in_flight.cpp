#include "trace/zones_in_flight.hpp"

#include <algorithm>
#include <cinttypes>

namespace gpuevent {
namespace {

// Collecting in batches saves asking about a zone that has only just been queued.
constexpr uint64_t kEndsPerCollection = 32;
// As many as a full launch queue holds.
constexpr size_t kMostSpareZones = 512;
// Below this, drift is too small to be worth placing a zone's end on its own.
constexpr double kLongZoneMs = 1;

} // namespace

ZonesInFlight::~ZonesInFlight() {
    while (const Zone* zone = open_by_age_.pop_front()) delete zone;
    discard_spares();
    queues_.for_each([](Queue& queue) {
        while (const Zone* zone = queue.zones.pop_front()) delete zone;
        delete &queue;
    });
}

Status ZonesInFlight::open(ZoneName& name, Zone*& zone) {
    zone = spare_.empty() ? new Zone : spare_.pop_back();
    if (zone == nullptr) return fail_out_of_memory();
    zone->enter(Zone::Stage::kRecording);
    zone->name = &name;
    zone->key = ++last_id_;
    open_by_id_.insert(*zone);
    open_by_age_.push_back(*zone);
    return EVT_OK;
}

Owned<Zone> ZonesInFlight::withdraw(Zone& zone) {
    open_by_id_.remove(zone);
    open_by_age_.remove(zone);
    return Owned<Zone>(&zone);
}

Owned<Zone> ZonesInFlight::evict_beyond(size_t limit) {
    Zone* oldest = open_by_age_.size() > limit ? open_by_age_.front() : nullptr;
    while (oldest != nullptr && oldest->is(Zone::Stage::kRecording)) oldest = oldest->list_next;
    if (oldest == nullptr) return {};
    last_evicted_id_ = std::max(last_evicted_id_, oldest->key);
    ++dropped_;
    return withdraw(*oldest);
}

Status ZonesInFlight::take_open(uint64_t id, Owned<Zone>& zone) {
    if (Zone* found = open_by_id_.find(id); found != nullptr && found->is(Zone::Stage::kRecorded))
        [[likely]] {
        zone = withdraw(*found);
        return EVT_OK;
    }
    if (id != 0 && id <= last_evicted_id_) {
        return fail(EVT_ERROR_CANCELLED,
                    "zone %" PRIu64
                    " is gone: too many were open, so the oldest were evicted; end every zone, or "
                    "raise in_flight_zones",
                    id);
    }
    return fail(EVT_ERROR_INVALID_ARGUMENT,
                "zone %" PRIu64 " is not open in this trace; end each zone once", id);
}

// If the GPU is stuck, it is not asked about every stream for every zone.
[[gnu::noinline]] void ZonesInFlight::make_room(uint64_t stream_id, size_t limit) {
    if (now_ns() - found_full_at_ >= kMillisecond) {
        collect(false);
        if (pending_ >= limit) found_full_at_ = now_ns();
    } else if (Queue* queue = queues_.find(stream_id)) {
        collect_queue(*queue, false);
    }
}

Status ZonesInFlight::add_ending(Owned<Zone>& zone, size_t limit, bool& due) {
    const uint64_t stream_id = zone->label->id.load();
    if (pending_ >= limit) [[unlikely]] {
        make_room(stream_id, limit);
        if (pending_ >= limit) return EVT_OK;
    }
    Queue* queue = queues_.find(stream_id);
    if (queue == nullptr) [[unlikely]] {
        queue = new Queue;
        if (queue == nullptr) return fail_out_of_memory();
        queue->key = stream_id;
        queues_.insert(*queue);
    }
    zone->enter(Zone::Stage::kRecording);
    zone->end_number = ended_++;
    ++pending_;
    queue->zones.push_back(*zone.release());
    due = queue->zones.size() % kEndsPerCollection == 0;
    return EVT_OK;
}

void ZonesInFlight::collect_stream(uint64_t stream_id) {
    if (Queue* queue = queues_.find(stream_id)) collect_queue(*queue, true);
}

void ZonesInFlight::discard_spares() {
    while (const Zone* zone = spare_.pop_front()) delete zone;
}

[[gnu::noinline]] void ZonesInFlight::collect(bool only_well_placed) {
    queues_.for_each([&](Queue& queue) {
        // Only a query makes the driver notice a fault, after which no zone would ever finish.
        const Zone* first = queue.zones.front();
        if (first != nullptr && first->is(Zone::Stage::kRecorded)) (void)first->stop->poll();
        collect_queue(queue, only_well_placed);
        if (!queue.zones.empty()) return;
        queues_.remove(queue);
        delete &queue;
    });
}

[[gnu::noinline, gnu::flatten]] void ZonesInFlight::collect_queue(Queue& queue,
                                                                  bool only_well_placed) {
    Zone* next = queue.zones.front();
    if (next == nullptr || (only_well_placed && !next->clock->is_fresh())) return;
    List<Zone> unwanted;
    while (next != nullptr) next = finish_from(*next, queue, unwanted);
    // Only now, with the clock's lock let go, since this may call the driver.
    while (const Zone* zone = unwanted.pop_front()) delete zone;
}

// Stops at a zone that is pending, or at one that has another clock, which it returns.
Zone* ZonesInFlight::finish_from(Zone& first, Queue& queue, List<Zone>& unwanted) {
    DeviceClock* clock = first.clock;
    const DeviceClock::Reading reading(*clock);
    Zone* next = &first;
    while (next != nullptr && next->clock == clock) {
        Zone& zone = *std::exchange(next, next->list_next);
        // Its thread may have lost the CPU, which must not keep the others' zones waiting.
        if (zone.is(Zone::Stage::kRecording)) continue;
        const Status status =
            zone.is(Zone::Stage::kRecorded) ? finish(zone, reading) : EVT_ERROR_CANCELLED;
        if (status == kPending) return nullptr;
        if (status != EVT_OK) ++dropped_;
        --pending_;
        queue.zones.remove(zone);
        const bool keep = spare_.size() < kMostSpareZones && zone.start->owner().reuses_events();
        if (keep) zone.start = zone.stop = {};
        (keep ? spare_ : unwanted).push_back(zone);
    }
    return next;
}

Status ZonesInFlight::finish(Zone& zone, const DeviceClock::Reading& clock) {
    double ms = 0;
    EVT_TRY(elapsed_between(*zone.start, *zone.stop, ms));
    ms = std::max(ms, 0.0);
    EVT_TRY(log_.count(*zone.name, ms));

    // A zone that cannot be placed in time is still in the summary.
    int64_t begin = 0;
    if (clock.time_of(*zone.start, begin) != EVT_OK) return EVT_OK;
    int64_t end = 0;
    if (ms < kLongZoneMs || clock.time_of(*zone.stop, end) != EVT_OK) end = begin + to_ns(ms);
    zone.label = log_.remember({log_.counted() - 1, zone.key, zone.name, std::move(zone.label),
                                begin, std::max(begin, end), ms});
    return EVT_OK;
}

bool ZonesInFlight::has_pending_among_first(uint64_t ended_count) {
    bool found = false;
    queues_.for_each([&](const Queue& queue) {
        found = found || (!queue.zones.empty() && queue.zones.front()->end_number < ended_count);
    });
    return found;
}

} // namespace gpuevent
