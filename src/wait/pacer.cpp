#include "wait/pacer.hpp"

#include <cstdlib>

namespace gpuevent {
namespace {

constexpr int64_t kFirstSpin = 60 * kMicrosecond;
constexpr int64_t kShortestNap = 15 * kMicrosecond; // a nap itself costs about half of this

// A history is the last wait's length, and below it how many before that were as long.
constexpr unsigned kRepeatBits = 2;
constexpr uint64_t kSteadyRepeats = 2;

// How far from the expected end the spin starts: enough to cover a late wake-up.
int64_t spin_margin(int64_t expected) {
    return std::min(60 * kMicrosecond + expected / 50, 400 * kMicrosecond);
}

} // namespace

int64_t nap_after(int64_t waited_ns) {
    const int64_t prompt = std::clamp(waited_ns / 32, kShortestNap, kMillisecond);
    return std::clamp(waited_ns / 256, prompt, 4 * kMillisecond);
}

Pacer::Pacer(WaitStyle style, uint64_t history)
    : style_(style),
      last_length_(static_cast<int64_t>(history >> kRepeatBits)),
      repeats_(history % (1 << kRepeatBits)) {}

int64_t Pacer::next_nap(int64_t waited_ns) const {
    if (style_ == WaitStyle::kAlwaysSpin) return 0;
    if (style_ == WaitStyle::kNeverSpin) return nap_after(waited_ns);
    if (waited_ns < kFirstSpin) return 0;

    const int64_t margin = spin_margin(last_length_);
    if (repeats_ < kSteadyRepeats || waited_ns > last_length_ + 2 * margin)
        return nap_after(waited_ns);
    const int64_t until_spin = last_length_ - margin - waited_ns;
    if (until_spin < kShortestNap) return 0;
    // The end is not due yet, so few polls will do. The last naps are short, as long ones overrun.
    const int64_t longest = until_spin > 150 * kMicrosecond ? until_spin * 3 / 4 : until_spin;
    return std::min({std::max(waited_ns / 3, kShortestNap), 4 * kMillisecond, longest});
}

uint64_t Pacer::history_after(int64_t pending_at_ns, int64_t complete_at_ns) const {
    // The end lay between the two; after an overlong nap, it was more likely near the second.
    const int64_t length =
        complete_at_ns - std::min((complete_at_ns - pending_at_ns) / 2, complete_at_ns / 64);
    const bool repeated = std::abs(length - last_length_) <= 20 * kMicrosecond + length / 25;
    const uint64_t repeats = repeated ? std::min(repeats_ + 1, kSteadyRepeats) : 0;
    return static_cast<uint64_t>(length) << kRepeatBits | repeats;
}

Status fail_timeout(int64_t timeout_ns) {
    return fail(EVT_ERROR_TIMEOUT,
                "the GPU had not finished after %lld.%03lld ms; the work goes on, and you can wait "
                "for it again",
                static_cast<long long>(timeout_ns / kMillisecond),
                static_cast<long long>(timeout_ns % kMillisecond / kMicrosecond));
}

} // namespace gpuevent
