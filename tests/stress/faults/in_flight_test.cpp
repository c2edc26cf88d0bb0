// A fault, a fork and an exit, each while other threads wait, watch, bench and trace.
#include <poll.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "conformance/cuda/raw.hpp"
#include "support/process.hpp"
#include "support/test.hpp"

using namespace test;
using namespace test::cuda;

namespace {

#define TRY(call) \
    if (const evt_status status = (call); status != EVT_OK) return status

constexpr int64_t work = 500 * us;

// Its threads use the C ABI alone, so that they can outlive Catch2 at exit.
class Activity : public OnCuda {
public:
    Activity() {
        REQUIRE_OK(evt_stream_delay(stream, 1));
        REQUIRE_OK(run_bench(make_bench(stream), [] {})); // loads and calibrates on an idle device
        constexpr std::array laps{&Activity::wait, &Activity::watch, &Activity::bench,
                                  &Activity::zone};
        size_t started = 0;
        for (Worker& worker : workers_) {
            worker.stream = make_stream(context);
            worker.thread = std::thread([this, &worker, lap = laps[started++]] {
                while (!stopping_ && worker.status == EVT_OK) {
                    worker.status = (this->*lap)(worker.stream);
                    ++worker.laps;
                }
                while (!stopping_) sleep_ns(ms); // at exit nobody would join it
            });
        }
        check_all_go_on();
    }
    Activity(const Activity&) = delete;
    Activity& operator=(const Activity&) = delete;
    ~Activity() {
        stopping_ = true;
        for (Worker& worker : workers_) worker.thread.join();
    }

    void check_all_go_on() const {
        for (const Worker& worker : workers_) {
            const int laps = worker.laps;
            CHECK(eventually([&] { return worker.laps > laps || worker.status != EVT_OK; }));
            CHECK_OK(worker.status);
        }
    }

    void check_all_end_with(evt_status expected) const {
        for (const Worker& worker : workers_) {
            INFO("worker " << &worker - workers_.data());
            CHECK(eventually([&] { return worker.status != EVT_OK; }));
            CHECK_STATUS(worker.status, expected);
        }
    }

    Kernels kernels{raw_context};
    Event event = make_event(context);
    Notifier notifier = make_notifier();
    Trace trace = make_trace();

private:
    struct Worker {
        Stream stream;
        std::thread thread;
        std::atomic<int> laps = 0;
        std::atomic<evt_status> status = EVT_OK;
    };

    evt_status wait(evt_stream own) const {
        TRY(evt_stream_delay(own, work));
        TRY(evt_record(event, own));
        return evt_synchronize(event);
    }

    evt_status watch(evt_stream own) const {
        pollfd readable{-1, POLLIN, 0};
        evt_completion completion{};
        size_t count = 0;
        TRY(evt_notifier_fd(notifier, &readable.fd));
        TRY(evt_stream_delay(own, work));
        TRY(evt_notifier_watch_stream(notifier, own, 1));
        poll(&readable, 1, patience / ms);
        TRY(evt_notifier_drain(notifier, &completion, 1, &count));
        return count == 1 ? completion.status : EVT_ERROR_TIMEOUT;
    }

    evt_status bench(evt_stream own) const {
        evt_bench running = nullptr;
        TRY(evt_bench_create(own, nullptr, &running));
        const evt_status ended = run_bench(running, [&] { evt_stream_delay(own, work); });
        TRY(evt_bench_destroy(running));
        return stopping_ ? EVT_OK : ended;
    }

    evt_status zone(evt_stream own) const {
        uint64_t id = 0;
        TRY(evt_trace_begin(trace, own, "lap", &id));
        TRY(evt_stream_delay(own, work));
        TRY(evt_trace_end(trace, id));
        return evt_stream_synchronize(own);
    }

    std::array<Worker, 4> workers_;
    std::atomic<bool> stopping_ = false;
};

} // namespace

TEST_CASE("A kernel fault ends every wait, watch, bench and zone in flight") {
    needs_cuda();
    if (!in_fresh_process()) return;
    const Activity activity;
    activity.kernels.fault(activity.raw_stream);
    activity.check_all_end_with(EVT_ERROR_DEVICE_FAULT);
    auto counts = sized<evt_trace_counts>();
    CHECK(eventually(
        [&] { return evt_trace_count(activity.trace, &counts) == EVT_OK && counts.pending == 0; }));
}

TEST_CASE("A fork while other threads are inside the library harms neither process") {
    needs_cuda();
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip("the sanitizers' own locks do not survive such a fork");
#endif
    if (!in_fresh_process()) return;
    const Activity activity;
    for (int fork = 0; fork < 30; ++fork) {
        check_in_fork([&] {
            uint64_t zone = 0;
            CHECK_STATUS(evt_synchronize(activity.event), EVT_ERROR_FORKED);
            CHECK_STATUS(evt_notifier_cancel(activity.notifier, 1), EVT_ERROR_FORKED);
            CHECK_STATUS(evt_trace_begin(activity.trace, activity.stream, "", &zone),
                         EVT_ERROR_FORKED);
            CHECK_OK(evt_destroy(activity.event));
            CHECK_OK(evt_notifier_destroy(activity.notifier));
            CHECK_OK(evt_trace_destroy(activity.trace));
            CHECK_OK(evt_stream_destroy(activity.stream));

            Context host;
            CHECK_OK(evt_context_open(EVT_BACKEND_HOST, 0, host.out()));
            const Stream stream = make_stream(host);
            const Notifier notifier = make_notifier();
            CHECK_OK(evt_stream_delay(stream, work));
            CHECK_OK(evt_notifier_watch_stream(notifier, stream, 1));
            CHECK_OK(next_completion(notifier).status);
        });
    }
    std::fflush(stdout);
    check_in_fork([] { std::exit(0); }); // runs the exit handlers that it inherited
    activity.check_all_go_on();
}

TEST_CASE("Child: exits with everything in flight", "[.][child]") {
    static const auto* const activity = new Activity;
    auto options = sized<evt_bench_options>();
    options.warmup_runs = 1;
    evt_bench left_gated = make_bench(activity->stream, &options).release();
    int32_t more = 0;
    for (int run = 0; run < 2; ++run) REQUIRE_OK(evt_bench_next(left_gated, &more));
    REQUIRE_OK(evt_notifier_watch_stream(make_notifier().release(), activity->stream, 1));
}

TEST_CASE("A process exits cleanly with everything in flight and a gate closed") {
    needs_cuda();
    for (int run = 0; run < (on_test_driver() ? 10 : 3); ++run) {
        const Outcome outcome = Child("Child: exits with everything in flight").wait();
        INFO(describe(outcome));
        CHECK(outcome.exit_code == 0);
    }
}
