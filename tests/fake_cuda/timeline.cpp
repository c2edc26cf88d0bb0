// When work runs. Nothing happens between calls: each call catches up with the clock.
#include <algorithm>
#include <ctime>

#include "driver.hpp"

namespace fake_cuda {
namespace {

constexpr std::size_t queue_capacity = 1021;

struct Effect {
    ContextPtr context;
    std::function<void(Context&)> apply;
    std::uint64_t launch_number;
};

struct Timeline {
    std::vector<StreamPtr> stalled; // streams with unscheduled work
    std::multimap<Nanoseconds, Effect> effects;
};

Timeline& timeline() {
    static auto* const instance = new Timeline;
    return *instance;
}

// A copy leaves the multiprocessors free.
bool others_run_at(const Stream& stream, Nanoseconds time) {
    return std::ranges::any_of(stream.context->root().busy_streams, [&](const StreamPtr& other) {
        return other.get() != &stream && other->free_at > time && !other->on_copy_engine;
    });
}

bool try_schedule(Stream& stream, Operation& operation) {
    Nanoseconds start = std::max(operation.earliest_start, stream.free_at);
    for (const OperationPtr& earlier : operation.after) start = std::max(start, earlier->end);
    if (start == unknown_time) return false;

    Work& work = operation.work;
    if (work.may_start) {
        if (start > driver().now || !work.may_start()) return false;
        start = driver().now; // never earlier than the store that allowed it
    }
    if (work.fills_device && others_run_at(stream, start)) work.duration *= 2;
    operation.end = start + host_duration(work.duration);
    stream.free_at = operation.end;
    if (work.on_schedule) work.on_schedule(operation.end);
    if (work.on_end) {
        timeline().effects.emplace(
            operation.end, Effect{stream.context, std::move(work.on_end), work.launch_number});
    }
    operation.work = {};
    operation.after.clear();
    return true;
}

bool schedule(Stream& stream) {
    const std::size_t before = stream.unscheduled.size();
    while (!stream.unscheduled.empty() && try_schedule(stream, *stream.unscheduled.front())) {
        stream.unscheduled.pop_front();
    }
    return stream.unscheduled.size() != before;
}

bool apply_due_effects() {
    auto& effects = timeline().effects;
    bool applied = false;
    while (!effects.empty() && effects.begin()->first <= driver().now) {
        driver().ending_at = effects.begin()->first;
        const Effect effect = std::move(effects.extract(effects.begin()).mapped());
        driver().ending_launch_number = effect.launch_number;
        if (health(*effect.context) == CUDA_SUCCESS) effect.apply(*effect.context);
        applied = true;
    }
    return applied;
}

const std::vector<StreamPtr>& busy_streams(Context& context) {
    auto& streams = context.root().busy_streams;
    std::erase_if(streams, [](const StreamPtr& stream) {
        stream->listed_busy = !is_done(stream->last);
        return !stream->listed_busy;
    });
    return streams;
}

bool has_room(Stream& stream) {
    auto& entries = stream.queue_entries;
    while (!entries.empty() && is_done(entries.front())) entries.pop_front();
    return entries.size() < queue_capacity;
}

} // namespace

void advance() {
    driver().now = host_now();
    auto& stalled = timeline().stalled;
    for (bool progress = true; progress;) {
        progress = apply_due_effects();
        for (const StreamPtr& stream : stalled) progress = schedule(*stream) || progress;
        std::erase_if(stalled, [](const StreamPtr& stream) { return stream->unscheduled.empty(); });
    }
}

bool is_done(const OperationPtr& operation) { return !operation || operation->end <= driver().now; }

std::vector<OperationPtr> work_ahead(const Stream& stream) {
    std::vector<OperationPtr> ahead;
    const auto follow = [&](const Stream& other) {
        if (!is_done(other.last)) ahead.push_back(other.last);
    };
    if (stream.is_legacy) {
        for (const StreamPtr& other : busy_streams(*stream.context)) {
            if (other->context == stream.context && other->is_blocking()) follow(*other);
        }
    } else {
        follow(stream);
        if (stream.is_blocking()) follow(*stream.context->legacy);
    }
    return ahead;
}

OperationPtr enqueue(const StreamPtr& stream, Work work, OperationPtr after) {
    auto operation = std::make_shared<Operation>();
    operation->earliest_start = driver().now + work.latency;
    if (stream->is_blocking()) operation->after = work_ahead(*stream);
    if (after) operation->after.push_back(std::move(after));
    if (work.takes_queue_entry) stream->queue_entries.push_back(operation);
    operation->work = std::move(work);

    if (!stream->listed_busy) {
        busy_streams(*stream->context); // drops the idle ones, so that the list stays short
        stream->context->root().busy_streams.push_back(stream);
        stream->listed_busy = true;
    }
    stream->last = operation;
    if (stream->unscheduled.empty()) {
        if (try_schedule(*stream, *operation)) return operation;
        timeline().stalled.push_back(stream);
    }
    stream->unscheduled.push_back(operation);
    return operation;
}

void abandon_work(Context& context) {
    const auto belongs = [&](const StreamPtr& stream) {
        return stream->context.get() == &context || &stream->context->root() == &context;
    };
    for (const StreamPtr& stream : timeline().stalled) {
        if (!belongs(stream)) continue;
        for (const OperationPtr& operation : stream->unscheduled) {
            *operation = Operation{};
            operation->end = driver().now; // other contexts' streams may be waiting for it
        }
        stream->unscheduled.clear();
    }
    std::erase_if(context.root().busy_streams, belongs);
}

CUresult block_until(Context& context, const std::function<bool()>& ready) {
    const Nanoseconds began = driver().now;
    while (health(context) == CUDA_SUCCESS && !ready()) {
        const timespec nap{0, std::min<Nanoseconds>((driver().now - began) / 16, 200'000)};
        driver().mutex.unlock();
        if (nap.tv_nsec > 2'000) nanosleep(&nap, nullptr);
        driver().mutex.lock();
        advance();
    }
    return health(context);
}

CUresult block_until_done(Context& context, const std::vector<OperationPtr>& operations) {
    return block_until(context,
                       [&] { return std::all_of(operations.begin(), operations.end(), is_done); });
}

std::vector<OperationPtr> all_work(Context& context) {
    std::vector<OperationPtr> queued;
    for (const StreamPtr& stream : busy_streams(context)) {
        if (!context.green_parent || stream->context.get() == &context) {
            queued.push_back(stream->last);
        }
    }
    return queued;
}

CUresult block_until_idle(Context& context) { return block_until_done(context, all_work(context)); }

CUresult block_until_room(Stream& stream) {
    ++stream.blocked_launchers;
    ++stream.context->root().blocked_launchers;
    const CUresult result = block_until(*stream.context, [&] { return has_room(stream); });
    --stream.context->root().blocked_launchers;
    --stream.blocked_launchers;
    return result;
}

CUresult block_until_idle_holding_lock(Context& context) {
    Context& root = context.root();
    ++root.lock_holders;
    const CUresult result = block_until_idle(root);
    --root.lock_holders;
    return result;
}

CUresult block_before_queueing(const Stream& stream) {
    const Context& root = stream.context->root();
    return block_until(*stream.context, [&] {
        const int launchers = stream.is_legacy ? root.blocked_launchers : stream.blocked_launchers;
        return root.lock_holders == 0 && launchers == 0;
    });
}

CUresult block_before_creating_or_destroying(Context& context) {
    const Context& root = context.root();
    return block_until(context, [&] { return root.lock_holders + root.blocked_launchers == 0; });
}

} // namespace fake_cuda
