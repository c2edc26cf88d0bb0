// OpenCL's availability, its switch, and finish.
// SPDX-License-Identifier: MIT
#ifndef GPUEVENT_CPP_OPENCL_HPP
#define GPUEVENT_CPP_OPENCL_HPP

#include "error.hpp"

namespace gpuevent {

[[nodiscard]] inline bool have_opencl() noexcept { return evt_have_opencl() != 0; }
[[nodiscard]] inline bool use_opencl() noexcept { return evt_use_opencl() != 0; }
[[nodiscard]] inline bool have_amd_blas() noexcept { return evt_have_amd_blas() != 0; }
[[nodiscard]] inline bool have_amd_fft() noexcept { return evt_have_amd_fft() != 0; }

// For the whole process.
inline void set_use_opencl(bool on) { check(evt_set_use_opencl(on ? 1 : 0)); }

// Blocks until every live queue that gpuevent made or wrapped is drained.
inline void opencl_finish() { check(evt_opencl_finish()); }

} // namespace gpuevent

#endif
