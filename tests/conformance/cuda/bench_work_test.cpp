// Benches of work that is not one kernel on the bench's stream, and on drivers that refuse things.
#include <functional>
#include <optional>
#include <vector>

#include "on_bench.hpp"
#include "support/process.hpp"

using namespace test;
using namespace test::cuda;

namespace {

struct WithSideStream : OnBench {
    RawStream side{raw_context};
    RawEvent edge{raw_context};
    Stream side_handle;

    void make_side_known() {
        REQUIRE_OK(evt_stream_wrap(context, static_cast<CUstream>(side), side_handle.out()));
    }

    void order(CUstream earlier, CUstream later) const {
        REQUIRE_CU(cu.cuEventRecord(edge, earlier));
        REQUIRE_CU(cu.cuStreamWaitEvent(later, edge, 0));
    }

    // If the host stalled for as long as the work lasts, the bench would find its stream idle.
    [[nodiscard]] bool is_seen_to_escape(const std::function<void()>& work,
                                         int64_t clock_step = 400 * us) const {
        const SteadyClock finer_clock(clock_step);
        return warns(measure(stream, work), EVT_WARNING_OTHER_STREAMS);
    }

    void check_unforked_work_warns() {
        options.min_samples = options.max_samples = 20;
        make_side_known();
        const auto unforked = [&] {
            kernels.spin(side, 8 * ms);
            order(side, raw_stream);
        };
        CHECK(is_seen_to_escape(unforked, 150 * us));
    }
};

// It loads no kernel.
struct Transfers : OnCuda {
    SteadyClock steady_clock;
    Current current{raw_context};
    CUdeviceptr memory = 0;

    Transfers() { REQUIRE_CU(cu.cuMemAlloc(&memory, 1 << 20)); }
    Transfers(const Transfers&) = delete;
    Transfers& operator=(const Transfers&) = delete;
    ~Transfers() { cu.cuMemFree(memory); }

    [[nodiscard]] evt_bench_stats measure_memset(size_t bytes, uint32_t flags = 0) const {
        auto options = sized<evt_bench_options>();
        options.flags = flags;
        return measure_bench(stream, options,
                             [&] { REQUIRE_CU(cu.cuMemsetD8Async(memory, 1, bytes, raw_stream)); });
    }
};

} // namespace

TEST_CASE_METHOD(WithSideStream, "Work that is forked and joined raises no warning",
                 "[cuda][bench]") {
    if (GENERATE(false, true)) make_side_known();
    options.flags = GENERATE(0, EVT_BENCH_WHOLE_CONTEXT);
    const evt_bench_stats stats = measure(stream, [&] {
        order(raw_stream, side);
        kernels.spin(side, 250 * us);
        order(side, raw_stream);
    });
    CHECK_FALSE(warns(stats, EVT_WARNING_OTHER_STREAMS));
    CHECK(stats.median_ms == Approx(0.255).margin(0.01));
}

TEST_CASE_METHOD(WithSideStream, "Work that is forked but not joined raises a warning",
                 "[cuda][bench]") {
    options.max_samples = 20; // the side stream takes long to catch up with each
    const evt_bench_stats stats = measure(stream, [&] {
        order(raw_stream, side);
        kernels.spin(side, 20 * ms);
        kernels.spin(raw_stream, 10 * us);
    });
    CHECK(warns(stats, EVT_WARNING_OTHER_STREAMS));
    CHECK_CU(cu.cuStreamSynchronize(side));
}

TEST_CASE_METHOD(WithSideStream, "Work that is joined but not forked raises a warning",
                 "[cuda][bench]") {
    check_unforked_work_warns();
}

TEST_CASE("Work that is not forked raises a warning where launches are slow", "[cuda][bench]") {
    needs_test_driver();
    if (!in_fresh_process({"FAKE_CUDA_LAUNCH_NS=450000"})) return;
    WithSideStream().check_unforked_work_warns();
}

