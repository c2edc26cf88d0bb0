// The rules at the top of the header, which hold for every function.
#include <cstring>
#include <set>
#include <thread>

#include "every_call.hpp"
#include "support/test.hpp"

using namespace test;

#define CHECK_REFUSED(call) CHECK_STATUS(call, EVT_ERROR_INVALID_ARGUMENT)

namespace {

struct WithOneOfEach : KeepsThread, OneOfEach {
    void check_is_refused(Kind kind, void* bad) const {
        CAPTURE(kind, bits_of(bad));
        check_every_call_refuses(kind, bad, *this, EVT_ERROR_INVALID_HANDLE);
        const bool destroy_accepts = bad == nullptr || is_invalid(bad);
        CHECK_STATUS(destroy(kind, bad), destroy_accepts ? EVT_OK : EVT_ERROR_INVALID_HANDLE);
    }
};

// A struct as a later version of the header might declare it.
template <class Struct>
struct Grown {
    Grown() { known.size = sizeof *this; }
    Struct known{};
    std::array<uint32_t, 4> tail{};
};

// A struct that has grown may still have the size of the release that added it.
template <class Struct>
constexpr size_t first_size = sizeof(Struct);
template <>
constexpr size_t first_size<evt_bench_options> = offsetof(evt_bench_options, margin);
template <>
constexpr size_t first_size<evt_bench_stats> = offsetof(evt_bench_stats, clock_mhz);
template <>
constexpr size_t first_size<evt_comparison> = offsetof(evt_comparison, baseline_mean_ms);
template <>
constexpr size_t first_size<evt_trace_options> = offsetof(evt_trace_options, flags);
template <>
constexpr size_t first_size<evt_trace_counts> = offsetof(evt_trace_counts, negative);

template <class Struct, class Call>
void check_bad_sizes_are_refused(Call call) {
    for (const size_t size :
         {size_t{0}, size_t{4}, first_size<Struct> - 1, size_t{4097}, size_t{UINT32_MAX}}) {
        CAPTURE(size);
        Struct value{};
        value.size = static_cast<uint32_t>(size);
        CHECK_REFUSED(call(&value));
        CHECK_ERROR_MENTIONS("size");
    }
}

template <class Struct, class Call>
void check_output_struct(Call call) {
    check_bad_sizes_are_refused<Struct>(call);
    CHECK_REFUSED(call(nullptr));
    Grown<Struct> grown;
    CHECK_OK(call(&grown.known));
    CHECK(grown.known.size == sizeof(Struct));
}

template <class Struct, class Call>
void check_input_struct(Call call) {
    check_bad_sizes_are_refused<Struct>(call);
    Grown<Struct> grown;
    CHECK_OK(call(&grown.known));
    grown.tail.back() = 1;
    CHECK_REFUSED(call(&grown.known));
    auto reserved = sized<Struct>();
    reserved.reserved = 1;
    CHECK_REFUSED(call(&reserved));
}

} // namespace

TEST_CASE("The version is the header's", "[rules]") {
    CHECK(evt_version() == (EVT_VERSION_MAJOR << 16 | EVT_VERSION_MINOR << 8 | EVT_VERSION_PATCH));
}

TEST_CASE("Every status has a name of its own", "[rules]") {
    std::set<std::string> names;
    for (evt_status status = 1; status <= EVT_ERROR_DRIVER; ++status) {
        const std::string name = evt_status_name(status);
        CHECK(name.starts_with("EVT_ERROR_"));
        CHECK(name != "EVT_ERROR_UNKNOWN");
        CHECK(names.insert(name).second);
    }
    CHECK(std::string(evt_status_name(EVT_OK)) == "EVT_OK");
    CHECK(std::string(evt_status_name(EVT_ERROR_NOT_RECORDED)) == "EVT_ERROR_NOT_RECORDED");
    CHECK(std::string(evt_status_name(EVT_ERROR_DRIVER)) == "EVT_ERROR_DRIVER");
    for (const evt_status unknown : {-1, 1000, INT32_MIN, INT32_MAX}) {
        CHECK(std::string(evt_status_name(unknown)) == "EVT_ERROR_UNKNOWN");
    }
}

