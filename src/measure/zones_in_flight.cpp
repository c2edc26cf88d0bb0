#include "measure/zones_in_flight.hpp"

#include <algorithm>
#include <cinttypes>

namespace gpuevent {
namespace {

// Collecting in batches saves asking about a zone that has only just been queued.
constexpr uint64_t kEndsPerCollection = 16;
// Below this, drift is too small to be worth placing a zone's end on its own.
constexpr double kLongZoneMs = 1;

} // namespace

ZonesInFlight::~ZonesInFlight() {
    while (const Zone* zone = open_by_age_.pop_front()) delete zone;
    queues_.for_each([](Queue& queue) {
        while (const Zone* zone = queue.zones.pop_front()) delete zone;
        delete &queue;
    });
}

uint64_t ZonesInFlight::open(Owned<Zone>& zone, size_t limit) {
    Zone& opened = *zone.release();
    if (open_by_age_.size() >= limit) {
        zone.reset(open_by_age_.pop_front());
        open_by_id_.remove(*zone);
        last_evicted_id_ = zone->key;
        ++dropped_;
    }
    opened.key = ++last_id_;
    open_by_id_.insert(opened);
    open_by_age_.push_back(opened);
    return opened.key;
}

Status ZonesInFlight::take_open(uint64_t id, Owned<Zone>& zone) {
    zone.reset(open_by_id_.find(id));
    if (zone) {
        open_by_id_.remove(*zone);
        open_by_age_.remove(*zone);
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

Status ZonesInFlight::add_ended(Owned<Zone> zone, size_t limit) {
    // If the GPU is stuck, it is not asked about every stream for every zone.
    if (pending_ >= limit && now_ns() - found_full_at_ >= kMillisecond) {
        collect(false);
        if (pending_ >= limit) found_full_at_ = now_ns();
    }
    Queue* queue = queues_.find(zone->label->id.load());
    if (queue != nullptr && pending_ >= limit) collect_queue(*queue, false);
    if (pending_ >= limit) {
        ++dropped_;
        return EVT_OK;
    }
    if (queue == nullptr) {
        queue = new Queue;
        if (queue == nullptr) {
            ++dropped_;
            return fail_out_of_memory();
        }
        queue->key = zone->label->id.load();
        queues_.insert(*queue);
    }
    zone->end_number = ended_++;
    ++pending_;
    queue->zones.push_back(*zone.release());
    if (queue->zones.size() % kEndsPerCollection == 0) collect_queue(*queue, true);
    return EVT_OK;
}

[[gnu::noinline]] void ZonesInFlight::collect(bool only_well_placed) {
    queues_.for_each([&](Queue& queue) {
        // Only a query makes the driver notice a fault, after which no zone would ever finish.
        if (!queue.zones.empty()) (void)queue.zones.front()->stop->poll();
        collect_queue(queue, only_well_placed);
        if (!queue.zones.empty()) return;
        queues_.remove(queue);
        delete &queue;
    });
}

[[gnu::noinline, gnu::flatten]] void ZonesInFlight::collect_queue(Queue& queue,
                                                                  bool only_well_placed) {
    if (queue.zones.empty() || (only_well_placed && !queue.zones.front()->clock->is_fresh()))
        return;
    while (Zone* zone = queue.zones.front()) {
        const Status status = finish(*zone);
        if (status == kPending) return;
        if (status != EVT_OK) ++dropped_;
        --pending_;
        recycle_private_marker(std::move(zone->start));
        recycle_private_marker(std::move(zone->stop));
        delete queue.zones.pop_front();
    }
}

Status ZonesInFlight::finish(Zone& zone) {
    double ms = 0;
    EVT_TRY(elapsed_between(*zone.start, *zone.stop, ms));
    ms = std::max(ms, 0.0);
    EVT_TRY(log_.count(*zone.name, ms));

    // A zone that cannot be placed in time is still in the summary.
    int64_t begin = 0;
    if (zone.clock->time_of(*zone.start, begin) != EVT_OK) return EVT_OK;
    int64_t end = 0;
    if (ms < kLongZoneMs || zone.clock->time_of(*zone.stop, end) != EVT_OK) end = begin + to_ns(ms);
    log_.remember({zone.key, zone.name, std::move(zone.label), begin, std::max(begin, end), ms});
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
