#include "core/query.hpp"

#include "core/context.hpp"

namespace gpuevent {
namespace {

// What a ReadSection may pass to the driver: a record of ours that no one is replacing.
struct PlainRecord {
    EventView view;
    uint64_t state = 0;
    Marker* marker = nullptr;
    Context* context = nullptr;
    Native native = nullptr;

    bool read(Handle event) {
        if (!view.find(event) || is_inherited(view.slot())) return false;
        marker = view.marker();
        if (marker == nullptr) return false;
        state = marker->word.load();
        context = &marker->owner();
        native = marker->event();
        const Phase phase = Marker::phase_of(state);
        return (phase == Phase::kPending || phase == Phase::kComplete) &&
               (state & (Marker::kRecording | Marker::kShared | Marker::kBorrowed)) == 0 &&
               is_current();
    }

    [[nodiscard]] bool is_current() const { return view.still_has(*marker, state); }
};

// Others may record a shared event again once its capture is over, so then the driver knows best.
// Only the capturing thread asks: from another, the question races with the capture's end.
void forget_finished_capture(Marker& marker) {
    const ThreadState* thread = this_thread();
    if (thread == nullptr || marker.timestamp_ns.load() != static_cast<int64_t>(thread->serial))
        return;
    StreamUse stream;
    const uint64_t lane = marker.lane.load();
    if (stream.open(Handle(lane), &marker.owner()) != EVT_OK) return;
    const ReadSection section(*stream.thread); // a new capture of the event waits for this
    uint64_t capture = 0;
    if (marker.lane.load() == lane &&
        stream.context->capture_id(stream.native, capture) == EVT_OK &&
        capture != marker.order.load()) {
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
    if (ThreadState* thread = this_thread()) [[likely]] {
        const ReadSection section(*thread);
        PlainRecord record;
        if (record.read(event)) [[likely]] {
            const Status polled = record.context->query_event(record.native);
            if (record.is_current()) [[likely]] {
                if (polled == EVT_OK) record.marker->remember_complete(record.state);
                return state_from_poll(polled, state);
            }
        }
    }
    return query_held(event, state);
}

Status elapsed_ms(Handle start, Handle end, double& ms) {
    if (ThreadState* thread = this_thread()) [[likely]] {
        const ReadSection section(*thread);
        PlainRecord first;
        PlainRecord second;
        if (first.read(start) && second.read(end) && first.view.is_timed() &&
            second.view.is_timed()) [[likely]] {
            EVT_TRY(check_same_backend(*first.context, *second.context));
            const Status status =
                first.context->elapsed(first.native, *second.context, second.native, ms);
            if (first.is_current() && second.is_current()) [[likely]] {
                return status == kPending ? fail_not_ready() : status;
            }
        }
    }
    return elapsed_held(start, end, ms);
}

Status fail_not_ready() {
    return fail(EVT_ERROR_NOT_READY,
                "the GPU has not reached the event yet; call evt_synchronize on it first");
}

} // namespace gpuevent
