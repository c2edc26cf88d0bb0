#pragma once

#include <cstdint>

#include "trace/zone_log.hpp"

namespace gpuevent {

struct TraceSnapshot {
    const char* label = "";
    const char* dump_reason = nullptr;
    Vector<ZoneRecord> zones;
    Vector<ZoneRecord> unfinished;
    uint64_t dropped = 0;
    uint64_t overwritten = 0;
    uint64_t negative = 0;
    int64_t uncertainty_ns = 0;
};

// Chrome's trace format. It reorders the snapshot's zones. The timeout is OutputFile's.
[[nodiscard]] Status write_trace_json(TraceSnapshot& snapshot, const char* path,
                                      int64_t timeout_ns);

} // namespace gpuevent
