// The cost of each hot call, on one thread and on sixteen.
#include <gpuevent/gpuevent.hpp>

#include <atomic>
#include <thread>

#include "cuda/gpu.hpp"
#include "harness/group.hpp"

namespace bench {
namespace {

constexpr int rounds = 201;
constexpr int calls_per_round = 1000;
constexpr int records_per_round = 250; // a quarter of the launch queue, so that none blocks
constexpr int thread_count = 16;
constexpr int threaded_rounds = 9;
constexpr double slack_ns = 60;

template <typename Ours, typename Raw>
Pair call_cost(const Ours& ours, const Raw& baseline) {
    return interleave(
        rounds, [&] { return ns_per_call(calls_per_round, ours); },
        [&] { return ns_per_call(calls_per_round, baseline); });
}

// For calls that queue work: each round starts on an empty queue.
template <typename Ours, typename Raw>
Pair record_cost(const Stream& stream, const Ours& ours, const Raw& baseline) {
    const auto round = [&](const auto& call) {
        const double cost = ns_per_call(records_per_round, call);
        stream.drain();
        return cost;
    };
    return interleave(rounds, [&] { return round(ours); }, [&] { return round(baseline); });
}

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

void create_rows(Report& report, evt_context context, const std::string& label) {
    const auto ours = [context](int = 0) {
        evt_event event = nullptr;
        check(evt_create(context, EVT_DEFAULT, &event));
        check(evt_destroy(event));
    };
    const auto baseline = [](int = 0) {
        CUevent event = nullptr;
        check(raw.cuEventCreate(&event, CU_EVENT_DEFAULT));
        check(raw.cuEventDestroy(event));
    };
    const std::string name = "create + destroy, timed, " + label;
    report.speedup_at_least(name, call_cost(ours, baseline), "ns", 6);
    report.ratio_at_least(name + ", 16 threads", threaded_rate(ours, baseline), "M/s", 500);
}

void complete_event_rows(Report& report) {
    const Stream stream;
    const std::array<OurEvent, thread_count> ours;
    const std::array<RawEvent, thread_count> raws;
    for (int index = 0; index < thread_count; ++index) {
        ours[index].record(stream);
        raws[index].record(stream);
        ours[index].synchronize();
        raws[index].synchronize();
    }
    const auto query = [](const auto& events) {
        return [&events](int index = 0) { require(events[index].complete(), "not complete"); };
    };
    const auto query_first = [](const auto& events) {
        return [&events](int) { require(events[0].complete(), "not complete"); };
    };
    const auto synchronize = [](const auto& events) {
        return [&events](int index = 0) { events[index].synchronize(); };
    };
    report.speedup_at_least("query, complete", call_cost(query(ours), query(raws)), "ns", 6);
    report.speedup_at_least("synchronize, complete",
                            call_cost(synchronize(ours), synchronize(raws)), "ns", 6);
    report.ratio_at_least("query, complete, 16 threads, an event each",
                          threaded_rate(query(ours), query(raws)), "M/s", 200);
    report.ratio_at_least("query, complete, 16 threads, one event",
                          threaded_rate(query_first(ours), query_first(raws)), "M/s", 200);
    report.ratio_at_least("synchronize, complete, 16 threads, an event each",
                          threaded_rate(synchronize(ours), synchronize(raws)), "M/s", 200);
}

void one_shot_rows(Report& report) {
    const Stream stream;
    const auto ours = [&, context = gpu().context] {
        evt_event event = nullptr;
        check(evt_create(context, EVT_DISABLE_TIMING, &event));
        check(evt_record(event, stream.handle));
        check(evt_destroy(event));
    };
    const auto as_faiss = [&] { const gpuevent::Event event(stream.native); };
    const auto baseline = [&] {
        CUevent event = nullptr;
        check(raw.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
        check(raw.cuEventRecord(event, stream.native));
        check(raw.cuEventDestroy(event));
    };
    report.speedup_at_least("create + record + destroy, untimed",
                            record_cost(stream, ours, baseline), "ns", 1.4);
    report.speedup_at_least("the same, as a C++ `Event` from a raw stream",
                            record_cost(stream, as_faiss, baseline), "ns", 1.2);
}

void record_row(Report& report, const char* name, uint32_t flags) {
    const Stream stream;
    const OurEvent ours(flags);
    const RawEvent baseline(flags);
    const Pair cost =
        record_cost(stream, [&] { ours.record(stream); }, [&] { baseline.record(stream); });
    report.difference_at_most(name, cost, "ns", slack_ns);
}

// What no safe record can go below. The checks cost more here than alone, in a hot loop.
void checked_record_row(Report& report) {
    const Stream stream;
    const RawEvent event;
    const auto checked = [&, context = gpu().native] {
        unsigned long long id = 0;
        CUstreamCaptureStatus capturing{};
        check(raw.cuCtxGetId(context, &id));
        check(raw.cuStreamIsCapturing(stream.native, &capturing));
        event.record(stream);
    };
    const Pair cost = record_cost(stream, checked, [&] { event.record(stream); });
    report.note("a raw timed record after the two checks that ours makes", cost, "ns",
                signed_quantity(cost.ours - cost.baseline, "ns"));
}

void pending_query_row(Report& report) {
    const Stream stream;
    const OurEvent ours;
    const RawEvent baseline;
    Gate gate;
    gate.hold(stream);
    ours.record(stream);
    baseline.record(stream);
    const Pair cost = call_cost([&] { require(!ours.complete(), "complete behind a gate"); },
                                [&] { require(!baseline.complete(), "complete behind a gate"); });
    gate.open();
    stream.drain();
    report.difference_at_most("query, pending", cost, "ns", slack_ns);
}

void elapsed_row(Report& report) {
    const Stream stream;
    const std::array<OurEvent, 2> ours;
    const std::array<RawEvent, 2> raws;
    for (const OurEvent& event : ours) event.record(stream);
    for (const RawEvent& event : raws) event.record(stream);
    ours[1].synchronize();
    raws[1].synchronize();
    double our_ms = 0;
    float raw_ms = 0;
    const Pair cost =
        call_cost([&] { check(evt_elapsed_ms(ours[0].handle, ours[1].handle, &our_ms)); },
                  [&] { check(raw.cuEventElapsedTime(&raw_ms, raws[0].handle, raws[1].handle)); });
    report.difference_at_most("elapsed", cost, "ns", slack_ns);
}

void run(Report& report, const Options& /*options*/) {
    evt_context context = gpu().context;
    report.attempt("create", [&] { create_rows(report, context, "explicit context"); });
    report.attempt("create", [&] { create_rows(report, nullptr, "NULL context"); });
    report.attempt("complete events", [&] { complete_event_rows(report); });
    report.attempt("create + record + destroy", [&] { one_shot_rows(report); });
    report.attempt("record", [&] { record_row(report, "record, timed", EVT_DEFAULT); });
    report.attempt("record", [&] { record_row(report, "record, untimed", EVT_DISABLE_TIMING); });
    report.attempt("record", [&] { checked_record_row(report); });
    report.attempt("query, pending", [&] { pending_query_row(report); });
    report.attempt("elapsed", [&] { elapsed_row(report); });
}

const Registration registration({.name = "calls",
                                 .summary = "the cost of a call, against the raw driver",
                                 .run = run});

} // namespace
} // namespace bench
