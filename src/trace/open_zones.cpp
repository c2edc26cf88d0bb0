#include "trace/open_zones.hpp"

#include <algorithm>
#include <cinttypes>

#include "base/job.hpp"

namespace gpuevent {
namespace {

constexpr int64_t kDisposalPatience = 10 * kMillisecond;

struct StreamDisposal final : Job {
    void perform() override { streams.clear(); }
    Vector<StreamLink> streams;
};

} // namespace

// Destroying a trace must not wait for the driver. If no job can be had, that is the lesser harm.
OpenZones::~OpenZones() {
    Ref<StreamDisposal> disposal;
    while (const Owned<Zone> zone{by_age_.pop_front()}) {
        if (!zone->stream.context().has_driver_lock() || !zone->stream.outlives_handle()) continue;
        if (!disposal) disposal = Ref<StreamDisposal>(new StreamDisposal);
        if (disposal) (void)disposal->streams.push_back(std::move(zone->stream));
    }
    if (disposal && disposal->start() == EVT_OK) disposal->wait_until(now_ns() + kDisposalPatience);
}

Owned<Zone> OpenZones::add(Owned<Zone> zone, size_t limit) {
    zone->key = zone->facts.id;
    by_id_.insert(*zone);
    by_age_.push_back(*zone.release());
    if (by_age_.size() <= limit) [[likely]]
        return {};
    Zone* oldest = by_age_.front();
    while (oldest->is_ending) oldest = oldest->list_next; // the new one is not
    last_evicted_id_ = std::max(last_evicted_id_, oldest->key);
    return remove(*oldest);
}

Status OpenZones::start_ending(uint64_t id, Zone*& zone) {
    zone = by_id_.find(id);
    if (zone != nullptr && !std::exchange(zone->is_ending, true)) [[likely]]
        return EVT_OK;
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

Owned<Zone> OpenZones::remove(Zone& zone) {
    by_id_.remove(zone);
    by_age_.remove(zone);
    return Owned<Zone>(&zone);
}

} // namespace gpuevent
