#pragma once

// Asking an event about its record.

#include <cstdint>

#include "events/event_slot.hpp"

namespace gpuevent {

// The record that was current at one moment, whatever happens to the event afterwards.
struct HeldRecord {
    EventView event;
    Phase phase = Phase::kUnrecorded;
    MarkerHold marker; // may be null unless the phase is pending or captured
};

[[nodiscard]] Status hold_record(Handle event, HeldRecord& record);
// Refuses a record that can be neither waited for nor timed.
[[nodiscard]] Status check_runs(const HeldRecord& record);
// Also refuses an event without timing. On success there is a marker.
[[nodiscard]] Status hold_timed_record(Handle event, HeldRecord& record);

// A look at an event's record that writes nothing, so it scales to any thread count. What it saw
// counts only once is_current has confirmed it.
struct SeenRecord {
    // Fails for a bad handle, and for an event with no marker.
    [[nodiscard]] bool read(Handle handle) {
        if (!event.find_ours(handle) || event.marker() == nullptr) [[unlikely]]
            return false;
        state = marker().word.load();
        return true;
    }
    [[nodiscard]] Marker& marker() const { return *event.marker(); }
    [[nodiscard]] bool is_current() const { return event.still_has(marker(), state); }
    [[nodiscard]] bool is_complete() const {
        return Marker::phase_of(state) == Phase::kComplete && is_current();
    }

    EventView event;
    uint64_t state = 0;
};

[[nodiscard]] inline bool is_known_complete(Handle event) {
    SeenRecord seen;
    return seen.read(event) && seen.is_complete();
}

// `state` comes in as pending.
[[nodiscard]] Status query_event(Handle event, int32_t& state);
[[nodiscard]] Status elapsed_ms(Handle start, Handle end, double& ms);

EVT_FAILS Status fail_not_ready();

} // namespace gpuevent
