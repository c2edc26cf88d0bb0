#pragma once

#include <cstdint>

#include "base/text.hpp"

namespace gpuevent {

// A trace's options, checked and with the defaults filled in.
struct TracePlan {
    [[nodiscard]] Status read(const evt_trace_options& options);

    size_t history_zones = 65536;
    size_t in_flight_zones = 8192;
    Name label = {};
    bool survives_faults = false;
    int64_t stall_ns = 0;   // 0 if no zone ever stalls
    Buffer<char> dump_path; // absolute, or null
};

} // namespace gpuevent
