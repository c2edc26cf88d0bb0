#include "events/query.hpp"

namespace gpuevent {
namespace {

[[gnu::noinline, gnu::flatten]] Status query_record(Handle event, int32_t& state) {
    HeldRecord record;
    EVT_TRY(record.hold(event));
    if (record.phase == Phase::kUnrecorded) {
        state = EVT_STATE_UNRECORDED;
        return EVT_OK;
    }
    const Status status = record.marker ? record.marker->poll() : EVT_OK;
    if (status != EVT_OK) return status == kPending ? EVT_OK : status;
    record.note_if_complete();
    state = EVT_STATE_COMPLETE;
    return EVT_OK;
}

} // namespace

Status HeldRecord::hold(Handle event) {
    EVT_TRY(HeldEvent::hold(event));
    if (!marker) {
        // By the driver's rules, a shared event that was never recorded is complete.
        phase = is_shared() ? Phase::kComplete : Phase::kUnrecorded;
        return EVT_OK;
    }
    if (is_shared()) [[unlikely]]
        marker->forget_finished_capture();
    phase = marker->phase();
    return EVT_OK;
}

Status HeldRecord::hold_for_waiting(Handle event) {
    EVT_TRY(hold(event));
    return check_runs();
}

Status HeldRecord::check_timed() const {
    if ((flags() & EVT_DISABLE_TIMING) == 0) return EVT_OK;
    return fail(
        EVT_ERROR_TIMING_DISABLED,
        "the event keeps no time; create it without EVT_DISABLE_TIMING or EVT_INTERPROCESS");
}

Status HeldRecord::check_runs() const {
    if (phase == Phase::kUnrecorded) return fail_not_recorded();
    return phase == Phase::kCaptured ? fail_event_captured() : EVT_OK;
}

Status query_event(Handle event, int32_t& state) {
    if (!is_known_complete(event)) return query_record(event, state);
    state = EVT_STATE_COMPLETE;
    return EVT_OK;
}

Status elapsed_ms(Handle start, Handle end, double& ms) {
    HeldRecord first;
    HeldRecord second;
    EVT_TRY(first.hold(start));
    EVT_TRY(second.hold(end));
    EVT_TRY(first.check_timed());
    EVT_TRY(second.check_timed());
    EVT_TRY(first.check_runs());
    EVT_TRY(second.check_runs());
    const Status status = elapsed_between(*first.marker, *second.marker, ms);
    return status == kPending ? fail_not_ready() : status;
}

Status fail_not_ready() {
    return fail(EVT_ERROR_NOT_READY,
                "the GPU has not reached the event yet; call evt_synchronize on it first");
}

} // namespace gpuevent
