#pragma once

#include <cstdint>

#include "trace/open_zones.hpp"

namespace gpuevent {

// How far the GPU has got with a zone on a running stream. It leaves out the age.
ZoneRecord progress_of(const Zone& zone);

// The zones on running streams that have ended, until the GPU has passed their ends and they go to
// the log. Nothing here blocks.
class PendingZones : Immovable {
public:
    PendingZones(ZoneLog& log, size_t limit) : log_(log), limit_(limit) {}
    ~PendingZones();

    // Past the limit the zone is dropped, which is no failure. Now and then this collects some.
    [[nodiscard]] Status add(Owned<Zone> zone);
    // Counts it as dropped. If a fault is why, it is also kept for list_unfinished.
    void drop(Owned<Zone> zone, Status why);
    void collect();

    [[nodiscard]] uint64_t count() const { return count_; }
    // For telling when all the zones that had ended at some point have finished.
    [[nodiscard]] uint64_t ever_added() const { return ever_added_; }
    [[nodiscard]] bool has_any_of_first(uint64_t added) const;
    [[nodiscard]] bool has_casualties() const { return !casualties_.empty(); }

    // Adds those that the host began before that time, without their ages.
    [[nodiscard]] Status list_unfinished(int64_t queued_before, Vector<ZoneRecord>& zones) const;

private:
    // One stream's zones, which finish in order. The key is the stream's id.
    struct Queue : Allocated, HashNode<Queue>, ListNode<Queue> {
        List<Zone> zones;
    };

    void make_room(uint64_t stream_id);
    void collect_some();
    void collect_queue(Queue& queue);
    Status finish(Zone& zone);

    ZoneLog& log_;
    const size_t limit_;
    HashTable<Queue> by_stream_;
    List<Queue> turns_; // the one that has gone longest without a look is first
    Vector<ZoneRecord> casualties_;
    uint64_t count_ = 0;
    uint64_t ever_added_ = 0;
    int64_t found_full_at_ = 0;
};

} // namespace gpuevent
