#pragma once

// Asking about a stream, or marking it, blocks while another thread is stuck in the driver. A wait
// with a timeout therefore has a library thread make those calls, and may give up on the answer.

#include <atomic>
#include <cstdint>

#include "base/text.hpp"
#include "events/marker.hpp"

namespace gpuevent {

class Errand : public Allocated, Immovable {
public:
    enum class Task : uint8_t { kQuery, kQueryThenMark };

    // Starts one, and gives it a moment to end. `errand` stays null if an earlier one with the same
    // task is still stuck on that stream, since a second would only tie up another thread.
    [[nodiscard]] static Status send(Task task, Handle stream, Context& context,
                                     Ref<Errand>& errand);

    void retain() { references_.fetch_add(1); }
    void release() {
        if (references_.fetch_sub(1) == 1) delete this;
    }

    [[nodiscard]] bool is_answered() const { return answered_.load(); }
    // EVT_OK if the stream was idle. kPending if it was busy, and then also the marker if asked.
    [[nodiscard]] Status take_answer(MarkerHold& marker);

    // For the thread that runs it.
    void perform();
    void answer() { answered_.store(true); }
    [[nodiscard]] bool holds_up(const Errand& later) const;

private:
    explicit Errand(Task task) : task_(task) {}
    Status ask_driver();
    [[nodiscard]] bool is_overdue() const;

    const Task task_;
    StreamUse stream_; // closed once the driver has answered; its context and address stay
    std::atomic<uint32_t> references_{0};
    std::atomic<int64_t> overdue_at_{kNever};
    std::atomic<bool> answered_{false};

    Status status_ = EVT_OK;
    MarkerHold marker_;
    int32_t driver_error_ = 0;
    char reason_[512] = {};
};

} // namespace gpuevent
