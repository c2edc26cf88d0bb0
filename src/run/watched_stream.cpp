#include "run/watched_stream.hpp"

namespace gpuevent::run {
namespace {

constexpr size_t kListedNotes = 16;
// A pair that the host may have lengthened still counts if that is under this part of it.
constexpr int64_t kLatenessParts = 50;

// With no more pending than this, the GPU is keeping up with the host.
constexpr size_t kFewNotes = 4;
constexpr size_t kSearchedNotes = 256;

bool is_wait(const Note& note) { return note.use.facts.source == EVT_SOURCE_WAIT; }

Note::State state_of(const Note& note) { return note.state.load(std::memory_order_acquire); }

} // namespace

// Gives the latest note that has been passed, which proves the same of all before it, unless it was
// raced. A query takes the driver's lock, which launches need too, so this is a search that starts
// at the end where the answer should be.
Status WatchedStream::find_passed(Note*& last, bool& may_be_more) {
    Note* front = notes_.front();
    last = state_of(*front) == Note::State::kVoid ? front : nullptr;
    may_be_more = true;
    if (last != nullptr) return EVT_OK;

    Note* placed[kSearchedNotes];
    size_t count = 0;
    for (Note* note = front; note != nullptr && count < kSearchedNotes; note = note->list_next) {
        if (state_of(*note) == Note::State::kCalling || (note != front && note->use.is_raced))
            break;
        if (state_of(*note) == Note::State::kPlaced) placed[count++] = note;
    }
    size_t passed = 0;      // all below this are
    size_t pending = count; // and all from this on are
    for (size_t step = 1; passed < pending; step *= 2) {
        const size_t reach = std::min(step, (pending - passed + 1) / 2);
        const size_t asked = keeps_up_ ? pending - reach : passed + reach - 1;
        const Status status = context.context.query_event(placed[asked]->event());
        if (status != EVT_OK && status != kPending) return status;
        (status == EVT_OK ? passed : pending) = status == EVT_OK ? asked + 1 : asked;
    }
    if (passed > 0) last = placed[passed - 1];
    may_be_more = passed > 0 && passed == count;
    return EVT_OK;
}

Status WatchedStream::read_time(const Note& note, int64_t now_ns, Passed& passed) {
    if (state_of(note) != Note::State::kPlaced) return EVT_OK;
    if (note.is_timed()) {
        double ms = 0;
        const Status status = context.context.elapsed(note.start, context.context, note.stop, ms);
        if (status == EVT_ERROR_DEVICE_FAULT) return status;
        // A copy, a memset or a dependent launch can read less than an empty kernel.
        if (status == EVT_OK && note.use.facts.grid[0] != 0 && !note.use.may_overlap) {
            context.pair_offset.add_kernel_reading(to_ns(ms));
        }
        passed.ns = std::max<int64_t>(to_ns(ms) - context.pair_offset.ns(), 1);
        passed.has_time = status == EVT_OK && note.use.late_ns <= passed.ns / kLatenessParts;
    }
    if (note.use.facts.id != front_id_ || front_polls_ == 0) return EVT_OK;
    passed.share = front_shares_ / front_polls_;

    // Beside another stream, it may have been waiting for that one.
    const int64_t seen_ns = front_seen_ns_ - front_working_ns_;
    const bool was_alone = front_shares_ == front_polls_ && after_doubtful(false) == nullptr;
    if (!passed.has_time && was_alone && seen_ns >= kLongLaunch && !is_wait(note)) {
        passed.has_time = true;
        passed.ns = seen_ns + std::min(now_ns - front_seen_ns_, kPeriodToLocateFaults);
    }
    return EVT_OK;
}

Status WatchedStream::poll(int64_t now_ns, Vector<Passed>& passed) {
    // A call that waits for its own work has no event yet that would show a fault.
    if (state_of(*notes_.front()) == Note::State::kCalling && context.can_check_health) {
        EVT_TRY(context.context.check_health());
    }
    // Launches that finished beside the oldest probably had as much company.
    const double share = front_polls_ > 0 ? front_shares_ / front_polls_ : 1;
    bool has_moved = false;
    for (bool may_be_more = true; may_be_more && !notes_.empty();) {
        Note* last = nullptr;
        EVT_TRY(find_passed(last, may_be_more));
        for (const Note* note = nullptr; note != last; has_moved = true) {
            Passed one{notes_.front(), false, 0, share};
            EVT_TRY(read_time(*one.note, now_ns, one));
            EVT_TRY(passed.push_back(one));
            note = notes_.pop_front();
        }
    }

    const Note* front = notes_.front();
    const uint64_t id = front != nullptr ? front->use.facts.id : 0;
    if (std::exchange(front_id_, id) != id) {
        has_moved = true;
        front_since_ns_ = now_ns;
        front_polls_ = 0;
        front_shares_ = 0;
    }
    front_seen_ns_ = now_ns;
    watch_.end_poll(now_ns, has_moved);
    keeps_up_ = notes_.size() <= kFewNotes;
    return EVT_OK;
}

bool WatchedStream::is_working() const {
    const Note* front = notes_.front();
    return front != nullptr && state_of(*front) == Note::State::kPlaced && !is_wait(*front);
}

void WatchedStream::count_company(uint32_t working) {
    if (front_polls_++ == 0) front_working_ns_ = front_seen_ns_;
    front_shares_ += 1.0 / working;
}

void WatchedStream::abandon(List<Note>& spent) {
    while (!notes_.empty() && state_of(*notes_.front()) != Note::State::kCalling) {
        spent.push_back(*notes_.pop_front());
    }
}

// While the oldest note is pending, the stream may be in a launch that follows it. Gives the last
// of those, or null if there is no doubt.
const Note* WatchedStream::after_doubtful(bool with_overlaps) const {
    const Note* last = notes_.front()->use.follows_gap ? notes_.front() : nullptr;
    for (const Note* note = notes_.front()->list_next; note != nullptr; note = note->list_next) {
        if (!note->use.is_raced && !(with_overlaps && note->use.may_overlap)) break;
        last = note;
    }
    return last;
}

ZoneRecord WatchedStream::record_of(const Note& note, int32_t state) const {
    const bool has_begun = state != EVT_PROGRESS_QUEUED || &note == notes_.front();
    return {.facts = note.use.facts,
            .begin_ns = std::max(has_begun ? front_since_ns_ : 0, note.use.facts.queued_ns),
            .state = is_wait(note) ? EVT_PROGRESS_QUEUED : state,
            .device = context.context.device()};
}

void WatchedStream::list_unfinished(Vector<ZoneRecord>& unfinished, uint64_t& unlisted) const {
    if (notes_.empty()) return;
    const Note* doubtful = after_doubtful(false);
    int32_t state = doubtful != nullptr ? EVT_PROGRESS_UNKNOWN : EVT_PROGRESS_RUNNING;
    size_t listed = 0;
    for (const Note* note = notes_.front(); note != nullptr; note = note->list_next, ++listed) {
        if (state == EVT_PROGRESS_QUEUED && listed >= kListedNotes) break;
        if (unfinished.push_back(record_of(*note, state)) != EVT_OK) break;
        if (doubtful == nullptr || note == doubtful) state = EVT_PROGRESS_QUEUED;
    }
    unlisted += notes_.size() - listed;
}

void WatchedStream::list_after_fault(int64_t met_at_ns, Vector<ZoneRecord>& unfinished) const {
    if (notes_.empty()) return;
    const bool was_seen = watch_.saw_fault(met_at_ns) && notes_.front()->use.facts.id == front_id_;
    const Note* doubtful = was_seen ? after_doubtful(true) : notes_.back();
    int32_t state = doubtful != nullptr ? EVT_PROGRESS_UNKNOWN : EVT_PROGRESS_RUNNING;
    for (const Note* note = notes_.front(); note != nullptr; note = note->list_next) {
        if (state_of(*note) != Note::State::kVoid) {
            (void)unfinished.push_back(record_of(*note, state));
        }
        if (doubtful == nullptr || note == doubtful) state = EVT_PROGRESS_QUEUED;
    }
}

} // namespace gpuevent::run
