#pragma once

#include <atomic>
#include <cstdint>
#include <new>

#include "base/memory.hpp"
#include "base/time.hpp"

namespace gpuevent {

namespace detail {
extern constinit std::atomic<uint32_t> fork_epoch;
extern constinit uint32_t first_generation;
} // namespace detail

// Even, never 0, and different in the child of each fork.
inline uint32_t fork_epoch() { return detail::fork_epoch.load(std::memory_order_relaxed); }

// Must have been called before any state that a fork would spoil exists.
void watch_for_forks();

// Random for each load of the library, so that two copies refuse each other's handles. It is set
// by the time that any PerProcess has been used.
inline uint32_t first_generation() { return detail::first_generation; }

// State that starts afresh in the child of a fork, where its locks may be held by threads that no
// longer exist. It needs no global constructor, and is destroyed only on request.
template <class T>
class PerProcess : Immovable {
public:
    // The arguments are for T's constructor.
    template <class... Arguments>
    T& get(Arguments&... arguments) {
        if (!is_current()) [[unlikely]]
            renew(arguments...);
        return object();
    }
    T* operator->() { return &get(); }

    void destroy() {
        if (is_current()) object().~T();
    }

private:
    T& object() { return *std::launder(reinterpret_cast<T*>(storage_)); }

    [[nodiscard]] bool is_current() const {
        return epoch_.load(std::memory_order_acquire) == fork_epoch();
    }

    template <class... Arguments>
    [[gnu::cold, gnu::noinline]] void renew(Arguments&... arguments) {
        watch_for_forks();
        const uint32_t ready = fork_epoch();
        const uint32_t building = ready + 1;
        uint32_t seen = epoch_.load();
        if (seen != ready && seen != building && epoch_.compare_exchange_strong(seen, building)) {
            ::new (static_cast<void*>(storage_)) T(arguments...);
            epoch_.store(ready);
        }
        spin_until([this] { return is_current(); });
    }

    std::atomic<uint32_t> epoch_{0};
    alignas(T) unsigned char storage_[sizeof(T)] = {};
};

} // namespace gpuevent
