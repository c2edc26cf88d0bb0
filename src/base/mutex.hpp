#pragma once

#include <pthread.h>

#include "base/memory.hpp"

namespace gpuevent {

// std::mutex would link the C++ runtime's exceptions, and with them a global constructor.
class Mutex : Immovable {
public:
    void lock() { pthread_mutex_lock(&mutex_); }
    [[nodiscard]] bool try_lock() { return pthread_mutex_trylock(&mutex_) == 0; }
    void unlock() { pthread_mutex_unlock(&mutex_); }

private:
    pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
};

class Lock : Immovable {
public:
    explicit Lock(Mutex& mutex) : mutex_(mutex) { mutex_.lock(); }
    ~Lock() { mutex_.unlock(); }

private:
    Mutex& mutex_;
};

// Lets go of a held mutex for one scope.
class Unlock : Immovable {
public:
    explicit Unlock(Mutex& mutex) : mutex_(mutex) { mutex_.unlock(); }
    ~Unlock() { mutex_.lock(); }

private:
    Mutex& mutex_;
};

} // namespace gpuevent
