// Prints time and memory per object at a usual size and at ten times that, on the default backend.
// It judges nothing, and fails only if a call does.
#include <gpuevent/gpuevent.h>
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <barrier>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

constexpr int exit_skipped = 77;

void check(evt_status status) {
    if (status == EVT_OK) return;
    std::printf("%s: %s\n", evt_status_name(status), evt_last_error());
    std::fflush(stdout);
    std::_Exit(EXIT_FAILURE);
}

double heap_bytes() {
    const struct mallinfo2 heap = mallinfo2();
    return static_cast<double>(heap.uordblks + heap.hblkhd);
}

class Trial {
public:
    explicit Trial(size_t size) : count(size) {
        check(evt_stream_create(nullptr, EVT_STREAM_NON_BLOCKING, 0, &stream));
        check(evt_stream_context(stream, &context));
        check(evt_stream_delay(stream, 1));
        check(evt_stream_synchronize(stream));
    }

    [[nodiscard]] evt_event recorded_event(uint32_t flags = EVT_DISABLE_TIMING) const {
        evt_event event = nullptr;
        check(evt_create(context, flags, &event));
        check(evt_record(event, stream));
        return event;
    }

    void start() {
        heap_ = heap_bytes();
        began_ = Clock::now();
    }

    // Where the objects are all alive; or at the end, for what should leave nothing behind.
    void weigh() {
        const Clock::time_point paused = Clock::now();
        heap_ = heap_bytes() - heap_;
        began_ += Clock::now() - paused;
    }

    void print() const {
        const std::chrono::duration<double, std::nano> time = Clock::now() - began_;
        const auto objects = static_cast<double>(count);
        std::printf(" %9zu %9.0f %9.1f", count, time.count() / objects, heap_ / objects);
    }

    const size_t count;
    evt_stream stream = nullptr;
    evt_context context = nullptr;

private:
    Clock::time_point began_;
    double heap_ = 0;
};

void live_events(Trial& trial) {
    std::vector<evt_event> events(trial.count);
    trial.start();
    for (evt_event& event : events) event = trial.recorded_event();
    check(evt_synchronize_all(events.data(), events.size(), EVT_FOREVER));
    trial.weigh();
    for (evt_event event : events) check(evt_destroy(event));
}

void live_streams(Trial& trial) {
    std::vector<evt_stream> streams(trial.count);
    trial.start();
    for (evt_stream& stream : streams) check(evt_stream_create(trial.context, 0, 0, &stream));
    check(evt_stream_wait_streams(streams.data(), streams.size(), &trial.stream, 1));
    trial.weigh();
    for (evt_stream stream : streams) check(evt_stream_destroy(stream));
}

void pending_watches(Trial& trial) {
    evt_notifier notifier = nullptr;
    std::vector<evt_completion> completions(trial.count);
    check(evt_notifier_create(&notifier));
    check(evt_stream_delay(trial.stream, 1'500'000'000));
    trial.start();
    for (size_t tag = 0; tag < trial.count; ++tag) {
        check(evt_notifier_watch_stream(notifier, trial.stream, tag));
    }
    trial.weigh();
    for (size_t tag = 0; tag < trial.count; ++tag) check(evt_notifier_cancel(notifier, tag));
    size_t taken = 0;
    check(evt_notifier_drain(notifier, completions.data(), completions.size(), &taken));
}

void bench_samples(Trial& trial) {
    evt_bench_options options{};
    options.size = sizeof options;
    options.flags = EVT_BENCH_NO_GATE;
    options.min_samples = static_cast<uint32_t>(trial.count);
    options.max_samples = options.min_samples;
    options.warmup_runs = 1;
    evt_bench bench = nullptr;
    trial.start();
    check(evt_bench_create(trial.stream, &options, &bench));
    for (int32_t more = 1; more != 0;) check(evt_bench_next(bench, &more));
    trial.weigh();
}

void trace_zones(Trial& trial) {
    evt_trace trace = nullptr;
    trial.start();
    check(evt_trace_create(nullptr, &trace));
    for (size_t i = 0; i < trial.count; ++i) {
        uint64_t zone = 0;
        check(evt_trace_begin(trace, trial.stream, "zone", &zone));
        check(evt_trace_end(trace, zone));
    }
    check(evt_stream_synchronize(trial.stream));
    trial.weigh();
}

void short_lived_threads(Trial& trial) {
    trial.start();
    for (size_t i = 0; i < trial.count; ++i) {
        std::jthread([&] {
            std::array<evt_event, 4> events{};
            for (evt_event& event : events) event = trial.recorded_event();
            for (evt_event event : events) check(evt_destroy(event));
            evt_synchronize(events[0]); // a failure gives the thread an error text too
        }).join();
    }
    trial.weigh();
}

void handed_over_events(Trial& trial) {
    constexpr size_t batch = 1000;
    std::vector<evt_event> events(batch);
    std::barrier turn(2);
    trial.start();
    const std::jthread destroyer([&] {
        for (size_t done = 0; done < trial.count; done += batch) {
            turn.arrive_and_wait();
            for (evt_event event : events) check(evt_destroy(event));
            turn.arrive_and_wait();
        }
    });
    for (size_t done = 0; done < trial.count; done += batch) {
        for (evt_event& event : events) event = trial.recorded_event();
        turn.arrive_and_wait();
        turn.arrive_and_wait();
    }
    trial.weigh();
}

struct Row {
    const char* name;
    size_t usual_count;
    void (*run)(Trial&);
};

constexpr std::array rows{
    Row{"live events", 100000, live_events},
    Row{"live streams", 100, live_streams},
    Row{"pending watches", 10000, pending_watches},
    Row{"bench samples", 1000, bench_samples},
    Row{"trace zones", 100000, trace_zones},
    Row{"short-lived threads", 1000, short_lived_threads},
    Row{"events destroyed elsewhere", 100000, handed_over_events},
};

// No trial inherits another's pools. The parent never touches a driver, so it may fork.
template <class Body>
bool in_own_process(Body body) {
    constexpr unsigned limit_seconds = 120;
    std::fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
        alarm(limit_seconds);
        body();
        std::fflush(stdout);
        std::_Exit(EXIT_SUCCESS);
    }
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

void print_device() {
    evt_device_info info{};
    info.size = sizeof info;
    check(evt_context_info(nullptr, &info));
    std::printf("%s: time and heap per object, the driver's included\n", info.name);
}

} // namespace

int main(int argc, char** argv) {
    const bool quick = argc == 2 && std::string_view(argv[1]) == "--quick";
    if (argc > 1 && !quick) {
        std::fputs("usage: scaling [--quick]\n  --quick  a hundredth of the sizes\n", stderr);
        return 2;
    }
    if (!in_own_process(print_device)) return exit_skipped;
    std::printf("%-27s %9s %9s %9s %9s %9s %9s\n", "", "usual", "ns", "bytes", "tenfold", "ns",
                "bytes");
    bool passed = true;
    for (const Row& row : rows) {
        std::printf("%-27s", row.name);
        for (const size_t scale : {1, 10}) {
            passed &= in_own_process([&] {
                Trial trial(row.usual_count * scale / (quick ? 100 : 1));
                row.run(trial);
                trial.print();
            });
        }
        std::printf("\n");
    }
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
