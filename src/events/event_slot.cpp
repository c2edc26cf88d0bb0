#include "events/event_slot.hpp"

namespace gpuevent {

constinit Slab<EventSlot, EVT_MAX_HANDLES> event_slots;

namespace {

// The low half of an event's word, above kLive.
constexpr uint64_t kShared = 1 << 1;
constexpr unsigned kNativeFlagsShift = 2;
constexpr uint64_t kSpin = 1 << 5;
constexpr uint64_t kKnownComplete = 1 << 6;
constexpr unsigned kMarkerShift = 7; // the marker's index plus one, or 0
constexpr uint64_t kMarkerBits = 0xFFFFFF80;

uint64_t bits_of(const Marker* marker) {
    return marker != nullptr ? (uint64_t{marker->index()} + 1) << kMarkerShift : 0;
}

Marker* marker_in(uint64_t word) {
    const auto number = static_cast<uint32_t>((word & kMarkerBits) >> kMarkerShift);
    return number != 0 ? &marker_slots.at(number - 1) : nullptr;
}

EventSlot* slot_of(Handle event) {
    return event.is(Kind::kEvent) ? event_slots.find(event.index()) : nullptr;
}

} // namespace

Status begin_event(uint32_t flags, bool shared, MarkerHold marker, Handle& event) {
    uint32_t index = 0;
    EVT_TRY(event_slots.take(index));
    EventSlot& slot = event_slots.at(index);
    slot.pace.store(0, std::memory_order_relaxed);
    const uint64_t bits = (flags & kNativeFlags) << kNativeFlagsShift |
                          ((flags & EVT_SPIN_SYNC) != 0 ? kSpin : 0) | (shared ? kShared : 0);
    event = slot.begin_life(Kind::kEvent, index, bits | bits_of(marker.leak()));
    return EVT_OK;
}

Status end_event(Handle event, MarkerHold& marker) {
    EventSlot* slot = slot_of(event);
    if (slot == nullptr) [[unlikely]]
        return fail_invalid_handle(event, Kind::kEvent);
    uint64_t word = slot->word.load();
    do {
        if (!names_live_slot(event, word)) [[unlikely]]
            return fail_invalid_handle(event, Kind::kEvent);
    } while (!slot->word.compare_exchange_weak(word, word_after(event)));
    if (slot->is_inherited()) [[unlikely]]
        return EVT_OK;
    marker = MarkerHold::adopt(marker_in(word));
    if (!is_worn_out_after(event)) [[likely]]
        event_slots.give(event.index());
    return EVT_OK;
}

bool is_known_complete(Handle event) {
    const EventSlot* slot = slot_of(event);
    if (slot == nullptr) [[unlikely]]
        return false;
    const uint64_t word = slot->word.load();
    return names_live_slot(event, word) && (word & kKnownComplete) != 0 && !slot->is_inherited();
}

Status HeldEvent::hold(Handle event) {
    slot_ = slot_of(event);
    if (slot_ == nullptr) [[unlikely]]
        return fail_invalid_handle(event, Kind::kEvent);
    for (;;) {
        marker = {};
        word_ = slot_->word.load();
        if (!names_live_slot(event, word_)) [[unlikely]]
            return fail_invalid_handle(event, Kind::kEvent);
        if (slot_->is_inherited()) [[unlikely]]
            return fail_inherited(Kind::kEvent);
        Marker* current = marker_in(word_);
        if (current == nullptr) return EVT_OK;
        // Between the load and the hold, the event may have moved on and the marker been put to
        // another use. If the event points at it still, it is the right one.
        if (!current->try_retain()) [[unlikely]]
            continue;
        marker = MarkerHold::adopt(current);
        if (slot_->word.load() == word_) [[likely]]
            return EVT_OK;
    }
}

bool HeldEvent::try_store(uint64_t word) {
    uint64_t expected = word_;
    if (!slot_->word.compare_exchange_strong(expected, word)) return false;
    word_ = word;
    return true;
}

bool HeldEvent::try_point_at(MarkerHold& fresh) {
    assert(!is_shared() || !marker); // a shared event keeps its native event
    const uint64_t kept = word_ & ~(kMarkerBits | kKnownComplete);
    const Marker& next = *non_null(fresh.get());
    if (!try_store(kept | bits_of(&next) | (next.is_shared() ? kShared : 0))) return false;
    fresh.leak();
    if (marker) marker.leak()->release(2); // the event's hold and ours
    return true;
}

bool HeldEvent::try_share() {
    assert(marker->is_shared());
    return try_store((word_ & ~kKnownComplete) | kShared);
}

void HeldEvent::note_if_complete() {
    // If this fails, the event has a newer record, or has been shared.
    if (marker && marker->phase() == Phase::kComplete) (void)try_store(word_ | kKnownComplete);
}

bool HeldEvent::is_shared() const { return (word_ & kShared) != 0; }

uint32_t HeldEvent::flags() const {
    return ((word_ >> kNativeFlagsShift) & kNativeFlags) |
           ((word_ & kSpin) != 0 ? EVT_SPIN_SYNC : 0);
}

} // namespace gpuevent
