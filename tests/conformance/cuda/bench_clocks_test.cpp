// What a bench makes of the device's two clocks: the one that times events, and the SM's.
#include <string>

#include "on_bench.hpp"
#include "support/process.hpp"

using namespace test;
using namespace test::cuda;

namespace {

// Sets the test driver's SM clock for a scope.
struct SmClock {
    SmClock() { needs_test_driver(); }
    SmClock(const SmClock&) = delete;
    SmClock& operator=(const SmClock&) = delete;
    ~SmClock() { set(1980); }

    static void set(double mhz) { FAKE(set_sm_clock)(mhz); }
};

void check_sees_between_steps(int step_ns) {
    needs_test_driver();
    if (!in_fresh_process({"FAKE_CUDA_TICK_NS=" + std::to_string(step_ns)})) return;
    OnBench device;
    device.options.min_samples = device.options.max_samples = 300;
    for (const uint64_t spin_ns : {600, 900, 1200}) {
        const double truth_ms = (static_cast<double>(spin_ns) / ms) + kernel_overhead_ms;
        const evt_bench_stats stats = device.measure_spin(spin_ns);
        CAPTURE(truth_ms, stats.median_ms, stats.median_low_ms, stats.median_high_ms);
        CHECK(stats.applied == gated_and_calibrated);
        CHECK(stats.clock_step_ms * ms == Approx(step_ns).margin(2));
        CHECK(stats.median_ms == Approx(truth_ms).margin(0.0003));
        CHECK((stats.median_low_ms < truth_ms && truth_ms < stats.median_high_ms));
        CHECK(stats.median_high_ms - stats.median_low_ms < 0.002);
    }
}

} // namespace

TEST_CASE("A bench sees between clock steps of 1,024 ns", "[cuda][bench]") {
    check_sees_between_steps(1024);
}

TEST_CASE("A bench sees between clock steps of 1,000 ns", "[cuda][bench]") {
    check_sees_between_steps(1000);
}

TEST_CASE("A bench sees between clock steps of 512 ns", "[cuda][bench]") {
    check_sees_between_steps(512);
}

TEST_CASE_METHOD(OnBench, "An interval has width though all samples agree", "[cuda][bench]") {
    const evt_bench_stats stats = measure_spin(10 * us);
    CHECK(stats.clock_step_ms > 0);
    CHECK(stats.median_high_ms - stats.median_ms > stats.clock_step_ms);
    CHECK(stats.median_ms - stats.median_low_ms > stats.clock_step_ms);
    CHECK_FALSE(warns(stats, EVT_WARNING_NOISE | EVT_WARNING_DRIFT));
    CHECK((stats.clock_mhz > 100 && stats.clock_mhz < 4000));
}

TEST_CASE_METHOD(OnBench, "A clock that is held down raises a warning", "[cuda][bench]") {
    const SmClock clock;
    const evt_bench_stats rested = measure_spin(200 * us);
    CHECK(rested.clock_mhz == 1980);
    CHECK(rested.warnings == 0);

    SmClock::set(1590);
    const evt_bench_stats held = measure_spin(200 * us);
    CHECK(held.clock_mhz == 1590);
    CHECK(held.warnings == EVT_WARNING_THROTTLED);
}

TEST_CASE_METHOD(OnBench, "A clock that falls during a bench raises a warning", "[cuda][bench]") {
    const SmClock clock;
    options.min_samples = options.max_samples = 30;
    int run = 0;
    const evt_bench_stats stats = measure(stream, [&] {
        if (++run == 20) SmClock::set(1700);
        kernels.spin(raw_stream, 2 * ms);
    });
    CHECK(warns(stats, EVT_WARNING_THROTTLED));
}

TEST_CASE_METHOD(OnBench, "A sustained bench waits for the clock to settle", "[cuda][bench]") {
    const SmClock clock;
    options.flags = EVT_BENCH_SUSTAINED;
    options.max_time_ns = 50 * ms;
    const int64_t began = now_ns();
    const evt_bench_stats stats = measure(stream, [&] {
        const double fallen = std::min(static_cast<double>(now_ns() - began) / (1500 * ms), 1.0);
        SmClock::set(1980 - (390 * fallen));
        kernels.spin(raw_stream, fallen < 1 ? 170 * us : 200 * us);
    });
    CHECK(stats.clock_mhz == 1590);
    CHECK(stats.warnings == EVT_WARNING_THROTTLED);
    CHECK(stats.min_ms > 0.2);
}

TEST_CASE("Another process's turns on the device do not get into the calibration",
          "[cuda][bench]") {
    needs_test_driver();
    if (!in_fresh_process({"FAKE_CUDA_RESUME_NS=2100"})) return;
    OnBench device;
    const evt_bench_stats warm = device.measure_spin(20 * us); // its samples follow run-ups
    CHECK(warm.applied == gated_and_calibrated);
    CHECK(warm.median_ms == Approx(0.02 + kernel_overhead_ms).margin(0.0002));

    device.options.flags = EVT_BENCH_COLD;
    CHECK(warns(device.measure_spin(20 * us), EVT_WARNING_UNCORRECTED));
}
