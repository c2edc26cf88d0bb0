#pragma once

// Asking an event about its record.

#include <cstdint>

#include "core/event_slot.hpp"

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

// Whether the record was seen complete before. It writes nothing, so it scales to any thread count.
[[nodiscard]] inline bool is_known_complete(Handle event) {
    EventView view;
    if (!view.find(event) || is_inherited(view.slot()) || view.marker() == nullptr) return false;
    const Marker& marker = *view.marker();
    const uint64_t state = marker.word.load();
    return Marker::phase_of(state) == Phase::kComplete && view.still_has(marker, state);
}

[[nodiscard]] Status query_event(Handle event, int32_t& state);
[[nodiscard]] Status elapsed_ms(Handle start, Handle end, double& ms);

EVT_FAILS Status fail_not_ready();

} // namespace gpuevent
