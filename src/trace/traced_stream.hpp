#pragma once

#include <cstdint>

#include "base/hash_table.hpp"
#include "base/vector.hpp"
#include "trace/fault_watch.hpp"
#include "trace/zone.hpp"

namespace gpuevent {

class TracedContext;

// The zones in flight on one stream, and how far the GPU has got with them. The key is the stream's
// id. Only the collector uses it.
class TracedStream : public Allocated,
                     public HashNode<TracedStream>,
                     public ListNode<TracedStream> {
public:
    explicit TracedStream(TracedContext* owner) : context(owner) {}

    void add_begin(Zone& zone);
    // For a zone whose end stamp is placed.
    void add_end(Zone& zone);
    // For a zone that is given up.
    void remove(Zone& zone);

    // Moves the ends of the zones that the GPU has passed to `passed`, with their durations, and
    // notes which of the others are running. `now_ns` is read before the call.
    [[nodiscard]] Status poll(int64_t now_ns, List<Entry>& passed);
    // After a fault, events no longer say how far the GPU got. This keeps the states of the last
    // poll if they must still hold, and otherwise makes them all unknown.
    void judge_after_fault(int64_t met_at_ns);
    void forget_states();

    [[nodiscard]] const List<Entry>& begun() const { return begun_; }
    [[nodiscard]] const List<Entry>& ended() const { return ended_; }
    [[nodiscard]] bool has_moved() const { return !watch_.stood_still(); }
    // Whether the GPU has yet to pass any stamp that is placed.
    [[nodiscard]] bool has_stamps_ahead() const;

    TracedContext* const context;

private:
    void pass(Zone& zone, List<Entry>& passed);
    Status poll_ends(List<Entry>& passed, bool& has_moved);
    Status poll_begins(int64_t now_ns, bool& has_moved, Zone*& finished);
    bool has_finished_out_of_turn(Zone& zone) const;

    // In the inbox's order, which is the stream's only for the stamps of any one thread.
    List<Entry> begun_; // every zone, in the order of the begins
    List<Entry> ended_; // those that have ended, in the order of the ends
    FaultWatch watch_;
    Vector<pthread_t> queued_threads_; // poll_begins' own, kept for its memory
};

} // namespace gpuevent
