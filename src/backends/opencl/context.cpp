#include "backends/opencl/context.hpp"

#include "backends/opencl/devices.hpp"
#include "backends/opencl/events.hpp"
#include "backends/opencl/queues.hpp"
#include "base/make_once.hpp"
#include "base/time.hpp"

namespace gpuevent::opencl {
namespace {

Status fail_mismatch(const Context& one, const Context& other) {
    if (one.native() != other.native()) return fail_other_context("event");
    return fail(EVT_ERROR_CONTEXT_MISMATCH,
                "the objects are on different devices (%d and %d) of one cl_context; create the "
                "event in the context that evt_stream_context gives",
                one.device(), other.device());
}

// An event's owner may not have flushed, and polling it would then never end.
Status ensure_progress(cl_event event) {
    if (const Status status = poll_submission(event); status != kPending) return status;
    cl_command_queue queue = nullptr;
    EVT_TRY(EVT_OPENCL_GET(clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE, queue));
    return queue != nullptr ? EVT_OPENCL(clFlush, queue) : EVT_OK;
}

} // namespace

Status fail_other_context(const char* object) {
    return fail(EVT_ERROR_CONTEXT_MISMATCH,
                "the %s belongs to another OpenCL context, and OpenCL cannot mix two; make or wrap "
                "both objects in one context",
                object);
}

OpenClContext::OpenClContext(OwnedContext&& context, cl_device_id device, int32_t number,
                             bool wrapped)
    : Context({.backend = EVT_BACKEND_OPENCL,
               .device = number,
               .native = context.get(),
               .reuses_events = false,
               .counted = wrapped}),
      context_(std::move(context)),
      device_id_(device),
      delays_(handle(), device) {}

OpenClContext::~OpenClContext() {
    forget_context(*this);
    if (cl_command_queue queue = default_queue_.load()) drop_queue(queue);
    if (cl_command_queue queue = follower_queue_.load()) drop_queue(queue);
}

Status OpenClContext::describe(evt_device_info& info) {
    return describe_opencl_device(device_id_, info);
}

Status OpenClContext::synchronize() { return drain_queues(handle()); }

Status OpenClContext::follow_all_work(Native& stream) {
    Vector<OwnedEvent> ends;
    EVT_TRY(mark_queues(handle(), ends));
    cl_command_queue follower = nullptr;
    EVT_TRY(own_queue(follower_queue_, follower));
    for (const OwnedEvent& end : ends) {
        EVT_TRY(wait_event(follower, *this, end.get(), InCapture::kRefuse));
    }
    stream = follower;
    return EVT_OK;
}

Status OpenClContext::resolve(Native stream, cl_command_queue& queue) {
    queue = static_cast<cl_command_queue>(stream);
    return queue != nullptr ? EVT_OK : own_queue(default_queue_, queue);
}

Status OpenClContext::own_queue(std::atomic<cl_command_queue>& kept, cl_command_queue& queue) {
    const auto make = [this](cl_command_queue& made) {
        return create_queue(handle(), device_id_, made);
    };
    return make_once(kept, queue, make, drop_queue);
}

// OpenCL 1.2 has no priorities, and orders no queue with another.
Status OpenClContext::create_stream(uint32_t /*flags*/, int32_t /*priority*/, Native& stream) {
    cl_command_queue queue = nullptr;
    EVT_TRY(create_queue(handle(), device_id_, queue));
    stream = queue;
    return EVT_OK;
}

void OpenClContext::destroy_stream(Native stream, bool /*borrowed*/) {
    if (stream != nullptr) drop_queue(static_cast<cl_command_queue>(stream));
}

Status OpenClContext::lend_stream(Native stream, Native& lent) {
    cl_command_queue queue = nullptr;
    EVT_TRY(resolve(stream, queue));
    lent = queue;
    return EVT_OK;
}

Status OpenClContext::stream_id(Native stream, uint64_t& id) {
    cl_command_queue queue = nullptr;
    EVT_TRY(resolve(stream, queue));
    id = id_of_queue(queue);
    return EVT_OK;
}

Status OpenClContext::query_stream(Native stream) {
    auto* queue = stream != nullptr ? static_cast<cl_command_queue>(stream) : default_queue_.load();
    return queue != nullptr ? query_queue(queue) : EVT_OK;
}

Status OpenClContext::delay(Native stream, int64_t ns) {
    cl_command_queue queue = nullptr;
    EVT_TRY(resolve(stream, queue));
    return delays_.enqueue(queue, ns);
}

Status OpenClContext::create_event(uint32_t /*flags*/, Native& event) {
    event = nullptr;
    return EVT_OK;
}

Status OpenClContext::borrow_event(Native event) {
    auto* borrowed = static_cast<cl_event>(event);
    cl_context context = nullptr;
    EVT_TRY(EVT_OPENCL_GET(clGetEventInfo, borrowed, CL_EVENT_CONTEXT, context));
    if (context != handle()) return fail_other_context("event");
    EVT_TRY(ensure_progress(borrowed));
    return EVT_OPENCL(clRetainEvent, borrowed);
}

void OpenClContext::destroy_event(Native event, bool /*borrowed*/) {
    const OwnedEvent released(static_cast<cl_event>(event));
}

Status OpenClContext::record(Native stream, Context& owner, Native& event, InCapture /*mode*/) {
    if (&owner != this) [[unlikely]]
        return fail_mismatch(*this, owner);
    cl_command_queue queue = nullptr;
    EVT_TRY(resolve(stream, queue));
    OwnedEvent marker;
    EVT_TRY(mark_queue(queue, marker));
    event = marker.leak();
    return EVT_OK;
}

Status OpenClContext::wait_event(Native stream, Context& owner, Native event, InCapture /*mode*/) {
    if (owner.native() != native()) return fail_other_context("event or the other stream");
    // PoCL never runs a command that is queued behind one that has failed already.
    if (const Status status = query_event(event); status != kPending) return status;
    cl_command_queue queue = nullptr;
    cl_command_queue_properties properties = 0;
    EVT_TRY(resolve(stream, queue));
    EVT_TRY(EVT_OPENCL_GET(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES, properties));

    auto* awaited = static_cast<cl_event>(event);
    // Out of order, PoCL lets a barrier with a wait list replace the one before. A marker does
    // wait for that one.
    OwnedEvent link;
    if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
        EVT_TRY(EVT_OPENCL(clEnqueueMarkerWithWaitList, queue, 1, &awaited, link.out()));
        awaited = link.get();
    }
    EVT_TRY(EVT_OPENCL(clEnqueueBarrierWithWaitList, queue, 1, &awaited, nullptr));
    return EVT_OPENCL(clFlush, queue);
}

Status OpenClContext::elapsed(Native start, Context& owner, Native end, double& ms) {
    if (&owner != this) return fail_mismatch(*this, owner);
    EVT_TRY(query_event(start));
    EVT_TRY(query_event(end));
    cl_ulong from = 0;
    cl_ulong to = 0;
    EVT_TRY(end_time_of(static_cast<cl_event>(start), from));
    EVT_TRY(end_time_of(static_cast<cl_event>(end), to));
    ms = to_ms(static_cast<int64_t>(to - from));
    return EVT_OK;
}

Status OpenClContext::query_event(Native event) {
    EVT_TRY(check_running());
    return poll_event(static_cast<cl_event>(event));
}

} // namespace gpuevent::opencl
