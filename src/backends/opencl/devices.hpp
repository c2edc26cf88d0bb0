#pragma once

#include "backends/opencl/loader.hpp"
#include "base/vector.hpp"

namespace gpuevent::opencl {

// The usable ones: GPUs, then accelerators, then the rest. Fails if there is none.
[[nodiscard]] Status list_devices(std::span<const cl_platform_id> platforms,
                                  Vector<cl_device_id>& usable);

// The number of the device, or of the one that it is a part of.
[[nodiscard]] Status number_of(cl_device_id device, int32_t& number);

// 1000 * major + 10 * minor, or 0 if the device gives it in no known form.
[[nodiscard]] Status read_version(cl_device_id device, int32_t& version);
[[nodiscard]] Status describe_opencl_device(cl_device_id device, evt_device_info& info);

// Whether a command stays CL_QUEUED for exactly as long as it has others to wait for.
[[nodiscard]] Status submits_only_when_ready(cl_device_id device, bool& answer);

} // namespace gpuevent::opencl
