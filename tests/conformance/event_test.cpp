// Recording, querying and timing events.
#include <array>
#include <cmath>
#include <thread>
#include <vector>

#include "support/test.hpp"

using namespace test;

namespace {

double elapsed_ms(evt_event start, evt_event end) {
    double elapsed = 0;
    CHECK_OK(evt_elapsed_ms(start, end, &elapsed));
    return elapsed;
}

int64_t timestamp_ns(evt_event event) {
    int64_t timestamp = 0;
    CHECK_OK(evt_timestamp_ns(event, &timestamp));
    return timestamp;
}

void check_cannot_be_timed(evt_event event, evt_event good, evt_status expected) {
    double forward = 0;
    double backward = 0;
    int64_t timestamp = 0;
    CHECK_STATUS(evt_elapsed_ms(good, event, &forward), expected);
    CHECK_STATUS(evt_elapsed_ms(event, good, &backward), expected);
    CHECK_STATUS(evt_timestamp_ns(event, &timestamp), expected);
    CHECK(std::isnan(forward));
    CHECK(std::isnan(backward));
    CHECK(timestamp == INT64_MIN);
}

// Comparing two clocks is only as exact as the machine is quiet.
constexpr int64_t timestamp_slack = 5 * ms;

} // namespace

TEST_CASE_METHOD(OnDevice, "An event goes from unrecorded to pending to complete", "[event]") {
    std::vector<Event> events;
    for (const uint32_t flags : {EVT_DEFAULT, EVT_BLOCKING_SYNC, EVT_DISABLE_TIMING, EVT_SPIN_SYNC,
                                 EVT_BLOCKING_SYNC | EVT_DISABLE_TIMING}) {
        events.push_back(make_event(context, flags));
        events.push_back(make_event(nullptr, flags));
    }
    for (const Event& event : events) CHECK(state_of(event) == EVT_STATE_UNRECORDED);
    for (int lap = 0; lap < 2; ++lap) {
        Gate gate(stream);
        for (const Event& event : events) REQUIRE_OK(evt_record(event, stream));
        for (const Event& event : events) CHECK_HELD(gate, state_of(event) == EVT_STATE_PENDING);
        gate.open();
        for (const Event& event : events) CHECK_OK(evt_synchronize(event));
        for (const Event& event : events) CHECK(state_of(event) == EVT_STATE_COMPLETE);
    }
}

TEST_CASE_METHOD(OnDevice, "Polling alone brings an event to complete", "[event]") {
    REQUIRE_OK(evt_stream_delay(stream, 1 * ms));
    const Event event = recorded_event(stream);
    CHECK(eventually([&] { return state_of(event) == EVT_STATE_COMPLETE; }));
}

TEST_CASE_METHOD(OnDevice, "An event does not wait for work queued after it", "[event]") {
    const Event event = recorded_event(stream);
    const Gate gate(stream);
    CHECK_OK(evt_synchronize_for(event, patience));
    CHECK_HELD(gate, !is_idle(stream));
}

TEST_CASE_METHOD(OnDevice, "A query follows the latest record", "[event]") {
    const Stream idle = make_stream(context);
    const Gate gate(stream);
    const Event event = recorded_event(stream);
    REQUIRE_OK(evt_record(event, idle));
    CHECK_OK(evt_synchronize_for(event, patience));
    CHECK(state_of(event) == EVT_STATE_COMPLETE);
    REQUIRE_OK(evt_record(event, stream));
    CHECK_HELD(gate, state_of(event) == EVT_STATE_PENDING);
}

TEST_CASE_METHOD(OnDevice, "A new event remembers nothing of a destroyed one", "[event]") {
    const Stream idle = make_stream(context);
    completed_event(stream).reset();
    CHECK(state_of(make_event(context)) == EVT_STATE_UNRECORDED);

    const Gate gate(stream);
    recorded_event(stream).reset();
    const Event reused = make_event(context);
    CHECK(state_of(reused) == EVT_STATE_UNRECORDED);
    REQUIRE_OK(evt_record(reused, idle));
    CHECK_OK(evt_synchronize_for(reused, patience));
    CHECK_HELD(gate, !is_idle(stream));

    completed_event(idle, EVT_DISABLE_TIMING).reset();
    CHECK(elapsed_ms(reused, completed_event(idle)) >= 0);
}

