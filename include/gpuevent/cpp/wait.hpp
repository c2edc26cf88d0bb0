// Blocking the host on several events, given as a braced list or as a container.
// SPDX-License-Identifier: MIT
#ifndef GPUEVENT_CPP_WAIT_HPP
#define GPUEVENT_CPP_WAIT_HPP

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <vector>

#include "error.hpp"
#include "refs.hpp"
#include "time.hpp"

namespace gpuevent {
namespace detail {

template <class Events>
std::vector<evt_event> handles_of(const Events& events) {
    std::vector<evt_event> handles;
    handles.reserve(std::size(events));
    for (const auto& event : events) handles.push_back(EventRef(event).handle());
    return handles;
}

} // namespace detail

// The lowest index of a complete event, or nothing if time ran out.
template <class Events = std::initializer_list<EventRef>>
[[nodiscard]] std::optional<std::size_t> synchronize_any_for(const Events& events,
                                                             Timeout timeout) {
    const auto handles = detail::handles_of(events);
    std::size_t index = 0;
    const evt_status status =
        evt_synchronize_any(handles.data(), handles.size(), timeout.ns(), &index);
    if (status == EVT_ERROR_TIMEOUT) return std::nullopt;
    if (status != EVT_OK) detail::throw_last_error(status, index);
    return index;
}

template <class Events = std::initializer_list<EventRef>>
std::size_t synchronize_any(const Events& events) {
    return synchronize_any_for(events, forever).value();
}

// False if time ran out.
template <class Events = std::initializer_list<EventRef>>
[[nodiscard]] bool synchronize_all_for(const Events& events, Timeout timeout) {
    const auto handles = detail::handles_of(events);
    return detail::finished_in_time(
        evt_synchronize_all(handles.data(), handles.size(), timeout.ns()));
}

template <class Events = std::initializer_list<EventRef>>
void synchronize_all(const Events& events) {
    const auto handles = detail::handles_of(events);
    check(evt_synchronize_all(handles.data(), handles.size(), EVT_FOREVER));
}

} // namespace gpuevent

#endif
