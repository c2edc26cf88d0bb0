// Stands in for the OpenCL backend in a build without it.

#include "backends/backend.hpp"

namespace gpuevent {

Backend* opencl_backend() { return nullptr; }
bool opencl_has_platform() { return false; }
bool opencl_has_amd_blas() { return false; }
bool opencl_has_amd_fft() { return false; }
Status finish_opencl_queues() { return EVT_OK; }

} // namespace gpuevent
