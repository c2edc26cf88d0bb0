#include "bench/verdict.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "bench/ratio.hpp"

namespace gpuevent {
namespace {

// The host's time varies far more than the GPU's, so a smaller difference in a loop says nothing.
constexpr double kLeastLoopShare = 0.1;
constexpr double kLeastLoopMs = 2e-3;
// From Python, the host hides the gain of nearly every short kernel, which is no news.
constexpr double kLeastHiddenGainMs = 25e-3;

// The ratio is that of typical calls, and hardly moves for a few that are very slow. The means do.
bool means_agree(const evt_comparison& found, double margin, double error_ms) {
    const double longer_ms = found.candidate_mean_ms - found.baseline_mean_ms;
    if (found.verdict == EVT_VERDICT_FASTER) return longer_ms < 0;
    if (found.verdict == EVT_VERDICT_SLOWER) return longer_ms > 0;
    return std::abs(longer_ms) <= margin * found.baseline_mean_ms + error_ms;
}

// In a plain loop the host queues one call while the GPU runs another, so the slower sets the pace.
void judge_loop(evt_comparison& found, double margin) {
    const double baseline_ms = std::max(found.baseline_mean_ms, found.baseline_host_ms);
    const double candidate_ms = std::max(found.candidate_mean_ms, found.candidate_host_ms);
    found.loop_ratio =
        baseline_ms > 0 ? candidate_ms / baseline_ms : std::numeric_limits<double>::quiet_NaN();

    const bool host_sets_pace =
        baseline_ms > found.baseline_mean_ms || candidate_ms > found.candidate_mean_ms;
    const double least_ms = std::max(std::max(margin, kLeastLoopShare) * baseline_ms, kLeastLoopMs);
    const bool only_loop_is_slower =
        candidate_ms > baseline_ms + least_ms && found.ratio <= 1 + margin;
    const bool only_loop_is_faster =
        candidate_ms < baseline_ms - least_ms && found.ratio >= 1 - margin;
    const bool host_hides_gain =
        found.ratio < 1 - margin && candidate_ms >= baseline_ms - least_ms &&
        baseline_ms > found.baseline_mean_ms &&
        found.baseline_mean_ms - found.candidate_mean_ms > kLeastHiddenGainMs;
    if (host_sets_pace && (only_loop_is_slower || only_loop_is_faster || host_hides_gain)) {
        found.warnings |= EVT_WARNING_HOST_BOUND;
    }
}

} // namespace

void judge(evt_comparison& comparison, double margin, double error_ms) {
    judge_loop(comparison, margin);
    constexpr uint32_t kTimesAreWrong = EVT_WARNING_OTHER_STREAMS | EVT_WARNING_NEGATIVE_TIMES;
    comparison.verdict =
        (comparison.warnings & kTimesAreWrong) != 0
            ? EVT_VERDICT_UNSURE
            : verdict_on({comparison.ratio, comparison.ratio_low, comparison.ratio_high}, margin);
    if (comparison.verdict == EVT_VERDICT_UNSURE || means_agree(comparison, margin, error_ms))
        return;
    comparison.verdict = EVT_VERDICT_UNSURE;
    comparison.warnings |= EVT_WARNING_UNEVEN;
}

} // namespace gpuevent
