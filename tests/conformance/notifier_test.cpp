#include <fcntl.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "support/test.hpp"

using namespace test;

namespace {

using Tags = std::vector<uint64_t>;

struct WithNotifier : OnDevice {
    Notifier notifier = make_notifier();

    // The tags of the next `count` completions, which must all have succeeded.
    [[nodiscard]] Tags next_tags(size_t count) const {
        Tags tags;
        std::vector<evt_completion> completions(count);
        while (tags.size() < count) {
            size_t taken = 0;
            REQUIRE(is_readable(notifier, patience));
            REQUIRE_OK(
                evt_notifier_drain(notifier, completions.data(), count - tags.size(), &taken));
            REQUIRE(taken > 0);
            for (size_t i = 0; i < taken; ++i) {
                EXPECT(completions[i].status == EVT_OK && completions[i].driver_error == 0);
                tags.push_back(completions[i].tag);
            }
        }
        return tags;
    }

    // Shows that nothing more is coming: a watch made now is the next to complete.
    void check_nothing_is_left() const {
        CHECK_OK(evt_stream_synchronize_for(stream, patience));
        CHECK_OK(evt_stream_delay(stream, 2 * ms));
        CHECK_OK(evt_notifier_watch_stream(notifier, stream, 999999));
        CHECK(next_tags(1) == Tags{999999});
        CHECK_FALSE(is_readable(notifier));
    }
};

Tags sorted(Tags tags) {
    std::sort(tags.begin(), tags.end());
    return tags;
}

} // namespace

TEST_CASE_METHOD(WithNotifier, "A watch completes once, when its work is done", "[notifier]") {
    Gate gate(stream);
    const Event event = recorded_event(stream);
    REQUIRE_OK(evt_notifier_watch(notifier, event, UINT64_MAX));
    REQUIRE_OK(evt_notifier_watch_stream(notifier, stream, 0));
    CHECK_HELD(gate, !is_readable(notifier, 3 * ms));
    gate.open();
    CHECK(sorted(next_tags(2)) == Tags{0, UINT64_MAX});
    CHECK(state_of(event) == EVT_STATE_COMPLETE);
    check_nothing_is_left();
}

TEST_CASE_METHOD(WithNotifier, "Work that is already done completes too", "[notifier]") {
    const Event event = completed_event(stream);
    REQUIRE_OK(evt_notifier_watch(notifier, event, 7));
    REQUIRE_OK(evt_notifier_watch(notifier, event, 7));
    REQUIRE_OK(evt_notifier_watch_stream(notifier, stream, 8));
    REQUIRE_OK(evt_notifier_watch_stream(notifier, nullptr, 9));
    CHECK(sorted(next_tags(4)) == Tags{7, 7, 8, 9});
    check_nothing_is_left();
}

TEST_CASE_METHOD(WithNotifier, "A refused watch yields no completion", "[notifier]") {
    const Event event = make_event(context);
    CHECK_STATUS(evt_notifier_watch(notifier, event, 1), EVT_ERROR_NOT_RECORDED);
    REQUIRE_OK(evt_record(event, stream));
    check_nothing_is_left();
}

TEST_CASE_METHOD(WithNotifier, "The descriptor is readable while any is queued", "[notifier]") {
    std::array<evt_completion, 4> taken{};
    size_t count = 1;
    CHECK_FALSE(is_readable(notifier));
    CHECK_OK(evt_notifier_drain(notifier, taken.data(), taken.size(), &count));
    CHECK(count == 0);

    // A cancel queues at once, so the order is known.
    const Gate gate(stream);
    for (uint64_t tag = 1; tag <= 3; ++tag) {
        REQUIRE_OK(evt_notifier_watch_stream(notifier, stream, tag));
        REQUIRE_OK(evt_notifier_cancel(notifier, tag));
    }
    CHECK_OK(evt_notifier_drain(notifier, taken.data(), 0, &count));
    CHECK(count == 0);
    CHECK(is_readable(notifier));
    CHECK_OK(evt_notifier_drain(notifier, taken.data(), 2, &count));
    CHECK(count == 2);
    CHECK(Tags{taken[0].tag, taken[1].tag, taken[2].tag} == Tags{1, 2, 0});
    CHECK(is_readable(notifier));
    CHECK_OK(evt_notifier_drain(notifier, taken.data(), taken.size(), &count));
    CHECK(count == 1);
    CHECK(taken[0].tag == 3);
    CHECK_FALSE(is_readable(notifier));
}

