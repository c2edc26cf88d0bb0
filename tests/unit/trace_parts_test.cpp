// Kernel names, tracks, and the collector's judgements.
#include <string>

#include "core/context.hpp"
#include "journal/tracks.hpp"
#include "stuck_device.hpp"
#include "support/catch.hpp"
#include "trace/kernel_name.hpp"
#include "trace/traced_stream.hpp"
#include "trace/zone_clock.hpp"

namespace gpuevent {
namespace {

std::string kernel_name_of(const std::string& symbol) { return name_kernel(symbol.c_str()).get(); }

TEST_CASE("A kernel's name keeps what tells it from others") {
    CHECK(kernel_name_of("triton_poi_fused_add_0") == "triton_poi_fused_add_0");
    CHECK(kernel_name_of("_Z3addPfS_i") == "add");
    CHECK(kernel_name_of("_ZN2at6native12_GLOBAL__N_14normILi4ESt5arrayIPcLm2EEEEviT0_") ==
          "norm<4, array<char*, 2ul> >");
    CHECK(kernel_name_of("_ZN5mystd4scanEv") == "mystd::scan");
    CHECK(kernel_name_of("_Zbroken") == "_Zbroken");
    CHECK(kernel_name_of("_Z300" + std::string(300, 'x') + "v") == std::string(300, 'x'));
    CHECK(kernel_name_of("_Z9000" + std::string(9000, 'x')).size() == 9006);
}

// Trying each track for each zone would take minutes.
TEST_CASE("Many overlapping zones each get a track, and later ones use those again") {
    constexpr int64_t kZones = 200000;
    Tracks tracks;
    size_t track = 0;
    for (const int64_t start : {int64_t{0}, 3 * kZones}) {
        for (int64_t zone = 0; zone < kZones; ++zone) {
            if (tracks.assign(start + zone, start + zone + kZones, track) != EVT_OK) FAIL();
        }
        CHECK(tracks.count() == kZones);
    }
}

// Three zones on a host stream: the GPU has passed the first, and is held in the second.
struct HeldInSecond {
    HeldInSecond() {
        Handle context;
        REQUIRE(open_context(EVT_BACKEND_HOST, 0, context) == EVT_OK);
        REQUIRE(create_stream(context, 0, 0, handle) == EVT_OK);
        REQUIRE((context_table.destroy(context) == EVT_OK && use.open(handle) == EVT_OK));
        for (Zone& zone : zones) {
            for (Stamp* stamp : {&zone.begin, &zone.end}) {
                REQUIRE(stamp->prepare(*use.context, ClockSource::kEvents) == EVT_OK);
            }
            stream.add_begin(zone);
        }
    }
    ~HeldInSecond() { (void)stream_table.destroy(handle); }

    void hold() const { REQUIRE(use.context->delay(use.native, 60 * kSecond) == EVT_OK); }

    void queue(size_t count) {
        for (Zone& zone : std::span(zones, count)) {
            REQUIRE(zone.begin.place(use) == EVT_OK);
            if (&zone == &zones[1]) hold();
            REQUIRE(zone.end.place(use) == EVT_OK);
            stream.add_end(zone);
        }
    }

    // Polls at those times, and gives the states of the last two zones after a fault.
    std::pair<int32_t, int32_t> judged(std::initializer_list<int64_t> polls_us, int64_t fault_us) {
        for (const int64_t at : polls_us) REQUIRE(stream.poll(at * kMicrosecond, passed) == EVT_OK);
        stream.judge_after_fault(fault_us * kMicrosecond);
        return {zones[1].state, zones[2].state};
    }

