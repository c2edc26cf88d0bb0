#include <unistd.h>

#include <cstring>

#include "backends/cuda/context.hpp"

namespace gpuevent::cuda {
namespace {

static_assert(sizeof(CUipcEventHandle) == EVT_IPC_HANDLE_SIZE);

Status fail_bad_bytes(CUresult result) {
    return fail_in_driver(EVT_ERROR_INVALID_ARGUMENT, result,
                          "the bytes name no event of a live process; pass all 64 that "
                          "evt_ipc_export gave, and keep the exporter running");
}

// The format is private, and we have seen it only in the 13.0 driver for Linux on x86-64. Jetson's
// and WSL's drivers are other programs under the same version number.
bool is_format_known() {
#ifdef __x86_64__
    const bool is_wsl = access("/dev/dxg", F_OK) == 0;
    return driver_version() == 13000 && !is_wsl;
#else
    return false;
#endif
}

// That driver takes the third word for an index into a table of 4096 without checking it.
bool points_outside_table(const uint8_t* bytes) {
    constexpr uint64_t kTableSize = 4096;
    uint64_t index = 0;
    std::memcpy(&index, bytes + 2 * sizeof index, sizeof index);
    return index >= kTableSize && is_format_known();
}

} // namespace

Status CudaContext::export_event(Native event, uint8_t* bytes) {
    const SetUpScope scope(*this);
    EVT_TRY(scope.status());
    CUipcEventHandle exported{};
    const CUresult result = driver.cuIpcGetEventHandle(&exported, static_cast<CUevent>(event));
    if (result == CUDA_ERROR_INVALID_HANDLE || result == CUDA_ERROR_INVALID_VALUE) {
        return fail_in_driver(
            EVT_ERROR_INVALID_ARGUMENT, result,
            "the driver will not export this event; only the process that created "
            "it with EVT_INTERPROCESS can");
    }
    EVT_TRY(check(result, "cuIpcGetEventHandle"));
    std::memcpy(bytes, &exported, sizeof exported);
    return EVT_OK;
}

Status CudaContext::import_event(const uint8_t* bytes, Native& event) {
    const SetUpScope scope(*this);
    EVT_TRY(scope.status());
    if (points_outside_table(bytes)) return fail_bad_bytes(CUDA_SUCCESS);
    CUipcEventHandle exported{};
    std::memcpy(&exported, bytes, sizeof exported);
    CUevent opened = nullptr;
    switch (const CUresult result = driver.cuIpcOpenEventHandle(&opened, exported)) {
        case CUDA_SUCCESS:
            event = opened;
            return EVT_OK;
        case CUDA_ERROR_INVALID_CONTEXT:
            return fail_in_driver(EVT_ERROR_INVALID_ARGUMENT, result,
                                  "this process exported the event, and only another process can "
                                  "open it; use the event itself");
        case CUDA_ERROR_MAP_FAILED:
        case CUDA_ERROR_INVALID_HANDLE:
        case CUDA_ERROR_INVALID_VALUE:
            return fail_bad_bytes(result);
        default:
            return fail_call(result, "cuIpcOpenEventHandle");
    }
}

} // namespace gpuevent::cuda