TEST_CASE_METHOD(OnDevice, "The external flag is ignored outside a capture", "[event]") {
    const Event event = make_event(context);
    Gate gate(stream);
    REQUIRE_OK(evt_record_with_flags(event, stream, EVT_EXTERNAL));
    CHECK_HELD(gate, state_of(event) == EVT_STATE_PENDING);
    gate.open();
    CHECK_OK(evt_synchronize_for(event, patience));
}

TEST_CASE_METHOD(OnDevice, "Each step of an event's life may be on another thread", "[event]") {
    const auto elsewhere = [](auto step) {
        std::jthread([&] {
            const KeepsThread unchanged;
            step();
        }).join();
    };
    Event event;
    elsewhere([&] { CHECK_OK(evt_create(context, 0, event.out())); });
    elsewhere([&] { CHECK_OK(evt_stream_delay(stream, 1 * ms)); });
    elsewhere([&] { CHECK_OK(evt_record(event, stream)); });
    elsewhere([&] { CHECK_OK(evt_synchronize(event)); });
    elsewhere([&] { CHECK_OK(evt_record(event, nullptr)); });
    elsewhere([&] { CHECK_OK(evt_synchronize(event)); });
    elsewhere([&] { EXPECT(timestamp_ns(event) > 0); });
    elsewhere([&] { event.reset(); });
}

TEST_CASE_METHOD(OnDevice, "Elapsed time lies between the work's and the host's", "[event]") {
    REQUIRE_OK(evt_stream_delay(stream, 1));
    const int64_t began = now_ns();
    const Event start = recorded_event(stream);
    REQUIRE_OK(evt_stream_delay(stream, 10 * ms));
    const Event end = completed_event(stream);
    const double on_the_host = static_cast<double>(now_ns() - began) / ms;

    const double elapsed = elapsed_ms(start, end);
    CHECK(elapsed >= 9.9);
    CHECK(elapsed <= on_the_host * 1.01);
    CHECK(elapsed_ms(start, end) == elapsed);
    CHECK(elapsed_ms(end, start) == Approx(-elapsed));
    CHECK(elapsed_ms(end, end) == 0);
}

TEST_CASE_METHOD(OnDevice, "Elapsed time is the work's, however late it is read", "[event]") {
    const Event start = recorded_event(stream);
    REQUIRE_OK(evt_stream_delay(stream, 1 * ms));
    const Event end = recorded_event(stream);
    REQUIRE_OK(evt_stream_delay(stream, 10 * ms));
    const Event later = completed_event(stream);
    CHECK(elapsed_ms(end, later) >= 9.9);
    CHECK(elapsed_ms(start, end) + elapsed_ms(end, later) ==
          Approx(elapsed_ms(start, later)).margin(0.001));
}

TEST_CASE_METHOD(OnDevice, "Elapsed time spans streams", "[event]") {
    const Stream other = make_stream(context);
    const Event start = recorded_event(stream);
    REQUIRE_OK(evt_stream_delay(stream, 2 * ms));
    REQUIRE_OK(evt_stream_wait_event(other, recorded_event(stream), 0));
    REQUIRE_OK(evt_stream_delay(other, 3 * ms));
    CHECK(elapsed_ms(start, completed_event(other)) >= 4.9);
}

