#include "base/process.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "base/hash_table.hpp"
#include "base/uncancellable.hpp"

namespace gpuevent {

constinit std::atomic<uint32_t> detail::fork_epoch{2};
constinit uint32_t detail::first_generation = 0;

namespace {

constinit pthread_once_t once = PTHREAD_ONCE_INIT;

void enter_child() { detail::fork_epoch.fetch_add(2); }

void set_up() {
    uint32_t& seed = detail::first_generation;
    if (syscall(SYS_getrandom, &seed, sizeof seed, GRND_NONBLOCK) < 0) {
        const uint64_t noise = reinterpret_cast<uintptr_t>(&once) ^ static_cast<uint64_t>(now_ns());
        seed = static_cast<uint32_t>((noise * kHashMultiplier) >> 32);
    }
    pthread_atfork(nullptr, nullptr, enter_child);
}

} // namespace

void watch_for_forks() { pthread_once(&once, set_up); }

bool is_forked_without_exec() {
    constexpr unsigned kForkedWithoutExec = 0x40; // the kernel's PF_FORKNOEXEC
    const Uncancellable uncancellable;
    char line[512] = {};
    const int file = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    const ssize_t length = read(file, line, sizeof line - 1);
    close(file);
    // The flags are the seventh field after the program's name, which may itself hold brackets.
    const char* fields = length > 0 ? std::strrchr(line, ')') : nullptr;
    unsigned flags = 0;
    // NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers
    return fields != nullptr && std::sscanf(fields, ") %*c %*d %*d %*d %*d %*d %u", &flags) == 1 &&
           (flags & kForkedWithoutExec) != 0;
}

} // namespace gpuevent
