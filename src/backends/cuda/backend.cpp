// Finding the CudaContext that a device, a thread or a stream stands for.

#include <algorithm>

#include "backends/cuda/known_contexts.hpp"

namespace gpuevent::cuda {
namespace {

Status find_context_of(CUstream stream, CUcontext& context) {
    const CUresult result = driver.cuStreamGetCtx(stream, &context);
    // Some drivers, 12.8 among them, refuse this version of the call for a green context's stream.
    CUgreenCtx green = result == CUDA_ERROR_NOT_SUPPORTED ? green_context_of(stream) : nullptr;
    return green != nullptr ? EVT_CUDA(cuCtxFromGreenCtx, &context, green)
                            : check(result, "cuStreamGetCtx");
}

class CudaBackend final : public Backend {
public:
    [[nodiscard]] evt_backend id() const override { return EVT_BACKEND_CUDA; }

    Status current_context(ContextRef& context) override {
        CUcontext current = nullptr;
        if (is_driver_loaded()) EVT_TRY(EVT_CUDA(cuCtxGetCurrent, &current));
        if (current == nullptr) return EVT_OK;
        const Status status = identify(current, context);
        return status == EVT_ERROR_CONTEXT_LOST ? revive_current(current, context) : status;
    }

    Status load() override { return load_driver(); }
    void describe(evt_backend_info& info) override { describe_driver(info); }
    int32_t device_count() override { return std::min(driver_device_count(), kMaxDevices); }

    Status describe_device(int32_t device, evt_device_info& info) override {
        return describe_cuda_device(device, info);
    }

    Status open_context(int32_t device, ContextRef& context) override {
        return open_primary(device, context);
    }

    Status fallback_context(ContextRef& context) override { return choose_fallback(context); }

    void meet_current_context() override {
        CUcontext current = nullptr;
        ContextRef met;
        if (driver.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current != nullptr) {
            (void)identify(current, met);
        }
    }

    Status wrap_context(Native native, ContextRef& context) override {
        return identify(static_cast<CUcontext>(native), context);
    }

    Status wrap_stream(Native native, WrappedStream& wrapped) override {
        if (wrapped.context) EVT_TRY(wrapped.context->check_alive());
        const auto address = reinterpret_cast<uintptr_t>(native);
        if (address <= kPerThreadStream) {
            wrapped.only_this_thread = address == kPerThreadStream;
            return EVT_OK;
        }
        EVT_TRY(check_native_address(native, "stream"));
        auto* stream = static_cast<CUstream>(native);
        CUcontext own = nullptr;
        EVT_TRY(find_context_of(stream, own));
        const ContextRef given = std::move(wrapped.context);
        EVT_TRY(identify(own, wrapped.context));
        if (!given || given.get() == wrapped.context.get()) return EVT_OK;
        // The driver lets a green context's streams work with its device's primary context.
        if (given->device() == wrapped.context->device() && green_context_of(stream) != nullptr) {
            return EVT_OK;
        }
        return fail(EVT_ERROR_CONTEXT_MISMATCH,
                    "the stream belongs to another context (on device %d) than the one given (on "
                    "device %d); pass a NULL context to use the stream's own",
                    wrapped.context->device(), given->device());
    }
};

constinit CudaBackend the_backend;

} // namespace
} // namespace gpuevent::cuda

gpuevent::Backend& gpuevent::cuda_backend() { return cuda::the_backend; }
