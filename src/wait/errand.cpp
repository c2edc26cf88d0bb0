#include "wait/errand.hpp"

#include <sched.h>

#include "base/worker.hpp"
#include "events/record.hpp"

namespace gpuevent {
namespace {

// Far longer than the calls take when nothing is in their way.
constexpr int64_t kUsualLength = 400 * kMicrosecond;
constexpr int64_t kLongestSpin = 2 * kMillisecond;
constexpr int64_t kIdleLife = 250 * kMillisecond;

// A thread that runs one errand after another, and ends when none comes.
struct Runner : Allocated, ListNode<Runner> {
    void run();

    // Under the runners' mutex.
    Ref<Errand> errand;
    bool has_thread = false;
    Worker worker;
};

struct Runners {
    Mutex mutex;
    List<Runner> idle; // the last one has worked most recently
    List<Runner> busy;
};

constinit PerProcess<Runners> runners;

void Runner::run() {
    Runners& all = runners.get();
    const Lock lock(all.mutex);
    for (int64_t idle_until = now_ns() + kIdleLife;
         errand || (now_ns() < idle_until && !worker.stopping());) {
        if (!errand) {
            const Unlock unlock(all.mutex);
            worker.sleep_until(idle_until);
            continue;
        }
        {
            const Unlock unlock(all.mutex);
            errand->perform();
        }
        // Idle before it answers, so that the caller's next errand finds this thread free.
        all.busy.remove(*this);
        all.idle.push_back(*this);
        std::exchange(errand, {})->answer();
        idle_until = now_ns() + kIdleLife;
    }
    has_thread = false;
}

// Sets `held_up` instead if an earlier errand is stuck on the same call.
Status hand_to_runner(const Ref<Errand>& errand, bool& held_up) {
    Runners& all = runners.get();
    const Lock lock(all.mutex);
    for (Runner* runner = all.busy.front(); runner != nullptr; runner = runner->list_next) {
        held_up = runner->errand->holds_up(*errand);
        if (held_up) return EVT_OK;
    }
    Runner* runner = all.idle.empty() ? new Runner : all.idle.pop_back();
    if (runner == nullptr) return fail_out_of_memory();
    if (!runner->has_thread) {
        runner->worker.stop();
        if (const Status status = runner->worker.start("gpuevent-errand", *runner);
            status != EVT_OK) {
            delete runner;
            return status;
        }
        runner->has_thread = true;
    }
    runner->errand = errand;
    all.busy.push_back(*runner);
    runner->worker.wake();
    return EVT_OK;
}

} // namespace

Status Errand::send(Task task, Handle stream, Context& context, Ref<Errand>& errand) {
    Ref<Errand> made(new Errand(task));
    if (!made) return fail_out_of_memory();
    EVT_TRY(made->stream_.open(stream, &context));
    bool held_up = false;
    if (hand_to_runner(made, held_up) != EVT_OK) {
        // With no thread to be had, as at exit, a wait that may overrun is better than none.
        made->perform();
        made->answer();
    }
    if (held_up) return EVT_OK;
    // The time that the runner waits for a CPU is not counted: an idle stream must not time out.
    const int64_t spin_until = now_ns() + kLongestSpin;
    while (!made->is_answered() && !made->is_overdue()) {
        now_ns() < spin_until ? static_cast<void>(sched_yield()) : nap(kUsualLength / 4);
    }
    errand = std::move(made);
    return EVT_OK;
}

bool Errand::is_overdue() const { return now_ns() >= overdue_at_.load(); }

bool Errand::holds_up(const Errand& later) const {
    return task_ == later.task_ && stream_.context == later.stream_.context &&
           stream_.native == later.stream_.native && is_overdue();
}

Status Errand::ask_driver() {
    const Status status = stream_.context->query_stream(stream_.native);
    if (status == kCapturing) return fail_stream_capturing();
    if (status != kPending || task_ == Task::kQuery) return status;
    EVT_TRY(mark_stream(stream_, EVT_DISABLE_TIMING, marker_));
    return kPending;
}

void Errand::perform() {
    overdue_at_.store(now_ns() + kUsualLength);
    status_ = ask_driver();
    if (status_ != EVT_OK && status_ != kPending) {
        driver_error_ = noted_driver_error();
        copy_text(reason_, noted_reason());
    }
    stream_.close();
}

Status Errand::take_answer(MarkerHold& marker) {
    assert(is_answered());
    if (status_ != EVT_OK && status_ != kPending) {
        return fail_in_driver(status_, driver_error_, "%s", reason_);
    }
    marker = std::move(marker_);
    return status_;
}

} // namespace gpuevent
