// What the library does to its host process: threads, signals, fork and exit.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "every_call.hpp"
#include "support/cuda.hpp"
#include "support/process.hpp"
#include "support/test.hpp"
#include "support/threads.hpp"

using namespace test;

namespace {

class NewThreads {
public:
    NewThreads() {
        std::jthread([] {}).join(); // a sanitizer starts its own thread with the first
        before_ = thread_ids();
    }

    [[nodiscard]] std::vector<pid_t> ids() const {
        std::vector<pid_t> ids = thread_ids();
        std::erase_if(ids,
                      [&](pid_t id) { return std::count(before_.begin(), before_.end(), id); });
        return ids;
    }

    [[nodiscard]] bool are_gone() const {
        return eventually([&] { return ids().empty(); });
    }

private:
    std::vector<pid_t> before_;
};

void check_blocks_signals(pid_t thread) {
    const std::string mask = thread_status(thread, "SigBlk");
    if (mask.empty()) skip("/proc shows no signal masks");
    const uint64_t blocked = std::stoull(mask, nullptr, 16);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGALRM, SIGCHLD, SIGUSR1, SIGPROF}) {
        CAPTURE(signal);
        CHECK((blocked >> (signal - 1) & 1) == 1);
    }
}

bool sleeps_for_good(pid_t thread) {
    const auto wakeups = [&] { return thread_status(thread, "voluntary_ctxt_switches"); };
    return eventually([&] {
        const std::string before = wakeups();
        sleep_ns(50 * ms);
        return wakeups() == before && thread_status(thread, "State").starts_with("S");
    });
}

void add_zone(evt_trace trace, evt_stream stream) {
    uint64_t zone = 0;
    auto counts = sized<evt_trace_counts>();
    CHECK_OK(evt_trace_begin(trace, stream, "zone", &zone));
    CHECK_OK(evt_trace_end(trace, zone));
    EXPECT(
        eventually([&] { return evt_trace_count(trace, &counts) != EVT_OK || counts.finished; }));
    EXPECT(counts.finished == 1);
}

// Leaves a watch, a zone and a gated bench sample in flight, and every handle alive.
void leave_work_in_flight(const OneOfEach& objects) {
    uint64_t zone = 0;
    auto options = sized<evt_bench_options>();
    options.warmup_runs = 1;
    evt_bench bench = make_bench(make_stream(objects.context), &options).release();
    for (int32_t run = 0, more = 0; run < 3; ++run) REQUIRE_OK(evt_bench_next(bench, &more));
    REQUIRE_OK(evt_trace_begin(objects.trace, objects.stream, "unfinished", &zone));
    REQUIRE_OK(evt_stream_delay(objects.stream, 50 * ms));
    REQUIRE_OK(evt_trace_end(objects.trace, zone));
    REQUIRE_OK(evt_notifier_watch_stream(objects.notifier, objects.stream, 1));
}

} // namespace

TEST_CASE("Calls that need no driver load none and start no thread", "[process]") {
    if (!in_fresh_process()) return;
    const NewThreads threads;
    CHECK(evt_version() != 0);
    CHECK(evt_status_name(EVT_OK) != nullptr);
    CHECK(std::string(evt_last_error()).empty());
    const Notifier notifier = make_notifier();
    const Trace trace = make_trace();
    CHECK_OK(evt_opencl_finish());
    CHECK_STATUS(evt_synchronize(nullptr), EVT_ERROR_INVALID_HANDLE);
    CHECK_FALSE(cuda::is_loaded());

    Context host;
    REQUIRE_OK(evt_context_open(EVT_BACKEND_HOST, 0, host.out()));
    const Stream stream = make_stream(host);
    CHECK_OK(evt_stream_delay(stream, 1 * ms));
    CHECK_OK(evt_synchronize(recorded_event(stream)));
    CHECK_FALSE(cuda::is_loaded());
    CHECK(threads.ids().empty());
}

TEST_CASE("The library installs no signal handler and prints nothing", "[process]") {
    const Outcome outcome = Child("Using every kind of object, quietly").wait();
    INFO(describe(outcome));
    CHECK(outcome.exit_code == 0);
    CHECK(outcome.output.find("<<>>") != std::string::npos);
}

TEST_CASE("Using every kind of object, quietly", "[.][child]") {
    const auto handlers = [] {
        std::vector<uintptr_t> all;
        for (int signal = 1; signal < SIGRTMIN; ++signal) {
            struct sigaction action{};
            sigaction(signal, nullptr, &action);
            all.push_back(reinterpret_cast<uintptr_t>(action.sa_handler));
        }
        return all;
    };
    const std::vector<uintptr_t> before = handlers();
    std::fflush(nullptr);
    dprintf(STDOUT_FILENO, "<<");
    {
        const OneOfEach objects;
        CHECK_OK(evt_notifier_watch_stream(objects.notifier, objects.stream, 1));
        CHECK_OK(next_completion(objects.notifier).status);
        CHECK_STATUS(evt_synchronize(nullptr), EVT_ERROR_INVALID_HANDLE);
    }
    std::fflush(nullptr);
    dprintf(STDOUT_FILENO, ">>");
    // PoCL installs handlers of its own.
    if (!on_opencl()) CHECK(handlers() == before);
}

