#pragma once

// Waiting for events.

#include <cstdint>
#include <span>

#include "handles/handle.hpp"

namespace gpuevent {

[[nodiscard]] Status synchronize_event(Handle event, int64_t timeout_ns);
// Sets `index` only if one event is the cause of the outcome.
[[nodiscard]] Status synchronize_any(std::span<const evt_event> events, int64_t timeout_ns,
                                     size_t& index);
[[nodiscard]] Status synchronize_all(std::span<const evt_event> events, int64_t timeout_ns);

} // namespace gpuevent
