#pragma once

#include "base/worker.hpp"
#include "run/notes.hpp"
#include "run/twin_replays.hpp"

namespace gpuevent::run {

// Our thread in the program. In each round it polls the notes, and puts into the journal what has
// finished and what has not. It sleeps while there are none.
class Watcher : Immovable {
public:
    Watcher(Journal& journal, Catalog& catalog, Notes& notes)
        : catalog_(catalog), notes_(notes), journal_(journal), replays_(catalog, journal_) {
        publish();
    }

    [[nodiscard]] Status start() { return worker_.start("gpuevent-run", *this); }
    [[nodiscard]] bool has_stopped() const { return worker_.stopping(); }

    // For a thread that has begun a note.
    void keep_awake(const Note& note) {
        const Pace pace = pace_.load();
        if (pace == Pace::kResting || (pace == Pace::kSlow && note.needs_quick_polls()))
            worker_.wake();
    }
    // For a thread that is about to tell the program of a fault, which may then end the process.
    // It returns once the journal has the fault, or after two seconds.
    void report_fault(CUresult result);

    // Whether the journal now has all that had finished by the call. It waits a moment at most.
    bool catch_up();

    // The driver crashes on an event of a context that is gone, so nothing is polled from `pause`
    // to `resume`. What has finished by then is read first.
    void pause();
    void resume() { pauses_.fetch_sub(1); }

    void run();

private:
    enum class Pace : uint8_t { kResting, kSlow, kQuick };

    bool wait_for_round(int64_t patience_ns);

    // The rest are the thread's own.
    void sleep_after_round(int64_t began_ns);
    void make_round();
    void take_notes();
    void poll_streams();
    void count_company();
    void collect_replays();
    void account_for_passed();
    void end_context(WatchedContext& context, Status failure, int64_t met_at_ns);
    void list_candidates(WatchedContext& context, int64_t met_at_ns);
    void abandon(WatchedStream& stream);
    void publish();

    Catalog& catalog_;
    Notes& notes_;

    std::atomic<Pace> pace_{Pace::kResting};
    std::atomic<bool> is_polling_{false};
    std::atomic<uint32_t> pauses_{0};
    std::atomic<uint64_t> rounds_asked_{0};
    std::atomic<uint64_t> rounds_served_{0};
    std::atomic<CUresult> reported_fault_{CUDA_SUCCESS};
    std::atomic<bool> has_published_fault_{false};

    JournalWriter journal_;
    TwinReplays replays_;
    List<WatchedStream> streams_; // those that have notes
    Vector<Passed> passed_;
    List<Note> spent_;
    Vector<ZoneRecord> unfinished_;
    Vector<ZoneRecord> after_faults_; // what was unfinished in the contexts that have faulted
    Progress progress_;
    uint64_t devices_seen_ = 0; // a bit for each
    int64_t first_launch_ns_ = 0;
    int64_t active_at_ns_ = 0;
    size_t quick_notes_ = 0; // those that need quick polls
    int64_t quick_at_ns_ = 0;
    int64_t last_round_ns_ = 0;

    Worker worker_;
};

} // namespace gpuevent::run
