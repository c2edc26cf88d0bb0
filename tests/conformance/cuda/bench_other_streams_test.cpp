// Benches of work that uses other streams, which they know of or are told of.
#include <functional>
#include <utility>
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

    [[nodiscard]] std::vector<Stream> make_pool(size_t count) const {
        std::vector<Stream> pool(count);
        for (Stream& made : pool) {
            REQUIRE_OK(evt_stream_create(context, EVT_STREAM_NON_BLOCKING, 0, made.out()));
        }
        return pool;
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
    const std::vector<Stream> pool = make_pool(streams);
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

TEST_CASE_METHOD(UsingSideStream, "Time spent naming streams is not taken for a wait for the hold",
                 "[cuda][bench]") {
    options.min_samples = options.max_samples = 5;
    const evt_bench_stats stats = run([&] {
        int32_t wanted = 1;
        for (const int64_t end = now_ns() + (21 * ms); wanted != 0 && now_ns() < end;) {
            REQUIRE_OK(evt_bench_inspect_stream(bench, side, &wanted));
            if (wanted != 0) keep_host_busy(100 * us); // as a binding's wrapper would
        }
        inspected_runs += wanted;
        kernels.spin(raw_stream, 10 * us);
    });
    CHECK(inspected_runs >= 2);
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

TEST_CASE_METHOD(UsingSideStream, "Work that waits on the host for another stream keeps its gate",
                 "[cuda][bench]") {
    names_side = GENERATE(false, true);
    const bool has_fixed_counts = GENERATE(false, true);
    CAPTURE(names_side, has_fixed_counts);
    options.min_samples = 25;
    if (has_fixed_counts) options.max_samples = 25;
    const evt_bench_stats stats = run([&] {
        on_side([&] { spin_on_side(300 * us); });
        REQUIRE_OK(evt_stream_synchronize_for(side, patience));
        kernels.spin(raw_stream, 10 * us);
    });
    CHECK(warns(stats, EVT_WARNING_OTHER_STREAMS));
    CHECK((stats.applied & EVT_APPLIED_GATE) != 0);
    check_is_spin_time(stats.median_ms, 0.01);
}

TEST_CASE_METHOD(UsingSideStream, "A wait for a held stream is found though slow naming follows it",
                 "[cuda][bench]") {
    options.min_samples = options.max_samples = 12;
    const evt_bench_stats stats = run([&] {
        REQUIRE_OK(evt_stream_synchronize_for(side, patience));
        int32_t wanted = 0;
        REQUIRE_OK(evt_bench_inspect_stream(bench, side, &wanted));
        if (wanted != 0) keep_host_busy(10 * ms);
        kernels.spin(raw_stream, 10 * us);
    });
    CHECK(warns(stats, EVT_WARNING_OTHER_STREAMS));
}

TEST_CASE_METHOD(UsingSideStream, "A wait for a held stream is no part of the host's time",
                 "[cuda][bench]") {
    options.min_samples = options.max_samples = 3; // two of which hold the stream
    const evt_bench_stats stats = run([&] {
        REQUIRE_OK(evt_stream_synchronize_for(side, patience));
        kernels.spin(raw_stream, 10 * us);
    });
    CHECK(stats.host_ms > 0);
    if (on_test_driver()) CHECK(stats.host_ms < 10);
}

TEST_CASE_METHOD(UsingSideStream, "A run that outlasts the hold by itself is no escape",
                 "[cuda][bench]") {
    const bool is_slow_in_warm_up = GENERATE(false, true);
    options.warmup_runs = 1;
    options.min_samples = options.max_samples = 6;
    bool is_slow = is_slow_in_warm_up;
    const evt_bench_stats stats = run([&] {
        kernels.spin(raw_stream, 10 * us);
        if (std::exchange(is_slow, true)) keep_host_busy(is_slow_in_warm_up ? 21 * ms : 45 * ms);
    });
    CHECK_FALSE(warns(stats, EVT_WARNING_OTHER_STREAMS));
}

TEST_CASE_METHOD(UsingSideStream, "A hold runs out while its bench is left alone",
                 "[cuda][bench]") {
    options.warmup_runs = 1;
    const GateCheck gate;
    bench = make_bench(stream, &options);
    run_into_gate(bench);
    int32_t more = 0;
    REQUIRE_OK(evt_bench_next(bench, &more)); // the first sample holds nothing
    on_side([&] { spin_on_side(us); });
    CHECK(inspected_runs == 1);
    REQUIRE_OK(evt_stream_synchronize_for(side, patience));
    REQUIRE_OK(run_bench(bench, [&] { kernels.spin(raw_stream, us); }));
    auto stats = sized<evt_bench_stats>();
    REQUIRE_OK(evt_bench_result(bench, &stats));
    gate.require_held(stats);
    CHECK_FALSE(warns(stats, EVT_WARNING_OTHER_STREAMS));
}

TEST_CASE_METHOD(UsingSideStream, "Two benches that one thread runs in turns keep their gates",
                 "[cuda][bench]") {
    options.warmup_runs = 2;
    options.min_samples = options.max_samples = 15;
    CHECK(measure_spin(10 * us).count > 0); // loads and allocates
    const GateCheck gate;
    const Bench second_bench = make_bench(side, &options);
    int32_t more = 0;
    bench = make_bench(stream, &options);
    REQUIRE_OK(run_bench(bench, [&] {
        kernels.spin(raw_stream, 10 * us);
        REQUIRE_OK(evt_bench_next(second_bench, &more));
        spin_on_side(10 * us);
    }));
    REQUIRE_OK(evt_bench_next(second_bench, &more));
    CHECK(more == 0);
    for (evt_bench each : {bench.get(), second_bench.get()}) {
        auto stats = sized<evt_bench_stats>();
        REQUIRE_OK(evt_bench_result(each, &stats));
        gate.require_held(stats);
    }
}

TEST_CASE_METHOD(UsingSideStream, "Without a gate, the default stream neither hides nor escapes",
                 "[cuda][bench]") {
    Stream by_default;
    REQUIRE_OK(evt_stream_wrap(context, nullptr, by_default.out()));
    const Stream timed = make_stream(context, blocking);
    const SteadyClock quick_host(500);
    options.flags = EVT_BENCH_NO_GATE;
    options.max_samples = 30;
    for (evt_stream on : {timed.get(), by_default.get(), stream.get()}) {
        const evt_bench_stats stats =
            measure(on, [&] { REQUIRE_OK(evt_stream_delay(on, 10 * us)); });
        CHECK_FALSE(warns(stats, EVT_WARNING_OTHER_STREAMS));
    }
    const evt_bench_stats stats = run([&] { REQUIRE_OK(evt_stream_delay(by_default, 80 * us)); });
    CHECK(warns(stats, EVT_WARNING_OTHER_STREAMS));
}

TEST_CASE_METHOD(UsingSideStream, "Without a gate, many idle streams do not hide a short kernel",
                 "[cuda][bench]") {
    const std::vector<Stream> pool = make_pool(512);
    const SteadyClock quick_host(500);
    options.flags = EVT_BENCH_NO_GATE;
    options.min_samples = 30;
    const evt_bench_stats stats = run([&] {
        REQUIRE_OK(evt_stream_synchronize_for(pool.back(), patience));
        kernels.spin(native(pool.back().get()), 100 * us);
    });
    CHECK(warns(stats, EVT_WARNING_OTHER_STREAMS));
}

TEST_CASE_METHOD(UsingSideStream, "Without a gate, many idle streams do not hide a short copy",
                 "[cuda][bench]") {
    needs_test_driver(); // Python's `verdicts` benchmark tries this on a GPU
    // 300 us. Asking one part of these streams takes up to 220 us here, and asking all takes 570.
    constexpr size_t bytes = 15'000'000;
    const std::vector<Stream> pool = make_pool(1400);
    evt_stream used = pool[GENERATE(0, 470, 1190, 1399)];
    const Current current(raw_context);
    std::vector<char> copied(bytes);
    CUdeviceptr memory = 0;
    REQUIRE_CU(cu.cuMemAlloc(&memory, bytes));
    const SteadyClock quick_host(50);
    options.flags = EVT_BENCH_NO_GATE;
    options.warmup_runs = 1;
    options.min_samples = options.max_samples = 14; // ten, and some to spare for a stalled host
    const evt_bench_stats stats = run([&] {
        REQUIRE_OK(evt_stream_synchronize_for(used, patience));
        REQUIRE_CU(cu.cuMemcpyDtoHAsync(copied.data(), memory, bytes, native(used)));
    });
    CHECK(warns(stats, EVT_WARNING_OTHER_STREAMS));
    CHECK_OK(evt_stream_synchronize_for(used, patience));
    CHECK_CU(cu.cuMemFree(memory));
}

TEST_CASE_METHOD(UsingSideStream, "Naming a stream leaves its capture unharmed", "[cuda][bench]") {
    CHECK(measure_spin(10 * us).count > 0); // loads and allocates
    Capture capture(raw_context, native(side.get()), capture_relaxed);
    bench = make_bench(stream, &options);
    REQUIRE_OK(run_bench(bench, [&] { on_side([&] { kernels.spin(raw_stream, 10 * us); }); }));
    CHECK(capture.end() == success);
    CHECK(capture.node_count() == 0);
}
