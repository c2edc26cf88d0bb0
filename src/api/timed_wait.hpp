#pragma once

#include "api/entry.hpp"
#include "trace/trace.hpp"

namespace gpuevent {

// Checks the timeout and waits. If time runs out, the message names the zone that the GPU is in.
template <class Wait>
[[nodiscard]] Status timed_wait(int64_t timeout_ns, Wait wait) {
    EVT_TRY(check_timeout(timeout_ns));
    const Status status = wait();
    return status == EVT_ERROR_TIMEOUT ? explain_timeout(timeout_ns) : status;
}

} // namespace gpuevent
