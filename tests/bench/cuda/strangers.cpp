// What other threads do to a call: those that poll, that have come and gone, or that are blocked.
#include <sched.h>

#include <atomic>
#include <latch>
#include <optional>
#include <thread>

#include "cuda/call_costs.hpp"
#include "cuda/gpu.hpp"
#include "harness/group.hpp"

namespace bench {
namespace {

// ---- Tails

void keep_to_two_cpus() {
    cpu_set_t cpus;
    require(sched_getaffinity(0, sizeof cpus, &cpus) == 0, "cannot read the affinity");
    for (size_t cpu = 0; CPU_COUNT(&cpus) > 2; ++cpu) CPU_CLR(cpu, &cpus);
    require(sched_setaffinity(0, sizeof cpus, &cpus) == 0, "cannot set the affinity");
}

// Four threads, each polling a pending event of its own for as long as this lives.
template <typename Event>
class Pollers : Pinned {
public:
    Pollers() {
        gate_.hold(stream_);
        for (auto& poller : pollers_) {
            poller = on_new_thread([this] {
                const Event event;
                event.record(stream_);
                polling_.count_down();
                while (!stop_) require(!event.complete(), "complete behind a gate");
            });
        }
        polling_.wait();
    }
    ~Pollers() { stop_ = true; }

private:
    Stream stream_;
    Gate gate_;
    std::atomic<bool> stop_ = false;
    std::latch polling_{4};
    std::array<std::future<void>, 4> pollers_;
};

template <typename Event>
double query_and_destroy_tail_us() {
    const Stream stream;
    const Pollers<Event> pollers;
    std::vector<std::optional<Event>> events(10000);
    on_new_thread([&] {
        for (auto& event : events) event.emplace(EVT_DISABLE_TIMING).record(stream);
    }).get();
    stream.drain();
    std::vector<double> costs_us;
    costs_us.reserve(events.size());
    for (auto& event : events) {
        const int64_t start = now_ns();
        require(event && event->complete(), "not complete");
        event.reset();
        costs_us.push_back(to_us(now_ns() - start));
    }
    return quantile(costs_us, 0.999);
}

void tail_row(Report& report, const char* name, bool crowded) {
    const Pair tail = on_new_thread([&] {
                          if (crowded) keep_to_two_cpus();
                          return interleave(crowded ? 3 : 7, query_and_destroy_tail_us<OurEvent>,
                                            query_and_destroy_tail_us<RawEvent>);
                      }).get();
    report.ratio_at_most(name, tail, "µs", 2);
}

// ---- Threads that have come and gone

void come_and_go() {
    constexpr int waves = 4;
    constexpr int at_once = 1000;
    const Stream stream;
    for (int wave = 0; wave < waves; ++wave) {
        std::latch all_alive(at_once);
        std::vector<std::future<void>> threads(at_once);
        for (auto& thread : threads) {
            thread = on_new_thread([&] {
                const OurEvent event(EVT_DISABLE_TIMING);
                const evt_status recorded = evt_record(event.handle, stream.handle);
                all_alive.arrive_and_wait();
                check(recorded);
            });
        }
        for (auto& thread : threads) thread.get();
    }
}

// Each figure is ours over the driver's in the same rounds, which takes out the machine's drift.
void churn_rows(Report& report) {
    constexpr int rounds = 61;
    const std::vector<CallCost> calls = call_costs();
    std::vector<Pair> before;
    before.reserve(calls.size());
    for (const CallCost& call : calls) before.push_back(call.measure_ns(rounds));
    come_and_go();
    for (size_t index = 0; index < calls.size(); ++index) {
        const Pair after = calls[index].measure_ns(rounds);
        report.ratio_at_most(
            "after 4,000 threads, against before: " + calls[index].name,
            {100 * after.ours / after.baseline, 100 * before[index].ours / before[index].baseline},
            "% of raw", 1.1);
    }
}

// ---- Timeouts

template <typename Wait>
double longest_wait_us(const Wait& wait) {
    int64_t longest = 0;
    for (int count = 0; count < 50; ++count) {
        const int64_t start = now_ns();
        const evt_status status = wait();
        longest = std::max(longest, now_ns() - start);
        if (status != EVT_ERROR_TIMEOUT) check(status);
    }
    return to_us(longest);
}

void timeout_rows(Report& report, const std::string& blocked_in, void (*block)(const Stream&)) {
    const Stream held;
    const Stream busy;
    const Stream idle;
    const OurEvent pending;
    held.spin(0);
    held.drain();
    std::future<void> stranger; // outlives the gate, which lets it go
    Gate gate;
    gate.hold(held);
    gate.hold(busy);
    pending.record(busy);
    stranger = on_new_thread([&] { block(held); });
    sleep_ns(100 * millisecond);

    const auto row = [&](const char* what, const auto& wait) {
        report.at_most("1 ms timeout on " + (what + (", beside " + blocked_in)) + ": longest of 50",
                       {longest_wait_us(wait)}, "µs", 2000);
    };
    const auto on_stream = [](const Stream& stream) {
        return [&stream] { return evt_stream_synchronize_for(stream.handle, millisecond); };
    };
    row("an idle stream", on_stream(idle));
    row("a busy stream", on_stream(busy));
    row("the blocking stream", on_stream(held));
    row("an event", [&] { return evt_synchronize_for(pending.handle, millisecond); });
    require(stranger.wait_for(std::chrono::seconds(0)) != std::future_status::ready,
            "the other thread was not blocked");
    gate.open();
    stranger.get();
}

void fill_queue(const Stream& stream) {
    for (int launch = 0; launch < 2000; ++launch) stream.spin(0);
}

void free_memory(const Stream& /*stream*/) {
    CUdeviceptr memory = 0;
    check(raw.cuMemAlloc(&memory, 1 << 20));
    check(raw.cuMemFree(memory));
}

void run_strangers(Report& report, const Options& /*options*/) {
    gpu();
    report.attempt("timeouts", [&] {
        timeout_rows(report, "a full queue", fill_queue);
        timeout_rows(report, "`cuMemFree`", free_memory);
    });
    report.attempt("threads that have gone", [&] { churn_rows(report); });
    report.attempt("tails", [&] {
        tail_row(report, "p99.9 of query + destroy, beside four pollers", false);
        tail_row(report, "the same, five threads on two CPUs", true);
    });
}

const Registration strangers_registration(
    {.name = "strangers",
     .summary = "calls beside other threads: tails, churn and timeouts",
     .run = run_strangers});

} // namespace
} // namespace bench
