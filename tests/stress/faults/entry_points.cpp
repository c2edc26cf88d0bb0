#include "entry_points.hpp"

#include <unistd.h>

#include <cstdlib>
#include <string>

#include "conformance/cuda/raw.hpp"

namespace test {
namespace {

// Long enough for a wait to find the work pending.
constexpr int64_t work = 100 * us;

void nothing(World& /*world*/) {}
void a_context(World& w) {
    if (w.context.get() == nullptr) w.context = driver().make_context();
}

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

void records_in_default_context(World& w) {
    w.context = open_context();
    records(w);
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
    w.natives = driver().make_natives(w.context);
}

void only_native_objects(World& w) {
    native_objects(w);
    w.context.reset();
}

void wrapped_objects(World& w) {
    native_objects(w);
    CHECK_OK(evt_stream_wrap(w.context, w.natives->stream, w.other_stream.out()));
    CHECK_OK(evt_wrap(w.context, w.natives->event, 0, w.other_event.out()));
}

// A NULL context in a wrap means CUDA.
evt_context for_wraps(const World& w) { return on_cuda() ? nullptr : w.context.get(); }

// An OpenCL device that is not PoCL's, and so takes the backend's general paths.
void a_foreign_stream(World& w) {
    setenv("GPUEVENT_OPENCL_LIBRARY", OPENCL_STAND_INS "/libstand_in_loader.so", 1);
    setenv("STAND_IN_OPENCL", "foreign", 1);
    w.context = open_context();
    w.stream = make_stream(w.context);
}

void a_busy_stream(World& w) {
    streams(w);
    CHECK_OK(evt_stream_delay(w.stream, 3 * ms));
    w.event = recorded_event(w.stream);
}

void a_busy_stream_destroyed(World& w) {
    a_busy_stream(w);
    w.stream.reset();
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

// A failure must not pass for an answer.
template <class Info, class Call>
evt_status describe(Call call) {
    auto info = sized<Info>();
    const evt_status status = call(&info);
    EXPECT(status != EVT_OK || on_host() || info.driver_version > 0);
    return status;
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

// A bench holds more events at once than `pooling_slack`, so a fault while the pool first fills
// would pass for a leak. The entries that record take those faults.
void streams_and_pooled_events(World& w) {
    streams(w);
    for (const uint32_t flags : {EVT_DEFAULT, EVT_DISABLE_TIMING}) {
        std::array<Event, 4> events;
        for (Event& event : events) event = completed_event(w.stream, flags);
    }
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
        for (int call = 0; call < 2 && status == EVT_OK && (flags & EVT_BENCH_COLD) != 0; ++call) {
            status = get<int32_t>(evt_bench_inspect_stream, w.bench, w.other_stream);
        }
    }
    if (status != EVT_OK) return status;
    double sample = 0;
    status = get<size_t>(evt_bench_samples, w.bench, &sample, size_t{1});
    if (status != EVT_OK) return status;
    return fill<evt_bench_stats>([&](auto* stats) { return evt_bench_result(w.bench, stats); });
}

evt_status whole_comparison(World& w) {
    evt_status status = whole_bench(w, EVT_BENCH_COMPARE | EVT_BENCH_NO_CALIBRATION);
    if (status == EVT_OK) status = get<int32_t>(evt_bench_side, w.bench);
    if (status != EVT_OK) return status;
    return fill<evt_comparison>([&](auto* found) { return evt_bench_comparison(w.bench, found); });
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

evt_status zone_that_survives_faults(World& w) {
    auto options = sized<evt_trace_options>();
    options.flags = EVT_TRACE_SURVIVE_FAULTS;
    evt_status status = evt_trace_create(&options, w.trace.out());
    if (status == EVT_OK) status = evt_trace_begin_tagged(w.trace, w.stream, "zone", 7, 0, &w.zone);
    return status == EVT_OK ? whole_zone(w) : status;
}

// The capture's own calls may meet the fault, which is then no concern of the library's.
evt_status zone_in_capture(World& w) {
    const cuda::Api& cu = cuda::api();
    auto* const captured = static_cast<CUstream>(w.native);
    if (cu.cuStreamBeginCapture(captured, cuda::capture_relaxed) != cuda::success) return EVT_OK;
    evt_status status =
        evt_trace_begin_tagged(w.trace, w.stream, "zone", 7, EVT_ZONE_KERNELS, &w.zone);
    for (int kernel = 0; kernel < 2 && status == EVT_OK; ++kernel)
        status = evt_stream_delay(w.stream, us);
    if (status == EVT_OK) status = evt_trace_end(w.trace, w.zone);
    CUgraph graph = nullptr;
    if (cu.cuStreamEndCapture(captured, &graph) != cuda::success)
        cu.cuStreamEndCapture(captured, &graph);
    cu.cuGraphDestroy(graph);
    return status;
}

void a_stream_to_capture(World& w) {
    streams(w);
    CHECK_OK(evt_stream_native(w.stream, &w.native));
}

evt_status write_trace(World& w) {
    const char* folder = std::getenv("TMPDIR");
    const std::string path = std::string(folder != nullptr ? folder : "/tmp") +
                             "/gpuevent-faults-" + std::to_string(getpid()) + ".json";
    const evt_status status = evt_trace_write(w.trace, path.c_str(), patience);
    EXPECT((unlink(path.c_str()) == 0) == (status == EVT_OK));
    return status;
}

// `make` takes the future to set.
template <class Make>
evt_status whole_future(Make make) {
    evt_future future = nullptr;
    int32_t done = 0;
    size_t index = 0;
    evt_status status = make(&future);
    if (status == EVT_OK) status = evt_future_synchronize(future, patience, &done, &index);
    EXPECT(done == (status == EVT_OK ? 1 : 0));
    CHECK_OK(evt_future_destroy(future));
    return status;
}

template <auto Make>
evt_status future_of_records(World& w) {
    const evt_event events[] = {w.event, w.other_event};
    return whole_future([&](evt_future* made) { return Make(events, 2, patience, made); });
}

evt_status watch_future(World& w) {
    evt_future future = nullptr;
    evt_status status = evt_future_of_stream(w.stream, patience, &future);
    if (status == EVT_OK)
        status = until_completion(w, evt_notifier_watch_future(w.notifier, future, 1));
    CHECK_OK(evt_future_destroy(future));
    return status;
}

evt_status read_from_outside(World& w) {
    Trace attached;
    auto info = sized<evt_trace_info>();
    const double bound = 1;
    size_t length = 0;
    evt_status status = evt_trace_describe(w.trace, &info);
    if (status == EVT_OK) status = evt_trace_attach(getpid(), 0, attached.out());
    if (status == EVT_OK) status = evt_trace_histogram(attached, "zone", &bound, 1, &w.zone);
    return status == EVT_OK ? evt_trace_report(attached, nullptr, 0, &length) : status;
}

evt_status switch_off(World& w) {
    const evt_status status = evt_trace_set_enabled(w.trace, 0);
    EXPECT(evt_trace_wants_zone(w.trace, w.stream) == (status == EVT_OK ? 0 : 1));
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

evt_status set_and_clear_default(World& w) {
    const evt_status status = evt_context_set_default(w.context);
    CHECK_OK(evt_context_set_default(nullptr));
    return status;
}

// These have no status to give, and must not remember a failure.
evt_status probes(World& /*world*/) {
    const int32_t platforms = evt_have_opencl() + evt_have_opencl();
    const int32_t devices = evt_use_opencl() + evt_use_opencl();
    EXPECT(platforms > 0 && devices > 0);
    return EVT_OK;
}

// A destroyed stream's work is still its context's.
evt_status destroy_and_finish(World& w) {
    w.stream.reset();
    int32_t state = EVT_STATE_COMPLETE;
    evt_status status = evt_opencl_finish();
    if (status == EVT_OK) status = evt_query(w.event, &state);
    EXPECT(status != EVT_OK || state == EVT_STATE_COMPLETE);
    return status;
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

std::vector<EntryPoint> entry_points() {
    const auto on_a_driver = [] { return !on_host(); };
    // clang-format off
    std::vector<EntryPoint> all = {
        {"device_count", nothing, CALL(get<int32_t>(evt_device_count, backend()))},
        {"backend_describe", nothing, CALL(describe<evt_backend_info>([](auto* info) { return evt_backend_describe(backend(), info); }))},
        {"device_describe", nothing, CALL(describe<evt_device_info>([](auto* info) { return evt_device_describe(backend(), 0, info); }))},
        {"context_open", nothing, CALL(evt_context_open(backend(), 0, w.context.out()))},
        {"context_wrap", only_native_objects, CALL(evt_context_wrap(backend(), w.natives->context, w.made_context.out())), on_a_driver},
        {"context_native", nothing, CALL(evt_context_native(nullptr, &w.native)), on_a_driver},
        {"context_info", a_context, CALL(describe<evt_device_info>([&](auto* info) { return evt_context_info(w.context, info); }))},
        {"context_push, pop", a_context, push_and_pop},
        {"context_synchronize", records, CALL(evt_context_synchronize(w.context))},
        {"context_set_default", a_context, set_and_clear_default},
        {"stream_create", a_context, CALL(evt_stream_create(w.context, 0, -1, w.stream.out()))},
        {"stream_wrap", native_objects, CALL(evt_stream_wrap(for_wraps(w), w.natives->stream, w.stream.out())), on_a_driver},
        {"stream_wrap, per thread", a_context, CALL(evt_stream_wrap(w.context, cuda::per_thread_stream(), w.stream.out())), on_cuda},
        {"stream_native", streams, CALL(evt_stream_native(w.stream, &w.native)), on_a_driver},
        {"stream_context", streams, CALL(evt_stream_context(w.stream, w.made_context.out()))},
        {"stream_query", records, CALL(get<int32_t>(evt_stream_query, w.stream))},
        {"stream_synchronize", records, CALL(evt_stream_synchronize(w.stream))},
        {"stream_synchronize_for", nothing, CALL(evt_stream_synchronize_for(nullptr, patience))},
        {"stream_synchronize_for, busy", a_busy_stream, CALL(evt_stream_synchronize_for(w.stream, patience))},
        {"stream_set_name", streams, CALL(evt_stream_set_name(w.stream, "name"))},
        {"stream_wait_event", records, CALL(evt_stream_wait_event(w.other_stream, w.event, 0))},
        {"stream_wait_streams", records_in_default_context, wait_streams},
        {"stream_delay", streams, CALL(evt_stream_delay(w.stream, us))},
        {"create", a_context, CALL(evt_create(w.context, 0, w.event.out()))},
        {"create, interprocess", nothing, CALL(evt_create(nullptr, EVT_INTERPROCESS, w.event.out())), on_cuda},
        {"wrap", native_objects, CALL(evt_wrap(for_wraps(w), w.natives->event, 0, w.event.out())), on_a_driver},
        {"native", an_event, CALL(evt_native(w.event, &w.native)), on_cuda},
        {"native, unbound", an_unbound_event, CALL(evt_native(w.event, &w.native)), on_cuda},
        {"native, recorded", records, CALL(evt_native(w.event, &w.native)), on_opencl},
        {"record", an_event, CALL(evt_record(w.event, w.stream))},
        {"record, unbound", an_unbound_event, CALL(evt_record(w.event, nullptr))},
        {"record_with_flags, watched", a_watched_record, CALL(evt_record_with_flags(w.event, w.stream, EVT_EXTERNAL))},
        {"record_context", records, CALL(evt_record_context(w.event, w.context))},
        {"query", records, CALL(get<int32_t>(evt_query, w.event))},
        {"synchronize", records, CALL(evt_synchronize(w.event))},
        {"synchronize_for", records, CALL(evt_synchronize_for(w.event, patience))},
        {"synchronize_any", records, CALL(get<size_t>(evt_synchronize_any, many_times(w).data(), size_t{100}, patience))},
        {"synchronize_all", records, CALL(evt_synchronize_all(many_times(w).data(), 100, patience))},
        {"elapsed_ms", finished_records, CALL(get<double>(evt_elapsed_ms, w.other_event, w.event))},
        {"timestamp_ns", finished_records, CALL(get<int64_t>(evt_timestamp_ns, w.event))},
        {"ipc_export", an_interprocess_event, CALL(evt_ipc_export(w.event, w.ipc_bytes.data())), on_cuda},
        {"ipc_open", foreign_ipc_bytes, CALL(evt_ipc_open(w.context, w.ipc_bytes.data(), w.event.out())), on_cuda},
        {"notifier_create", nothing, CALL(evt_notifier_create(w.notifier.out()))},
        {"notifier_watch, drain", records, CALL(until_completion(w, evt_notifier_watch(w.notifier, w.event, 1)))},
        {"notifier_watch_stream", records, CALL(until_completion(w, evt_notifier_watch_stream(w.notifier, w.stream, 1)))},
        {"notifier_watch_context", records, CALL(until_completion(w, evt_notifier_watch_context(w.notifier, w.context, 1)))},
        {"notifier_watch_future", records, watch_future},
        {"future_of_any", records, future_of_records<evt_future_of_any>},
        {"future_of_all", records, future_of_records<evt_future_of_all>},
        {"future_of_context", records, CALL(whole_future([&](auto* made) { return evt_future_of_context(w.context, patience, made); }))},
        {"context_synchronize_for", records, CALL(evt_context_synchronize_for(w.context, patience))},
        {"notifier_cancel", a_watched_record, CALL(evt_notifier_cancel(w.notifier, 1))},
        {"bench", streams_and_pooled_events, CALL(whole_bench(w, 0))},
        {"bench, cold and manual", streams_and_pooled_events, CALL(whole_bench(w, EVT_BENCH_COLD | EVT_BENCH_MANUAL_START))},
        {"bench, comparing", streams_and_pooled_events, CALL(whole_comparison(w))},
        {"trace_create", nothing, CALL(evt_trace_create(nullptr, w.trace.out()))},
        {"trace_begin", streams, CALL(evt_trace_begin(w.trace, w.stream, "zone", &w.zone))},
        {"trace_end, count", an_open_zone, whole_zone},
        {"trace_begin_tagged, by marks", streams, zone_that_survives_faults, on_cuda},
        {"trace_begin_tagged, captured", a_stream_to_capture, zone_in_capture, on_cuda},
        {"trace_unfinished", an_open_zone, CALL(get<size_t>(evt_trace_unfinished, w.trace, nullptr, size_t{0}, size_t{0}))},
        {"trace_set_enabled, wants_zone", an_ended_zone, switch_off},
        {"trace_reset", an_ended_zone, CALL(evt_trace_reset(w.trace))},
        {"trace_summary", an_ended_zone, CALL(fill<evt_zone_stats>([&](auto* row) { return get<size_t>(evt_trace_summary, w.trace, row, sizeof *row, size_t{1}); }))},
        {"trace_read", an_ended_zone, CALL(fill<evt_zone>([&](auto* zone) { return get<size_t>(evt_trace_read, w.trace, &(w.zone = 0), zone, sizeof *zone, size_t{1}); }))},
        {"trace_describe, attach, histogram, report", an_ended_zone, read_from_outside},
        {"trace_write", an_ended_zone, write_trace},
        {"destroy, of every kind", a_watched_record, destroy_all},
        {"have_opencl, use_opencl", nothing, probes, on_opencl},
        {"opencl_finish", a_busy_stream_destroyed, CALL(evt_opencl_finish()), on_opencl},
        {"stream_destroy, opencl_finish", a_busy_stream, destroy_and_finish, on_opencl},
        {"stream_wait_event, wrapped", wrapped_objects, CALL(evt_stream_wait_event(w.other_stream, w.other_event, 0)), on_opencl},
        {"stream_query, wrapped", wrapped_objects, CALL(get<int32_t>(evt_stream_query, w.other_stream)), on_opencl},
        {"stream_delay, in slices", streams, CALL(evt_stream_delay(w.stream, 3 * ms)), on_opencl},
        {"stream_delay, by a kernel", a_foreign_stream, CALL(evt_stream_delay(w.stream, us)), on_opencl, 2},
    };
    // clang-format on
    std::erase_if(all, [](const EntryPoint& entry) { return !entry.applies(); });
    return all;
}

} // namespace test