TEST_CASE("One quiet thread serves all notifiers while there are any", "[process]") {
    if (!in_fresh_process()) return;
    const OnDevice device;
    for (int life = 0; life < 2; ++life) {
        Gate gate(device.stream, 200 * ms);
        const Event event = recorded_event(device.stream);
        const NewThreads threads;
        Notifier first = make_notifier();
        Notifier last = make_notifier();
        CHECK(threads.ids().empty());
        REQUIRE_OK(evt_notifier_watch(first, event, 1));
        REQUIRE_OK(evt_notifier_watch(last, event, 2));
        const std::vector<pid_t> ids = threads.ids();
        CHECK_HELD(gate, ids.size() == 1);
        gate.open();
        CHECK_OK(next_completion(first).status);
        CHECK_OK(next_completion(last).status);
        for (const pid_t id : ids) {
            check_blocks_signals(id);
            CHECK(sleeps_for_good(id));
        }
        first.reset();
        REQUIRE_OK(evt_stream_delay(device.stream, 1 * ms));
        REQUIRE_OK(evt_notifier_watch_stream(last, device.stream, 3));
        CHECK(next_completion(last).tag == 3);
        last.reset();
        CHECK(eventually([&] {
            return std::all_of(ids.begin(), ids.end(),
                               [](pid_t id) { return thread_status(id, "State").empty(); });
        }));
    }
}

TEST_CASE("A trace's thread blocks signals and ends with the trace", "[process]") {
    if (!in_fresh_process()) return;
    const OnDevice device;
    add_zone(make_trace(), device.stream); // lets the driver start what it will
    const NewThreads threads;
    Trace trace = make_trace();
    CHECK(threads.ids().empty());
    add_zone(trace, device.stream);
    CHECK_FALSE(threads.ids().empty());
    for (const pid_t id : threads.ids()) check_blocks_signals(id);
    trace.reset();
    CHECK(threads.are_gone());
}

TEST_CASE("In a fork, inherited handles give FORKED and can be destroyed", "[process]") {
    const OneOfEach objects;
    check_in_fork([&] {
        for (const Kind kind : all_kinds) {
            check_every_call_refuses(kind, objects.handle(kind), objects, EVT_ERROR_FORKED);
        }
        CHECK_ERROR_MENTIONS("fork");
        for (const Kind kind : all_kinds) CHECK_OK(destroy(kind, objects.handle(kind)));
    });
    CHECK(state_of(objects.event) == EVT_STATE_COMPLETE);
}

TEST_CASE_METHOD(OnDevice, "A fork takes nothing from the parent's notifier", "[process]") {
    Notifier notifier = make_notifier();
    REQUIRE_OK(evt_notifier_watch_stream(notifier, stream, 1));
    REQUIRE(is_readable(notifier, patience));
    Gate gate(stream);
    REQUIRE_OK(evt_notifier_watch_stream(notifier, stream, 2));
    check_in_fork([&] {
        evt_completion completion{};
        size_t count = 0;
        CHECK_STATUS(evt_notifier_drain(notifier, &completion, 1, &count), EVT_ERROR_FORKED);
        notifier.reset();
        stream.reset();
    });
    CHECK(is_readable(notifier));
    CHECK(next_completion(notifier).tag == 1);
    CHECK_HELD(gate, !is_readable(notifier));
    gate.open();
    CHECK(next_completion(notifier).tag == 2);
}

TEST_CASE("After a fork the parent's driver is refused, and the host works", "[process]") {
    if (under_tsan) skip("ThreadSanitizer cannot start threads after a fork");
    if (emulator() != nullptr) skip("qemu cannot start threads after a fork beside other threads");
    const OneOfEach inherited;
    REQUIRE_OK(evt_stream_delay(inherited.stream, 20 * ms));
    REQUIRE_OK(evt_notifier_watch_stream(inherited.notifier, inherited.stream, 1));
    check_in_fork([] {
        const evt_status expected = on_host() ? EVT_OK : EVT_ERROR_FORKED;
        int32_t count = 0;
        CHECK_STATUS(evt_device_count(backend(), &count), expected);
        CHECK_STATUS(evt_context_open(backend(), 0, Context().out()), expected);
        CHECK_STATUS(evt_create(nullptr, 0, Event().out()), expected);
        CHECK_STATUS(evt_stream_synchronize(nullptr), expected);

        Context host;
        CHECK_OK(evt_context_open(EVT_BACKEND_HOST, 0, host.out()));
        const Stream stream = make_stream(host);
        const Notifier notifier = make_notifier();
        CHECK_OK(evt_stream_delay(stream, 2 * ms));
        CHECK_OK(evt_notifier_watch(notifier, recorded_event(stream), 2));
        EXPECT(next_completion(notifier).tag == 2);
        add_zone(make_trace(), stream);
    });
    CHECK(next_completion(inherited.notifier).tag == 1);
}

TEST_CASE("A server that forks before its first GPU call keeps its trace", "[process]") {
    if (!in_fresh_process()) return;
    const Trace trace = make_trace();
    const auto serve = [&] {
        const Stream stream = make_stream(open_context());
        add_zone(trace, stream);
    };
    check_in_fork(serve);
    serve();
}

TEST_CASE("Exit with work in flight and nothing destroyed is clean", "[process]") {
    const Outcome outcome = Child("Exiting without cleaning up").wait();
    INFO(describe(outcome));
    CHECK(outcome.exit_code == 42);
}

TEST_CASE("Exiting without cleaning up", "[.][child]") {
    static const OneOfEach* objects = nullptr;
    // Registered first, so it runs after the library's and the driver's own handlers.
    REQUIRE(std::atexit([] {
                const evt_status late = evt_record(objects->event, objects->stream);
                if (late != EVT_OK && late != EVT_ERROR_SHUT_DOWN) std::_Exit(late);
                for (const Kind kind : all_kinds) {
                    if (destroy(kind, objects->handle(kind)) != EVT_OK) std::_Exit(41);
                }
            }) == 0);
    objects = new OneOfEach;
    leave_work_in_flight(*objects);
    std::exit(42);
}
