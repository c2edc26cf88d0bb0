#include "bench/settling.hpp"

#include <algorithm>
#include <cmath>

namespace gpuevent {

void Settling::add(int64_t load_ns, double level) {
    sum_ += level;
    ++count_;
    if (load_ns < period_ends_at_) return;
    std::shift_right(means_.begin(), means_.end(), 1);
    means_[0] = sum_ / count_;
    sum_ = count_ = 0;
    period_ends_at_ = load_ns + kPeriod;
}

bool Settling::has_settled() const {
    const auto is_within = [](double share, double later, double earlier) {
        return std::abs(later - earlier) < share * earlier;
    };
    // A card at its power limit never holds still, but swings about a level once a second.
    return is_within(0.002, means_[0], means_[1]) ||
           (means_[3] > 0 && is_within(0.01, means_[0] + means_[1], means_[2] + means_[3]));
}

} // namespace gpuevent
