#pragma once

#include <atomic>
#include <cstdint>

namespace gpuevent {

// What the waits on one event or stream have been like. It is only a hint, so races are harmless;
// wait/pacer.cpp gives the bits their meaning. Zero is no history.
using PaceHistory = std::atomic<uint64_t>;

} // namespace gpuevent
