// What a trace that is left on needs: tags, the switch, the reset, the lead and what is unfinished.
#include <sys/syscall.h>
#include <unistd.h>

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
    REQUIRE_OK(evt_trace_set_enabled(trace, 0));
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
    CHECK_STATUS(evt_trace_begin(stale, stream, "x", &zone), EVT_ERROR_INVALID_HANDLE);
    CHECK_STATUS(evt_trace_end(stale, begun_off), EVT_ERROR_INVALID_HANDLE);
}

TEST_CASE_METHOD(Tracing, "A reset starts the summary again and keeps the rest", "[trace]") {
    add_zone("step", stream, 300 * ms);
    add_zone("warm-up", stream);
    settle();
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

TEST_CASE_METHOD(Tracing, "A stall writes the dump once, with no call from the program",
                 "[trace]") {
    const TemporaryFolder dump;
    const evt_trace_options options = dump.dumping(50 * ms);
    trace = make_trace(&options);
    CHECK(std::filesystem::is_empty(dump.folder));
    const int64_t began = now_ns();
    begin("stuck", stream);
    REQUIRE(eventually([&] { return std::filesystem::exists(dump.path); }));
    CHECK(now_ns() - began >= 50 * ms);
    CHECK(contents(dump.path).find(R"("ph":"B","cat":"gpu","name":"stuck")") != std::string::npos);
    CHECK(contents(dump.path).find(R"("dump_reason":"stall")") != std::string::npos);
    REQUIRE(eventually([&] { return counts().dumps == 1; }));
    CHECK(counts().dump_status == EVT_OK);
    std::filesystem::remove(dump.path);
    trace.reset();
    CHECK(std::filesystem::is_empty(dump.folder));
}

TEST_CASE_METHOD(Tracing, "A zone that only waits its turn has not stalled", "[trace]") {
    const TemporaryFolder dump;
    const evt_trace_options options = dump.dumping(20 * ms);
    trace = make_trace(&options);
    const Gate gate(stream, 5 * second);
    add_zone("queued", stream);
    sleep_ns(300 * ms);
    CHECK_HELD(gate, counts().dumps == 0);
}

TEST_CASE("Options that could never give a dump are refused at once", "[trace]") {
    const TemporaryFolder dump;
    const std::string missing = dump.folder / "missing" / "stall.json";
    const auto refusal = [&](int64_t stall_ns, const char* path, uint32_t flags = 0) {
        evt_trace_options options = dump.dumping(stall_ns, flags);
        options.dump_path = path;
        Trace unmade;
        return evt_trace_create(&options, unmade.out());
    };
    CHECK_STATUS(refusal(second, nullptr), EVT_ERROR_INVALID_ARGUMENT);
    CHECK_STATUS(refusal(-1, dump.path.c_str()), EVT_ERROR_INVALID_ARGUMENT);
    CHECK_STATUS(refusal(second, ""), EVT_ERROR_INVALID_ARGUMENT);
    CHECK_STATUS(refusal(0, nullptr, 2), EVT_ERROR_INVALID_ARGUMENT);
    CHECK_STATUS(refusal(second, dump.folder.c_str()), EVT_ERROR_IO);
    CHECK_STATUS(refusal(second, missing.c_str()), EVT_ERROR_IO);
    CHECK_ERROR_MENTIONS(missing);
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
