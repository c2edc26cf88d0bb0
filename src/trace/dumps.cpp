#include "trace/dumps.hpp"

#include <algorithm>

#include "base/time.hpp"
#include "journal/trace_file.hpp"

namespace gpuevent {
namespace {

constexpr int64_t kFirstRetry = 250 * kMillisecond;
constexpr int64_t kRarestRetry = 8 * kSecond;
constexpr const char* kFault = "fault";

} // namespace

void Dumps::make_due(const char* reason) {
    if (reason_ != kFault) reason_ = reason;
    retry_at_ns_ = 0;
    retry_after_ns_ = kFirstRetry;
    ++count_;
}

// kNever if there is none.
int64_t Dumps::oldest_unshown_begin(std::span<const ZoneRecord> unfinished) const {
    int64_t oldest = kNever;
    for (const ZoneRecord& zone : unfinished) {
        if (zone.state != EVT_PROGRESS_RUNNING || zone.begin_ns <= shown_until_ns_) continue;
        oldest = std::min(oldest, zone.begin_ns);
    }
    return oldest;
}

bool Dumps::has_trouble(uint64_t faults, std::span<const ZoneRecord> unfinished,
                        int64_t now_ns) const {
    if (!plan_.dump_path) return false;
    return faults != faults_seen_ ||
           (plan_.stall_ns > 0 && oldest_unshown_begin(unfinished) < now_ns - plan_.stall_ns);
}

void Dumps::look_for_trouble(uint64_t faults, std::span<const ZoneRecord> unfinished,
                             int64_t now_ns) {
    if (!plan_.dump_path) return;
    if (std::exchange(faults_seen_, faults) != faults) {
        // What the fault has cut short will never end, and is no stall. A begin that was found
        // during this round may be dated after `now_ns`.
        shown_until_ns_ = std::max(shown_until_ns_, now_ns);
        for (const ZoneRecord& zone : unfinished) {
            shown_until_ns_ = std::max(shown_until_ns_, zone.begin_ns);
        }
        make_due(kFault);
    }
    if (plan_.stall_ns == 0) return;
    const int64_t oldest_ns = oldest_unshown_begin(unfinished);
    has_young_zones_ = oldest_ns != kNever;
    if (oldest_ns >= now_ns - plan_.stall_ns) return;
    // One hang stalls each zone around it in turn. This dump stands for all that are about to.
    shown_until_ns_ = now_ns - plan_.stall_ns / 2;
    make_due("stall");
}

Status Dumps::write(const JournalReader& journal) {
    const Owned<OutputFile> file(new OutputFile(0, OutputFile::Earlier::kKeep));
    if (!file) return fail_out_of_memory();
    EVT_TRY(file->open(plan_.dump_path.get()));
    EVT_TRY(write_trace_file(journal, *file, reason_));
    FileIdentity& oldest = written_[written_count_ % kMostKept];
    if (written_count_++ >= kMostKept) file->remove_kept(oldest);
    oldest = file->identity();
    return EVT_OK;
}

bool Dumps::is_due(bool is_last_chance) const {
    return reason_ != nullptr && (is_last_chance || now_ns() >= retry_at_ns_);
}

void Dumps::try_to_write(const JournalReader& journal) {
    status_ = write(journal);
    if (status_ == EVT_OK) reason_ = nullptr;
    retry_at_ns_ = now_ns() + retry_after_ns_;
    retry_after_ns_ = std::min(2 * retry_after_ns_, kRarestRetry);
}

} // namespace gpuevent
