// The bench's gate, watchdog and calibration, and device times on the host's clock.
#include <thread>

#include "on_bench.hpp"
#include "support/process.hpp"
#include "support/test.hpp"

using namespace test;
using namespace test::cuda;

TEST_CASE_METHOD(OnBench, "A gated and calibrated bench gives the kernel's own time",
                 "[cuda][bench]") {
    const evt_bench_stats stats = measure_spin(10 * us);
    CHECK(stats.applied == gated_and_calibrated);
    CHECK((stats.warnings & EVT_WARNING_NO_WORK) == 0);
    check_is_spin_time(stats.median_ms, 0.010);
    CHECK(stats.offset_ms > 0);
    CHECK(stats.raw_median_ms == Approx(stats.median_ms + stats.offset_ms));
}

TEST_CASE_METHOD(OnBench, "The gate keeps a slow host out of the time", "[cuda][bench]") {
    const auto slow_launch = [&] {
        sleep_ns(300 * us);
        kernels.spin(raw_stream, 10 * us);
    };
    check_is_spin_time(measure(stream, slow_launch).median_ms, 0.010);

    options.flags = EVT_BENCH_NO_GATE;
    const evt_bench_stats plain = measure(stream, slow_launch);
    CHECK(plain.applied == 0);
    CHECK(plain.offset_ms == 0);
    CHECK(plain.median_ms > 0.2);
}

TEST_CASE_METHOD(OnBench, "Only work of middling length gets untimed runs", "[cuda][bench]") {
    options.warmup_runs = 1;
    options.min_samples = 19; // equal counts would rule such runs out
    options.max_samples = 20;
    options.max_time_ns = EVT_FOREVER;
    const auto untimed_runs = [&](uint64_t ns) {
        int runs = 0;
        const evt_bench_stats stats = measure(stream, [&] {
            ++runs;
            kernels.spin(raw_stream, ns);
        });
        return runs - 1 - static_cast<int>(stats.count);
    };
    CHECK(untimed_runs(us) == 0);
    CHECK(untimed_runs(30 * us) >= 10);
    CHECK(untimed_runs(300 * us) <= 1); // queued before the bench knew that it had enough
    options.flags = EVT_BENCH_NO_GATE;
    CHECK(untimed_runs(30 * us) == 0);
}

TEST_CASE_METHOD(OnBench, "Work that takes its inputs in turn has each one timed",
                 "[cuda][bench]") {
    options.flags = EVT_BENCH_COLD; // whose run-up is the same for any length
    options.min_samples = 40;
    options.max_samples = 41;
    const uint64_t inputs = GENERATE(2U, 3U);
    const int64_t host_time = GENERATE(0, 1) * ms; // which cuts each run-up short
    uint64_t run = 0;
    const evt_bench_stats stats = measure(stream, [&] {
        sleep_ns(host_time);
        kernels.spin(raw_stream, (20 + 10 * (run++ % inputs)) * us);
    });
    CHECK(stats.q1_ms < 0.032);
    CHECK(stats.q3_ms > 0.028);
    CHECK(stats.q3_ms - stats.q1_ms > 0.008);
}

TEST_CASE_METHOD(OnBench, "Work that waits for its previous run is still gated", "[cuda][bench]") {
    const Event previous = completed_event(stream);
    const evt_bench_stats stats = measure(stream, [&] {
        REQUIRE_OK(evt_synchronize_for(previous, patience));
        kernels.spin(raw_stream, 20 * us);
        REQUIRE_OK(evt_record(previous, stream));
    });
    CHECK(stats.applied == gated_and_calibrated);
    CHECK((stats.warnings & EVT_WARNING_GATE_OPENED) == 0);
    CHECK(stats.median_ms == Approx(0.023).margin(0.004));
}

TEST_CASE_METHOD(OnBench, "Calibration can be left out", "[cuda][bench]") {
    const evt_bench_stats calibrated = measure_spin(10 * us);
    options.flags = EVT_BENCH_NO_CALIBRATION;
    const evt_bench_stats raw = measure_spin(10 * us);
    CHECK(raw.applied == EVT_APPLIED_GATE);
    CHECK(raw.median_ms == raw.raw_median_ms);
    CHECK(raw.median_ms > calibrated.median_ms);
}

