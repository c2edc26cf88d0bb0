#pragma once

#include <atomic>
#include <cstdint>

#include "backends/backend.hpp"
#include "core/stream.hpp"
#include "core/thread_state.hpp"
#include "handles/slab.hpp"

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
    static constexpr uint16_t kNoBias = 0;
    static constexpr uint16_t kBiasEnding = UINT16_MAX;

    static constexpr Phase phase_of(uint64_t state) {
        return static_cast<Phase>(state & kPhaseBits);
    }
    static constexpr uint64_t with_phase(uint64_t state, Phase phase) {
        return (state & ~kPhaseBits) | static_cast<uint64_t>(phase);
    }

    // `user` is a hold or the recording bit.
    static constexpr uint64_t joined_by(uint64_t state, uint64_t user) {
        return state + user + (user == kRecording ? kOneSequence : 0);
    }

    [[nodiscard]] bool has_sequence_of(uint64_t state) const {
        return generation_of(word.load() ^ state) == 0;
    }
    [[nodiscard]] Context& owner() const { return *context.load(std::memory_order_acquire); }
    [[nodiscard]] Native event() const { return native.load(std::memory_order_acquire); }

    // A hold, for Ref.
    void retain() { word.fetch_add(kOneHold); }
    void release() { recycle_if_unused(word.fetch_sub(kOneHold) - kOneHold); }

    // A marker that a busy thread records is biased to it: that thread then begins and ends its
    // records with plain stores. So whoever is neither holding nor recording the marker ends
    // another's bias, between reading the word and the compare-exchange that changes it.
    [[nodiscard]] bool is_biased_to_another(const ThreadState* thread) const {
        const uint16_t number = bias.load();
        return number != kNoBias && (thread == nullptr || number != thread->number);
    }
    void end_bias();
    // Only during a record that was begun, and will be ended, by an atomic operation.
    void offer_bias(const ThreadState& thread);
    [[nodiscard]] bool try_update_biased(ThreadState& thread, uint64_t expected, uint64_t desired);

    // After the event's slot has stopped pointing here.
    void detach(ThreadState* thread);
    void recycle_if_unused(uint64_t state) {
        if ((state & kUserBits) == 0) [[unlikely]]
            recycle(this_thread(), state);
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
    // A captured record has no place or time, so the same fields say where it was captured.
    void place_in_capture(const StreamUse& stream, uint64_t capture);
    [[nodiscard]] uint64_t capture_id() const { return order.load(); }
    [[nodiscard]] Handle capturing_stream() const { return Handle(lane.load()); }
    [[nodiscard]] bool was_captured_by(const ThreadState& thread) const {
        return timestamp_ns.load() == static_cast<int64_t>(thread.serial);
    }
    // Returns once no thread is using the borrowed native event, and none will.
    void revoke();

    std::atomic<Native> native;
    std::atomic<Context*> context;
    // Records of one lane complete in order. The lane is 0 until we make a record.
    std::atomic<uint64_t> lane;
    std::atomic<uint64_t> order;
    std::atomic<int64_t> timestamp_ns;
    uint32_t index : 28;
    uint32_t flags : 4;
    std::atomic<uint16_t> borrowers; // threads that are using a borrowed native event
    std::atomic<uint16_t> bias;      // a thread's number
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
// Marks the stream's work so far. May give kCapturing.
[[nodiscard]] Status try_mark_stream(const StreamUse& stream, uint32_t flags, MarkerHold& marker);
// The same, but a capture is a failure.
[[nodiscard]] Status mark_stream(const StreamUse& stream, uint32_t flags, MarkerHold& marker);
// The same for a timed marker, which is recorded again if there is one that suits. No other thread
// may be able to see it.
[[nodiscard]] Status mark_stream_again(const StreamUse& stream, MarkerHold& marker);
// A record that becomes an edge of the graph that the stream is being captured into.
[[nodiscard]] Status record_in_capture(const StreamUse& stream, Marker& marker);

// For held markers that are recorded and timed. May give kPending.
[[nodiscard]] Status elapsed_between(Marker& start, Marker& end, double& ms);

EVT_FAILS Status fail_not_recorded();
EVT_FAILS Status fail_event_captured();

} // namespace gpuevent
