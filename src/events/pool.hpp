#pragma once

// Where markers come from and go to. Idle ones keep their native events, in a cache per thread over
// a pool per context.

#include <cstdint>

#include "events/marker.hpp"

namespace gpuevent {

// An unrecorded marker, from the pool if that has one. It does not check that the context is alive.
[[nodiscard]] Status take_marker(Context& context, uint32_t flags, MarkerHold& marker);
// The same for a new event. It leaves spares in the pool, so that the event's records need not
// create a native event, which can block.
[[nodiscard]] Status take_marker_leaving_spares(Context& context, uint32_t flags,
                                                MarkerHold& marker);

// An unrecorded marker with a native event that has never been used.
[[nodiscard]] Status create_marker(Context& context, uint32_t flags, MarkerHold& marker);
// Takes over `native`, also if it fails.
[[nodiscard]] Status adopt_native_event(Context& context, Native native, uint32_t flags,
                                        Origin origin, MarkerHold& marker);

// For a marker that nothing holds any more. Any call may be the last to let go of one, so this
// never blocks: native events that the pool has no use for are left to destroy_surplus.
void recycle_marker(Marker& marker);
// For calls that may block in the driver. The context must be one that reuses events.
void destroy_surplus(Context& context);

} // namespace gpuevent
