#pragma once

#include "backends/opencl/reference.hpp"

namespace gpuevent::opencl {

// EVT_OK if it is complete, else kPending or a fault.
[[nodiscard]] inline Status poll_event(cl_event event) {
    cl_int state = CL_QUEUED;
    EVT_TRY(EVT_OPENCL_GET(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, state));
    if (state > CL_COMPLETE) [[likely]]
        return kPending;
    if (state != CL_COMPLETE) return fail_command(state);
    // By the specification only a wait makes the command's writes visible. This one returns at
    // once.
    return EVT_OPENCL(clWaitForEvents, 1, &event);
}

// Polls, for clWaitForEvents has no timeout and spins on some drivers. May give kPending.
[[nodiscard]] Status await_event(cl_event event, int64_t timeout_ns);

// EVT_OK once the driver has handed the command to the device, and kPending before.
[[nodiscard]] Status poll_submission(cl_event event);

// When a complete command ended, on the device's clock.
[[nodiscard]] Status end_time_of(cl_event event, cl_ulong& ns);

// Marks all the queue's work so far, in order or not, and flushes so that polls make progress.
[[nodiscard]] inline Status mark_queue(cl_command_queue queue, OwnedEvent& marker) {
    EVT_TRY(check_running());
    EVT_TRY(EVT_OPENCL(clEnqueueMarkerWithWaitList, queue, 0, nullptr, marker.out()));
    return EVT_OPENCL(clFlush, queue);
}

} // namespace gpuevent::opencl