TEST_CASE("Each context is calibrated on its device, once", "[cuda][bench]") {
    needs_test_driver();
    if (!in_fresh_process()) return;
    const OnBench device;
    CHECK(device.measure_spin(us).offset_ms == Approx(0.0023).margin(0.0001));
    const int64_t launches = FAKE(calls)("cuGraphLaunch");
    CHECK(launches > 0);
    CHECK(device.measure_spin(us).applied == gated_and_calibrated);
    CHECK(FAKE(calls)("cuGraphLaunch") == launches);
    CHECK(FAKE(live)(FAKE_CUDA_GRAPHS) <= 1); // the context may keep one

    const Stream other = make_stream(open_context(1));
    check_is_spin_time(device.measure(other, [&] { evt_stream_delay(other, us); }).median_ms,
                       0.001);
    CHECK(FAKE(calls)("cuGraphLaunch") > launches);
}

TEST_CASE_METHOD(OnBench, "A flush is not part of the time", "[cuda][bench]") {
    options.flags = GENERATE(EVT_BENCH_COLD, EVT_BENCH_FLUSH_BY_WRITING);
    const evt_bench_stats stats = measure_spin(10 * us);
    CHECK(stats.applied == (gated_and_calibrated | EVT_APPLIED_FLUSH));
    check_is_spin_time(stats.median_ms, 0.010);
}

TEST_CASE_METHOD(OnBench, "The legacy and per-thread streams can be gated", "[cuda][bench]") {
    CUstream raw = GENERATE(legacy_stream(), per_thread_stream());
    const evt_bench_stats stats =
        measure(wrap_stream(context, raw), [&] { kernels.spin(raw, 10 * us); });
    CHECK(stats.applied == gated_and_calibrated);
    CHECK(stats.median_ms > 0.009);
}

TEST_CASE_METHOD(OnBench, "Work on the wrong stream is noticed, and an empty kernel is not",
                 "[cuda][bench]") {
    const RawStream wrong(raw_context);
    const evt_bench_stats stats = measure(stream, [&] { kernels.spin(wrong, us); });
    CHECK((stats.warnings & EVT_WARNING_NO_WORK) != 0);
    CHECK(stats.min_ms >= 0);
    CHECK(stats.median_ms == 0);
    CHECK((measure_spin(0).warnings & EVT_WARNING_NO_WORK) == 0);
}

TEST_CASE_METHOD(OnBench, "A synchronize behind the gate opens it", "[cuda][watchdog]") {
    if (GENERATE(false, true)) {
        check_goes_ungated([&] { CHECK_CU(cu.cuStreamSynchronize(raw_stream)); });
    } else {
        check_goes_ungated([&] { CHECK_OK(evt_stream_synchronize_for(stream, patience)); });
    }
}

TEST_CASE_METHOD(OnBench, "A free behind the gate opens it", "[cuda][watchdog]") {
    const Current current(raw_context);
    check_goes_ungated([&] {
        CUdeviceptr memory = 0;
        REQUIRE_CU(cu.cuMemAlloc(&memory, 4 << 20));
        REQUIRE_CU(cu.cuMemFree(memory));
    });
}

TEST_CASE_METHOD(OnBench, "A full launch queue behind the gate opens it", "[cuda][watchdog]") {
    options.warmup_runs = 1;
    check_goes_ungated([&] {
        for (int i = 0; i < 2100; ++i) kernels.spin(raw_stream, 0);
    });
}

TEST_CASE_METHOD(OnBench, "A kernel loaded behind the gate opens it", "[cuda][watchdog]") {
    options.warmup_runs = 1;
    int run = 0;
    check_goes_ungated([&] {
        if (++run >= 3) Kernels(raw_context).spin(raw_stream, 0);
    });
}

