#include "bench/inspector.hpp"

#include <algorithm>

#include "core/context.hpp"
#include "events/record.hpp"
#include "wait/pacer.hpp"

namespace gpuevent {
namespace {

// Blocks that find no room run in a second wave, so the filler is up to this much late.
constexpr int64_t kFillerTime = 50 * kMicrosecond;
// A stream takes up to 15 us to move from a copy engine back to kernels, and mostly over this.
constexpr double kLeastEngineSwitchMs = 1.5e-3;
// That switch, and the context's record itself, can each be nearly this late.
constexpr double kLeastOutlastingMs = 25e-3;

// A busy host can fake any one sign, so each must show several times.
constexpr int kKernelsToAgree = 2;
constexpr int kMostKernelsForACopy = 5;
constexpr int kSignsToWarn = 3;
constexpr int kSignsToBeSure = 5;
constexpr int kHoldsToAgree = 3;

// Holding the gate shows nothing on work that is much shorter or longer than the hold.
constexpr double kShortestToHoldMs = 0.01;
constexpr double kLongestHoldMs = 1;
constexpr double kLongestToHoldMs = 10;

} // namespace

bool Findings::shows_other_streams(std::span<const double> raw_ms) const {
    if (outlasts_stream) return true;
    if (shortened_samples < kHoldsToAgree) return false;
    // Work whose length varies has such short samples without a hold too.
    const auto is_short = [&](double ms) { return ms < shortened_below_ms; };
    const auto short_unheld = std::ranges::count_if(raw_ms, is_short) - shortened_samples;
    return 4 * short_unheld <= std::ssize(raw_ms) - shortened_samples;
}

Inspector::Inspector(Means means, const Calibration& calibration) : calibration_(calibration) {
    if (means == Means::kKernelsFirst) stage_ = Stage::kKernels;
    if (means == Means::kRecordOnly) stage_ = Stage::kRecord;
}

Status Inspector::queue_behind_sample(Sampler& sampler) {
    if (stage_ == Stage::kRecord) return queue_record(sampler);
    if (stage_ != Stage::kKernels) return EVT_OK;
    const int64_t began_at = now_ns();
    EVT_TRY(sampler.launch(&Instruments::launch_empty_kernel));
    EVT_TRY(sampler.mark(first_));
    EVT_TRY(sampler.launch(&Instruments::launch_device_filler, kFillerTime));
    EVT_TRY(sampler.mark(second_));
    const double queueing_ms = to_ms(now_ns() - began_at);
    host_delay_ms_ = sampler.is_gated() ? 0 : queueing_ms;
    quickest_queueing_ms_ = std::min(quickest_queueing_ms_, queueing_ms);
    return EVT_OK;
}

// The stream's own mark comes second, so that a slow host cannot make the context's look late.
Status Inspector::queue_record(Sampler& sampler) {
    Context& context = sampler.stream().context();
    Native follower = nullptr;
    Status status = check_no_known_capture(context);
    if (status == EVT_OK) status = context.follow_all_work(follower);
    if (status == EVT_ERROR_CAPTURED || status == EVT_ERROR_UNSUPPORTED) {
        // With no record to ask, what the kernels have found must do.
        findings_.outlasts_stream = busy_in_a_row_ >= kKernelsToAgree;
        stage_ = Stage::kDone;
        return EVT_OK;
    }
    EVT_TRY(status);
    StreamUse stream;
    stream.open_native(context, follower);
    EVT_TRY(mark_stream(stream, EVT_DEFAULT, first_));
    return sampler.mark(second_);
}

// The unheld samples waited at the gate too, while our kernels were queued behind them. So the hold
// first makes up for that wait, or on a slow host it would gain nothing over them.
int64_t Inspector::gate_hold_ns() const {
    if (stage_ != Stage::kHold) return 0;
    return to_ns(std::min(quickest_queueing_ms_, kLongestHoldMs) + head_start_ms());
}

double Inspector::head_start_ms() const { return std::min(longest_unheld_ms_, kLongestHoldMs); }

Status Inspector::learn(Sampler& sampler, const QueuedSample& sample, double raw_ms) {
    if (stage_ == Stage::kDone) return EVT_OK;
    if (stage_ == Stage::kHold) {
        learn_from_hold(raw_ms);
        return EVT_OK;
    }
    longest_unheld_ms_ = std::max(longest_unheld_ms_, raw_ms);
    const Status status = stage_ == Stage::kKernels ? learn_from_kernels(sampler, sample)
                                                    : learn_from_record(sampler);
    first_ = {};
    second_ = {};
    return status;
}

Status Inspector::learn_from_kernels(Sampler& sampler, const QueuedSample& sample) {
    double filler_ms = 0;
    double empty_kernel_ms = 0;
    EVT_TRY(sampler.await_between(*first_, *second_, filler_ms));
    EVT_TRY(sampler.await_between(*sample.stop, *first_, empty_kernel_ms));
    const double waited_ms = empty_kernel_ms - calibration_.empty_kernel;
    const double held_up_ms = std::max(waited_ms, filler_ms - to_ms(kFillerTime));
    if (held_up_ms > kLeastOutlastingMs + host_delay_ms_) {
        if (++busy_in_a_row_ == kKernelsToAgree) stage_ = Stage::kRecord;
        return EVT_OK;
    }
    busy_in_a_row_ = 0;
    if (waited_ms > kLeastEngineSwitchMs + calibration_.step) ++times_switched_;
    findings_.ends_in_copy = times_switched_ >= std::min(++times_free_, kKernelsToAgree);
    const bool in_doubt = times_switched_ == 1 && times_free_ < kMostKernelsForACopy;
    if (times_free_ >= kKernelsToAgree && !in_doubt) begin_holding(sampler);
    return EVT_OK;
}

Status Inspector::learn_from_record(Sampler& sampler) {
    double late_ms = 0;
    EVT_TRY(sampler.await_between(*second_, *second_, late_ms));
    // Where marks are slow, as on OpenCL, so is the context's record.
    const double usual_ms = std::max(kLeastOutlastingMs, 10 * calibration_.empty_interval);
    const Status status =
        paced_wait(to_ns(usual_ms) + kMillisecond / 4, WaitStyle::kPaced, nullptr, [&] {
            EVT_TRY(first_->poll());
            return elapsed_between(*second_, *first_, late_ms);
        });
    if (status != EVT_ERROR_TIMEOUT) EVT_TRY(status);
    const bool is_busy = status == EVT_ERROR_TIMEOUT || late_ms > usual_ms;
    busy_in_a_row_ = is_busy ? busy_in_a_row_ + 1 : 0;
    findings_.outlasts_stream = busy_in_a_row_ >= kSignsToWarn;
    if (!is_busy) begin_holding(sampler);
    if (busy_in_a_row_ == kSignsToBeSure) stage_ = Stage::kDone;
    return EVT_OK;
}

void Inspector::begin_holding(const Sampler& sampler) {
    const bool can_tell = sampler.is_gated() && longest_unheld_ms_ >= kShortestToHoldMs &&
                          longest_unheld_ms_ <= kLongestToHoldMs;
    stage_ = can_tell ? Stage::kHold : Stage::kDone;
}

void Inspector::learn_from_hold(double raw_ms) {
    const double least_gain_ms = head_start_ms() / 4 + calibration_.step;
    if (raw_ms > longest_unheld_ms_ - least_gain_ms) {
        stage_ = Stage::kDone;
        return;
    }
    findings_.shortened_below_ms = std::max(findings_.shortened_below_ms, raw_ms + least_gain_ms);
    if (++findings_.shortened_samples == kHoldsToAgree) stage_ = Stage::kDone;
}

} // namespace gpuevent
