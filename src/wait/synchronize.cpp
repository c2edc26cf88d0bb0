#include "wait/synchronize.hpp"

#include "base/vector.hpp"
#include "events/query.hpp"
#include "wait/pacer.hpp"

namespace gpuevent {
namespace {

// The records that an array of events had at the call, less the never-recorded ones.
class RecordSet {
public:
    // Sets `failed` to the index of an event that cannot be waited for.
    Status hold(std::span<const evt_event> events, size_t& failed) {
        EVT_TRY(entries_.reserve(events.size()));
        for (size_t index = 0; index < events.size(); ++index) {
            const Status status = hold_one(Handle(events[index]), index);
            if (status != EVT_OK) failed = index;
            EVT_TRY(status);
        }
        if (!entries_.empty()) return EVT_OK;
        return fail(EVT_ERROR_NOT_RECORDED,
                    "none of the events was ever recorded; record one first");
    }

    Status poll_any(size_t& index) {
        size_t end = entries_.size();
        Status found = kPending;
        // A second pass, since an event that was passed over may have completed before the one
        // found.
        for (int pass = 0; pass < 2; ++pass) {
            for (size_t position = 0; position < end; ++position) {
                const Status status = poll(entries_[position]);
                if (status == kPending) continue;
                found = status;
                index = entries_[position].index;
                end = position;
            }
            if (found == kPending) break;
        }
        return found;
    }

    Status poll_all() {
        for (; done_ < entries_.size(); ++done_) {
            const Status status = poll(entries_[done_]);
            if (status == kPending) return poll_one_ahead();
            EVT_TRY(status);
        }
        return EVT_OK;
    }

    [[nodiscard]] WaitStyle style() const { return style_; }
    [[nodiscard]] PaceHistory* history() const { return history_; }

private:
    struct Entry {
        MarkerHold marker; // null if it is complete
        size_t index;
    };

    static Status poll(const Entry& entry) { return entry.marker ? entry.marker->poll() : EVT_OK; }

    Status hold_one(Handle event, size_t index) {
        HeldRecord record;
        EVT_TRY(record.hold(event));
        if (record.phase == Phase::kUnrecorded) return EVT_OK;
        EVT_TRY(record.check_runs());
        if (record.phase == Phase::kComplete) return entries_.push_back({{}, index});
        style_ = std::max(style_, wait_style_of(record.flags()));
        if (history_ == nullptr) history_ = &record.pace();
        return entries_.push_back({std::move(record.marker), index});
    }

    // So that a failure further on does not hide behind an event that never completes.
    Status poll_one_ahead() {
        const size_t waiting = entries_.size() - done_ - 1;
        if (waiting == 0) return kPending;
        const Status status = poll(entries_[done_ + 1 + looked_ahead_++ % waiting]);
        return status == EVT_OK ? kPending : status;
    }

    Vector<Entry> entries_;
    WaitStyle style_ = WaitStyle::kNeverSpin;
    PaceHistory* history_ = nullptr;
    size_t done_ = 0;
    size_t looked_ahead_ = 0;
};

} // namespace

Status synchronize_event(Handle event, int64_t timeout_ns) {
    if (is_known_complete(event)) return EVT_OK;
    HeldRecord record;
    EVT_TRY(record.hold_for_waiting(event));
    if (record.phase != Phase::kComplete) {
        EVT_TRY(paced_wait(timeout_ns, wait_style_of(record.flags()), &record.pace(),
                           [&] { return record.marker->poll(); }));
    }
    record.note_if_complete();
    return EVT_OK;
}

Status synchronize_any(std::span<const evt_event> events, int64_t timeout_ns, size_t& index) {
    if (events.empty()) {
        return fail(EVT_ERROR_INVALID_ARGUMENT, "the array is empty, so none can ever complete");
    }
    RecordSet records;
    EVT_TRY(records.hold(events, index));
    return paced_wait(timeout_ns, records.style(), records.history(),
                      [&] { return records.poll_any(index); });
}

Status synchronize_all(std::span<const evt_event> events, int64_t timeout_ns) {
    if (events.empty()) return EVT_OK;
    RecordSet records;
    size_t failed = 0;
    EVT_TRY(records.hold(events, failed));
    return paced_wait(timeout_ns, records.style(), records.history(),
                      [&] { return records.poll_all(); });
}

} // namespace gpuevent
