#pragma once

#include <atomic>
#include <cstdint>

#include "base/memory.hpp"

namespace gpuevent {

// std::mutex would link the C++ runtime's exceptions, and with them a global constructor. The C
// library's cannot be inlined, which a zone would feel.
class Mutex : Immovable {
public:
    void lock() {
        uint32_t expected = kFree;
        if (!state_.compare_exchange_strong(expected, kHeld)) [[unlikely]]
            lock_contended();
    }
    void unlock() {
        if (state_.exchange(kFree) == kWanted) [[unlikely]]
            wake_one();
    }

private:
    static constexpr uint32_t kFree = 0;
    static constexpr uint32_t kHeld = 1;
    static constexpr uint32_t kWanted = 2; // held, and another thread may be asleep on it

    void lock_contended();
    void wake_one();

    std::atomic<uint32_t> state_{kFree};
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
