#include "trace/traced_stream.hpp"

#include <algorithm>

namespace gpuevent {

void TracedStream::add_begin(Zone& zone) {
    zone.stream = this;
    begun_.push_back(zone.begin_entry);
}

void TracedStream::add_end(Zone& zone) {
    assert(zone.stream == this && zone.begin.is_placed() && zone.end.is_placed());
    ended_.push_back(zone.end_entry);
    zone.has_ended = true;
}

void TracedStream::remove(Zone& zone) {
    assert(zone.stream == this);
    begun_.remove(zone.begin_entry);
    if (std::exchange(zone.has_ended, false)) ended_.remove(zone.end_entry);
}

void TracedStream::pass(Zone& zone, List<Entry>& passed) {
    // A zone that began earlier and is still here ends later, so it is around this one.
    if (const Entry* outer = zone.begin_entry.list_previous) {
        outer->zone->nested_ns += std::max<int64_t>(zone.duration_ns, 0);
    }
    remove(zone);
    passed.push_back(zone.end_entry);
}

Status TracedStream::poll_ends(List<Entry>& passed, bool& has_moved) {
    while (const Entry* entry = ended_.front()) {
        Zone& zone = *entry->zone;
        const Status status = zone.begin.time_until(zone.end, zone.duration_ns);
        if (status != EVT_OK) return status == kPending ? EVT_OK : status;
        pass(zone, passed);
        has_moved = true;
    }
    return EVT_OK;
}

// An end is appended after it is placed, so another thread's later one may get to the inbox first.
bool TracedStream::has_finished_out_of_turn(Zone& zone) const {
    return zone.has_ended && zone.end_thread != non_null(ended_.front())->zone->end_thread &&
           zone.begin.time_until(zone.end, zone.duration_ns) == EVT_OK;
}

// A begin is appended before it is placed, so the GPU may pass it before another thread's earlier
// one. But a thread places each before it appends its next. So if a thread's begin is still queued,
// all from its next one on are too, and the search ends there.
Status TracedStream::poll_begins(int64_t now_ns, bool& has_moved, Zone*& finished) {
    queued_threads_.clear();
    for (const Entry* entry = begun_.front(); entry != nullptr; entry = entry->list_next) {
        Zone& zone = *entry->zone;
        if (std::ranges::count(queued_threads_, zone.begin_thread) > 0) break;
        if (zone.state == EVT_PROGRESS_QUEUED && zone.begin.is_placed()) {
            const Status status = zone.begin.poll();
            if (status == kPending) {
                if (queued_threads_.push_back(zone.begin_thread) != EVT_OK) break;
                continue;
            }
            EVT_TRY(status);
            zone.state = EVT_PROGRESS_RUNNING;
            zone.begin_ns = now_ns;
            has_moved = true;
        }
        if (has_finished_out_of_turn(zone)) finished = &zone;
    }
    return EVT_OK;
}

Status TracedStream::poll(int64_t now_ns, List<Entry>& passed) {
    bool has_moved = false;
    watch_.begin_poll();
    EVT_TRY(poll_ends(passed, has_moved));
    for (;;) {
        bool has_begun_any = false;
        Zone* finished = nullptr;
        EVT_TRY(poll_begins(now_ns, has_begun_any, finished));
        if (!has_begun_any && finished == nullptr) break;
        has_moved = true;
        // The GPU moves on meanwhile. With the ends asked last, no finished zone is left as
        // running.
        EVT_TRY(poll_ends(passed, has_moved));
        if (finished == nullptr) break;
        if (finished->has_ended) pass(*finished, passed);
    }
    watch_.end_poll(now_ns, has_moved);
    return EVT_OK;
}

bool TracedStream::has_stamps_ahead() const {
    for (const Entry* entry = begun_.front(); entry != nullptr; entry = entry->list_next) {
        const Zone& zone = *entry->zone;
        const bool is_queued = zone.state == EVT_PROGRESS_QUEUED && zone.begin.is_placed();
        if (is_queued || zone.end.is_placed()) return true;
    }
    return false;
}

void TracedStream::judge_after_fault(int64_t met_at_ns) {
    if (!watch_.saw_fault(met_at_ns) && has_stamps_ahead()) forget_states();
}

void TracedStream::forget_states() {
    for (const Entry* entry = begun_.front(); entry != nullptr; entry = entry->list_next) {
        entry->zone->state = EVT_PROGRESS_UNKNOWN;
    }
}

} // namespace gpuevent
