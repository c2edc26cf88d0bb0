#include "bench/other_streams.hpp"

#include <algorithm>
#include <atomic>

#include "events/ordering.hpp"
#include "events/record.hpp"

namespace gpuevent {
namespace {

// A query takes over 1 us, so only this many streams are asked before short work is over.
constexpr size_t kAskedInTime = 20;
// So that each part comes first, and its escape can be confirmed, within a bench's ten samples.
constexpr size_t kMostParts = 7;

constexpr int64_t kPauseAfterCaptures = kSecond;
// For all benches, since a thread that makes graphs goes on while one bench follows another.
constinit std::atomic<int64_t> paused_until{0};

bool is_default(const StreamUse& stream) {
    return !stream.context->can_join_captures(stream.native);
}

// The default stream comes last, since the blocking streams wait for what is queued on it.
template <class Visit>
Status for_each_known_stream(const StreamUse& timed, Visit visit) {
    for (const bool wants_default : {false, true}) {
        EVT_TRY(stream_table.for_each([&](const Stream& stream) {
            StreamUse other;
            other.open_native(*stream.context, stream.native);
            if (other.context != timed.context || other.native == timed.native ||
                !stream.serves_this_thread() || is_default(other) != wants_default) {
                return EVT_OK;
            }
            const Status status = visit(other);
            return status == EVT_ERROR_CAPTURED ? EVT_OK : status;
        }));
    }
    return EVT_OK;
}

bool is_busy(const StreamUse& stream) {
    return stream.context->query_stream(stream.native) == kPending;
}

bool is_busy_until(const StreamUse& stream, int64_t time) {
    while (now_ns() < time) {
        if (!is_busy(stream)) return false;
    }
    return is_busy(stream);
}

bool contains(const Vector<Native>& streams, Native stream) {
    return std::ranges::find(streams, stream) != streams.end();
}

} // namespace

bool StreamMarks::drop_reached() {
    const size_t before = marks_.size();
    const auto reached = std::ranges::remove_if(
        marks_, [](const Mark& mark) { return mark.marker->poll() != kPending; });
    while (marks_.end() != reached.begin()) marks_.pop_back();
    return marks_.size() < before;
}

bool StreamMarks::is_busy() const {
    return std::ranges::any_of(marks_,
                               [](const Mark& mark) { return mark.marker->poll() == kPending; });
}

Status OtherStreams::prepare(const StreamUse& timed) {
    survey(timed);
    knows_default_ = default_was_busy_ = false;
    EVT_TRY(for_each_known_stream(timed, [&](const StreamUse& other) {
        if (!is_default(other)) return EVT_OK;
        knows_default_ = true;
        default_was_busy_ = !is_paused() && is_busy(other);
        return EVT_OK;
    }));
    return timed.context->instruments()->follower(follower_);
}

void OtherStreams::survey(const StreamUse& timed) {
    uintptr_t captured = 0;
    count_ = 0;
    (void)for_each_known_stream(timed, [&](const StreamUse& other) {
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

bool OtherStreams::is_paused() const {
    return captured_.value_or(0) != 0 || now_ns() < paused_until.load();
}

// Any use of the default stream also breaks the capture of a blocking one.
bool OtherStreams::must_leave(const StreamUse& stream) const {
    return is_default(stream) && (default_was_busy_ || is_paused());
}

Status OtherStreams::hold(const StreamUse& timed, Marker& release) const {
    if (is_paused()) return EVT_OK;
    return for_each_known_stream(timed, [&](const StreamUse& other) {
        return must_leave(other) ? EVT_OK : wait_for_marker(other, release);
    });
}

Status OtherStreams::add(const StreamUse& named, Marker& release, StreamMarks& marks) {
    if (must_leave(named) || named.context->probe_capture(named.native) != EVT_OK) return EVT_OK;
    if (!contains(maybe_forked_, named.native)) EVT_TRY(maybe_forked_.push_back(named.native));
    EVT_TRY(wait_for_marker(named, release));
    return mark_one(named, marks);
}

Status OtherStreams::mark_one(const StreamUse& stream, StreamMarks& marks) {
    MarkerHold marker;
    EVT_TRY(mark_stream(stream, EVT_DISABLE_TIMING, marker));
    // A mark that went into a capture harms it only if it is used.
    EVT_TRY(check_not_capturing(*stream.context, stream.native));
    return marks.marks_.push_back({stream.native, std::move(marker)});
}

Status OtherStreams::mark(const StreamUse& timed, StreamMarks& marks) {
    survey(timed);
    if (is_paused()) return EVT_OK;
    EVT_TRY(for_each_known_stream(timed, [&](const StreamUse& other) {
        return must_leave(other) ? EVT_OK : mark_one(other, marks);
    }));
    return marks.empty() ? EVT_OK : add_joint_mark(*timed.context, marks);
}

Status OtherStreams::mark_default(const StreamUse& timed, StreamMarks& marks) {
    if (!knows_default_) return EVT_OK;
    survey(timed);
    return for_each_known_stream(timed, [&](const StreamUse& other) {
        return !is_default(other) || must_leave(other) ? EVT_OK : mark_one(other, marks);
    });
}

bool OtherStreams::stays_busy_until(const StreamUse& timed, int64_t time) {
    const size_t first = first_asked_.emplace(first_asked_.value_or(0));
    survey(timed);
    if (is_paused()) return false;
    bool found = false;
    for (const bool is_wrapped_round : {false, true}) {
        size_t index = 0;
        (void)for_each_known_stream(timed, [&](const StreamUse& other) {
            if (!found && (index++ < first) == is_wrapped_round && !is_default(other)) {
                found = is_busy_until(other, time);
            }
            return EVT_OK;
        });
    }
    return found;
}

void OtherStreams::ask_next_part_first() {
    if (first_asked_) *first_asked_ += std::max(kAskedInTime, count_ / kMostParts + 1);
}

// The driver takes 1.5 us to say that a mark is reached, so short work can be over before its turn
// comes. One mark that waits for the rest therefore goes first. It leaves out the streams that may
// wait for the gate, as they would keep it from being reached.
Status OtherStreams::add_joint_mark(Context& context, StreamMarks& marks) const {
    StreamUse follower;
    follower.open_native(context, follower_);
    for (const StreamMarks::Mark& mark : marks.marks_) {
        if (!contains(maybe_forked_, mark.stream)) EVT_TRY(wait_for_marker(follower, *mark.marker));
    }
    EVT_TRY(mark_one(follower, marks));
    std::ranges::rotate(marks.marks_, &marks.marks_.back());
    return EVT_OK;
}

Status OtherStreams::note_forked(const StreamMarks& unreached) {
    maybe_forked_.clear();
    for (const StreamMarks::Mark& mark : unreached.marks_)
        EVT_TRY(maybe_forked_.push_back(mark.stream));
    return EVT_OK;
}

} // namespace gpuevent
