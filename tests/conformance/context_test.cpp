// Backends, devices, contexts, and what NULL stands for.
#include <array>
#include <cstring>
#include <thread>

#include "support/process.hpp"
#include "support/test.hpp"

using namespace test;

namespace {

constexpr const char* no_cuda = "GPUEVENT_CUDA_LIBRARY=no-such-driver.so";
constexpr const char* no_opencl = "GPUEVENT_OPENCL_LIBRARY=no-such-loader.so";

evt_device_info info_of(evt_context context) {
    auto info = sized<evt_device_info>();
    REQUIRE_OK(evt_context_info(context, &info));
    return info;
}

} // namespace

TEST_CASE_METHOD(KeepsThread, "A backend describes itself and each of its devices", "[context]") {
    int32_t count = 0;
    auto about = sized<evt_backend_info>();
    REQUIRE_OK(evt_device_count(backend(), &count));
    REQUIRE_OK(evt_backend_describe(backend(), &about));
    CHECK(count >= 1);
    CHECK(about.backend == backend());
    CHECK(about.device_count == count);
    CHECK((about.library[0] == '\0') == on_host());
    if (on_host()) CHECK(about.driver_version == 0);
    if (on_cuda()) CHECK(about.driver_version >= 12000);

    for (int32_t device = 0; device < count; ++device) {
        auto described = sized<evt_device_info>();
        REQUIRE_OK(evt_device_describe(backend(), device, &described));
        CHECK(described.backend == backend());
        CHECK(described.device == device);
        CHECK(std::strlen(described.name) > 0);
        const evt_device_info opened = info_of(open_context(device));
        CHECK(opened.backend == backend());
        CHECK(opened.device == device);
        CHECK(opened.driver_version == described.driver_version);
        CHECK(std::string(opened.name) == described.name);
    }
}

TEST_CASE_METHOD(KeepsThread, "There is no device past the last one", "[context]") {
    int32_t count = 0;
    auto info = sized<evt_device_info>();
    Context context;
    REQUIRE_OK(evt_device_count(backend(), &count));
    for (const int32_t device : {count, INT32_MAX}) {
        CHECK_STATUS(evt_device_describe(backend(), device, &info), EVT_ERROR_NO_DEVICE);
        CHECK_STATUS(evt_context_open(backend(), device, context.out()), EVT_ERROR_NO_DEVICE);
        CHECK_ERROR_MENTIONS(std::to_string(device));
        CHECK(is_invalid(context));
    }
    CHECK_STATUS(evt_context_open(backend(), -1, context.out()), EVT_ERROR_INVALID_ARGUMENT);
    CHECK_ERROR_MENTIONS("-1");
    CHECK(is_invalid(context));
}

TEST_CASE("An unknown backend is refused", "[context]") {
    for (const evt_backend unknown : {-1, 4, INT32_MAX}) {
        int32_t count = 1;
        auto about = sized<evt_backend_info>();
        auto info = sized<evt_device_info>();
        Context context;
        CHECK_STATUS(evt_device_count(unknown, &count), EVT_ERROR_INVALID_ARGUMENT);
        CHECK(count == 0);
        CHECK_STATUS(evt_backend_describe(unknown, &about), EVT_ERROR_INVALID_ARGUMENT);
        CHECK_STATUS(evt_device_describe(unknown, 0, &info), EVT_ERROR_INVALID_ARGUMENT);
        CHECK_STATUS(evt_context_open(unknown, 0, context.out()), EVT_ERROR_INVALID_ARGUMENT);
        CHECK_STATUS(evt_context_wrap(unknown, &count, context.out()), EVT_ERROR_INVALID_ARGUMENT);
        CHECK(is_invalid(context));
    }
}

