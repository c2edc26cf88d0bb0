#pragma once

#include "base/vector.hpp"
#include "events/marker.hpp"

namespace gpuevent {

// The other streams that the caller says one run uses. Each is held until the whole run is queued,
// and has timed marks around the caller's work. They need not have a handle before or after that.
class UsedStreams {
public:
    // Marks the stream, and the first time also makes it wait for `release`.
    [[nodiscard]] Status add(const StreamUse& stream, Marker& release);

    [[nodiscard]] bool empty() const { return marks_.empty(); }
    [[nodiscard]] bool contains(Native stream) const { return latest_on(stream) != nullptr; }
    // Whether a stream has not reached its last mark.
    [[nodiscard]] bool is_busy() const;
    // Whether more than `ms` of work has finished between two marks.
    [[nodiscard]] bool has_finished(double ms) const;

private:
    // A held stream queues about 1,000 entries, and the work needs most of them. An untimed mark
    // takes none, and still shows work that outlasts the sample.
    static constexpr size_t kMostTimedMarks = 128;

    struct Mark {
        Native stream;
        MarkerHold marker;
        Marker* previous; // on that stream, if this one is timed
    };

    [[nodiscard]] Marker* latest_on(Native stream) const;

    Vector<Mark> marks_;
};

} // namespace gpuevent