TEST_CASE_METHOD(OnDevice, "The last error is per thread and outlasts successes", "[rules]") {
    const Event event = make_event(context);
    REQUIRE_STATUS(evt_synchronize(event), EVT_ERROR_NOT_RECORDED);
    const char* text = evt_last_error();
    const std::string copy = text;
    CHECK_ERROR_MENTIONS("record");
    CHECK(evt_last_driver_error() == 0);

    std::jthread([&] {
        EXPECT(std::strcmp(evt_last_error(), "") == 0 && evt_last_driver_error() == 0);
        CHECK_REFUSED(evt_stream_delay(stream, -1));
        CHECK_ERROR_MENTIONS("evt_stream_delay");
    }).join();
    CHECK_OK(evt_record(event, stream));
    CHECK_OK(evt_synchronize(event));
    CHECK(copy == text);
    CHECK(copy == evt_last_error());
}

TEST_CASE_METHOD(WithOneOfEach, "Garbage handles are refused", "[rules]") {
    int local = 0;
    for (const Kind kind : all_kinds) {
        const uintptr_t good = bits_of(handle(kind));
        for (const uintptr_t bits : {uintptr_t{1}, uintptr_t{2}, uintptr_t{0xdeadbeef},
                                     bits_of(&local), ~good, good >> 32, EVT_INVALID_HANDLE - 1}) {
            check_is_refused(kind, from_bits<void*>(bits));
        }
    }
}

TEST_CASE_METHOD(WithOneOfEach, "The handle a failure leaves can only be destroyed", "[rules]") {
    for (const Kind kind : all_kinds) check_is_refused(kind, from_bits<void*>(EVT_INVALID_HANDLE));
}

TEST_CASE_METHOD(WithOneOfEach, "NULL is refused where there is no default", "[rules]") {
    for (const Kind kind : {Kind::event, Kind::notifier, Kind::bench, Kind::trace, Kind::future}) {
        check_is_refused(kind, nullptr);
    }
    CHECK_OK(evt_context_destroy(nullptr));
    CHECK_OK(evt_stream_destroy(nullptr));
}

TEST_CASE_METHOD(WithOneOfEach, "A handle of another kind is refused and unharmed", "[rules]") {
    for (const Kind kind : all_kinds) {
        for (const Kind other : all_kinds) {
            if (other != kind) check_is_refused(kind, handle(other));
        }
    }
    CHECK(state_of(event) == EVT_STATE_COMPLETE);
    CHECK_FALSE(is_readable(notifier));
}

TEST_CASE_METHOD(WithOneOfEach, "A destroyed handle is refused when its slot is reused",
                 "[rules]") {
    std::array<void*, all_kinds.size()> stale{};
    {
        const OneOfEach doomed;
        for (size_t i = 0; i < stale.size(); ++i) stale.at(i) = doomed.handle(all_kinds.at(i));
    }
    for (size_t i = 0; i < stale.size(); ++i) check_is_refused(all_kinds.at(i), stale.at(i));
    const OneOfEach successors;
    for (size_t i = 0; i < stale.size(); ++i) check_is_refused(all_kinds.at(i), stale.at(i));
}

TEST_CASE_METHOD(OnDevice, "A handle's value does not come back", "[rules]") {
    evt_event first = make_event(context).reset();
    int repeats = 0;
    for (int i = 0; i < 70000; ++i) { // more than a 16-bit generation holds
        evt_event event = nullptr;
        if (evt_create(context, 0, &event) != EVT_OK || evt_destroy(event) != EVT_OK) FAIL(i);
        if (event == first) ++repeats;
    }
    CHECK(repeats == 0);
}

