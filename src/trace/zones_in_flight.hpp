#pragma once

#include <atomic>
#include <cstdint>

#include "clock/device_clock.hpp"
#include "events/marker.hpp"
#include "trace/zone_log.hpp"

namespace gpuevent {

// The key is its id. A finished one is used again, with its markers and label if they suit.
struct Zone : Allocated, HashNode<Zone>, ListNode<Zone> {
    // A record may block, so it is made without the trace's lock, and meanwhile others leave the
    // zone alone.
    enum class Stage : uint8_t { kRecording, kRecorded, kFailed };

    [[nodiscard]] bool is(Stage wanted) const { return stage.load() == wanted; }
    void enter(Stage next) { stage.store(next, std::memory_order_release); }

    std::atomic<Stage> stage{Stage::kRecording};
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

    // Gives a zone whose start is to be recorded.
    [[nodiscard]] Status open(ZoneName& name, Zone*& zone);
    // Each hands back a zone, or none, to be destroyed without the lock.
    [[nodiscard]] Owned<Zone> withdraw(Zone& zone);
    [[nodiscard]] Owned<Zone> evict_beyond(size_t limit);
    [[nodiscard]] Status take_open(uint64_t id, Owned<Zone>& zone);

    // Takes over a zone whose stop is to be recorded. Past the limit it leaves it to be dropped,
    // which is no failure. `due` says that enough have gathered for collect_stream.
    [[nodiscard]] Status add_ending(Owned<Zone>& zone, size_t limit, bool& due);
    void count_dropped() { ++dropped_; }

    // Moves all that have finished to the log. If `only_well_placed`, a zone whose device has no
    // fresh anchor waits for one.
    void collect(bool only_well_placed);
    void collect_stream(uint64_t stream_id);
    void discard_spares();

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

    void make_room(uint64_t stream_id, size_t limit);
    void collect_queue(Queue& queue, bool only_well_placed);
    Zone* finish_from(Zone& first, Queue& queue, List<Zone>& unwanted);
    Status finish(Zone& zone, const DeviceClock::Reading& clock);

    ZoneLog& log_;
    HashTable<Zone> open_by_id_;
    List<Zone> open_by_age_;
    HashTable<Queue> queues_;
    List<Zone> spare_;
    uint64_t last_id_ = 0;
    uint64_t last_evicted_id_ = 0;
    uint64_t ended_ = 0;
    uint64_t pending_ = 0;
    uint64_t dropped_ = 0;
    int64_t found_full_at_ = 0;
};

} // namespace gpuevent
