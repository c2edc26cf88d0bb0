#include "events/record.hpp"

#include "core/context.hpp"
#include "events/event.hpp"

namespace gpuevent {
namespace {

// The quick ways to record gave up without having queued anything that matters.
constexpr Status kTakeLongWay = kCapturing;

// A stream kept alive by an announcement, which borrows its two fences from the updates that a
// record makes anyway: one before aim(), and one after withdraw().
class AnnouncedStream : Immovable {
public:
    AnnouncedStream(ThreadState& thread, Handle handle)
        : thread_(thread), handle_(handle), slot_(stream_table.announce(thread, handle)) {}
    ~AnnouncedStream() {
        if (slot_ != nullptr) [[likely]]
            stream_table.free_if_unused(*slot_, handle_);
    }

    // `event_context` is null if the event has none yet.
    [[nodiscard]] Status aim(Context* event_context, StreamTarget& target) const {
        if (slot_ == nullptr) [[unlikely]] {
            if (!handle_.is_null() || event_context == nullptr) return kTakeLongWay;
            target = StreamTarget::default_of(*event_context);
            return EVT_OK;
        }
        if (!names_live_slot(handle_, slot_->word.load())) [[unlikely]]
            return kTakeLongWay;
        EVT_TRY(aim_at(slot_->object(), thread_, target));
        if (event_context == target.context || event_context == nullptr) [[likely]]
            return EVT_OK;
        return check_same_backend(*event_context, *target.context);
    }

    void withdraw() { StreamTable::withdraw(thread_); }
    // Where there is no such operation to borrow.
    void fence() { StreamTable::fence(thread_); }

private:
    ThreadState& thread_;
    Handle handle_;
    StreamTable::Slot* slot_;
};

[[gnu::noinline, gnu::flatten]] bool begin_unbiased(ThreadState& thread, EventView view,
                                                    uint64_t state) {
    if (!view.try_join(state, Marker::kRecording)) return false;
    view.marker()->offer_bias(thread);
    return true;
}

[[gnu::noinline]] void end_unbiased(ThreadState& thread, Marker& marker, uint64_t change) {
    marker.recycle_if_unused(marker.word.fetch_add(change) + change);
    thread.fencing.count_fence();
}

// For an event whose marker nothing else is using.
Status record_in_place(ThreadState& thread, const EventView& view, uint64_t state, Handle handle) {
    AnnouncedStream stream(thread, handle);
    Marker& marker = *view.marker();
    const uint64_t joined = Marker::joined_by(state, Marker::kRecording);
    const bool biased = marker.try_update_biased(thread, state, joined);
    if (!biased) [[unlikely]] {
        if (!begin_unbiased(thread, view, state)) {
            stream.withdraw();
            stream.fence();
            return kTakeLongWay;
        }
    }
    StreamTarget target;
    Status status = stream.aim(&marker.owner(), target);
    if (status == EVT_OK) [[likely]] {
        Native native = marker.event();
        status = target.context->record(target.native, marker.owner(), native, InCapture::kRefuse);
    }
    // No one else changes the phase while the recording bit is set.
    uint64_t ended = joined - Marker::kRecording;
    if (status == EVT_OK) [[likely]] {
        marker.place(thread, target);
        ended = Marker::with_phase(ended, Phase::kPending);
    }
    stream.withdraw();
    if (!biased || !marker.try_update_biased(thread, joined, ended)) [[unlikely]]
        end_unbiased(thread, marker, ended - joined);
    return status;
}

// For the first record of an event that has no context yet.
[[gnu::noinline, gnu::flatten]] Status record_first(ThreadState& thread, EventView view,
                                                    Handle handle) {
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
            const Status capture = external ? stream.context->probe_capture(stream.native) : EVT_OK;
            if (capture != kCapturing) EVT_TRY(capture);
            return record_shared(event, stream, capture == kCapturing);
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

Status record_quickly(Handle event, Handle stream) {
    ThreadState* thread = this_thread();
    EventView view;
    if (thread == nullptr || !view.find_ours(event)) [[unlikely]]
        return kTakeLongWay;
    if (view.marker() == nullptr) [[unlikely]]
        return view.is_shared() ? kTakeLongWay : record_first(*thread, view, stream);
    const uint64_t state = view.marker()->word.load();
    if ((state & (Marker::kUserBits | Marker::kUnpooled)) != Marker::kAttached ||
        !view.is_unchanged()) [[unlikely]] {
        return kTakeLongWay;
    }
    return record_in_place(*thread, view, state, stream);
}

} // namespace

Status record_event(Handle event, Handle stream, bool external) {
    const Status status = record_quickly(event, stream);
    if (status == kTakeLongWay) [[unlikely]]
        return record_the_long_way(event, stream, external);
    return status;
}

} // namespace gpuevent