TEST_CASE_METHOD(OnDevice, "Two handles to one device's context work together", "[context]") {
    const Context again = open_context();
    CHECK(again.get() != context.get());
    const Event start = completed_event(stream);
    const Event end = make_event(again);
    double elapsed = -1;
    REQUIRE_OK(evt_record(end, stream));
    REQUIRE_OK(evt_synchronize(end));
    CHECK_OK(evt_elapsed_ms(start, end, &elapsed));
    CHECK(elapsed >= 0);
}

TEST_CASE_METHOD(OnDevice, "A context that is lent can be wrapped", "[context]") {
    void* native = nullptr;
    Context wrapped;
    if (on_host()) {
        CHECK_STATUS(evt_context_native(context, &native), EVT_ERROR_UNSUPPORTED);
        CHECK_STATUS(evt_context_wrap(backend(), &native, wrapped.out()), EVT_ERROR_UNSUPPORTED);
        return;
    }
    void* again = nullptr;
    REQUIRE_OK(evt_context_native(context, &native));
    CHECK_STATUS(evt_context_wrap(EVT_BACKEND_AUTO, native, wrapped.out()),
                 EVT_ERROR_INVALID_ARGUMENT);
    CHECK_STATUS(evt_context_wrap(backend(), nullptr, wrapped.out()), EVT_ERROR_INVALID_ARGUMENT);
    REQUIRE_OK(evt_context_wrap(backend(), native, wrapped.out()));
    CHECK_OK(evt_context_native(wrapped, &again));
    CHECK(again == native);
    CHECK(std::string(info_of(wrapped).name) == info_of(context).name);
    CHECK_OK(evt_record(make_event(wrapped), stream));
    wrapped.reset();
    CHECK(state_of(completed_event(stream)) == EVT_STATE_COMPLETE);
}

TEST_CASE_METHOD(OnDevice, "Each pop needs a push on the same thread", "[context]") {
    CHECK_STATUS(evt_context_pop(context), EVT_ERROR_INVALID_ARGUMENT);
    REQUIRE_OK(evt_context_push(context));
    CHECK_OK(evt_context_push(context));
    std::jthread([&] {
        CHECK_STATUS(evt_context_pop(context), EVT_ERROR_INVALID_ARGUMENT);
    }).join();
    CHECK_OK(evt_context_pop(context));
    CHECK_OK(evt_context_pop(context));
    CHECK_STATUS(evt_context_pop(context), EVT_ERROR_INVALID_ARGUMENT);
    CHECK_ERROR_MENTIONS("push");
}

TEST_CASE_METHOD(OnDevice, "Synchronizing a context waits for all its streams", "[context]") {
    const Stream other = make_stream(context, 0);
    REQUIRE_OK(evt_stream_delay(stream, 8 * ms));
    REQUIRE_OK(evt_stream_delay(other, 4 * ms));
    const Event first = recorded_event(stream);
    const Event last = recorded_event(other);
    CHECK_OK(evt_context_synchronize(context));
    CHECK(state_of(first) == EVT_STATE_COMPLETE);
    CHECK(state_of(last) == EVT_STATE_COMPLETE);
}

TEST_CASE_METHOD(OnDevice, "Handles work on after their parents' are destroyed", "[context]") {
    const Event start = make_event(context);
    const Event end = make_event(context);
    context.reset();
    REQUIRE_OK(evt_record(start, stream));
    REQUIRE_OK(evt_stream_delay(stream, 2 * ms));
    REQUIRE_OK(evt_record(end, stream));
    REQUIRE_OK(evt_stream_context(stream, context.out()));
    stream.reset();
    CHECK(info_of(context).backend == backend());
    context.reset();

    double elapsed = 0;
    CHECK_OK(evt_synchronize_for(end, patience));
    CHECK_OK(evt_elapsed_ms(start, end, &elapsed));
    CHECK(elapsed >= 1.9);
    CHECK_OK(evt_record(end, nullptr));
    CHECK_OK(evt_synchronize_for(end, patience));
}

