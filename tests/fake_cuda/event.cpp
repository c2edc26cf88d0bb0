// Events.
#include "driver.hpp"

namespace fake_cuda {
namespace {

constexpr Nanoseconds timed_record_duration = 1280;
constexpr unsigned known_flags =
    CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS;

// A query outlives the context, until a primary one is retained again.
CUresult find_event_for_query(CUevent handle, EventPtr& event) {
    if (handle == nullptr) return CUDA_ERROR_INVALID_HANDLE;
    event = driver().events[handle];
    if (driver().contexts[event->context->handle] != event->context) {
        crash("the event's context was reset and retained again");
    }
    TRY(health(*event->context));
    if (!event->capture) return CUDA_SUCCESS;
    return event->capture->ended ? CUDA_ERROR_INVALID_VALUE
                                 : invalidate(*event->capture, CUDA_ERROR_CAPTURED_EVENT);
}

std::function<bool()> completion_test(const Event& event) {
    if (event.slot != nullptr) return latest_record_test(*event.slot);
    return [record = event.record] { return is_done(record); };
}

CUresult capture_record(Stream& stream, const EventPtr& event, bool external) {
    if (external) {
        Node node;
        node.records = event;
        capture_node(stream, std::move(node));
        event->capture.reset();
        return CUDA_SUCCESS;
    }
    if (event->slot != nullptr) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    event->capture = stream.capture;
    event->capture_tail = stream.capture_tail;
    return CUDA_SUCCESS;
}

CUresult record(CUevent event_handle, CUstream stream_handle, unsigned flags) {
    if (flags > CU_EVENT_RECORD_EXTERNAL) return CUDA_ERROR_INVALID_VALUE;
    if (event_handle == nullptr) return CUDA_ERROR_INVALID_HANDLE;
    const EventPtr event = find_event(event_handle);
    StreamPtr stream;
    TRY(find_stream_for_work(stream_handle, stream));
    Context& context = *stream->context;
    if (event->context != stream->context && event->context != context.green_parent) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    if (stream->capture) return capture_record(*stream, event, flags != 0);
    if (flags != 0) return CUDA_ERROR_ILLEGAL_STATE;

    TRY(block_before_queueing(*stream));
    if (event->is_timed()) TRY(block_until_room(*stream));
    enqueue_record(stream, *event, event->is_timed());
    return CUDA_SUCCESS;
}

CUresult elapsed(float* ms, CUevent start_handle, CUevent end_handle) {
    if (ms == nullptr) return CUDA_ERROR_INVALID_VALUE;
    EventPtr start;
    EventPtr end;
    TRY(find_event_for_query(start_handle, start));
    TRY(find_event_for_query(end_handle, end));
    if (!start->is_timed() || !end->is_timed() || !start->record || !end->record ||
        start->context != end->context) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    if (!is_done(start->record) || !is_done(end->record)) return CUDA_ERROR_NOT_READY;
    const Nanoseconds ns =
        device_timestamp(end->record->end) - device_timestamp(start->record->end);
    *ms = static_cast<float>(static_cast<double>(ns) / 1e6);
    return CUDA_SUCCESS;
}

} // namespace

EventPtr find_event(CUevent handle) {
    EventPtr event = driver().events[handle];
    if (event->context->destroyed) crash("the event's context was destroyed or reset");
    return event;
}

void enqueue_record(const StreamPtr& stream, Event& event, bool takes_queue_entry) {
    Work work;
    work.duration = event.is_timed() ? timed_record_duration : 0;
    work.takes_queue_entry = takes_queue_entry;
    if (event.slot != nullptr) publish_record(*event.slot, work);
    event.record = enqueue(stream, std::move(work));
    event.capture.reset();
}

void enqueue_wait(const StreamPtr& stream, const Event& event) {
    Work work;
    if (event.slot != nullptr) work.may_start = latest_record_test(*event.slot);
    enqueue(stream, std::move(work), event.slot != nullptr ? nullptr : event.record);
}

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
    ENTER(cuEventCreate);
    auto event = std::make_shared<Event>();
    event->flags = flags;
    const bool interprocess = (flags & CU_EVENT_INTERPROCESS) != 0;
    if (handle == nullptr || (flags & ~known_flags) != 0 || (interprocess && event->is_timed())) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    TRY(healthy_current_context(event->context));
    TRY(block_before_creating_or_destroying(*event->context));
    if (interprocess) TRY(acquire_slot(*event));
    *handle = driver().events.add(std::move(event));
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent handle) {
    if (is_forked_child()) return CUDA_SUCCESS;
    ENTER_AS(cuEventDestroy_v2, Call::Needs::init_and_cannot_fail);
    if (handle == nullptr) return CUDA_ERROR_INVALID_HANDLE;
    const EventPtr event = find_event(handle);
    if (event->slot != nullptr) release_slot(*event);
    driver().events.objects.erase(handle);
    TRY(block_before_creating_or_destroying(*event->context));
    return injected_failure(FunctionId::cuEventDestroy_v2);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    ENTER(cuEventRecord);
    return record(event, stream, 0);
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
    ENTER(cuEventRecordWithFlags);
    return record(event, stream, flags);
}

