#pragma once

#include <cstdint>

#include "base/memory.hpp"
#include "base/status.hpp"

namespace gpuevent {

// Quantiles within 1% of any number of durations, in a few kilobytes: each doubling of the duration
// has 64 buckets, which are allocated when first needed.
class DurationHistogram {
public:
    [[nodiscard]] Status add(int64_t ns);
    // The duration that has this rank, counting from 1.
    [[nodiscard]] double at_rank(uint64_t rank) const;

private:
    static constexpr unsigned kBucketBits = 6;
    static constexpr uint64_t kBuckets = 1 << kBucketBits;
    Buffer<uint64_t> octaves_[64 - kBucketBits]; // the first has the values below 64, one by one
};

} // namespace gpuevent
