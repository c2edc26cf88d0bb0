#include "trace/zone_log.hpp"

#include <algorithm>
#include <functional>
#include <ranges>

#include "base/time.hpp"

namespace gpuevent {

void ZoneName::describe(evt_zone_stats& row) const {
    const auto at_rank = [this](uint64_t rank) {
        return std::clamp(histogram.at_rank(rank) / kMillisecond, min_ms, max_ms);
    };
    row.count = count;
    row.total_ms = total_ms;
    row.min_ms = min_ms;
    row.max_ms = max_ms;
    row.median_ms = (at_rank((count + 1) / 2) + at_rank(count / 2 + 1)) / 2;
    row.p99_ms = at_rank(count - count / 100);
    copy_text(row.name, text);
}

void FinishedZone::describe(evt_zone& row) const {
    row.id = id;
    row.stream_id = stream->id.load();
    row.begin_ns = begin_ns;
    row.end_ns = end_ns;
    row.duration_ms = duration_ms;
    copy_text(row.name, name->text);
    stream->copy_name(row.stream_name);
}

ZoneLog::~ZoneLog() {
    while (const ZoneName* name = names_.pop_front()) delete name;
}

Status ZoneLog::reserve(size_t history_zones) {
    capacity_ = history_zones;
    return ring_.reserve(history_zones);
}

Status ZoneLog::intern(std::string_view text, ZoneName*& name) {
    const uint64_t hash = std::hash<std::string_view>()(text);
    name = names_by_hash_.find(hash, [&](const ZoneName& known) {
        return std::string_view(known.text, known.length) == text;
    });
    if (name != nullptr) return EVT_OK;
    if (names_.size() == EVT_MAX_TRACE_NAMES) {
        return fail(
            EVT_ERROR_LIMIT,
            "the trace has %d distinct names, which is the limit; keep counters and ids out "
            "of zone names",
            EVT_MAX_TRACE_NAMES);
    }
    name = new ZoneName;
    if (name == nullptr) return fail_out_of_memory();
    name->key = hash;
    name->length = text.size();
    copy_text(name->text, text);
    names_by_hash_.insert(*name);
    names_.push_back(*name);
    return EVT_OK;
}

Status ZoneLog::count(ZoneName& name, double duration_ms) {
    EVT_TRY(name.histogram.add(to_ns(duration_ms)));
    name.min_ms = name.count == 0 ? duration_ms : std::min(name.min_ms, duration_ms);
    name.max_ms = std::max(name.max_ms, duration_ms);
    name.total_ms += duration_ms;
    ++name.count;
    ++counted_;
    return EVT_OK;
}

Ref<StreamLabel> ZoneLog::remember(FinishedZone zone) {
    if (ring_.size() < capacity_) {
        (void)ring_.push_back(std::move(zone)); // the room is reserved
        return {};
    }
    Ref<StreamLabel> freed = std::move(ring_[oldest_].stream);
    ring_[oldest_] = std::move(zone);
    if (++oldest_ == capacity_) oldest_ = 0;
    return freed;
}

size_t ZoneLog::position_of(uint64_t number) const {
    const auto positions = std::views::iota(size_t{0}, size());
    const auto is_earlier = [&](size_t position) { return at(position).number < number; };
    return static_cast<size_t>(std::ranges::partition_point(positions, is_earlier) -
                               positions.begin());
}

} // namespace gpuevent
