// A program's own contexts, queues and events, and where OpenCL differs from the other backends.

#include <cmath>

#include "raw.hpp"
#include "support/process.hpp"

using namespace test;
using namespace test::opencl;

namespace {

constexpr cl_command_queue_properties out_of_order =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

constexpr const char* foreign_driver = "STAND_IN_OPENCL=foreign";

double time_delay(evt_stream stream, int64_t ns) {
    const Event start = recorded_event(stream);
    REQUIRE_OK(evt_stream_delay(stream, ns));
    const Event end = completed_event(stream);
    double elapsed = 0;
    REQUIRE_OK(evt_elapsed_ms(start, end, &elapsed));
    return elapsed;
}

} // namespace

TEST_CASE("Two wraps of a cl_context are one context, released with its last child", "[opencl]") {
    needs_opencl();
    OwnContext own;
    own.context.reset();
    const cl_uint before = references(own.raw);
    Context first;
    Context again;
    REQUIRE_OK(evt_context_wrap(EVT_BACKEND_OPENCL, own.raw, first.out()));
    REQUIRE_OK(evt_context_wrap(EVT_BACKEND_OPENCL, own.raw, again.out()));
    CHECK(native(first) == own.raw);
    Stream stream = make_stream(first);
    Event event = make_event(again);
    first.reset();
    again.reset();

    int64_t ns = 0;
    CHECK_OK(evt_stream_delay(stream, 1 * ms));
    CHECK_OK(evt_record(event, nullptr));
    CHECK_OK(evt_record(event, stream));
    CHECK_OK(evt_synchronize_for(event, patience));
    CHECK_OK(evt_timestamp_ns(event, &ns));
    stream.reset();
    CHECK(references(own.raw) > before);
    event.reset();
    CHECK(
        eventually([&] { return evt_opencl_finish() == EVT_OK && references(own.raw) == before; }));
}

TEST_CASE("Wrapping an opened cl_context gives the opened context", "[opencl]") {
    needs_opencl();
    const OnDevice device;
    Context wrapped;
    REQUIRE_OK(evt_context_wrap(EVT_BACKEND_OPENCL, native(device.context), wrapped.out()));
    CHECK_OK(evt_record(make_event(wrapped), device.stream));
    Stream by_null;
    REQUIRE_OK(evt_stream_wrap(wrapped, nullptr, by_null.out()));
    CHECK(native(by_null) == native(evt_stream{}));
}

TEST_CASE("A wrapped cl_event is flushed, timed, and given back", "[opencl]") {
    needs_opencl();
    OwnContext own;
    cl_command_queue queue = own.make_queue();
    const Stream stream = own.wrap(queue);
    const Event start = recorded_event(stream);
    REQUIRE_OK(evt_stream_delay(stream, 2 * ms));
    cl_event raw = nullptr;
    REQUIRE_CL(CL(clEnqueueMarkerWithWaitList)(queue, 0, nullptr, &raw));
    Event end = own.wrap(raw);
    CHECK(native(end) == raw);
    REQUIRE_OK(evt_synchronize_for(end, patience));

    double elapsed = 0;
    CHECK_OK(evt_elapsed_ms(start, end, &elapsed));
    const auto end_of = [](cl_event event) {
        return property<cl_ulong>(CL(clGetEventProfilingInfo), event, CL_PROFILING_COMMAND_END);
    };
    CHECK(elapsed == static_cast<double>(end_of(raw) - end_of(native(start))) / ms);

    CHECK_OK(evt_record(end, stream));
    CHECK(native(end) != raw);
    end.reset();
    CHECK(execution_status(raw) == CL_COMPLETE);
    CHECK(eventually(
        [&] { return property<cl_uint>(CL(clGetEventInfo), raw, CL_EVENT_REFERENCE_COUNT) == 1; }));
    REQUIRE_CL(CL(clReleaseEvent)(raw));
}

TEST_CASE("An OpenCL event has nothing to lend before its first record", "[opencl]") {
    needs_opencl();
    void* lent = nullptr;
    CHECK_STATUS(evt_native(make_event(open_context()), &lent), EVT_ERROR_NOT_RECORDED);
}

