// CUPTI's activity records, the reference for kernel times.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bench {

// A kernel, a copy or a memset.
struct Activity {
    int64_t start_ns;
    int64_t end_ns;
    std::string description;
};

// For the rest of the process's life: CUPTI changes how every kernel is launched.
void attach_profiler();

// What has finished since the last call, by start time.
std::vector<Activity> take_activities();

} // namespace bench
