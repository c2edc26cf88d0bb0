#pragma once

#include "run/watched_context.hpp"
#include "trace/fault_watch.hpp"

namespace gpuevent::run {

// A launch that the GPU has passed.
struct Passed {
    Note* note;
    bool has_time;
    int64_t ns;
    double share; // of its time that no other stream was busy too, with overlaps shared out
};

// A stream's notes, and how far the GPU has got with them. The key is the driver's id for it.
class WatchedStream : public Allocated,
                      public HashNode<WatchedStream>,
                      public ListNode<WatchedStream> {
public:
    explicit WatchedStream(WatchedContext& owner) : context(owner) {}

    // ---- For the watcher.

    void add(Note& note) { notes_.push_back(note); }
    [[nodiscard]] const List<Note>& notes() const { return notes_; }
    // `now_ns` is read before the call. Without room in `passed`, notes stay for a later poll.
    [[nodiscard]] Status poll(int64_t now_ns, Vector<Passed>& passed);
    // Whether it has the device now, as far as we can tell.
    [[nodiscard]] bool is_working() const;
    // After each poll, for a working stream: how many of its context's were, itself among them.
    void count_company(uint32_t working);
    // Gives up all notes whose calls have returned.
    void abandon(List<Note>& spent);

    void list_unfinished(Vector<ZoneRecord>& unfinished, uint64_t& unlisted) const;
    // Those that are listed as running or unknown are the candidates.
    void list_after_fault(int64_t met_at_ns, Vector<ZoneRecord>& unfinished) const;
    [[nodiscard]] ZoneRecord record_of(const Note& note, int32_t state) const;

    WatchedContext& context;
    bool is_polled = false;

    // ---- For the threads that launch.

    // Only the per-thread stream has a thread.
    CUstream handle = nullptr;
    pthread_t thread{};
    size_t notes_out = 0; // under the lock of the notes
    std::atomic<uint32_t> calls_in_progress{0};
    std::atomic<uint32_t> calls_begun{0};
    std::atomic<bool> has_gap{false}; // the latest launch has no note
    std::atomic<uint32_t> samples_out{0};
    // The latest note's event, and when the GPU should get there.
    std::atomic<Native> last_event{nullptr};
    std::atomic<int64_t> busy_until_ns{0};

private:
    Status find_passed(Note*& last, bool& may_be_more);
    Status read_time(const Note& note, int64_t now_ns, Passed& passed);
    [[nodiscard]] const Note* after_doubtful(bool with_overlaps) const;

    List<Note> notes_;
    FaultWatch watch_;
    bool keeps_up_ = true;

    // Of the oldest note.
    uint64_t front_id_ = 0;
    int64_t front_since_ns_ = 0;
    int64_t front_seen_ns_ = 0;    // the last poll that found it pending
    int64_t front_working_ns_ = 0; // the first after its call, which may have loaded a module
    uint32_t front_polls_ = 0;
    double front_shares_ = 0;
};

} // namespace gpuevent::run
