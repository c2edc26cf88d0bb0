#include "events/marker.hpp"

#include <optional>

#include "core/context.hpp"

namespace gpuevent {

constinit Slab<Marker, kMaxMarkers> marker_slots;

namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

constinit PerProcess<Mutex> bias_mutex;

void begin_use(Marker& marker, uint64_t bits) {
    marker.word.store(marker.word.load(kRelaxed) | bits, std::memory_order_release);
}

Status new_marker(Context& context, Native native, uint32_t flags, uint64_t bits, Marker*& marker) {
    ThreadState* thread = this_thread();
    uint32_t index = 0;
    const Status status =
        thread != nullptr ? marker_slots.take(&thread->marker_slots, index) : fail_out_of_memory();
    if (status != EVT_OK) {
        if (native != nullptr) context.destroy_event(native, (bits & Marker::kBorrowed) != 0);
        return status;
    }
    context.retain();
    marker = &marker_slots.at(index);
    marker->index = index;
    marker->flags = flags;
    marker->native.store(native, std::memory_order_release);
    marker->context.store(&context, std::memory_order_release);
    marker->lane.store(0, kRelaxed);
    marker->timestamp_ns.store(Marker::kNoTimestamp, kRelaxed);
    begin_use(*marker, bits);
    return EVT_OK;
}

[[gnu::noinline]] Status create_marker(Context& context, uint32_t flags, uint64_t bits,
                                       Marker*& marker) {
    Native native = nullptr;
    EVT_TRY(context.create_event(flags, native));
    return new_marker(context, native, flags, bits, marker);
}

} // namespace

void Marker::detach(ThreadState* thread) {
    // Before the word is read, since a biased recorder does not look at the slot again.
    if (is_biased_to_another(thread)) [[unlikely]]
        end_bias();
    const uint64_t state = word.load();
    // Whoever takes a hold looks at the slot again afterwards and backs out. So if there is no
    // other user now, none can come, and no second atomic operation is needed.
    if ((state & kUserBits) == kAttached) [[likely]]
        return recycle(thread, state);
    recycle_if_unused(word.fetch_and(~kAttached) & ~kAttached);
}

[[gnu::cold, gnu::noinline]] void Marker::end_bias() {
    const Lock lock(bias_mutex.get());
    if (bias.exchange(kBiasEnding) != kNoBias) wait_for_readers();
    bias.store(kNoBias);
}

void Marker::offer_bias(const ThreadState& thread) {
    uint16_t none = kNoBias;
    if (thread.fencing.is_skipping() && thread.number != ThreadState::kUnnumbered)
        bias.compare_exchange_strong(none, thread.number);
}

bool Marker::try_update_biased(ThreadState& thread, uint64_t expected, uint64_t desired) {
    return try_unfenced(thread, [&] {
        if (bias.load() != thread.number || word.load() != expected) [[unlikely]]
            return false;
        word.store(desired, std::memory_order_release);
        return true;
    });
}

void Marker::recycle(ThreadState* thread, uint64_t state) {
    // By two, since a recorder that is about to back out may have added one.
    word.store(word_of_generation(generation_of(state) + 2), std::memory_order_release);
    if ((state & kUnpooled) == 0) [[likely]]
        return pool_marker(thread, *this);
    wait_for_readers();
    discard_marker(thread, *this, (state & kBorrowed) != 0);
}

Status Marker::poll() {
    // The event may be shared at any moment, and then captured. The capture waits for this, since
    // a query would break it.
    std::optional<ReadSection> section;
    if (owner().reuses_events()) {
        if (ThreadState* thread = this_thread()) section.emplace(*thread);
    }
    const uint64_t state = word.load();
    if (phase_of(state) == Phase::kComplete) return EVT_OK;
    if (phase_of(state) == Phase::kCaptured) return fail_event_captured();
    if ((state & kRecording) != 0) return kPending;
    const NativeUse use(*this);
    EVT_TRY(use.status());
    const Status status = owner().query_event(event());
    if (status == EVT_OK) remember_complete(state);
    return status;
}

void Marker::remember_complete(uint64_t state) {
    constexpr uint64_t kMustMatch = ~uint64_t{0} << 32 | kPhaseBits | kRecording | kShared;
    const uint64_t wanted = with_phase(word_of_generation(generation_of(state)), Phase::kPending);
    while ((state & kMustMatch) == wanted &&
           !word.compare_exchange_weak(state, with_phase(state, Phase::kComplete))) {
    }
}

void Marker::set_phase(Phase phase, uint64_t more_bits) {
    uint64_t state = word.load();
    while (!word.compare_exchange_weak(state, with_phase(state, phase) | more_bits)) {
    }
}

void Marker::place(ThreadState& thread, const StreamTarget& stream) {
    // A lane per stream and thread, since only one thread's records have an order that is free.
    lane.store(stream.hash + reinterpret_cast<uintptr_t>(&thread), kRelaxed);
    order.store(++thread.record_count, kRelaxed);
    timestamp_ns.store(kNoTimestamp, kRelaxed);
}

void Marker::place_in_capture(const StreamUse& stream, uint64_t capture) {
    lane.store(stream.handle.bits());
    order.store(capture);
    timestamp_ns.store(static_cast<int64_t>(stream.thread->serial));
}

