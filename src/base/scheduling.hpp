#pragma once

// What the kernel says of how a thread or a process is being run.

#include <sys/types.h>

#include <cstdint>

namespace gpuevent {

struct TaskStat {
    char state = 0;     // the kernel's letter, or 0 if the file cannot be read
    uint32_t flags = 0; // the kernel's PF_ bits
    uint64_t start = 0; // in clock ticks since the boot
};

// Reads a `stat` file of /proc.
[[nodiscard]] TaskStat read_task_stat(const char* path);

// Asks the kernel, so it also knows of a fork that came before the library was loaded.
[[nodiscard]] bool is_forked_without_exec();

[[nodiscard]] pid_t this_thread_id();

// Whether a thread of this process would go on if it could: it is neither asleep nor running.
// Finding out takes a millisecond.
[[nodiscard]] bool is_kept_from_running(pid_t thread);

// What the calling thread has had of the CPU so far.
struct ThreadUsage {
    [[nodiscard]] static ThreadUsage now();

    int64_t wall_ns = 0;
    int64_t cpu_ns = 0;
    int64_t sleeps = 0;
    int64_t preemptions = 0;
};

} // namespace gpuevent
