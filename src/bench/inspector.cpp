#include "bench/inspector.hpp"

#include <algorithm>

#include "core/context.hpp"
#include "events/record.hpp"
#include "wait/pacer.hpp"

namespace gpuevent {
namespace {

// Beside another kernel, some of the filler's blocks must run in a second wave, which doubles this.
constexpr int64_t kFillerTime = 50 * kMicrosecond;
// After a copy, the next kernel on the stream starts between 1.5 and 15 us late.
constexpr double kLeastEngineSwitchMs = 1.5e-3;
// That switch, or the context's record, can make a mark nearly this late with no work behind it.
constexpr double kLeastOutlastingMs = 25e-3;

// A busy machine can spoil any one sample, so nothing is concluded from one.
constexpr int kEscapesToWarn = 3;
constexpr int kCleanToForget = 2;
constexpr int kSwitchesForACopy = 2;
constexpr int kMostCopyTests = 5;
// The host watches the other streams. If it stalls, it can miss an escape, though not invent one.
constexpr int64_t kLateLook = 40 * kMicrosecond;
constexpr int kSamplesToLookAgain = 20;

// The gate must open well within its watchdog's patience.
constexpr int64_t kLongestWaitAtGate = 20 * kMillisecond;
// How long a run may go unheard before the other streams are let go, unless it is always slow.
constexpr int64_t kLeastHoldLimit = 20 * kMillisecond;
// For the watchdog to end a hold, and for a thread that waited to wake.
constexpr int64_t kWakingTime = 3 * kMillisecond;

// Waits out the time that work may take and not count. The mark was last seen pending at
// `pending_at`. Gives whether the host stalled meanwhile.
bool pause_after_mark(int64_t pending_at) {
    busy_wait(to_ns(kLeastOutlastingMs));
    return now_ns() - pending_at > kLateLook;
}

} // namespace

Status mark_whole_context(Context& context, MarkerHold& end) {
    Native follower = nullptr;
    EVT_TRY(check_no_known_capture(context));
    EVT_TRY(context.follow_all_work(follower));
    StreamUse stream;
    stream.open_native(context, follower);
    return mark_stream(stream, EVT_DEFAULT, end);
}

Inspector::Inspector(Means means, const Calibration& calibration, double run_ms, int64_t host_ns)
    : means_(means), calibration_(calibration), run_ms_(run_ms), host_ns_(host_ns), is_on_(true) {}

bool Inspector::is_unsure_of_copy() const {
    return engine_switches_ == 1 && copy_tests_ < kMostCopyTests;
}

bool Inspector::needs_quiet() const {
    return is_on_ && !findings_.escapes &&
           (clean_in_a_row_ < kCleanToForget || is_unsure_of_copy() ||
            other_streams_.has_parts_left());
}

Status Inspector::begin_probe(Sampler& sampler) {
    if (!needs_quiet()) return EVT_OK;
    probe_ = std::make_unique<Probe>();
    if (!probe_) return fail_out_of_memory();
    // What a reset or an earlier run has queued on other streams must not pass for escaped work.
    EVT_TRY(sampler.drain());
    // On the other backends, the context's record is itself made from the known streams.
    if (sampler.instruments() == nullptr) return EVT_OK;
    StreamUse timed;
    EVT_TRY(sampler.stream().open(timed));
    return other_streams_.prepare(timed);
}

Status Inspector::hold_other_streams(Sampler& sampler) {
    // Work that blocks behind the gate does so in the first sample, and must not stall all streams.
    if (!probe_ || samples_ == 0 || !sampler.is_gated()) return EVT_OK;
    StreamUse timed;
    EVT_TRY(sampler.stream().open(timed));
    renew_hold(sampler);
    EVT_TRY(sampler.gate().close_early(timed));
    EVT_TRY(mark_stream(timed, EVT_DISABLE_TIMING, probe_->release));
    EVT_TRY(other_streams_.hold(timed, *probe_->release));
    renew_hold(sampler);
    return EVT_OK;
}

void Inspector::renew_hold(Sampler& sampler) {
    probe_->hold_ends_at = now_ns() + std::max(2 * host_ns_, kLeastHoldLimit);
    sampler.gate().set_early_deadline(probe_->hold_ends_at);
}

Status Inspector::follow(Sampler& sampler, const StreamUse& other) {
    // Naming streams slows a run down, but also shows that it is not waiting.
    if (!has_hold_run_out()) renew_hold(sampler);
    note_wait_for_hold(*probe_);
    StreamUse timed;
    EVT_TRY(sampler.stream().open(timed));
    if (other.context != timed.context || other.native == timed.native) return EVT_OK;
    return other_streams_.add(other, *probe_->release, probe_->others);
}

// A run that the hold blocked goes on soon after it. One on a host that stalled does at any time.
void Inspector::note_wait_for_hold(Probe& probe) const {
    const int64_t since_hold_ns = now_ns() - probe.hold_ends_at;
    if (since_hold_ns >= 0 && since_hold_ns < 2 * host_ns_ + kWakingTime) {
        probe.finished_behind_gate = true;
    }
}

Status Inspector::queue_probe(Sampler& sampler, Owned<Probe>& probe) {
    probe = std::move(probe_);
    if (!probe) return EVT_OK;
    const int64_t began_at = now_ns();
    note_wait_for_hold(*probe);
    if (sampler.instruments() != nullptr) {
        StreamUse timed;
        EVT_TRY(sampler.stream().open(timed));
        EVT_TRY(sampler.is_gated() ? other_streams_.mark(timed, probe->others)
                                   : other_streams_.mark_default(timed, probe->others));
    }
    EVT_TRY(queue_kernels_and_record(sampler, *probe));
    if (!sampler.is_gated()) probe->queueing_ms = to_ms(now_ns() - began_at);
    if (sampler.is_gated() && !probe->others.empty() && !probe->finished_behind_gate)
        EVT_TRY(wait_for_unforked_work(sampler, *probe));
    probe->gate_opens_at = now_ns();
    return EVT_OK;
}

Status Inspector::queue_kernels_and_record(Sampler& sampler, Probe& probe) const {
    if (means_.kernels) {
        EVT_TRY(sampler.launch(&Instruments::launch_empty_kernel));
        EVT_TRY(sampler.mark(probe.after_empty_kernel));
    }
    if (means_.context_record) {
        const Status status = mark_whole_context(sampler.stream().context(), probe.whole_context);
        if (status != EVT_OK) probe.whole_context = {};
        if (status != EVT_ERROR_CAPTURED) EVT_TRY(unless_unsupported(status));
    }
    EVT_TRY(sampler.mark(probe.before_filler));
    if (!means_.kernels) return EVT_OK;
    EVT_TRY(sampler.launch(&Instruments::launch_device_filler, kFillerTime));
    return sampler.mark(probe.after_filler);
}

// Work that never waited for the timed stream runs while the gate is closed. Given time, it
// finishes there, even if the timed stream does wait for its end.
Status Inspector::wait_for_unforked_work(Sampler& sampler, Probe& probe) {
    int64_t pending_at = now_ns();
    const bool was_let_go = pending_at >= probe.hold_ends_at;
    if (probe.release) {
        sampler.gate().open_early();
        const Status status = sampler.spin_until(*probe.release, pending_at, kLongestWaitAtGate);
        if (status == EVT_ERROR_TIMEOUT) return EVT_OK;
        EVT_TRY(status);
    }
    probe.looked_late = pause_after_mark(pending_at) || was_let_go;
    probe.others.drop_reached(); // the idle streams
    const int64_t patience_ns = std::min(to_ns(1.5 * run_ms_) + kFillerTime, kLongestWaitAtGate);
    const int64_t deadline = now_ns() + (lingers_ ? patience_ns : 0);
    do {
        probe.finished_behind_gate = probe.others.drop_reached();
    } while (!probe.finished_behind_gate && !probe.others.empty() && now_ns() < deadline);
    return other_streams_.note_forked(probe.others);
}

Status Inspector::learn(Sampler& sampler, const QueuedSample& sample, const Probe& probe) {
    bool escaped = probe.finished_behind_gate || other_streams_.default_was_busy();
    bool looked_late = probe.looked_late;
    if (!escaped) EVT_TRY(look_after_sample(sampler, sample, probe, escaped, looked_late));
    if (other_streams_.skips_streams()) findings_.unchecked = true;
    if (probe.whole_context) EVT_TRY(learn_from_record(sampler, sample, probe, escaped));
    if (probe.after_empty_kernel) EVT_TRY(learn_from_kernels(sampler, sample, probe, escaped));
    count(escaped, looked_late);
    return EVT_OK;
}

Status Inspector::look_after_sample(Sampler& sampler, const QueuedSample& sample,
                                    const Probe& probe, bool& escaped, bool& looked_late) {
    if (probe.others.empty() && other_streams_.empty()) return EVT_OK;
    int64_t pending_at = probe.gate_opens_at;
    EVT_TRY(sampler.spin_until(*sample.stop, pending_at));
    if (sampler.is_gated()) {
        looked_late = pause_after_mark(pending_at) || looked_late;
    } else {
        const int64_t counts_from = now_ns() + to_ns(kLeastOutlastingMs);
        looked_late = counts_from - pending_at > kLateLook;
        StreamUse timed;
        EVT_TRY(sampler.stream().open(timed));
        escaped = other_streams_.stays_busy_until(timed, counts_from);
        busy_wait(counts_from - now_ns());
    }
    escaped = escaped || probe.others.is_busy();
    return EVT_OK;
}

// The stream's own mark was made after the context's, so a slow host cannot make that look late.
Status Inspector::learn_from_record(Sampler& sampler, const QueuedSample& sample,
                                    const Probe& probe, bool& escaped) const {
    double held_up_ms = 0;
    EVT_TRY(sampler.await_between(*sample.stop, *probe.before_filler, held_up_ms));
    // Where marks are slow, as on OpenCL, so is the context's record.
    const double usual_ms = std::max(kLeastOutlastingMs, 10 * calibration_.empty_interval);
    // Where queues take turns, as on NVIDIA's OpenCL, the other work holds up that mark instead.
    if (!means_.kernels && held_up_ms > usual_ms + probe.queueing_ms) escaped = true;
    double late_ms = 0;
    // The other streams' work may last for ever, so this waits only as long as it takes to tell.
    const Status status =
        paced_wait(to_ns(usual_ms) + kMillisecond / 4, WaitStyle::kPaced, nullptr, [&] {
            EVT_TRY(probe.whole_context->poll());
            return elapsed_between(*probe.before_filler, *probe.whole_context, late_ms);
        });
    if (status != EVT_ERROR_TIMEOUT) EVT_TRY(status);
    escaped = escaped || status == EVT_ERROR_TIMEOUT || late_ms > usual_ms;
    return EVT_OK;
}

Status Inspector::learn_from_kernels(Sampler& sampler, const QueuedSample& sample,
                                     const Probe& probe, bool& escaped) {
    double filler_ms = 0;
    double empty_kernel_ms = 0;
    if (probe.after_filler) {
        EVT_TRY(sampler.await_between(*probe.before_filler, *probe.after_filler, filler_ms));
    }
    EVT_TRY(sampler.await_between(*sample.stop, *probe.after_empty_kernel, empty_kernel_ms));
    const double waited_ms = empty_kernel_ms - calibration_.empty_kernel;
    const double held_up_ms = std::max(waited_ms, filler_ms - to_ms(kFillerTime));
    if (held_up_ms > kLeastOutlastingMs + probe.queueing_ms) {
        escaped = true;
        return EVT_OK;
    }
    ++copy_tests_;
    if (waited_ms > kLeastEngineSwitchMs + calibration_.step) ++engine_switches_;
    findings_.ends_in_copy = engine_switches_ >= std::min(copy_tests_, kSwitchesForACopy);
    return EVT_OK;
}

void Inspector::count(bool escaped, bool looked_late) {
    // The first sample holds no other stream.
    const bool may_have_missed = samples_ == 0 || (looked_late && samples_ < kSamplesToLookAgain);
    ++samples_;
    if (escaped) {
        clean_in_a_row_ = 0;
        if (++escapes_ == kEscapesToWarn) findings_.escapes = true;
    } else if (!may_have_missed) {
        if (++clean_in_a_row_ == kCleanToForget) escapes_ = 0;
        if (escapes_ == 0) other_streams_.ask_next_part_first();
        // Work that ends just as the sample does is seen at neither end, so the timing changes.
        lingers_ = !lingers_;
    }
}

} // namespace gpuevent
