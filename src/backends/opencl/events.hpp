#pragma once

#include <utility>

#include "backends/opencl/loader.hpp"

namespace gpuevent::opencl {

// EVT_OK if it is complete, else kPending or a fault.
[[nodiscard]] inline Status poll_event(cl_event event) {
    cl_int state = CL_QUEUED;
    EVT_TRY(EVT_OPENCL_GET(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, state));
    if (state > CL_COMPLETE) return kPending;
    return state == CL_COMPLETE ? EVT_OK : fail_command(state);
}

// Polls, for clWaitForEvents has no timeout and spins on some drivers. May give kPending.
[[nodiscard]] Status await_event(cl_event event, int64_t timeout_ns);

// Whether the driver has yet to hand the command to the device.
bool is_queued(cl_event event);

// When a complete command ended, on the device's clock.
[[nodiscard]] Status end_time_of(cl_event event, cl_ulong& ns);

// Owns one reference to a cl_event, or none.
class OwnedEvent {
public:
    OwnedEvent() = default;
    OwnedEvent(OwnedEvent&& other) noexcept : event_(other.leak()) {}
    OwnedEvent& operator=(OwnedEvent&& other) noexcept {
        std::swap(event_, other.event_);
        return *this;
    }
    ~OwnedEvent() {
        if (event_ != nullptr && !has_shut_down()) driver.clReleaseEvent(event_);
    }

    [[nodiscard]] cl_event get() const { return event_; }
    // For an empty one to be filled by an enqueue.
    cl_event* out() { return &event_; }
    cl_event leak() { return std::exchange(event_, nullptr); }
    explicit operator bool() const { return event_ != nullptr; }

private:
    cl_event event_ = nullptr;
};

// Marks all the queue's work so far, in order or not, and flushes so that polls make progress.
[[nodiscard]] inline Status mark_queue(cl_command_queue queue, OwnedEvent& marker) {
    EVT_TRY(check_running());
    EVT_TRY(EVT_OPENCL(clEnqueueMarkerWithWaitList, queue, 0, nullptr, marker.out()));
    return EVT_OPENCL(clFlush, queue);
}

} // namespace gpuevent::opencl
