// A simple model of the library's objects, which predicts the status of every call.
#pragma once

#include <gpuevent/gpuevent.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "random.hpp"
#include "support/handles.hpp"

// Makes the call, compares its status with what was predicted, and says whether it succeeded.
#define CALL(call) m.judge(call, #call)
// For a function that returns no status.
#define ASK(call, expected) m.judge((call) == (expected) ? EVT_OK : -1, #call)

namespace test::model {

// A device of a backend, with native objects that outlive whatever wraps them.
struct Place {
    evt_backend backend = 0;
    int32_t device = 0;
    int32_t device_count = 0;
    Context context;
    Stream stream;
    Event event;
    void* native_context = nullptr;
    void* native_stream = nullptr;
    void* native_event = nullptr;

    [[nodiscard]] bool is_host() const { return backend == EVT_BACKEND_HOST; }
    [[nodiscard]] bool is_cuda() const { return backend == EVT_BACKEND_CUDA; }
};

struct ContextState {
    const Place* place;
};

struct StreamState {
    const Place* place;
    bool wrapped = false;
};

struct EventState {
    const Place* place; // null until an event made without a context is first used
    uint32_t flags = 0;
    bool wrapped = false;
    bool shared = false;
    bool recorded = false;
    bool seen_complete = false;

    [[nodiscard]] bool can_be_waited_for() const { return recorded || shared; }
};

struct FutureState {
    bool may_time_out = false;
    bool may_be_cancelled = false; // by the end of a wrapped event
    size_t events_of_any = 0;
};

struct NotifierState {
    std::map<uint64_t, bool> may_be_cancelled; // by tag, for each undrained watch
};

struct BenchState {
    evt_stream wrapped_stream = nullptr;
    bool manual = false;
    bool compares = false;
    bool failed = false;
    bool awaits_start = false;
    uint32_t samples_wanted = 0;
    uint32_t nexts = 0;          // each but the first ends a run
    uint32_t candidate_runs = 0; // that have ended
    int32_t side = 0;

    // The first round is the warm-up.
    [[nodiscard]] uint32_t rounds() const {
        const uint32_t ended = nexts == 0 ? 0 : (nexts - 1) / (compares ? 2 : 1);
        return ended == 0 ? 0 : std::min(ended - 1, samples_wanted);
    }
    [[nodiscard]] uint32_t samples() const {
        if (!compares) return rounds();
        return candidate_runs == 0 ? 0 : std::min(candidate_runs - 1, samples_wanted);
    }
};

struct TraceState {
    size_t room = 0;
    uint64_t begun = 0;
    uint64_t cursor = 0;
    std::deque<std::pair<uint64_t, evt_stream>> open; // each with its stream, if that is wrapped
    uint64_t last_evicted = 0;
    uint64_t last_ended = 0;
};

// An argument. `state` is null if the handle is bad.
template <class Handle, class State>
struct Pick {
    Handle handle;
    State* state;

    operator Handle() const { return handle; }
    State* operator->() const { return state; }
    [[nodiscard]] bool good() const { return state != nullptr; }
};

template <class Handle, class State>
struct Pool {
    size_t capacity;
    evt_status (*destroy)(Handle);
    const char* destroy_name;
    std::vector<std::pair<Handle, State>> live{};
};

class Model {
public:
    explicit Model(uint64_t seed);
    Model(const Model&) = delete;
    Model& operator=(const Model&) = delete;
    ~Model();

    // Predictions for the next call. It must give one of the failures that apply, if any does.
    void fails_if(bool applies, evt_status status) {
        if (applies) certain_ |= 1U << status;
    }
    void may_fail_if(bool applies, evt_status status) {
        if (applies) possible_ |= 1U << status;
    }
    bool judge(evt_status status, const char* call);
    void verify(bool holds, const char* claim);

    // Each draws an argument, now and then a bad one, and predicts what a bad one gives.
    Pick<evt_context, ContextState> context() { return pick(contexts, &default_context_); }
    Pick<evt_stream, StreamState> stream() { return pick(streams, &default_stream_); }
    Pick<evt_event, EventState> event() { return pick(events); }
    Pick<evt_future, FutureState> future() { return pick(futures); }
    Pick<evt_notifier, NotifierState> notifier() { return pick(notifiers); }
    Pick<evt_bench, BenchState> bench() { return pick(benches); }
    Pick<evt_trace, TraceState> trace() { return pick(traces); }
    bool spoil(evt_status status = EVT_ERROR_INVALID_ARGUMENT);
    evt_backend backend_of(const Place& place);
    uint32_t flags(uint32_t good);
    int64_t timeout();
    const char* name();

