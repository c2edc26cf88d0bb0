#pragma once

#include "backends/backend.hpp"
#include "handles/handle_table.hpp"

namespace gpuevent {

struct ContextHandle : TableObject {
    using Extra = std::atomic<Context*>; // the context if it lives for ever, else null

    ContextHandle(Extra& immortal, ContextRef owned) : context(std::move(owned)) {
        immortal.store(context->counted() ? nullptr : context.get(), std::memory_order_release);
    }

    ContextRef context;
};

using ContextTable = HandleTable<ContextHandle, Kind::kContext>;
extern constinit ContextTable context_table;

[[nodiscard]] Status resolve_context_slowly(Handle handle, ContextRef& context);

// NULL is the default context. For a context that lives for ever, this writes no shared memory.
[[nodiscard]] inline Status resolve_context(Handle handle, ContextRef& context) {
    if (const auto* slot = context_table.peek(handle); slot != nullptr && !slot->is_inherited()) {
        Context* immortal = slot->extra.load(std::memory_order_acquire);
        if (immortal != nullptr && names_live_slot(handle, slot->word.load())) {
            context = ContextRef::adopt(immortal);
            return EVT_OK;
        }
    }
    return resolve_context_slowly(handle, context);
}

[[nodiscard]] Status open_context(evt_backend id, int32_t device, Handle& handle);
[[nodiscard]] Status wrap_context(evt_backend id, Native native, Handle& handle);
[[nodiscard]] Status describe_device(evt_backend id, int32_t device, evt_device_info& info);
[[nodiscard]] Status push_context(Context& context);
[[nodiscard]] Status pop_context(Context& context);
[[nodiscard]] Status synchronize_context(Context& context);
// Refuses if a stream that the driver would break by covering the whole context is being captured.
[[nodiscard]] Status check_no_known_capture(Context& context);

// Whether the context can lend native objects.
[[nodiscard]] Status check_can_lend(Context& context);

// Contexts of one backend may or may not go together; that is the driver's to say.
EVT_FAILS Status fail_backend_mismatch(const Context& one, const Context& other);
[[nodiscard]] inline Status check_same_backend(const Context& one, const Context& other) {
    return one.backend() == other.backend() ? EVT_OK : fail_backend_mismatch(one, other);
}

} // namespace gpuevent
