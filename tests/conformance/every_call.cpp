#include "every_call.hpp"

#include <cmath>
#include <string_view>

#include "support/target.hpp"

#define REFUSES(call) check_refusal(call, expected, TEST_HERE(#call))

namespace test {
namespace {

void check_refusal(evt_status got, evt_status expected, const Where& where) {
    const std::string_view call = where.expression;
    if (check_status(got, expected, where, false)) {
        check_error_mentions(call.substr(0, call.find('(')), where);
    }
}

void check_context_calls(evt_context context, const OneOfEach& good, evt_status expected) {
    const std::array<uint8_t, EVT_IPC_HANDLE_SIZE> bytes{};
    auto info = sized<evt_device_info>();
    void* native = &info;
    evt_stream stream = nullptr;
    evt_event event = nullptr;
    REFUSES(evt_context_native(context, &native));
    EXPECT(native == nullptr);
    REFUSES(evt_context_info(context, &info));
    REFUSES(evt_context_push(context));
    REFUSES(evt_context_pop(context));
    REFUSES(evt_context_synchronize(context));
    REFUSES(evt_context_synchronize_for(context, 0));
    REFUSES(evt_notifier_watch_context(good.notifier, context, 1));
    evt_future future = nullptr;
    REFUSES(evt_future_of_context(context, 0, &future));
    EXPECT(is_invalid(future));
    REFUSES(evt_context_set_default(context));
    REFUSES(evt_record_context(good.event, context));
    REFUSES(evt_stream_create(context, 0, 0, &stream));
    EXPECT(is_invalid(std::exchange(stream, nullptr)));
    REFUSES(evt_stream_wrap(context, &info, &stream));
    EXPECT(is_invalid(stream));
    REFUSES(evt_create(context, 0, &event));
    EXPECT(is_invalid(std::exchange(event, nullptr)));
    REFUSES(evt_wrap(context, &info, 0, &event));
    EXPECT(is_invalid(std::exchange(event, nullptr)));
    REFUSES(evt_ipc_open(context, bytes.data(), &event));
    EXPECT(is_invalid(event));
}

void check_stream_calls(evt_stream stream, const OneOfEach& good, evt_status expected) {
    const std::array<evt_stream, 2> pair{good.stream, stream};
    int32_t idle = 1;
    void* native = &idle;
    evt_context context = nullptr;
    evt_bench bench = nullptr;
    uint64_t zone = 1;
    REFUSES(evt_stream_native(stream, &native));
    EXPECT(native == nullptr);
    REFUSES(evt_stream_context(stream, &context));
    EXPECT(is_invalid(context));
    REFUSES(evt_stream_query(stream, &idle));
    EXPECT(idle == 0);
    REFUSES(evt_stream_synchronize(stream));
    REFUSES(evt_stream_synchronize_for(stream, 0));
    REFUSES(evt_stream_set_name(stream, "name"));
    REFUSES(evt_stream_wait_event(stream, good.event, 0));
    REFUSES(evt_stream_wait_streams(pair.data(), 2, pair.data(), 1));
    REFUSES(evt_stream_wait_streams(pair.data(), 1, pair.data(), 2));
    REFUSES(evt_stream_delay(stream, 1));
    REFUSES(evt_record(good.event, stream));
    REFUSES(evt_record_with_flags(good.event, stream, 0));
    REFUSES(evt_notifier_watch_stream(good.notifier, stream, 1));
    evt_future future = nullptr;
    REFUSES(evt_future_of_stream(stream, 0, &future));
    EXPECT(is_invalid(future));
    REFUSES(evt_bench_create(stream, nullptr, &bench));
    EXPECT(is_invalid(bench));
    REFUSES(evt_trace_begin(good.trace, stream, "name", &zone));
    EXPECT(zone == 0);
}

void check_event_calls(evt_event event, const OneOfEach& good, evt_status expected) {
    const std::array<evt_event, 2> pair{event, good.event};
    std::array<uint8_t, EVT_IPC_HANDLE_SIZE> bytes{};
    int32_t state = EVT_STATE_COMPLETE;
    void* native = &state;
    size_t index = 1;
    double elapsed = 0;
    int64_t timestamp = 0;
    REFUSES(evt_native(event, &native));
    EXPECT(native == nullptr);
    REFUSES(evt_record(event, good.stream));
    REFUSES(evt_record_with_flags(event, good.stream, 0));
    REFUSES(evt_record_context(event, good.context));
    REFUSES(evt_query(event, &state));
    EXPECT(state == EVT_STATE_PENDING);
    REFUSES(evt_synchronize(event));
    REFUSES(evt_synchronize_for(event, 0));
    REFUSES(evt_synchronize_any(pair.data(), 2, 0, &index));
    EXPECT(index == 0);
    REFUSES(evt_synchronize_all(pair.data(), 2, 0));
    evt_future future = nullptr;
    REFUSES(evt_future_of_any(pair.data(), 2, 0, &future));
    EXPECT(is_invalid(std::exchange(future, nullptr)));
    REFUSES(evt_future_of_all(pair.data(), 2, 0, &future));
    EXPECT(is_invalid(future));
    REFUSES(evt_elapsed_ms(event, good.event, &elapsed));
    EXPECT(std::isnan(std::exchange(elapsed, 0)));
    REFUSES(evt_elapsed_ms(good.event, event, &elapsed));
    EXPECT(std::isnan(elapsed));
    REFUSES(evt_timestamp_ns(event, &timestamp));
    EXPECT(timestamp == INT64_MIN);
    REFUSES(evt_ipc_export(event, bytes.data()));
    REFUSES(evt_stream_wait_event(good.stream, event, EVT_IF_RECORDED));
    REFUSES(evt_notifier_watch(good.notifier, event, 1));
}

void check_notifier_calls(evt_notifier notifier, const OneOfEach& good, evt_status expected) {
    int32_t fd = 0;
    evt_completion completion{};
    size_t count = 1;
    REFUSES(evt_notifier_fd(notifier, &fd));
    EXPECT(fd == -1);
    REFUSES(evt_notifier_watch(notifier, good.event, 1));
    REFUSES(evt_notifier_watch_stream(notifier, good.stream, 1));
    REFUSES(evt_notifier_watch_context(notifier, good.context, 1));
    REFUSES(evt_notifier_watch_future(notifier, good.future, 1));
    REFUSES(evt_notifier_cancel(notifier, 1));
    REFUSES(evt_notifier_drain(notifier, &completion, 1, &count));
    EXPECT(count == 0);
}

void check_future_calls(evt_future future, const OneOfEach& good, evt_status expected) {
    int32_t done = 1;
    size_t index = 0;
    REFUSES(evt_future_synchronize(future, 0, &done, &index));
    EXPECT(done == 0 && index == SIZE_MAX);
    REFUSES(evt_notifier_watch_future(good.notifier, future, 1));
}

void check_bench_calls(evt_bench bench, evt_status expected) {
    auto stats = sized<evt_bench_stats>();
    int32_t more = 1;
    double sample = 0;
    size_t count = 1;
    REFUSES(evt_bench_next(bench, &more));
    EXPECT(more == 0);
    REFUSES(evt_bench_start(bench));
    stats.count = 1;
    REFUSES(evt_bench_result(bench, &stats));
    EXPECT(stats.count == 0 && std::isnan(stats.median_ms) && std::isnan(stats.raw_median_ms));
    REFUSES(evt_bench_samples(bench, &sample, 1, &count));
    EXPECT(count == 0);
    int32_t wanted = 1;
    REFUSES(evt_bench_inspect_stream(bench, nullptr, &wanted));
    EXPECT(wanted == 0);
    int32_t side = 1;
    REFUSES(evt_bench_side(bench, &side));
    EXPECT(side == 0);
    auto comparison = sized<evt_comparison>();
    comparison.verdict = EVT_VERDICT_SAME;
    REFUSES(evt_bench_comparison(bench, &comparison));
    EXPECT(comparison.verdict == EVT_VERDICT_UNSURE && std::isnan(comparison.ratio));
}

void check_trace_calls(evt_trace trace, const OneOfEach& good, evt_status expected) {
    auto counts = sized<evt_trace_counts>();
    evt_zone_stats row{};
    evt_zone finished{};
    uint64_t zone = 1;
    uint64_t cursor = 0;
    size_t count = 1;
    REFUSES(evt_trace_begin(trace, good.stream, "name", &zone));
    EXPECT(zone == 0);
    REFUSES(evt_trace_begin_tagged(trace, good.stream, "name", 7, 0, &zone));
    REFUSES(evt_trace_end(trace, 1));
    REFUSES(evt_trace_set_enabled(trace, 1));
    EXPECT(evt_trace_wants_zone(trace, good.stream) == 1);
    REFUSES(evt_trace_reset(trace));
    REFUSES(evt_trace_unfinished(trace, &finished, sizeof finished, 1, &count));
    EXPECT(std::exchange(count, 1) == 0);
    counts.finished = 1;
    REFUSES(evt_trace_count(trace, &counts));
    EXPECT(counts.finished == 0);
    auto info = sized<evt_trace_info>();
    REFUSES(evt_trace_describe(trace, &info));
    char report[8] = "x";
    REFUSES(evt_trace_report(trace, report, sizeof report, &count));
    EXPECT(std::exchange(count, 1) == 0 && report[0] == '\0');
    const double bound = 1;
    uint64_t below = 1;
    REFUSES(evt_trace_histogram(trace, "name", &bound, 1, &below));
    EXPECT(below == 0);
    REFUSES(evt_trace_summary(trace, &row, sizeof row, 1, &count));
    EXPECT(std::exchange(count, 1) == 0);
    REFUSES(evt_trace_read(trace, &cursor, &finished, sizeof finished, 1, &count));
    EXPECT(count == 0 && cursor == 0);
    REFUSES(evt_trace_write(trace, "no such folder/trace.json", 0));
}

} // namespace

OneOfEach::OneOfEach() {
    uint64_t zone = 0;
    REQUIRE_OK(evt_trace_begin(trace, stream, "first", &zone));
    REQUIRE_OK(evt_trace_end(trace, zone));
}

void* OneOfEach::handle(Kind kind) const {
    const std::array<void*, all_kinds.size()> handles{context, stream, event, notifier,
                                                      bench,   trace,  future};
    return handles.at(static_cast<size_t>(kind));
}

void check_every_call_refuses(Kind kind, void* handle, const OneOfEach& good, evt_status expected) {
    switch (kind) {
        case Kind::context:
            return check_context_calls(static_cast<evt_context>(handle), good, expected);
        case Kind::stream:
            return check_stream_calls(static_cast<evt_stream>(handle), good, expected);
        case Kind::event:
            return check_event_calls(static_cast<evt_event>(handle), good, expected);
        case Kind::notifier:
            return check_notifier_calls(static_cast<evt_notifier>(handle), good, expected);
        case Kind::future:
            return check_future_calls(static_cast<evt_future>(handle), good, expected);
        case Kind::bench:
            return check_bench_calls(static_cast<evt_bench>(handle), expected);
        case Kind::trace:
            return check_trace_calls(static_cast<evt_trace>(handle), good, expected);
    }
}

evt_status destroy(Kind kind, void* handle) {
    switch (kind) {
        case Kind::context:
            return evt_context_destroy(static_cast<evt_context>(handle));
        case Kind::stream:
            return evt_stream_destroy(static_cast<evt_stream>(handle));
        case Kind::event:
            return evt_destroy(static_cast<evt_event>(handle));
        case Kind::notifier:
            return evt_notifier_destroy(static_cast<evt_notifier>(handle));
        case Kind::future:
            return evt_future_destroy(static_cast<evt_future>(handle));
        case Kind::bench:
            return evt_bench_destroy(static_cast<evt_bench>(handle));
        case Kind::trace:
            break;
    }
    return evt_trace_destroy(static_cast<evt_trace>(handle));
}

} // namespace test
