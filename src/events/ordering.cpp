#include "events/ordering.hpp"

#include "core/context.hpp"
#include "events/event.hpp"
#include "events/query.hpp"
#include "events/record.hpp"

namespace gpuevent {
namespace {

// The driver answers each of these by breaking the capture.
Status check_can_join(const StreamUse& stream, const Marker& captured) {
    uint64_t capture = 0;
    EVT_TRY(stream.context->capture_id(stream.native, capture));
    if (capture != 0 && capture != captured.capture_id()) {
        return fail(EVT_ERROR_CAPTURED,
                    "the stream and the event are in different graph captures, which cannot merge");
    }
    if (stream.context->can_join_captures(stream.native)) return EVT_OK;
    return fail(
        EVT_ERROR_CAPTURED,
        "the default stream cannot join the event's graph capture; use a stream of your own");
}

Status wait_externally(const StreamUse& stream, Handle event, HeldRecord& record) {
    if (record.marker) EVT_TRY(check_same_backend(*stream.context, record.marker->owner()));
    EVT_TRY(share_event(event, stream.context, record.marker));
    return wait_for_marker(stream, *record.marker, InCapture::kExternal);
}

Status mark_source(Handle source, MarkerHold& marker) {
    StreamUse stream;
    EVT_TRY(stream.open(source));
    return mark_stream_or_capture(stream, *stream.context, EVT_DISABLE_TIMING, marker);
}

Status check_streams(std::span<const evt_stream> streams, ContextRef& first_context) {
    for (evt_stream handle : streams) {
        StreamUse stream;
        EVT_TRY(stream.open(Handle(handle)));
        if (!first_context) first_context = ContextRef(stream.context);
        EVT_TRY(check_same_backend(*first_context, *stream.context));
    }
    return EVT_OK;
}

} // namespace

Status wait_for_marker(const StreamUse& stream, Marker& marker, InCapture mode) {
    EVT_TRY(check_same_backend(*stream.context, marker.owner()));
    const NativeUse use(marker, NativeUse::Purpose::kQueue);
    EVT_TRY(use.status());
    if (use.phase() == Phase::kCaptured && mode == InCapture::kRefuse) {
        EVT_TRY(check_can_join(stream, marker));
        mode = InCapture::kJoin;
    }
    const Status status =
        stream.context->wait_event(stream.native, marker.owner(), use.event(), mode);
    if (status != kCapturing) return status;
    if (use.phase() == Phase::kComplete) return EVT_OK;
    // We never recorded it, so its owner may have, in this very capture. Only the driver can tell.
    if (marker.is_shared() && marker.stream_id() == 0) {
        return stream.context->wait_event(stream.native, marker.owner(), use.event(),
                                          InCapture::kJoin);
    }
    return fail(EVT_ERROR_CAPTURED,
                "a stream that is being captured cannot wait for work outside its graph; pass "
                "EVT_EXTERNAL, or synchronize first and leave the wait out");
}

Status wait_for_event(Handle stream_handle, Handle event, uint32_t flags) {
    StreamUse stream;
    EVT_TRY(stream.open(stream_handle));
    HeldRecord record;
    EVT_TRY(record.hold(event));

    if ((flags & EVT_EXTERNAL) != 0) {
        const Status capture = stream.context->probe_capture(stream.native);
        if (capture == kCapturing) return wait_externally(stream, event, record);
        EVT_TRY(capture);
    }

    if (record.phase == Phase::kUnrecorded) {
        if ((flags & EVT_IF_RECORDED) != 0) return EVT_OK;
        return fail(EVT_ERROR_NOT_RECORDED,
                    "the event was never recorded; call evt_record first, or pass EVT_IF_RECORDED");
    }
    return record.marker ? wait_for_marker(stream, *record.marker) : EVT_OK;
}

Status wait_for_streams(std::span<const evt_stream> waiters, std::span<const evt_stream> sources) {
    if (waiters.size() * sources.size() > EVT_MAX_ARRAY) {
        return fail(
            EVT_ERROR_LIMIT,
            "%zu waiters by %zu sources is more than %d pairs; join them through one stream",
            waiters.size(), sources.size(), EVT_MAX_ARRAY);
    }
    ContextRef context;
    EVT_TRY(check_streams(waiters, context));
    EVT_TRY(check_streams(sources, context));
    if (waiters.empty()) return EVT_OK;
    for (evt_stream source : sources) {
        MarkerHold marker;
        EVT_TRY(mark_source(Handle(source), marker));
        for (evt_stream waiter : waiters) {
            if (waiter == source) continue;
            StreamUse stream;
            EVT_TRY(stream.open(Handle(waiter)));
            EVT_TRY(wait_for_marker(stream, *marker));
        }
    }
    return EVT_OK;
}

} // namespace gpuevent
