// The cost of each hot call, on one thread and on sixteen.
#include <atomic>
#include <thread>

#include "cuda/call_costs.hpp"
#include "cuda/gpu.hpp"
#include "harness/group.hpp"

namespace bench {
namespace {

constexpr int rounds = 201;
constexpr int thread_count = 16;
constexpr int threaded_rounds = 9;

// Millions of calls a second, over all threads. `call` takes the thread's number.
template <typename Call>
double throughput(const Call& call) {
    enum Phase : unsigned char { preparing, running, stopped };
    alignas(128) std::atomic<Phase> phase = preparing;
    alignas(128) std::atomic<int> ready = 0;
    const auto count_calls = [&](int thread) {
        const CUresult made_current = raw.cuCtxSetCurrent(gpu().native);
        ++ready;
        check(made_current);
        call(thread);
        while (phase == preparing) std::this_thread::yield();
        int64_t calls = 0;
        for (; phase.load(std::memory_order_relaxed) == running; ++calls) call(thread);
        return calls;
    };
    std::array<std::future<int64_t>, thread_count> counts;
    for (int thread = 0; thread < thread_count; ++thread) {
        counts.at(thread) = std::async(std::launch::async, count_calls, thread);
    }
    while (ready < thread_count) sleep_ns(100 * microsecond);
    sleep_ns(millisecond);
    const int64_t start = now_ns();
    phase = running;
    sleep_ns(15 * millisecond);
    phase = stopped;
    const int64_t elapsed = now_ns() - start;
    int64_t total = 0;
    for (auto& count : counts) total += count.get();
    return per(total, elapsed) * 1000;
}

template <typename Ours, typename Raw>
Pair threaded_rate(const Ours& ours, const Raw& baseline) {
    return interleave(
        threaded_rounds, [&] { return throughput(ours); }, [&] { return throughput(baseline); });
}

void threaded_create_row(Report& report, evt_context context, const char* name) {
    const auto ours = [context](int /*thread*/) {
        evt_event event = nullptr;
        check(evt_create(context, EVT_DEFAULT, &event));
        check(evt_destroy(event));
    };
    const auto baseline = [](int /*thread*/) { const RawEvent event; };
    report.ratio_at_least(name, threaded_rate(ours, baseline), "M/s", 500);
}

void threaded_query_rows(Report& report) {
    const Stream stream;
    const std::array<OurEvent, thread_count> ours;
    const std::array<RawEvent, thread_count> raws;
    for (int index = 0; index < thread_count; ++index) {
        ours[index].record(stream);
        raws[index].record(stream);
    }
    stream.drain();
    const auto query_own = [](const auto& events) {
        return [&events](int thread) { require(events[thread].complete(), "not complete"); };
    };
    const auto query_first = [](const auto& events) {
        return [&events](int /*thread*/) { require(events[0].complete(), "not complete"); };
    };
    report.ratio_at_least("query, complete, 16 threads, an event each",
                          threaded_rate(query_own(ours), query_own(raws)), "M/s", 500);
    report.ratio_at_least("query, complete, 16 threads, one event",
                          threaded_rate(query_first(ours), query_first(raws)), "M/s", 500);
}

void call_row(Report& report, const CallCost& call) {
    const Pair cost = call.measure_ns(rounds);
    if (call.largest_ratio == 0) {
        report.note(call.name, cost, "ns", quantity(cost.ours / cost.baseline) + "x");
    } else if (call.largest_ratio < 1) {
        report.speedup_at_least(call.name, cost, "ns", 1 / call.largest_ratio);
    } else {
        report.ratio_at_most(call.name, cost, "ns", call.largest_ratio);
    }
}

void run_calls(Report& report, const Options& /*options*/) {
    evt_context context = gpu().context;
    for (const CallCost& call : call_costs()) {
        report.attempt(call.name, [&] { call_row(report, call); });
    }
    report.attempt("create on 16 threads", [&] {
        threaded_create_row(report, context, "create + destroy, 16 threads");
        threaded_create_row(report, nullptr, "the same with a NULL context");
    });
    report.attempt("query on 16 threads", [&] { threaded_query_rows(report); });
}

const Registration calls_registration({.name = "calls",
                                       .summary = "the cost of a call, against the raw driver",
                                       .run = run_calls});

} // namespace
} // namespace bench
