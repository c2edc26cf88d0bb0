#include "bench/sampler.hpp"

#include "events/record.hpp"

namespace gpuevent {
namespace {

// Commands take this long to reach the GPU. If the gate opened sooner, the sample could wait for
// them.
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
    return launch(&Instruments::flush_cache, flush_buffer_, flush == Flush::kByWriting);
}

// A kernel can pin lines in L2, and a flush does not evict those. Unpinning is a call on the host
// that takes effect at once, so earlier runs must be over first, or they would pin the lines again.
// An extra flush keeps the GPU busy while we wait for them.
Status Sampler::flush_for_sample(Flush flush) {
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
    // The gate closes before the run-up, so that the sample follows it with no pause. A cold sample
    // follows its flush instead, and closes the gate itself.
    if (flush != Flush::kNone || !use_gate) return flush_cache(flush);
    StreamUse stream;
    EVT_TRY(open(stream));
    return close_gate(stream);
}

// Only the first mark is read. The others make each run cost what a sample does: one kernel's start
// behind a record, which calibration takes off again.
Status Sampler::time_run_up() {
    MarkerHold later;
    return mark(next_.run_up_runs++ == 0 ? next_.run_up_start : later);
}

Status Sampler::begin(bool use_gate) {
    in_run_up_ = false;
    StreamUse stream;
    EVT_TRY(open(stream));
    if (use_gate) EVT_TRY(close_gate(stream));
    return mark_stream(stream, EVT_DEFAULT, next_.start);
}

Status Sampler::mark(MarkerHold& marker) {
    StreamUse stream;
    EVT_TRY(stream_.open(stream));
    return mark_stream(stream, EVT_DEFAULT, marker);
}

Status Sampler::stop(QueuedSample& sample) {
    sample = std::exchange(next_, {});
    ++unread_samples_;
    return mark(sample.stop);
}

void Sampler::open_gate() {
    if (!gate_) return;
    busy_wait(kDelivery);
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

Status Sampler::spin_until(Marker& mark, int64_t& pending_at, std::optional<int64_t> timeout_ns) {
    return paced_wait(timeout_ns.value_or(timeout_ns_), WaitStyle::kAlwaysSpin, nullptr, [&] {
        const int64_t asked_at = now_ns();
        const Status status = poll(mark);
        if (status == kPending) pending_at = asked_at;
        return status;
    });
}

Status Sampler::drain() {
    MarkerHold end;
    double ms = 0;
    EVT_TRY(mark(end));
    return await_between(*end, *end, ms);
}

Status Sampler::await_with(PaceHistory* pace, Marker& start, Marker& end, double& ms) {
    return paced_wait(timeout_ns_, WaitStyle::kPaced, pace, [&] {
        EVT_TRY(poll(end));
        return elapsed_between(start, end, ms);
    });
}

Status Sampler::poll(Marker& mark) const {
    if (cancelled_.load()) return fail(EVT_ERROR_CANCELLED, "the bench was destroyed meanwhile");
    return mark.poll();
}

} // namespace gpuevent
