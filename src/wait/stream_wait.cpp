#include "wait/stream_wait.hpp"

#include "events/record.hpp"
#include "wait/errand.hpp"
#include "wait/pacer.hpp"

namespace gpuevent {
namespace {

Status query(const StreamUse& stream) {
    const Status status = stream.context->query_stream(stream.native);
    return status == kCapturing ? fail_stream_capturing() : status;
}

// Follows a stream without making a driver call that could block.
class RemoteWatch {
public:
    RemoteWatch(Handle stream, Context& context) : stream_(stream), context_(&context) {}

    Status poll() {
        if (marker_) return marker_->poll();
        if (!marking_) EVT_TRY(send(Errand::Task::kQueryThenMark, marking_));
        if (marking_ && marking_->is_done()) return marking_->take_answer(marker_);
        // The mark is stuck, but a query may not be, and the stream may run dry first.
        if (!asking_ && send(Errand::Task::kQuery, asking_) != EVT_OK) return kPending;
        if (!asking_ || !asking_->is_done()) return kPending;
        return std::exchange(asking_, {})->take_answer(marker_);
    }

private:
    Status send(Errand::Task task, Ref<Errand>& errand) {
        return Errand::send(task, stream_, *context_, errand);
    }

    const Handle stream_;
    const ContextRef context_;
    Ref<Errand> marking_;
    Ref<Errand> asking_;
    MarkerHold marker_;
};

template <class Poll>
Status close_and_wait(StreamUse& stream, int64_t timeout_ns, Poll poll) {
    PaceHistory& history = stream.pace();
    stream.close();
    return paced_wait(timeout_ns, WaitStyle::kPaced, &history, poll);
}

// No other thread can queue work on a per-thread stream, or fill it and so block a query.
Status wait_for_own_stream(StreamUse& stream, int64_t timeout_ns) {
    return close_and_wait(stream, timeout_ns, [handle = stream.handle] {
        StreamUse again;
        EVT_TRY(again.open(handle));
        return query(again);
    });
}

} // namespace

Status synchronize_stream(Handle stream, int64_t timeout_ns) {
    StreamUse use;
    EVT_TRY(use.open(stream));
    if (timeout_ns > 0 && use.context->has_driver_lock()) {
        if (use.is_only_for_this_thread()) return wait_for_own_stream(use, timeout_ns);
        RemoteWatch watch(stream, *use.context);
        return close_and_wait(use, timeout_ns, [&] { return watch.poll(); });
    }
    // Even an idle stream may take a while to reach a marker, so a short wait asks the stream.
    if (timeout_ns != EVT_FOREVER) {
        if (const Status status = query(use); status != kPending) return status;
        if (timeout_ns == 0) return fail_timeout(timeout_ns);
    }
    MarkerHold marker;
    EVT_TRY(mark_stream(use, EVT_DISABLE_TIMING, marker));
    return close_and_wait(use, timeout_ns, [&] { return marker->poll(); });
}

} // namespace gpuevent
