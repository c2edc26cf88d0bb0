#pragma once

// What a NULL context means: the thread's current one, else the one that was set as the default,
// else whichever the backend falls back on.

#include "backends/backend.hpp"
#include "handles/handle.hpp"

namespace gpuevent {

// NULL clears it.
[[nodiscard]] Status set_default_context(Handle context);

[[nodiscard]] Status resolve_default_context(ContextRef& context);
// For a wrap, whose native object is CUDA's whatever the default backend is.
[[nodiscard]] Status resolve_default_cuda_context(ContextRef& context);

// For an event that gets its context later. It loads the driver and says which backend that is,
// but starts no context.
[[nodiscard]] Status prepare_default_context(evt_backend& backend);

} // namespace gpuevent
