// Which context a call uses: wrapped ones, the default one, several devices and green contexts.
#include <thread>

#include "fake_cuda/cuda_api.hpp"
#include "raw.hpp"
#include "support/process.hpp"
#include "support/test.hpp"

using namespace test;
using namespace test::cuda;

namespace {

CUcontext native_context_of(evt_stream stream) {
    Context context;
    REQUIRE_OK(evt_stream_context(stream, context.out()));
    return native(context.get());
}

void needs_two_devices() {
    int32_t count = 0;
    REQUIRE_OK(evt_device_count(EVT_BACKEND_CUDA, &count));
    if (count < 2) skip("needs two CUDA devices");
}

// A record needs the stream's own context; ordering and waiting cross contexts.
void check_pair_of_contexts(evt_stream here, evt_stream there) {
    const Event start = completed_event(here);
    const Event foreign = completed_event(there);
    CHECK_STATUS(evt_record(start, there), EVT_ERROR_CONTEXT_MISMATCH);
    CHECK(state_of(start) == EVT_STATE_COMPLETE);
    double elapsed = 0;
    CHECK_STATUS(evt_elapsed_ms(start, foreign, &elapsed), EVT_ERROR_CONTEXT_MISMATCH);

    Gate gate(here);
    REQUIRE_OK(evt_record(start, here));
    REQUIRE_OK(evt_stream_wait_event(there, start, 0));
    REQUIRE_OK(evt_stream_wait_streams(&there, 1, &here, 1));
    REQUIRE_OK(evt_record(foreign, there));
    CHECK_STATUS(evt_synchronize_for(foreign, 2 * ms), EVT_ERROR_TIMEOUT);
    gate.open();
    const evt_event both[] = {start, foreign};
    REQUIRE_OK(evt_synchronize_all(both, 2, patience));

    int64_t first = 0;
    int64_t then = 0;
    REQUIRE_OK(evt_timestamp_ns(start, &first));
    REQUIRE_OK(evt_timestamp_ns(foreign, &then));
    CHECK(then > first - ms);
}

template <class... Arguments>
int call_12_5(const char* name, Arguments... arguments) {
    void* address = function(name, 12050);
    if (address == nullptr) skip("needs green contexts");
    return reinterpret_cast<int (*)(Arguments...)>(address)(arguments...);
}

} // namespace

TEST_CASE_METHOD(OnCuda, "An opened context is the primary one, and closing it resets nothing",
                 "[cuda][context]") {
    CUcontext primary = nullptr;
    unsigned long long id = 0;
    REQUIRE_CU(cu.cuDevicePrimaryCtxRetain(&primary, 0));
    CHECK(primary == raw_context);
    REQUIRE_CU(cu.cuCtxGetId(primary, &id));
    REQUIRE_CU(cu.cuDevicePrimaryCtxRelease(0));
    stream.reset();
    context.reset();
    unsigned long long later_id = 0;
    CHECK_CU(cu.cuCtxGetId(primary, &later_id));
    CHECK(later_id == id);
}

TEST_CASE_METHOD(OnCuda, "Push and pop act on the driver's stack", "[cuda][context]") {
    CUcontext before = current_context();
    REQUIRE_OK(evt_context_push(context));
    CHECK(current_context() == raw_context);
    std::thread([&] {
        CHECK_STATUS(evt_context_pop(context), EVT_ERROR_INVALID_ARGUMENT);
        EXPECT(current_context() == nullptr);
    }).join();
    REQUIRE_OK(evt_context_pop(context));
    CHECK(current_context() == before);

    const Current callers_own(raw_context);
    CHECK_STATUS(evt_context_pop(context), EVT_ERROR_INVALID_ARGUMENT);
    CHECK(current_context() == raw_context);
}

TEST_CASE_METHOD(OnCuda, "A borrowed context works beside the primary one", "[cuda][context]") {
    const RawContext borrowed;
    const Context wrapped = wrap_context(borrowed);
    const Stream other = make_stream(wrapped);
    auto info = sized<evt_device_info>();
    REQUIRE_OK(evt_context_info(wrapped, &info));
    CHECK(info.backend == EVT_BACKEND_CUDA);
    CHECK(info.device == 0);
    CHECK(native_context_of(other) == borrowed);
    check_pair_of_contexts(stream, other);

    INFO("a wrap's context is the stream's own, not the current one");
    const RawStream raw(borrowed);
    const Current current(raw_context);
    CHECK(native_context_of(wrap_stream(nullptr, raw)) == borrowed);
    CHECK_OK(evt_record(make_event(wrapped), wrap_stream(nullptr, raw)));

    INFO("the default context is the current one");
    const Current innermost(borrowed);
    CHECK(native_context_of(nullptr) == borrowed);
    CHECK(native_context_of(make_stream(nullptr)) == borrowed);
    CHECK_OK(evt_record(make_event(context), nullptr));
    CHECK_OK(evt_record(make_event(nullptr), stream));
    CHECK(current_context() == borrowed);
}

