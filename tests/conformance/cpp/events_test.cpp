// gpuevent.hpp: ownership, streams, events and waits.
#include <cstdlib>
#include <limits>
#include <sstream>
#include <string>
#include <vector>

#include "helpers.hpp"
#include "support/cuda.hpp"
#include "support/process.hpp"

using namespace cpp_test;
using namespace gpuevent;
using namespace std::chrono_literals;
namespace cuda = test::cuda;
using test::Gate;

static_assert(is_move_only<Context> && is_move_only<Stream> && is_move_only<Event> &&
              is_move_only<Notifier>);
static_assert(sizeof(Event) == sizeof(evt_event));
static_assert(!std::is_convertible_v<CUstream, Event>);
static_assert(!std::is_constructible_v<Stream, std::nullptr_t>, "that would be no default stream");
static_assert(!std::is_convertible_v<int, Timeout>, "a time needs its unit");

static_assert(Timeout(10ms).ns() == 10'000'000);
static_assert(Timeout(1.5s).ns() == 1'500'000'000);
static_assert(Timeout(std::chrono::duration<int, std::pico>(1)).ns() == 1, "never early");
static_assert(Timeout(-1ns).ns() == 0, "-1 must not become EVT_FOREVER");
static_assert(Timeout(std::chrono::hours::min()).ns() == 0);
static_assert(Timeout(std::chrono::hours::max()).ns() == EVT_FOREVER);
static_assert(Timeout(std::chrono::duration<uint64_t, std::nano>::max()).ns() == EVT_FOREVER);
static_assert(Timeout(Milliseconds(std::numeric_limits<double>::infinity())).ns() == EVT_FOREVER);
static_assert(Timeout(std::chrono::nanoseconds::max() - 1ns).ns() == INT64_MAX - 1);
static_assert(forever.ns() == EVT_FOREVER);

TEST_CASE_METHOD(OnDevice, "C++: a moved-from object is refused, not taken for the default",
                 "[cpp]") {
    Event event(stream);
    const Event kept_event = std::move(event);
    const Stream kept_stream = std::move(stream);
    const Context kept_context = std::move(context);
    CHECK((!event && !stream && !context));
    CHECK(event.get() == nullptr);

    CHECK_THROWS_STATUS(event.synchronize(), EVT_ERROR_INVALID_HANDLE);
    CHECK_THROWS_STATUS(kept_event.record(stream), EVT_ERROR_INVALID_HANDLE);
    CHECK_THROWS_STATUS(stream.synchronize(), EVT_ERROR_INVALID_HANDLE);
    CHECK_THROWS_STATUS(stream.get(), EVT_ERROR_INVALID_HANDLE);
    CHECK_THROWS_STATUS(stream_wait({kept_stream}, {stream}), EVT_ERROR_INVALID_HANDLE);
    CHECK_THROWS_STATUS(context.synchronize(), EVT_ERROR_INVALID_HANDLE);
    CHECK_THROWS_STATUS(Stream(context), EVT_ERROR_INVALID_HANDLE);
    CHECK_THROWS_STATUS(Event(context), EVT_ERROR_INVALID_HANDLE);
    CHECK(kept_event.synchronize_for(patience));
}

TEST_CASE_METHOD(OnDevice, "C++: each handle is destroyed once, by its last owner", "[cpp]") {
    int32_t state = 0;
    Event event(context);
    evt_event replaced = event.handle();
    event = Event(context);
    CHECK_STATUS(evt_query(replaced, &state), EVT_ERROR_INVALID_HANDLE);

    Event& same = event;
    event = std::move(same);
    CHECK(event.state() == EventState::unrecorded);

    evt_event released = event.release();
    CHECK_FALSE(event);
    CHECK(Event::adopt(released).state() == EventState::unrecorded);
    CHECK_STATUS(evt_query(released, &state), EVT_ERROR_INVALID_HANDLE);
}

TEST_CASE_METHOD(OnDevice, "C++: an error carries the status and the library's message", "[cpp]") {
    const Event never_recorded(context);
    try {
        never_recorded.synchronize();
        FAIL("nothing was thrown");
    } catch (const Error& error) {
        CHECK(error.status() == EVT_ERROR_NOT_RECORDED);
        CHECK(error.driver_error() == 0);
        CHECK_FALSE(error.index().has_value());
        CHECK(error.what() == "EVT_ERROR_NOT_RECORDED: " + std::string(evt_last_error()));
    }
}

TEST_CASE_METHOD(OnDevice, "C++: bad durations, flags and names are refused", "[cpp]") {
    const Milliseconds not_a_number(std::numeric_limits<double>::quiet_NaN());
    CHECK_THROWS_STATUS(stream.synchronize_for(not_a_number), EVT_ERROR_INVALID_ARGUMENT);
    CHECK_THROWS_STATUS(stream.delay(-0.1ns), EVT_ERROR_INVALID_ARGUMENT);
    CHECK_THROWS_STATUS(stream.delay(std::chrono::hours::max()), EVT_ERROR_LIMIT);
    CHECK_THROWS_STATUS(Event(EventFlags::timed | EventFlags::interprocess),
                        EVT_ERROR_INVALID_ARGUMENT);
    CHECK_THROWS_STATUS(Event(EventFlags::spin_sync | EventFlags::blocking_sync),
                        EVT_ERROR_INVALID_ARGUMENT);
    CHECK_THROWS_STATUS(stream.set_name(std::string("a\0b", 3)), EVT_ERROR_INVALID_ARGUMENT);
    CHECK_THROWS_STATUS(stream.set_name(nullptr), EVT_ERROR_INVALID_ARGUMENT);
}

TEST_CASE_METHOD(OnDevice, "C++: contexts and devices describe themselves", "[cpp]") {
    const Backend backend{test::backend()};
    CHECK(describe_backend(backend).device_count == device_count(backend));
    CHECK(std::string(describe_device(backend).name) == stream.context().info().name);
    CHECK(Context::current().info().backend == test::backend());
    CHECK_THROWS_STATUS(Context(backend, device_count(backend)), EVT_ERROR_NO_DEVICE);

    stream.delay(1ms);
    context.synchronize();
    CHECK(stream.is_idle());
}

TEST_CASE_METHOD(OnDevice, "C++: an event is untimed unless asked", "[cpp]") {
    const auto before = std::chrono::steady_clock::now();
    const Event untimed(stream);
    const Event start(stream, true);
    stream.delay(2ms);
    const Event end(context, EventFlags::timed | EventFlags::blocking_sync);
    end.record(stream);
    end.synchronize();

    CHECK_THROWS_STATUS(elapsed(untimed, end), EVT_ERROR_TIMING_DISABLED);
    CHECK(elapsed(start, end).count() >= 1.95);
    CHECK((end.timestamp() > before));
    CHECK((end.timestamp() < std::chrono::steady_clock::now() + 100ms));
}

TEST_CASE_METHOD(OnDevice, "C++: 0 and nullptr are the default stream on every backend", "[cpp]") {
    const CudaEvent from_zero(0); // NOLINT(modernize-use-nullptr): as Faiss's callers write it
    const CudaEvent from_null(nullptr);
    from_zero.streamWaitOnEvent(nullptr);
    from_zero.cpuWaitOnEvent();
    from_null.cpuWaitOnEvent();
    CHECK((from_zero.is_complete() && from_null.is_complete()));
}

TEST_CASE_METHOD(OnDevice, "C++: CudaEvent works on raw streams as Faiss's does", "[cpp]") {
    test::needs_cuda();
    const Stream other(context, StreamFlags::non_blocking);
    CUstream producer = stream.get();
    CUstream consumer = other.get();

    Gate gate(stream.handle());
    CudaEvent event(producer);
    event.streamWaitOnEvent(consumer);
    CudaEvent after(consumer);
    CHECK_FALSE(after.is_complete());
    CUevent raw = event.get();
    CHECK(cuda::api().cuEventQuery(raw) == cuda::not_ready);

    gate.open();
    after.cpuWaitOnEvent();
    CHECK_CU(cuda::api().cuEventQuery(raw));
}

TEST_CASE_METHOD(OnDevice, "C++: native objects are lent and borrowed", "[cpp]") {
    test::needs_cuda();
    const Context borrowed = Context::wrap(Backend::cuda, context.native());
    {
        const auto scope = borrowed.push();
        CUcontext current = nullptr;
        CHECK_CU(cuda::api().cuCtxGetCurrent(&current));
        CHECK(current == context.native());
    }
    const Stream wrapped = Stream::wrap(stream.native());
    const Event start(wrapped, true);
    const Event end(wrapped, true);
    const Event same_end = Event::wrap(end.native(), EventFlags::timed, borrowed);
    same_end.synchronize();
    CHECK(elapsed(start, same_end).count() == elapsed(start, end).count());
}

TEST_CASE_METHOD(OnDevice, "C++: stream_wait holds every waiter behind every source", "[cpp]") {
    std::vector<Stream> waiters;
    waiters.emplace_back(context, StreamFlags::non_blocking);
    waiters.emplace_back(context, StreamFlags::non_blocking, -1);
    const Stream idle_source(context, StreamFlags::non_blocking);

    Gate gate(stream.handle());
    if (test::on_cuda()) {
        const std::vector<CUstream> raw_sources{idle_source.get(), stream.get()};
        streamWait(waiters, raw_sources);
    } else {
        stream_wait(waiters, {idle_source, stream.handle()});
    }
    for (const Stream& waiter : waiters) CHECK_HELD(gate, !Event(waiter).is_complete());
    gate.open();
    for (const Stream& waiter : waiters) CHECK(waiter.synchronize_for(patience));
}

TEST_CASE_METHOD(OnDevice, "C++: record and wait flags reach the library", "[cpp]") {
    const Event event(context);
    CHECK_THROWS_STATUS(stream.wait(event), EVT_ERROR_NOT_RECORDED);
    CHECK_NOTHROW(stream.wait(event, WaitFlags::if_recorded | WaitFlags::external));
    CHECK_THROWS_STATUS(event.record(stream, RecordFlags{0x80}), EVT_ERROR_INVALID_ARGUMENT);
    event.record(stream, RecordFlags::external);
    CHECK(event.synchronize_for(patience));
}

TEST_CASE_METHOD(OnDevice, "C++: a timed wait answers false and leaves the event usable", "[cpp]") {
    std::vector<Event> events(2);
    events[1].record(stream);
    events[1].synchronize();
    Gate gate(stream.handle());
    events[0].record(stream);

    CHECK_HELD(gate, !events[0].synchronize_for(-1ns));
    CHECK_HELD(gate, !stream.synchronize_for(100us));
    CHECK_HELD(gate, !synchronize_all_for(events, 0.1ms));
    CHECK_HELD(gate, !synchronize_any_for({events[0]}, 0s).has_value());
    CHECK_HELD(gate, synchronize_any(events) == 1);

    gate.open();
    synchronize_all({events[0], events[1].handle()});
    CHECK(events[0].synchronize_for(std::chrono::hours::max()));
    CHECK(synchronize_any_for(events, forever).value() == 0);
    CHECK(synchronize_all_for(std::vector<Event>(), 0s));
}

TEST_CASE_METHOD(OnDevice, "C++: synchronize_any names the event that failed", "[cpp]") {
    const Event never_recorded(context);
    try {
        synchronize_any({never_recorded, test::from_bits<evt_event>(12345)});
        FAIL("nothing was thrown");
    } catch (const Error& error) {
        CHECK(error.status() == EVT_ERROR_INVALID_HANDLE);
        CHECK(error.index().value_or(SIZE_MAX) == 1);
    }
}

TEST_CASE_METHOD(OnDevice, "C++: a notifier delivers each watch once", "[cpp]") {
    const Notifier notifier;
    CHECK(notifier.fd() >= 0);
    CHECK(notifier.drain().empty());

    constexpr uint64_t cancelled_watches = 128; // whole batches of drain, to try its last one
    Gate gate(stream.handle(), 300 * test::ms);
    const Event event(stream);
    for (uint64_t i = 0; i < cancelled_watches; i++) notifier.watch(event, 1);
    notifier.cancel(1);
    const std::vector<Completion> cancelled = notifier.drain();
    REQUIRE(cancelled.size() == cancelled_watches);
    CHECK_HELD(gate, cancelled.back().status == EVT_ERROR_CANCELLED);

    notifier.watch(test::on_cuda() ? StreamRef(stream.get()) : StreamRef(stream), 2);
    gate.open();
    Completion completion{};
    REQUIRE(test::eventually([&] { return notifier.drain(&completion, 1) == 1; }));
    CHECK(completion.tag == 2);
    CHECK_OK(completion.status);
}

TEST_CASE("C++: the importing side of an interprocess event", "[.]") {
    const char* text = std::getenv("IPC_BYTES");
    if (text == nullptr) test::skip("only another case runs this one");
    IpcHandle bytes{};
    std::istringstream numbers(text);
    for (uint8_t& byte : bytes) {
        int number = 0;
        numbers >> number;
        byte = static_cast<uint8_t>(number);
    }
    CHECK(Event::ipc_open(bytes).synchronize_for(patience));
}

TEST_CASE_METHOD(OnDevice, "C++: an interprocess event opens in another process", "[cpp]") {
    test::needs_cuda();
    const Event event(context, EventFlags::interprocess);
    event.record(stream);
    event.synchronize();
    CHECK_THROWS_STATUS(Event::ipc_open(event.ipc_export(), context), EVT_ERROR_INVALID_ARGUMENT);

    std::string variable = "IPC_BYTES=";
    for (const uint8_t byte : event.ipc_export()) variable += std::to_string(byte) + " ";
    test::check_case_passes("C++: the importing side of an interprocess event", {variable});
}

TEST_CASE("C++: the OpenCL calls answer as the C ones do", "[cpp]") {
    test::needs_opencl();
    CHECK((have_opencl() && use_opencl()));
    CHECK(have_amd_blas() == (evt_have_amd_blas() == 1));
    CHECK(have_amd_fft() == (evt_have_amd_fft() == 1));

    const Stream stream;
    stream.delay(2ms);
    const Event event(stream);
    set_use_opencl(false);
    CHECK_FALSE(use_opencl());
    set_use_opencl(true);
    opencl_finish();
    CHECK(event.is_complete());
}
