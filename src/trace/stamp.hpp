#pragma once

#include <cstdint>

#include "clock/mark_board.hpp"
#include "clock/probes.hpp"
#include "events/marker.hpp"

namespace gpuevent {

// The begin or the end of a zone on a running stream: an event, or a mark.
class Stamp {
public:
    // May block. Gives kCapturing, and does nothing, if the stream is being captured.
    [[nodiscard]] Status place(const StreamUse& stream, Dial dial);

    [[nodiscard]] bool is_placed() const { return marker_ || mark_; }
    // EVT_OK once the GPU has passed it, else kPending. An event cannot say after a fault.
    [[nodiscard]] Status poll() const;
    // For two stamps of one dial. May give kPending.
    [[nodiscard]] Status time_until(const Stamp& later, double& ms) const;

    // One of these two, once it has been passed.
    [[nodiscard]] const MarkerHold& marker() const { return marker_; }
    [[nodiscard]] uint64_t mark_time() const;

private:
    MarkerHold marker_;
    MarkHold mark_;
};

} // namespace gpuevent
