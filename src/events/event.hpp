#pragma once

// The life of an event: making it, sharing it and ending it.

#include <cstdint>

#include "events/event_slot.hpp"

namespace gpuevent {

[[nodiscard]] Status create_event(Handle context, uint32_t flags, Handle& event);
[[nodiscard]] Status wrap_event(Handle context, Native native, uint32_t flags, Handle& event);
[[nodiscard]] Status destroy_event(Handle event);

// Makes the event keep one native event from now on, and holds that. An event with no context yet
// takes `fallback`, or without one the default context.
[[nodiscard]] Status share_event(Handle event, Context* fallback, MarkerHold& marker);

[[nodiscard]] Status lend_event(Handle event, Native& native);
[[nodiscard]] Status export_event(Handle event, uint8_t* bytes);
[[nodiscard]] Status import_event(Handle context, const uint8_t* bytes, Handle& event);

} // namespace gpuevent
