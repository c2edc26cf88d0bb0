#include "backends/cuda/context.hpp"

#include "base/make_once.hpp"

namespace gpuevent::cuda {
namespace {

CUstream as_stream(Native stream) { return static_cast<CUstream>(stream); }
CUevent as_event(Native event) { return static_cast<CUevent>(event); }

// Any other call on the legacy stream would break a blocking stream's capture.
Status fail_legacy_in_capture() {
    return fail_in_driver(EVT_ERROR_CAPTURED, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                          "the default stream cannot be used while a blocking stream is being "
                          "captured; end the capture, or capture a non-blocking stream");
}

// EVT_OK or kCapturing.
Status ask_if_capturing(Native stream) {
    int capture = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUresult result = driver.cuStreamIsCapturing(as_stream(stream), &capture);
    if (result == CUDA_SUCCESS) [[likely]]
        return capture == CU_STREAM_CAPTURE_STATUS_NONE ? EVT_OK : kCapturing;
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return fail_legacy_in_capture();
    return fail_call(result, "cuStreamIsCapturing");
}

EVT_FAILS Status fail_on_event(CUresult result, const char* call) {
    if (result != CUDA_ERROR_INVALID_VALUE) return fail_call(result, call);
    return fail_in_driver(
        EVT_ERROR_CAPTURED, result,
        "the event was last recorded in a graph capture that has ended; record it "
        "again, or with EVT_EXTERNAL to follow each launch");
}

Status check_event(CUresult result, const char* call) {
    if (result == CUDA_SUCCESS) return EVT_OK;
    return result == CUDA_ERROR_NOT_READY ? kPending : fail_on_event(result, call);
}

EVT_FAILS Status fail_mismatch(const char* what, const Context& one, const Context& other) {
    return fail_in_driver(
        EVT_ERROR_CONTEXT_MISMATCH, CUDA_ERROR_INVALID_HANDLE,
        "%s belong to different contexts (on devices %d and %d); create each event "
        "in the context of the stream that records it",
        what, one.device(), other.device());
}

Status check_record(CUresult result, const char* call, const Context& of_event,
                    const Context& of_stream) {
    if (result == CUDA_SUCCESS) [[likely]]
        return EVT_OK;
    if (result != CUDA_ERROR_INVALID_HANDLE) return fail_call(result, call);
    return fail_mismatch("the event and the stream", of_event, of_stream);
}

} // namespace

CUgreenCtx green_context_of(CUstream stream) {
    CUgreenCtx green = nullptr;
    return driver.cuStreamGetGreenCtx(stream, &green) == CUDA_SUCCESS ? green : nullptr;
}

Status describe_cuda_device(int32_t ordinal, evt_device_info& info) {
    CUdevice device = 0;
    EVT_TRY(EVT_CUDA(cuDeviceGet, &device, ordinal));
    info.driver_version = driver_version();
    return EVT_CUDA(cuDeviceGetName, info.name, sizeof info.name - 1, device);
}

Status CudaContext::fail_lost(CUresult result) {
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_CONTEXT_IS_DESTROYED &&
        result != CUDA_ERROR_INVALID_CONTEXT) {
        return fail_call(result, "cuCtxGetId");
    }
    lost_.store(true, std::memory_order_relaxed);
    return fail_in_driver(EVT_ERROR_CONTEXT_LOST, CUDA_ERROR_CONTEXT_IS_DESTROYED,
                          "the context on device %d was reset or destroyed, and its streams and "
                          "events with it; open the context again and make new ones",
                          device());
}

Status CudaContext::prepare_health_check() {
    Native event = nullptr;
    return make_once(
        health_event_, event, [&](Native& made) { return create_event(EVT_DISABLE_TIMING, made); },
        [&](Native spare) { destroy_event(spare, false); });
}

// An event that was never recorded reads as complete, unless the context has faulted.
Status CudaContext::check_health() { return query_event(health_event_.load()); }

