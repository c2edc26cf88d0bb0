#include "backends/opencl/loader.hpp"

namespace gpuevent::opencl {
namespace {

constexpr cl_int kNvidiaIllegalAccess = -9999;
constexpr const char* kAfterFault =
    "an earlier command failed, which may have spoiled its context; find the command, and go on in "
    "a new cl_context";

struct Meaning {
    const char* name;
    Status status;
    const char* advice;
};

Meaning meaning_of(cl_int error) {
#define EVT_MEANING(code, status, advice) \
    case code:                            \
        return { #code, status, advice }
    switch (error) {
        EVT_MEANING(CL_OUT_OF_HOST_MEMORY, EVT_ERROR_OUT_OF_MEMORY,
                    "the driver is out of memory; free some and try again");
        EVT_MEANING(CL_MEM_OBJECT_ALLOCATION_FAILURE, EVT_ERROR_OUT_OF_MEMORY,
                    "the device is out of memory; free some and try again");
        EVT_MEANING(
            CL_OUT_OF_RESOURCES, EVT_ERROR_OUT_OF_MEMORY,
            "free some queues or buffers; some drivers also say this after a kernel faults");
        EVT_MEANING(CL_DEVICE_NOT_AVAILABLE, EVT_ERROR_NO_DEVICE,
                    "the device is gone, or another process has it to itself");
        EVT_MEANING(CL_COMPILER_NOT_AVAILABLE, EVT_ERROR_UNSUPPORTED,
                    "this device cannot build kernels");
        EVT_MEANING(CL_PROFILING_INFO_NOT_AVAILABLE, EVT_ERROR_TIMING_DISABLED,
                    "the event has no time; record it on a queue that was made with "
                    "CL_QUEUE_PROFILING_ENABLE");
        EVT_MEANING(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, EVT_ERROR_DEVICE_FAULT,
                    kAfterFault);
        EVT_MEANING(CL_INVALID_CONTEXT, EVT_ERROR_DRIVER, "pass a live cl_context");
        EVT_MEANING(
            CL_INVALID_COMMAND_QUEUE, EVT_ERROR_DRIVER,
            "pass a live cl_command_queue; some drivers also say this after a kernel faults");
        EVT_MEANING(CL_INVALID_EVENT, EVT_ERROR_DRIVER, "pass a live cl_event");
        case kNvidiaIllegalAccess:
            return {"NVIDIA's code for a bad memory access", EVT_ERROR_DEVICE_FAULT, kAfterFault};
        default:
            return {"an error", EVT_ERROR_DRIVER, "look that code up in CL/cl.h"};
    }
#undef EVT_MEANING
}

} // namespace

Status fail_call(cl_int error, const char* call) {
    const Meaning meaning = meaning_of(error);
    return fail_in_driver(meaning.status, error, "%s gave %s (%d): %s", call, meaning.name, error,
                          meaning.advice);
}

// Some drivers give CL_OUT_OF_RESOURCES for ever after a kernel faults.
bool is_shortage(Status status) {
    return status == EVT_ERROR_OUT_OF_MEMORY && noted_driver_error() != CL_OUT_OF_RESOURCES;
}

Status fail_command(cl_int execution_status) {
    return fail_in_driver(EVT_ERROR_DEVICE_FAULT, execution_status,
                          "the OpenCL event ended with the status %d: %s", execution_status,
                          kAfterFault);
}

} // namespace gpuevent::opencl