TEST_CASE_METHOD(WithOneOfEach, "NULL out-parameters and arrays are refused", "[rules]") {
    const std::array<uint8_t, EVT_IPC_HANDLE_SIZE> bytes{};
    evt_event one = event;
    evt_stream own = stream;
    evt_completion completion{};
    evt_zone zone{};
    uint64_t number = 0;
    size_t count = 0;
    CHECK_REFUSED(evt_device_count(backend(), nullptr));
    CHECK_REFUSED(evt_context_open(backend(), 0, nullptr));
    CHECK_REFUSED(evt_context_wrap(backend(), &count, nullptr));
    CHECK_REFUSED(evt_context_native(context, nullptr));
    CHECK_REFUSED(evt_stream_create(context, 0, 0, nullptr));
    CHECK_REFUSED(evt_stream_wrap(context, nullptr, nullptr));
    CHECK_REFUSED(evt_stream_native(stream, nullptr));
    CHECK_REFUSED(evt_stream_context(stream, nullptr));
    CHECK_REFUSED(evt_stream_query(stream, nullptr));
    CHECK_REFUSED(evt_stream_set_name(stream, nullptr));
    CHECK_REFUSED(evt_stream_wait_streams(nullptr, 1, &own, 1));
    CHECK_REFUSED(evt_stream_wait_streams(&own, 1, nullptr, 1));
    CHECK_REFUSED(evt_create(context, 0, nullptr));
    CHECK_REFUSED(evt_wrap(context, &count, 0, nullptr));
    CHECK_REFUSED(evt_native(event, nullptr));
    CHECK_REFUSED(evt_query(event, nullptr));
    CHECK_REFUSED(evt_synchronize_any(&one, 1, 0, nullptr));
    CHECK_REFUSED(evt_synchronize_any(nullptr, 1, 0, &count));
    CHECK_REFUSED(evt_synchronize_all(nullptr, 1, 0));
    CHECK_REFUSED(evt_elapsed_ms(event, event, nullptr));
    CHECK_REFUSED(evt_timestamp_ns(event, nullptr));
    CHECK_REFUSED(evt_ipc_export(event, nullptr));
    CHECK_REFUSED(evt_ipc_open(context, bytes.data(), nullptr));
    CHECK_REFUSED(evt_ipc_open(context, nullptr, &one));
    CHECK_REFUSED(evt_notifier_create(nullptr));
    CHECK_REFUSED(evt_notifier_fd(notifier, nullptr));
    CHECK_REFUSED(evt_notifier_drain(notifier, &completion, 1, nullptr));
    CHECK_REFUSED(evt_notifier_drain(notifier, nullptr, 1, &count));
    CHECK_REFUSED(evt_bench_create(stream, nullptr, nullptr));
    CHECK_REFUSED(evt_bench_next(bench, nullptr));
    CHECK_REFUSED(evt_bench_inspect_stream(bench, stream, nullptr));
    CHECK_REFUSED(evt_bench_side(bench, nullptr));
    CHECK_REFUSED(evt_bench_samples(bench, nullptr, 0, nullptr));
    CHECK_REFUSED(evt_bench_samples(bench, nullptr, 1, &count));
    CHECK_REFUSED(evt_trace_create(nullptr, nullptr));
    CHECK_REFUSED(evt_trace_begin(trace, stream, "name", nullptr));
    CHECK_REFUSED(evt_trace_begin(trace, stream, nullptr, &number));
    CHECK_REFUSED(evt_trace_summary(trace, nullptr, sizeof(evt_zone_stats), 0, nullptr));
    CHECK_REFUSED(evt_trace_summary(trace, nullptr, sizeof(evt_zone_stats), 1, &count));
    CHECK_REFUSED(evt_trace_read(trace, nullptr, &zone, sizeof zone, 1, &count));
    CHECK_REFUSED(evt_trace_read(trace, &number, nullptr, sizeof zone, 1, &count));
    CHECK_REFUSED(evt_trace_read(trace, &number, &zone, sizeof zone, 1, nullptr));
    CHECK_REFUSED(evt_trace_write(trace, nullptr, 0));
}

