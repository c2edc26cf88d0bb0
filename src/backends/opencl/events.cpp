#include "backends/opencl/events.hpp"

#include <algorithm>

#include "base/time.hpp"

namespace gpuevent::opencl {
namespace {

constexpr int64_t kFirstSpin = 30 * kMicrosecond;

} // namespace

Status await_event(cl_event event, int64_t timeout_ns) {
    const int64_t start = now_ns();
    for (;;) {
        // Before the poll, so that losing the CPU cannot use up the time.
        const int64_t waited = now_ns() - start;
        EVT_TRY(check_running());
        const Status status = poll_event(event);
        if (status != kPending || (timeout_ns != EVT_FOREVER && waited >= timeout_ns))
            return status;
        if (waited > kFirstSpin) nap(std::clamp(waited / 32, 10 * kMicrosecond, kMillisecond));
    }
}

Status poll_submission(cl_event event) {
    cl_int state = CL_QUEUED;
    EVT_TRY(EVT_OPENCL_GET(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, state));
    return state == CL_QUEUED ? kPending : EVT_OK;
}

Status end_time_of(cl_event event, cl_ulong& ns) {
    EVT_TRY(EVT_OPENCL_GET(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END, ns));
    if (ns != 0) return EVT_OK;
    return fail(EVT_ERROR_TIMING_DISABLED,
                "the OpenCL driver kept no time for this kind of command; wrap a kernel's own "
                "event with evt_wrap instead");
}

} // namespace gpuevent::opencl
