#include "backends/cuda/known_contexts.hpp"

#include "base/mutex.hpp"

namespace gpuevent::cuda {
namespace {

constexpr int32_t kNoDevice = -1;

// By id. Entries are only ever added, so reading takes no lock.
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

    template <class Visitor>
    void for_each(Visitor visit) const {
        for (const auto& bucket : buckets_) {
            for (auto* context = bucket.load(); context != nullptr; context = context->next_known) {
                visit(*context);
            }
        }
    }

private:
    static constexpr size_t kBuckets = 64;
    Mutex mutex_{LockRank::kCudaContexts};
    std::atomic<CudaContext*> buckets_[kBuckets] = {};
};

// The child of a fork cannot load the driver once these are in use, so they need no renewal.
constinit KnownContexts known_contexts;
constinit std::atomic<CudaContext*> primaries[kMaxDevices] = {};

// Null unless we have retained the device's primary context and it has not been reset since.
ContextRef retained_primary(int32_t device) {
    CudaContext* primary = primaries[device].load();
    return ContextRef(primary != nullptr && primary->check_alive() == EVT_OK ? primary : nullptr);
}

Status is_primary_active(int32_t ordinal, bool& active) {
    CUdevice device = 0;
    unsigned flags = 0;
    int state = 0;
    EVT_TRY(EVT_CUDA(cuDeviceGet, &device, ordinal));
    EVT_TRY(EVT_CUDA(cuDevicePrimaryCtxGetState, device, &flags, &state));
    active = state != 0;
    return EVT_OK;
}

// If `expected` is not null and the primary context is another, `context` stays null.
[[gnu::noinline]] Status retain_primary(int32_t ordinal, CUcontext expected, ContextRef& context) {
    const Uncancellable uncancellable;
    const RelaxedCaptureMode relaxed;
    EVT_TRY(relaxed.status());
    CUdevice device = 0;
    CUcontext native = nullptr;
    bool was_active = false;
    EVT_TRY(is_primary_active(ordinal, was_active));
    EVT_TRY(EVT_CUDA(cuDeviceGet, &device, ordinal));
    EVT_TRY(EVT_CUDA(cuDevicePrimaryCtxRetain, &native, device));
    const Status status =
        expected == nullptr || native == expected ? identify(native, context) : EVT_OK;
    // We keep one reference for ever: the last release would reset the context under its users.
    auto* found = static_cast<CudaContext*>(context.get());
    if (found == nullptr || primaries[ordinal].exchange(found) == found) {
        driver.cuDevicePrimaryCtxRelease(device);
    }
    if (found != nullptr && !was_active) found->marks()->load_early();
    return status;
}

int32_t device_of_dead_context(CUcontext current) {
    int32_t device = kNoDevice;
    if (driver.cuCtxGetDevice(&device) == CUDA_SUCCESS) return device;
    device = driver_device_count() == 1 ? 0 : kNoDevice;
    known_contexts.for_each([&](const CudaContext& known) {
        if (known.handle() == current) device = known.device();
    });
    return device;
}

} // namespace

Status identify(CUcontext native, ContextRef& context) {
    unsigned long long id = 0;
    EVT_TRY(EVT_CUDA(cuCtxGetId, native, &id));
    CudaContext* found = known_contexts.find(native, id);
    if (found == nullptr) [[unlikely]]
        EVT_TRY(known_contexts.add(native, id, found));
    context = ContextRef(found);
    return EVT_OK;
}

Status open_primary(int32_t device, ContextRef& context) {
    context = retained_primary(device);
    return context ? EVT_OK : retain_primary(device, nullptr, context);
}

[[gnu::noinline]] Status revive_current(CUcontext current, ContextRef& context) {
    const int32_t device = device_of_dead_context(current);
    if (device != kNoDevice) EVT_TRY(retain_primary(device, current, context));
    if (context) return EVT_OK;
    return fail_in_driver(EVT_ERROR_CONTEXT_LOST, CUDA_ERROR_CONTEXT_IS_DESTROYED,
                          "this thread's current context was reset or destroyed; make a live one "
                          "current, or pass a context");
}

Status choose_fallback(ContextRef& context) {
    context = retained_primary(0);
    if (context) return EVT_OK;

    CudaContext* live = nullptr;
    int live_count = 0;
    Status failure = EVT_OK;
    known_contexts.for_each([&](CudaContext& known) {
        if (failure != EVT_OK) return;
        const Status status = known.check_alive();
        if (status == EVT_ERROR_CONTEXT_LOST) return;
        failure = status;
        live = &known;
        ++live_count;
    });
    EVT_TRY(failure);
    bool active = false;
    if (live_count > 0) EVT_TRY(is_primary_active(0, active));
    if (live_count == 0 || active) return retain_primary(0, nullptr, context);
    if (live_count == 1) {
        context = ContextRef(live);
        return EVT_OK;
    }
    return fail(EVT_ERROR_INVALID_ARGUMENT,
                "this thread has no current context, and the program has %d that could be meant; "
                "pass one, or name one with evt_context_set_default",
                live_count);
}

} // namespace gpuevent::cuda