Status CudaContext::describe(evt_device_info& info) {
    EVT_TRY(check_alive());
    return describe_cuda_device(device(), info);
}

Status CudaContext::push() {
    EVT_TRY(check_alive());
    return EVT_CUDA(cuCtxPushCurrent, handle());
}

Status CudaContext::pop() {
    CUcontext current = nullptr;
    EVT_TRY(EVT_CUDA(cuCtxGetCurrent, &current));
    if (current == handle()) return EVT_CUDA(cuCtxPopCurrent, &current);
    EVT_TRY(check_alive());
    return fail(
        EVT_ERROR_INVALID_ARGUMENT,
        "another context is current on this thread; pop in the reverse order of the pushes");
}

Status CudaContext::synchronize() {
    const SetUpScope scope(*this);
    EVT_TRY(scope.status());
    return check(driver.cuCtxSynchronize(), "cuCtxSynchronize");
}

// A primary context takes in the green contexts that are made from it.
bool CudaContext::covers(Context& owner, Native stream) {
    if (&owner == this) return true;
    return owner.backend() == backend() && owner.device() == device() && !is_special(stream) &&
           owner.check_alive() == EVT_OK && green_context_of(as_stream(stream)) != nullptr;
}

// The time of cuCtxRecordEvent's own event is unreliable, so a stream waits for it instead. Callers
// need no lock: if another records the event in between, that covers only more work.
Status CudaContext::follow_all_work(Native& stream) {
    const SetUpScope scope(*this);
    EVT_TRY(scope.status());
    Native event = nullptr;
    EVT_TRY(make_once(
        all_work_event_, event,
        [&](Native& made) { return create_event(EVT_DISABLE_TIMING, made); },
        [&](Native spare) { destroy_event(spare, false); }));
    EVT_TRY(instruments_.follower(stream));
    EVT_TRY(EVT_CUDA(cuCtxRecordEvent, handle(), as_event(event)));
    return EVT_CUDA(cuStreamWaitEvent, as_stream(stream), as_event(event), 0);
}

Status CudaContext::create_stream(uint32_t flags, int32_t priority, Native& stream) {
    const SetUpScope scope(*this);
    EVT_TRY(scope.status());
    CUstream made = nullptr;
    EVT_TRY(EVT_CUDA(cuStreamCreateWithPriority, &made, flags, priority)); // which clamps it
    stream = made;
    return EVT_OK;
}

void CudaContext::destroy_stream(Native stream, bool borrowed) {
    if (borrowed || check_alive() != EVT_OK) return;
    const Uncancellable uncancellable;
    const RelaxedCaptureMode relaxed;
    driver.cuStreamDestroy(as_stream(stream));
}

Status CudaContext::stream_id(Native stream, uint64_t& id) {
    EVT_TRY(check_alive());
    CurrentContext current;
    EVT_TRY(enter_for(stream, current));
    const RelaxedCaptureMode relaxed;
    EVT_TRY(relaxed.status());
    unsigned long long found = 0;
    EVT_TRY(EVT_CUDA(cuStreamGetId, as_stream(stream), &found));
    id = found;
    return EVT_OK;
}

Status CudaContext::query_stream(Native stream) {
    EVT_TRY(check_alive());
    CurrentContext current;
    EVT_TRY(enter_for(stream, current));
    EVT_TRY(ask_if_capturing(stream));
    const RelaxedCaptureMode relaxed;
    EVT_TRY(relaxed.status());
    const CUresult result = driver.cuStreamQuery(as_stream(stream));
    return result == CUDA_ERROR_NOT_READY ? kPending : check(result, "cuStreamQuery");
}

Status CudaContext::delay(Native stream, int64_t ns) {
    // A delay can be captured; only the legacy stream's refusal matters here.
    if (!can_join_captures(stream)) EVT_TRY(probe_capture(stream));
    return instruments_.delay(stream, ns);
}

Status CudaContext::probe_capture(Native stream) {
    EVT_TRY(check_alive());
    CurrentContext current;
    EVT_TRY(enter_for(stream, current));
    return ask_if_capturing(stream);
}

