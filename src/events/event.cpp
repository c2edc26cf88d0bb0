#include "events/event.hpp"

#include "backends/backend_choice.hpp"
#include "core/context.hpp"
#include "core/default_context.hpp"
#include "events/pool.hpp"

namespace gpuevent {
namespace {

Status normalise_flags(uint32_t& flags) {
    constexpr uint32_t kBothWaits = EVT_BLOCKING_SYNC | EVT_SPIN_SYNC;
    if ((flags & kBothWaits) == kBothWaits) [[unlikely]] {
        return fail(EVT_ERROR_INVALID_ARGUMENT,
                    "EVT_BLOCKING_SYNC and EVT_SPIN_SYNC contradict each other; choose one");
    }
    if ((flags & EVT_INTERPROCESS) != 0) flags |= EVT_DISABLE_TIMING;
    return EVT_OK;
}

// An event for a native one that others know too. It takes over `native`, also if it fails.
Status begin_with_native(Context& context, Native native, uint32_t flags, Origin origin,
                         Handle& event) {
    MarkerHold marker;
    EVT_TRY(adopt_native_event(context, native, flags & kNativeFlags, origin, marker));
    // Where each record makes a new native event, no one else can record this one.
    const bool shared = context.reuses_events();
    shared ? marker->share() : marker->assume_recorded();
    return begin_event(flags, shared, std::move(marker), event);
}

Status check_has_ipc(evt_backend backend) {
    return backend == EVT_BACKEND_CUDA ? EVT_OK : fail_no_ipc(backend);
}

[[gnu::noinline]] Status create_interprocess_event(Handle context, uint32_t flags, Handle& event) {
    if (context.is_null()) {
        evt_backend backend = EVT_BACKEND_AUTO;
        EVT_TRY(prepare_default_context(backend));
        EVT_TRY(check_has_ipc(backend));
        return begin_event(flags, true, {}, event);
    }
    ContextRef owner;
    EVT_TRY(resolve_context(context, owner));
    EVT_TRY(check_has_ipc(owner->backend()));
    Native native = nullptr;
    EVT_TRY(owner->create_event(flags & kNativeFlags, native));
    return begin_with_native(*owner, native, flags, Origin::kOwned, event);
}

// A pooled native event remembers its last record, so an unrecorded event is shared as a new one.
Status create_shared_marker(const HeldEvent& held, Context* fallback, MarkerHold& marker) {
    ContextRef owner(held.marker ? held.context() : fallback);
    if (!owner) EVT_TRY(resolve_default_context(owner));
    if ((held.flags() & EVT_INTERPROCESS) != 0) EVT_TRY(check_has_ipc(owner->backend()));
    EVT_TRY(create_marker(*owner, held.native_flags(), marker));
    marker->share();
    return EVT_OK;
}

// The event's context, or the default one if it has none yet.
Status hold_with_context(Handle event, HeldEvent& held, ContextRef& context) {
    EVT_TRY(held.hold(event));
    context = ContextRef(held.context());
    return context ? EVT_OK : resolve_default_context(context);
}

} // namespace

Status create_event(Handle context, uint32_t flags, Handle& event) {
    EVT_TRY(normalise_flags(flags));
    if ((flags & EVT_INTERPROCESS) != 0) [[unlikely]]
        return create_interprocess_event(context, flags, event);
    MarkerHold marker;
    if (context.is_null()) {
        evt_backend backend = EVT_BACKEND_AUTO;
        EVT_TRY(prepare_default_context(backend));
    } else {
        ContextRef owner;
        EVT_TRY(resolve_context(context, owner));
        EVT_TRY(owner->check_alive());
        EVT_TRY(take_marker_leaving_spares(*owner, flags & kNativeFlags, marker));
    }
    return begin_event(flags, false, std::move(marker), event);
}

Status wrap_event(Handle context, Native native, uint32_t flags, Handle& event) {
    EVT_TRY(normalise_flags(flags));
    ContextRef owner;
    EVT_TRY(context.is_null() ? resolve_default_cuda_context(owner)
                              : resolve_context(context, owner));
    EVT_TRY(check_can_lend(*owner));
    EVT_TRY(check_native_address(native, "event"));
    if ((flags & EVT_INTERPROCESS) != 0) EVT_TRY(check_has_ipc(owner->backend()));
    EVT_TRY(owner->borrow_event(native));
    return begin_with_native(*owner, native, flags, Origin::kBorrowed, event);
}

Status destroy_event(Handle event) {
    MarkerHold marker;
    EVT_TRY(end_event(event, marker));
    if (!marker) return EVT_OK;
    if (marker->origin() == Origin::kBorrowed) [[unlikely]] {
        marker->revoke();
    } else if (Context& context = marker->owner(); context.reuses_events()) {
        marker = {}; // such a context lives for ever, so it is safe to use after this
        destroy_surplus(context);
    }
    return EVT_OK;
}

Status share_event(Handle event, Context* fallback, MarkerHold& marker) {
    for (HeldEvent held;;) {
        EVT_TRY(held.hold(event));
        marker = held.marker;
        if (marker && held.is_shared()) return EVT_OK;
        if (marker && marker->phase() != Phase::kUnrecorded) {
            marker->share();
            if (held.try_share()) return EVT_OK;
        } else {
            EVT_TRY(create_shared_marker(held, fallback, marker));
            MarkerHold for_event = marker;
            if (held.try_point_at(for_event)) return EVT_OK;
        }
    }
}

Status lend_event(Handle event, Native& native) {
    HeldEvent held;
    ContextRef context;
    EVT_TRY(hold_with_context(event, held, context));
    EVT_TRY(check_can_lend(*context));
    MarkerHold marker = held.marker;
    if (context->reuses_events()) {
        EVT_TRY(share_event(event, context.get(), marker));
    } else if (!marker || marker->phase() == Phase::kUnrecorded) {
        return fail_not_recorded();
    }
    const NativeUse use(*marker, NativeUse::Purpose::kQueue);
    // Only destroying the handle revokes a marker, and here the caller named that handle.
    if (use.status() != EVT_OK) return fail_invalid_handle(event, Kind::kEvent);
    native = use.event();
    return EVT_OK;
}

Status export_event(Handle event, uint8_t* bytes) {
    HeldEvent held;
    ContextRef context;
    EVT_TRY(hold_with_context(event, held, context));
    EVT_TRY(check_has_ipc(context->backend()));
    if ((held.flags() & EVT_INTERPROCESS) == 0) {
        return fail(EVT_ERROR_INVALID_ARGUMENT,
                    "the event cannot be exported; create it with EVT_INTERPROCESS");
    }
    MarkerHold marker;
    EVT_TRY(share_event(event, context.get(), marker));
    const NativeUse use(*marker, NativeUse::Purpose::kQueue);
    EVT_TRY(use.status());
    return marker->owner().export_event(use.event(), bytes);
}

Status import_event(Handle context, const uint8_t* bytes, Handle& event) {
    ContextRef owner;
    EVT_TRY(resolve_context(context, owner));
    Native native = nullptr;
    EVT_TRY(owner->import_event(bytes, native));
    return begin_with_native(*owner, native, EVT_INTERPROCESS | EVT_DISABLE_TIMING, Origin::kOwned,
                             event);
}

} // namespace gpuevent
