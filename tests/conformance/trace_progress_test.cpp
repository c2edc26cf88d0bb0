// What a trace that is left on needs: tags, the switch, the reset, the lead and what is unfinished.
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cmath>

#include "support/process.hpp"
#include "tracing.hpp"

using namespace test;

TEST_CASE_METHOD(Tracing, "A zone keeps its tag and when the host began it", "[trace]") {
    const int64_t before = now_ns();
    REQUIRE_OK(evt_trace_end(trace, begin("request", stream, UINT64_MAX, EVT_ZONE_KERNELS)));
    const int64_t after = now_ns();
    const std::vector<evt_zone> zones = history();
    REQUIRE(zones.size() == 1);
    CHECK(zones[0].tag == UINT64_MAX);
    CHECK((before <= zones[0].queued_ns && zones[0].queued_ns <= after));
    CHECK((zones[0].state == EVT_PROGRESS_FINISHED && zones[0].source == EVT_SOURCE_STREAM));

    uint64_t zone = 1;
    CHECK_STATUS(evt_trace_begin_tagged(trace, stream, "x", 0, 2, &zone),
                 EVT_ERROR_INVALID_ARGUMENT);
    CHECK(zone == 0);
}

TEST_CASE_METHOD(Tracing, "The lead tells a GPU that is behind from one that waits", "[trace]") {
    read_device_clock();
    for (int i = 0; i < 21; ++i) {
        add_zone("starved", stream);
        REQUIRE_OK(evt_stream_synchronize(stream));
    }
    const int64_t began = now_ns();
    REQUIRE_OK(evt_stream_delay(stream, 200 * ms));
    add_zone("behind", stream);
    const double least_lead_ms = 190 - (static_cast<double>(now_ns() - began) / ms);
    const std::vector<evt_zone_stats> rows = summary();
    CHECK(rows.at(0).median_lead_ms < 20);
    CHECK(rows.at(1).median_lead_ms > least_lead_ms);
}

TEST_CASE_METHOD(Tracing, "While a trace is off its zones do nothing", "[trace]") {
    const uint64_t begun_on = begin("begun on", stream);
    CHECK(evt_trace_wants_zone(trace, stream) == 1);
    REQUIRE_OK(evt_trace_set_enabled(trace, 0));
    CHECK(evt_trace_wants_zone(trace, stream) == 0);
    CHECK(evt_trace_wants_zone(trace, nullptr) == 0);
    const uint64_t begun_off = begin("begun off", stream);
    add_zone("off", stream);
    CHECK_OK(evt_trace_end(trace, begun_on));
    REQUIRE_OK(evt_trace_set_enabled(trace, 1));
    CHECK_OK(evt_trace_end(trace, begun_off));
    add_zone("on", stream);
    settle();
    CHECK((counts().names == 2 && counts().finished == 2 && counts().dropped == 0));

    REQUIRE_OK(evt_trace_set_enabled(trace, 0));
    uint64_t zone = 0;
    evt_trace stale = trace.reset();
    CHECK(evt_trace_wants_zone(stale, stream) == 1);
    CHECK_STATUS(evt_trace_begin(stale, stream, "x", &zone), EVT_ERROR_INVALID_HANDLE);
    CHECK_STATUS(evt_trace_end(stale, begun_off), EVT_ERROR_INVALID_HANDLE);
}

TEST_CASE_METHOD(Tracing, "A reset starts the summary again and keeps the rest", "[trace]") {
    REQUIRE_OK(evt_trace_reset(trace)); // before any zone, it has nothing to take
    add_zone("warm-up", stream);
    REQUIRE_OK(evt_stream_synchronize(stream));
    add_zone("step", stream, 300 * ms);
    CHECK(summary().size() == 2);
    REQUIRE_OK(evt_trace_reset(trace));
    CHECK(summary().empty());
    add_zone("step", stream);
    const std::vector<evt_zone_stats> rows = summary();
    REQUIRE(rows.size() == 1);
    const std::vector<evt_zone> zones = history();
    REQUIRE(zones.size() == 3);
    CHECK((rows[0].count == 1 && rows[0].max_ms == zones[2].duration_ms));
}

TEST_CASE_METHOD(Tracing, "Unfinished zones are running or queued, oldest first", "[trace]") {
    auto options = sized<evt_trace_options>();
    options.flags = GENERATE(0U, uint32_t{EVT_TRACE_SURVIVE_FAULTS});
    trace = make_trace(&options);
    add_zone("done", stream);
    const uint64_t step = begin("step", stream, 7);
    const uint64_t stuck = begin("stuck", stream);
    REQUIRE_OK(evt_stream_synchronize(stream));
    Gate gate(stream, 300 * ms);
    REQUIRE_OK(evt_trace_end(trace, stuck));
    add_zone("next", stream);
    sleep_ns(20 * ms);

    CHECK_HELD(gate, unfinished_text() == "step:running stuck:running next:queued");
    const std::vector<evt_zone> zones = unfinished();
    CHECK((zones.at(0).id == step && zones[0].tag == 7 && zones[0].end_ns == INT64_MIN));
    CHECK_HELD(gate,
               zones.size() == 3 && zones[2].begin_ns == INT64_MIN && zones[2].duration_ms >= 20);
    size_t count = 0;
    REQUIRE_OK(evt_trace_unfinished(trace, nullptr, 0, 0, &count));
    CHECK_HELD(gate, count == 3);
    gate.open();
    REQUIRE_OK(evt_trace_end(trace, step));
    CHECK(history().size() == 4);
    CHECK(unfinished().empty());
}

