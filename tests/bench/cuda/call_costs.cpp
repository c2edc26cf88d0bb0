#include "cuda/call_costs.hpp"

#include <gpuevent/gpuevent.hpp>

#include "cuda/gpu.hpp"

namespace bench {
namespace {

constexpr int calls_per_round = 1000;
constexpr int records_per_round = 250; // a quarter of the launch queue, so that none blocks

template <typename Ours, typename Raw>
Pair call_cost(int rounds, const Ours& ours, const Raw& baseline) {
    const auto round = [](const auto& call) {
        return on_new_thread([&] { return ns_per_call(calls_per_round, call); }).get();
    };
    return interleave(rounds, [&] { return round(ours); }, [&] { return round(baseline); });
}

// For calls that queue work: each round starts on an empty queue.
template <typename Ours, typename Raw>
Pair record_cost(int rounds, const Stream& stream, const Ours& ours, const Raw& baseline) {
    const auto round = [&](const auto& call) {
        const double cost =
            on_new_thread([&] { return ns_per_call(records_per_round, call); }).get();
        stream.drain();
        return cost;
    };
    return interleave(rounds, [&] { return round(ours); }, [&] { return round(baseline); });
}

Pair create(int rounds, evt_context context) {
    const auto ours = [context] {
        evt_event event = nullptr;
        check(evt_create(context, EVT_DEFAULT, &event));
        check(evt_destroy(event));
    };
    return call_cost(rounds, ours, [] { const RawEvent event; });
}

template <typename Ask>
Pair on_complete_event(int rounds, const Ask& ask) {
    const Stream stream;
    const OurEvent ours;
    const RawEvent baseline;
    ours.record(stream);
    baseline.record(stream);
    stream.drain();
    return call_cost(rounds, [&] { ask(ours); }, [&] { ask(baseline); });
}

Pair query_complete(int rounds) {
    return on_complete_event(rounds,
                             [](const auto& event) { require(event.complete(), "not complete"); });
}

Pair synchronize_complete(int rounds) {
    return on_complete_event(rounds, [](const auto& event) { event.synchronize(); });
}

Pair one_shot(int rounds) {
    const Stream stream;
    return record_cost(
        rounds, stream, [&] { OurEvent(EVT_DISABLE_TIMING).record(stream); },
        [&] { RawEvent(CU_EVENT_DISABLE_TIMING).record(stream); });
}

Pair one_shot_from_raw_stream(int rounds) {
    const Stream stream;
    return record_cost(
        rounds, stream, [&] { const gpuevent::Event event(stream.native); },
        [&] { RawEvent(CU_EVENT_DISABLE_TIMING).record(stream); });
}

// The wait between the second record and elapsed is the GPU's time, and is left out.
template <typename Event>
double whole_timing_ns(const Stream& stream) {
    constexpr int timings = 100;
    int64_t spent = 0;
    for (int timing = 0; timing < timings; ++timing) {
        spent -= now_ns();
        {
            const std::array<Event, 2> pair;
            for (const Event& event : pair) event.record(stream);
            spent += now_ns();
            stream.drain();
            spent -= now_ns();
            require(pair[1].us_since(pair[0]) >= 0, "time ran backwards");
        }
        spent += now_ns();
    }
    return per(spent, timings);
}

Pair whole_timing(int rounds) {
    const Stream stream;
    return interleave(
        rounds,
        [&] { return on_new_thread([&] { return whole_timing_ns<OurEvent>(stream); }).get(); },
        [&] { return on_new_thread([&] { return whole_timing_ns<RawEvent>(stream); }).get(); });
}

Pair record(int rounds, uint32_t flags) {
    const Stream stream;
    const OurEvent ours(flags);
    const RawEvent baseline(flags);
    return record_cost(
        rounds, stream, [&] { ours.record(stream); }, [&] { baseline.record(stream); });
}

// What no safe record can go below. The checks cost more here than alone, in a hot loop.
Pair checked_raw_record(int rounds, uint32_t flags) {
    const Stream stream;
    const RawEvent event(flags);
    const auto checked = [&, context = gpu().native] {
        unsigned long long id = 0;
        CUstreamCaptureStatus capturing{};
        check(raw.cuCtxGetId(context, &id));
        check(raw.cuStreamIsCapturing(stream.native, &capturing));
        event.record(stream);
    };
    return record_cost(rounds, stream, checked, [&] { event.record(stream); });
}

Pair query_pending(int rounds) {
    const Stream stream;
    const OurEvent ours;
    const RawEvent baseline;
    Gate gate;
    gate.hold(stream);
    ours.record(stream);
    baseline.record(stream);
    const Pair cost = call_cost(
        rounds, [&] { require(!ours.complete(), "complete behind a gate"); },
        [&] { require(!baseline.complete(), "complete behind a gate"); });
    gate.open();
    stream.drain();
    return cost;
}

Pair elapsed(int rounds) {
    const Stream stream;
    const std::array<OurEvent, 2> ours;
    const std::array<RawEvent, 2> raws;
    for (const OurEvent& event : ours) event.record(stream);
    for (const RawEvent& event : raws) event.record(stream);
    ours[1].synchronize();
    raws[1].synchronize();
    const auto between = [](const auto& pair) {
        return [&pair] { require(pair[1].us_since(pair[0]) >= 0, "time ran backwards"); };
    };
    return call_cost(rounds, between(ours), between(raws));
}

Pair wrap(int rounds) {
    const RawEvent event;
    const auto ours = [&] {
        evt_event wrapped = nullptr;
        check(evt_wrap(gpu().context, event.handle, EVT_DEFAULT, &wrapped));
        check(evt_destroy(wrapped));
    };
    return call_cost(rounds, ours, [] { const RawEvent made; });
}

} // namespace

std::vector<CallCost> call_costs() {
    return {
        {"create + destroy", [](int rounds) { return create(rounds, gpu().context); }, 1.0 / 6},
        {"the same with a NULL context", [](int rounds) { return create(rounds, nullptr); },
         1.0 / 6},
        {"query, complete", query_complete, 1.0 / 15},
        {"synchronize, complete", synchronize_complete, 1.0 / 6},
        {"create + record + destroy, untimed", one_shot, 1 / 1.25},
        {"the same, as a C++ `Event` from a raw stream", one_shot_from_raw_stream, 0},
        {"a whole timing", whole_timing, 1},
        {"record, timed", [](int rounds) { return record(rounds, EVT_DEFAULT); }, 1.15},
        {"record, untimed", [](int rounds) { return record(rounds, EVT_DISABLE_TIMING); }, 1.6},
        {"a raw untimed record behind our two checks",
         [](int rounds) { return checked_raw_record(rounds, EVT_DISABLE_TIMING); }, 0},
        {"query, pending", query_pending, 1.6},
        {"elapsed", elapsed, 0},
        {"wrap + destroy, against create + destroy", wrap, 0},
    };
}

} // namespace bench
