#pragma once

#include "handles/handle.hpp"

namespace gpuevent {

[[nodiscard]] Status record_event(Handle event, Handle stream, bool external);

} // namespace gpuevent