CUresult cuCtxRecordEvent(CUcontext context_handle, CUevent event_handle) {
    ENTER(cuCtxRecordEvent);
    if (event_handle == nullptr) return CUDA_ERROR_INVALID_HANDLE;
    const ContextPtr context = driver().contexts[context_handle];
    TRY(health(*context));
    const EventPtr event = find_event(event_handle);
    if (event->context != context) return CUDA_ERROR_INVALID_HANDLE;
    TRY(invalidate_captures(*context));
    TRY(block_until(*context, [&] { return context->root().lock_holders == 0; }));
    const auto follower = std::make_shared<Stream>();
    follower->context = context;
    follower->flags = CU_STREAM_NON_BLOCKING;
    for (const OperationPtr& work : all_work(*context)) enqueue(follower, {}, work);
    enqueue_record(follower, *event, false);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent handle) {
    if (is_forked_child()) return CUDA_SUCCESS;
    ENTER(cuEventQuery);
    EventPtr event;
    TRY(find_event_for_query(handle, event));
    TRY(check_unsafe_call());
    const bool done = event->slot != nullptr ? completion_test(*event)() : is_done(event->record);
    return done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent handle) {
    ENTER(cuEventSynchronize);
    EventPtr event;
    TRY(find_event_for_query(handle, event));
    TRY(check_unsafe_call());
    return block_until(*event->context, completion_test(*event));
}

CUresult cuEventElapsedTime(float* ms, CUevent start, CUevent end) {
    ENTER(cuEventElapsedTime);
    return elapsed(ms, start, end);
}

CUresult cuEventElapsedTime_v2(float* ms, CUevent start, CUevent end) {
    ENTER(cuEventElapsedTime_v2);
    return elapsed(ms, start, end);
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent event_handle, unsigned flags) {
    ENTER(cuStreamWaitEvent);
    if (flags > CU_EVENT_WAIT_EXTERNAL) return CUDA_ERROR_INVALID_VALUE;
    if (event_handle == nullptr) return CUDA_ERROR_INVALID_HANDLE;
    const EventPtr event = find_event(event_handle);
    StreamPtr stream;
    TRY(find_stream_for_work(stream_handle, stream));
    if (flags != 0) {
        if (!stream->capture) return CUDA_ERROR_ILLEGAL_STATE;
        Node node;
        node.waits_for = event;
        capture_node(*stream, std::move(node));
        return CUDA_SUCCESS;
    }
    if (stream->capture || event->capture) return capture_wait(stream, *event);
    enqueue_wait(stream, *event);
    return CUDA_SUCCESS;
}

} // namespace fake_cuda
