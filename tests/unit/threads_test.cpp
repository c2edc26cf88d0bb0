#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "base/mutex.hpp"
#include "base/scheduling.hpp"
#include "base/time.hpp"
#include "base/worker.hpp"
#include "support/test.hpp"

using gpuevent::Lock;
using gpuevent::LockRank;
using gpuevent::Mutex;
using gpuevent::Worker;

#ifndef NDEBUG
TEST_CASE("a build with assertions stops a thread that takes locks out of order") {
    const auto signal_after = [](LockRank first, LockRank second) {
        test::Child child([&] {
            (void)std::signal(SIGABRT, SIG_DFL);
            Mutex outer(first);
            Mutex inner(second);
            const Lock one(outer);
            const Lock other(inner);
        });
        return child.wait().signal;
    };
    CHECK(signal_after(LockRank::kRunners, LockRank::kWorkers) == 0);
    CHECK(signal_after(LockRank::kWorkers, LockRank::kRunners) == SIGABRT);
    CHECK(signal_after(LockRank::kWorkers, LockRank::kWorkers) == SIGABRT);
}
#endif

namespace {

// Its last pass tries to start another worker, as a trace's does when its clock needs a job.
struct StartsAnotherAtExit {
    void run() {
        while (!worker.stopping()) worker.sleep_until(gpuevent::kNever);
        Worker another;
        was_refused = another.start("another", *this) == EVT_ERROR_SHUT_DOWN;
    }
    Worker worker;
    std::atomic<bool> was_refused{false};
};

} // namespace

TEST_CASE("the exit handler lets a worker finish a last pass that starts another") {
    test::Child child([] {
        static auto* const owner = new StartsAnotherAtExit;
        // Registered first, so it runs after the library's handler.
        (void)std::atexit([] { _exit(owner->worker.finished() && owner->was_refused ? 0 : 2); });
        if (owner->worker.start("last-pass", *owner) != EVT_OK) _exit(3);
        std::exit(4); // NOLINT(concurrency-mt-unsafe): the exit is what is tested
    });
    CHECK(child.wait().exit_code == 0);
}

TEST_CASE("a thread that has lost its CPU is told from one that sleeps or spins") {
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(sched_getcpu(), &one_cpu);
    std::atomic<pid_t> starved = 0;
    std::atomic<pid_t> spinning = 0;
    std::atomic<pid_t> sleeping = 0;
    const auto start = [&](std::atomic<pid_t>& id, int policy, bool sleeps) {
        return std::jthread([&id, &one_cpu, policy, sleeps](const std::stop_token& stop) {
            const sched_param none{};
            sched_setaffinity(0, sizeof one_cpu, &one_cpu);
            id = gpuevent::this_thread_id();
            sched_setscheduler(0, policy, &none);
            while (!stop.stop_requested()) {
                if (sleeps) usleep(50'000);
            }
        });
    };
    const std::jthread threads[] = {start(starved, SCHED_IDLE, false),
                                    start(spinning, SCHED_OTHER, false),
                                    start(sleeping, SCHED_OTHER, true)};
    REQUIRE(test::eventually([&] { return starved != 0 && spinning != 0 && sleeping != 0; }));
    CHECK(test::eventually([&] { return gpuevent::is_kept_from_running(starved); }));
    CHECK(test::eventually([&] { return !gpuevent::is_kept_from_running(spinning); }));
    CHECK(test::eventually([&] { return !gpuevent::is_kept_from_running(sleeping); }));
}