TEST_CASE_METHOD(WithSideStream, "Work whose length varies is not taken for escaped work",
                 "[cuda][bench]") {
    options.min_samples = options.max_samples = 30;
    uint64_t run = 0;
    make_side_known();
    const evt_bench_stats stats =
        measure(stream, [&] { kernels.spin(raw_stream, (run++ / 4 % 2 == 0 ? 400 : 100) * us); });
    CHECK_FALSE(warns(stats, EVT_WARNING_OTHER_STREAMS));
}

TEST_CASE_METHOD(WithSideStream, "A bench leaves a capture of a stream it does not know unharmed",
                 "[cuda][bench]") {
    options.flags = GENERATE(0, EVT_BENCH_COLD);
    CHECK(measure_spin(10 * us).count > 0); // loads and allocates
    Capture capture(raw_context, side, GENERATE(capture_global, capture_relaxed));
    kernels.spin(side, us);
    CHECK_FALSE(warns(measure_spin(10 * us), EVT_WARNING_OTHER_STREAMS));
    CHECK(capture.end() == success);
}

TEST_CASE_METHOD(WithSideStream, "Escaping work leaves a capture of a known stream unharmed",
                 "[cuda][bench]") {
    CHECK(measure_spin(10 * us).count > 0);
    options.max_samples = 20;
    const Stream captured = make_stream(context);
    Capture capture(raw_context, native(captured.get()), capture_relaxed);
    CHECK(is_seen_to_escape([&] {
        kernels.spin(side, 5 * ms);
        kernels.spin(raw_stream, 10 * us);
    }));
    CHECK(capture.end() == success);
    CHECK_CU(cu.cuStreamSynchronize(side));
}

TEST_CASE_METHOD(WithSideStream,
                 "A bench on a busy GPU leaves an unknown stream's capture unharmed",
                 "[cuda][bench]") {
    CHECK(measure_spin(10 * us).count > 0);
    const RawStream busy(raw_context);
    Capture capture(raw_context, side, GENERATE(capture_global, capture_relaxed));
    kernels.spin(side, us);
    options.max_samples = 10;
    CHECK(is_seen_to_escape([&] {
        kernels.spin(busy, 5 * ms);
        kernels.spin(raw_stream, 10 * us);
    }));
    CHECK(capture.end() == success);
    CHECK_CU(cu.cuStreamSynchronize(busy));
}

TEST_CASE_METHOD(WithSideStream, "A bench records the whole context only if it is asked to",
                 "[cuda][bench]") {
    needs_test_driver();
    needs_context_records();
    const auto escaping = [&] { kernels.spin(side, 5 * ms); };
    const int64_t before = FAKE(calls)("cuCtxRecordEvent");
    options.max_samples = 10;
    CHECK(is_seen_to_escape(escaping));
    CHECK(FAKE(calls)("cuCtxRecordEvent") == before);
    options.flags = EVT_BENCH_WHOLE_CONTEXT;
    CHECK(is_seen_to_escape(escaping));
    CHECK(FAKE(calls)("cuCtxRecordEvent") > before);
    CHECK_CU(cu.cuStreamSynchronize(side));
}

TEST_CASE_METHOD(WithSideStream, "While captures come and go, a bench touches no stream, and warns",
                 "[cuda][bench]") {
    needs_test_driver();
    if (!in_fresh_process()) return;
    CHECK(measure_spin(10 * us).count > 0);
    make_side_known();
    std::optional<Capture> capture;
    const auto work = [&] {
        kernels.spin(raw_stream, 10 * us);
        if (!capture) {
            capture.emplace(raw_context, side, capture_relaxed);
            return;
        }
        CHECK(capture->end() == success);
        capture.reset();
    };
    options.min_samples = options.max_samples = 4;
    measure(stream, work);
    const int64_t before = FAKE(calls)("cuStreamWaitEvent");
    CHECK(warns(measure(stream, work), EVT_WARNING_UNCORRECTED));
    CHECK(FAKE(calls)("cuStreamWaitEvent") == before);
}

