#include "timing/profiler.hpp"

#include <cupti_activity.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "cuda/driver.hpp"
#include "harness/measure.hpp"

namespace bench {
namespace {

constexpr size_t buffer_bytes = 1 << 20;

struct Profiler {
    void* library = open_library(BENCH_CUPTI_FILE);
    std::mutex mutex; // CUPTI hands buffers back on a thread of its own
    std::vector<Activity> activities;
};

Profiler& profiler() {
    static Profiler opened;
    return opened;
}

#define BENCH_CUPTI(name) \
    reinterpret_cast<decltype(&(name))>(find_symbol(profiler().library, #name))

void check_cupti(CUptiResult result) {
    if (result != CUPTI_SUCCESS) fail(("CUPTI result " + std::to_string(result)).c_str());
}

// Later versions of these records only add fields at the end.
Activity describe(const CUpti_Activity* record) {
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
        const auto* fill = reinterpret_cast<const CUpti_ActivityMemset4*>(record);
        return {static_cast<int64_t>(fill->start), static_cast<int64_t>(fill->end), "memset"};
    }
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
        const auto* copy = reinterpret_cast<const CUpti_ActivityMemcpy5*>(record);
        return {static_cast<int64_t>(copy->start), static_cast<int64_t>(copy->end), "copy"};
    }
    const auto* kernel = reinterpret_cast<const CUpti_ActivityKernel9*>(record);
    const std::string name = kernel->name != nullptr ? kernel->name : "?";
    const int shared_kib = (kernel->staticSharedMemory + kernel->dynamicSharedMemory) / 1024;
    return {static_cast<int64_t>(kernel->start), static_cast<int64_t>(kernel->end),
            '`' + name.substr(0, 40) + '`' +
                (shared_kib > 0 ? " (" + std::to_string(shared_kib) + " KiB shared)" : "")};
}

void lend_buffer(uint8_t** buffer, size_t* size, size_t* max_records) {
    *buffer = static_cast<uint8_t*>(std::calloc(1, buffer_bytes));
    *size = *buffer != nullptr ? buffer_bytes : 0;
    *max_records = 0;
}

void read_buffer(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/,
                 size_t filled) {
    const auto next_record = BENCH_CUPTI(cuptiActivityGetNextRecord);
    const std::lock_guard lock(profiler().mutex);
    CUpti_Activity* record = nullptr;
    while (filled > 0 && next_record(buffer, filled, &record) == CUPTI_SUCCESS) {
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ||
            record->kind == CUPTI_ACTIVITY_KIND_MEMCPY ||
            record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
            profiler().activities.push_back(describe(record));
        }
    }
    std::free(buffer);
}

} // namespace

void attach_profiler() {
    check_cupti(BENCH_CUPTI(cuptiActivityRegisterCallbacks)(lend_buffer, read_buffer));
    check_cupti(BENCH_CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    check_cupti(BENCH_CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_MEMSET));
    check_cupti(BENCH_CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_MEMCPY));
}

std::vector<Activity> take_activities() {
    check_cupti(BENCH_CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    const std::lock_guard lock(profiler().mutex);
    std::vector<Activity> taken = std::exchange(profiler().activities, {});
    std::sort(taken.begin(), taken.end(), [](const Activity& left, const Activity& right) {
        return left.start_ns < right.start_ns;
    });
    return taken;
}

} // namespace bench