TEST_CASE_METHOD(OnDevice, "Each reason an event cannot be timed has its status", "[event]") {
    const Event good = completed_event(stream);
    check_cannot_be_timed(make_event(context), good, EVT_ERROR_NOT_RECORDED);
    check_cannot_be_timed(make_event(nullptr), good, EVT_ERROR_NOT_RECORDED);
    check_cannot_be_timed(completed_event(stream, EVT_DISABLE_TIMING), good,
                          EVT_ERROR_TIMING_DISABLED);

    const Gate gate(stream);
    const Event pending = recorded_event(stream);
    double elapsed = 0;
    int64_t timestamp = 0;
    CHECK_STATUS_HELD(gate, evt_elapsed_ms(good, pending, &elapsed), EVT_ERROR_NOT_READY);
    CHECK_STATUS_HELD(gate, evt_elapsed_ms(pending, good, &elapsed), EVT_ERROR_NOT_READY);
    CHECK_STATUS_HELD(gate, evt_elapsed_ms(pending, pending, &elapsed), EVT_ERROR_NOT_READY);
    CHECK_STATUS_HELD(gate, evt_timestamp_ns(pending, &timestamp), EVT_ERROR_NOT_READY);
    CHECK_HELD(gate, std::isnan(elapsed) && timestamp == INT64_MIN);
}

TEST_CASE_METHOD(OnDevice, "A timestamp is when the event completed, on the host", "[event]") {
    REQUIRE_OK(evt_stream_delay(stream, 1));
    const int64_t before = now_ns();
    const Event start = recorded_event(stream);
    REQUIRE_OK(evt_stream_delay(stream, 20 * ms));
    const Event end = completed_event(stream);
    const int64_t after = now_ns();
    sleep_ns(20 * ms);

    const int64_t ended = timestamp_ns(end);
    const int64_t started = timestamp_ns(start);
    CHECK(started >= before - timestamp_slack);
    CHECK(ended >= before + (20 * ms) - timestamp_slack);
    CHECK(ended <= after + timestamp_slack);
    CHECK(static_cast<double>(ended - started) / ms == Approx(elapsed_ms(start, end)).margin(0.5));

    REQUIRE_OK(evt_record(start, stream));
    REQUIRE_OK(evt_synchronize(start));
    CHECK(timestamp_ns(start) >= after + (20 * ms) - timestamp_slack);
}

TEST_CASE_METHOD(OnDevice, "A timestamp does not wait for the stream's later work", "[event]") {
    const Event event = completed_event(stream);
    const Gate gate(stream);
    CHECK(timestamp_ns(event) <= now_ns() + timestamp_slack);
    CHECK_HELD(gate, !is_idle(stream));
}

TEST_CASE_METHOD(OnDevice, "An event that is lent can be wrapped", "[event]") {
    void* native = nullptr;
    Event wrapped;
    const Event start = completed_event(stream);
    if (on_host()) {
        CHECK_STATUS(evt_native(start, &native), EVT_ERROR_UNSUPPORTED);
        CHECK_STATUS(evt_wrap(context, &native, 0, wrapped.out()), EVT_ERROR_UNSUPPORTED);
        return;
    }
    CHECK_STATUS(evt_wrap(context, nullptr, 0, wrapped.out()), EVT_ERROR_INVALID_ARGUMENT);
    Gate gate(stream);
    const Event event = recorded_event(stream);
    REQUIRE_OK(evt_native(event, &native));
    REQUIRE_OK(evt_wrap(context, native, 0, wrapped.out()));
    CHECK(state_of(wrapped) == EVT_STATE_PENDING);
    gate.open();
    CHECK_OK(evt_synchronize_for(wrapped, patience));
    CHECK(elapsed_ms(start, wrapped) == elapsed_ms(start, event));
    wrapped.reset();
    CHECK(state_of(event) == EVT_STATE_COMPLETE);
}

TEST_CASE_METHOD(OnDevice, "Only CUDA has interprocess events", "[event]") {
    std::array<uint8_t, EVT_IPC_HANDLE_SIZE> bytes{};
    const evt_status refusal = on_cuda() ? EVT_ERROR_INVALID_ARGUMENT : EVT_ERROR_UNSUPPORTED;
    Event event;
    CHECK_STATUS(evt_ipc_export(make_event(context), bytes.data()), refusal);
    bytes = {};
    CHECK_STATUS(evt_ipc_open(context, bytes.data(), event.out()), refusal);
    CHECK(is_invalid(event));
    CHECK_STATUS(evt_create(context, EVT_INTERPROCESS, event.out()),
                 on_cuda() ? EVT_OK : EVT_ERROR_UNSUPPORTED);
}