TEST_CASE_METHOD(OnDevice, "NULL is device 0's context and its default stream", "[context]") {
    CHECK(info_of(nullptr).backend == backend());
    CHECK(info_of(nullptr).device == 0);
    CHECK_OK(evt_record(make_event(context), make_stream(nullptr)));

    Context of_default_stream;
    REQUIRE_OK(evt_stream_context(nullptr, of_default_stream.out()));
    CHECK_OK(evt_record(make_event(of_default_stream), stream));
    CHECK_OK(evt_context_push(nullptr));
    CHECK_OK(evt_context_pop(nullptr));

    const Event event = make_event(nullptr);
    Gate gate(nullptr);
    REQUIRE_OK(evt_record(event, nullptr));
    CHECK_HELD(gate, !is_idle(nullptr));
    CHECK_HELD(gate, state_of(event) == EVT_STATE_PENDING);
    gate.open();
    CHECK_OK(evt_stream_synchronize(nullptr));
    CHECK(state_of(event) == EVT_STATE_COMPLETE);
    CHECK_OK(evt_context_synchronize(nullptr));
}

TEST_CASE_METHOD(OnDevice, "An event made without a context takes its stream's", "[context]") {
    int32_t count = 0;
    REQUIRE_OK(evt_device_count(backend(), &count));
    if (count < 2) skip("needs two devices");
    const Stream on_second = make_stream(open_context(1));
    const Event event = make_event(nullptr);
    CHECK(state_of(event) == EVT_STATE_UNRECORDED);
    CHECK_OK(evt_record(event, on_second));
    CHECK_STATUS(evt_record(event, stream), EVT_ERROR_CONTEXT_MISMATCH);
    CHECK_OK(evt_record(event, nullptr));
    CHECK_OK(evt_synchronize_for(event, patience));

    double elapsed = 0;
    CHECK_STATUS(evt_elapsed_ms(event, completed_event(stream), &elapsed),
                 EVT_ERROR_CONTEXT_MISMATCH);
}

TEST_CASE_METHOD(OnDevice, "Backends mix in host waits and nowhere else", "[context]") {
    if (on_host()) skip("needs a second backend");
    Context host;
    REQUIRE_OK(evt_context_open(EVT_BACKEND_HOST, 0, host.out()));
    const Stream host_stream = make_stream(host);
    const Event theirs = recorded_event(host_stream);
    const Event ours = recorded_event(stream);
    const std::array<evt_event, 2> events{ours, theirs};
    const std::array<evt_stream, 2> streams{stream, host_stream};
    double elapsed = 0;
    CHECK_OK(evt_synchronize_all(events.data(), events.size(), patience));
    CHECK_STATUS(evt_record(ours, host_stream), EVT_ERROR_CONTEXT_MISMATCH);
    CHECK_STATUS(evt_record(theirs, stream), EVT_ERROR_CONTEXT_MISMATCH);
    CHECK_STATUS(evt_stream_wait_event(stream, theirs, 0), EVT_ERROR_CONTEXT_MISMATCH);
    CHECK_STATUS(evt_stream_wait_event(host_stream, ours, 0), EVT_ERROR_CONTEXT_MISMATCH);
    CHECK_STATUS(evt_stream_wait_streams(&streams[0], 1, &streams[1], 1),
                 EVT_ERROR_CONTEXT_MISMATCH);
    CHECK_STATUS(evt_elapsed_ms(ours, theirs, &elapsed), EVT_ERROR_CONTEXT_MISMATCH);
    CHECK(state_of(ours) == EVT_STATE_COMPLETE);
}

