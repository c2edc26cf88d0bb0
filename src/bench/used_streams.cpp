#include "bench/used_streams.hpp"

#include <algorithm>
#include <iterator>

#include "events/ordering.hpp"
#include "events/record.hpp"

namespace gpuevent {

Marker* UsedStreams::latest_on(Native stream) const {
    for (size_t index = marks_.size(); index-- > 0;) {
        if (marks_[index].stream == stream) return marks_[index].marker.get();
    }
    return nullptr;
}

Status UsedStreams::add(const StreamUse& stream, Marker& release) {
    Mark mark{.stream = stream.native, .marker = {}, .previous = latest_on(stream.native)};
    if (mark.previous == nullptr) EVT_TRY(wait_for_marker(stream, release));
    const bool is_timed = marks_.size() < kMostTimedMarks;
    if (!is_timed) mark.previous = nullptr;
    EVT_TRY(mark_stream(stream, is_timed ? EVT_DEFAULT : EVT_DISABLE_TIMING, mark.marker));
    return marks_.push_back(std::move(mark));
}

bool UsedStreams::is_busy() const {
    return std::any_of(std::make_reverse_iterator(marks_.end()),
                       std::make_reverse_iterator(marks_.begin()),
                       [](const Mark& mark) { return mark.marker->poll() == kPending; });
}

bool UsedStreams::has_finished(double ms) const {
    return std::ranges::any_of(marks_, [&](const Mark& mark) {
        double between_ms = 0;
        return mark.previous != nullptr && mark.marker->poll() == EVT_OK &&
               elapsed_between(*mark.previous, *mark.marker, between_ms) == EVT_OK &&
               between_ms > ms;
    });
}

} // namespace gpuevent
