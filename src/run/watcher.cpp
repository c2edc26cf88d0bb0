#include "run/watcher.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <bit>

namespace gpuevent::run {
namespace {

// Waking the thread costs a launch several microseconds, so it does not rest in a short pause.
constexpr int64_t kRestAfter = 20 * kMillisecond;
constexpr int64_t kSlowPeriod = 5 * kMillisecond;
// At a fault, our own query can block for 0.6 s.
constexpr int64_t kPatienceAtFault = 2 * kSecond;
constexpr int64_t kPatienceToCatchUp = 250 * kMillisecond;

// On a busy machine, a thread that wakes may wait out another's turn, which is longer than a fault
// can be seen. From Linux 6.12, one that asks for short turns goes first. It gets no more CPU time.
void ask_for_short_turns() {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t turn_ns, deadline, period;
    } attributes{};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
    attributes.turn_ns = 100 * kMicrosecond;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

} // namespace

bool Watcher::wait_for_round(int64_t patience_ns) {
    const uint64_t round = rounds_asked_.fetch_add(1) + 1;
    const int64_t deadline = now_ns() + patience_ns;
    worker_.wake();
    spin_until([&] {
        return rounds_served_.load() >= round || worker_.finished() || now_ns() > deadline;
    });
    return rounds_served_.load() >= round;
}

bool Watcher::catch_up() {
    return (pace_.load() == Pace::kResting && !notes_.has_new()) ||
           wait_for_round(kPatienceToCatchUp);
}

void Watcher::report_fault(CUresult result) {
    if (has_published_fault_.load()) return;
    reported_fault_.store(result);
    wait_for_round(kPatienceAtFault);
    has_published_fault_.store(true);
}

void Watcher::pause() {
    if (pauses_.load() == 0) catch_up();
    pauses_.fetch_add(1);
    spin_until([this] { return !is_polling_.load(); });
}

void Watcher::run() {
    const OwnCalls own;
    ask_for_short_turns();
    for (bool is_last = false; !is_last;) {
        // At exit, the last round comes before the driver shuts down and takes the times with it.
        is_last = worker_.stopping();
        const uint64_t asked = rounds_asked_.load();
        const int64_t began_ns = now_ns();
        pace_.store(Pace::kQuick);
        is_polling_.store(true);
        if (pauses_.load() == 0) {
            make_round();
            rounds_served_.store(asked);
        }
        is_polling_.store(false);
        if (!is_last) sleep_after_round(began_ns);
    }
}

// The pace is set before the last look at the notes, so a launch is either seen here or wakes us.
void Watcher::sleep_after_round(int64_t began_ns) {
    if (streams_.empty() && began_ns - active_at_ns_ >= kRestAfter) {
        pace_.store(Pace::kResting);
        if (notes_.has_new()) return worker_.sleep_until(began_ns + kPeriodToLocateFaults);
        publish();
        return worker_.sleep_until(kNever);
    }
    bool is_slow = quick_notes_ == 0 && began_ns - quick_at_ns_ >= kRestAfter;
    if (is_slow) {
        pace_.store(Pace::kSlow);
        is_slow = !notes_.has_new_without_marks();
    }
    worker_.sleep_until(began_ns + (is_slow ? kSlowPeriod : kPeriodToLocateFaults));
}

void Watcher::make_round() {
    const CUresult reported = reported_fault_.load();
    progress_.seen_at_ns = now_ns();
    take_notes();
    if (!streams_.empty()) active_at_ns_ = progress_.seen_at_ns;
    if (quick_notes_ > 0) quick_at_ns_ = progress_.seen_at_ns;
    poll_streams();
    count_company();
    collect_replays();
    account_for_passed();
    if (reported != CUDA_SUCCESS && progress_.fault == EVT_OK) {
        progress_.fault = EVT_ERROR_DEVICE_FAULT;
        progress_.driver_error = reported;
    }
    for (WatchedStream* next = streams_.front(); next != nullptr;) {
        WatchedStream& stream = *std::exchange(next, next->list_next);
        if (!stream.notes().empty()) continue;
        streams_.remove(stream);
        stream.is_polled = false;
    }
    for (const Note* note = spent_.front(); note != nullptr; note = note->list_next) {
        if (note->needs_quick_polls()) --quick_notes_;
    }
    notes_.give_back(spent_);
    publish();
    last_round_ns_ = progress_.seen_at_ns;
}

void Watcher::take_notes() {
    List<Note> taken;
    notes_.take_new(taken);
    while (Note* note = taken.pop_front()) {
        WatchedStream& stream = *note->use.stream;
        if (first_launch_ns_ == 0) first_launch_ns_ = note->use.facts.queued_ns;
        if (!std::exchange(stream.is_polled, true)) streams_.push_back(stream);
        devices_seen_ |= uint64_t{1} << (stream.context.context.device() % 64);
        if (note->use.twin != 0) replays_.add_note(*note);
        if (note->needs_quick_polls()) ++quick_notes_;
        stream.add(*note);
    }
}

void Watcher::poll_streams() {
    const ThreadUsage before = ThreadUsage::now();
    for (WatchedStream* stream = streams_.front(); stream != nullptr; stream = stream->list_next) {
        if (!stream->context.has_ended.load()) {
            const int64_t began_ns = now_ns();
            const Status status = stream->poll(began_ns, passed_);
            // Any other failure may pass, so the next round asks again.
            if (status == EVT_ERROR_DEVICE_FAULT || status == EVT_ERROR_CONTEXT_LOST ||
                status == EVT_ERROR_SHUT_DOWN) {
                end_context(stream->context, status, latest_look_ns(began_ns, before));
            }
        }
        if (stream->context.has_ended.load()) abandon(*stream);
    }
}

void Watcher::end_context(WatchedContext& context, Status failure, int64_t met_at_ns) {
    context.has_ended.store(true);
    if (failure != EVT_ERROR_DEVICE_FAULT) return;
    if (std::exchange(progress_.fault, failure) == EVT_OK) {
        progress_.driver_error = noted_driver_error();
    }
    take_notes(); // those that began meanwhile are candidates too
    list_candidates(context, met_at_ns);
}

void Watcher::list_candidates(WatchedContext& context, int64_t met_at_ns) {
    if (context.marks) replays_.collect(context); // marks can still be read, and are now final
    bool has_gap = notes_.has_gap(context) || catalog_.has_missed(Missed::kNote) ||
                   catalog_.has_missed(Missed::kLaunch);
    for (const auto* stream = streams_.front(); stream != nullptr; stream = stream->list_next) {
        if (&stream->context != &context) continue;
        const size_t first = after_faults_.size();
        stream->list_after_fault(met_at_ns, after_faults_);
        replays_.name_kernels(*stream, true, first, after_faults_);
        for (const Note* note = stream->notes().front(); note != nullptr; note = note->list_next) {
            has_gap = has_gap || note->use.follows_gap;
        }
    }
    if (!has_gap) return;
    (void)after_faults_.push_back({.facts = {.queued_ns = met_at_ns,
                                             .name = catalog_.unfollowed_name(),
                                             .source = EVT_SOURCE_KERNEL},
                                   .begin_ns = met_at_ns,
                                   .state = EVT_PROGRESS_UNKNOWN,
                                   .device = context.context.device()});
}

void Watcher::abandon(WatchedStream& stream) {
    List<Note> abandoned;
    stream.abandon(abandoned);
    while (Note* note = abandoned.pop_front()) {
        if (note->use.twin != 0) progress_.busy_ns += replays_.finish(*note);
        spent_.push_back(*note);
    }
}

void Watcher::count_company() {
    uint32_t working[64] = {};
    const auto of_device = [&](const WatchedStream& stream) -> uint32_t& {
        return working[stream.context.context.device() % std::size(working)];
    };
    for (const auto* stream = streams_.front(); stream != nullptr; stream = stream->list_next) {
        if (stream->is_working()) ++of_device(*stream);
    }
    for (WatchedStream* stream = streams_.front(); stream != nullptr; stream = stream->list_next) {
        if (stream->is_working()) stream->count_company(std::max(of_device(*stream), 1U));
    }
}

void Watcher::collect_replays() {
    const WatchedContext* last = nullptr;
    for (const auto* stream = streams_.front(); stream != nullptr; stream = stream->list_next) {
        WatchedContext& context = stream->context;
        if (context.marks && std::exchange(last, &context) != &context) replays_.collect(context);
    }
}

void Watcher::account_for_passed() {
    for (const Passed& passed : passed_) {
        Note& note = *passed.note;
        const Note::Use& use = note.use;
        spent_.push_back(note);
        int64_t busy_ns = 0;
        if (use.twin != 0) {
            busy_ns = replays_.finish(note);
        } else if (note.state.load() != Note::State::kPlaced ||
                   use.facts.source == EVT_SOURCE_WAIT) {
            continue;
        } else if (passed.has_time) {
            busy_ns = use.group->add_timed(passed.ns, note.is_timed() ? use.chance : 1,
                                           last_round_ns_, journal_);
            // Its length is exact, but its place is known only to lie between two rounds.
            const int64_t begin_ns = std::max(use.facts.queued_ns, last_round_ns_ - passed.ns);
            journal_.add_finished({.facts = use.facts,
                                   .begin_ns = begin_ns,
                                   .end_ns = begin_ns + passed.ns,
                                   .duration_ns = passed.ns,
                                   .device = use.stream->context.context.device()},
                                  0);
        } else {
            busy_ns = use.group->add_untimed(last_round_ns_, journal_);
        }
        progress_.busy_ns += static_cast<int64_t>(static_cast<double>(busy_ns) * passed.share);
    }
    passed_.clear();
}

void Watcher::publish() {
    unfinished_.clear();
    progress_.pending = 0;
    progress_.unlisted = 0;
    for (const auto* stream = streams_.front(); stream != nullptr; stream = stream->list_next) {
        if (stream->context.has_ended.load()) continue;
        const size_t first = unfinished_.size();
        stream->list_unfinished(unfinished_, progress_.unlisted);
        replays_.name_kernels(*stream, false, first, unfinished_);
        progress_.pending += stream->notes().size();
    }
    for (const ZoneRecord& record : after_faults_) (void)unfinished_.push_back(record);
    progress_.clock_uncertainty_ns = kPeriodToLocateFaults;
    progress_.is_resting = pace_.load() == Pace::kResting ? 1 : 0;
    progress_.working_ns = first_launch_ns_ != 0 ? active_at_ns_ - first_launch_ns_ : 0;
    progress_.devices = static_cast<uint32_t>(std::max(std::popcount(devices_seen_), 1));
    journal_.publish(progress_, unfinished_);
}

} // namespace gpuevent::run
