#include "base/scheduling.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "base/time.hpp"
#include "base/uncancellable.hpp"

namespace gpuevent {
namespace {

// As pthread_getcpuclockid makes it, which would need the thread to be alive still.
clockid_t cpu_clock_of(pid_t thread) {
    return static_cast<clockid_t>((~static_cast<unsigned>(thread) << 3) | 6);
}

} // namespace

TaskStat read_task_stat(const char* path) {
    const Uncancellable uncancellable;
    char line[1024] = {};
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return {};
    const ssize_t length = read(file, line, sizeof line - 1);
    close(file);
    // The program's name comes in brackets, and may itself hold one. The state is the first field
    // after it, the flags are the seventh, and the start is the twentieth.
    const char* fields = length > 0 ? std::strrchr(line, ')') : nullptr;
    constexpr const char* kFormat =
        ") %c %*s %*s %*s %*s %*s %u %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %" SCNu64;
    TaskStat found;
    if (fields == nullptr) return {};
    // NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers
    if (std::sscanf(fields, kFormat, &found.state, &found.flags, &found.start) != 3) return {};
    return found;
}

bool is_forked_without_exec() {
    constexpr uint32_t kForkedWithoutExec = 0x40; // PF_FORKNOEXEC
    return (read_task_stat("/proc/self/stat").flags & kForkedWithoutExec) != 0;
}

pid_t this_thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

bool is_kept_from_running(pid_t thread) {
    const int64_t cpu_before_ns = now_ns(cpu_clock_of(thread));
    nap(kMillisecond);
    char path[48];
    (void)std::snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    const char state = read_task_stat(path).state;
    return state != 0 && state != 'S' &&
           now_ns(cpu_clock_of(thread)) - cpu_before_ns < 100 * kMicrosecond;
}

ThreadUsage ThreadUsage::now() {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return {.wall_ns = now_ns(),
            .cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID),
            .sleeps = usage.ru_nvcsw,
            .preemptions = usage.ru_nivcsw};
}

} // namespace gpuevent
