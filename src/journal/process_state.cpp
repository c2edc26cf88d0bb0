#include "journal/process_state.hpp"

#include <cstdio>

#include "base/scheduling.hpp"

namespace gpuevent {
namespace {

ProcessState read_state(const char* path) {
    const auto [letter, flags, start] = read_task_stat(path);
    if (letter == 0 || letter == 'Z' || letter == 'X') return {EVT_PROCESS_ENDED, start};
    return {letter == 'T' || letter == 't' ? EVT_PROCESS_STOPPED : EVT_PROCESS_RUNNING, start};
}

} // namespace

ProcessState state_of_process(int32_t pid) {
    char path[32];
    (void)std::snprintf(path, sizeof path, "/proc/%d/stat", pid);
    return read_state(path);
}

ProcessState state_of_this_process() { return read_state("/proc/self/stat"); }

} // namespace gpuevent