TEST_CASE("Without a driver the default fails rather than change backend", "[context]") {
    if (!in_fresh_process({"GPUEVENT_BACKEND", no_cuda})) return;
    Event event;
    int32_t idle = 1;
    auto about = sized<evt_backend_info>();
    CHECK_STATUS(evt_create(nullptr, 0, event.out()), EVT_ERROR_NO_DRIVER);
    CHECK_ERROR_MENTIONS("no-such-driver.so");
    CHECK(is_invalid(event));
    CHECK_STATUS(evt_stream_query(nullptr, &idle), EVT_ERROR_NO_DRIVER);
    CHECK_STATUS(evt_backend_describe(EVT_BACKEND_CUDA, &about), EVT_ERROR_NO_DRIVER);
    CHECK(about.backend == EVT_BACKEND_CUDA);
    CHECK(about.device_count == 0);
}

TEST_CASE("GPUEVENT_BACKEND changes the default, but not in a wrap", "[context]") {
    if (!in_fresh_process({"GPUEVENT_BACKEND=host", no_cuda})) return;
    Context context;
    CHECK(info_of(nullptr).backend == EVT_BACKEND_HOST);
    CHECK_STATUS(evt_context_open(EVT_BACKEND_CUDA, 0, context.out()), EVT_ERROR_NO_DRIVER);
    CHECK_STATUS(evt_stream_wrap(nullptr, nullptr, Stream().out()), EVT_ERROR_NO_DRIVER);
    CHECK_STATUS(evt_wrap(nullptr, &context, 0, Event().out()), EVT_ERROR_NO_DRIVER);
}

TEST_CASE("AUTO falls back to the host when there is no driver", "[context]") {
    if (!in_fresh_process({"GPUEVENT_BACKEND=auto", no_cuda, no_opencl})) return;
    auto about = sized<evt_backend_info>();
    CHECK_OK(evt_backend_describe(EVT_BACKEND_AUTO, &about));
    CHECK(about.backend == EVT_BACKEND_HOST);
    CHECK(info_of(nullptr).backend == EVT_BACKEND_HOST);
    CHECK(info_of(open_context()).backend == EVT_BACKEND_HOST);
    CHECK(std::string(evt_last_error()).empty());
}

TEST_CASE("AUTO takes the first backend that has a device", "[context]") {
    const Environment hide_cuda = on_cuda() ? Environment{} : Environment{no_cuda};
    if (!in_fresh_process(on_host() ? Environment{no_cuda, no_opencl} : hide_cuda)) return;
    Context context;
    REQUIRE_OK(evt_context_open(EVT_BACKEND_AUTO, 0, context.out()));
    CHECK(info_of(context).backend == backend());
}

TEST_CASE("A misspelt GPUEVENT_BACKEND is refused by name", "[context]") {
    if (!in_fresh_process({"GPUEVENT_BACKEND=cudda"})) return;
    CHECK_STATUS(evt_create(nullptr, 0, Event().out()), EVT_ERROR_INVALID_ARGUMENT);
    CHECK_ERROR_MENTIONS("GPUEVENT_BACKEND");
    CHECK_ERROR_MENTIONS("cudda");
    CHECK_OK(evt_context_open(EVT_BACKEND_HOST, 0, Context().out()));
}

TEST_CASE("Without OpenCL its probes say no and leave the last error alone", "[context]") {
    if (!in_fresh_process({no_opencl})) return;
    CHECK(evt_have_opencl() == 0);
    CHECK(evt_have_amd_blas() == 0);
    CHECK(evt_have_amd_fft() == 0);
    CHECK_OK(evt_set_use_opencl(1));
    CHECK(evt_use_opencl() == 0);
    CHECK_OK(evt_opencl_finish());
    CHECK(std::string(evt_last_error()).empty());
}

TEST_CASE_METHOD(OnDevice, "A pop of another backend's context undoes no push", "[context]") {
    if (on_host()) skip("needs a second backend");
    Context host;
    REQUIRE_OK(evt_context_open(EVT_BACKEND_HOST, 0, host.out()));
    REQUIRE_OK(evt_context_push(context));
    CHECK_STATUS(evt_context_pop(host), EVT_ERROR_INVALID_ARGUMENT);
    CHECK_OK(evt_context_pop(context));
}
