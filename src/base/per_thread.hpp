#pragma once

#include <cstdint>
#include <memory>

#include "base/process.hpp"

namespace gpuevent {

// Something to run when the calling thread ends. It must be thread-local itself.
struct ThreadExitHook {
    void (*run)() = nullptr;
    ThreadExitHook* next = nullptr;
    bool is_listed = false;
};

// Does nothing for a hook that is listed already, or if the process has no thread key left.
void run_at_thread_exit(ThreadExitHook& hook);

// One T for each thread. T::at_thread_exit() hands back what it has cached. In the child of a fork
// it starts afresh, since what it had cached is the parent's.
template <class T>
class PerThread {
public:
    static T& get() {
        if (own.epoch != fork_epoch()) [[unlikely]]
            start();
        return own.value;
    }

private:
    struct Storage {
        uint32_t epoch = 0; // 0 until the first use, and again once the thread is ending
        ThreadExitHook hook;
        T value;
    };

    [[gnu::cold, gnu::noinline]] static void start() {
        watch_for_forks();
        std::construct_at(&own.value);
        own.epoch = fork_epoch();
        own.hook.run = finish;
        run_at_thread_exit(own.hook);
    }

    static void finish() {
        if (own.epoch == fork_epoch()) own.value.at_thread_exit();
        own.epoch = 0;
    }

    static constinit inline thread_local Storage own{};
};

} // namespace gpuevent
