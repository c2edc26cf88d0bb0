#include "bench/known_streams.hpp"

#include <algorithm>
#include <atomic>

#include "events/ordering.hpp"
#include "events/record.hpp"

namespace gpuevent {
namespace {

constexpr int64_t kPauseAfterCaptures = kSecond;
// For all benches, since a thread that makes graphs goes on while one bench follows another.
constinit std::atomic<int64_t> paused_until{0};

// The default stream comes last, since the blocking streams wait for what is queued on it.
template <class Visit>
Status for_each_other_stream(const StreamUse& timed, Visit visit) {
    for (const bool is_default : {false, true}) {
        EVT_TRY(stream_table.for_each([&](const Stream& stream) {
            if (stream.context.get() != timed.context || stream.native == timed.native ||
                !stream.serves_this_thread() ||
                timed.context->can_join_captures(stream.native) == is_default) {
                return EVT_OK;
            }
            StreamUse other;
            other.open_native(*timed.context, stream.native);
            const Status status = visit(other);
            return status == EVT_ERROR_CAPTURED ? EVT_OK : status;
        }));
    }
    return EVT_OK;
}

} // namespace

bool KnownMarks::drop_reached() {
    const size_t before = marks_.size();
    const auto reached = std::ranges::remove_if(
        marks_, [](const Mark& mark) { return mark.marker->poll() != kPending; });
    while (marks_.end() != reached.begin()) marks_.pop_back();
    return marks_.size() < before;
}

bool KnownMarks::is_busy() const {
    return std::ranges::any_of(marks_,
                               [](const Mark& mark) { return mark.marker->poll() == kPending; });
}

Status KnownStreams::prepare(const StreamUse& timed) {
    survey(timed);
    return timed.context->instruments()->follower(follower_);
}

void KnownStreams::survey(const StreamUse& timed) {
    uintptr_t captured = 0;
    count_ = 0;
    (void)for_each_other_stream(timed, [&](const StreamUse& other) {
        ++count_;
        if (other.context->probe_capture(other.native) != EVT_OK) {
            captured += reinterpret_cast<uintptr_t>(other.native) + 1; // the default stream is 0
        }
        return EVT_OK;
    });
    if (std::exchange(captured_, captured).value_or(captured) != captured) {
        paused_until.store(now_ns() + kPauseAfterCaptures);
    }
}

bool KnownStreams::is_paused() const {
    return captured_.value_or(0) != 0 || now_ns() < paused_until.load();
}

Status KnownStreams::hold(const StreamUse& timed, Marker& release) const {
    if (is_paused()) return EVT_OK;
    return for_each_other_stream(
        timed, [&](const StreamUse& other) { return wait_for_marker(other, release); });
}

Status KnownStreams::mark(const StreamUse& timed, const UsedStreams& used, KnownMarks& marks) {
    survey(timed);
    if (is_paused()) return EVT_OK;
    EVT_TRY(for_each_other_stream(timed, [&](const StreamUse& other) {
        if (used.contains(other.native)) return EVT_OK;
        MarkerHold marker;
        EVT_TRY(mark_stream(other, EVT_DISABLE_TIMING, marker));
        // A mark that went into a capture harms it only if it is used.
        EVT_TRY(check_not_capturing(*other.context, other.native));
        return marks.marks_.push_back({other.native, std::move(marker)});
    }));
    return marks.empty() ? EVT_OK : add_joint_mark(*timed.context, marks);
}

// The driver takes 1.5 us to say that a mark is reached, so short work can be over before its turn
// comes. One mark that waits for the rest therefore goes first. It leaves out the streams that wait
// for the gate, as they would keep it from being reached.
Status KnownStreams::add_joint_mark(Context& context, KnownMarks& marks) const {
    StreamUse follower;
    follower.open_native(context, follower_);
    for (const KnownMarks::Mark& mark : marks.marks_) {
        if (std::ranges::find(forked_, mark.stream) != forked_.end()) continue;
        EVT_TRY(wait_for_marker(follower, *mark.marker));
    }
    MarkerHold joint;
    EVT_TRY(mark_stream(follower, EVT_DISABLE_TIMING, joint));
    EVT_TRY(marks.marks_.push_back({follower_, std::move(joint)}));
    std::swap(marks.marks_[0], marks.marks_.back());
    return EVT_OK;
}

Status KnownStreams::note_forked(const KnownMarks& unreached) {
    forked_.clear();
    for (const KnownMarks::Mark& mark : unreached.marks_) EVT_TRY(forked_.push_back(mark.stream));
    return EVT_OK;
}

} // namespace gpuevent
