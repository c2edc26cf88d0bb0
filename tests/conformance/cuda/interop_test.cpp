// Native streams and events: borrowed, lent and pooled.
#include <dlfcn.h>

#include <thread>
#include <vector>

#include "raw.hpp"
#include "support/process.hpp"
#include "support/test.hpp"
#include "support/threads.hpp"

using namespace test;
using namespace test::cuda;

namespace {

// What the header promises of an event that others can record.
void check_is_shared(const OnCuda& device, evt_event event, CUevent raw) {
    CHECK(state_of(event) == EVT_STATE_COMPLETE);
    CHECK_OK(evt_synchronize(event));
    CHECK_OK(evt_stream_wait_event(device.stream, event, 0));
    for (const bool by_library : {false, true, false}) {
        Gate gate(device.stream);
        if (by_library) {
            REQUIRE_OK(evt_record(event, device.stream));
        } else {
            REQUIRE_CU(device.cu.cuEventRecord(raw, device.raw_stream));
        }
        CHECK(state_of(event) == EVT_STATE_PENDING);
        CHECK(device.cu.cuEventQuery(raw) == not_ready);
        gate.open();
        CHECK_OK(evt_synchronize_for(event, patience));
        CHECK(state_of(event) == EVT_STATE_COMPLETE);
        CHECK(native(event) == raw);
    }
}

template <class... Arguments>
int runtime(const char* name, Arguments... arguments) {
    static void* const library = [] {
        for (const char* file :
             {"libcudart.so.13", "libcudart.so.12", "/usr/local/cuda/lib64/libcudart.so"}) {
            if (void* opened = dlopen(file, RTLD_NOW)) return opened;
        }
        return static_cast<void*>(nullptr);
    }();
    if (library == nullptr) skip("needs the CUDA runtime");
    return reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

} // namespace

TEST_CASE_METHOD(OnCuda, "A wrapped stream is the owner's stream, and outlives its handle",
                 "[cuda][wrap]") {
    const Kernels kernels(raw_context);
    const Word word(raw_context);
    const RawStream raw(raw_context);
    Stream wrapped = wrap_stream(GENERATE(false, true) ? context.get() : nullptr, raw);
    CHECK(native(wrapped.get()) == raw);
    const Event start = recorded_event(wrapped);
    kernels.store_after(raw, 500 * us, word, 7);
    const Event end = completed_event(wrapped);
    CHECK(word.load() == 7);

    double elapsed = 0;
    float drivers = 0;
    REQUIRE_OK(evt_elapsed_ms(start, end, &elapsed));
    REQUIRE_CU(cu.cuEventElapsedTime(&drivers, native(start.get()), native(end.get())));
    CHECK(elapsed == drivers);
    CHECK(elapsed > 0.49);
    wrapped.reset();
    CHECK_CU(cu.cuStreamQuery(raw));
}

TEST_CASE_METHOD(OnCuda, "A wrapped stream is not touched once its handle is destroyed",
                 "[cuda][wrap]") {
    const Notifier notifier = make_notifier();
    const Trace trace = make_trace();
    RawStream raw(raw_context);
    Stream wrapped = wrap_stream(nullptr, raw);
    Gate gate(wrapped);
    const Bench bench = make_bench(wrapped);
    uint64_t zone = 0;
    REQUIRE_OK(evt_notifier_watch_stream(notifier, wrapped, 1));
    REQUIRE_OK(evt_trace_begin(trace, wrapped, "orphan", &zone));
    const Event event = recorded_event(wrapped);
    wrapped.reset();
    raw.destroy();

    int32_t more = 0;
    CHECK_STATUS(evt_trace_end(trace, zone), EVT_ERROR_INVALID_HANDLE);
    gate.open();
    CHECK_STATUS(evt_bench_next(bench, &more), EVT_ERROR_INVALID_HANDLE);
    CHECK_OK(evt_synchronize_for(event, patience));
    CHECK_OK(next_completion(notifier).status);
    CHECK_OK(evt_context_synchronize(context));
}

TEST_CASE_METHOD(OnCuda, "A stream's priority reaches the driver", "[cuda][stream]") {
    needs_test_driver(); // a device may have no priorities
    const auto get = reinterpret_cast<int (*)(CUstream, int*)>(exported("cuStreamGetPriority"));
    Stream urgent;
    int priority = 0;
    REQUIRE_OK(evt_stream_create(context, 0, -2, urgent.out()));
    REQUIRE_CU(get(native(urgent.get()), &priority));
    CHECK(priority == -2);
}

TEST_CASE_METHOD(OnCuda, "The legacy stream is ordered with blocking streams only",
                 "[cuda][wrap]") {
    const Stream wrapped_null = wrap_stream(context, nullptr);
    const Stream wrapped_legacy = wrap_stream(nullptr, legacy_stream());
    const Stream ordered = make_stream(context, blocking);
    for (evt_stream legacy : {evt_stream{}, wrapped_null.get(), wrapped_legacy.get()}) {
        Gate gate(ordered);
        const Event behind = recorded_event(legacy);
        CHECK_OK(evt_synchronize_for(recorded_event(stream), patience));
        CHECK(state_of(behind) == EVT_STATE_PENDING);
        CHECK_FALSE(is_idle(legacy));
        gate.open();
        CHECK_OK(evt_stream_synchronize_for(legacy, patience));
        CHECK(state_of(behind) == EVT_STATE_COMPLETE);
    }
}

TEST_CASE_METHOD(OnCuda, "A wrapped per-thread stream is refused on other threads",
                 "[cuda][wrap]") {
    const Stream mine = wrap_stream(context, per_thread_stream());
    const Notifier notifier = make_notifier();
    Gate gate(mine);
    const Event held = recorded_event(mine);
    REQUIRE_OK(evt_notifier_watch_stream(notifier, mine, 1));
    std::thread([&] {
        int32_t idle = 0;
        CHECK_STATUS(evt_stream_query(mine, &idle), EVT_ERROR_INVALID_ARGUMENT);
        CHECK_ERROR_MENTIONS("thread");
        CHECK_STATUS(evt_record(held, mine), EVT_ERROR_INVALID_ARGUMENT);
        CHECK_STATUS(evt_stream_delay(mine, 1), EVT_ERROR_INVALID_ARGUMENT);
        CHECK_STATUS(evt_stream_synchronize_for(mine, 0), EVT_ERROR_INVALID_ARGUMENT);
        const Stream theirs = wrap_stream(context, per_thread_stream());
        CHECK_OK(evt_stream_synchronize_for(theirs, patience));
        EXPECT(state_of(held) == EVT_STATE_PENDING);
    }).join();
    CHECK_FALSE(is_readable(notifier));
    gate.open();
    CHECK_OK(next_completion(notifier).status);
}

TEST_CASE_METHOD(OnCuda, "A dead thread's per-thread stream is refused on its successors",
                 "[cuda][wrap]") {
    Stream orphan;
    std::thread([&] { orphan = wrap_stream(context, per_thread_stream()); }).join();
    std::thread([&] {
        CHECK_STATUS(evt_stream_delay(orphan, 1), EVT_ERROR_INVALID_ARGUMENT);
    }).join();
}

TEST_CASE_METHOD(OnCuda, "A wrapped event follows the driver's rules", "[cuda][shared]") {
    const RawEvent raw(raw_context);
    Event event = wrap_event(GENERATE(false, true) ? context.get() : nullptr, raw);
    double elapsed = 0;
    CHECK_STATUS(evt_elapsed_ms(event, event, &elapsed), EVT_ERROR_NOT_RECORDED);
    check_is_shared(*this, event, raw);
    CHECK_OK(evt_elapsed_ms(event, completed_event(stream), &elapsed));
    event.reset();
    CHECK_CU(cu.cuEventQuery(raw));

    const RawEvent untimed(raw_context, EVT_DISABLE_TIMING);
    event = wrap_event(context, untimed, EVT_DISABLE_TIMING);
    REQUIRE_OK(evt_record(event, stream));
    CHECK_STATUS(evt_elapsed_ms(event, event, &elapsed), EVT_ERROR_TIMING_DISABLED);
    CHECK_STATUS(evt_wrap(context, nullptr, 0, event.out()), EVT_ERROR_INVALID_ARGUMENT);
}

TEST_CASE_METHOD(OnCuda, "A lent event follows the driver's rules", "[cuda][shared]") {
    const Event event = GENERATE(false, true) ? completed_event(stream) : make_event(context);
    check_is_shared(*this, event, native(event.get()));
}

TEST_CASE_METHOD(OnCuda, "A watch on a shared event follows its latest record", "[cuda][shared]") {
    const Stream other = make_stream(context);
    const Notifier notifier = make_notifier();
    const RawEvent raw(raw_context);
    const Event event = wrap_event(context, raw);
    Gate gate(stream);
    REQUIRE_OK(evt_record(event, stream));
    REQUIRE_OK(evt_notifier_watch(notifier, event, 1));
    REQUIRE_CU(cu.cuEventRecord(raw, native(other.get())));
    CHECK_OK(next_completion(notifier).status);
}

TEST_CASE_METHOD(OnCuda, "Destroying a wrapped event cancels its waits and watches",
                 "[cuda][shared]") {
    const Notifier notifier = make_notifier();
    RawEvent raw(raw_context);
    Event event = wrap_event(context, raw);
    const Gate gate(stream);
    REQUIRE_OK(evt_record(event, stream));
    REQUIRE_OK(evt_notifier_watch(notifier, event, 5));
    BlockedCall waiter([handle = event.get()] { return evt_synchronize(handle); });
    CHECK_FALSE(is_readable(notifier, 10 * ms));
    event.reset();
    raw.destroy();
    CHECK_STATUS(waiter.join(), EVT_ERROR_CANCELLED);
    const evt_completion completion = next_completion(notifier);
    CHECK(completion.tag == 5);
    CHECK_STATUS(completion.status, EVT_ERROR_CANCELLED);
}

TEST_CASE_METHOD(OnCuda, "A reused event has no past", "[cuda][pool]") {
    const Gate gate(stream);
    recorded_event(stream).reset();
    const Event event = make_event(context);
    CHECK(state_of(event) == EVT_STATE_UNRECORDED);
    CHECK_STATUS(evt_synchronize_for(event, 0), EVT_ERROR_NOT_RECORDED);
    CHECK_CU(cu.cuEventQuery(native(event.get())));
    CHECK(state_of(event) == EVT_STATE_COMPLETE);
}

TEST_CASE_METHOD(OnCuda, "A reused event has the flags that were asked for", "[cuda][pool]") {
    for (int round = 0; round < 3; ++round) {
        completed_event(stream, EVT_DISABLE_TIMING).reset();
        const Event timed = completed_event(stream);
        double elapsed = 1;
        CHECK_OK(evt_elapsed_ms(timed, timed, &elapsed));
        CHECK(elapsed == 0);
    }
}

TEST_CASE("The common paths spare the driver", "[cuda][pool]") {
    needs_test_driver();
    if (!in_fresh_process()) return;
    const OnCuda device;
    const Event seen = completed_event(device.stream);
    completed_event(device.stream).reset();
    const int64_t created = FAKE(calls)("cuEventCreate");
    for (int i = 0; i < 100; ++i) CHECK_OK(evt_record(make_event(device.context), device.stream));
    CHECK(FAKE(calls)("cuEventCreate") == created);

    const int64_t queried = FAKE(calls)("cuEventQuery");
    CHECK(state_of(seen) == EVT_STATE_COMPLETE);
    CHECK_OK(evt_synchronize(seen));
    CHECK(FAKE(calls)("cuEventQuery") == queried);
}

TEST_CASE("The pool is bounded, and takes no event that others could record", "[cuda][pool]") {
    needs_test_driver();
    if (!in_fresh_process()) return;
    const OnCuda device;
    const auto check_destroy_frees = [](Event event) {
        const int64_t live = FAKE(live)(FAKE_CUDA_EVENTS);
        event.reset();
        CHECK(FAKE(live)(FAKE_CUDA_EVENTS) == live - 1);
    };
    Event lent = completed_event(device.stream);
    native(lent.get());
    check_destroy_frees(std::move(lent));
    check_destroy_frees(completed_event(device.stream, EVT_INTERPROCESS));
    Event in_graph = make_event(device.context);
    Capture capture(device.raw_context, device.raw_stream);
    REQUIRE_OK(evt_record_with_flags(in_graph, device.stream, EVT_EXTERNAL));
    REQUIRE_CU(capture.end());
    check_destroy_frees(std::move(in_graph));

    constexpr int64_t kept_by_context_and_thread = 4096 + 64 + 32; // and a batch on its way out
    const int64_t before = FAKE(live)(FAKE_CUDA_EVENTS);
    std::vector<Event> events(2 * kept_by_context_and_thread);
    for (Event& event : events) event = recorded_event(device.stream, EVT_DISABLE_TIMING);
    events.clear();
    CHECK(FAKE(live)(FAKE_CUDA_EVENTS) - before <= kept_by_context_and_thread);
}

TEST_CASE("The CUDA runtime's objects work, before and after its reset", "[cuda][wrap]") {
    needs_real_gpu();
    if (!in_fresh_process()) return;
    for (int life = 0; life < 2; ++life) {
        INFO("life " << life);
        CUstream raw_stream = nullptr;
        CUevent raw_start = nullptr;
        REQUIRE_CU(runtime("cudaStreamCreate", &raw_stream));
        REQUIRE_CU(runtime("cudaEventCreate", &raw_start));
        const Stream stream = wrap_stream(nullptr, raw_stream);
        const Event start = wrap_event(nullptr, raw_start);
        const Event end = make_event(nullptr);
        REQUIRE_CU(runtime("cudaEventRecord", raw_start, raw_stream));
        REQUIRE_OK(evt_stream_delay(stream, ms));
        REQUIRE_OK(evt_record(end, stream));
        REQUIRE_CU(runtime("cudaEventSynchronize", native(end.get())));
        double ours = 0;
        float theirs = 0;
        CHECK_OK(evt_elapsed_ms(start, end, &ours));
        CHECK_CU(runtime("cudaEventElapsedTime", &theirs, raw_start, native(end.get())));
        CHECK(ours == Approx(theirs).margin(0.01));
        CHECK(ours > 0.99);
        completed_event(stream).reset(); // leaves one in the pool

        REQUIRE_CU(runtime("cudaDeviceReset"));
        CHECK_STATUS(evt_record(end, stream), EVT_ERROR_CONTEXT_LOST);
        CHECK_STATUS(evt_synchronize(start), EVT_ERROR_CONTEXT_LOST);
    }
}
