#include "core/default_context.hpp"

#include "backends/backend_choice.hpp"
#include "core/context.hpp"

namespace gpuevent {
namespace {

// The bits of a context handle of the library's own, or 0.
constinit PerProcess<std::atomic<uint64_t>> chosen_handle;

// Null if no default is set.
ContextRef chosen_context() {
    ContextRef context;
    uint64_t handle = chosen_handle->load();
    // Resolving fails if another thread has just replaced the default.
    while (handle != 0 && resolve_context(Handle(handle), context) != EVT_OK) {
        if (std::exchange(handle, chosen_handle->load()) == handle) break;
    }
    return context;
}

Status resolve_on(Backend& backend, ContextRef chosen, ContextRef& context) {
    EVT_TRY(backend.current_context(context));
    if (context) return EVT_OK;
    if (!chosen) return backend.fallback_context(context);
    context = std::move(chosen);
    return context->check_alive();
}

} // namespace

Status set_default_context(Handle context) {
    Handle own;
    if (!context.is_null()) {
        ContextRef chosen;
        EVT_TRY(resolve_context(context, chosen));
        EVT_TRY(chosen->check_alive());
        EVT_TRY(context_table.create(own, std::move(chosen)));
    }
    const Handle replaced(chosen_handle->exchange(own.bits()));
    if (!replaced.is_null()) (void)context_table.destroy(replaced);
    return EVT_OK;
}

[[gnu::noinline]] Status resolve_default_context(ContextRef& context) {
    ContextRef chosen = chosen_context();
    Backend* backend = nullptr;
    if (!chosen) {
        EVT_TRY(load_default_backend(backend));
    } else {
        // Only CUDA has current contexts, and GPUEVENT_BACKEND can rule those out.
        backend = environment_allows_cuda() ? &cuda_backend() : &backend_of(*chosen);
    }
    return resolve_on(*backend, std::move(chosen), context);
}

Status resolve_default_cuda_context(ContextRef& context) {
    EVT_TRY(cuda_backend().load());
    ContextRef chosen = chosen_context();
    if (chosen && chosen->backend() != EVT_BACKEND_CUDA) chosen = {};
    return resolve_on(cuda_backend(), std::move(chosen), context);
}

Status prepare_default_context(evt_backend& backend) {
    if (chosen_handle->load() != 0) [[unlikely]] {
        ContextRef context;
        EVT_TRY(resolve_default_context(context));
        backend = context->backend();
        return EVT_OK;
    }
    Backend* loaded = nullptr;
    EVT_TRY(load_default_backend(loaded));
    backend = loaded->id();
    // The event may first be recorded on a thread that has no context, as after an await.
    loaded->meet_current_context();
    return EVT_OK;
}

} // namespace gpuevent
