#pragma once

#include <atomic>
#include <bit>
#include <cstdint>

#include "base/mutex.hpp"
#include "base/per_thread.hpp"
#include "base/process.hpp"
#include "base/status.hpp"

namespace gpuevent {

// The base of whatever a Slab keeps.
struct SlabSlot {
    // Called once, on zeroed memory. A slot may hide this with its own.
    void initialise() {}

    uint32_t next_free;
};

// Slots that keep their address and type for ever, so that a stale index is safe to look at. Each
// thread caches some free ones. The child of a fork never reuses its parent's.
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

    // Visits the index of each slot that is in use or in a thread's cache, until one visit fails.
    template <class Visitor>
    [[nodiscard]] Status for_each_taken(Visitor visit) const {
        for (uint32_t first = 0; first < used_.load(); first += kWordBits) {
            for (uint64_t bits = taken_bits(first).load(); bits != 0; bits &= bits - 1) {
                EVT_TRY(visit(first + static_cast<uint32_t>(std::countr_zero(bits))));
            }
        }
        return EVT_OK;
    }

    [[nodiscard]] Status take(uint32_t& index) {
        Cache& cache = own_cache();
        if (cache.count == 0) [[unlikely]]
            EVT_TRY(refill(cache));
        index = cache.indices[--cache.count];
        return EVT_OK;
    }

    void give(uint32_t index) {
        Cache& cache = own_cache();
        if (cache.count == 2 * kBatch) [[unlikely]]
            spill(cache, kBatch);
        cache.indices[cache.count++] = index;
    }

private:
    static constexpr uint32_t kBatch = 32;
    static constexpr uint32_t kChunkSlots = sizeof(Slot) <= 2 * kCacheLine ? 4096 : 512;
    static_assert(Capacity % kChunkSlots == 0 && alignof(Slot) <= kCacheLine);

    // A chunk's slots are followed by a bit for each, which is clear while it is on the free list.
    static constexpr uint32_t kWordBits = 64;
    static constexpr size_t kChunkBytes = kChunkSlots * sizeof(Slot) + kChunkSlots / 8;
    [[nodiscard]] std::atomic<uint64_t>& taken_bits(uint32_t index) const {
        Slot* end = &at(index - index % kChunkSlots) + kChunkSlots;
        return reinterpret_cast<std::atomic<uint64_t>*>(end)[index % kChunkSlots / kWordBits];
    }
    static uint64_t bit_of(uint32_t index) { return uint64_t{1} << index % kWordBits; }

    // There is one for each thread and type of slot, so a process has one slab of each type.
    struct Cache {
        void at_thread_exit() { slab->spill(*this, count); }

        Slab* slab = nullptr;
        uint32_t count = 0;
        uint32_t indices[2 * kBatch] = {};
    };

    struct FreeList {
        Mutex mutex{LockRank::kSlab};
        uint32_t head = 0;
        uint32_t count = 0;
    };

    Cache& own_cache() {
        Cache& cache = PerThread<Cache>::get();
        cache.slab = this;
        return cache;
    }

    [[gnu::noinline]] Status refill(Cache& cache) {
        const Lock lock(free_->mutex);
        Status status = EVT_OK;
        while (cache.count < kBatch) {
            uint32_t index = 0;
            status = take_locked(index);
            if (status != EVT_OK) break;
            taken_bits(index).fetch_or(bit_of(index));
            cache.indices[cache.count++] = index;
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
            size_t size = kChunkBytes + kCacheLine;
            void* memory = std::calloc(1, size);
            if (memory == nullptr) return fail_out_of_memory();
            std::align(kCacheLine, kChunkBytes, memory, size);
            chunks_[index / kChunkSlots].store(static_cast<Slot*>(memory));
        }
        at(index).initialise();
        used_.store(index + 1);
        return EVT_OK;
    }

    [[gnu::noinline]] void spill(Cache& cache, uint32_t count) {
        FreeList& list = free_.get();
        const Lock lock(list.mutex);
        list.count += count;
        for (; count > 0; --count) {
            const uint32_t index = cache.indices[--cache.count];
            taken_bits(index).fetch_and(~bit_of(index));
            at(index).next_free = std::exchange(list.head, index);
        }
    }

    alignas(kCacheLine) std::atomic<Slot*> chunks_[Capacity / kChunkSlots] = {};
    std::atomic<uint32_t> used_{0};
    PerProcess<FreeList> free_;
};

} // namespace gpuevent