    Handle handle;
    StreamUse use;
    Zone zones[3];
    TracedStream stream{nullptr};
    List<Entry> passed;
};

TEST_CASE("A fault is pinned on a zone only if the stream was seen standing in it just before") {
    const std::pair located{EVT_PROGRESS_RUNNING, EVT_PROGRESS_QUEUED};
    const std::pair candidates{EVT_PROGRESS_UNKNOWN, EVT_PROGRESS_UNKNOWN};
    const auto judged = [](std::initializer_list<int64_t> polls_us, int64_t fault_us) {
        HeldInSecond held;
        held.queue(3);
        return held.judged(polls_us, fault_us);
    };
    CHECK(judged({1000, 1800}, 2600) == located);
    CHECK(judged({1000, 1800}, 3900) == candidates);
    CHECK(judged({1800}, 2600) == candidates);
    CHECK(judged({}, 100) == candidates);
}

TEST_CASE("A failing call's time off the CPU is lateness, unless it waited for another thread") {
    const auto held_up_us = [](int64_t cpu_us, int64_t sleeps, int64_t preemptions,
                               int32_t error = 700) {
        const ThreadUsage after{22 * kMillisecond, cpu_us * kMicrosecond, sleeps, preemptions};
        return held_up_ns({}, after, error) / kMicrosecond;
    };
    CHECK(held_up_us(21'900, 1, 1) == 100); // it worked on the fault itself
    CHECK(held_up_us(40, 1, 0) == 0);
    CHECK(held_up_us(40, 1, 0, 710) == 21'960); // at an assert, that was a wait for a lock
    CHECK(held_up_us(40, 1, 1) == 21'960);
    CHECK(held_up_us(40, 2, 0) == 21'960); // as when the process was stopped first
    CHECK(held_up_us(12'000, 1, 0) == 10'000);
}

TEST_CASE("A zone that the host has left open is still running at a fault, however late") {
    HeldInSecond held;
    held.queue(1);
    REQUIRE(held.zones[1].begin.place(held.use) == EVT_OK);
    CHECK(held.judged({1000}, 900000).first == EVT_PROGRESS_RUNNING);
}

TEST_CASE("A zone whose end meets a fault is judged, though another context faults too") {
    const HeldInSecond held;
    held.hold();
    CHECK(state_after_two_faults(held.use) == EVT_PROGRESS_UNKNOWN);
}

TEST_CASE("A begin that overtook another thread's is seen running") {
    HeldInSecond held;
    auto& [first, second, overtaker] = held.zones;
    first.begin_thread = 1;
    second.begin_thread = 2;
    overtaker.begin_thread = 3;
    REQUIRE(overtaker.begin.place(held.use) == EVT_OK);
    held.hold();
    REQUIRE((first.begin.place(held.use) == EVT_OK && second.begin.place(held.use) == EVT_OK));
    SECTION("but the search stops where one thread has two in the queue") {
        second.begin_thread = first.begin_thread;
        REQUIRE(held.stream.poll(1, held.passed) == EVT_OK);
        CHECK(overtaker.state == EVT_PROGRESS_QUEUED);
    }
    SECTION("behind any number of threads") {
        REQUIRE(held.stream.poll(1, held.passed) == EVT_OK);
        CHECK(overtaker.state == EVT_PROGRESS_RUNNING);
    }
    CHECK((first.state == EVT_PROGRESS_QUEUED && second.state == EVT_PROGRESS_QUEUED));
}

TEST_CASE("An end that another thread's overtook in the inbox is seen finished") {
    HeldInSecond held;
    auto& [finished, hung, queued] = held.zones;
    const auto place = [&](const Stamp& stamp) { REQUIRE(stamp.place(held.use) == EVT_OK); };
    for (const Stamp* stamp : {&finished.begin, &hung.begin, &finished.end}) place(*stamp);
    held.hold();
    for (const Stamp* stamp : {&hung.end, &queued.begin, &queued.end}) place(*stamp);
    finished.end_thread = 1;
    for (Zone* zone : {&hung, &queued, &finished}) held.stream.add_end(*zone);
    REQUIRE(held.stream.poll(1, held.passed) == EVT_OK);
    CHECK((held.passed.size() == 1 && held.passed.front() == &finished.end_entry));
    CHECK((hung.state == EVT_PROGRESS_RUNNING && queued.state == EVT_PROGRESS_QUEUED));
}

TEST_CASE("A mark keeps its time on the host's clock once it has been given one") {
    ContextRef context;
    REQUIRE(host_backend().open_context(0, context) == EVT_OK);
    ZoneClock clock(*context, ClockSource::kMarks);
    const int64_t first = clock.time_of_mark(1000, now_ns());
    // An hour later cannot be, so the clock's estimate moves.
    const int64_t later = clock.time_of_mark(3600 * kSecond, now_ns());
    CHECK(later <= now_ns());
    CHECK(clock.time_of_mark(1000, 0) == first);
    CHECK(clock.time_of_mark(3000, 0) == first + 2000);
    CHECK(clock.time_of_mark(3600 * kSecond, 0) == later);
}

} // namespace
} // namespace gpuevent
