#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/vector.hpp"
#include "bench/used_streams.hpp"
#include "events/marker.hpp"

namespace gpuevent {

// Where the known streams stood once a run was queued.
class KnownMarks {
public:
    [[nodiscard]] bool empty() const { return marks_.empty(); }
    // Forgets the marks that their streams have reached, and says whether there was one.
    bool drop_reached();
    [[nodiscard]] bool is_busy() const;

private:
    friend class KnownStreams;

    struct Mark {
        Native stream;
        MarkerHold marker;
    };

    Vector<Mark> marks_;
};

// The streams of a context that have a handle, other than the one that a bench times. They get only
// waits and untimed marks, which the driver notes on the host and does not send to the GPU. So a
// stream with no work reaches its mark in the instant that it is released.
//
// A wait breaks the capture of its stream, so each stream is first checked for one. That leaves a
// moment in which another thread could begin a capture, or fork one to that stream. So no stream is
// touched during a capture, or soon after one began or ended.
class KnownStreams {
public:
    // Before a run, and before any gate is closed.
    [[nodiscard]] Status prepare(const StreamUse& timed);
    // Whether no stream may be touched for now, because of captures.
    [[nodiscard]] bool is_paused() const;
    [[nodiscard]] bool empty() const { return count_ == 0; }
    // Makes each stream wait for `release`, so that no work on it can be over too soon to be seen.
    [[nodiscard]] Status hold(const StreamUse& timed, Marker& release) const;
    // After a run. It leaves out the `used` streams, and marks none if it finds itself paused.
    [[nodiscard]] Status mark(const StreamUse& timed, const UsedStreams& used, KnownMarks& marks);
    // With the marks that a closed gate kept from being reached.
    [[nodiscard]] Status note_forked(const KnownMarks& unreached);

private:
    // Counts the streams and looks for captures.
    void survey(const StreamUse& timed);
    Status add_joint_mark(Context& context, KnownMarks& marks) const;

    size_t count_ = 0;
    Native follower_ = nullptr;
    Vector<Native> forked_;             // in the last run
    std::optional<uintptr_t> captured_; // the sum of the streams that were being captured
};

} // namespace gpuevent
