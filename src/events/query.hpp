#pragma once

// Asking an event about its record.

#include <cstdint>

#include "events/event_slot.hpp"

namespace gpuevent {

// The record that was current at one moment, whatever happens to the event afterwards.
class HeldRecord : public HeldEvent {
public:
    [[nodiscard]] Status hold(Handle event);
    // Also refuses a record that can be neither waited for nor timed.
    [[nodiscard]] Status hold_for_waiting(Handle event);

    [[nodiscard]] Status check_timed() const;
    [[nodiscard]] Status check_runs() const;

    // There is a marker unless this is kUnrecorded, or the event is shared and has no context yet.
    Phase phase = Phase::kUnrecorded;
};

// `state` comes in as pending.
[[nodiscard]] Status query_event(Handle event, int32_t& state);
[[nodiscard]] Status elapsed_ms(Handle start, Handle end, double& ms);

EVT_FAILS Status fail_not_ready();

} // namespace gpuevent
