#include "trace/stamp.hpp"

#include "events/pool.hpp"

namespace gpuevent {
namespace {

[[gnu::noinline]] Status launch_mark(const StreamUse& stream, MarkHold& mark) {
    EVT_TRY(stream.context->probe_capture(stream.native));
    MarkBoard* board = nullptr;
    EVT_TRY(MarkBoard::of(*stream.context, board));
    MarkHold taken;
    EVT_TRY(board->take(taken));
    EVT_TRY(taken.launch(stream.native));
    mark = std::move(taken);
    return EVT_OK;
}

} // namespace

Status Stamp::place(const StreamUse& stream, Dial dial) {
    if (dial == Dial::kMarks) return launch_mark(stream, mark_);
    MarkerHold taken;
    EVT_TRY(take_marker(*stream.context, EVT_DEFAULT, taken));
    EVT_TRY(taken->record(stream));
    marker_ = std::move(taken);
    return EVT_OK;
}

Status Stamp::poll() const {
    if (marker_) return marker_->poll();
    uint64_t time = 0;
    return mark_.find_time(time) ? EVT_OK : kPending;
}

Status Stamp::time_until(const Stamp& later, double& ms) const {
    if (marker_) return elapsed_between(*marker_, *later.marker_, ms);
    uint64_t from = 0;
    uint64_t to = 0;
    if (!later.mark_.find_time(to) || !mark_.find_time(from)) return kPending;
    ms = to_ms(ns_between(from, to));
    return EVT_OK;
}

uint64_t Stamp::mark_time() const {
    uint64_t time = 0;
    [[maybe_unused]] const bool passed = mark_.find_time(time);
    assert(passed);
    return time;
}

} // namespace gpuevent
