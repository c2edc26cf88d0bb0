#pragma once

#include "bench/sampler.hpp"

namespace gpuevent {

// The time between two events with nothing between them, as the sampler now takes it.
[[nodiscard]] Status measure_empty_interval(Sampler& sampler, double& ms);

// What a gated pair of events reads beyond the duration of the kernel between them: the gated time
// of an empty kernel, less that kernel's time in a long graph. It is measured once for each context
// and kind of flush. `ms` is 0 if the device was too busy to tell, or the gate is gone.
[[nodiscard]] Status calibrated_offset(Sampler& sampler, Flush flush, double& ms);

} // namespace gpuevent
