#pragma once

// An event is one word: its generation, its flags and which marker it points at. This file has the
// lock-free ways to get from a handle to that marker; docs/architecture.md says why they are safe.

#include <cstdint>

#include "core/pace_history.hpp"
#include "events/marker.hpp"
#include "handles/handle.hpp"

namespace gpuevent {

struct alignas(32) EventSlot : SlotHeader {
    PaceHistory pace;
};

extern constinit Slab<EventSlot, EVT_MAX_HANDLES> event_slots;

inline constexpr uint32_t kNativeFlags = EVT_BLOCKING_SYNC | EVT_DISABLE_TIMING | EVT_INTERPROCESS;

// An event as it was at one moment.
class EventView {
public:
    static constexpr uint64_t kShared = 1 << 1;

    static uint64_t bits_of_flags(uint32_t flags) {
        return (flags & kNativeFlags) << kFlagsShift | ((flags & EVT_SPIN_SYNC) != 0 ? kSpin : 0);
    }
    static uint64_t bits_of_marker(const Marker* marker) {
        return marker != nullptr ? (uint64_t{marker->index} + 1) << kMarkerShift : 0;
    }

    // Whether the handle is live, here or in the process that this one was forked from.
    [[nodiscard]] bool find(Handle handle) {
        if (!handle.is(Kind::kEvent)) [[unlikely]]
            return false;
        slot_ = event_slots.find(handle.index());
        if (slot_ == nullptr) [[unlikely]]
            return false;
        word_ = slot_->word.load();
        if (!names_live_slot(handle, word_)) [[unlikely]]
            return false;
        const uint32_t number = static_cast<uint32_t>(word_) >> kMarkerShift;
        marker_ = nullptr;
        if (number != 0) [[likely]]
            marker_ = &marker_slots.at(number - 1);
        return true;
    }

    // For the quick paths, which leave it to the slow ones to say what is wrong.
    [[nodiscard]] bool find_ours(Handle handle) { return find(handle) && !is_inherited(*slot_); }

    [[nodiscard]] Status load(Handle handle) {
        if (!find(handle)) [[unlikely]]
            return fail_invalid_handle(handle, Kind::kEvent);
        return is_inherited(*slot_) ? fail_inherited(Kind::kEvent) : EVT_OK;
    }

    // Also holds the marker, if there is one.
    [[nodiscard]] Status load_and_hold(Handle handle, MarkerHold& hold);

    // Adds a hold or the recording bit to the marker, which was in `state` before the event was
    // seen unchanged. Fails, with nothing added, if either has changed since.
    [[nodiscard]] bool try_join(uint64_t state, uint64_t user) const {
        Marker& current = *marker();
        const uint64_t joined = Marker::joined_by(state, user);
        if (current.is_biased_to_another(this_thread())) [[unlikely]]
            current.end_bias();
        if (!current.word.compare_exchange_strong(state, joined)) [[unlikely]]
            return false;
        if (still_has(current, joined)) [[likely]]
            return true;
        back_out(current, joined, user);
        return false;
    }

    [[nodiscard]] bool is_unchanged() const { return slot_->word.load() == word_; }
    [[nodiscard]] bool still_has(const Marker& current, uint64_t state) const {
        return is_unchanged() && current.has_sequence_of(state);
    }

    // Each fails if the event has changed since it was loaded. `fresh` is attached already; the
    // caller detaches the marker that it replaces.
    [[nodiscard]] bool try_point_at(const Marker& fresh, uint64_t more_bits = 0) const {
        return try_store((word_ & ~kMarkerBits) | bits_of_marker(&fresh) | more_bits);
    }
    [[nodiscard]] bool try_share() const { return try_store(word_ | kShared); }
    [[nodiscard]] bool try_end() const { return try_store(ended_word()); }

    [[nodiscard]] uint64_t ended_word() const {
        return word_of_generation(generation_of(word_) + 1);
    }
    [[nodiscard]] uint64_t word() const { return word_; }
    [[nodiscard]] EventSlot& slot() const { return *slot_; }
    [[nodiscard]] bool is_shared() const { return (word_ & kShared) != 0; }
    [[nodiscard]] bool is_timed() const { return (native_flags() & EVT_DISABLE_TIMING) == 0; }
    [[nodiscard]] uint32_t native_flags() const { return (word_ >> kFlagsShift) & kNativeFlags; }
    [[nodiscard]] uint32_t flags() const {
        return native_flags() | ((word_ & kSpin) != 0 ? EVT_SPIN_SYNC : 0);
    }
    [[nodiscard]] Marker* marker() const { return marker_; }

private:
    static constexpr unsigned kFlagsShift = 2;
    static constexpr uint64_t kSpin = 1 << 5;
    static constexpr unsigned kMarkerShift = 7;
    static constexpr uint64_t kMarkerBits = 0xFFFFFF80;

    static void back_out(Marker& marker, uint64_t joined, uint64_t user);

    [[nodiscard]] bool try_store(uint64_t word) const {
        uint64_t expected = word_;
        return slot_->word.compare_exchange_strong(expected, word);
    }

    EventSlot* slot_ = nullptr;
    uint64_t word_ = 0;
    Marker* marker_ = nullptr;
};

} // namespace gpuevent