TEST_CASE_METHOD(WithNotifier, "The descriptor closes on exec and on destroy", "[notifier]") {
    int32_t fd = -1;
    int32_t again = -1;
    REQUIRE_OK(evt_notifier_fd(notifier, &fd));
    REQUIRE_OK(evt_notifier_fd(notifier, &again));
    CHECK(again == fd);
    CHECK(fcntl(fd, F_GETFD) == FD_CLOEXEC);
    const Gate gate(stream);
    REQUIRE_OK(evt_notifier_watch_stream(notifier, stream, 1));
    notifier.reset();
    CHECK(fcntl(fd, F_GETFD) == -1);
}

TEST_CASE_METHOD(WithNotifier, "A held stream does not hold another's watches", "[notifier]") {
    const Stream quick = make_stream(context);
    Gate gate(stream);
    REQUIRE_OK(evt_notifier_watch_stream(notifier, stream, 1));
    REQUIRE_OK(evt_stream_delay(quick, 1 * ms));
    REQUIRE_OK(evt_notifier_watch_stream(notifier, quick, 2));
    const uint64_t first = next_tags(1)[0];
    CHECK_HELD(gate, first == 2);
    gate.open();
    CHECK(next_tags(1)[0] + first == 3);
}

TEST_CASE_METHOD(WithNotifier, "Watches need not be made in the order of records", "[notifier]") {
    Gate first_gate(stream);
    const Event early = recorded_event(stream);
    Gate second_gate(stream, 100 * ms);
    const Event late = recorded_event(stream);
    REQUIRE_OK(evt_notifier_watch(notifier, late, 2));
    REQUIRE_OK(evt_notifier_watch(notifier, early, 1));
    first_gate.open();
    const uint64_t first = next_tags(1)[0];
    CHECK_HELD(second_gate, first == 1 && !is_readable(notifier, 3 * ms));
    second_gate.open();
    CHECK(next_tags(1)[0] + first == 3);
}

TEST_CASE_METHOD(WithNotifier, "A watch is for the record current at the call", "[notifier]") {
    const Stream idle = make_stream(context);
    Gate gate(stream);
    const Event event = recorded_event(stream);
    REQUIRE_OK(evt_notifier_watch(notifier, event, 1));
    REQUIRE_OK(evt_record(event, idle));
    REQUIRE_OK(evt_notifier_watch(notifier, event, 2));
    const uint64_t first = next_tags(1)[0];
    CHECK_HELD(gate, first == 2 && !is_readable(notifier, 3 * ms));

    const Gate later(idle, 150 * ms);
    REQUIRE_OK(evt_record(event, idle));
    gate.open();
    CHECK(next_tags(1)[0] + first == 3);
    CHECK_HELD(later, state_of(event) == EVT_STATE_PENDING);
}

TEST_CASE_METHOD(WithNotifier, "A ring of two events gives a completion per lap", "[notifier]") {
    const std::array ring{make_event(context, EVT_DISABLE_TIMING),
                          make_event(context, EVT_DISABLE_TIMING)};
    Tags expected(300);
    std::iota(expected.begin(), expected.end(), 0);
    Gate gate(stream);
    for (const uint64_t tag : expected) {
        REQUIRE_OK(evt_record(ring.at(tag % 2), stream));
        REQUIRE_OK(evt_notifier_watch(notifier, ring.at(tag % 2), tag));
    }
    CHECK_HELD(gate, !is_readable(notifier));
    gate.open();
    CHECK(sorted(next_tags(expected.size())) == expected);
    check_nothing_is_left();
}

TEST_CASE_METHOD(WithNotifier, "A watch outlives its event, stream and context", "[notifier]") {
    const Stream idle = make_stream(context);
    Gate gate(stream);
    REQUIRE_OK(evt_notifier_watch(notifier, recorded_event(stream), 1));
    REQUIRE_OK(evt_notifier_watch_stream(notifier, stream, 2));
    stream.reset();
    context.reset();
    const Event successor = completed_event(idle);
    CHECK_HELD(gate, !is_readable(notifier, 3 * ms));
    gate.open();
    CHECK(sorted(next_tags(2)) == Tags{1, 2});
}