    template <class Value>
    Value* out(Value& value) {
        return spoil() ? nullptr : &value;
    }

    template <class Struct>
    Struct* with_size(Struct& value) {
        value.size = spoil() ? random.among({0U, 3U, 4097U, UINT32_MAX}) : sizeof value;
        return &value;
    }

    template <class Handle, class State>
    void add(Pool<Handle, State>& pool, Handle handle, State state) {
        if (pool.live.size() == pool.capacity) destroy(pool, random.below(pool.capacity));
        pool.live.emplace_back(handle, std::move(state));
    }

    template <class Handle, class State>
    void destroy_some(Pool<Handle, State>& pool) {
        if (!pool.live.empty() && !random.one_in(4)) {
            return destroy(pool, random.below(pool.live.size()));
        }
        const auto bad = static_cast<Handle>(random.one_in(8) ? nullptr : bad_handle(&pool));
        fails_if(bad != nullptr && !is_invalid(bad), EVT_ERROR_INVALID_HANDLE);
        judge(pool.destroy(bad), pool.destroy_name);
    }

    [[nodiscard]] const Place& default_place() const { return places.front(); }
    [[nodiscard]] bool is_destroyed(evt_stream stream) const;
    [[nodiscard]] std::set<std::string> functions_called() const;
    [[nodiscard]] std::string status_counts() const;

    Random random;
    uint64_t calls = 0;
    evt_status last_status = EVT_OK;
    int failures = 0;
    uint64_t last_tag = 0;
    std::string trace_path;
    std::deque<Place> places;
    Pool<evt_context, ContextState> contexts{4, evt_context_destroy, "evt_context_destroy"};
    Pool<evt_stream, StreamState> streams{6, evt_stream_destroy, "evt_stream_destroy"};
    Pool<evt_event, EventState> events{12, evt_destroy, "evt_destroy"};
    Pool<evt_future, FutureState> futures{4, evt_future_destroy, "evt_future_destroy"};
    Pool<evt_notifier, NotifierState> notifiers{3, evt_notifier_destroy, "evt_notifier_destroy"};
    Pool<evt_bench, BenchState> benches{2, evt_bench_destroy, "evt_bench_destroy"};
    Pool<evt_trace, TraceState> traces{2, evt_trace_destroy, "evt_trace_destroy"};

private:
    void add_place(evt_backend backend, int32_t device);
    void* bad_handle(const void* right_pool);
    void fail(const std::string& what);

    template <class Handle, class State>
    Pick<Handle, State> pick(Pool<Handle, State>& pool, State* if_null = nullptr) {
        const bool null = random.one_in(if_null != nullptr ? 6 : 100);
        if (null && if_null != nullptr) return {nullptr, if_null};
        if (!null && !pool.live.empty() && !random.one_in(12)) {
            auto& [handle, state] = random.element_of(pool.live);
            return {handle, &state};
        }
        fails_if(true, EVT_ERROR_INVALID_HANDLE);
        return {static_cast<Handle>(null ? nullptr : bad_handle(&pool)), nullptr};
    }

    template <class Handle, class State>
    void destroy(Pool<Handle, State>& pool, size_t index) {
        judge(pool.destroy(pool.live[index].first), pool.destroy_name);
        random.element_of(stale_) = pool.live[index].first;
        pool.live.erase(pool.live.begin() + static_cast<ptrdiff_t>(index));
    }

    ContextState default_context_{};
    StreamState default_stream_{};
    uint32_t certain_ = 0;
    uint32_t possible_ = 0;
    std::array<void*, 16> stale_{};
    std::array<std::pair<const char*, evt_status>, 12> recent_{};
    std::array<uint64_t, 32> count_by_status_{};
    std::set<const char*> seen_;
};

// The name of the function that a call or a declaration is of.
std::string function_in(std::string_view text);

struct Step {
    size_t weight;
    void (*run)(Model&);
};

std::vector<Step> ordering_steps();  // contexts, streams, events
std::vector<Step> observing_steps(); // futures, notifiers, benches, traces

} // namespace test::model