TEST_CASE_METHOD(OnCuda, "Two devices order each other's streams and share a clock",
                 "[cuda][context]") {
    needs_two_devices();
    const Context second_device = open_context(1);
    const Stream other = make_stream(second_device);
    auto info = sized<evt_device_info>();
    REQUIRE_OK(evt_context_info(wrap_context(native(second_device.get())), &info));
    CHECK(info.device == 1);
    check_pair_of_contexts(stream, other);
}

TEST_CASE_METHOD(OnCuda, "An event of one device is never reused on another", "[cuda][context]") {
    needs_two_devices();
    const Context second_device = open_context(1);
    const Stream other = make_stream(second_device);
    for (int round = 0; round < 100; ++round) {
        CHECK_OK(evt_record(make_event(context), stream));
        CHECK_OK(evt_record(make_event(second_device), other));
    }
}

TEST_CASE_METHOD(OnCuda, "Calls leave the thread's context and capture mode as they were",
                 "[cuda][context]") {
    const bool with_context = GENERATE(false, true);
    std::thread([&] {
        int mode = capture_thread_local;
        CHECK_CU(cu.cuThreadExchangeStreamCaptureMode(&mode));
        if (with_context) CHECK_CU(cu.cuCtxPushCurrent(raw_context));
        {
            const KeepsThread kept;
            const Stream own = make_stream(nullptr);
            const Trace trace = make_trace();
            const Notifier notifier = make_notifier();
            const Event event = recorded_event(nullptr);
            uint64_t zone = 0;
            int64_t timestamp = 0;
            CHECK_OK(evt_trace_begin(trace, own, "zone", &zone));
            CHECK_OK(evt_stream_delay(own, 100 * us));
            CHECK_OK(evt_trace_end(trace, zone));
            CHECK_OK(evt_notifier_watch_stream(notifier, nullptr, 1));
            CHECK_OK(evt_context_synchronize(context));
            CHECK_OK(evt_timestamp_ns(event, &timestamp));
            CHECK_OK(run_bench(make_bench(own), [&] { CHECK_OK(evt_stream_delay(own, us)); }));
        }
        CUcontext popped = nullptr;
        if (with_context) CHECK_CU(cu.cuCtxPopCurrent(&popped));
        EXPECT(current_context() == nullptr);
    }).join();
}

TEST_CASE("A green context's stream takes the primary context's events", "[cuda][context]") {
    needs_cuda();
    if (!in_fresh_process()) return;
    const OnCuda device;
    fake_cuda::CUdevResource whole{};
    fake_cuda::CUdevResource share{};
    unsigned groups = 1;
    void* description = nullptr;
    void* green = nullptr;
    CUstream raw = nullptr;
    CUcontext green_context = nullptr;
    REQUIRE_CU(call_12_5("cuDeviceGetDevResource", 0, &whole, fake_cuda::CU_DEV_RESOURCE_TYPE_SM));
    REQUIRE_CU(call_12_5("cuDevSmResourceSplitByCount", &share, &groups, &whole,
                         static_cast<void*>(nullptr), 0U, 16U));
    REQUIRE_CU(call_12_5("cuDevResourceGenerateDesc", &description, &share, 1U));
    REQUIRE_CU(call_12_5("cuGreenCtxCreate", &green, description, 0,
                         fake_cuda::CU_GREEN_CTX_DEFAULT_STREAM));
    REQUIRE_CU(call_12_5("cuGreenCtxStreamCreate", &raw, green, non_blocking, 0));
    REQUIRE_CU(call_12_5("cuCtxFromGreenCtx", &green_context, green));

    const Context wrapped = wrap_context(green_context);
    for (evt_context named : {evt_context{}, device.context.get(), wrapped.get()}) {
        const Stream stream = wrap_stream(named, raw);
        for (evt_context owner : {device.context.get(), evt_context{}}) {
            const Event start = make_event(owner);
            const Event end = make_event(owner);
            REQUIRE_OK(evt_record(start, stream));
            REQUIRE_OK(evt_stream_delay(stream, 200 * us));
            REQUIRE_OK(evt_record(end, stream));
            REQUIRE_OK(evt_stream_wait_event(device.stream, end, 0));
            REQUIRE_OK(evt_stream_synchronize_for(device.stream, patience));
            double elapsed = 0;
            CHECK_OK(evt_elapsed_ms(start, end, &elapsed));
            CHECK(elapsed > 0.19);
        }
        CHECK_OK(evt_stream_synchronize_for(stream, patience));
    }
}
