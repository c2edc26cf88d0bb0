#pragma once

// Asking about a stream, or marking it, blocks while another thread is stuck in the driver. A wait
// with a timeout therefore has a library thread make those calls, and may give up on the answer.

#include <atomic>
#include <cstdint>

#include "base/job.hpp"
#include "base/text.hpp"
#include "events/marker.hpp"

namespace gpuevent {

class Errand final : public Job {
public:
    enum class Task : uint8_t { kQuery, kQueryThenMark };

    // Starts one, and gives it a moment to end. `errand` stays null if an earlier one with the same
    // task is still stuck on that stream, since a second would only tie up another thread.
    [[nodiscard]] static Status send(Task task, Handle stream, Context& context,
                                     Ref<Errand>& errand);

    // Once it is done: EVT_OK if the stream was idle. kPending if it was busy, and then also the
    // marker if asked.
    [[nodiscard]] Status take_answer(MarkerHold& marker);

    void perform() override;

private:
    explicit Errand(Task task) : task_(task) {}
    Status ask_driver();
    [[nodiscard]] uint64_t subject() const override;
    [[nodiscard]] bool is_stuck() const override;

    const Task task_;
    StreamUse stream_; // closed once the driver has answered; its context and address stay
    std::atomic<int64_t> overdue_at_{kNever};

    Status status_ = EVT_OK;
    MarkerHold marker_;
    int32_t driver_error_ = 0;
    char reason_[512] = {};
};

} // namespace gpuevent
