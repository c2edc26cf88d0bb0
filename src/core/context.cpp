#include "core/context.hpp"

#include "backends/backend_choice.hpp"
#include "core/stream.hpp"

namespace gpuevent {

constinit ContextTable context_table;

namespace {

Status load_for_device(evt_backend& id, int32_t device, Backend*& backend) {
    if (device < 0) return fail(EVT_ERROR_INVALID_ARGUMENT, "device %d is negative", device);
    EVT_TRY(load_backend(id, backend));
    const int32_t count = backend->device_count();
    if (device < count) return EVT_OK;
    return fail(EVT_ERROR_NO_DEVICE, "there is no %s device %d; choose one from 0 to %d",
                backend_name(id), device, count - 1);
}

} // namespace

[[gnu::noinline]] Status resolve_context_slowly(Handle handle, ContextRef& context) {
    if (handle.is_null()) {
        Backend* backend = nullptr;
        EVT_TRY(load_default_backend(backend));
        return backend->default_context(context);
    }
    ContextTable::Pin pin;
    EVT_TRY(context_table.pin(handle, pin));
    context = pin->context;
    return EVT_OK;
}

Status open_context(evt_backend id, int32_t device, Handle& handle) {
    Backend* backend = nullptr;
    EVT_TRY(load_for_device(id, device, backend));
    ContextRef context;
    EVT_TRY(backend->open_context(device, context));
    return context_table.create(handle, std::move(context));
}

Status wrap_context(evt_backend id, Native native, Handle& handle) {
    if (id == EVT_BACKEND_AUTO) {
        return fail(EVT_ERROR_INVALID_ARGUMENT,
                    "EVT_BACKEND_AUTO does not say what the native context is; name its backend");
    }
    Backend* backend = nullptr;
    EVT_TRY(load_backend(id, backend));
    if (id != EVT_BACKEND_HOST) EVT_TRY(check_native_address(native, "context"));
    ContextRef context;
    EVT_TRY(backend->wrap_context(native, context));
    return context_table.create(handle, std::move(context));
}

Status describe_device(evt_backend id, int32_t device, evt_device_info& info) {
    Backend* backend = nullptr;
    EVT_TRY(load_for_device(id, device, backend));
    info.backend = id;
    info.device = device;
    return backend->describe_device(device, info);
}

Status push_context(Context& context) {
    ThreadState* thread = this_thread();
    if (thread == nullptr) return fail_out_of_memory();
    EVT_TRY(context.push());
    ++thread->pushed_contexts[context.backend()];
    return EVT_OK;
}

Status pop_context(Context& context) {
    ThreadState* thread = this_thread();
    if (thread == nullptr || thread->pushed_contexts[context.backend()] == 0) {
        return fail(
            EVT_ERROR_INVALID_ARGUMENT,
            "this thread has not pushed this context; pair each pop with an evt_context_push");
    }
    EVT_TRY(context.pop());
    --thread->pushed_contexts[context.backend()];
    return EVT_OK;
}

Status synchronize_context(Context& context) {
    // The driver would break any capture in the context. A borrowed stream is not asked: its owner
    // may be done with it, and this call is no use of it.
    EVT_TRY(check_not_capturing(context, nullptr));
    EVT_TRY(stream_table.for_each([&](const Stream& stream) {
        if (stream.context.get() != &context || stream.is_borrowed()) return EVT_OK;
        return check_not_capturing(context, stream.native);
    }));
    return context.synchronize();
}

Status check_can_lend(Context& context) {
    if (context.native() != nullptr) return context.check_alive();
    return fail(EVT_ERROR_UNSUPPORTED, "the %s backend has no native objects",
                backend_name(context.backend()));
}

Status check_native_address(Native native, const char* what) {
    const auto address = reinterpret_cast<uintptr_t>(native);
    constexpr uintptr_t kFirstPageEnd = 4096;
    if (address >= kFirstPageEnd && address >> 56 == 0) return EVT_OK;
    return fail(EVT_ERROR_INVALID_ARGUMENT, "%p is not a native %s; pass the driver's own object",
                native, what);
}

Status fail_backend_mismatch(const Context& one, const Context& other) {
    return fail(EVT_ERROR_CONTEXT_MISMATCH,
                "one object is of the %s backend and the other of the %s backend; make both from "
                "one context",
                backend_name(one.backend()), backend_name(other.backend()));
}

} // namespace gpuevent
