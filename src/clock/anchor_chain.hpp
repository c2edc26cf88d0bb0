#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/backend.hpp"

namespace gpuevent {

// A point whose time is known on both clocks.
struct Anchor {
    Native event = nullptr; // null if it was a mark
    int64_t device_ns = 0;  // from the first anchor
    int64_t host_ns = 0;
};

// Host times between which a record is sure to have completed.
struct Bracket {
    int64_t earliest = 0;
    int64_t latest = INT64_MAX;
    [[nodiscard]] int64_t width() const { return latest - earliest; }
};

// The arithmetic of mapping a device's clock to the host's: anchors in order of time, dense for the
// recent past and ever sparser before that.
class AnchorChain {
public:
    static constexpr size_t kCapacity = 96;

    [[nodiscard]] std::span<const Anchor> anchors() const { return {anchors_, count_}; }
    [[nodiscard]] bool empty() const { return count_ == 0; }
    [[nodiscard]] const Anchor& newest() const { return anchors_[count_ - 1]; }

    // Returns the event of the anchor that had to make room, or null.
    Native append(Native event, int64_t device_ns_after_newest, Bracket bracket);

    [[nodiscard]] const Anchor& nearest(int64_t device_ns) const;
    [[nodiscard]] int64_t host_time(int64_t device_ns) const;

private:
    Native thin_out();
    void estimate_drift();

    Anchor anchors_[kCapacity];
    size_t count_ = 0;
    double drift_ = 0; // host time per device time, less one
};

} // namespace gpuevent