TEST_CASE_METHOD(Tracing, "A long timeout names the zone that is running", "[trace]") {
    begin("step", stream);
    begin("attention", stream);
    REQUIRE_OK(evt_stream_synchronize(stream));
    REQUIRE(unfinished().size() == 2);
    const Gate gate(stream, 2 * second);
    CHECK_STATUS(evt_stream_synchronize_for(stream, 160 * ms), EVT_ERROR_TIMEOUT);
    CHECK_ERROR_MENTIONS("\"attention\" has been running");
}

TEST_CASE("A trace that is off stays off in a forked child", "[trace]") {
    if (!in_fresh_process({"GPUEVENT_BACKEND=host"})) return;
    const Trace trace = make_trace();
    REQUIRE_OK(evt_trace_set_enabled(trace, 0));
    check_in_fork([&] {
        uint64_t zone = 0;
        auto counts = sized<evt_trace_counts>();
        CHECK_OK(evt_trace_begin(trace, nullptr, "off", &zone));
        CHECK_OK(evt_trace_count(trace, &counts));
        EXPECT(counts.open == 0 && counts.names == 0);
    });
}

TEST_CASE_METHOD(Tracing, "Self time leaves out inner zones, and busy time counts them once",
                 "[trace]") {
    const uint64_t step = begin("step", stream);
    const uint64_t layer = begin("layer", stream);
    add_zone("kernel", stream, 2 * ms);
    add_zone("kernel", stream, 2 * ms);
    REQUIRE_OK(evt_trace_end(trace, layer));
    REQUIRE_OK(evt_stream_delay(stream, 3 * ms));
    REQUIRE_OK(evt_trace_end(trace, step));
    const std::vector<evt_zone_stats> rows = summary();
    REQUIRE(rows.size() == 3);
    CHECK(rows[0].self_ms == Approx(rows[0].total_ms - rows[1].total_ms).margin(1e-4));
    CHECK(rows[1].self_ms == Approx(rows[1].total_ms - rows[2].total_ms).margin(1e-4));
    CHECK((rows[2].self_ms == rows[2].total_ms && rows[2].source == EVT_SOURCE_STREAM));
    const std::vector<evt_zone> zones = history();
    int64_t first = INT64_MAX;
    int64_t last = 0;
    for (const evt_zone& zone : zones) {
        first = std::min(first, zone.begin_ns);
        last = std::max(last, zone.end_ns);
    }
    CHECK(info().busy_ms >= static_cast<double>(zones.back().end_ns - zones.back().begin_ns) / ms);
    CHECK(info().busy_ms <= static_cast<double>(last - first) / ms);
    REQUIRE_OK(evt_trace_reset(trace));
    CHECK(info().busy_ms == 0);
}

TEST_CASE_METHOD(Tracing, "The histogram has every zone, also those past the history", "[trace]") {
    restart(1, 0);
    for (int i = 0; i < 5; ++i) add_zone("step", stream, 2 * ms);
    const evt_zone_stats row = summary().at(0);
    const std::array bounds{row.max_ms * 1.01, row.min_ms * 0.99, row.median_ms * 1.01, HUGE_VAL};
    std::array<uint64_t, 4> found{};
    REQUIRE_OK(evt_trace_histogram(trace, "step", bounds.data(), bounds.size(), found.data()));
    CHECK((found[0] == 5 && found[1] == 0 && found[2] >= 3 && found[3] == 5));
    REQUIRE_OK(evt_trace_histogram(trace, "none", bounds.data(), bounds.size(), found.data()));
    CHECK(found == std::array<uint64_t, 4>{});
    const double nonsense = NAN;
    CHECK_STATUS(evt_trace_histogram(trace, "step", &nonsense, 1, found.data()),
                 EVT_ERROR_INVALID_ARGUMENT);
}

TEST_CASE_METHOD(Tracing, "A stream can be named after its zones have finished", "[trace]") {
    add_zone("zone", stream);
    settle();
    REQUIRE_OK(evt_stream_set_name(stream, "late"));
    CHECK(std::string(history().at(0).stream_name) == "late");
}

TEST_CASE("A live trace does not keep a process whose threads have all ended", "[trace]") {
    if (under_tsan || under_asan) skip("a sanitizer does not expect the main thread to end first");
    if (!in_fresh_process({"GPUEVENT_BACKEND=host"})) return;
    Child child([] {
        uint64_t zone = 0;
        evt_trace trace = make_trace().release();
        CHECK_OK(evt_trace_begin(trace, nullptr, "never ended", &zone));
        CHECK_OK(evt_trace_begin(trace, nullptr, "ended", &zone));
        CHECK_OK(evt_trace_end(trace, zone));
        syscall(SYS_exit, 0); // as pthread_exit does, without unwinding through the test runner
    });
    CHECK_FALSE(child.wait(patience).timed_out);
}
