// The one exception type, and the step from a status to it.
// SPDX-License-Identifier: MIT
#ifndef GPUEVENT_CPP_ERROR_HPP
#define GPUEVENT_CPP_ERROR_HPP

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

#include "../gpuevent.h"

namespace gpuevent {

class Error : public std::runtime_error {
public:
    Error(evt_status status, const std::string& message, std::int32_t driver_error = 0,
          std::optional<std::size_t> index = std::nullopt)
        : std::runtime_error(std::string(evt_status_name(status)) + ": " + message),
          status_(status),
          driver_error_(driver_error),
          index_(index) {}

    [[nodiscard]] evt_status status() const noexcept { return status_; }

    // The CUresult or cl_int behind the failure, or 0.
    [[nodiscard]] std::int32_t driver_error() const noexcept { return driver_error_; }

    // From synchronize_any: which event failed.
    [[nodiscard]] std::optional<std::size_t> index() const noexcept { return index_; }

private:
    evt_status status_;
    std::int32_t driver_error_;
    std::optional<std::size_t> index_;
};

namespace detail {

// Out of line, so that a call that succeeds pays for one comparison.
[[noreturn, gnu::cold, gnu::noinline]] inline void throw_last_error(evt_status status,
                                                                    std::size_t index = SIZE_MAX) {
    throw Error(status, evt_last_error(), evt_last_driver_error(),
                index == SIZE_MAX ? std::nullopt : std::optional(index));
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_argument(const char* reason) {
    throw Error(EVT_ERROR_INVALID_ARGUMENT, reason);
}

} // namespace detail

// Throws if a call of the C ABI that this thread has just made failed.
inline void check(evt_status status) {
    if (status != EVT_OK) detail::throw_last_error(status);
}

namespace detail {

inline bool finished_in_time(evt_status status) {
    if (status == EVT_ERROR_TIMEOUT) return false;
    check(status);
    return true;
}

} // namespace detail
} // namespace gpuevent

#endif
