#include "bench/gate.hpp"

#include <algorithm>

namespace gpuevent {

Gate::~Gate() {
    watchdog_.stop(); // which opens the gate
    if (word_ != nullptr) instruments_.return_gate(*word_);
}

Status Gate::set_up() {
    EVT_TRY(instruments_.take_gate(word_));
    ticket_.store(word_->load());
    return watchdog_.start("gpuevent-gate", *this);
}

Status Gate::close(const StreamUse& stream) {
    return std::exchange(is_closed_, true) ? EVT_OK : add_barrier(stream);
}

Status Gate::close_early(const StreamUse& stream) {
    early_ticket_.store(ticket_.load() + 1);
    watchdog_.wake();
    return add_barrier(stream);
}

Status Gate::add_barrier(const StreamUse& stream) {
    // The ticket is taken before the check. If the watchdog gives up after the check, it opens the
    // gate for this ticket too, so the stream is never left behind a gate that nobody will open.
    const uint32_t ticket = ticket_.fetch_add(1) + 1;
    if (was_forced()) return EVT_OK;
    deadline_.store(deadline_after(now_ns(), patience_ns_));
    if (watchdog_parked_.load()) watchdog_.wake();
    return instruments_.wait_at_gate(stream.native, *word_, ticket);
}

// A plain store could close a gate that the watchdog has opened.
void Gate::open_barrier(uint32_t ticket) {
    uint32_t closed = ticket - 1;
    word_->compare_exchange_strong(closed, ticket);
}

int64_t Gate::open_early_if_due() {
    // The ticket is read first, so that a new one never meets an old deadline.
    const uint32_t ticket = early_ticket_.load();
    const int64_t deadline = early_deadline_.load();
    if (now_ns() < deadline) return deadline;
    open_barrier(ticket);
    return kNever;
}

void Gate::open() {
    is_closed_ = false;
    deadline_.store(kNever);
    word_->store(ticket_.load());
}

void Gate::run() {
    // Waking a thread would slow each sample down. So while samples keep coming, the watchdog wakes
    // by itself to check the deadline. It parks, and has to be woken, only once they have stopped.
    uint32_t last_seen = ticket_.load() - 1;
    while (!watchdog_.stopping() && now_ns() < deadline_.load()) {
        const uint32_t ticket = ticket_.load();
        const bool idle = std::exchange(last_seen, ticket) == ticket;
        watchdog_parked_.store(idle);
        const int64_t next_look = idle ? kNever : deadline_after(now_ns(), patience_ns_);
        watchdog_.sleep_until(std::min({next_look, deadline_.load(), open_early_if_due()}));
    }
    forced_.store(true);
    word_->store(ticket_.load());
}

} // namespace gpuevent
