// The model's steps for futures, notifiers, benches and traces.
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "model.hpp"
#include "support/target.hpp"

namespace test::model {
namespace {

using NotifierPick = Pick<evt_notifier, NotifierState>;

// Benches and zones keep a stream of the library's alive, but not a wrapped one.
evt_stream if_wrapped(const Pick<evt_stream, StreamState>& stream) {
    return stream->wrapped ? stream.handle : nullptr;
}

void make_future(Model& m) {
    const auto timeout =
        m.spoil() ? -2 : m.random.among<int64_t>({0, 2 * us, patience, EVT_FOREVER});
    FutureState state{.may_time_out = timeout >= 0 && timeout < patience};
    evt_future made = nullptr;
    bool ok = false;
    if (m.random.one_in(2)) {
        ok = m.random.one_in(4) ? CALL(evt_future_of_context(m.context(), timeout, m.out(made)))
                                : CALL(evt_future_of_stream(m.stream(), timeout, m.out(made)));
    } else {
        std::vector<evt_event> events(1 + m.random.below(3));
        bool any_counts = false;
        for (evt_event& handle : events) {
            const auto event = m.event();
            handle = event;
            any_counts = any_counts || !event.good() || event->can_be_waited_for();
            if (event.good() && event->wrapped) state.may_be_cancelled = true;
        }
        m.fails_if(!any_counts, EVT_ERROR_NOT_RECORDED);
        if (m.random.one_in(2)) state.events_of_any = events.size();
        ok = state.events_of_any > 0
                 ? CALL(evt_future_of_any(events.data(), events.size(), timeout, m.out(made)))
                 : CALL(evt_future_of_all(events.data(), events.size(), timeout, m.out(made)));
    }
    if (ok) m.add(m.futures, made, state);
}

void synchronize_future(Model& m) {
    const auto future = m.future();
    const auto slice = m.spoil() ? -2 : m.random.among<int64_t>({0, us, EVT_FOREVER});
    m.may_fail_if(future.good() && future->may_time_out, EVT_ERROR_TIMEOUT);
    m.may_fail_if(future.good() && future->may_be_cancelled, EVT_ERROR_CANCELLED);
    int32_t done = 0;
    size_t index = 0;
    if (!CALL(evt_future_synchronize(future, slice, m.out(done), m.out(index)))) {
        return m.verify(done == 0, "a failure is not done");
    }
    m.verify(done == 1 || slice != EVT_FOREVER, "an endless slice ends with the work");
    const bool has_index = done == 1 && future->events_of_any > 0;
    m.verify(has_index ? index < future->events_of_any : index == SIZE_MAX, "any has an index");
}

void make_notifier(Model& m) {
    evt_notifier made = nullptr;
    if (CALL(evt_notifier_create(m.out(made)))) m.add(m.notifiers, made, {});
}

void watch(Model& m) {
    const auto notifier = m.notifier();
    const uint64_t tag = ++m.last_tag;
    if (m.random.one_in(8)) {
        const auto future = m.future();
        if (CALL(evt_notifier_watch_future(notifier, future, tag))) {
            notifier->may_be_cancelled[tag] = future->may_be_cancelled;
        }
        return;
    }
    if (m.random.one_in(3)) {
        if (m.random.one_in(8) ? CALL(evt_notifier_watch_context(notifier, m.context(), tag))
                               : CALL(evt_notifier_watch_stream(notifier, m.stream(), tag))) {
            notifier->may_be_cancelled[tag] = false;
        }
        return;
    }
    const auto event = m.event();
    m.fails_if(event.good() && !event->can_be_waited_for(), EVT_ERROR_NOT_RECORDED);
    if (CALL(evt_notifier_watch(notifier, event, tag))) {
        notifier->may_be_cancelled[tag] = event->wrapped;
    }
}

void cancel(Model& m) {
    const auto notifier = m.notifier();
    const uint64_t tag = m.last_tag - m.random.below(3);
    if (CALL(evt_notifier_cancel(notifier, tag)) && notifier->may_be_cancelled.contains(tag)) {
        notifier->may_be_cancelled[tag] = true;
    }
}

void drain(Model& m, const NotifierPick& notifier) {
    std::array<evt_completion, 8> taken{};
    const size_t capacity = 1 + m.random.below(taken.size());
    size_t count = 0;
    const bool ok = CALL(evt_notifier_drain(notifier, m.out(taken[0]), capacity, m.out(count)));
    m.verify(count <= (ok ? capacity : 0), "a drain keeps to its capacity");
    for (size_t i = 0; ok && i < count; ++i) {
        const auto watch = notifier->may_be_cancelled.extract(taken.at(i).tag);
        const evt_status status = taken.at(i).status;
        m.verify(!watch.empty(), "a completion is for a watch, and comes once");
        m.verify(status == EVT_OK || (status == EVT_ERROR_CANCELLED && watch && watch.mapped()),
                 "a watch succeeds unless it was cancelled");
    }
}

void drain_all(Model& m) {
    const auto notifier = m.notifier();
    int32_t fd = -1;
    if (!CALL(evt_notifier_fd(notifier, m.out(fd)))) return m.verify(fd == -1, "there is no fd");
    while (!notifier->may_be_cancelled.empty() && is_readable(notifier, patience)) {
        drain(m, notifier);
    }
    m.verify(notifier->may_be_cancelled.empty(), "every watch completes");
    m.verify(!is_readable(notifier), "a drained descriptor is quiet");
}

evt_bench_options bench_options(Model& m, uint32_t flags) {
    evt_bench_options options{};
    options.flags = flags;
    options.warmup_runs = 1;
    options.min_samples = options.max_samples = static_cast<uint32_t>(1 + m.random.below(3));
    return options;
}

// A gate left closed between steps would hold every later wait until the watchdog opened it.
void make_ungated_bench(Model& m) {
    // Sustained only with a manual start, or a sample might be read a run later than modelled.
    const uint32_t flags =
        m.random.among({0U, 0U, 1U, 2U, 4U, 4U, 16U, 32U, 32U, 36U, 68U}) | EVT_BENCH_NO_GATE;
    evt_bench_options options = bench_options(m, m.flags(flags));
    if (m.spoil(EVT_ERROR_LIMIT)) options.warmup_runs = EVT_MAX_SAMPLES + 1;
    if (m.spoil()) options.timeout_ns = -2;
    evt_bench made = nullptr;
    const auto stream = m.stream();
    if (CALL(evt_bench_create(stream, m.with_size(options), m.out(made)))) {
        m.add(m.benches, made,
              {.wrapped_stream = if_wrapped(stream),
               .manual = (flags & EVT_BENCH_MANUAL_START) != 0,
               .compares = (flags & EVT_BENCH_COMPARE) != 0,
               .samples_wanted = options.max_samples});
    }
}

void abandon_gated_bench(Model& m) {
    evt_bench_options options = bench_options(m, 0);
    evt_bench bench = nullptr;
    int32_t more = 0;
    if (CALL(evt_bench_create(m.stream(), m.with_size(options), &bench))) {
        for (size_t runs = m.random.below(6); runs > 0; --runs) CALL(evt_bench_next(bench, &more));
        CALL(evt_bench_inspect_stream(bench, m.stream(), m.out(more)));
    }
    CALL(evt_bench_destroy(bench));
}

void advance_bench(Model& m) {
    const auto bench = m.bench();
    const bool starting = m.random.one_in(3);
    int32_t more = 0;
    if (bench.good()) {
        m.fails_if(bench->failed, EVT_ERROR_INVALID_HANDLE);
        m.fails_if(starting != bench->awaits_start, EVT_ERROR_INVALID_ARGUMENT);
        m.may_fail_if(m.is_destroyed(bench->wrapped_stream), EVT_ERROR_INVALID_HANDLE);
    }
    if (!(starting ? CALL(evt_bench_start(bench)) : CALL(evt_bench_next(bench, m.out(more))))) {
        if (bench.good() && m.last_status == EVT_ERROR_INVALID_HANDLE) bench->failed = true;
        return m.verify(more == 0, "a failure stops the loop");
    }
    bench->awaits_start = bench->manual && more == 1;
    if (starting) return;
    ++bench->nexts;
    bench->candidate_runs += bench->side;
    m.verify((more == 1) == (bench->rounds() < bench->samples_wanted), "a bench stops on time");
    CALL(evt_bench_side(bench, &bench->side));
    m.verify(bench->side == 0 || bench->compares, "only a comparison has a second side");
}

void read_bench(Model& m) {
    auto bench = m.bench();
    evt_bench_stats stats{};
    m.fails_if(bench.good() && bench->samples() == 0, EVT_ERROR_NOT_READY);
    if (CALL(evt_bench_result(bench, m.with_size(stats)))) {
        m.verify(stats.count == bench->samples(), "the result covers every sample");
        m.verify(
            0 <= stats.min_ms && stats.min_ms <= stats.median_ms && stats.median_ms <= stats.max_ms,
            "statistics are in order");
    }
    bench = m.bench();
    std::array<double, 2> samples{};
    size_t count = 0;
    if (CALL(evt_bench_samples(bench, m.out(samples[0]), samples.size(), m.out(count)))) {
        m.verify(count == std::min<size_t>(bench->samples(), 2), "samples fill the array");
    }
}

void read_comparison(Model& m) {
    const auto bench = m.bench();
    evt_comparison found{};
    if (bench.good()) {
        m.fails_if(!bench->compares, EVT_ERROR_INVALID_ARGUMENT);
        m.fails_if(bench->compares && bench->rounds() == 0, EVT_ERROR_NOT_READY);
    }
    if (CALL(evt_bench_comparison(bench, m.with_size(found)))) {
        m.verify(found.rounds == bench->rounds(), "a comparison covers every round");
        m.verify(found.verdict == EVT_VERDICT_UNSURE, "three rounds give no verdict");
    }
}

void make_trace(Model& m) {
    evt_trace_options options{};
    options.in_flight_zones = m.random.among({1U, 3U, 50U});
    options.history_zones = m.random.among({1U, 7U, 100U});
    if (m.spoil(EVT_ERROR_LIMIT)) options.history_zones = EVT_MAX_TRACE_ZONES + 1;
    evt_trace made = nullptr;
    if (CALL(evt_trace_create(m.with_size(options), m.out(made)))) {
        TraceState state;
        state.room = options.in_flight_zones;
        m.add(m.traces, made, std::move(state));
    }
}

void begin_zone(Model& m) {
    const auto trace = m.trace();
    uint64_t zone = 0;
    const auto stream = m.stream();
    const char* name = m.name();
    uint64_t* out = m.out(zone);
    const bool ok =
        m.random.one_in(2)
            ? CALL(evt_trace_begin(trace, stream, name, out))
            : CALL(evt_trace_begin_tagged(trace, stream, name, 7, EVT_ZONE_KERNELS, out));
    if (trace.good() && out != nullptr) ++trace->begun; // a refused zone is counted as dropped
    m.verify(ok == (zone != 0), "a zone is 0 only on failure");
    if (!ok) return;
    trace->open.emplace_back(zone, if_wrapped(stream));
    if (trace->open.size() > trace->room) {
        trace->last_evicted = trace->open.front().first;
        trace->open.pop_front();
    }
}

void end_zone(Model& m) {
    const auto trace = m.trace();
    if (trace.good() && !trace->open.empty() && !m.random.one_in(8)) {
        const auto zone =
            trace->open.begin() + static_cast<ptrdiff_t>(m.random.below(trace->open.size()));
        m.fails_if(m.is_destroyed(zone->second), EVT_ERROR_INVALID_HANDLE);
        CALL(evt_trace_end(trace, zone->first));
        trace->last_ended = zone->first;
        trace->open.erase(zone);
    } else if (trace.good() && trace->last_evicted != 0 && m.random.one_in(2)) {
        m.fails_if(true, EVT_ERROR_CANCELLED);
        CALL(evt_trace_end(trace, std::exchange(trace->last_evicted, 0)));
    } else {
        const uint64_t zone = trace.good() && m.random.one_in(2) ? trace->last_ended : UINT64_MAX;
        m.fails_if(trace.good(), EVT_ERROR_INVALID_ARGUMENT);
        // In bounded memory, an old zone cannot be told from an evicted one.
        m.may_fail_if(trace.good() && zone != UINT64_MAX, EVT_ERROR_CANCELLED);
        CALL(evt_trace_end(trace, zone));
    }
}

void make_zone_while_off(Model& m) {
    const auto trace = m.trace();
    if (!CALL(evt_trace_set_enabled(trace, 0))) return;
    uint64_t zone = 0;
    ASK(evt_trace_wants_zone(trace, nullptr), 0);
    CALL(evt_trace_begin(trace, nullptr, "off", &zone));
    CALL(evt_trace_set_enabled(trace, 1));
    ASK(evt_trace_wants_zone(trace, nullptr), 1);
    CALL(evt_trace_end(trace, zone));
}

void list_unfinished(Model& m) {
    const auto trace = m.trace();
    size_t count = 0;
    if (CALL(evt_trace_unfinished(trace, nullptr, 0, 0, m.out(count)))) {
        m.verify(count >= trace->open.size(), "open zones are unfinished");
    }
}

void read_trace(Model& m) {
    auto trace = m.trace();
    evt_trace_counts counts{};
    if (CALL(evt_trace_count(trace, m.with_size(counts)))) {
        m.verify(counts.open == trace->open.size(), "open zones are counted");
        m.verify(counts.open + counts.pending + counts.finished + counts.dropped == trace->begun,
                 "every zone is in one count");
    }
    std::array<evt_zone_stats, 2> rows{};
    size_t count = 0;
    CALL(evt_trace_summary(m.trace(), m.out(rows[0]), m.spoil() ? 8 : sizeof rows[0], rows.size(),
                           m.out(count)));

    trace = m.trace();
    std::array<evt_zone, 4> zones{};
    uint64_t cursor = trace.good() ? trace->cursor : 0;
    if (CALL(evt_trace_read(trace, m.out(cursor), zones.data(), sizeof zones[0], zones.size(),
                            m.out(count)))) {
        m.verify(cursor >= trace->cursor + count && cursor <= trace->begun, "the cursor moves on");
        for (size_t i = 0; i < count; ++i) {
            m.verify(zones.at(i).begin_ns <= zones.at(i).end_ns, "a zone ends after it begins");
        }
        trace->cursor = cursor;
    }
}

void describe_trace(Model& m) {
    evt_trace_info info{};
    if (CALL(evt_trace_describe(m.trace(), m.with_size(info)))) {
        m.verify(info.pid == getpid() && info.fault == EVT_OK, "a trace is this process's");
    }
    const double bound = m.spoil() ? NAN : 1.0;
    uint64_t count = 0;
    CALL(evt_trace_histogram(m.trace(), "zone", &bound, 1, m.out(count)));
    std::array<char, 128> report{};
    const size_t capacity = 1 + m.random.below(report.size());
    size_t length = 0;
    if (CALL(evt_trace_report(m.trace(), m.out(report[0]), capacity, m.out(length)))) {
        m.verify(std::string_view(report.data()).size() == std::min(length, capacity - 1),
                 "a report fills the room that it is given");
    }
}

void attach_to_journal(Model& m) {
    const bool is_gone = m.spoil();
    // Only a trace that has been used has a journal.
    m.may_fail_if(true, EVT_ERROR_NOT_RECORDED);
    evt_trace attached = nullptr;
    if (!CALL(evt_trace_attach(is_gone ? -1 : getpid(), m.random.below(3), m.out(attached))))
        return;
    size_t count = 0;
    CALL(evt_trace_unfinished(attached, nullptr, 0, 0, &count));
    m.fails_if(true, EVT_ERROR_UNSUPPORTED);
    CALL(evt_trace_reset(attached));
    CALL(evt_trace_destroy(attached));
}

void write_trace(Model& m) {
    const bool unwritable = m.random.one_in(2);
    const std::string path = m.trace_path + (unwritable ? "/not a folder" : "");
    m.fails_if(unwritable, EVT_ERROR_IO);
    const int64_t timeout = m.spoil() ? -2 : m.random.among<int64_t>({0, patience});
    CALL(evt_trace_write(m.trace(), m.out(path[0]), timeout));
}

} // namespace

std::vector<Step> observing_steps() {
    return {
        {20, make_future},
        {30, synchronize_future},
        {5, [](Model& m) { m.destroy_some(m.futures); }},
        {3, make_notifier},
        {100, watch},
        {30, cancel},
        {60, [](Model& m) { drain(m, m.notifier()); }},
        {4, drain_all},
        {2, [](Model& m) { m.destroy_some(m.notifiers); }},
        {8, make_ungated_bench},
        {1, abandon_gated_bench},
        {60, advance_bench},
        {30, read_bench},
        {15, read_comparison},
        {3, [](Model& m) { m.destroy_some(m.benches); }},
        {2, make_trace},
        {80, begin_zone},
        {70, end_zone},
        {30, read_trace},
        {5, make_zone_while_off},
        {5, list_unfinished},
        {2, [](Model& m) { CALL(evt_trace_reset(m.trace())); }},
        {5, describe_trace},
        {2, attach_to_journal},
        {1, write_trace},
        {1, [](Model& m) { m.destroy_some(m.traces); }},
    };
}

} // namespace test::model
