// Benches that are told which other streams the work uses.
#include <functional>

#include "on_bench.hpp"

using namespace test;
using namespace test::cuda;

namespace {

struct UsingSideStream : OnBench {
    const SteadyClock finer_clock{100 * us};
    Stream side;
    const Event edge = make_event(context);
    Bench bench;
    int inspected_runs = 0;

    UsingSideStream() {
        REQUIRE_OK(evt_stream_create(context, EVT_STREAM_NON_BLOCKING, 0, side.out()));
    }

    void order(evt_stream earlier, evt_stream later) const {
        REQUIRE_OK(evt_record(edge, earlier));
        REQUIRE_OK(evt_stream_wait_event(later, edge, 0));
    }

    void on_side(const std::function<void()>& work) {
        int32_t wanted = 0;
        REQUIRE_OK(evt_bench_inspect_stream(bench, side, &wanted));
        inspected_runs += wanted;
        work();
        REQUIRE_OK(evt_bench_inspect_stream(bench, side, &wanted));
    }

    void spin_on_side(uint64_t ns) const { kernels.spin(native(side.get()), ns); }

    evt_bench_stats run(const std::function<void()>& work) {
        const GateCheck gate;
        bench = make_bench(stream, &options);
        REQUIRE_OK(run_bench(bench, work));
        auto stats = sized<evt_bench_stats>();
        REQUIRE_OK(evt_bench_result(bench, &stats));
        gate.require_held(stats);
        REQUIRE_OK(evt_stream_synchronize_for(side, patience));
        return stats;
    }
};

// Longer than the filler can hold a kernel back.
void keep_host_busy() {
    for (const int64_t end = now_ns() + (8 * ms); now_ns() < end;) {
    }
}

} // namespace

TEST_CASE_METHOD(UsingSideStream, "Escaped work is found on a named stream however slow the host",
                 "[cuda][bench]") {
    const bool is_joined = GENERATE(false, true);
    const bool is_forked_afterwards = GENERATE(false, true);
    CAPTURE(is_joined, is_forked_afterwards);
    const evt_bench_stats stats = run([&] {
        on_side([&] {
            spin_on_side(50 * us);
            keep_host_busy();
        });
        if (is_joined) order(side, stream);
        kernels.spin(raw_stream, 10 * us);
        if (is_forked_afterwards) order(stream, side);
    });
    CHECK(warns(stats, EVT_WARNING_OTHER_STREAMS));
    CHECK(inspected_runs == 3);
}

TEST_CASE_METHOD(UsingSideStream, "Work on a named stream that is never joined is found",
                 "[cuda][bench]") {
    options.max_samples = 10;
    const evt_bench_stats stats = run([&] {
        order(stream, side);
        on_side([&] { spin_on_side(5 * ms); });
    });
    CHECK(warns(stats, EVT_WARNING_OTHER_STREAMS));
}

TEST_CASE_METHOD(UsingSideStream, "Naming a stream changes no sample of forked and joined work",
                 "[cuda][bench]") {
    const bool forks_first = GENERATE(false, true);
    options.max_samples = 12;
    const evt_bench_stats stats = run([&] {
        if (forks_first) order(stream, side);
        on_side([&] {
            if (!forks_first) order(stream, side);
            spin_on_side(250 * us);
        });
        order(side, stream);
    });
    CHECK_FALSE(warns(stats, EVT_WARNING_OTHER_STREAMS));
    CHECK(inspected_runs == 2);
    CHECK(stats.median_ms == Approx(0.255).margin(0.01));
    if (on_test_driver()) CHECK(stats.max_ms == Approx(stats.min_ms).margin(0.0005));
}

TEST_CASE_METHOD(UsingSideStream, "A named stream that gets no work raises no warning",
                 "[cuda][bench]") {
    options.min_samples = options.max_samples = 5;
    const evt_bench_stats stats = run([&] {
        for (int visit = 0; visit < 30; ++visit) on_side([] {});
        on_side(keep_host_busy);
        kernels.spin(raw_stream, 10 * us);
    });
    CHECK_FALSE(warns(stats, EVT_WARNING_OTHER_STREAMS));
    CHECK(stats.count == 5);
}

TEST_CASE_METHOD(UsingSideStream, "Naming a stream over and over does not fill its queue",
                 "[cuda][bench]") {
    options.min_samples = options.max_samples = 3;
    const evt_bench_stats stats = run([&] {
        for (int visit = 0; visit < 600; ++visit) on_side([] {});
        kernels.spin(raw_stream, 10 * us);
    });
    CHECK((stats.applied & EVT_APPLIED_GATE) != 0);
}

TEST_CASE_METHOD(UsingSideStream, "A named stream runs on when its bench is left early",
                 "[cuda][bench]") {
    options.warmup_runs = 1;
    bench = make_bench(stream, &options);
    run_into_gate(bench);
    on_side([&] { spin_on_side(us); });
    CHECK(inspected_runs == 1);
    bench.reset();
    CHECK_OK(evt_stream_synchronize_for(side, patience));
}

TEST_CASE_METHOD(UsingSideStream, "Work that waits on the host for a named stream is timed whole",
                 "[cuda][bench]") {
    bench = make_bench(stream, &options);
    REQUIRE_OK(run_bench(bench, [&] {
        on_side([&] { spin_on_side(300 * us); });
        REQUIRE_OK(evt_stream_synchronize_for(side, patience));
    }));
    auto stats = sized<evt_bench_stats>();
    REQUIRE_OK(evt_bench_result(bench, &stats));
    CHECK(warns(stats, EVT_WARNING_GATE_OPENED));
    CHECK(stats.median_ms > 0.29);
}

TEST_CASE_METHOD(UsingSideStream, "Naming a stream leaves its capture unharmed", "[cuda][bench]") {
    CHECK(measure_spin(10 * us).count > 0); // loads and allocates
    Capture capture(raw_context, native(side.get()), capture_relaxed);
    bench = make_bench(stream, &options);
    REQUIRE_OK(run_bench(bench, [&] { on_side([&] { kernels.spin(raw_stream, 10 * us); }); }));
    CHECK(capture.end() == success);
    CHECK(capture.node_count() == 0);
}
