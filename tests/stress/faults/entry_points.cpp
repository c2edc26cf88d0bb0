#include "entry_points.hpp"

#include <unistd.h>

#include <cstdlib>
#include <string>

namespace test {
namespace {

// Long enough for a wait to find the work pending.
constexpr int64_t work = 100 * us;

void nothing(World& /*world*/) {}
void a_context(World& w) { w.context = open_context(); }
void an_unbound_event(World& w) { w.event = make_event(nullptr); }

void streams(World& w) {
    a_context(w);
    w.stream = make_stream(w.context);
    w.other_stream = make_stream(w.context);
    w.notifier = make_notifier();
    w.trace = make_trace();
}

void an_event(World& w) {
    streams(w);
    w.event = make_event(w.context);
}

void records(World& w) {
    streams(w);
    w.other_event = recorded_event(w.stream);
    CHECK_OK(evt_stream_delay(w.stream, work));
    w.event = recorded_event(w.stream);
}

void finished_records(World& w) {
    records(w);
    CHECK_OK(evt_stream_synchronize(w.stream));
}

void a_watched_record(World& w) {
    streams(w);
    CHECK_OK(evt_stream_delay(w.stream, 50 * ms));
    w.event = recorded_event(w.stream);
    CHECK_OK(evt_notifier_watch(w.notifier, w.event, 1));
}

void an_open_zone(World& w) {
    streams(w);
    CHECK_OK(evt_trace_begin(w.trace, w.stream, "zone", &w.zone));
}

void an_ended_zone(World& w) {
    an_open_zone(w);
    CHECK_OK(evt_trace_end(w.trace, w.zone));
}

void native_objects(World& w) {
    a_context(w);
    w.native = cuda::native(w.context.get());
    w.raw_stream.emplace(cuda::native(w.context.get()));
    w.raw_event.emplace(cuda::native(w.context.get()));
}

void an_interprocess_event(World& w) {
    a_context(w);
    w.event = make_event(w.context, EVT_INTERPROCESS);
}

void foreign_ipc_bytes(World& w) {
    a_context(w);
    w.ipc_bytes = bytes_from_another_process;
}

template <class Struct, class Call>
evt_status fill(Call call) {
    auto value = sized<Struct>();
    return call(&value);
}

template <class Value, class Call, class... Arguments>
evt_status get(Call call, const Arguments&... arguments) {
    Value value{};
    return call(arguments..., &value);
}

evt_status until_completion(World& w, evt_status watched) {
    if (watched != EVT_OK) return watched;
    const evt_status status = next_completion(w.notifier).status;
    w.failed_in_background = status != EVT_OK;
    return status;
}

evt_status whole_bench(World& w, uint32_t flags) {
    auto options = sized<evt_bench_options>();
    options.flags = flags;
    options.warmup_runs = 1;
    options.min_samples = options.max_samples = 2;
    evt_status status = evt_bench_create(w.stream, &options, w.bench.out());
    for (int32_t more = 1; status == EVT_OK;) {
        status = evt_bench_next(w.bench, &more);
        if (more == 0) break;
        if ((flags & EVT_BENCH_MANUAL_START) != 0) status = evt_bench_start(w.bench);
    }
    if (status != EVT_OK) return status;
    double sample = 0;
    status = get<size_t>(evt_bench_samples, w.bench, &sample, size_t{1});
    if (status != EVT_OK) return status;
    return fill<evt_bench_stats>([&](auto* stats) { return evt_bench_result(w.bench, stats); });
}

// Whatever fails, the zone must end up counted: finished or dropped.
evt_status whole_zone(World& w) {
    const evt_status status = evt_trace_end(w.trace, w.zone);
    auto counts = sized<evt_trace_counts>();
    EXPECT(eventually([&] {
        return evt_trace_count(w.trace, &counts) == EVT_OK && counts.finished + counts.dropped == 1;
    }));
    return status;
}

evt_status write_trace(World& w) {
    const char* folder = std::getenv("TMPDIR");
    const std::string path = std::string(folder != nullptr ? folder : "/tmp") +
                             "/gpuevent-faults-" + std::to_string(getpid()) + ".json";
    const evt_status status = evt_trace_write(w.trace, path.c_str(), patience);
    EXPECT((unlink(path.c_str()) == 0) == (status == EVT_OK));
    return status;
}

evt_status wait_streams(World& w) {
    const evt_stream waiters[] = {w.other_stream, nullptr};
    const evt_stream sources[] = {w.stream, w.other_stream};
    return evt_stream_wait_streams(waiters, 2, sources, 2);
}

// More than a wait is likely to keep on its stack.
std::vector<evt_event> many_times(const World& w) { return std::vector<evt_event>(100, w.event); }

evt_status push_and_pop(World& w) {
    if (const evt_status pushed = evt_context_push(w.context); pushed != EVT_OK) return pushed;
    const evt_status popped = evt_context_pop(w.context);
    if (popped != EVT_OK) CHECK_OK(evt_context_pop(w.context));
    return popped;
}

// A destroy must succeed whatever fails inside it.
evt_status destroy_all(World& w) {
    w.context.reset();
    w.stream.reset();
    w.event.reset();
    w.notifier.reset();
    w.trace.reset();
    return EVT_OK;
}

} // namespace

#define CALL(expression) []([[maybe_unused]] World& w) -> evt_status { return expression; }

const std::vector<EntryPoint>& entry_points() {
    constexpr bool cuda_only = true;
    // clang-format off
    static const std::vector<EntryPoint> all = {
        {"device_count", nothing, CALL(get<int32_t>(evt_device_count, backend()))},
        {"backend_describe", nothing, CALL(fill<evt_backend_info>([](auto* info) { return evt_backend_describe(backend(), info); }))},
        {"device_describe", nothing, CALL(fill<evt_device_info>([](auto* info) { return evt_device_describe(backend(), 0, info); }))},
        {"context_open", nothing, CALL(evt_context_open(backend(), 0, w.context.out()))},
        {"context_wrap", native_objects, CALL(evt_context_wrap(backend(), w.native, w.made_context.out())), cuda_only},
        {"context_native", nothing, CALL(evt_context_native(nullptr, &w.native)), cuda_only},
        {"context_info", a_context, CALL(fill<evt_device_info>([&](auto* info) { return evt_context_info(w.context, info); }))},
        {"context_push, pop", a_context, push_and_pop},
        {"context_synchronize", records, CALL(evt_context_synchronize(w.context))},
        {"stream_create", a_context, CALL(evt_stream_create(w.context, 0, -1, w.stream.out()))},
        {"stream_wrap", native_objects, CALL(evt_stream_wrap(nullptr, *w.raw_stream, w.stream.out())), cuda_only},
        {"stream_wrap, per thread", a_context, CALL(evt_stream_wrap(w.context, cuda::per_thread_stream(), w.stream.out())), cuda_only},
        {"stream_native", streams, CALL(evt_stream_native(w.stream, &w.native)), cuda_only},
        {"stream_context", streams, CALL(evt_stream_context(w.stream, w.made_context.out()))},
        {"stream_query", records, CALL(get<int32_t>(evt_stream_query, w.stream))},
        {"stream_synchronize", records, CALL(evt_stream_synchronize(w.stream))},
        {"stream_synchronize_for", nothing, CALL(evt_stream_synchronize_for(nullptr, patience))},
        {"stream_set_name", streams, CALL(evt_stream_set_name(w.stream, "name"))},
        {"stream_wait_event", records, CALL(evt_stream_wait_event(w.other_stream, w.event, 0))},
        {"stream_wait_streams", records, wait_streams},
        {"stream_delay", streams, CALL(evt_stream_delay(w.stream, us))},
        {"create", a_context, CALL(evt_create(w.context, 0, w.event.out()))},
        {"create, interprocess", nothing, CALL(evt_create(nullptr, EVT_INTERPROCESS, w.event.out())), cuda_only},
        {"wrap", native_objects, CALL(evt_wrap(nullptr, *w.raw_event, 0, w.event.out())), cuda_only},
        {"native", an_event, CALL(evt_native(w.event, &w.native)), cuda_only},
        {"native, unbound", an_unbound_event, CALL(evt_native(w.event, &w.native)), cuda_only},
        {"record", an_event, CALL(evt_record(w.event, w.stream))},
        {"record, unbound", an_unbound_event, CALL(evt_record(w.event, nullptr))},
        {"record_with_flags, watched", a_watched_record, CALL(evt_record_with_flags(w.event, w.stream, EVT_EXTERNAL))},
        {"query", records, CALL(get<int32_t>(evt_query, w.event))},
        {"synchronize", records, CALL(evt_synchronize(w.event))},
        {"synchronize_for", records, CALL(evt_synchronize_for(w.event, patience))},
        {"synchronize_any", records, CALL(get<size_t>(evt_synchronize_any, many_times(w).data(), size_t{100}, patience))},
        {"synchronize_all", records, CALL(evt_synchronize_all(many_times(w).data(), 100, patience))},
        {"elapsed_ms", finished_records, CALL(get<double>(evt_elapsed_ms, w.other_event, w.event))},
        {"timestamp_ns", finished_records, CALL(get<int64_t>(evt_timestamp_ns, w.event))},
        {"ipc_export", an_interprocess_event, CALL(evt_ipc_export(w.event, w.ipc_bytes.data())), cuda_only},
        {"ipc_open", foreign_ipc_bytes, CALL(evt_ipc_open(w.context, w.ipc_bytes.data(), w.event.out())), cuda_only},
        {"notifier_create", nothing, CALL(evt_notifier_create(w.notifier.out()))},
        {"notifier_watch, drain", records, CALL(until_completion(w, evt_notifier_watch(w.notifier, w.event, 1)))},
        {"notifier_watch_stream", records, CALL(until_completion(w, evt_notifier_watch_stream(w.notifier, w.stream, 1)))},
        {"notifier_cancel", a_watched_record, CALL(evt_notifier_cancel(w.notifier, 1))},
        {"bench", streams, CALL(whole_bench(w, 0))},
        {"bench, cold and manual", streams, CALL(whole_bench(w, EVT_BENCH_COLD | EVT_BENCH_MANUAL_START))},
        {"trace_create", nothing, CALL(evt_trace_create(nullptr, w.trace.out()))},
        {"trace_begin", streams, CALL(evt_trace_begin(w.trace, w.stream, "zone", &w.zone))},
        {"trace_end, count", an_open_zone, whole_zone},
        {"trace_summary", an_ended_zone, CALL(fill<evt_zone_stats>([&](auto* row) { return get<size_t>(evt_trace_summary, w.trace, row, sizeof *row, size_t{1}); }))},
        {"trace_read", an_ended_zone, CALL(fill<evt_zone>([&](auto* zone) { return get<size_t>(evt_trace_read, w.trace, &(w.zone = 0), zone, sizeof *zone, size_t{1}); }))},
        {"trace_write", an_ended_zone, write_trace},
        {"destroy, of every kind", a_watched_record, destroy_all},
    };
    // clang-format on
    return all;
}

} // namespace test
