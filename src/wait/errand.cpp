#include "wait/errand.hpp"

#include <sched.h>

#include "base/hash_table.hpp"
#include "events/record.hpp"

namespace gpuevent {
namespace {

// Far longer than the calls take when nothing is in their way.
constexpr int64_t kUsualLength = 400 * kMicrosecond;
constexpr int64_t kLongestSpin = 2 * kMillisecond;

} // namespace

Status Errand::send(Task task, Handle stream, Context& context, Ref<Errand>& errand) {
    Ref<Errand> made(new Errand(task));
    if (!made) return fail_out_of_memory();
    EVT_TRY(made->stream_.open(stream, &context));
    bool held_up = false;
    if (made->start(held_up) != EVT_OK) {
        // With no thread to be had, as at exit, a wait that may overrun is better than none.
        made->perform();
        made->finish();
    }
    if (held_up) return EVT_OK;
    // The time that the runner waits for a CPU is not counted: an idle stream must not time out.
    const int64_t spin_until = now_ns() + kLongestSpin;
    while (!made->is_done() && !made->is_stuck()) {
        now_ns() < spin_until ? static_cast<void>(sched_yield()) : nap(kUsualLength / 4);
    }
    errand = std::move(made);
    return EVT_OK;
}

bool Errand::is_stuck() const { return now_ns() >= overdue_at_.load(); }

uint64_t Errand::subject() const {
    const uint64_t of_context = reinterpret_cast<uintptr_t>(stream_.context) * kHashMultiplier;
    return (of_context + reinterpret_cast<uintptr_t>(stream_.native)) * kHashMultiplier +
           static_cast<uint64_t>(task_);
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
    assert(is_done());
    if (status_ != EVT_OK && status_ != kPending) {
        return fail_in_driver(status_, driver_error_, "%s", reason_);
    }
    marker = std::move(marker_);
    return status_;
}

} // namespace gpuevent
