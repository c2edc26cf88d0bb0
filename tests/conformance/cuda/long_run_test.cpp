// Timestamps over a day. This executable replaces CLOCK_MONOTONIC, for the library and the test
// driver alike, with a clock that moves only when it is read or that driver sleeps: the day passes
// at once, and a busy machine changes nothing.
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <ctime>

#include "raw.hpp"
#include "support/test.hpp"

using namespace test;
using namespace test::cuda;

namespace {

constexpr int64_t cost_of_a_read = 50;
constexpr int64_t minute = 60 * second;
constexpr int64_t hour = 60 * minute;
constexpr int64_t tolerance = 10 * us;

std::atomic<int64_t> simulated_ns{hour};

struct OnSimulatedClock : OnCuda {
    Event event = make_event(context);
    int64_t recorded_at = 0;

    OnSimulatedClock() { needs_test_driver(); }

    void record() {
        REQUIRE_OK(evt_record(event, stream));
        recorded_at = now_ns();
        REQUIRE_OK(evt_synchronize(event));
    }

    [[nodiscard]] int64_t error() const {
        int64_t timestamp = 0;
        REQUIRE_OK(evt_timestamp_ns(event, &timestamp));
        return std::abs(timestamp - recorded_at);
    }

    int64_t worst_error(int64_t duration, int64_t step) {
        int64_t worst = 0;
        for (int64_t passed = 0; passed < duration; passed += step) {
            simulated_ns += step;
            record();
            worst = std::max(worst, error());
        }
        return worst;
    }
};

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
    if (clock != CLOCK_MONOTONIC) return static_cast<int>(syscall(SYS_clock_gettime, clock, time));
    const int64_t now = simulated_ns += cost_of_a_read;
    *time = {now / second, now % second};
    return 0;
}

extern "C" int nanosleep(const timespec* time, timespec* /*left*/) {
    simulated_ns += (time->tv_sec * second) + time->tv_nsec;
    return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

TEST_CASE_METHOD(OnSimulatedClock, "Timestamps hold for a day while the drift wanders") {
    record();
    const int64_t events = FAKE(live)(FAKE_CUDA_EVENTS);
    for (int hours = 0; hours < 24; ++hours) {
        INFO("hour " << hours);
        FAKE(set_drift)(hours % 2 == 0 ? 20 + hours : -20);
        CHECK(worst_error(hour, 29 * second) < tolerance);
        CHECK(worst_error(2 * second, 37 * ms) < tolerance);
    }
    CHECK(FAKE(live)(FAKE_CUDA_EVENTS) < events + 200);
}

TEST_CASE_METHOD(OnSimulatedClock, "A timestamp is right after a day with none") {
    FAKE(set_drift)(20);
    CHECK(worst_error(72 * hour, 24 * hour) < tolerance);
}

TEST_CASE_METHOD(OnSimulatedClock,
                 "An event first read minutes later errs by less than the drift") {
    constexpr int64_t ppm = 20;
    FAKE(set_drift)(ppm);
    CHECK(worst_error(10 * second, second) < tolerance);
    for (const int64_t age : {second, minute, 10 * minute}) {
        record();
        simulated_ns += age;
        const int64_t late_error = error();
        INFO("age " << age / second << " s, error " << late_error << " ns");
        CHECK(late_error < tolerance + (age / 1'000'000 * ppm / 10));
    }
}
