#pragma once

// Asking about a stream, or marking it, blocks while another thread is stuck in the driver. A call
// that must not block therefore has a library thread do it, and may stop waiting for the answer.

#include <atomic>
#include <cstdint>

#include "base/list.hpp"
#include "base/ref_counted.hpp"
#include "base/saved_status.hpp"
#include "wait/awaited_work.hpp"

namespace gpuevent {

// The longest that a call which never blocks gives the driver to answer.
inline constexpr int64_t kLongestPatience = 10 * kMillisecond;

class Courier;

class Errand final : public RefCounted<Errand>, public ListNode<Errand> {
public:
    enum class Task : uint8_t {
        kQuery,
        kMark,
        kQueryThenMark, // even an idle stream may take a while to reach a marker
        kMarkContext,   // `stream` is NULL
    };

    // A NULL stream is the context's default one. The sender calls abandon() in the end.
    [[nodiscard]] static Status send(Task task, Handle stream, Context& context,
                                     Ref<Errand>& errand);
    ~Errand();

    // Returns once there is an answer, or the driver has kept the library's thread for that long.
    // The time that the thread first waits for a CPU is not counted.
    void wait_for_answer(int64_t patience_ns) const;
    [[nodiscard]] bool is_answered() const { return answered_.load(); }
    // Once it is answered: EVT_OK if the work is done. Else kPending, with a marker if one was
    // made.
    [[nodiscard]] Status take_answer(MarkerHold& marker);
    // What has not been done yet never will be, and destroying a wrapped stream need not wait.
    void abandon();

    // These are for an errand that is not answered yet. The id is 0 if it is not known.
    [[nodiscard]] uint64_t stream_id() const;
    [[nodiscard]] Turn turn() const;

private:
    friend class Courier;
    enum class Stage : uint8_t { kQueued, kAsking, kMarking, kOver };

    explicit Errand(Task task);
    void perform();
    Status ask_stream();
    Status mark_context();
    Status take_marker_to_record(bool wait_for_driver);
    bool go_on_to(Stage stage);
    void tell_stream_of_abandon(bool is_asking) const;

    const Task task_;
    StreamUse stream_;     // closed once the errand is over
    Ref<Courier> courier_; // null where the driver never blocks, as the sender then does the work
    uint64_t number_ = 0;
    bool finds_others_stuck_ = false;

    // Under the couriers' mutex.
    Stage stage_ = Stage::kQueued;
    bool abandoned_ = false;

    std::atomic<bool> answered_{false};
    SavedStatus answer_;
    MarkerHold marker_;
};

} // namespace gpuevent
