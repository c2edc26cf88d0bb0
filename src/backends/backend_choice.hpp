#pragma once

#include "backends/backend.hpp"

namespace gpuevent {

// Turns AUTO into a real backend, and loads it. `backend` is set even if only the load failed.
[[nodiscard]] Status load_backend(evt_backend& id, Backend*& backend);

// The backend of the NULL context, loaded.
[[nodiscard]] Status load_default_backend(Backend*& backend);

// Whether GPUEVENT_BACKEND is unset, or names CUDA or AUTO.
bool environment_allows_cuda();

// The backend of an existing context, whatever the OpenCL switch says.
Backend& backend_of(const Context& context);

void set_opencl_switch(bool on);

} // namespace gpuevent
