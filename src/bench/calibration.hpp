#pragma once

#include "bench/sampler.hpp"

namespace gpuevent {

// What a pair of events reads of known things, as a sampler now takes it. Times are in ms.
struct Calibration {
    [[nodiscard]] bool has_offset() const { return kernel_offset > 0; }

    bool gated = false;
    double step = 0;           // of the clock that times events
    double empty_interval = 0; // nothing between the events

    // These are 0 without a gate, or if the device was too busy to tell.
    double empty_kernel = 0;
    // What a pair reads beyond a kernel's duration: the above, less that kernel's time in a graph.
    double kernel_offset = 0;
    double offset_error = 0;
};

// The step is measured once for each context, and the offset once for each kind of flush too. The
// sampler may lose its gate meanwhile.
[[nodiscard]] Status calibrate(Sampler& sampler, Flush flush, bool with_offset, Calibration& found);

} // namespace gpuevent
