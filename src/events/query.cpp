#include "events/query.hpp"

#include "core/context.hpp"

namespace gpuevent {
namespace {

// A quick way gave up, mostly because the record is no longer the one that was seen.
constexpr Status kChanged = kCapturing;

constexpr uint64_t kNotPlain = Marker::kRecording | Marker::kShared | Marker::kBorrowed;

// What a ReadSection may pass to the driver: a record of ours that no one is replacing.
bool is_plain(const SeenRecord& seen, Phase phase) {
    return (seen.state & (kNotPlain | Marker::kPhaseBits)) == Marker::with_phase(0, phase);
}

bool is_plain_and_timed(const SeenRecord& seen) {
    return (is_plain(seen, Phase::kComplete) || is_plain(seen, Phase::kPending)) &&
           seen.event.is_timed();
}

// Others may record a shared event again once its capture is over, so then the driver knows best.
// Only the capturing thread asks: from another, the question races with the capture's end.
void forget_finished_capture(Marker& marker) {
    const ThreadState* thread = this_thread();
    if (thread == nullptr || !marker.was_captured_by(*thread)) return;
    StreamUse stream;
    if (stream.open(marker.capturing_stream(), &marker.owner()) != EVT_OK) return;
    const ReadSection section(*stream.thread); // a new capture of the event waits for this
    uint64_t capture = 0;
    if (marker.capturing_stream().bits() == stream.handle.bits() &&
        stream.context->capture_id(stream.native, capture) == EVT_OK &&
        capture != marker.capture_id()) {
        marker.set_phase(Phase::kPending);
    }
}

Status state_from_poll(Status polled, int32_t& state) {
    if (polled == EVT_OK) state = EVT_STATE_COMPLETE;
    return polled == kPending ? EVT_OK : polled;
}

Status check_timed(const EventView& view) {
    if (view.is_timed()) return EVT_OK;
    return fail(
        EVT_ERROR_TIMING_DISABLED,
        "the event keeps no time; create it without EVT_DISABLE_TIMING or EVT_INTERPROCESS");
}

Status poll_unheld(ThreadState& thread) {
    const PolledRecord& record = thread.polled;
    Marker& marker = *record.marker;
    const ReadSection section(thread);
    Context& context = marker.owner();
    Native native = marker.event();
    if (record.slot->word.load() != record.slot_word || marker.word.load() != record.marker_word)
        [[unlikely]] {
        return kChanged;
    }
    const Status polled = context.query_event(native);
    if (record.marker->word.load() != record.marker_word) [[unlikely]]
        return kChanged;
    return polled;
}

// Takes what poll_unheld gave if that was not kPending. Gives kChanged if it does not count.
[[gnu::noinline]] Status conclude_poll(ThreadState& thread, Status polled, int32_t& state) {
    const PolledRecord record = std::exchange(thread.polled, {});
    if (polled != EVT_OK) return polled;
    if (record.marker->is_biased_to_another(&thread)) return kChanged;
    record.marker->remember_complete(record.marker_word);
    return state_from_poll(EVT_OK, state);
}

// In a ReadSection.
Status elapsed_unheld(const SeenRecord& from, const SeenRecord& to, double& ms) {
    Context& context = from.marker().owner();
    Context& end_context = to.marker().owner();
    Native start = from.marker().event();
    Native end = to.marker().event();
    if (!from.is_current() || !to.is_current()) [[unlikely]]
        return kChanged;
    EVT_TRY(check_same_backend(context, end_context));
    const Status status = context.elapsed(start, end_context, end, ms);
    return from.is_current() && to.is_current() ? status : kChanged;
}

[[gnu::noinline]] Status query_held(Handle event, int32_t& state) {
    HeldRecord record;
    EVT_TRY(hold_record(event, record));
    if (record.phase == Phase::kUnrecorded) {
        state = EVT_STATE_UNRECORDED;
        return EVT_OK;
    }
    return state_from_poll(record.phase == Phase::kComplete ? EVT_OK : record.marker->poll(),
                           state);
}

[[gnu::noinline, gnu::flatten]] Status query_afresh(Handle event, int32_t& state) {
    SeenRecord seen;
    if (!seen.read(event)) [[unlikely]]
        return query_held(event, state);
    if (seen.is_complete()) [[likely]]
        return state_from_poll(EVT_OK, state);
    ThreadState* thread = is_plain(seen, Phase::kPending) ? this_thread() : nullptr;
    if (thread == nullptr) return query_held(event, state);
    thread->polled = {event, &seen.event.slot(), seen.event.word(), &seen.marker(), seen.state};
    const Status polled = poll_unheld(*thread);
    const Status status = polled == kPending ? EVT_OK : conclude_poll(*thread, polled, state);
    return status == kChanged ? query_held(event, state) : status;
}

[[gnu::noinline]] Status elapsed_held(Handle start, Handle end, double& ms) {
    HeldRecord first;
    HeldRecord second;
    EVT_TRY(hold_record(start, first));
    EVT_TRY(hold_record(end, second));
    EVT_TRY(check_timed(first.event));
    EVT_TRY(check_timed(second.event));
    EVT_TRY(check_runs(first));
    EVT_TRY(check_runs(second));
    const Status status = elapsed_between(*first.marker, *second.marker, ms);
    return status == kPending ? fail_not_ready() : status;
}

} // namespace

Status hold_record(Handle event, HeldRecord& record) {
    EVT_TRY(record.event.load_and_hold(event, record.marker));
    if (!record.marker) {
        record.phase = record.event.is_shared() ? Phase::kComplete : Phase::kUnrecorded;
        return EVT_OK;
    }
    if (record.event.is_shared() &&
        Marker::phase_of(record.marker->word.load()) == Phase::kCaptured) {
        forget_finished_capture(*record.marker);
    }
    record.phase = Marker::phase_of(record.marker->word.load());
    return EVT_OK;
}

Status check_runs(const HeldRecord& record) {
    if (record.phase == Phase::kUnrecorded) return fail_not_recorded();
    return record.phase == Phase::kCaptured ? fail_event_captured() : EVT_OK;
}

Status hold_timed_record(Handle event, HeldRecord& record) {
    EVT_TRY(hold_record(event, record));
    EVT_TRY(check_timed(record.event));
    return check_runs(record);
}

Status query_event(Handle event, int32_t& state) {
    ThreadState* thread = this_thread();
    if (thread == nullptr || thread->polled.event.bits() != event.bits() ||
        thread->polled.slot == nullptr) [[unlikely]] {
        return query_afresh(event, state);
    }
    const Status polled = poll_unheld(*thread);
    if (polled == kPending) [[likely]]
        return EVT_OK;
    const Status status = conclude_poll(*thread, polled, state);
    return status == kChanged ? query_afresh(event, state) : status;
}

Status elapsed_ms(Handle start, Handle end, double& ms) {
    if (ThreadState* thread = this_thread()) [[likely]] {
        const ReadSection section(*thread);
        SeenRecord from;
        SeenRecord to;
        if (from.read(start) && to.read(end) && is_plain_and_timed(from) && is_plain_and_timed(to))
            [[likely]] {
            const Status status = elapsed_unheld(from, to, ms);
            if (status != kChanged) [[likely]]
                return status == kPending ? fail_not_ready() : status;
        }
    }
    return elapsed_held(start, end, ms);
}

Status fail_not_ready() {
    return fail(EVT_ERROR_NOT_READY,
                "the GPU has not reached the event yet; call evt_synchronize on it first");
}

} // namespace gpuevent