TEST_CASE("Objects of two cl_contexts do not mix", "[opencl]") {
    needs_opencl();
    const OnDevice device;
    OwnContext own;
    const Stream other = make_stream(own.context);
    const Event ours = completed_event(device.stream);
    const Event theirs = completed_event(other);
    evt_stream waiter = device.stream;
    evt_stream source = other;
    double elapsed = 0;
    constexpr evt_status mismatch = EVT_ERROR_CONTEXT_MISMATCH;
    CHECK_STATUS(evt_stream_wrap(device.context, own.make_queue(), Stream().out()), mismatch);
    CHECK_ERROR_MENTIONS("another OpenCL context");
    CHECK_STATUS(evt_wrap(device.context, native(theirs), 0, Event().out()), mismatch);
    CHECK_STATUS(evt_record(ours, other), mismatch);
    CHECK_STATUS(evt_elapsed_ms(ours, theirs, &elapsed), mismatch);
    CHECK_STATUS(evt_stream_wait_event(other, ours, 0), mismatch);
    CHECK_STATUS(evt_stream_wait_streams(&waiter, 1, &source, 1), mismatch);
    CHECK(state_of(ours) == EVT_STATE_COMPLETE);
}

TEST_CASE("OpenCL objects do not mix with the host's, and have no IPC", "[opencl]") {
    needs_opencl();
    const OnDevice device;
    Context host;
    REQUIRE_OK(evt_context_open(EVT_BACKEND_HOST, 0, host.out()));
    const Stream host_stream = make_stream(host);
    const Event ours = completed_event(device.stream);
    const Event theirs = completed_event(host_stream);
    double elapsed = 0;
    CHECK_STATUS(evt_record(ours, host_stream), EVT_ERROR_CONTEXT_MISMATCH);
    CHECK_STATUS(evt_stream_wait_event(device.stream, theirs, 0), EVT_ERROR_CONTEXT_MISMATCH);
    CHECK_STATUS(evt_elapsed_ms(ours, theirs, &elapsed), EVT_ERROR_CONTEXT_MISMATCH);
    uint8_t bytes[EVT_IPC_HANDLE_SIZE] = {};
    CHECK_STATUS(evt_ipc_export(ours, bytes), EVT_ERROR_UNSUPPORTED);
    CHECK_STATUS(evt_ipc_open(device.context, bytes, Event().out()), EVT_ERROR_UNSUPPORTED);
}

TEST_CASE("The devices of one cl_context share waits but not events", "[opencl]") {
    needs_opencl();
    if (!in_fresh_process({"POCL_DEVICES=pthread pthread"})) return;
    int32_t count = 0;
    REQUIRE_OK(evt_device_count(EVT_BACKEND_OPENCL, &count));
    const auto platform_of = [](int32_t device) {
        return property<cl_platform_id>(CL(clGetDeviceInfo), device_id(device), CL_DEVICE_PLATFORM);
    };
    if (count < 2 || platform_of(count - 2) != platform_of(count - 1))
        skip("needs two devices of one platform");
    OwnContext own({device_id(count - 2), device_id(count - 1)});
    const Stream first = own.wrap(own.make_queue());
    own.device = device_id(count - 1);
    const Stream other = own.wrap(own.make_queue());

    Context of_other;
    auto info = sized<evt_device_info>();
    REQUIRE_OK(evt_stream_context(other, of_other.out()));
    REQUIRE_OK(evt_context_info(of_other, &info));
    CHECK(info.device == count - 1);
    CHECK_STATUS(evt_record(make_event(own.context), other), EVT_ERROR_CONTEXT_MISMATCH);
    CHECK_ERROR_MENTIONS("evt_stream_context");

    Gate gate(first);
    REQUIRE_OK(evt_stream_wait_event(other, recorded_event(first), 0));
    CHECK_FALSE(is_idle(other));
    gate.open();
    CHECK_OK(evt_stream_synchronize_for(other, patience));
}

