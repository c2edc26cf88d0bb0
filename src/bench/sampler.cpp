#include "bench/sampler.hpp"

#include "events/record.hpp"
#include "wait/pacer.hpp"

namespace gpuevent {
namespace {

// Commands take this long to reach the GPU, which must not fall in the sample.
constexpr int64_t kDelivery = 4 * kMicrosecond;

} // namespace

Status Sampler::add_gate(int64_t patience_ns) {
    gate_was_forced_ = false;
    if (instruments() == nullptr) return EVT_OK;
    Owned<Gate> gate(new Gate(*instruments(), patience_ns));
    if (!gate) return fail_out_of_memory();
    const Status status = gate->set_up();
    if (status == EVT_OK) gate_ = std::move(gate);
    return unless_unsupported(status);
}

Status Sampler::open(StreamUse& stream) const {
    EVT_TRY(stream_.open(stream));
    // A gate in a graph would hold every launch of it.
    return check_not_capturing(*stream.context, stream.native);
}

Status Sampler::flush_cache(Flush flush) {
    if (flush == Flush::kNone) return EVT_OK;
    return launch(&Instruments::flush_cache, flush == Flush::kByWriting);
}

// Lines that were loaded to stay outlast a flush. Only the host can unpin them, once the runs that
// load them are over. A spare flush keeps the GPU from idling meanwhile.
Status Sampler::flush_cache_of_everything(Flush flush) {
    if (flush == Flush::kNone) return EVT_OK;
    if (in_run_up_ || unread_samples_ > 0) {
        MarkerHold runs_over;
        double ms = 0;
        EVT_TRY(mark(runs_over));
        EVT_TRY(flush_cache(flush));
        EVT_TRY(await_with(&run_up_pace_, *runs_over, *runs_over, ms));
    }
    EVT_TRY(instruments()->unpin_cache());
    return flush_cache(flush);
}

Status Sampler::close_gate(const StreamUse& stream) {
    const Status status = gate_ ? gate_->close(stream) : EVT_OK;
    if (status != EVT_ERROR_UNSUPPORTED) return status;
    remove_gate();
    return EVT_OK;
}

Status Sampler::begin_run_up(Flush flush, bool use_gate) {
    in_run_up_ = true;
    // Ahead of the run-up, the gate leaves no pause before the sample. A flush is a pause anyway.
    if (flush != Flush::kNone || !use_gate) return flush_cache(flush);
    StreamUse stream;
    EVT_TRY(open(stream));
    return close_gate(stream);
}

Status Sampler::begin(Flush flush, bool use_gate) {
    EVT_TRY(flush_cache_of_everything(flush));
    in_run_up_ = false;
    StreamUse stream;
    EVT_TRY(open(stream));
    if (use_gate) EVT_TRY(close_gate(stream));
    return mark_stream(stream, EVT_DEFAULT, start_);
}

Status Sampler::mark(MarkerHold& marker) {
    StreamUse stream;
    EVT_TRY(stream_.open(stream));
    return mark_stream(stream, EVT_DEFAULT, marker);
}

Status Sampler::stop(QueuedSample& sample) {
    sample.start = std::move(start_);
    ++unread_samples_;
    return mark(sample.stop);
}

void Sampler::open_gate(int64_t after_ns) {
    if (!gate_) return;
    busy_wait(kDelivery + after_ns);
    gate_->open();
    gate_was_forced_ = gate_->was_forced();
    if (gate_was_forced_) remove_gate();
}

Status Sampler::await(const QueuedSample& sample, double& ms) {
    --unread_samples_;
    return await_with(&pace_, *sample.start, *sample.stop, ms);
}

Status Sampler::await_between(Marker& start, Marker& end, double& ms) {
    return await_with(nullptr, start, end, ms);
}

Status Sampler::await_with(PaceHistory* pace, Marker& start, Marker& end, double& ms) {
    return paced_wait(timeout_ns_, WaitStyle::kPaced, pace, [&] {
        if (cancelled_.load())
            return fail(EVT_ERROR_CANCELLED, "the bench was destroyed meanwhile");
        EVT_TRY(end.poll());
        return elapsed_between(start, end, ms);
    });
}

} // namespace gpuevent
