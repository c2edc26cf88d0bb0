// Records that cover a whole context, and the context that NULL stands for, on every backend.
#include <thread>

#include "support/process.hpp"
#include "support/test.hpp"

using namespace test;

namespace {

evt_backend backend_of_null_on_a_new_thread() {
    auto info = sized<evt_device_info>();
    std::thread([&] { CHECK_OK(evt_context_info(nullptr, &info)); }).join();
    return info.backend;
}

} // namespace

TEST_CASE_METHOD(OnDevice, "A context's record waits for each of its streams", "[context]") {
    needs_context_records();
    const Stream other = make_stream(context);
    const Event event = make_event(context, GENERATE(0U, unsigned{EVT_DISABLE_TIMING}));
    for (evt_stream held : {stream.get(), other.get(), evt_stream{}}) {
        Gate gate(held);
        REQUIRE_OK(evt_record_context(event, context));
        CHECK_STATUS_HELD(gate, evt_synchronize_for(event, 2 * ms), EVT_ERROR_TIMEOUT);
        gate.open();
        CHECK_OK(evt_synchronize_for(event, patience));
    }
}

TEST_CASE_METHOD(OnDevice, "A context's record covers a stream that was destroyed", "[context]") {
    needs_context_records();
    const Event event = make_event(context);
    Gate gate(stream);
    const Event last = recorded_event(stream);
    stream.reset();
    REQUIRE_OK(evt_record_context(event, context));
    CHECK_HELD(gate, state_of(event) == EVT_STATE_PENDING);
    gate.open();
    CHECK_OK(evt_synchronize_for(event, patience));
    CHECK(state_of(last) == EVT_STATE_COMPLETE);
}

TEST_CASE_METHOD(OnDevice, "A context's record does not wait for later work", "[context]") {
    needs_context_records();
    const Event event = make_event(nullptr);
    REQUIRE_OK(evt_record_context(event, nullptr));
    const Gate gate(stream);
    CHECK_OK(evt_synchronize_for(event, patience));
    CHECK_HELD(gate, !is_idle(stream));
}

TEST_CASE_METHOD(OnDevice, "Two records of a context time the work between them", "[context]") {
    needs_context_records();
    const Event start = make_event(context);
    const Event end = make_event(context);
    const Notifier notifier = make_notifier();
    REQUIRE_OK(evt_stream_delay(stream, us));
    REQUIRE_OK(evt_record_context(start, context));
    REQUIRE_OK(evt_synchronize(start));
    const int64_t before = now_ns();
    REQUIRE_OK(evt_stream_delay(stream, 5 * ms));
    REQUIRE_OK(evt_record_context(end, context));
    REQUIRE_OK(evt_notifier_watch(notifier, end, 7));
    CHECK_OK(next_completion(notifier).status);
    double elapsed = 0;
    int64_t ended_at = 0;
    REQUIRE_OK(evt_elapsed_ms(start, end, &elapsed));
    REQUIRE_OK(evt_timestamp_ns(end, &ended_at));
    CHECK(elapsed > 4.9);
    CHECK(ended_at > before + (4 * ms));
}

TEST_CASE_METHOD(OnDevice, "A context's record refuses an event of another backend", "[context]") {
    if (on_host()) skip("needs a second backend");
    Context host;
    REQUIRE_OK(evt_context_open(EVT_BACKEND_HOST, 0, host.out()));
    const Event event = make_event(context);
    CHECK_STATUS(evt_record_context(event, host), EVT_ERROR_CONTEXT_MISMATCH);
    CHECK(state_of(event) == EVT_STATE_UNRECORDED);
}

TEST_CASE("The default that is set outlasts its handle, until it is cleared", "[context]") {
    if (on_host()) skip("needs a second backend");
    if (!in_fresh_process()) return;
    Context host;
    REQUIRE_OK(evt_context_open(EVT_BACKEND_HOST, 0, host.out()));
    REQUIRE_OK(evt_context_set_default(host));
    evt_context stale = host.reset();
    CHECK(backend_of_null_on_a_new_thread() == EVT_BACKEND_HOST);
    CHECK(state_of(completed_event(nullptr)) == EVT_STATE_COMPLETE);

    CHECK_STATUS(evt_context_set_default(stale), EVT_ERROR_INVALID_HANDLE);
    CHECK(backend_of_null_on_a_new_thread() == EVT_BACKEND_HOST);
    REQUIRE_OK(evt_context_set_default(nullptr));
    CHECK(backend_of_null_on_a_new_thread() == backend());
}

TEST_CASE("A default that is set works without the usual backend's driver", "[context]") {
    if (!in_fresh_process({"GPUEVENT_BACKEND", "GPUEVENT_CUDA_LIBRARY=/nonexistent"})) return;
    Context host;
    REQUIRE_OK(evt_context_open(EVT_BACKEND_HOST, 0, host.out()));
    REQUIRE_OK(evt_context_set_default(host));
    CHECK(state_of(completed_event(make_stream(nullptr))) == EVT_STATE_COMPLETE);
    const Event unbound = make_event(nullptr);
    CHECK_OK(evt_record(unbound, nullptr));
}
