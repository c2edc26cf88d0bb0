// The pacing rules, played against work of known length on a made-up clock.
#include "wait/pacer.hpp"

#include <random>

#include "support/catch.hpp"

namespace gpuevent {
namespace {

struct Played {
    int64_t late_ns = 0;
    int64_t spun_ns = 0;
    int naps = 0;
};

Played play(WaitStyle style, uint64_t& history, int64_t length_ns) {
    constexpr int64_t kPoll = 200;
    const Pacer pacer(style, history);
    Played played;
    int64_t pending_at = 0;
    int64_t now = 0;
    while (now < length_ns) {
        pending_at = now;
        const int64_t nap_ns = pacer.next_nap(now);
        played.naps += nap_ns > 0 ? 1 : 0;
        played.spun_ns += nap_ns > 0 ? 0 : kPoll;
        now += nap_ns + kPoll;
    }
    history = pacer.history_after(pending_at, now);
    played.late_ns = now - length_ns;
    return played;
}

uint64_t history_of_equal_waits(int64_t length_ns) {
    uint64_t history = 0;
    for (int wait = 0; wait < 6; ++wait) play(WaitStyle::kPaced, history, length_ns);
    return history;
}

TEST_CASE("A short wait never naps, whatever came before") {
    for (uint64_t history : {uint64_t{0}, history_of_equal_waits(5 * kMillisecond)}) {
        CHECK(play(WaitStyle::kPaced, history, 50 * kMicrosecond).naps == 0);
    }
}

TEST_CASE("The end of a steady wait is met spinning, but briefly") {
    for (const int64_t length : {300 * kMicrosecond, 5 * kMillisecond, 40 * kMillisecond}) {
        uint64_t history = history_of_equal_waits(length);
        const Played played = play(WaitStyle::kPaced, history, length);
        CHECK(played.late_ns < kMicrosecond);
        CHECK(played.spun_ns < 200 * kMicrosecond + length / 40);
        CHECK(played.naps < 40);
    }
}

TEST_CASE("A wait far longer than expected stops spinning") {
    uint64_t history = history_of_equal_waits(5 * kMillisecond);
    CHECK(play(WaitStyle::kPaced, history, kSecond).spun_ns < kMillisecond);
}

TEST_CASE("The flags that force a style are obeyed") {
    uint64_t history = history_of_equal_waits(kMillisecond);
    CHECK(play(wait_style_of(EVT_BLOCKING_SYNC), history, kMillisecond).spun_ns == 0);
    CHECK(play(wait_style_of(EVT_SPIN_SYNC), history, 5 * kMillisecond).naps == 0);
}

TEST_CASE("After any history, a wait is late by a third of its length at most") {
    std::mt19937_64 random(1);
    uint64_t history = 0;
    for (int round = 0; round < 300; ++round) {
        const auto length = static_cast<int64_t>(1 + random() % (uint64_t{1000} << random() % 18));
        for (uint64_t repeat = random() % 5; repeat < 5; ++repeat) {
            const int64_t late = play(WaitStyle::kPaced, history, length).late_ns;
            REQUIRE(late <= std::min(length / 3, 4 * kMillisecond) + 16 * kMicrosecond);
        }
    }
}

TEST_CASE("A deadline saturates") {
    CHECK(deadline_after(5, 7) == 12);
    CHECK(deadline_after(5, INT64_MAX) == kNever);
    CHECK(deadline_after(5, EVT_FOREVER) == kNever);
}

} // namespace
} // namespace gpuevent
