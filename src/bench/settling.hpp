#pragma once

#include <array>
#include <cstdint>

#include "base/time.hpp"

namespace gpuevent {

// Follows a level under load, such as the SM clock, and says when it has stopped moving. It reads
// no clock, so it can be tested with numbers.
class Settling {
public:
    static constexpr int64_t kPeriod = 500 * kMillisecond;
    static constexpr int64_t kLongestLoad = 10 * kSecond;

    // `load_ns` is how long the load has lasted.
    void add(int64_t load_ns, double level);
    [[nodiscard]] bool has_settled() const;

private:
    std::array<double, 4> means_{}; // of the latest periods, newest first; 0 before there is one
    int64_t period_ends_at_ = kPeriod;
    double sum_ = 0;
    double count_ = 0;
};

} // namespace gpuevent
