// A marker's holds, and the guard on its native event.
#include "events/marker.hpp"

#include "core/context.hpp"
#include "events/event.hpp"
#include "events/query.hpp"
#include "events/record.hpp"
#include "support/catch.hpp"

namespace gpuevent {
namespace {

struct OnHost {
    OnHost() {
        REQUIRE(open_context(EVT_BACKEND_HOST, 0, context) == EVT_OK);
        REQUIRE(create_stream(context, EVT_STREAM_NON_BLOCKING, 0, stream) == EVT_OK);
        REQUIRE(create_event(context, EVT_DEFAULT, event) == EVT_OK);
    }
    OnHost(const OnHost&) = delete;
    OnHost& operator=(const OnHost&) = delete;
    ~OnHost() {
        CHECK(destroy_event(event) == EVT_OK);
        CHECK(stream_table.destroy(stream) == EVT_OK);
        CHECK(context_table.destroy(context) == EVT_OK);
    }

    Handle context;
    Handle stream;
    Handle event;
};

TEST_CASE_METHOD(OnHost, "Sixteen waits on the longest array keep their record") {
    StreamUse busy;
    REQUIRE(busy.open(stream) == EVT_OK);
    REQUIRE(busy.context->delay(busy.native, EVT_MAX_DELAY_NS) == EVT_OK);
    REQUIRE(record_event(event, stream, false) == EVT_OK);
    HeldRecord awaited;
    REQUIRE(awaited.hold(event) == EVT_OK);
    constexpr uint64_t kOtherHolds = uint64_t{16} * EVT_MAX_ARRAY - 1;
    for (uint64_t hold = 0; hold < kOtherHolds; ++hold) awaited.marker->retain();

    for (int again = 0; again < 3; ++again) REQUIRE(record_event(event, {}, false) == EVT_OK);
    CHECK(awaited.marker->poll() == kPending);
    awaited.marker->release(kOtherHolds);
}

TEST_CASE_METHOD(OnHost, "While an event is being captured, reading it is refused") {
    REQUIRE(record_event(event, stream, false) == EVT_OK);
    HeldRecord record;
    REQUIRE(record.hold(event) == EVT_OK);
    {
        const NativeUse capture(*record.marker, NativeUse::Purpose::kCapture);
        REQUIRE(capture.status() == EVT_OK);
        CHECK(NativeUse(*record.marker, NativeUse::Purpose::kRead).status() == EVT_ERROR_CAPTURED);
    }
    CHECK(NativeUse(*record.marker, NativeUse::Purpose::kRead).status() == EVT_OK);
}

} // namespace
} // namespace gpuevent