[[gnu::noinline]] void Marker::revoke() {
    word.fetch_or(kRevoked);
    spin_until([this] { return borrowers.load() == 0; });
}

NativeUse::NativeUse(Marker& marker)
    : marker_(marker), borrowed_((marker.word.load() & Marker::kBorrowed) != 0) {
    if (borrowed_) marker_.borrowers.fetch_add(1);
}

NativeUse::~NativeUse() {
    if (borrowed_) marker_.borrowers.fetch_sub(1);
}

Status NativeUse::status() const {
    if (!borrowed_ || (marker_.word.load() & Marker::kRevoked) == 0) return EVT_OK;
    return fail(EVT_ERROR_CANCELLED,
                "the wrapped event's handle was destroyed meanwhile; keep it until the wait ends");
}

Status take_marker(ThreadState& thread, Context& context, uint32_t flags, uint64_t first_user,
                   Marker*& marker) {
    if (!context.reuses_events()) {
        return create_marker(context, flags, first_user | Marker::kUnpooled, marker);
    }
    marker = take_pooled_marker(thread, context, flags);
    if (marker == nullptr) [[unlikely]]
        return create_marker(context, flags, first_user, marker);
    begin_use(*marker, first_user);
    return EVT_OK;
}

Status make_unpooled_marker(Context& context, uint32_t flags, uint64_t bits, MarkerHold& marker) {
    Native native = nullptr;
    EVT_TRY(context.create_event(flags, native));
    return adopt_native_event(context, native, flags, bits, marker);
}

Status adopt_native_event(Context& context, Native native, uint32_t flags, uint64_t bits,
                          MarkerHold& marker) {
    Marker* made = nullptr;
    EVT_TRY(new_marker(context, native, flags, bits | Marker::kUnpooled | Marker::kOneHold, made));
    marker = MarkerHold::adopt(made);
    return EVT_OK;
}

[[gnu::noinline]] void discard_marker(ThreadState* thread, Marker& marker, bool borrowed) {
    const ContextRef context = ContextRef::adopt(&marker.owner());
    if (marker.event() != nullptr) context->destroy_event(marker.event(), borrowed);
    marker_slots.give(thread != nullptr ? &thread->marker_slots : nullptr, marker.index);
}

Status record_private_marker(ThreadState& thread, const StreamTarget& stream, Marker& marker) {
    Native native = marker.event();
    EVT_TRY(stream.context->record(stream.native, marker.owner(), native, InCapture::kRefuse));
    marker.native.store(native, std::memory_order_release);
    marker.place(thread, stream);
    marker.word.store(Marker::with_phase(marker.word.load(kRelaxed), Phase::kPending),
                      std::memory_order_release);
    return EVT_OK;
}

Status try_mark_stream(const StreamUse& stream, uint32_t flags, MarkerHold& marker) {
    Marker* taken = nullptr;
    EVT_TRY(take_marker(*stream.thread, *stream.context, flags, Marker::kOneHold, taken));
    marker = MarkerHold::adopt(taken);
    return record_private_marker(*stream.thread, stream, *taken);
}

[[gnu::noinline]] Status mark_stream(const StreamUse& stream, uint32_t flags, MarkerHold& marker) {
    const Status status = try_mark_stream(stream, flags, marker);
    return status == kCapturing ? fail_stream_capturing() : status;
}

Status mark_stream_again(const StreamUse& stream, MarkerHold& marker) {
    if (!marker || &marker->owner() != stream.context || !stream.context->reuses_events())
        [[unlikely]] {
        return mark_stream(stream, EVT_DEFAULT, marker);
    }
    const Status status = record_private_marker(*stream.thread, stream, *marker);
    return status == kCapturing ? fail_stream_capturing() : status;
}

Status record_in_capture(const StreamUse& stream, Marker& marker) {
    uint64_t capture = 0;
    EVT_TRY(stream.context->capture_id(stream.native, capture));
    marker.place_in_capture(stream, capture);
    const uint64_t state = marker.word.load();
    const bool shared = (state & Marker::kShared) != 0;
    if (shared) wait_for_readers(); // one may be about to forget the previous capture
    // First, so that no query of a shared event reaches the driver and breaks the capture.
    const Phase before = Marker::phase_of(state);
    marker.set_phase(Phase::kCaptured);
    if (shared) wait_for_readers();
    Native native = marker.event();
    const Status status =
        stream.context->record(stream.native, marker.owner(), native, InCapture::kJoin);
    if (status != EVT_OK) marker.set_phase(before);
    return status;
}

Status elapsed_between(Marker& start, Marker& end, double& ms) {
    EVT_TRY(check_same_backend(start.owner(), end.owner()));
    if (((start.word.load() | end.word.load()) & Marker::kRecording) != 0) return kPending;
    const NativeUse start_use(start);
    const NativeUse end_use(end);
    EVT_TRY(start_use.status());
    EVT_TRY(end_use.status());
    return start.owner().elapsed(start.event(), end.owner(), end.event(), ms);
}

Status fail_not_recorded() {
    return fail(EVT_ERROR_NOT_RECORDED, "the event was never recorded; call evt_record first");
}

Status fail_event_captured() {
    return fail(EVT_ERROR_CAPTURED,
                "the event was last recorded in a graph capture, where it only orders the graph; "
                "record it again, or with EVT_EXTERNAL to follow each launch");
}

} // namespace gpuevent