TEST_CASE("On an out-of-order queue a record follows all earlier work", "[opencl]") {
    needs_opencl();
    OwnContext own;
    cl_command_queue queue = own.make_queue(out_of_order);
    const Stream stream = own.wrap(queue);
    cl_event hold = own.make_user_event();
    REQUIRE_CL(CL(clEnqueueMarkerWithWaitList)(queue, 1, &hold, nullptr));
    REQUIRE_OK(evt_stream_delay(stream, 1 * ms));
    const Event end = recorded_event(stream);
    CHECK_STATUS(evt_synchronize_for(end, 20 * ms), EVT_ERROR_TIMEOUT);
    CHECK_FALSE(is_idle(stream));
    REQUIRE_CL(CL(clSetUserEventStatus)(hold, CL_COMPLETE));
    CHECK_OK(evt_synchronize_for(end, patience));
    CHECK(eventually([&] { return is_idle(stream); }));
    CHECK(time_delay(stream, 20 * ms) > 10);
}

TEST_CASE("On an out-of-order queue later work follows every stream wait", "[opencl]") {
    needs_opencl();
    OwnContext own;
    cl_command_queue queue = own.make_queue(out_of_order);
    const Stream stream = own.wrap(queue);
    cl_event first = own.make_user_event();
    cl_event last = own.make_user_event();
    REQUIRE_OK(evt_stream_wait_event(stream, own.wrap(first), 0));
    REQUIRE_OK(evt_stream_wait_event(stream, own.wrap(last), 0));
    // With a wait list of its own, this waits for nothing else but the barriers.
    cl_event raw = nullptr;
    REQUIRE_CL(CL(clEnqueueMarkerWithWaitList)(queue, 1, &last, &raw));
    const Event later = own.wrap(raw);
    REQUIRE_CL(CL(clSetUserEventStatus)(last, CL_COMPLETE));
    CHECK_STATUS(evt_synchronize_for(later, 20 * ms), EVT_ERROR_TIMEOUT);
    REQUIRE_CL(CL(clSetUserEventStatus)(first, CL_COMPLETE));
    CHECK_OK(evt_synchronize_for(later, patience));
    REQUIRE_CL(CL(clReleaseEvent)(raw));
}

TEST_CASE("A queue without profiling orders work but keeps no time", "[opencl]") {
    needs_opencl();
    OwnContext own;
    const Stream stream = own.wrap(own.make_queue(0));
    const Event start = recorded_event(stream);
    REQUIRE_OK(evt_stream_delay(stream, 1 * ms));
    const Event end = completed_event(stream);
    double elapsed = 0;
    int64_t ns = 0;
    CHECK_STATUS(evt_elapsed_ms(start, end, &elapsed), EVT_ERROR_TIMING_DISABLED);
    CHECK_ERROR_MENTIONS("CL_QUEUE_PROFILING_ENABLE");
    CHECK(std::isnan(elapsed));
    CHECK_STATUS(evt_timestamp_ns(end, &ns), EVT_ERROR_TIMING_DISABLED);

    const Bench bench = make_bench(stream);
    int32_t more = 0;
    REQUIRE_OK(evt_bench_next(bench, &more));
    CHECK_STATUS(evt_bench_next(bench, &more), EVT_ERROR_TIMING_DISABLED);
}

TEST_CASE("A failed OpenCL event is a fault wherever it is used", "[opencl]") {
    needs_opencl();
    if (!in_fresh_process()) return;
    OwnContext own;
    const Stream stream = make_stream(own.context);
    const Event start = completed_event(stream);
    cl_event raw = own.make_user_event();
    const Event failed = own.wrap(raw);
    const Notifier notifier = make_notifier();
    REQUIRE_OK(evt_notifier_watch(notifier, failed, 1));
    REQUIRE_CL(CL(clSetUserEventStatus)(raw, CL_OUT_OF_RESOURCES));

    int32_t state = 0;
    double elapsed = 0;
    CHECK_STATUS(evt_query(failed, &state), EVT_ERROR_DEVICE_FAULT);
    CHECK(evt_last_driver_error() == execution_status(raw));
    CHECK_STATUS(evt_synchronize(failed), EVT_ERROR_DEVICE_FAULT);
    CHECK_STATUS(evt_elapsed_ms(start, failed, &elapsed), EVT_ERROR_DEVICE_FAULT);
    CHECK_STATUS(evt_stream_wait_event(stream, failed, 0), EVT_ERROR_DEVICE_FAULT);
    const evt_completion completion = next_completion(notifier);
    CHECK(completion.status == EVT_ERROR_DEVICE_FAULT);
    CHECK(completion.driver_error == execution_status(raw));
}

