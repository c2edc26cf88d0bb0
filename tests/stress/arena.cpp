#include "arena.hpp"

#include <unistd.h>

#include <algorithm>

#include "support/target.hpp"

// Any handle may have been destroyed a moment ago; other failures must be listed.
#define TRY(call, ...) succeeded(call, {__VA_ARGS__}, TEST_HERE(#call))

namespace test {
namespace {

constexpr int64_t work_length = 30 * us;
constexpr int lane_shift = 60; // a tag is a lane and a mark
constexpr evt_status unrecorded = EVT_ERROR_NOT_RECORDED;

bool succeeded(evt_status status, std::initializer_list<evt_status> allowed, const Where& where) {
    if (status != EVT_OK && status != EVT_ERROR_INVALID_HANDLE &&
        std::count(allowed.begin(), allowed.end(), status) == 0) {
        check_status(status, EVT_OK, where, false);
    }
    return status == EVT_OK;
}

} // namespace

const std::vector<Arena::Move>& Arena::moves() {
#define MOVE(weight, name) \
    Move { weight, #name, &Arena::name }
    static const std::vector all{
        MOVE(100, record_lane),     MOVE(300, query_lane),      MOVE(40, wait_for_lane),
        MOVE(20, wait_for_lanes),   MOVE(60, watch_lane),       MOVE(60, replace_event),
        MOVE(12, replace_stream),   MOVE(12, replace_context),  MOVE(5, replace_observer),
        MOVE(200, use_loose_event), MOVE(30, use_loose_stream), MOVE(40, use_notifier),
        MOVE(30, use_trace),        MOVE(10, use_bench),        MOVE(20, use_future),
    };
#undef MOVE
    return all;
}

Arena::Arena() {
    for (Stream& stream : lasting_streams_) stream = make_stream(lasting_context_);
    for (auto& context : contexts_) context.replace(open_context().release());
    if (!on_cuda()) return;
    kernels_.emplace(cuda::native(lasting_context_));
    for (Lane& lane : lanes_) {
        for (size_t i = 0; i < stream_count; ++i) {
            lane.word_by_stream.emplace_back(cuda::native(lasting_context_));
        }
    }
}

uint64_t Arena::queue_work(Lane& lane, size_t stream) {
    if (kernels_) {
        kernels_->store_after(cuda::native(lasting_streams_.at(stream)), work_length,
                              lane.word_by_stream[stream], static_cast<uint32_t>(++lane.serial));
        return lane.serial;
    }
    const int64_t soonest_end = now_ns() + work_length - (work_length / 50);
    CHECK_OK(evt_stream_delay(lasting_streams_.at(stream), work_length));
    return static_cast<uint64_t>(soonest_end);
}

void Arena::check_reached(const Lane& lane, uint64_t mark, const char* how) {
    uint64_t reached = kernels_ ? 0 : static_cast<uint64_t>(now_ns());
    for (const cuda::Word& word : lane.word_by_stream) {
        reached = std::max<uint64_t>(reached, word.load());
    }
    completions_checked_.fetch_add(1, std::memory_order_relaxed);
    if (reached >= mark) return;
    report(false, "at " + std::to_string(reached) + " of " + std::to_string(mark) + ", by " + how,
           TEST_HERE("an event is complete only after its work"), false);
}

evt_event Arena::any_event(Random& random) {
    return random.one_in(2) ? random.element_of(lanes_).event : random.element_of(loose_events_);
}

void Arena::wait_by_future(Lane& lane, evt_stream stream, uint64_t mark, Random& random) {
    evt_future future = nullptr;
    if (!(random.one_in(4) ? TRY(evt_future_of_context(lasting_context_, patience, &future))
                           : TRY(evt_future_of_stream(stream, patience, &future)))) {
        return;
    }
    int32_t done = 0;
    size_t index = 0;
    while (done == 0 && TRY(evt_future_synchronize(future, 20 * us, &done, &index))) {
    }
    if (done != 0) check_reached(lane, mark, "future");
    CHECK_OK(evt_future_destroy(future));
}

void Arena::record_lane(Random& random) {
    Lane& lane = random.element_of(lanes_);
    const size_t index = random.below(stream_count);
    evt_stream stream = lasting_streams_.at(index);
    if (const std::unique_lock lock(lane.recording, std::try_to_lock); lock) {
        const uint64_t mark = queue_work(lane, index);
        if (!on_host() && random.one_in(2)) stream = wrapped_streams_.at(index);
        if (random.one_in(16) ? TRY(evt_record_context(lane.event, lasting_context_))
                              : TRY(evt_record(lane.event, stream))) {
            lane.latest_mark = mark;
        }
        if (random.one_in(8)) wait_by_future(lane, stream, mark, random);
    }
    // Behind a long queue, nothing would ever read as complete.
    if (random.one_in(4)) TRY(evt_stream_synchronize_for(stream, patience));
}

// These read the mark before the handle, so whatever record they meet is that one or a later one.

void Arena::query_lane(Random& random) {
    const Lane& lane = random.element_of(lanes_);
    const uint64_t mark = lane.latest_mark;
    int32_t state = 0;
    if (TRY(evt_query(lane.event, &state)) && state == EVT_STATE_COMPLETE) {
        check_reached(lane, mark, "query");
    }
}

void Arena::wait_for_lane(Random& random) {
    const Lane& lane = random.element_of(lanes_);
    const uint64_t mark = lane.latest_mark;
    if (random.one_in(2)
            ? TRY(evt_synchronize(lane.event), unrecorded)
            : TRY(evt_synchronize_for(lane.event, 10 * us), unrecorded, EVT_ERROR_TIMEOUT)) {
        check_reached(lane, mark, "synchronize");
    }
}

void Arena::wait_for_lanes(Random& random) {
    const std::array lanes{&random.element_of(lanes_), &random.element_of(lanes_)};
    const std::array marks{lanes[0]->latest_mark.load(), lanes[1]->latest_mark.load()};
    const std::array<evt_event, 3> events{lanes[0]->event, lanes[1]->event, any_event(random)};
    size_t index = 0;
    if (TRY(evt_synchronize_any(events.data(), 2, patience, &index), unrecorded)) {
        check_reached(*lanes.at(index), marks.at(index), "any");
    }
    TRY(evt_synchronize_all(events.data(), events.size(), patience), unrecorded);
}

void Arena::watch_lane(Random& random) {
    const size_t index = random.below(lanes_.size());
    const uint64_t tag = index << lane_shift | lanes_.at(index).latest_mark;
    if (TRY(evt_notifier_watch(lasting_notifier_, lanes_.at(index).event, tag), unrecorded)) {
        ++undrained_;
    }
    drain_lasting_notifier();
}

void Arena::drain_lasting_notifier() {
    std::array<evt_completion, 8> taken{};
    size_t count = 0;
    CHECK_OK(evt_notifier_drain(lasting_notifier_, taken.data(), taken.size(), &count));
    undrained_ -= static_cast<int64_t>(count);
    for (size_t i = 0; i < count; ++i) {
        const uint64_t lane = taken.at(i).tag >> lane_shift;
        CHECK_OK(taken.at(i).status);
        check_reached(lanes_.at(lane), taken.at(i).tag - (lane << lane_shift), "watch");
    }
}

void Arena::check_watches_complete() {
    CHECK_OK(evt_context_synchronize(lasting_context_));
    while (undrained_ > 0 && is_readable(lasting_notifier_, patience)) drain_lasting_notifier();
    EXPECT(undrained_ == 0);
    EXPECT(!is_readable(lasting_notifier_, 5 * ms));
}

void Arena::replace_event(Random& random) {
    auto& slot =
        random.one_in(3) ? random.element_of(lanes_).event : random.element_of(loose_events_);
    if (random.one_in(8)) return slot.destroy();
    evt_context context = random.one_in(3) ? evt_context{} : random.element_of(contexts_);
    evt_event made = nullptr;
    TRY(evt_create(context, random.among({0U, 0U, 1U, 2U}), &made));
    slot.replace(made);
}

void Arena::replace_stream(Random& random) {
    evt_stream made = nullptr;
    if (random.one_in(8)) return random.element_of(loose_streams_).destroy();
    if (on_host() || random.one_in(2)) {
        TRY(evt_stream_create(random.element_of(contexts_), random.among({0U, 1U}), loose_priority,
                              &made));
        return random.element_of(loose_streams_).replace(made);
    }
    const size_t index = random.below(stream_count);
    void* native = nullptr;
    CHECK_OK(evt_stream_native(lasting_streams_.at(index), &native));
    TRY(evt_stream_wrap(random.element_of(contexts_), native, &made));
    wrapped_streams_.at(index).replace(made);
}

void Arena::replace_context(Random& random) {
    evt_context context = random.element_of(contexts_);
    if (random.one_in(8)) TRY(evt_context_synchronize(context));
    if (random.one_in(4)) TRY(evt_context_set_default(random.one_in(2) ? context : nullptr));
    if (random.one_in(8)) return random.element_of(contexts_).destroy();
    if (!TRY(evt_stream_context(random.element_of(loose_streams_), &context))) {
        CHECK_OK(evt_context_open(backend(), 0, &context));
    }
    random.element_of(contexts_).replace(context);
}

void Arena::replace_observer(Random& random) {
    if (random.one_in(3)) return notifier_.replace(make_notifier().release());
    if (random.one_in(2)) {
        auto options = sized<evt_trace_options>();
        options.history_zones = options.in_flight_zones = 8;
        options.flags = random.one_in(2) ? EVT_TRACE_SURVIVE_FAULTS : 0;
        return trace_.replace(make_trace(&options).release());
    }
    // A gate would hold the other threads' waits until the watchdog opened it.
    auto options = sized<evt_bench_options>();
    options.flags = random.one_in(50) ? 0 : EVT_BENCH_NO_GATE;
    if (random.one_in(2)) options.flags |= EVT_BENCH_COMPARE;
    options.warmup_runs = 1;
    evt_bench made = nullptr;
    TRY(evt_bench_create(random.element_of(loose_streams_), &options, &made));
    bench_.replace(made);
}

void Arena::use_loose_event(Random& random) {
    evt_event event = random.element_of(loose_events_);
    int32_t state = 0;
    double elapsed = 0;
    int64_t timestamp = 0;
    void* native = nullptr;
    TRY(evt_record(event, random.one_in(4) ? evt_stream{} : random.element_of(loose_streams_)));
    TRY(evt_query(random.element_of(loose_events_), &state));
    TRY(evt_elapsed_ms(event, any_event(random), &elapsed), unrecorded, EVT_ERROR_NOT_READY,
        EVT_ERROR_TIMING_DISABLED);
    if (random.one_in(8)) {
        TRY(evt_timestamp_ns(any_event(random), &timestamp), unrecorded, EVT_ERROR_NOT_READY,
            EVT_ERROR_TIMING_DISABLED);
    }
    if (random.one_in(16) && !on_host()) TRY(evt_native(event, &native), unrecorded);
}

void Arena::use_loose_stream(Random& random) {
    evt_stream stream = random.element_of(loose_streams_);
    evt_stream source = random.element_of(lasting_streams_);
    int32_t idle = 0;
    TRY(evt_stream_set_name(stream, random.among({"one name", "another"})));
    TRY(evt_stream_wait_event(stream, any_event(random), EVT_IF_RECORDED));
    TRY(evt_stream_wait_streams(&stream, 1, &source, 1));
    TRY(evt_stream_delay(stream, 1 * us));
    TRY(evt_stream_query(stream, &idle));
    TRY(evt_stream_synchronize_for(stream, patience));
}

void Arena::use_future(Random& random) {
    const std::array<evt_event, 2> events{any_event(random), any_event(random)};
    evt_future made = nullptr;
    const auto make = random.one_in(2) ? evt_future_of_any : evt_future_of_all;
    if (TRY(make(events.data(), events.size(), patience, &made), unrecorded)) future_.replace(made);
    int32_t done = 0;
    size_t index = 0;
    TRY(evt_notifier_watch_future(notifier_, future_, random.below(4)));
    TRY(evt_future_synchronize(future_, random.among({int64_t{0}, ms}), &done, &index));
    if (random.one_in(4)) future_.destroy();
    if (!random.one_in(8)) return;
    TRY(evt_notifier_watch_context(notifier_, random.element_of(contexts_), random.below(4)));
    TRY(evt_context_synchronize_for(random.element_of(contexts_), patience));
}

void Arena::use_notifier(Random& random) {
    std::array<evt_completion, 4> taken{};
    size_t count = 0;
    TRY(evt_notifier_watch(notifier_, any_event(random), random.below(4)), unrecorded);
    TRY(evt_notifier_watch_stream(notifier_, random.element_of(loose_streams_), random.below(4)));
    TRY(evt_notifier_cancel(notifier_, random.below(4)));
    TRY(evt_notifier_drain(notifier_, taken.data(), taken.size(), &count));
    for (size_t i = 0; i < count; ++i) {
        if (taken.at(i).status != EVT_ERROR_CANCELLED) CHECK_OK(taken.at(i).status);
    }
}

void Arena::use_trace(Random& random) {
    evt_trace trace = trace_;
    uint64_t zone = 0;
    uint64_t cursor = 0;
    evt_zone finished{};
    evt_zone_stats row{};
    size_t count = 0;
    const bool begun = TRY(evt_trace_begin_tagged(trace, random.element_of(loose_streams_),
                                                  random.among({"a", "b", "c"}), 7, 0, &zone));
    if (random.one_in(8)) TRY(evt_trace_set_enabled(trace, random.one_in(4) ? 0 : 1));
    (void)evt_trace_wants_zone(trace, random.element_of(loose_streams_));
    if (random.one_in(8)) TRY(evt_trace_reset(trace));
    if (random.one_in(4)) TRY(evt_trace_unfinished(trace, &finished, sizeof finished, 1, &count));
    TRY(evt_trace_read(trace, &cursor, &finished, sizeof finished, 1, &count));
    if (begun && !random.one_in(4)) TRY(evt_trace_end(trace, zone), EVT_ERROR_CANCELLED);
    TRY(evt_trace_summary(trace, &row, sizeof row, 1, &count));
    if (!random.one_in(8)) return;
    char report[64];
    TRY(evt_trace_report(trace, report, sizeof report, &count));
    Trace attached;
    if (!TRY(evt_trace_attach(getpid(), 0, attached.out()), EVT_ERROR_NOT_RECORDED)) return;
    auto info = sized<evt_trace_info>();
    const double bound = 1;
    CHECK_OK(evt_trace_describe(attached, &info));
    CHECK_OK(evt_trace_report(attached, report, sizeof report, &count));
    CHECK_OK(evt_trace_histogram(attached, "a", &bound, 1, &cursor));
    CHECK_OK(evt_trace_unfinished(attached, &finished, sizeof finished, 1, &count));
}

void Arena::use_bench(Random& random) {
    int32_t more = 0;
    int32_t side = 0;
    auto stats = sized<evt_bench_stats>();
    auto comparison = sized<evt_comparison>();
    TRY(evt_bench_next(bench_, &more), EVT_ERROR_CANCELLED);
    TRY(evt_bench_side(bench_, &side));
    TRY(evt_bench_inspect_stream(bench_, random.element_of(loose_streams_), &more));
    TRY(evt_bench_result(bench_, &stats), EVT_ERROR_NOT_READY);
    TRY(evt_bench_comparison(bench_, &comparison), EVT_ERROR_NOT_READY, EVT_ERROR_INVALID_ARGUMENT);
}

} // namespace test
