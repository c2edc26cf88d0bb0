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
    if (deadline_.load() != kNever) return EVT_OK;
    // The ticket comes first: either the watchdog's last act opens it, or we see that act here.
    const uint32_t ticket = ticket_.fetch_add(1) + 1;
    if (was_forced()) return EVT_OK;
    deadline_.store(deadline_after(now_ns(), patience_ns_));
    if (watchdog_parked_.load()) watchdog_.wake();
    return instruments_.wait_at_gate(stream.native, *word_, ticket);
}

void Gate::open() {
    deadline_.store(kNever);
    word_->store(ticket_.load());
}

void Gate::run() {
    // While samples are being taken it looks now and then, so that none of them has to wake it.
    uint32_t last_seen = ticket_.load() - 1;
    while (!watchdog_.stopping() && now_ns() < deadline_.load()) {
        const uint32_t ticket = ticket_.load();
        const bool idle = std::exchange(last_seen, ticket) == ticket;
        watchdog_parked_.store(idle);
        const int64_t next_look = idle ? kNever : deadline_after(now_ns(), patience_ns_);
        watchdog_.sleep_until(std::min(next_look, deadline_.load()));
    }
    forced_.store(true);
    open();
}

} // namespace gpuevent
