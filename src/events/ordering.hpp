#pragma once

// Making streams wait on the device.

#include <cstdint>
#include <span>

#include "events/marker.hpp"
#include "handles/handle.hpp"

namespace gpuevent {

[[nodiscard]] Status wait_for_marker(const StreamUse& stream, Marker& marker,
                                     InCapture mode = InCapture::kRefuse);
[[nodiscard]] Status wait_for_event(Handle stream, Handle event, uint32_t flags);
[[nodiscard]] Status wait_for_streams(std::span<const evt_stream> waiters,
                                      std::span<const evt_stream> sources);

} // namespace gpuevent
