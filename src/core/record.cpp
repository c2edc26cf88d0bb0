#include "core/record.hpp"

#include "core/context.hpp"
#include "core/event.hpp"

namespace gpuevent {
namespace {

// The quick ways to record gave up without having queued anything that matters.
constexpr Status kTakeLongWay = kCapturing;

// A stream kept alive by an announcement, which borrows its two fences from the atomic operations
// that a record needs anyway: one before aim(), and one after withdraw().
class AnnouncedStream : Immovable {
public:
    AnnouncedStream(ThreadState& thread, Handle handle)
        : thread_(thread), handle_(handle), slot_(stream_table.announce(thread, handle)) {}
    ~AnnouncedStream() {
        if (slot_ != nullptr) stream_table.free_if_unused(*slot_, handle_);
    }

    // `event_context` is null if the event has none yet.
    [[nodiscard]] Status aim(Context* event_context, StreamTarget& target) const {
        if (handle_.is_null() && event_context != nullptr) {
            target.context = event_context;
            return EVT_OK;
        }
        if (slot_ == nullptr || !names_live_slot(handle_, slot_->word.load())) [[unlikely]] {
            return kTakeLongWay;
        }
        EVT_TRY(aim_at(slot_->object(), thread_, target));
        return event_context != nullptr ? check_same_backend(*event_context, *target.context)
                                        : EVT_OK;
    }

    void withdraw() { StreamTable::withdraw(thread_); }
    void fence() { thread_.announced.fetch_add(0); }

private:
    ThreadState& thread_;
    Handle handle_;
    StreamTable::Slot* slot_;
};

// For an event whose marker nothing else is using.
Status record_in_place(ThreadState& thread, const EventView& view, uint64_t state, Handle handle) {
    AnnouncedStream stream(thread, handle);
    if (!view.try_join(state, Marker::kRecording)) [[unlikely]] {
        stream.withdraw();
        stream.fence();
        return kTakeLongWay;
    }
    Marker& marker = *view.marker();
    StreamTarget target;
    Status status = stream.aim(&marker.owner(), target);
    if (status == EVT_OK) [[likely]] {
        Native native = marker.event();
        status = target.context->record(target.native, marker.owner(), native, InCapture::kRefuse);
    }
    // No one else changes the phase while the recording bit is set.
    uint64_t change = -Marker::kRecording;
    if (status == EVT_OK) [[likely]] {
        marker.place(thread, target);
        change += Marker::with_phase(state, Phase::kPending) - state;
    }
    stream.withdraw();
    marker.recycle_if_unused(marker.word.fetch_add(change) + change);
    return status;
}

// For the first record of an event that has no context yet.
Status record_first(ThreadState& thread, const EventView& view, Handle handle) {
    AnnouncedStream stream(thread, handle);
    stream.fence();
    StreamTarget target;
    Marker* marker = nullptr;
    Status status = stream.aim(nullptr, target);
    if (status == EVT_OK) {
        status =
            take_marker(thread, *target.context, view.native_flags(), Marker::kAttached, marker);
    }
    if (status == EVT_OK) status = record_private_marker(thread, target, *marker);
    stream.withdraw();
    if (status == EVT_OK && view.try_point_at(*marker)) [[likely]]
        return EVT_OK;
    stream.fence();
    if (marker != nullptr) marker->detach(&thread);
    return status == EVT_OK ? kTakeLongWay : status;
}

Status record_shared(Handle event, const StreamUse& stream, bool external) {
    MarkerHold marker;
    EVT_TRY(share_event(event, stream.context, marker));
    EVT_TRY(check_same_backend(marker->owner(), *stream.context));
    const NativeUse use(*marker);
    EVT_TRY(use.status());
    Native native = marker->event();
    const Status status =
        stream.context->record(stream.native, marker->owner(), native,
                               external ? InCapture::kExternal : InCapture::kRefuse);
    if (status == kCapturing) return record_in_capture(stream, *marker);
    EVT_TRY(status);
    marker->place(*stream.thread, stream);
    if (Marker::phase_of(marker->word.load()) == Phase::kCaptured)
        marker->set_phase(Phase::kPending);
    return EVT_OK;
}

// Records another marker, which is attached on success. May give kCapturing if `external`.
Status record_fresh(const StreamUse& stream, Context& owner, uint32_t flags, bool external,
                    MarkerHold& fresh) {
    Marker* taken = nullptr;
    EVT_TRY(take_marker(*stream.thread, owner, flags, Marker::kOneHold, taken));
    fresh = MarkerHold::adopt(taken);
    Status status = record_private_marker(*stream.thread, stream, *fresh);
    if (status == kCapturing && !external) {
        // Not from the pool: a slow reader may yet query such a one, and so break the capture.
        EVT_TRY(make_unpooled_marker(owner, flags, 0, fresh));
        status = record_in_capture(stream, *fresh);
    }
    if (status == EVT_OK) fresh->word.fetch_or(Marker::kAttached);
    return status;
}

[[gnu::noinline]] Status record_the_long_way(Handle event, Handle stream_handle, bool external) {
    for (;;) {
        EventView view;
        MarkerHold current;
        EVT_TRY(view.load_and_hold(event, current));
        StreamUse stream;
        EVT_TRY(stream.open(stream_handle, current ? &current->owner() : nullptr));
        Context& owner = current ? current->owner() : *stream.context;
        EVT_TRY(check_same_backend(owner, *stream.context));

        if (view.is_shared()) {
            uint64_t capture = 0;
            if (external) EVT_TRY(stream.context->capture_id(stream.native, capture));
            return record_shared(event, stream, capture != 0);
        }
        MarkerHold fresh;
        const Status status = record_fresh(stream, owner, view.native_flags(), external, fresh);
        if (status == kCapturing) return record_shared(event, stream, true);
        EVT_TRY(status);
        if (view.try_point_at(*fresh)) {
            if (current) current->detach(stream.thread);
            return EVT_OK;
        }
        fresh->detach(stream.thread);
    }
}

} // namespace

Status record_event(Handle event, Handle stream, bool external) {
    ThreadState* thread = this_thread();
    if (thread == nullptr) [[unlikely]]
        return fail_out_of_memory();
    EventView view;
    uint64_t state = 0;
    EVT_TRY(view.load_with_state(event, state));

    Status status = kTakeLongWay;
    if ((state & (Marker::kUserBits | Marker::kUnpooled)) == Marker::kAttached) [[likely]] {
        status = record_in_place(*thread, view, state, stream);
    } else if (view.marker() == nullptr && !view.is_shared()) {
        status = record_first(*thread, view, stream);
    }
    return status == kTakeLongWay ? record_the_long_way(event, stream, external) : status;
}

} // namespace gpuevent