TEST_CASE("A record behind a failed OpenCL command is a fault", "[opencl]") {
    needs_opencl();
    if (under_tsan) skip("PoCL takes its own locks out of order when a command fails");
    if (!in_fresh_process()) return;
    OwnContext own;
    const Stream stream = make_stream(own.context);
    cl_event cause = own.make_user_event();
    // PoCL 3.1 aborts if a command fails whose event no one holds.
    cl_event barrier = nullptr;
    REQUIRE_CL(CL(clEnqueueBarrierWithWaitList)(native(stream), 1, &cause, &barrier));
    const Event event = recorded_event(stream);
    REQUIRE_CL(CL(clSetUserEventStatus)(cause, CL_OUT_OF_RESOURCES));
    const evt_status status = evt_synchronize_for(event, 2 * second);
    REQUIRE_CL(CL(clReleaseEvent)(barrier));
    // OpenCL leaves it to the driver whether a failure spreads.
    if (execution_status(native(event)) >= CL_COMPLETE) skip("the driver did not fail the marker");
    CHECK_STATUS(status, EVT_ERROR_DEVICE_FAULT);
}

TEST_CASE("An idle queue reads as idle every time, and a held one never", "[opencl]") {
    needs_opencl();
    const OnDevice device;
    for (int round = 0; round < 100; ++round) {
        const Event done = completed_event(device.stream);
        CHECK(is_idle(device.stream));
        CHECK_OK(evt_stream_synchronize_for(device.stream, 0));
    }
    Gate gate(device.stream);
    for (int round = 0; round < 10; ++round) {
        CHECK_FALSE(is_idle(device.stream));
        CHECK_STATUS(evt_stream_synchronize_for(device.stream, 0), EVT_ERROR_TIMEOUT);
    }
    gate.open();
    CHECK(eventually([&] { return is_idle(device.stream); }));
}

TEST_CASE("Long delays on many queues leave room for another queue's work", "[opencl]") {
    needs_opencl();
    if (!in_fresh_process({"POCL_MAX_PTHREAD_COUNT=1"})) return;
    const OnDevice device;
    const Stream other = make_stream(device.context);
    const auto abilities = property<cl_device_exec_capabilities>(CL(clGetDeviceInfo), device_id(),
                                                                 CL_DEVICE_EXECUTION_CAPABILITIES);
    if ((abilities & CL_EXEC_NATIVE_KERNEL) == 0) skip("needs native kernels");
    REQUIRE_OK(evt_stream_delay(device.stream, patience));
    const Event late = recorded_event(device.stream);
    CHECK_OK(evt_synchronize_for(recorded_event(other), patience / 2));
    CHECK(state_of(late) == EVT_STATE_PENDING);
}

TEST_CASE("Destroy does not wait on a driver whose release of a queue does", "[opencl]") {
    needs_opencl();
    if (!in_fresh_process({stand_in_loader, foreign_driver})) return;
    OwnContext own;
    Stream stream = make_stream(own.context);
    CHECK(eventually([&] { return is_idle(stream); }));
    Gate gate(stream);
    CHECK_FALSE(is_idle(stream));
    const Event end = recorded_event(stream);
    stream.reset();
    own.context.reset();
    CHECK(state_of(end) == EVT_STATE_PENDING);
    gate.open();
    CHECK_OK(evt_opencl_finish());
    CHECK(state_of(end) == EVT_STATE_COMPLETE);
}

TEST_CASE("Without native kernels a delay is a kernel of about its length", "[opencl]") {
    needs_opencl();
    // PoCL's compiler leaks.
    if (!in_fresh_process({stand_in_loader, foreign_driver, "LSAN_OPTIONS=detect_leaks=0"})) return;
    const OnDevice device;
    REQUIRE_OK(evt_stream_delay(device.stream, 0));
    // Loose, since a counted loop is only as steady as the machine.
    CHECK(time_delay(device.stream, 200 * ms) > 10);
}
