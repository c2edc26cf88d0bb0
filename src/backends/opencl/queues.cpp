#include "backends/opencl/queues.hpp"

#include "backends/opencl/devices.hpp"
#include "backends/opencl/events.hpp"
#include "core/base/hash_table.hpp"
#include "core/base/list.hpp"
#include "core/base/mutex.hpp"
#include "core/process.hpp"

namespace gpuevent::opencl {
namespace {

// How long an idle queue is given to reach a marker.
constexpr int64_t kMoment = kMillisecond;
constexpr uint32_t kMostMoments = 16;
constexpr int64_t kMomentAtRelease = 200 * kMicrosecond;
// How long a marker that is known to be next may wait for one of the driver's threads.
constexpr int64_t kTurnPatience = 100 * kMillisecond;
constexpr size_t kSweepsPerCall = 8;

// It owns a reference to the queue and one to its context.
struct Queue : Allocated, Immovable, HashNode<Queue>, ListNode<Queue> {
    ~Queue() {
        marker = {};
        if (native == nullptr || has_shut_down()) return;
        driver.clReleaseCommandQueue(native);
        driver.clReleaseContext(context);
    }

    cl_command_queue native = nullptr;
    cl_context context = nullptr;
    uint64_t serial = 0; // 0 if it is borrowed
    bool tells_readiness = false;

    // Under the registry's mutex.
    size_t users = 1;
    uint32_t misses = 0; // fresh markers in a row that were not reached in time
    OwnedEvent marker;   // the last of those; once the queue is retired, the end of its work
};

struct Registry {
    Mutex mutex;
    HashTable<Queue> live;
    // A driver may make the last release of a queue wait for its work, so these wait here instead.
    List<Queue> retired;
    uint64_t last_serial = 0;
};

constinit PerProcess<Registry> registry;

uint64_t key_of(cl_command_queue queue) { return reinterpret_cast<uintptr_t>(queue); }

Queue& find_live(cl_command_queue native) {
    const Lock lock(registry->mutex);
    return *registry->live.find(key_of(native));
}

// Takes over a reference to `native`.
void fill(Queue& queue, cl_context context, cl_device_id device, cl_command_queue native) {
    driver.clRetainContext(context);
    queue.key = key_of(native);
    queue.native = native;
    queue.context = context;
    queue.tells_readiness = submits_only_when_ready(device);
}

// Releases those of the next `count` retired queues whose work is done.
void sweep(size_t count) {
    Registry& all = registry.get();
    const Lock lock(all.mutex);
    for (count = std::min(count, all.retired.size()); count > 0 && !all.retired.empty(); --count) {
        Queue* queue = all.retired.pop_front();
        if (!has_shut_down() && poll_event(queue->marker.get()) == kPending) {
            all.retired.push_back(*queue);
            continue;
        }
        const Unlock unlock(all.mutex);
        delete queue;
    }
}

void retire(Owned<Queue> queue) {
    OwnedEvent end;
    if (queue->serial == 0 || mark_queue(queue->native, end) != EVT_OK) return;
    const bool busy = queue->tells_readiness ? is_queued(end.get())
                                             : await_event(end.get(), kMomentAtRelease) == kPending;
    if (!busy) return;
    queue->marker = std::move(end);
    const Lock lock(registry->mutex);
    registry->retired.push_back(*queue.release());
}

// A driver that is slow even when idle must be seen idle in the end, and a busy queue must not make
// each query slow. So the patience goes 1, 2, 1, 4, 1, 2, 1, 8...
int64_t patience_after(uint32_t misses) {
    const uint32_t attempt = misses + 1;
    return kMoment * std::clamp(attempt & -attempt, 1U, kMostMoments);
}

Status await_turn(const Queue& queue, cl_event marker, int64_t patience_ns) {
    const Status status = await_event(marker, queue.tells_readiness ? kMoment : patience_ns);
    if (status != kPending || !queue.tells_readiness || is_queued(marker)) return status;
    const Status later = await_event(marker, kTurnPatience);
    return later == kPending ? EVT_OK : later;
}

Status collect_work(cl_context context, Vector<cl_command_queue>& queues,
                    Vector<OwnedEvent>& ends) {
    Registry& all = registry.get();
    const Lock lock(all.mutex);
    const auto is_wanted = [&](const Queue& queue) {
        return context == nullptr || queue.context == context;
    };
    Status status = EVT_OK;
    all.live.for_each([&](Queue& queue) {
        if (status != EVT_OK || !is_wanted(queue)) return;
        status = queues.push_back(queue.native);
        if (status == EVT_OK) ++queue.users;
    });
    EVT_TRY(status);
    for (const Queue* queue = all.retired.front(); queue != nullptr; queue = queue->list_next) {
        if (!is_wanted(*queue)) continue;
        EVT_TRY(check_running());
        EVT_TRY(EVT_OPENCL(clRetainEvent, queue->marker.get()));
        OwnedEvent end;
        *end.out() = queue->marker.get();
        EVT_TRY(ends.push_back(std::move(end)));
    }
    return EVT_OK;
}

} // namespace

Status create_queue(cl_context context, cl_device_id device, cl_command_queue& queue) {
    EVT_TRY(check_running());
    sweep(kSweepsPerCall);
    Owned<Queue> made(new Queue);
    if (!made) return fail_out_of_memory();
    cl_int error = CL_SUCCESS;
    queue = driver.clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &error);
    EVT_TRY(check(error, "clCreateCommandQueue"));
    fill(*made, context, device, queue);
    const Lock lock(registry->mutex);
    made->serial = ++registry->last_serial;
    registry->live.insert(*made.release());
    return EVT_OK;
}

