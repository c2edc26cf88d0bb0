#pragma once

// An event is one word: its generation, its flags, and the marker that it points at and holds.

#include <cstdint>

#include "core/pace_history.hpp"
#include "events/marker.hpp"
#include "handles/handle.hpp"

namespace gpuevent {

// The flags that a native event is made with.
inline constexpr uint32_t kNativeFlags = EVT_BLOCKING_SYNC | EVT_DISABLE_TIMING | EVT_INTERPROCESS;

struct alignas(32) EventSlot : HandleSlot {
    PaceHistory pace;
};

extern constinit Slab<EventSlot, EVT_MAX_HANDLES> event_slots;

// Gives the event the hold on `marker`, which may be null.
[[nodiscard]] Status begin_event(uint32_t flags, bool shared, MarkerHold marker, Handle& event);
// Ends the handle, and gives back the event's hold on its marker, if it had one in this process.
[[nodiscard]] Status end_event(Handle event, MarkerHold& marker);

// Whether some call has seen the current record complete. This reads the event's word and nothing
// else, so it needs no hold and scales to any number of threads. False for a bad handle.
[[nodiscard]] bool is_known_complete(Handle event);

// An event as it was at one moment, with a hold on the marker that it had then.
class HeldEvent : Immovable {
public:
    [[nodiscard]] Status hold(Handle event);

    // Each of these fails, changing nothing, if the event has changed since it was held.
    // Points the event at `fresh`. On success, `marker` is null and so is `fresh`.
    [[nodiscard]] bool try_point_at(MarkerHold& fresh);
    // Marks the event shared, which its marker must be already.
    [[nodiscard]] bool try_share();
    // Lets is_known_complete answer from now on, if the marker is complete.
    void note_if_complete();

    [[nodiscard]] bool is_shared() const;
    [[nodiscard]] uint32_t flags() const;
    [[nodiscard]] uint32_t native_flags() const { return flags() & kNativeFlags; }
    [[nodiscard]] PaceHistory& pace() const { return slot_->pace; }
    // Null until the event has a context.
    [[nodiscard]] Context* context() const { return marker ? &marker->owner() : nullptr; }

    MarkerHold marker;

private:
    [[nodiscard]] bool try_store(uint64_t word);

    EventSlot* slot_ = nullptr;
    uint64_t word_ = 0;
};

} // namespace gpuevent
