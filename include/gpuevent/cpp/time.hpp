// Between std::chrono and the nanoseconds of the C ABI.
// SPDX-License-Identifier: MIT
#ifndef GPUEVENT_CPP_TIME_HPP
#define GPUEVENT_CPP_TIME_HPP

#include <chrono>
#include <cstdint>

#include "error.hpp"

namespace gpuevent {

using Milliseconds = std::chrono::duration<double, std::milli>;

namespace detail {

// Rounds away from zero and saturates, where duration_cast would truncate and overflow.
template <class Rep, class Period>
constexpr std::int64_t saturated_ns(std::chrono::duration<Rep, Period> duration) {
    const long double ns = std::chrono::duration<long double, std::nano>(duration).count();
    if (ns >= static_cast<long double>(INT64_MAX)) return INT64_MAX;
    if (ns <= static_cast<long double>(INT64_MIN)) return INT64_MIN;
    if (__builtin_isnan(ns)) refuse_argument("a duration is not a number");
    const auto whole = static_cast<std::int64_t>(ns);
    if (static_cast<long double>(whole) == ns) return whole;
    return ns > 0 ? whole + 1 : whole - 1;
}

} // namespace detail

// Any duration as a time limit. As in the standard library, one that is not positive polls.
// One too long for 64 bits of nanoseconds means no limit.
class Timeout {
public:
    template <class Rep, class Period>
    constexpr Timeout(std::chrono::duration<Rep, Period> duration)
        : ns_(detail::saturated_ns(duration)) {}

    // As the C ABI takes it.
    [[nodiscard]] constexpr std::int64_t ns() const noexcept {
        if (ns_ == INT64_MAX) return EVT_FOREVER;
        return ns_ < 0 ? 0 : ns_;
    }

private:
    std::int64_t ns_;
};

inline constexpr Timeout forever = std::chrono::nanoseconds::max();

} // namespace gpuevent

#endif
