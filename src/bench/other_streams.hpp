#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/vector.hpp"
#include "events/marker.hpp"

namespace gpuevent {

// Points that follow one run's work on the other streams.
class StreamMarks {
public:
    [[nodiscard]] bool empty() const { return marks_.empty(); }
    // Forgets the marks that their streams have reached, and says whether there was one.
    bool drop_reached();
    [[nodiscard]] bool is_busy() const;

private:
    friend class OtherStreams;

    struct Mark {
        Native stream;
        MarkerHold marker;
    };

    Vector<Mark> marks_;
};

// The streams of a context besides the one that a bench times: the known ones, which have a handle,
// and those that the caller names during a run. They get only queries, waits and untimed marks,
// which the driver notes on the host and does not send to the GPU. So a stream with no work reaches
// its mark in the instant that it is released.
//
// A wait breaks the capture of its stream, so each stream is first checked for one. That leaves a
// moment in which another thread could begin a capture, or fork one to that stream. So no stream is
// touched during a capture, or soon after one began or ended.
class OtherStreams {
public:
    // Before a run, while the timed stream is idle.
    [[nodiscard]] Status prepare(const StreamUse& timed);
    // If so, the default stream is left alone in this run. A wait or a mark on it would put every
    // blocking stream behind work that may never end.
    [[nodiscard]] bool default_was_busy() const { return default_was_busy_; }
    // Makes each known stream wait for `release`, so that no work is over too soon to be seen.
    [[nodiscard]] Status hold(const StreamUse& timed, Marker& release) const;
    // During a run: holds and marks one stream, which may be gone by the run's end.
    [[nodiscard]] Status add(const StreamUse& named, Marker& release, StreamMarks& marks);
    // After a run: marks each known stream.
    [[nodiscard]] Status mark(const StreamUse& timed, StreamMarks& marks);

    // Without a gate, short work would be over before all were marked, so these two take the place
    // of `mark`. The default stream cannot be asked, as it is busy while any blocking one is.
    [[nodiscard]] Status mark_default(const StreamUse& timed, StreamMarks& marks);
    [[nodiscard]] bool stays_busy_until(const StreamUse& timed, int64_t time);
    // Those that are asked last may have finished by then, so they take turns at coming first.
    void ask_next_part_first();
    [[nodiscard]] bool has_parts_left() const { return first_asked_.value_or(count_) < count_; }

    [[nodiscard]] bool empty() const { return count_ == 0; }
    // Whether captures keep it from touching them.
    [[nodiscard]] bool skips_streams() const { return !empty() && is_paused(); }
    // With the marks that a closed gate kept from being reached.
    [[nodiscard]] Status note_forked(const StreamMarks& unreached);

private:
    // Counts the streams and looks for captures.
    void survey(const StreamUse& timed);
    [[nodiscard]] bool is_paused() const;
    [[nodiscard]] bool must_leave(const StreamUse& stream) const;
    static Status mark_one(const StreamUse& stream, StreamMarks& marks);
    Status add_joint_mark(Context& context, StreamMarks& marks) const;

    size_t count_ = 0;
    bool knows_default_ = false;
    bool default_was_busy_ = false;
    std::optional<size_t> first_asked_; // once they have been asked
    Native follower_ = nullptr;
    Vector<Native> maybe_forked_;       // those that were in the last run, or are named in this one
    std::optional<uintptr_t> captured_; // the sum of the streams that were being captured
};

} // namespace gpuevent
