#pragma once

#include <atomic>
#include <cstdint>

#include "core/backend.hpp"
#include "core/slab.hpp"
#include "core/stream.hpp"
#include "core/thread_state.hpp"

namespace gpuevent {

enum class Phase : uint8_t { kUnrecorded, kPending, kComplete, kCaptured };

// A native event and what we know of its record. An event handle points at one marker; waits and
// watches hold it, so that recording the event again makes the event move on to another.
//
// Its word has a sequence number on top, which changes with each record in place and each reuse.
// The marker is reused once it is neither attached, held nor being recorded.
struct alignas(kCacheLine) Marker : SlotHeader {
    static constexpr uint64_t kPhaseBits = 3;
    static constexpr uint64_t kAttached = 1 << 2;  // an event handle points here
    static constexpr uint64_t kRecording = 1 << 3; // a record in place is under way
    static constexpr uint64_t kUnpooled = 1 << 4;  // its native event dies with it
    static constexpr uint64_t kShared = 1 << 5;    // others can record it, so nothing is cached
    static constexpr uint64_t kBorrowed = 1 << 6;
    static constexpr uint64_t kRevoked = 1 << 7; // borrowed, and the handle was destroyed
    static constexpr uint64_t kOneHold = 1 << 8;
    static constexpr uint64_t kHoldBits = 0xFFFFFF00;
    static constexpr uint64_t kUserBits = kHoldBits | kAttached | kRecording;
    static constexpr uint64_t kOneSequence = word_of_generation(1);
    static constexpr int64_t kNoTimestamp = INT64_MIN;

    static constexpr Phase phase_of(uint64_t state) {
        return static_cast<Phase>(state & kPhaseBits);
    }
    static constexpr uint64_t with_phase(uint64_t state, Phase phase) {
        return (state & ~kPhaseBits) | static_cast<uint64_t>(phase);
    }

    [[nodiscard]] Context& owner() const { return *context.load(std::memory_order_acquire); }
    [[nodiscard]] Native event() const { return native.load(std::memory_order_acquire); }

    // A hold, for Ref.
    void retain() { word.fetch_add(kOneHold); }
    void release() { recycle_if_unused(word.fetch_sub(kOneHold) - kOneHold); }
    // After the event's slot has stopped pointing here.
    void detach(ThreadState* thread);
    void recycle_if_unused(uint64_t state) {
        if ((state & kUserBits) == 0) recycle(this_thread(), state);
    }
    void recycle(ThreadState* thread, uint64_t state);

    // The rest is for whoever holds the marker or is recording it.

    // EVT_OK if the record is complete, else kPending.
    [[nodiscard]] Status poll();
    // Unless the marker has been recorded again since it was in `state`.
    void remember_complete(uint64_t state);
    void set_phase(Phase phase, uint64_t more_bits = 0);
    // Notes where the record just made stands among others.
    void place(ThreadState& thread, const StreamTarget& stream);
    // Returns once no thread is using the borrowed native event, and none will.
    void revoke();

    std::atomic<Native> native;
    std::atomic<Context*> context;
    // Records of one lane complete in order. The lane is 0 until we make a record. For a captured
    // one, these are the stream's handle and the capture's id.
    std::atomic<uint64_t> lane;
    std::atomic<uint64_t> order;
    std::atomic<int64_t> timestamp_ns; // if captured: the serial of the thread that did it
    uint32_t index;
    std::atomic<uint16_t> borrowers; // threads that are using a borrowed native event
    uint8_t flags;
};

static_assert(sizeof(Marker) == kCacheLine);

using MarkerHold = Ref<Marker>;

// Room for a marker per event and per watch, and for the pools.
inline constexpr uint32_t kMaxMarkers = 2 * EVT_MAX_HANDLES - 4096;
extern constinit Slab<Marker, kMaxMarkers> marker_slots;

// Permission to touch a held marker's native event, which may be borrowed.
class NativeUse : Immovable {
public:
    explicit NativeUse(Marker& marker);
    ~NativeUse();
    [[nodiscard]] Status status() const;

private:
    Marker& marker_;
    bool borrowed_;
};

// Each gives an unrecorded marker with one hold, but for take_marker: that one has `first_user`,
// comes from the pool if it can, and does not check that the context is alive.
[[nodiscard]] Status take_marker(ThreadState& thread, Context& context, uint32_t flags,
                                 uint64_t first_user, Marker*& marker);
[[nodiscard]] Status make_unpooled_marker(Context& context, uint32_t flags, uint64_t bits,
                                          MarkerHold& marker);
// Takes over `native`, also if it fails.
[[nodiscard]] Status adopt_native_event(Context& context, Native native, uint32_t flags,
                                        uint64_t bits, MarkerHold& marker);

// Destroys the native event and frees the slot. No reader may be able to see it.
void discard_marker(ThreadState* thread, Marker& marker, bool borrowed);

// Records a marker that no other thread can see yet. May give kCapturing.
[[nodiscard]] Status record_private_marker(ThreadState& thread, const StreamTarget& stream,
                                           Marker& marker);
// Gives up the only hold on such a marker, without an atomic operation.
inline void recycle_private_marker(MarkerHold hold) {
    Marker& marker = *hold.leak();
    marker.recycle(this_thread(), marker.word.load());
}
// Marks the stream's work so far. May give kCapturing.
[[nodiscard]] Status try_mark_stream(const StreamUse& stream, uint32_t flags, MarkerHold& marker);
// The same, but a capture is a failure.
[[nodiscard]] Status mark_stream(const StreamUse& stream, uint32_t flags, MarkerHold& marker);
// A record that becomes an edge of the graph that the stream is being captured into.
[[nodiscard]] Status record_in_capture(const StreamUse& stream, Marker& marker);

// For held markers that are recorded and timed. May give kPending.
[[nodiscard]] Status elapsed_between(Marker& start, Marker& end, double& ms);

EVT_FAILS Status fail_not_recorded();
EVT_FAILS Status fail_event_captured();

} // namespace gpuevent
