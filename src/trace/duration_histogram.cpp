#include "trace/duration_histogram.hpp"

#include <algorithm>
#include <bit>
#include <iterator>

namespace gpuevent {

Status DurationHistogram::add(int64_t ns) {
    const auto value = static_cast<uint64_t>(std::max<int64_t>(ns, 0));
    const auto octave = static_cast<unsigned>(std::bit_width(value >> kBucketBits));
    Buffer<uint64_t>& buckets = octaves_[octave];
    if (!buckets) buckets = zeroed_buffer<uint64_t>(kBuckets);
    if (!buckets) return fail_out_of_memory();
    ++buckets[(octave > 0 ? value >> (octave - 1) : value) % kBuckets];
    return EVT_OK;
}

double DurationHistogram::at_rank(uint64_t rank) const {
    uint64_t seen = 0;
    for (unsigned octave = 0; octave < std::size(octaves_); ++octave) {
        for (uint64_t bucket = 0; octaves_[octave] && bucket < kBuckets; ++bucket) {
            seen += octaves_[octave][bucket];
            if (seen < rank) continue;
            if (octave == 0) return static_cast<double>(bucket);
            const uint64_t width = uint64_t{1} << (octave - 1);
            return static_cast<double>((kBuckets + bucket) * width) +
                   static_cast<double>(width - 1) / 2;
        }
    }
    return 0;
}

} // namespace gpuevent
