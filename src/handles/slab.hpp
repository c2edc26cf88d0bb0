#pragma once

#include <atomic>
#include <cstdint>

#include "base/mutex.hpp"
#include "base/process.hpp"
#include "base/status.hpp"

namespace gpuevent {

inline constexpr size_t kCacheLine = 64;

// The top half of `word` is a generation; the rest is each kind's own.
struct SlotHeader {
    std::atomic<uint64_t> word;
    std::atomic<uint32_t> epoch; // of the process that the slot belongs to
    uint32_t next_free;
};

constexpr uint32_t generation_of(uint64_t word) { return static_cast<uint32_t>(word >> 32); }
constexpr uint64_t word_of_generation(uint32_t generation) { return uint64_t{generation} << 32; }

// One thread's free slots.
struct SlotCache {
    static constexpr uint32_t kBatch = 32;
    uint32_t count = 0;
    uint32_t indices[2 * kBatch] = {};
};

// Slots that keep their address and type for ever, so that a stale index is safe to look at.
// A slot starts as zeros. The child of a fork never reuses its parent's.
template <class Slot, uint32_t Capacity>
class Slab : Immovable {
public:
    // Null if no such slot exists yet.
    [[nodiscard]] Slot* find(uint32_t index) const {
        Slot* chunk = chunks_[index / kChunkSlots].load(std::memory_order_acquire);
        if (chunk == nullptr) [[unlikely]]
            return nullptr;
        return non_null(chunk + index % kChunkSlots);
    }
    [[nodiscard]] Slot& at(uint32_t index) const {
        return *non_null(chunks_[index / kChunkSlots].load(std::memory_order_acquire) +
                         index % kChunkSlots);
    }
    [[nodiscard]] uint32_t used() const { return used_.load(); }

    [[nodiscard]] Status take(SlotCache* cache, uint32_t& index) {
        if (cache == nullptr) return take_shared(index);
        if (cache->count == 0) [[unlikely]]
            EVT_TRY(refill(*cache));
        index = cache->indices[--cache->count];
        return EVT_OK;
    }

    void give(SlotCache* cache, uint32_t index) {
        if (cache == nullptr) return give_shared(&index, 1);
        if (cache->count == 2 * SlotCache::kBatch) [[unlikely]] {
            cache->count = SlotCache::kBatch;
            give_shared(cache->indices + SlotCache::kBatch, SlotCache::kBatch);
        }
        cache->indices[cache->count++] = index;
    }

    void flush(SlotCache& cache) { give_shared(cache.indices, std::exchange(cache.count, 0)); }

private:
    static constexpr uint32_t kChunkSlots = sizeof(Slot) <= 2 * kCacheLine ? 4096 : 512;
    static_assert(Capacity % kChunkSlots == 0 && alignof(Slot) <= kCacheLine);

    struct FreeList {
        Mutex mutex;
        uint32_t head = 0;
        uint32_t count = 0;
    };

    [[gnu::noinline]] Status take_shared(uint32_t& index) {
        const Lock lock(free_->mutex);
        return take_locked(index);
    }

    [[gnu::noinline]] Status refill(SlotCache& cache) {
        const Lock lock(free_->mutex);
        Status status = EVT_OK;
        while (status == EVT_OK && cache.count < SlotCache::kBatch) {
            status = take_locked(cache.indices[cache.count]);
            if (status == EVT_OK) ++cache.count;
        }
        return cache.count > 0 ? EVT_OK : status;
    }

    Status take_locked(uint32_t& index) {
        FreeList& list = free_.get();
        if (list.count == 0) return extend(index);
        index = std::exchange(list.head, at(list.head).next_free);
        --list.count;
        return EVT_OK;
    }

    Status extend(uint32_t& index) {
        index = used_.load();
        if (index == Capacity) {
            return fail(EVT_ERROR_LIMIT,
                        "%u objects of this kind are live, which is the limit; destroy some",
                        Capacity);
        }
        if (find(index) == nullptr) {
            size_t size = kChunkSlots * sizeof(Slot) + kCacheLine;
            void* memory = std::calloc(1, size);
            if (memory == nullptr) return fail_out_of_memory();
            std::align(kCacheLine, kChunkSlots * sizeof(Slot), memory, size);
            chunks_[index / kChunkSlots].store(static_cast<Slot*>(memory));
        }
        at(index).epoch.store(fork_epoch(), std::memory_order_relaxed);
        at(index).word.store(word_of_generation(first_generation()), std::memory_order_relaxed);
        used_.store(index + 1);
        return EVT_OK;
    }

    [[gnu::noinline]] void give_shared(const uint32_t* indices, uint32_t count) {
        FreeList& list = free_.get();
        const Lock lock(list.mutex);
        for (uint32_t position = 0; position < count; ++position) {
            at(indices[position]).next_free = std::exchange(list.head, indices[position]);
        }
        list.count += count;
    }

    alignas(kCacheLine) std::atomic<Slot*> chunks_[Capacity / kChunkSlots] = {};
    std::atomic<uint32_t> used_{0};
    PerProcess<FreeList> free_;
};

} // namespace gpuevent
