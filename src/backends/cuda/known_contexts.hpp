#pragma once

// Every CUDA context that the library has met, and the primary ones that it has retained.

#include "backends/cuda/context.hpp"

namespace gpuevent::cuda {

inline constexpr int32_t kMaxDevices = 256;

// The CudaContext of a live native one.
[[nodiscard]] Status identify(CUcontext native, ContextRef& context);

// Starts the device's primary context if need be.
[[nodiscard]] Status open_primary(int32_t device, ContextRef& context);

// For a thread whose current context is dead. A primary context stays current after a reset and
// comes back at the same address; anything else gives CONTEXT_LOST.
[[nodiscard]] Status revive_current(CUcontext current, ContextRef& context);

// Device 0's primary context, unless that would have to be started while another context is live.
[[nodiscard]] Status choose_fallback(ContextRef& context);

} // namespace gpuevent::cuda
