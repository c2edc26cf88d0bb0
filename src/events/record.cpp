#include "events/record.hpp"

#include "core/context.hpp"
#include "events/event.hpp"
#include "events/pool.hpp"

namespace gpuevent {
namespace {

[[gnu::noinline]] Status record_shared(Handle event, const StreamUse& stream, InCapture mode) {
    MarkerHold marker;
    EVT_TRY(share_event(event, stream.context, marker));
    EVT_TRY(check_same_backend(marker->owner(), *stream.context));
    const Status status = marker->record_shared(stream, mode);
    return status == kCapturing ? marker->record_in_capture(stream) : status;
}

// An event that is not shared gets a new marker for each record, so that whoever holds the old one
// keeps the record that it asked about.
Status record_held(Handle event, HeldEvent& held, const StreamUse& stream) {
    for (;;) {
        if (held.is_shared()) [[unlikely]]
            return record_shared(event, stream, InCapture::kRefuse);
        Context& owner = held.marker ? *held.context() : *stream.context;
        EVT_TRY(check_same_backend(owner, *stream.context));
        MarkerHold fresh;
        EVT_TRY(mark_stream_or_capture(stream, owner, held.native_flags(), fresh));
        if (held.try_point_at(fresh)) [[likely]]
            return EVT_OK;
        EVT_TRY(held.hold(event));
    }
}

} // namespace

Status record_event(Handle event, Handle stream_handle, bool external) {
    HeldEvent held;
    EVT_TRY(held.hold(event));
    StreamUse stream;
    EVT_TRY(stream.open(stream_handle, held.context()));
    if (external) [[unlikely]] {
        if (held.marker) EVT_TRY(check_same_backend(*held.context(), *stream.context));
        const Status capture = stream.context->probe_capture(stream.native);
        if (capture == kCapturing) return record_shared(event, stream, InCapture::kExternal);
        EVT_TRY(capture);
    }
    return record_held(event, held, stream);
}

Status record_event_in_context(Handle event, Handle context_handle) {
    HeldEvent held;
    EVT_TRY(held.hold(event));
    ContextRef context(context_handle.is_null() ? held.context() : nullptr);
    if (!context) EVT_TRY(resolve_context(context_handle, context));
    if (held.marker) EVT_TRY(check_same_backend(*held.context(), *context));
    EVT_TRY(check_no_known_capture(*context));
    Native follower = nullptr;
    EVT_TRY(context->follow_all_work(follower));
    StreamUse stream;
    stream.open_native(*context, follower);
    return record_held(event, held, stream);
}

Status mark_stream(const StreamUse& stream, uint32_t flags, MarkerHold& marker) {
    EVT_TRY(take_marker(*stream.context, flags, marker));
    const Status status = marker->record(stream);
    return status == kCapturing ? fail_stream_capturing() : status;
}

Status mark_stream_or_capture(const StreamUse& stream, Context& owner, uint32_t flags,
                              MarkerHold& marker) {
    EVT_TRY(take_marker(owner, flags, marker));
    const Status status = marker->record(stream);
    return status == kCapturing ? marker->record_in_capture(stream) : status;
}

} // namespace gpuevent