Status borrow_queue(cl_context context, cl_device_id device, cl_command_queue queue) {
    Owned<Queue> made(new Queue);
    if (!made) return fail_out_of_memory();
    EVT_TRY(EVT_OPENCL(clRetainCommandQueue, queue));
    fill(*made, context, device, queue);
    const Lock lock(registry->mutex);
    if (Queue* known = registry->live.find(made->key)) {
        ++known->users;
    } else {
        registry->live.insert(*made.release());
    }
    return EVT_OK;
}

void drop_queue(cl_command_queue queue) {
    Queue& known = find_live(queue);
    {
        const Lock lock(registry->mutex);
        if (--known.users > 0) return;
        registry->live.remove(known);
    }
    retire(Owned<Queue>(&known));
    sweep(kSweepsPerCall);
}

// Our own have a serial, since the next queue often gets the address of the last.
uint64_t id_of_queue(cl_command_queue queue) {
    const Queue& known = find_live(queue);
    return known.serial != 0 ? known.serial : known.key;
}

// OpenCL cannot say whether a queue is idle, only whether it reaches a marker.
Status query_queue(cl_command_queue queue) {
    Queue& known = find_live(queue);
    OwnedEvent marker;
    uint32_t misses = 0;
    {
        const Lock lock(registry->mutex);
        marker = std::move(known.marker);
        misses = known.misses;
    }
    // The last marker comes first, so that they do not pile up on a queue that is stuck.
    Status status = marker ? await_turn(known, marker.get(), kMoment) : EVT_OK;
    if (status == EVT_OK) {
        marker = {};
        status = mark_queue(queue, marker);
        if (status == EVT_OK) status = await_turn(known, marker.get(), patience_after(misses++));
    }
    const Lock lock(registry->mutex);
    known.misses = status == kPending ? misses : 0;
    if (status == kPending) known.marker = std::move(marker);
    return status;
}

Status drain_queues(cl_context context) {
    Vector<cl_command_queue> queues;
    Vector<OwnedEvent> ends;
    // One queue's failure does not keep the others from being drained.
    Status outcome = collect_work(context, queues, ends);
    for (cl_command_queue queue : queues) {
        OwnedEvent end;
        Status status = mark_queue(queue, end);
        if (status == EVT_OK) status = ends.push_back(std::move(end));
        if (status != EVT_OK) outcome = status;
        drop_queue(queue);
    }
    for (const OwnedEvent& end : ends) {
        if (const Status status = await_event(end.get(), EVT_FOREVER); status != EVT_OK) {
            outcome = status;
        }
    }
    ends.clear();
    // A sweep can note a failure of its own, which must not stand in for this call's.
    if (outcome == EVT_OK) sweep(SIZE_MAX);
    return outcome;
}

} // namespace gpuevent::opencl