Status CudaContext::capture_id(Native stream, uint64_t& id) {
    id = 0;
    if (const Status status = probe_capture(stream); status != kCapturing) return status;
    CurrentContext current;
    EVT_TRY(enter_for(stream, current));
    int state = CU_STREAM_CAPTURE_STATUS_NONE;
    EVT_TRY(EVT_CUDA(cuStreamGetCaptureInfo, as_stream(stream), &state, &id, nullptr, nullptr,
                     nullptr));
    ++id; // the driver's may be 0, as it is for a capture that someone has broken
    return EVT_OK;
}

bool CudaContext::can_join_captures(Native stream) {
    return reinterpret_cast<uintptr_t>(stream) > kLegacyStream;
}

Status CudaContext::create_event(uint32_t flags, Native& event) {
    const SetUpScope scope(*this);
    EVT_TRY(scope.status());
    CUevent made = nullptr;
    EVT_TRY(EVT_CUDA(cuEventCreate, &made, flags));
    event = made;
    return EVT_OK;
}

void CudaContext::destroy_event(Native event, bool borrowed) {
    if (borrowed || check_alive() != EVT_OK) return;
    const Uncancellable uncancellable;
    const RelaxedCaptureMode relaxed; // an interprocess event takes memory with it
    driver.cuEventDestroy(as_event(event));
}

[[gnu::hot, gnu::flatten]] Status CudaContext::record(Native stream, Context& owner, Native& event,
                                                      InCapture mode) {
    EVT_TRY(check_both_alive(owner));
    CurrentContext current;
    EVT_TRY(enter_for(stream, current));
    if (mode == InCapture::kRefuse) EVT_TRY(ask_if_capturing(stream));
    if (mode == InCapture::kExternal) [[unlikely]] {
        return check_record(driver.cuEventRecordWithFlags(as_event(event), as_stream(stream),
                                                          CU_EVENT_RECORD_EXTERNAL),
                            "cuEventRecordWithFlags", owner, *this);
    }
    return check_record(driver.cuEventRecord(as_event(event), as_stream(stream)), "cuEventRecord",
                        owner, *this);
}

Status CudaContext::wait_event(Native stream, Context& owner, Native event, InCapture mode) {
    EVT_TRY(check_both_alive(owner));
    CurrentContext current;
    EVT_TRY(enter_for(stream, current));
    if (mode == InCapture::kRefuse) EVT_TRY(ask_if_capturing(stream));
    const unsigned flags = mode == InCapture::kExternal ? CU_EVENT_WAIT_EXTERNAL : 0;
    const CUresult result = driver.cuStreamWaitEvent(as_stream(stream), as_event(event), flags);
    return result == CUDA_SUCCESS ? EVT_OK : fail_on_event(result, "cuStreamWaitEvent");
}

[[gnu::hot]] Status CudaContext::elapsed(Native start, Context& owner, Native end, double& ms) {
    EVT_TRY(check_both_alive(owner));
    float measured = 0;
    const CUresult result = driver.cuEventElapsedTime(&measured, as_event(start), as_event(end));
    if (result == CUDA_ERROR_INVALID_HANDLE) [[unlikely]] {
        // Of the driver's three reasons, the core has ruled out two, unless an event is shared.
        if (&owner != this) return fail_mismatch("the two events", *this, owner);
        return fail_in_driver(
            EVT_ERROR_NOT_RECORDED, result,
            "a shared event was never recorded, or its wrap did not name its real "
            "flags and context; record both events first");
    }
    EVT_TRY(check_event(result, "cuEventElapsedTime"));
    ms = measured;
    return EVT_OK;
}

Status CudaContext::query_event(Native event) {
    EVT_TRY(check_alive());
    const RelaxedCaptureMode relaxed;
    EVT_TRY(relaxed.status());
    return check_event(driver.cuEventQuery(as_event(event)), "cuEventQuery");
}

} // namespace gpuevent::cuda
