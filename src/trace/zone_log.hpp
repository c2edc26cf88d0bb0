#pragma once

#include <cstdint>
#include <string_view>

#include "base/hash_table.hpp"
#include "base/list.hpp"
#include "base/text.hpp"
#include "base/vector.hpp"
#include "core/stream_label.hpp"
#include "trace/duration_histogram.hpp"

namespace gpuevent {

// A zone name and the statistics of all that finished under it. It lasts as long as the trace.
struct ZoneName : Allocated, HashNode<ZoneName>, ListNode<ZoneName> {
    void describe(evt_zone_stats& row) const;

    Name text = {};
    size_t length = 0;
    uint64_t count = 0;
    double total_ms = 0;
    double min_ms = 0;
    double max_ms = 0;
    DurationHistogram histogram;
};

struct FinishedZone {
    void describe(evt_zone& row) const;

    uint64_t number = 0; // among all that finished, from 0
    uint64_t id = 0;
    const ZoneName* name = nullptr;
    Ref<StreamLabel> stream;
    int64_t begin_ns = 0;
    int64_t end_ns = 0;
    double duration_ms = 0;
};

// What a trace has learned: a summary of every finished zone, and the latest ones in a ring.
class ZoneLog : Immovable {
public:
    ~ZoneLog();

    // Takes the ring's address space, so that adding to it cannot fail.
    [[nodiscard]] Status reserve(size_t history_zones);
    [[nodiscard]] Status intern(std::string_view text, ZoneName*& name);

    [[nodiscard]] Status count(ZoneName& name, double duration_ms);
    // Returns the label of the zone that made room, if any: a new zone can often take it over.
    Ref<StreamLabel> remember(FinishedZone zone);

    [[nodiscard]] const List<ZoneName>& names() const { return names_; }
    [[nodiscard]] uint64_t counted() const { return counted_; }
    [[nodiscard]] uint64_t forgotten() const { return counted_ - ring_.size(); }

    // The zones that are still there, oldest first.
    [[nodiscard]] size_t size() const { return ring_.size(); }
    [[nodiscard]] const FinishedZone& at(size_t position) const {
        return ring_[(oldest_ + position) % capacity_];
    }
    // The position of the first whose number is at least this, or the size.
    [[nodiscard]] size_t position_of(uint64_t number) const;

private:
    HashTable<ZoneName> names_by_hash_;
    List<ZoneName> names_;
    Vector<FinishedZone> ring_;
    size_t capacity_ = 0;
    uint64_t counted_ = 0;
    size_t oldest_ = 0; // where in the ring
};

} // namespace gpuevent
