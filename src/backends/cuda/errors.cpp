#include <cstring>

#include "backends/cuda/driver.hpp"

namespace gpuevent::cuda {
namespace {

struct Meaning {
    Status status;
    const char* advice;
};

Meaning meaning_of(CUresult result) {
    if (result >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED &&
        result <= CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD) {
        return {EVT_ERROR_CAPTURED, "a graph capture does not allow this; end the capture first"};
    }
    switch (result) {
        case CUDA_ERROR_OUT_OF_MEMORY:
            return {EVT_ERROR_OUT_OF_MEMORY,
                    "the driver is out of memory; free some and try again"};
        case CUDA_ERROR_NOT_INITIALIZED:
            return {EVT_ERROR_FORKED, "CUDA does not survive a fork; fork before its first use"};
        case CUDA_ERROR_DEINITIALIZED:
            return {EVT_ERROR_SHUT_DOWN, "the driver has shut down; finish GPU work before exit"};
        case CUDA_ERROR_NO_DEVICE:
        case CUDA_ERROR_INVALID_DEVICE:
        case CUDA_ERROR_DEVICE_UNAVAILABLE:
            return {EVT_ERROR_NO_DEVICE,
                    "the device is missing, or another process has it to itself; see nvidia-smi"};
        case CUDA_ERROR_CONTEXT_IS_DESTROYED:
            return {EVT_ERROR_CONTEXT_LOST, "the context was reset or destroyed; open it again"};
        case CUDA_ERROR_NOT_SUPPORTED:
            return {EVT_ERROR_UNSUPPORTED, "this device or system cannot do that"};
        case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
            return {EVT_ERROR_UNSUPPORTED,
                    "the driver cannot compile this library's kernels; install its "
                    "libnvidia-ptxjitcompiler, or mount that into the container"};
        case CUDA_ERROR_JIT_COMPILATION_DISABLED:
            return {
                EVT_ERROR_UNSUPPORTED,
                "the driver may not compile this library's kernels; unset CUDA_DISABLE_PTX_JIT"};
        case CUDA_ERROR_SYSTEM_NOT_READY:
            return {EVT_ERROR_DRIVER,
                    "a service that the driver needs is not up; with NVSwitch, start "
                    "nvidia-fabricmanager"};
        case CUDA_ERROR_MPS_CONNECTION_FAILED:
        case CUDA_ERROR_MPS_RPC_FAILURE:
        case CUDA_ERROR_MPS_SERVER_NOT_READY:
            return {EVT_ERROR_DRIVER,
                    "the MPS server does not answer; check nvidia-cuda-mps-control, its logs and "
                    "CUDA_MPS_PIPE_DIRECTORY"};
        case CUDA_ERROR_MPS_MAX_CLIENTS_REACHED:
        case CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED:
            return {EVT_ERROR_DRIVER,
                    "the MPS server is full; end some of its clients, or lower "
                    "CUDA_DEVICE_MAX_CONNECTIONS"};
        case CUDA_ERROR_MPS_CLIENT_TERMINATED:
            return {EVT_ERROR_DEVICE_FAULT,
                    "the MPS server ended this client, and CUDA stays unusable until the process "
                    "restarts"};
        case CUDA_ERROR_ECC_UNCORRECTABLE:
        case CUDA_ERROR_NVLINK_UNCORRECTABLE:
        case CUDA_ERROR_ILLEGAL_ADDRESS:
        case CUDA_ERROR_LAUNCH_TIMEOUT:
        case CUDA_ERROR_ASSERT:
        case CUDA_ERROR_HARDWARE_STACK_ERROR:
        case CUDA_ERROR_ILLEGAL_INSTRUCTION:
        case CUDA_ERROR_MISALIGNED_ADDRESS:
        case CUDA_ERROR_INVALID_ADDRESS_SPACE:
        case CUDA_ERROR_INVALID_PC:
        case CUDA_ERROR_LAUNCH_FAILED:
        case CUDA_ERROR_EXTERNAL_DEVICE:
        case kErrorContained:
        case kErrorTensorMemoryLeak:
            return {EVT_ERROR_DEVICE_FAULT,
                    "earlier GPU work faulted, and CUDA stays unusable until the process restarts; "
                    "compute-sanitizer can find the kernel"};
        default:
            return {EVT_ERROR_DRIVER, "look that code up in the CUDA Driver API's reference"};
    }
}

Status fail_absent(const char* call) {
    int needed = kOldestDriver;
#define EVT_MATCH(name, version, parameters) \
    if (std::strcmp(call, #name) == 0) needed = version;
    EVT_CUDA_OPTIONAL_FUNCTIONS(EVT_MATCH)
#undef EVT_MATCH
    const int present = driver_version();
    return fail(EVT_ERROR_UNSUPPORTED,
                "this needs %s, which a full driver for CUDA %d.%d or later has, and this one (for "
                "CUDA %d.%d) lacks; upgrade it",
                call, needed / 1000, needed % 1000 / 10, present / 1000, present % 1000 / 10);
}

} // namespace

Status fail_call(CUresult result, const char* call) {
    if (result == kErrorAbsent) return fail_absent(call);
    const char* name = nullptr;
    if (driver.cuGetErrorName == nullptr || driver.cuGetErrorName(result, &name) != CUDA_SUCCESS ||
        name == nullptr) {
        name = "an error";
    }
    const Meaning meaning = meaning_of(result);
    return fail_in_driver(meaning.status, result, "%s gave %s (%d): %s", call, name, result,
                          meaning.advice);
}

} // namespace gpuevent::cuda
