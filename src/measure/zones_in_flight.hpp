#pragma once

#include <cstdint>

#include "core/marker.hpp"
#include "measure/device_clock.hpp"
#include "measure/zone_log.hpp"

namespace gpuevent {

// The key is its id.
struct Zone : Allocated, HashNode<Zone>, ListNode<Zone> {
    ZoneName* name = nullptr;
    Ref<StreamLabel> label;
    StreamLink stream; // only while it is open
    DeviceClock* clock = nullptr;
    MarkerHold start;
    MarkerHold stop;
    uint64_t end_number = 0;
};

// A trace's zones from their begin until the GPU has passed their end, when they go to the log.
// Nothing here waits for the GPU.
class ZonesInFlight : Immovable {
public:
    explicit ZonesInFlight(ZoneLog& log) : log_(log) {}
    ~ZonesInFlight();

    // Returns the zone's id. A zone that was evicted for it is handed back.
    uint64_t open(Owned<Zone>& zone, size_t limit);
    [[nodiscard]] Status take_open(uint64_t id, Owned<Zone>& zone);
    // For a zone whose stop has been recorded. Past the limit it is dropped, which is no failure.
    [[nodiscard]] Status add_ended(Owned<Zone> zone, size_t limit);
    void count_dropped() { ++dropped_; }

    // Moves all that have finished to the log. If `only_well_placed`, a zone whose device has no
    // fresh anchor waits for one.
    void collect(bool only_well_placed);

    [[nodiscard]] uint64_t open_count() const { return open_by_age_.size(); }
    [[nodiscard]] uint64_t pending_count() const { return pending_; }
    [[nodiscard]] uint64_t dropped_count() const { return dropped_; }
    // For telling when all the zones that had ended at some point have finished.
    [[nodiscard]] uint64_t ended_count() const { return ended_; }
    [[nodiscard]] bool has_pending_among_first(uint64_t ended_count);

private:
    // One stream's ended zones, which finish in order. The key is the stream's id.
    struct Queue : Allocated, HashNode<Queue> {
        List<Zone> zones;
    };

    void collect_queue(Queue& queue, bool only_well_placed);
    Status finish(Zone& zone);

    ZoneLog& log_;
    HashTable<Zone> open_by_id_;
    List<Zone> open_by_age_;
    HashTable<Queue> queues_;
    uint64_t last_id_ = 0;
    uint64_t last_evicted_id_ = 0;
    uint64_t ended_ = 0;
    uint64_t pending_ = 0;
    uint64_t dropped_ = 0;
    int64_t found_full_at_ = 0;
};

} // namespace gpuevent
