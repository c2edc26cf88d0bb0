#include "events/event.hpp"

#include "backends/backend_choice.hpp"
#include "core/context.hpp"

namespace gpuevent {
namespace {

// A shared event has no state of ours: it is always worth asking the driver.
constexpr uint64_t kSharedMarker =
    Marker::with_phase(Marker::kShared | Marker::kUnpooled, Phase::kPending);

Status normalise_flags(uint32_t& flags) {
    constexpr uint32_t kBothWaits = EVT_BLOCKING_SYNC | EVT_SPIN_SYNC;
    if ((flags & kBothWaits) == kBothWaits) [[unlikely]] {
        return fail(EVT_ERROR_INVALID_ARGUMENT,
                    "EVT_BLOCKING_SYNC and EVT_SPIN_SYNC contradict each other; choose one");
    }
    if ((flags & EVT_INTERPROCESS) != 0) flags |= EVT_DISABLE_TIMING;
    return EVT_OK;
}

// `marker` is attached already, or null.
Status publish(ThreadState& thread, Marker* marker, uint64_t bits, Handle& event) {
    uint32_t index = 0;
    if (const Status status = event_slots.take(&thread.event_slots, index); status != EVT_OK) {
        if (marker != nullptr) marker->detach(&thread);
        return status;
    }
    EventSlot& slot = event_slots.at(index);
    const uint64_t free_word = slot.word.load(std::memory_order_relaxed);
    slot.pace.store(0, std::memory_order_relaxed);
    slot.word.store(free_word | kLive | bits | EventView::bits_of_marker(marker),
                    std::memory_order_release);
    event = Handle(Kind::kEvent, index, generation_of(free_word));
    return EVT_OK;
}

Status publish_native(Context& context, Native native, uint32_t flags, uint64_t marker_bits,
                      Handle& event) {
    // Where each record makes a new native event, no one else can record this one.
    const bool shared = context.reuses_events();
    marker_bits |=
        Marker::kAttached | (shared ? kSharedMarker : Marker::with_phase(0, Phase::kPending));
    MarkerHold marker;
    EVT_TRY(adopt_native_event(context, native, flags & kNativeFlags, marker_bits, marker));
    return publish(*this_thread(), marker.get(),
                   EventView::bits_of_flags(flags) | (shared ? EventView::kShared : 0), event);
}

Status check_has_ipc(evt_backend backend) {
    return backend == EVT_BACKEND_CUDA ? EVT_OK : fail_no_ipc(backend);
}

Status check_default_has_ipc() {
    Backend* backend = nullptr;
    EVT_TRY(load_default_backend(backend));
    if (backend == &cuda_backend()) return EVT_OK;
    return check_has_ipc(backend == &host_backend() ? EVT_BACKEND_HOST : EVT_BACKEND_OPENCL);
}

[[gnu::noinline]] Status create_interprocess_event(ThreadState& thread, Handle context,
                                                   uint32_t flags, Handle& event) {
    if (context.is_null()) {
        EVT_TRY(check_default_has_ipc());
        return publish(thread, nullptr, EventView::bits_of_flags(flags) | EventView::kShared,
                       event);
    }
    ContextRef owner;
    EVT_TRY(resolve_context(context, owner));
    EVT_TRY(check_has_ipc(owner->backend()));
    Native native = nullptr;
    EVT_TRY(owner->create_event(flags & kNativeFlags, native));
    return publish_native(*owner, native, flags, 0, event);
}

// A pooled native event remembers its last record, so an unrecorded event is shared as a new one.
Status try_share_fresh(const EventView& view, Context* context, MarkerHold& marker) {
    ContextRef owner(context);
    if (!owner) EVT_TRY(resolve_context(Handle(), owner));
    if ((view.native_flags() & EVT_INTERPROCESS) != 0) EVT_TRY(check_has_ipc(owner->backend()));
    MarkerHold fresh;
    EVT_TRY(make_unpooled_marker(*owner, view.native_flags(), kSharedMarker | Marker::kAttached,
                                 fresh));
    if (!view.try_point_at(*fresh, EventView::kShared)) {
        fresh->detach(this_thread());
        return kPending;
    }
    if (marker) marker->detach(this_thread());
    marker = std::move(fresh);
    return EVT_OK;
}

Status try_share_recorded(const EventView& view, Marker& marker, Phase phase) {
    marker.set_phase(phase == Phase::kCaptured ? phase : Phase::kPending,
                     Marker::kShared | Marker::kUnpooled);
    if (!view.try_share()) return kPending;
    wait_for_readers();
    return EVT_OK;
}

// The event's context, or the default one if it has none yet.
Status hold_with_context(Handle event, EventView& view, MarkerHold& marker, ContextRef& context) {
    EVT_TRY(view.load_and_hold(event, marker));
    if (!marker) return resolve_context(Handle(), context);
    context = ContextRef(&marker->owner());
    return EVT_OK;
}

} // namespace

Status create_event(Handle context, uint32_t flags, Handle& event) {
    EVT_TRY(normalise_flags(flags));
    ThreadState* thread = this_thread();
    if (thread == nullptr) [[unlikely]]
        return fail_out_of_memory();
    if ((flags & EVT_INTERPROCESS) != 0) [[unlikely]] {
        return create_interprocess_event(*thread, context, flags, event);
    }
    Marker* marker = nullptr;
    if (context.is_null()) {
        Backend* backend = nullptr;
        EVT_TRY(load_default_backend(backend));
    } else {
        ContextRef owner;
        EVT_TRY(resolve_context(context, owner));
        EVT_TRY(owner->check_alive());
        EVT_TRY(take_marker(*thread, *owner, flags & kNativeFlags, Marker::kAttached, marker));
    }
    return publish(*thread, marker, EventView::bits_of_flags(flags), event);
}

Status wrap_event(Handle context, Native native, uint32_t flags, Handle& event) {
    EVT_TRY(normalise_flags(flags));
    ContextRef owner;
    if (context.is_null()) {
        EVT_TRY(cuda_backend().load());
        EVT_TRY(cuda_backend().default_context(owner));
    } else {
        EVT_TRY(resolve_context(context, owner));
    }
    EVT_TRY(check_can_lend(*owner));
    EVT_TRY(check_native_address(native, "event"));
    if ((flags & EVT_INTERPROCESS) != 0) EVT_TRY(check_has_ipc(owner->backend()));
    EVT_TRY(owner->borrow_event(native));
    return publish_native(*owner, native, flags, Marker::kBorrowed, event);
}

Status destroy_event(Handle event) {
    EventView view;
    do {
        if (!view.find(event)) [[unlikely]]
            return fail_invalid_handle(event, Kind::kEvent);
    } while (!view.try_end());
    if (is_inherited(view.slot())) [[unlikely]]
        return EVT_OK;

    ThreadState* thread = this_thread();
    if (Marker* marker = view.marker()) {
        if ((marker->word.load() & Marker::kBorrowed) != 0) [[unlikely]]
            marker->revoke();
        marker->detach(thread);
    }
    if (!is_worn_out(view.ended_word())) [[likely]] {
        event_slots.give(thread != nullptr ? &thread->event_slots : nullptr, event.index());
    }
    return EVT_OK;
}

Status share_event(Handle event, Context* fallback, MarkerHold& marker) {
    Status status = kPending;
    while (status == kPending) {
        EventView view;
        EVT_TRY(view.load_and_hold(event, marker));
        if (!marker) {
            status = try_share_fresh(view, fallback, marker);
            continue;
        }
        if (view.is_shared()) return EVT_OK;
        // Our hold keeps a new record in place from starting.
        spin_until([&] { return (marker->word.load() & Marker::kRecording) == 0; });
        const Phase phase = Marker::phase_of(marker->word.load());
        status = phase == Phase::kUnrecorded ? try_share_fresh(view, &marker->owner(), marker)
                                             : try_share_recorded(view, *marker, phase);
    }
    return status;
}

Status lend_event(Handle event, Native& native) {
    EventView view;
    MarkerHold marker;
    ContextRef context;
    EVT_TRY(hold_with_context(event, view, marker, context));
    EVT_TRY(check_can_lend(*context));
    if (context->reuses_events()) {
        EVT_TRY(share_event(event, context.get(), marker));
    } else if (!marker || marker->event() == nullptr) {
        return fail_not_recorded();
    }
    native = marker->event();
    return EVT_OK;
}

Status export_event(Handle event, uint8_t* bytes) {
    EventView view;
    MarkerHold marker;
    ContextRef context;
    EVT_TRY(hold_with_context(event, view, marker, context));
    EVT_TRY(check_has_ipc(context->backend()));
    if ((view.native_flags() & EVT_INTERPROCESS) == 0) {
        return fail(EVT_ERROR_INVALID_ARGUMENT,
                    "the event cannot be exported; create it with EVT_INTERPROCESS");
    }
    EVT_TRY(share_event(event, context.get(), marker));
    const NativeUse use(*marker);
    EVT_TRY(use.status());
    return marker->owner().export_event(marker->event(), bytes);
}

Status import_event(Handle context, const uint8_t* bytes, Handle& event) {
    ContextRef owner;
    EVT_TRY(resolve_context(context, owner));
    Native native = nullptr;
    EVT_TRY(owner->import_event(bytes, native));
    return publish_native(*owner, native, EVT_INTERPROCESS | EVT_DISABLE_TIMING, 0, event);
}

} // namespace gpuevent