TEST_CASE_METHOD(WithNotifier, "Cancelling ends every pending watch with the tag", "[notifier]") {
    const Notifier other = make_notifier();
    Gate gate(stream);
    const Event event = recorded_event(stream);
    REQUIRE_OK(evt_notifier_watch(notifier, event, 1));
    REQUIRE_OK(evt_notifier_watch(notifier, event, 2));
    REQUIRE_OK(evt_notifier_watch_stream(notifier, stream, 1));
    REQUIRE_OK(evt_notifier_watch(other, event, 1));
    CHECK_OK(evt_notifier_cancel(notifier, 3));
    CHECK_HELD(gate, !is_readable(notifier));
    CHECK_OK(evt_notifier_cancel(notifier, 1));
    CHECK_OK(evt_notifier_cancel(notifier, 1));
    CHECK(is_readable(notifier));
    for (int i = 0; i < 2; ++i) {
        const evt_completion completion = next_completion(notifier);
        CHECK_HELD(gate, completion.tag == 1 && completion.status == EVT_ERROR_CANCELLED);
    }
    gate.open();
    const evt_completion last = next_completion(notifier);
    CHECK_HELD(gate, last.tag == 2 && last.status == EVT_OK);
    CHECK_OK(next_completion(other).status);
    check_nothing_is_left();
}

TEST_CASE_METHOD(WithNotifier, "Cancelling leaves a queued completion as it is", "[notifier]") {
    REQUIRE_OK(evt_notifier_watch_stream(notifier, stream, 1));
    REQUIRE(is_readable(notifier, patience));
    CHECK_OK(evt_notifier_cancel(notifier, 1));
    CHECK(next_tags(1) == Tags{1});
    check_nothing_is_left();
}

TEST_CASE_METHOD(WithNotifier, "Destroying one notifier leaves the others working", "[notifier]") {
    Notifier doomed = make_notifier();
    Gate gate(stream);
    const Event event = recorded_event(stream);
    REQUIRE_OK(evt_notifier_watch(doomed, event, 1));
    REQUIRE_OK(evt_notifier_watch(notifier, event, 2));
    doomed.reset();
    const Notifier successor = make_notifier();
    gate.open();
    CHECK(next_tags(1) == Tags{2});
    check_nothing_is_left();
    CHECK_FALSE(is_readable(successor));
}

TEST_CASE_METHOD(WithNotifier, "Each of many watches on many streams comes once", "[notifier]") {
    std::vector<Stream> streams(4);
    for (Stream& each : streams) each = make_stream(context);
    Tags expected(2000);
    std::iota(expected.begin(), expected.end(), 0);
    for (const uint64_t tag : expected) {
        const Stream& chosen = streams[tag % streams.size()];
        if (tag % 99 == 0) REQUIRE_OK(evt_stream_delay(chosen, 500 * us));
        REQUIRE_OK(evt_notifier_watch_stream(notifier, chosen, tag));
    }
    CHECK(sorted(next_tags(expected.size())) == expected);
    check_nothing_is_left();
}

TEST_CASE_METHOD(OnDevice, "Thousands of watches are cancelled, drained and dropped whole",
                 "[notifier]") {
    constexpr size_t many = 3000;
    Notifier notifier = make_notifier();
    const Gate gate(stream, 200 * ms);
    const Event event = recorded_event(stream);
    for (size_t watch = 0; watch < 3 * many; ++watch) {
        REQUIRE_OK(evt_notifier_watch(notifier, event, watch % 3));
    }
    REQUIRE_OK(evt_notifier_cancel(notifier, 1));
    std::vector<evt_completion> taken(3 * many);
    size_t count = 0;
    REQUIRE_OK(evt_notifier_drain(notifier, taken.data(), taken.size(), &count));
    CHECK_HELD(gate, count == many);
    CHECK_HELD(gate, !is_readable(notifier));
    REQUIRE_OK(evt_notifier_cancel(notifier, 2));
    notifier.reset();
}
