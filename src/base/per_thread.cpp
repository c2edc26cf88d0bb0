#include "base/per_thread.hpp"

#include <pthread.h>

namespace gpuevent {
namespace {

// A thread_local's destructor would need the C++ runtime, so the hooks hang on one thread key.
constinit pthread_once_t key_once = PTHREAD_ONCE_INIT;
constinit pthread_key_t exit_key{};
constinit bool has_exit_key = false;

void run_hooks(void* first) {
    for (auto* hook = static_cast<ThreadExitHook*>(first); hook != nullptr;) {
        ThreadExitHook& due = *std::exchange(hook, hook->next);
        due.is_listed = false;
        due.run();
    }
}

} // namespace

void run_at_thread_exit(ThreadExitHook& hook) {
    pthread_once(&key_once, [] { has_exit_key = pthread_key_create(&exit_key, run_hooks) == 0; });
    if (hook.is_listed || !has_exit_key) return;
    hook.next = static_cast<ThreadExitHook*>(pthread_getspecific(exit_key));
    hook.is_listed = pthread_setspecific(exit_key, &hook) == 0;
}

} // namespace gpuevent
