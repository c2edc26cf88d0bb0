// Tells when a kernel ended, by spinning on another thread until its last store arrives.
#pragma once

#include <atomic>
#include <thread>

#include "cuda/gpu.hpp"

namespace bench {

class Observer {
public:
    Observer() : thread_([this](const std::stop_token& stop) { observe(stop); }) {}

    void launch(const Stream& stream, int64_t ns) { stream.store_after(ns, word_, ++launched_); }

    // How long after the last launch's store `woke_ns` was.
    [[nodiscard]] double lateness_us(int64_t woke_ns) const {
        require(word_.load() == launched_, "a wait returned before its kernel had ended");
        while (seen_ != launched_) std::this_thread::yield();
        return to_us(woke_ns - seen_ns_);
    }

private:
    void observe(const std::stop_token& stop) {
        uint32_t last = 0;
        while (!stop.stop_requested()) {
            const uint32_t value = word_.load();
            if (value == last) continue;
            seen_ns_ = now_ns();
            seen_ = last = value;
        }
    }

    MappedWord word_;
    uint32_t launched_ = 0;
    std::atomic<uint32_t> seen_ = 0;
    std::atomic<int64_t> seen_ns_ = 0;
    std::jthread thread_;
};

} // namespace bench