TEST_CASE_METHOD(WithSideStream, "During a capture, which may fork, a bench touches no stream",
                 "[cuda][bench]") {
    needs_test_driver();
    CHECK(measure_spin(10 * us).count > 0);
    make_side_known();
    const Stream captured = make_stream(context);
    Capture capture(raw_context, native(captured.get()), capture_relaxed);
    const int64_t before = FAKE(calls)("cuStreamWaitEvent");
    CHECK(warns(measure_spin(10 * us), EVT_WARNING_UNCORRECTED));
    CHECK(FAKE(calls)("cuStreamWaitEvent") == before);
    CHECK(capture.end() == success);
}

TEST_CASE_METHOD(WithSideStream, "Short work that escapes to one of many known streams is found",
                 "[cuda][bench]") {
    std::vector<Stream> pool(128);
    for (Stream& made : pool) {
        REQUIRE_OK(evt_stream_create(context, EVT_STREAM_NON_BLOCKING, 0, made.out()));
    }
    const size_t place = GENERATE(0, 45, 127);
    const bool forked = GENERATE(false, true);
    CAPTURE(place, forked);
    // The test driver's calls are far slower than a GPU's, so its clock is slowed to match.
    const SteadyClock quick_host(100);
    const auto work = [&] {
        kernels.spin(raw_stream, 3 * us);
        if (forked) order(raw_stream, native(pool[place].get()));
        kernels.spin(native(pool[place].get()), 50 * us);
    };
    CHECK(warns(measure(stream, work), EVT_WARNING_OTHER_STREAMS));
    CHECK_OK(evt_stream_synchronize_for(pool[place], patience));
    CHECK_FALSE(warns(measure_spin(3 * us), EVT_WARNING_OTHER_STREAMS));
}

TEST_CASE_METHOD(WithSideStream, "A reset on another stream is not taken for escaped work",
                 "[cuda][bench]") {
    make_side_known();
    options.flags = EVT_BENCH_MANUAL_START;
    options.min_samples = options.max_samples = 12;
    const Bench bench = make_bench(stream, &options);
    REQUIRE_OK(run_bench(bench, [&] {
        kernels.spin(side, 1 * ms);
        order(side, raw_stream);
        REQUIRE_OK(evt_bench_start(bench));
        kernels.spin(raw_stream, 10 * us);
    }));
    auto stats = sized<evt_bench_stats>();
    REQUIRE_OK(evt_bench_result(bench, &stats));
    CHECK_FALSE(warns(stats, EVT_WARNING_OTHER_STREAMS));
}

TEST_CASE_METHOD(OnBench, "Negative times are left out, with a warning", "[cuda][bench]") {
    needs_test_driver();
    if (!in_fresh_process()) return;
    options.flags = EVT_BENCH_NO_GATE;
    options.min_samples = options.max_samples = 9;
    int run = 0;
    int period = 3;
    const auto work = [&] {
        kernels.spin(raw_stream, 10 * us);
        REQUIRE_CU(cu.cuStreamSynchronize(raw_stream));
        if (run++ % period != 0) return;
        FAKE(set_drift)(-1e13); // which sets the device's clock back by seconds
        FAKE(set_drift)(0);
    };
    const evt_bench_stats stats = measure(stream, work);
    CHECK(warns(stats, EVT_WARNING_NEGATIVE_TIMES));
    CHECK(stats.count == 6);
    CHECK(stats.min_ms > 0.01);

    period = 1;
    CHECK_STATUS(run_bench(make_bench(stream, &options), work), EVT_ERROR_UNSUPPORTED);
    CHECK_ERROR_MENTIONS("negative time");
}

TEST_CASE_METHOD(OnBench, "A cold bench keeps no device memory", "[cuda][bench]") {
    needs_test_driver(); // the Python benchmark's `verdicts` part tries this on a GPU
    if (!in_fresh_process()) return;
    CHECK(measure_spin(10 * us).count > 0);
    const int64_t before = FAKE(live)(FAKE_CUDA_MEMORY);
    options.flags = EVT_BENCH_COLD;
    CHECK((measure_spin(10 * us).applied & EVT_APPLIED_FLUSH) != 0);
    CHECK(FAKE(live)(FAKE_CUDA_MEMORY) == before);
}

