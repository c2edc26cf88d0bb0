#pragma once

#include <cstdint>

#include "trace/zone_log.hpp"

namespace gpuevent {

struct TraceSnapshot {
    const char* label = "";
    Vector<FinishedZone> zones;
    uint64_t dropped = 0;
    uint64_t overwritten = 0;
    uint64_t unfinished = 0;
};

// Chrome's trace format. It reorders the snapshot's zones.
[[nodiscard]] Status write_trace_json(TraceSnapshot& snapshot, const char* path);

} // namespace gpuevent
