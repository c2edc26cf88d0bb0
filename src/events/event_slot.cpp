#include "events/event_slot.hpp"

namespace gpuevent {

constinit Slab<EventSlot, EVT_MAX_HANDLES> event_slots;

Status EventView::load_and_hold(Handle handle, MarkerHold& hold) {
    hold = {};
    for (;;) {
        EVT_TRY(load(handle));
        if (marker() == nullptr) break;
        const uint64_t state = marker()->word.load();
        if (is_unchanged() && try_join(state, Marker::kOneHold)) break;
    }
    hold = MarkerHold::adopt(marker());
    return EVT_OK;
}

[[gnu::noinline]] void EventView::back_out(Marker& marker, uint64_t joined, uint64_t user) {
    // With another sequence number, the marker was recycled and what we added is gone already.
    uint64_t state = marker.word.load();
    while (generation_of(state) == generation_of(joined)) {
        if (marker.word.compare_exchange_weak(state, state - user)) {
            return marker.recycle_if_unused(state - user);
        }
    }
}

} // namespace gpuevent
