#include "clock/mark_log.hpp"

#include <algorithm>

#include "base/time.hpp"

namespace gpuevent {
namespace {

constexpr unsigned kTimeBits = 64 - MarkEntry::kCheckBits;

int64_t wrapped_difference(uint64_t from, uint64_t to, unsigned bits) {
    return static_cast<int64_t>((to - from) << (64 - bits)) >> (64 - bits);
}

uint32_t take_low_bits(uint64_t& word, unsigned bits) {
    const auto low = static_cast<uint32_t>(word & ((uint64_t{1} << bits) - 1));
    word >>= bits;
    return low;
}

uint8_t check_of(const MarkEntry& entry) {
    return static_cast<uint8_t>(entry.detail.load(std::memory_order_acquire));
}

// False if the entry was being written meanwhile.
bool read(const MarkEntry& entry, MarkPass& pass, uint8_t& check) {
    uint64_t detail = entry.detail.load(std::memory_order_acquire);
    uint64_t time = entry.time.load(std::memory_order_acquire);
    check = static_cast<uint8_t>(take_low_bits(detail, MarkEntry::kCheckBits));
    if (take_low_bits(time, MarkEntry::kCheckBits) != check) return false;
    pass.time = time;
    pass.launch = take_low_bits(detail, MarkEntry::kLaunchBits);
    pass.count = take_low_bits(detail, MarkEntry::kCountBits);
    pass.mark = static_cast<uint32_t>(detail);
    return true;
}

} // namespace

int64_t ns_between(uint64_t from_time, uint64_t to_time) {
    return wrapped_difference(from_time, to_time, kTimeBits);
}

int64_t passes_between(uint64_t from_count, uint32_t to_count) {
    return wrapped_difference(from_count, to_count, MarkEntry::kCountBits);
}

int64_t launches_between(uint32_t from_launch, uint32_t to_launch) {
    return wrapped_difference(from_launch, to_launch, MarkEntry::kLaunchBits);
}

MarkPass latest_pass(const MarkMemory& memory, uint32_t mark) {
    MarkPass pass;
    uint8_t check = 0;
    spin_until([&] { return read(memory.latest[mark], pass, check); });
    pass.mark = mark;
    return pass;
}

MarkLogReader::Outcome MarkLogReader::next(MarkPass& pass) {
    uint8_t lap = 0;
    if (!read(memory_->log[index_], pass, lap) || static_cast<uint8_t>(lap + 1) == lap_) {
        return Outcome::kNothingNew;
    }
    if (lap != lap_) {
        skip_to_end();
        return Outcome::kOutrun;
    }
    if (++index_ == MarkMemory::kLogEntries) {
        index_ = 0;
        ++lap_;
    }
    return Outcome::kPass;
}

bool MarkLogReader::has_news() const {
    return static_cast<uint8_t>(check_of(memory_->log[index_]) + 1) != lap_;
}

// The entries of the current lap come first, and then those of the lap before.
void MarkLogReader::skip_to_end() {
    lap_ = check_of(memory_->log[0]);
    const MarkEntry* end = std::ranges::partition_point(
        memory_->log, [this](const MarkEntry& entry) { return check_of(entry) == lap_; });
    index_ = static_cast<uint32_t>(end - memory_->log) % MarkMemory::kLogEntries;
    if (index_ == 0) ++lap_;
}

} // namespace gpuevent