TEST_CASE_METHOD(WithOneOfEach, "Unknown flag bits are refused", "[rules]") {
    constexpr uint32_t event_flags =
        EVT_BLOCKING_SYNC | EVT_DISABLE_TIMING | EVT_INTERPROCESS | EVT_SPIN_SYNC;
    Stream new_stream;
    Event new_event;
    Bench new_bench;
    auto options = sized<evt_bench_options>();
    for (uint32_t bit = 1; bit != 0; bit <<= 1) {
        CAPTURE(bit);
        options.flags = bit;
        if ((bit & event_flags) == 0) {
            CHECK_REFUSED(evt_create(context, bit, new_event.out()));
            CHECK_ERROR_MENTIONS("flag");
            CHECK_REFUSED(evt_wrap(context, &options, bit, new_event.out()));
        }
        if (bit > EVT_STREAM_NON_BLOCKING) {
            CHECK_REFUSED(evt_stream_create(context, bit, 0, new_stream.out()));
        }
        if (bit > EVT_EXTERNAL) CHECK_REFUSED(evt_record_with_flags(event, stream, bit));
        if (bit > EVT_IF_RECORDED) CHECK_REFUSED(evt_stream_wait_event(stream, event, bit));
        if (bit > EVT_BENCH_WHOLE_CONTEXT) {
            CHECK_REFUSED(evt_bench_create(stream, &options, new_bench.out()));
        }
    }
    CHECK_REFUSED(evt_create(context, EVT_SPIN_SYNC | EVT_BLOCKING_SYNC, new_event.out()));
}

TEST_CASE_METHOD(WithOneOfEach, "Negative timeouts other than EVT_FOREVER are refused", "[rules]") {
    evt_event one = event;
    for (const int64_t timeout : {int64_t{-2}, INT64_MIN}) {
        size_t index = 0;
        CHECK_REFUSED(evt_synchronize_for(event, timeout));
        CHECK_ERROR_MENTIONS("timeout");
        CHECK_REFUSED(evt_synchronize_any(&one, 1, timeout, &index));
        CHECK(index == SIZE_MAX);
        CHECK_REFUSED(evt_synchronize_all(&one, 1, timeout));
        CHECK_REFUSED(evt_stream_synchronize_for(stream, timeout));
        CHECK_REFUSED(evt_trace_write(trace, "no such folder/trace.json", timeout));
    }
}

TEST_CASE_METHOD(WithOneOfEach, "A struct may be a later version's, but no smaller", "[rules]") {
    for (int32_t more = 1; more != 0;) REQUIRE_OK(evt_bench_next(bench, &more));
    check_output_struct<evt_backend_info>(
        [&](evt_backend_info* info) { return evt_backend_describe(backend(), info); });
    check_output_struct<evt_device_info>(
        [&](evt_device_info* info) { return evt_device_describe(backend(), 0, info); });
    check_output_struct<evt_device_info>(
        [&](evt_device_info* info) { return evt_context_info(context, info); });
    check_output_struct<evt_bench_stats>(
        [&](evt_bench_stats* stats) { return evt_bench_result(bench, stats); });
    check_output_struct<evt_trace_counts>(
        [&](evt_trace_counts* counts) { return evt_trace_count(trace, counts); });
    check_input_struct<evt_bench_options>([&](const evt_bench_options* options) {
        return evt_bench_create(stream, options, Bench().out());
    });
    check_input_struct<evt_trace_options>(
        [&](const evt_trace_options* options) { return evt_trace_create(options, Trace().out()); });
}

TEST_CASE_METHOD(OnDevice, "An array that is too long is refused before it is read", "[rules]") {
    const Event event = completed_event(stream);
    evt_event one = event;
    evt_stream own = stream;
    size_t index = 0;
    for (const size_t count : {size_t{EVT_MAX_ARRAY} + 1, SIZE_MAX}) {
        CHECK_STATUS(evt_synchronize_any(&one, count, 0, &index), EVT_ERROR_LIMIT);
        CHECK_ERROR_MENTIONS(std::to_string(EVT_MAX_ARRAY));
        CHECK_STATUS(evt_synchronize_all(&one, count, 0), EVT_ERROR_LIMIT);
        CHECK_STATUS(evt_stream_wait_streams(&own, count, &own, 1), EVT_ERROR_LIMIT);
        CHECK_STATUS(evt_stream_wait_streams(&own, 1, &own, count), EVT_ERROR_LIMIT);
    }
}

TEST_CASE("In C++ a handle compares directly with EVT_INVALID_HANDLE", "[rules]") {
    evt_event event = nullptr;
    CHECK((event != EVT_INVALID_HANDLE));
    CHECK_STATUS(evt_create(nullptr, UINT32_MAX, &event), EVT_ERROR_INVALID_ARGUMENT);
    CHECK((event == EVT_INVALID_HANDLE));
}
