#include "wait/pacer.hpp"

#include <cstdlib>

namespace gpuevent {
namespace {

constexpr int64_t kFirstSpin = 60 * kMicrosecond;
constexpr int64_t kShortestNap = 15 * kMicrosecond; // a nap itself costs about half of this
constexpr int64_t kLongestNap = 4 * kMillisecond;

// A history has two lengths in coarse steps, and how many waits before the last were as long.
constexpr int64_t kHistoryStep = 256;
constexpr unsigned kLengthBits = 31;
constexpr uint64_t kLengthMask = (uint64_t{1} << kLengthBits) - 1;
constexpr uint64_t kSteadyRepeats = 2;

uint64_t pack(int64_t ns) {
    return std::min(static_cast<uint64_t>(ns / kHistoryStep), kLengthMask);
}
int64_t unpack(uint64_t bits) { return static_cast<int64_t>(bits & kLengthMask) * kHistoryStep; }

// How far from the expected end the spin starts: enough to cover a late wake-up.
int64_t spin_margin(int64_t expected) {
    return std::min(60 * kMicrosecond + expected / 50, 400 * kMicrosecond);
}

// The end is not due yet, so few polls will do. The last naps are short, as long ones overrun.
int64_t nap_before_spin(int64_t waited_ns, int64_t until_spin) {
    if (until_spin < kShortestNap) return 0;
    const int64_t longest = until_spin > 150 * kMicrosecond ? until_spin * 3 / 4 : until_spin;
    return std::min({std::max(waited_ns / 3, kShortestNap), kLongestNap, longest});
}

} // namespace

int64_t nap_after(int64_t waited_ns, int64_t divisor) {
    const int64_t prompt = std::clamp(waited_ns / divisor, kShortestNap, kMillisecond);
    // Waking costs tens of microseconds in a virtual machine, so a long wait takes long naps.
    return std::clamp(waited_ns / 64, prompt, kLongestNap);
}

Pacer::Pacer(WaitStyle style, uint64_t history)
    : style_(style),
      last_length_(unpack(history)),
      short_length_(unpack(history >> kLengthBits)),
      repeats_(history >> (2 * kLengthBits)) {}

int64_t Pacer::next_nap(int64_t waited_ns) const {
    if (style_ == WaitStyle::kAlwaysSpin) return 0;
    if (style_ == WaitStyle::kPaced) {
        if (waited_ns < kFirstSpin) return 0;
        const int64_t margin = spin_margin(last_length_);
        if (repeats_ == kSteadyRepeats && waited_ns <= last_length_ + 2 * margin) {
            return nap_before_spin(waited_ns, last_length_ - margin - waited_ns);
        }
    }
    // The polls that are saved while the end is unlikely are spent where it is likely.
    const int64_t likely_from = short_length_ * 3 / 4;
    if (waited_ns < likely_from) {
        return std::clamp(std::min(waited_ns / 8, likely_from - waited_ns), kShortestNap,
                          kLongestNap);
    }
    return nap_after(waited_ns, waited_ns < 2 * short_length_ ? 64 : 32);
}

uint64_t Pacer::history_after(int64_t pending_at_ns, int64_t complete_at_ns) const {
    // The end lay between the two; after an overlong nap, it was more likely near the second.
    const int64_t length =
        complete_at_ns - std::min((complete_at_ns - pending_at_ns) / 2, complete_at_ns / 64);
    const bool repeated = std::abs(length - last_length_) <= 20 * kMicrosecond + length / 25;
    const uint64_t repeats = repeated ? std::min(repeats_ + 1, kSteadyRepeats) : 0;
    const int64_t short_length = std::min(length, short_length_ + (length - short_length_) / 4);
    return repeats << (2 * kLengthBits) | pack(short_length) << kLengthBits | pack(length);
}

Status fail_timeout(int64_t timeout_ns) {
    return fail(EVT_ERROR_TIMEOUT,
                "the GPU had not finished after %lld.%03lld ms; the work goes on, and you can wait "
                "for it again",
                static_cast<long long>(timeout_ns / kMillisecond),
                static_cast<long long>(timeout_ns % kMillisecond / kMicrosecond));
}

} // namespace gpuevent
