#pragma once

// Marking a point in a stream's work, for an event or for the library's own use.

#include <cstdint>

#include "events/marker.hpp"
#include "handles/handle.hpp"

namespace gpuevent {

[[nodiscard]] Status record_event(Handle event, Handle stream, bool external);
[[nodiscard]] Status record_event_in_context(Handle event, Handle context);

// Marks the stream's work so far. A stream that is being captured is a failure.
[[nodiscard]] Status mark_stream(const StreamUse& stream, uint32_t flags, MarkerHold& marker);
// The same, but in a capture the marker becomes an edge of the graph. It belongs to `owner`.
[[nodiscard]] Status mark_stream_or_capture(const StreamUse& stream, Context& owner, uint32_t flags,
                                            MarkerHold& marker);

} // namespace gpuevent