TEST_CASE("A bench goes ungated under CUDA_LAUNCH_BLOCKING", "[cuda][watchdog]") {
    needs_cuda();
    if (!in_fresh_process({"CUDA_LAUNCH_BLOCKING=1"})) return;
    OnBench().check_goes_ungated([] {});
}

TEST_CASE_METHOD(OnBench, "Leaving the loop opens the gate", "[cuda][watchdog]") {
    options.warmup_runs = 1;
    Bench bench = make_bench(stream, &options);
    run_into_gate(bench);
    if (GENERATE(false, true)) std::thread([&] { bench.reset(); }).join();
    CHECK_OK(evt_stream_synchronize_for(stream, patience));
}

TEST_CASE_METHOD(OnBench, "A hung kernel ends the bench and leaves no gate closed",
                 "[cuda][watchdog]") {
    options.warmup_runs = 1;
    options.timeout_ns = 300 * ms;
    const Bench bench = make_bench(stream, &options);
    run_into_gate(bench);
    Gate hung(stream);
    int32_t more = 1;
    CHECK_STATUS(run_bench(bench, [] {}), EVT_ERROR_TIMEOUT);
    CHECK_STATUS(evt_bench_next(bench, &more), EVT_ERROR_TIMEOUT);
    CHECK(more == 0);
    hung.open();
    CHECK_OK(evt_stream_synchronize_for(stream, patience));
}

TEST_CASE_METHOD(OnBench, "One bench's gate is not opened by another's", "[cuda][bench]") {
    needs_test_driver(); // on a GPU the two would share its time
    const Stream other = make_stream(context);
    options.warmup_runs = 1;
    options.min_samples = options.max_samples = 3;
    const evt_bench_stats stats = measure(stream, [&] {
        // A whole bench, while the outer one's gate is closed.
        CHECK_OK(run_bench(make_bench(other, &options), [&] { evt_stream_delay(other, us); }));
        kernels.spin(raw_stream, 10 * us);
    });
    CHECK(stats.max_ms < 0.011);
}

TEST_CASE("A trace keeps to the host's clock while the device's drifts", "[cuda][trace]") {
    needs_test_driver();
    if (!in_fresh_process({"FAKE_CUDA_DRIFT_PPM=200"})) return;
    const OnCuda device;
    const Trace trace = make_trace();
    uint64_t cursor = 0;
    REQUIRE_OK(evt_stream_delay(device.stream, 1));
    int64_t unused = 0; // without a first reading of the clock, a slow trace would guess the times
    REQUIRE_OK(evt_timestamp_ns(completed_event(device.stream), &unused));
    // Left uncorrected, the error would reach 160 us.
    constexpr int64_t tolerance = 60 * us;
    for (int round = 0; round < 5; ++round) {
        uint64_t id = 0;
        const int64_t before = now_ns();
        REQUIRE_OK(evt_trace_begin(trace, device.stream, "drifting", &id));
        REQUIRE_OK(evt_stream_delay(device.stream, 10 * us));
        REQUIRE_OK(evt_trace_end(trace, id));
        REQUIRE_CU(device.cu.cuStreamSynchronize(device.raw_stream));
        const int64_t after = now_ns();
        sleep_ns(200 * ms);

        evt_zone zone{};
        size_t count = 0;
        REQUIRE(eventually([&] {
            return evt_trace_read(trace, &cursor, &zone, sizeof zone, 1, &count) != 0 || count == 1;
        }));
        CHECK(zone.begin_ns > before - tolerance);
        CHECK(zone.end_ns < after + tolerance);
        CHECK(zone.duration_ms > 0.01);
    }
}

TEST_CASE_METHOD(OnCuda, "A timestamp needs no idle legacy stream", "[cuda][timestamp]") {
    const Stream ordered = make_stream(context, blocking);
    const Gate gate(ordered);
    const int64_t before = now_ns();
    const Event event = completed_event(stream);
    const int64_t after = now_ns();
    int64_t timestamp = 0;
    REQUIRE_OK(evt_timestamp_ns(event, &timestamp));
    CHECK(timestamp > before - ms);
    CHECK(timestamp < after + ms);
}
