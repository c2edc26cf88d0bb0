// Finding the CudaContext that a device, a thread or a stream stands for.

#include "backends/cuda/context.hpp"
#include "base/mutex.hpp"
#include "core/context.hpp"

namespace gpuevent::cuda {
namespace {

// Every context that we have met, by id. Entries are only ever added, so reading takes no lock.
class KnownContexts {
public:
    [[nodiscard]] CudaContext* find(CUcontext native, unsigned long long id) const {
        CudaContext* context = buckets_[id % kBuckets].load(std::memory_order_acquire);
        while (context != nullptr && (context->id() != id || context->handle() != native)) {
            context = context->next_known;
        }
        return context;
    }

    [[gnu::noinline]] Status add(CUcontext native, unsigned long long id, CudaContext*& context) {
        CurrentContext current;
        EVT_TRY(current.enter(native));
        CUdevice device = 0;
        EVT_TRY(EVT_CUDA(cuCtxGetDevice, &device));
        const Lock lock(mutex_);
        context = find(native, id);
        if (context != nullptr) return EVT_OK;
        context = new CudaContext(native, id, device);
        if (context == nullptr) return fail_out_of_memory();
        context->next_known = buckets_[id % kBuckets].load();
        buckets_[id % kBuckets].store(context);
        return EVT_OK;
    }

    // The device of a context that once had this address, or 0.
    [[nodiscard]] int32_t former_device(CUcontext native) const {
        for (const auto& bucket : buckets_) {
            for (auto* context = bucket.load(); context != nullptr; context = context->next_known) {
                if (context->handle() == native) return context->device();
            }
        }
        return 0;
    }

private:
    static constexpr size_t kBuckets = 256;
    Mutex mutex_;
    std::atomic<CudaContext*> buckets_[kBuckets] = {};
};

struct Primaries {
    static constexpr int32_t kMaxDevices = 256;
    Mutex mutex;
    std::atomic<CudaContext*> by_device[kMaxDevices] = {};
};

// The child of a fork cannot load the driver once these are in use, so they need no renewal.
constinit KnownContexts known_contexts;
constinit Primaries primaries;

Status identify(CUcontext native, ContextRef& context) {
    unsigned long long id = 0;
    EVT_TRY(EVT_CUDA(cuCtxGetId, native, &id));
    CudaContext* found = known_contexts.find(native, id);
    if (found == nullptr) [[unlikely]]
        EVT_TRY(known_contexts.add(native, id, found));
    context = ContextRef::adopt(found);
    return EVT_OK;
}

// EVT_ERROR_CONTEXT_LOST also if there has been none.
Status current_primary(int32_t device, ContextRef& context) {
    CudaContext* primary = primaries.by_device[device].load();
    if (primary == nullptr) return EVT_ERROR_CONTEXT_LOST;
    context = ContextRef::adopt(primary);
    return primary->check_alive();
}

Status retain_primary(int32_t ordinal, ContextRef& context) {
    const Lock lock(primaries.mutex);
    const Status status = current_primary(ordinal, context);
    if (status != EVT_ERROR_CONTEXT_LOST) return status;
    const RelaxedCaptureMode relaxed;
    EVT_TRY(relaxed.status());
    CUdevice device = 0;
    CUcontext native = nullptr;
    EVT_TRY(EVT_CUDA(cuDeviceGet, &device, ordinal));
    // Never released: the last release would reset the context under its other users.
    EVT_TRY(EVT_CUDA(cuDevicePrimaryCtxRetain, &native, device));
    EVT_TRY(identify(native, context));
    primaries.by_device[ordinal].store(static_cast<CudaContext*>(context.get()));
    return EVT_OK;
}

// The driver lets a green context's streams work with its device's primary context.
bool is_green(CUstream stream) {
    CUgreenCtx green = nullptr;
    return driver.cuStreamGetGreenCtx != nullptr &&
           driver.cuStreamGetGreenCtx(stream, &green) == CUDA_SUCCESS && green != nullptr;
}

class CudaBackend final : public Backend {
public:
    Status load() override { return load_driver(); }
    void describe(evt_backend_info& info) override { describe_driver(info); }
    int32_t device_count() override {
        return std::min(driver_device_count(), Primaries::kMaxDevices);
    }

    Status describe_device(int32_t device, evt_device_info& info) override {
        return describe_cuda_device(device, info);
    }

    Status open_context(int32_t device, ContextRef& context) override {
        const Status status = current_primary(device, context);
        return status == EVT_ERROR_CONTEXT_LOST ? retain_primary(device, context) : status;
    }

    Status default_context(ContextRef& context) override {
        CUcontext current = nullptr;
        EVT_TRY(EVT_CUDA(cuCtxGetCurrent, &current));
        if (current == nullptr) return open_context(0, context);
        const Status status = identify(current, context);
        if (status != EVT_ERROR_CONTEXT_LOST) [[likely]]
            return status;
        // A primary context stays current after a reset, and comes back at the same address.
        EVT_TRY(open_context(known_contexts.former_device(current), context));
        if (context->native() == current) return EVT_OK;
        return fail_in_driver(
            EVT_ERROR_CONTEXT_LOST, CUDA_ERROR_CONTEXT_IS_DESTROYED,
            "this thread's current context was destroyed; make a live one current, "
            "or pass a context");
    }

    Status wrap_context(Native native, ContextRef& context) override {
        return identify(static_cast<CUcontext>(native), context);
    }

    Status wrap_stream(Native native, WrappedStream& wrapped) override {
        if (wrapped.context) EVT_TRY(wrapped.context->check_alive());
        const auto address = reinterpret_cast<uintptr_t>(native);
        if (address <= kPerThreadStream) {
            wrapped.only_this_thread = address == kPerThreadStream;
            return wrapped.context ? EVT_OK : default_context(wrapped.context);
        }
        EVT_TRY(check_native_address(native, "stream"));
        auto* stream = static_cast<CUstream>(native);
        CUcontext own = nullptr;
        EVT_TRY(EVT_CUDA(cuStreamGetCtx, stream, &own));
        const ContextRef given = std::move(wrapped.context);
        EVT_TRY(identify(own, wrapped.context));
        if (!given || given.get() == wrapped.context.get()) return EVT_OK;
        if (given->device() == wrapped.context->device() && is_green(stream)) return EVT_OK;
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