TEST_CASE_METHOD(OnBench, "A cold bench flushes with the memory that it is given",
                 "[cuda][bench]") {
    const Current current(raw_context);
    CUdeviceptr memory = 0;
    options.flags = EVT_BENCH_FLUSH_BY_WRITING;
    options.flush_bytes = 512 << 20;
    REQUIRE_CU(cu.cuMemAlloc(&memory, options.flush_bytes));
    options.flush_address = memory;
    CHECK((measure_spin(10 * us).applied & EVT_APPLIED_FLUSH) != 0);
    options.flush_bytes = 4096;
    CHECK_STATUS(run_bench(make_bench(stream, &options), [] {}), EVT_ERROR_INVALID_ARGUMENT);
    CHECK_ERROR_MENTIONS("flush_bytes is 4096");
    CHECK_CU(cu.cuMemFree(memory));
}

TEST_CASE_METHOD(Transfers, "A small memset does not lose a kernel's offset", "[cuda][bench]") {
    const evt_bench_stats stats = measure_memset(4);
    CHECK_FALSE(warns(stats, EVT_WARNING_NO_WORK));
    CHECK(stats.median_ms > 0.0005);
    if (on_test_driver()) CHECK(stats.median_ms == Approx(0.00075).margin(0.0001));
}

TEST_CASE_METHOD(Transfers, "A small copy does not lose a kernel's offset", "[cuda][bench]") {
    const Word destination(raw_context);
    const evt_bench_stats stats = measure_bench(stream, sized<evt_bench_options>(), [&] {
        REQUIRE_CU(cu.cuMemcpyDtoHAsync(destination.on_host(), memory, 4, raw_stream));
    });
    CHECK_FALSE(warns(stats, EVT_WARNING_NO_WORK | EVT_WARNING_OTHER_STREAMS));
    CHECK(stats.median_ms > 0.001);
    if (on_test_driver()) CHECK(stats.median_ms == Approx(0.00145).margin(0.0001));
}

TEST_CASE_METHOD(OnBench, "A cold bench evicts lines that were loaded to stay", "[cuda][bench]") {
    needs_test_driver(); // the benchmark's `transfers` group tries this on a GPU
    const Current current(raw_context);
    CUmodule module = nullptr;
    CUfunction kernel = nullptr;
    REQUIRE_CU(cu.cuModuleLoadData(&module, ".entry load_and_pin()"));
    REQUIRE_CU(cu.cuModuleGetFunction(&kernel, module, "load_and_pin"));
    const auto work = [&] {
        REQUIRE_CU(cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, raw_stream, nullptr, nullptr));
    };
    check_is_spin_time(measure(stream, work).median_ms, 0.020);
    options.flags = EVT_BENCH_COLD;
    check_is_spin_time(measure(stream, work).min_ms, 0.040);
}

TEST_CASE("Without the driver's compiler a bench goes on, and says so", "[cuda][bench]") {
    needs_cuda();
    if (!in_fresh_process({"CUDA_DISABLE_PTX_JIT=1", "CUDA_CACHE_DISABLE=1"})) return;
    const evt_bench_stats stats = Transfers().measure_memset(1 << 20, EVT_BENCH_COLD);
    CHECK(stats.applied == EVT_APPLIED_GATE);
    CHECK(warns(stats, EVT_WARNING_UNCORRECTED));
    CHECK(stats.clock_mhz == 0);
    CHECK(stats.median_ms > 0);
}

TEST_CASE("Without shared host memory a bench goes on, and says so", "[cuda][bench]") {
    needs_test_driver();
    if (!in_fresh_process()) return;
    const OnBench device;
    constexpr int not_permitted = 800;
    FAKE(fail_call)("cuMemHostRegister", 1, not_permitted);
    const evt_bench_stats stats = device.measure_spin(10 * us);
    CHECK(stats.applied == 0);
    CHECK(warns(stats, EVT_WARNING_UNCORRECTED));
    CHECK(stats.min_ms > 0.01);
}
