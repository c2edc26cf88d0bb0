#pragma once

// Which launches to time, and what the timed ones say of the rest.

#include <atomic>
#include <cstdint>

#include "base/hash_table.hpp"
#include "base/time.hpp"
#include "journal/writer.hpp"

namespace gpuevent::run {

// An NVTX range inside others. There is one for each such nesting, and it is never freed.
struct RangePath : Allocated, HashNode<RangePath> {
    const RangePath* outer = nullptr;
    uint32_t name = 0;
    bool repeats = false; // an outer range has the same name, and so gets the time
};

// The polls alone give the length of a launch that is this long, so it needs no sample.
inline constexpr int64_t kLongLaunch = 10 * kMillisecond;
inline constexpr int64_t kShortestGate = 16 * kMicrosecond;

// Launches that should take about as long as each other: those of one name, size and range. It is
// never freed.
struct Group : Allocated, HashNode<Group> {
    // For the catalog, under its lock. Gives the chance that the next launch had if it is to be
    // timed, else 0.
    [[nodiscard]] double draw(double least_chance, bool may_explore, bool spares_gates);

    // These two are for the watcher. They put the change into the journal, and return it.
    // `chance` is that which the launch had of being timed.
    int64_t add_timed(int64_t ns, double chance, int64_t now_ns, JournalWriter& journal);
    int64_t add_untimed(int64_t now_ns, JournalWriter& journal);

    // Whether it is so long that the host's part in a sample would not matter.
    [[nodiscard]] bool needs_no_gate() const {
        return typical_ns() >= 25 * unranged->gate_ns.load(std::memory_order_relaxed);
    }
    // 0 until one has been timed.
    [[nodiscard]] int64_t typical_ns() const { return typical_ns_.load(std::memory_order_relaxed); }

    uint32_t name = 0;
    const RangePath* range = nullptr;
    Group* unranged = nullptr; // of the same name and size; it may be this one
    // Long enough for the host to queue a launch behind it.
    std::atomic<int64_t> gate_ns{2 * kShortestGate};

    // For the watcher: its runs in twins that the journal does not have yet.
    struct Replayed {
        uint64_t count = 0;
        int64_t ns = 0;
        Group* next = nullptr; // that has some
    };
    Replayed& replayed() { return replayed_; }

private:
    struct Mean {
        void add(double value, double weight) {
            sum += value * weight;
            weights += weight;
        }
        [[nodiscard]] double get() const { return weights > 0 ? sum / weights : 0; }

        double sum = 0;
        double weights = 0;
    };

    [[nodiscard]] double mean() const;
    void end_period_if_due(int64_t now_ns);
    int64_t revise(uint64_t timed, JournalWriter& journal);

    uint64_t launches_ = 0;
    uint64_t launches_in_any_range_ = 0;
    std::atomic<int64_t> typical_ns_{0};

    // Only the watcher writes the rest, which must not take the above from the launcher's cache.
    [[maybe_unused]] char gap_[kCacheLine] = {};
    int64_t settled_ns_ = 0; // the timed launches, and the others of earlier periods
    int64_t estimate_ns_ = 0;
    Mean mean_in_any_range_;
    Replayed replayed_;

    // A period's samples stand for its own launches, so a slow start leaves later ones alone.
    int64_t period_began_ns_ = 0;
    uint32_t samples_ = 0;
    uint64_t untimed_ = 0;
    Mean mean_;
};

// Gives the time to each range from `inner` outwards, up to and without `outside`.
void add_to_ranges(const RangePath* inner, const RangePath* outside, int64_t ns,
                   JournalWriter& journal);

} // namespace gpuevent::run
