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
    Instruments* instruments = stream_.context().instruments();
    if (instruments == nullptr) return EVT_OK;
    Owned<Gate> gate(new Gate(*instruments, patience_ns));
    if (!gate) return fail_out_of_memory();
    const Status status = gate->set_up();
    if (status == EVT_OK) gate_ = std::move(gate);
    return status == EVT_ERROR_UNSUPPORTED ? EVT_OK : status;
}

Status Sampler::open_and_flush(StreamUse& stream, Flush flush) {
    EVT_TRY(stream_.open(stream));
    // A gate in a graph would hold every launch of it.
    EVT_TRY(check_not_capturing(*stream.context, stream.native));
    if (flush == Flush::kNone) return EVT_OK;
    return stream.context->instruments()->flush_cache(stream.native, flush == Flush::kByWriting);
}

Status Sampler::close_gate(const StreamUse& stream) {
    const Status status = gate_ ? gate_->close(stream) : EVT_OK;
    if (status != EVT_ERROR_UNSUPPORTED) return status;
    remove_gate();
    return EVT_OK;
}

Status Sampler::begin_run_up(Flush flush) {
    StreamUse stream;
    EVT_TRY(open_and_flush(stream, flush));
    // Ahead of the run-up, the gate leaves no pause before the sample. A flush is a pause anyway.
    return flush == Flush::kNone ? close_gate(stream) : EVT_OK;
}

Status Sampler::begin(Flush flush, bool use_gate) {
    StreamUse stream;
    EVT_TRY(open_and_flush(stream, flush));
    if (use_gate) EVT_TRY(close_gate(stream));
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
        for (const int64_t ready = now_ns() + kDelivery; now_ns() < ready;) {
        }
        gate_->open();
        gate_was_forced_ = gate_->was_forced();
        if (gate_was_forced_) remove_gate();
    }
    return marked;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): taken over, so that its markers go back
Status Sampler::await(QueuedSample sample, double& ms) {
    return paced_wait(timeout_ns_, WaitStyle::kPaced, &pace_, [&] {
        if (cancelled_.load())
            return fail(EVT_ERROR_CANCELLED, "the bench was destroyed meanwhile");
        EVT_TRY(sample.stop->poll());
        return elapsed_between(*sample.start, *sample.stop, ms);
    });
}

} // namespace gpuevent
