#include "trace/pending_zones.hpp"

#include <algorithm>

namespace gpuevent {
namespace {

// Collecting in batches saves asking about a zone that has only just been queued.
constexpr uint64_t kEndsPerCollection = 32;
// More streams than that, so that collecting keeps up however many there are.
constexpr size_t kQueuesPerCollection = 40;
// Below this, drift is too small to be worth placing a zone's begin on its own.
constexpr double kLongZoneMs = 1;

} // namespace

ZoneRecord progress_of(const Zone& zone) {
    ZoneRecord record{zone.facts, EVT_PROGRESS_UNKNOWN, zone.facts.queued_ns};
    // An event that was passed long ago reads as complete after a fault too, but its neighbours do
    // not, so it would be blamed for theirs.
    if (zone.dial == Dial::kEvents && zone.context->health != EVT_OK) return record;
    const Status status = zone.start.poll();
    if (status == kPending) record.state = EVT_PROGRESS_QUEUED;
    int64_t begin = 0;
    ZoneClock& clock = zone.context->clock(zone.dial);
    if (status == EVT_OK && clock.time_of(zone.start, zone.facts.queued_ns, begin) == EVT_OK) {
        record.state = EVT_PROGRESS_RUNNING;
        record.begin_ns = std::max(begin, zone.facts.queued_ns);
    }
    return record;
}

PendingZones::~PendingZones() {
    while (Queue* queue = turns_.pop_front()) {
        while (const Zone* zone = queue->zones.pop_front()) delete zone;
        delete queue;
    }
}

// If the GPU is stuck, it is not asked about every stream for every zone.
[[gnu::noinline]] void PendingZones::make_room(uint64_t stream_id) {
    if (now_ns() - found_full_at_ >= kMillisecond) {
        collect();
        if (count_ >= limit_) found_full_at_ = now_ns();
    } else if (Queue* queue = by_stream_.find(stream_id)) {
        collect_queue(*queue);
    }
}

Status PendingZones::add(Owned<Zone> zone) {
    const uint64_t stream_id = zone->facts.stream->id();
    if (count_ >= limit_) [[unlikely]] {
        make_room(stream_id);
        if (count_ >= limit_) {
            drop(std::move(zone), EVT_ERROR_LIMIT);
            return EVT_OK;
        }
    }
    Queue* queue = by_stream_.find(stream_id);
    if (queue == nullptr) {
        queue = new Queue;
        if (queue == nullptr) {
            drop(std::move(zone), EVT_ERROR_OUT_OF_MEMORY);
            return fail_out_of_memory();
        }
        queue->key = stream_id;
        by_stream_.insert(*queue);
        turns_.push_back(*queue);
    }
    zone->end_number = ever_added_++;
    ++count_;
    queue->zones.push_back(*zone.release());
    if (ever_added_ % kEndsPerCollection == 0) collect_some();
    return EVT_OK;
}

[[gnu::noinline]] void PendingZones::drop(Owned<Zone> zone, Status why) {
    log_.add_dropped();
    --zone->context->stream_zones;
    if (why != EVT_ERROR_DEVICE_FAULT || !zone->start.is_placed() || casualties_.size() >= limit_) {
        return;
    }
    ZoneRecord record{zone->facts, EVT_PROGRESS_UNKNOWN, zone->facts.queued_ns};
    if (zone->dial == Dial::kMarks) record = progress_of(*zone);
    (void)casualties_.push_back(std::move(record));
}

// A zone whose clock is stale waits for the keeper, which has an anchor taken first.
[[gnu::noinline]] void PendingZones::collect_some() {
    for (size_t left = std::min(turns_.size(), kQueuesPerCollection); left > 0; --left) {
        const Zone& first = *turns_.front()->zones.front();
        if (!first.context->clock(first.dial).is_fresh()) return;
        collect_queue(*turns_.front());
    }
}

void PendingZones::collect() {
    for (size_t left = turns_.size(); left > 0; --left) collect_queue(*turns_.front());
}

[[gnu::noinline, gnu::flatten]] void PendingZones::collect_queue(Queue& queue) {
    while (Zone* zone = queue.zones.front()) {
        Status status = finish(*zone);
        if (status == kPending && zone->context->health != EVT_OK) status = zone->context->health;
        if (status == kPending) break;
        Owned<Zone> done(queue.zones.pop_front());
        --count_;
        if (status == EVT_OK) {
            --done->context->stream_zones;
        } else {
            drop(std::move(done), status);
        }
    }
    turns_.remove(queue);
    if (!queue.zones.empty()) {
        turns_.push_back(queue);
        return;
    }
    by_stream_.remove(queue);
    delete &queue;
}

Status PendingZones::finish(Zone& zone) {
    double ms = 0;
    EVT_TRY(zone.start.time_until(zone.stop, ms));
    ZoneClock& clock = zone.context->clock(zone.dial);
    const int64_t queued = zone.facts.queued_ns;
    int64_t end = 0;
    EVT_TRY(clock.time_of(zone.stop, queued, end));
    int64_t begin = end - to_ns(std::max(ms, 0.0));
    if (ms >= kLongZoneMs) EVT_TRY(clock.time_of(zone.start, queued, begin));
    log_.add_finished(std::move(zone.facts), begin, end, ms);
    return EVT_OK;
}

bool PendingZones::has_any_of_first(uint64_t added) const {
    for (const Queue* queue = turns_.front(); queue != nullptr; queue = queue->list_next) {
        if (queue->zones.front()->end_number < added) return true;
    }
    return false;
}

Status PendingZones::list_unfinished(int64_t queued_before, Vector<ZoneRecord>& zones) const {
    for (const ZoneRecord& casualty : casualties_) EVT_TRY(zones.push_back(casualty));
    for (const Queue* queue = turns_.front(); queue != nullptr; queue = queue->list_next) {
        for (const Zone* zone = queue->zones.front(); zone != nullptr; zone = zone->list_next) {
            // One that has finished since the last collection must not be blamed for a stall.
            if (zone->facts.queued_ns >= queued_before || zone->stop.poll() == EVT_OK) continue;
            EVT_TRY(zones.push_back(progress_of(*zone)));
        }
    }
    return EVT_OK;
}

} // namespace gpuevent
