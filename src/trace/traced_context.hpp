#pragma once

#include <cstdint>

#include "trace/collected.hpp"
#include "trace/traced_stream.hpp"
#include "trace/zone_clock.hpp"

namespace gpuevent {

// The zones in flight in one context, on streams and in graphs, from the inbox to the journal. Only
// the collector uses it, and it makes no driver call that waits for the GPU or for another thread.
class TracedContext : public Allocated, Immovable {
public:
    TracedContext(Context& context, ClockSource source, Collected& collected);
    // Gives back the zones that have ended. Those that are open must have ended first.
    ~TracedContext();

    [[nodiscard]] Context& context() const { return *context_; }

    void add_begin(Zone& zone);
    void add_end(Zone& zone);

    // Asks how far the GPU has got. What it learns is dated by the round's begin, when the inbox
    // was taken. If the context has failed, that is its status, and `call_began_ns` is when the
    // call that found it began. Call `fail` next.
    [[nodiscard]] Status poll(int64_t round_began_ns, int64_t& call_began_ns);
    void fail(Status failure, int64_t met_at_ns);
    // Of the zones that the GPU has not passed, finds any that ended later than `newest`.
    void find_newer_unreached(Zone*& newest) const;
    void drop_unreached(Zone& zone);

    // Moves what has finished to the journal. Unless `hurry` is set, it leaves that for later while
    // an anchor is on its way, and then returns false.
    bool finish_zones(bool hurry, bool wants_replays);
    void list_unfinished(bool wants_replays);

    // Zones on streams that have ended, and that the GPU has not passed.
    [[nodiscard]] uint64_t unreached() const { return unreached_; }
    // UINT64_MAX if no zone is pending.
    [[nodiscard]] uint64_t oldest_pending_end() const;
    // Whether the GPU has yet to pass a stamp, or a zone waits for its place on the clock.
    [[nodiscard]] bool is_busy() const;
    [[nodiscard]] bool has_unplaced_begins() const;
    [[nodiscard]] bool has_graphs() const;
    [[nodiscard]] int64_t replayed_at_ns() const { return replayed_at_ns_; }
    [[nodiscard]] bool can_fault() const {
        return failure_ == EVT_OK && context_->marks() != nullptr;
    }
    [[nodiscard]] bool can_be_forgotten() const;
    [[nodiscard]] int64_t uncertainty_ns() const;

private:
    class Replays;

    ZoneClock& stamp_clock() { return source_ == ClockSource::kMarks ? mark_clock_ : event_clock_; }
    Status poll_stream(TracedStream& stream, int64_t now_ns);
    Status lasting_failure();
    void drop(Zone& zone, Status why);
    void drop_those_that_met_fault();
    void finish(Zone& zone);
    void place_begins();
    [[nodiscard]] ZoneRecord record_of_unfinished(const Zone& zone) const;
    void forget_empty_streams();

    const ContextRef context_;
    const ClockSource source_; // of the stamps on streams; graphs always have marks
    Collected& collected_;
    ZoneClock event_clock_;
    ZoneClock mark_clock_;
    Status failure_ = EVT_OK;

    HashTable<TracedStream> streams_by_id_;
    List<TracedStream> streams_;
    uint64_t unreached_ = 0;
    bool has_inexact_begins_ = false;
    List<Entry> met_fault_; // their ends failed before we knew of the fault
    List<Entry> passed_;    // they have their durations, and wait for their places on the clock

    GraphZones* graphs_ = nullptr;
    int64_t replays_read_at_ns_;
    int64_t replayed_at_ns_ = 0; // when a replay was last seen in progress
};

} // namespace gpuevent
