#pragma once

#include <cstdint>

#include "handles/handle.hpp"

namespace gpuevent {

// Waits for the work that the stream has now. Later work cannot lengthen the wait, and the stream
// may be destroyed meanwhile.
[[nodiscard]] Status synchronize_stream(Handle stream, int64_t timeout_ns);

} // namespace gpuevent
