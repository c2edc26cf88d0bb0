#include "measure/sampler.hpp"

#include "core/query.hpp"
#include "wait/pacer.hpp"

namespace gpuevent {
namespace {

// Commands take this long to reach the GPU, which must not fall in the sample.
constexpr int64_t kDelivery = 4 * kMicrosecond;
constexpr int64_t kSettling = 25 * kMicrosecond;

} // namespace

Status Sampler::add_gate(int64_t patience_ns) {
    Instruments* instruments = stream_.context().instruments();
    if (instruments == nullptr) return EVT_OK;
    Owned<Gate> gate(new Gate(*instruments, patience_ns));
    if (!gate) return fail_out_of_memory();
    const Status status = gate->set_up();
    if (status == EVT_OK) gate_ = std::move(gate);
    return status == EVT_ERROR_UNSUPPORTED ? EVT_OK : status;
}

// A kernel that directly follows a flush is up to 0.9 us slow to start if it has many parameters,
// as cuBLAS's have. That is no part of its duration, so the flush is left to die down first.
Status Sampler::flush_and_settle(Flush flush) {
    MarkerHold flushed;
    {
        StreamUse stream;
        EVT_TRY(open_outside_capture(stream));
        EVT_TRY(
            stream.context->instruments()->flush_cache(stream.native, flush == Flush::kByWriting));
        if (!gate_) return EVT_OK; // an idle stream would let the host's time into the sample
        EVT_TRY(mark_stream(stream, EVT_DISABLE_TIMING, flushed));
    }
    EVT_TRY(wait_for(*flushed, nullptr));
    settled_at_ = now_ns() + kSettling;
    return EVT_OK;
}

// A gate in a graph would hold every launch of it.
Status Sampler::open_outside_capture(StreamUse& stream) const {
    EVT_TRY(stream_.open(stream));
    return check_not_capturing(*stream.context, stream.native);
}

Status Sampler::begin(Flush flush, bool use_gate) {
    if (flush != Flush::kNone) EVT_TRY(flush_and_settle(flush));
    StreamUse stream;
    EVT_TRY(open_outside_capture(stream));
    if (gate_ && use_gate) {
        const Status status = gate_->close(stream);
        if (status == EVT_ERROR_UNSUPPORTED) {
            remove_gate();
        } else {
            EVT_TRY(status);
        }
    }
    return mark_stream(stream, EVT_DEFAULT, start_);
}

Status Sampler::mark_stop(MarkerHold& stop) {
    StreamUse stream;
    EVT_TRY(stream_.open(stream));
    return mark_stream(stream, EVT_DEFAULT, stop);
}

Status Sampler::end(QueuedSample& sample) {
    sample.start = std::move(start_);
    const Status marked = mark_stop(sample.stop);
    if (gate_) {
        for (const int64_t ready = std::max(now_ns() + kDelivery, settled_at_); now_ns() < ready;) {
        }
        gate_->open();
        gate_was_forced_ = gate_->was_forced();
        if (gate_was_forced_) remove_gate();
    }
    return marked;
}

Status Sampler::wait_for(Marker& marker, PaceHistory* history) {
    return paced_wait(timeout_ns_, WaitStyle::kPaced, history, [&] {
        if (!cancelled_.load()) return marker.poll();
        return fail(EVT_ERROR_CANCELLED, "the bench was destroyed meanwhile");
    });
}

Status Sampler::await(QueuedSample sample, double& ms) {
    EVT_TRY(wait_for(*sample.stop, &pace_));
    const Status status = elapsed_between(*sample.start, *sample.stop, ms);
    return status == kPending ? fail_not_ready() : status;
}

} // namespace gpuevent
