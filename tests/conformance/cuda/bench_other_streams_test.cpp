// Benches of work that uses other streams, which they know of or are told of.
#include <functional>
#include <vector>

#include "on_bench.hpp"

using namespace test;
using namespace test::cuda;

namespace {

struct UsingSideStream : OnBench {
    const SteadyClock finer_clock{100 * us};
    Stream side;
    const Event edge = make_event(context);
    Bench bench;
    bool names_side = true;
    int inspected_runs = 0;

    UsingSideStream() {
        REQUIRE_OK(evt_stream_create(context, EVT_STREAM_NON_BLOCKING, 0, side.out()));
    }

    void order(evt_stream earlier, evt_stream later) const {
        REQUIRE_OK(evt_record(edge, earlier));
        REQUIRE_OK(evt_stream_wait_event(later, edge, 0));
    }

    void on_side(const std::function<void()>& work) {
        evt_stream named = names_side ? side.get() : stream.get();
        int32_t wanted = 0;
        REQUIRE_OK(evt_bench_inspect_stream(bench, named, &wanted));
        inspected_runs += wanted;
        work();
        REQUIRE_OK(evt_bench_inspect_stream(bench, named, &wanted));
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

void keep_host_busy(int64_t ns) {
    for (const int64_t end = now_ns() + ns; now_ns() < end;) {
    }
}

} // namespace

TEST_CASE_METHOD(UsingSideStream, "Escaped work is found on a named stream however slow the host",
                 "[cuda][bench]") {
    const bool is_joined = GENERATE(false, true);
    const bool is_forked_afterwards = GENERATE(false, true);
    CAPTURE(is_joined, is_forked_afterwards);
    const SteadyClock quick_host(100);
    options.max_samples = 8;
    const evt_bench_stats stats = run([&] {
        on_side([&] {
            spin_on_side(50 * us);
            keep_host_busy(500 * us);
        });
        if (is_joined) order(side, stream);
        kernels.spin(raw_stream, 10 * us);
        if (is_forked_afterwards) order(stream, side);
    });
    CHECK(warns(stats, EVT_WARNING_OTHER_STREAMS));
}

TEST_CASE_METHOD(UsingSideStream, "Escaped work is found on a known stream however slow the host",
                 "[cuda][bench]") {
    const bool is_joined = GENERATE(false, true);
    const bool is_beside_forked_work = GENERATE(false, true);
    const size_t streams = GENERATE(1, 128);
    CAPTURE(is_joined, is_beside_forked_work, streams);
    std::vector<Stream> pool(streams);
    for (Stream& made : pool) {
        REQUIRE_OK(evt_stream_create(context, EVT_STREAM_NON_BLOCKING, 0, made.out()));
    }
    const SteadyClock quick_host(100);
    options.max_samples = 8;
    const evt_bench_stats stats = run([&] {
        kernels.spin(native(pool.back().get()), 50 * us);
        keep_host_busy(500 * us);
        if (is_joined) order(pool.back(), stream);
        if (!is_beside_forked_work) return;
        order(stream, side);
        spin_on_side(10 * us);
        order(side, stream);
    });
    CHECK(warns(stats, EVT_WARNING_OTHER_STREAMS));
}

TEST_CASE_METHOD(UsingSideStream, "Escaped work is found though the host stalls as it looks",
                 "[cuda][bench]") {
    needs_test_driver();
    options.warmup_runs = 1;
    options.min_samples = options.max_samples = 30;
    int runs = 0;
    const SteadyClock sees_stalls(5 * ms);
    const evt_bench_stats stats = run([&] {
        spin_on_side(2 * ms);
        order(side, stream);
        if (++runs <= 5) FAKE(hold_up_call)("cuEventQuery", 5);
    });
    CHECK(warns(stats, EVT_WARNING_OTHER_STREAMS));
}

TEST_CASE_METHOD(UsingSideStream, "Escaped work is found whenever it ends", "[cuda][bench]") {
    const SteadyClock quick_host(2 * us);
    options.max_samples = 8;
    for (uint64_t ns = 75 * us; ns <= 300 * us; ns += 25 * us) {
        CAPTURE(ns);
        const evt_bench_stats stats = run([&] {
            spin_on_side(ns);
            keep_host_busy(20 * us);
            kernels.spin(raw_stream, 60 * us);
        });
        CHECK(warns(stats, EVT_WARNING_OTHER_STREAMS));
    }
}

TEST_CASE_METHOD(UsingSideStream,
                 "The default stream's handle neither hides an escape nor makes one",
                 "[cuda][bench]") {
    Stream by_default;
    REQUIRE_OK(evt_stream_wrap(context, nullptr, by_default.out()));
    const Stream timed = make_stream(context, blocking);
    const Stream other = make_stream(context, blocking);
    const SteadyClock quick_host(100);
    options.flags = GENERATE(0, EVT_BENCH_COLD);
    for (evt_stream on : {timed.get(), by_default.get(), stream.get()}) {
        const evt_bench_stats stats =
            measure(on, [&] { REQUIRE_OK(evt_stream_delay(on, 10 * us)); });
        CHECK_FALSE(warns(stats, EVT_WARNING_OTHER_STREAMS));
        CHECK(stats.median_ms == Approx(0.011).margin(0.001));
    }
    const evt_bench_stats stats = measure(timed, [&] {
        REQUIRE_OK(evt_stream_delay(other, 50 * us));
        keep_host_busy(500 * us);
    });
    CHECK(warns(stats, EVT_WARNING_OTHER_STREAMS));
}

TEST_CASE_METHOD(UsingSideStream, "A bench does not put its stream behind a stuck blocking one",
                 "[cuda][bench]") {
    CHECK(measure_spin(10 * us).count > 0); // loads and allocates
    Stream by_default;
    REQUIRE_OK(evt_stream_wrap(context, nullptr, by_default.out()));
    const Stream timed = make_stream(context, blocking);
    const Stream stuck = make_stream(context, blocking);
    const Gate gate(stuck);
    options.timeout_ns = 2 * second;
    const evt_bench_stats stats = measure(timed, [&] { REQUIRE_OK(evt_stream_delay(timed, us)); });
    CHECK(warns(stats, EVT_WARNING_OTHER_STREAMS));
}

TEST_CASE_METHOD(UsingSideStream, "Work that blocks behind the gate holds up no other stream",
                 "[cuda][bench]") {
    names_side = false;
    bench = make_bench(stream, &options);
    REQUIRE_OK(run_bench(bench, [&] {
        on_side([] {});
        REQUIRE_OK(evt_stream_synchronize_for(stream, patience));
    }));
    CHECK(inspected_runs == 0);
}

TEST_CASE_METHOD(UsingSideStream, "Work on a named stream that is never joined is found",
                 "[cuda][bench]") {
    options.warmup_runs = 1;
    options.max_samples = 4;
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
    CHECK(inspected_runs >= 2);
    CHECK(stats.median_ms == Approx(0.255).margin(0.01));
    if (on_test_driver()) CHECK(stats.max_ms == Approx(stats.min_ms).margin(0.0005));
}

TEST_CASE_METHOD(UsingSideStream, "A named stream that gets no work raises no warning",
                 "[cuda][bench]") {
    options.min_samples = options.max_samples = 5;
    const evt_bench_stats stats = run([&] {
        for (int visit = 0; visit < 30; ++visit) on_side([] {});
        on_side([] { keep_host_busy(8 * ms); });
        kernels.spin(raw_stream, 10 * us);
    });
    CHECK_FALSE(warns(stats, EVT_WARNING_OTHER_STREAMS));
    CHECK(stats.count == 5);
}

TEST_CASE_METHOD(UsingSideStream, "Naming a stream over and over does not fill its queue",
                 "[cuda][bench]") {
    const SteadyClock quick_host(2 * us);
    options.min_samples = options.max_samples = 3;
    const evt_bench_stats stats = run([&] {
        for (int visit = 0; visit < 600; ++visit) on_side([] {});
        kernels.spin(raw_stream, 10 * us);
    });
    CHECK((stats.applied & EVT_APPLIED_GATE) != 0);
    CHECK_FALSE(warns(stats, EVT_WARNING_OTHER_STREAMS));
}

TEST_CASE_METHOD(UsingSideStream, "A held stream runs on when its bench is left early",
                 "[cuda][bench]") {
    names_side = GENERATE(false, true);
    options.warmup_runs = 1;
    bench = make_bench(stream, &options);
    run_into_gate(bench);
    for (int32_t more = 1; more != 0 && inspected_runs == 0;) { // the first sample holds nothing
        REQUIRE_OK(evt_bench_next(bench, &more));
        on_side([&] { spin_on_side(us); });
    }
    CHECK(inspected_runs == 1);
    bench.reset();
    CHECK_OK(evt_stream_synchronize_for(side, patience));
}

TEST_CASE_METHOD(UsingSideStream, "Work that waits on the host for another stream is timed whole",
                 "[cuda][bench]") {
    names_side = GENERATE(false, true);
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
