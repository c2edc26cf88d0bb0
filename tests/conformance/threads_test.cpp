// The library among threads that are pinned or cancelled.
#include <pthread.h>
#include <sched.h>

#include <string>
#include <thread>

#include "support/process.hpp"
#include "support/test.hpp"
#include "support/threads.hpp"

using namespace test;

namespace {

pid_t thread_named(const std::string& name) {
    pid_t found = 0;
    REQUIRE(eventually([&] {
        for (const pid_t thread : thread_ids()) {
            if (thread_status(thread, "Name") == name) found = thread;
        }
        return found != 0;
    }));
    return found;
}

// Runs `calls` on a thread that has been cancelled already, and says whether they all returned.
bool survives_cancellation(void (*calls)()) {
    struct Task {
        void (*calls)();
        bool returned = false;
    } task{calls};
    const auto body = [](void* argument) -> void* {
        pthread_cancel(pthread_self());
        static_cast<Task*>(argument)->calls();
        static_cast<Task*>(argument)->returned = true;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
        return nullptr;
    };
    pthread_t thread{};
    REQUIRE(pthread_create(&thread, nullptr, body, &task) == 0);
    REQUIRE(pthread_join(thread, nullptr) == 0);
    return task.returned;
}

} // namespace

TEST_CASE("A library thread takes neither its creator's CPU nor its policy", "[threads]") {
    if (!in_fresh_process()) return;
    cpu_set_t allowed;
    REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    if (CPU_COUNT(&allowed) < 2) skip("needs two CPUs");
    const OnDevice device;
    const Notifier notifier = make_notifier();
    const auto pin_and_watch = [&] {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(static_cast<size_t>(sched_getcpu()), &one);
        EXPECT(sched_setaffinity(0, sizeof one, &one) == 0);
        // Anyone may choose this policy, and it is inherited as SCHED_FIFO is.
        const sched_param none{};
        EXPECT(pthread_setschedparam(pthread_self(), SCHED_BATCH, &none) == 0);
        CHECK_OK(evt_notifier_watch_stream(notifier, device.stream, 1));
    };
    std::thread(pin_and_watch).join();

    const pid_t poller = thread_named("gpuevent-notify");
    cpu_set_t its_cpus;
    REQUIRE(sched_getaffinity(poller, sizeof its_cpus, &its_cpus) == 0);
    CHECK(CPU_EQUAL(&its_cpus, &allowed));
    CHECK(sched_getscheduler(poller) == SCHED_OTHER);
}

TEST_CASE("A thread that is cancelled in its first calls hangs no later ones", "[threads]") {
    if (!in_fresh_process()) return;
    CHECK(survives_cancellation([] {
        evt_event event = nullptr;
        evt_notifier notifier = nullptr;
        evt_completion completion{};
        size_t count = 0;
        CHECK_OK(evt_create(nullptr, 0, &event));
        CHECK_OK(evt_record(event, nullptr));
        CHECK_OK(evt_stream_delay(nullptr, 2 * ms));
        CHECK_OK(evt_stream_synchronize_for(nullptr, patience));
        CHECK_OK(evt_context_synchronize(nullptr));
        CHECK_OK(evt_notifier_create(&notifier));
        CHECK_OK(evt_notifier_watch(notifier, event, 1));
        CHECK_OK(evt_notifier_drain(notifier, &completion, 1, &count));
        CHECK_OK(evt_notifier_destroy(notifier));
        CHECK_OK(evt_destroy(event));
    }));
    const OnDevice device;
    CHECK_OK(evt_stream_delay(device.stream, us));
    CHECK_OK(evt_stream_synchronize_for(device.stream, patience));
}
