#pragma once

#include <atomic>
#include <cstdint>
#include <new>

#include "core/thread_state.hpp"
#include "handles/handle.hpp"
#include "handles/slab.hpp"

namespace gpuevent {

// The defaults for an object in a HandleTable, which it may hide with its own.
struct TableObject {
    // Part of the slot rather than of the object; the object's constructor takes it first.
    struct Extra {};
    // Whether destroy must outlast every call that is using the object.
    static constexpr bool is_borrowed() { return false; }
    static constexpr bool survives_fork() { return false; }
    static constexpr SlotCache* slot_cache(ThreadState* /*thread*/) { return nullptr; }
    // Called at destroy, while other threads may still be using the object.
    static constexpr void cancel() {}
};

// Objects behind handles. Destroy ends the handle at once; the object goes with its last user.
// A user either pins the slot or, where two atomic operations are too dear, announces the handle.
template <class T, Kind TableKind>
class HandleTable : Immovable {
public:
    struct alignas(kCacheLine) Slot : SlotHeader {
        std::atomic<ThreadState*> creator;
        typename T::Extra extra; // may be used without a pin, so it may be a later object's
        alignas(T) unsigned char storage[sizeof(T)];
        T& object() { return *std::launder(reinterpret_cast<T*>(storage)); }
    };

    class Pin {
    public:
        Pin() = default;
        Pin(Pin&& other) noexcept { *this = std::move(other); }
        Pin& operator=(Pin&& other) noexcept {
            std::swap(table_, other.table_);
            std::swap(slot_, other.slot_);
            std::swap(handle_, other.handle_);
            return *this;
        }
        ~Pin() {
            if (slot_ != nullptr) table_->unpin(*slot_, handle_);
        }

        T* operator->() const { return &slot_->object(); }
        T& operator*() const { return slot_->object(); }
        explicit operator bool() const { return slot_ != nullptr; }
        [[nodiscard]] auto& extra() const { return slot_->extra; }

    private:
        friend HandleTable;
        Pin(HandleTable* table, Slot* slot, Handle handle)
            : table_(table), slot_(slot), handle_(handle) {}

        HandleTable* table_ = nullptr;
        Slot* slot_ = nullptr;
        Handle handle_;
    };

    template <class... Arguments>
    [[nodiscard]] Status create(Handle& handle, Arguments&&... arguments) {
        ThreadState* thread = this_thread();
        if (thread == nullptr) return fail_out_of_memory();
        uint32_t index = 0;
        EVT_TRY(slots_.take(T::slot_cache(thread), index));
        Slot& slot = slots_.at(index);
        ::new (static_cast<void*>(slot.storage))
            T(slot.extra, std::forward<Arguments>(arguments)...);
        slot.creator.store(thread, std::memory_order_relaxed);
        const uint64_t word = slot.word.load(std::memory_order_relaxed) | kLive;
        slot.word.store(word, std::memory_order_release);
        handle = Handle(TableKind, index, generation_of(word));
        return EVT_OK;
    }

    // The handle's slot if it is live at this moment, else null.
    [[nodiscard]] Slot* peek(Handle handle) const {
        if (!handle.is(TableKind)) [[unlikely]]
            return nullptr;
        Slot* slot = slots_.find(handle.index());
        if (slot == nullptr || !names_live_slot(handle, slot->word.load())) [[unlikely]]
            return nullptr;
        return slot;
    }

    [[nodiscard]] Status pin(Handle handle, Pin& pin) {
        Slot* slot = peek(handle);
        if (slot == nullptr || !update_if_live(*slot, handle, kOnePin)) {
            return fail_invalid_handle(handle, TableKind);
        }
        if (is_inherited(*slot) && !adopt(*slot)) {
            slot->word.fetch_sub(kOnePin);
            return fail_inherited(TableKind);
        }
        pin = Pin(this, slot, handle);
        return EVT_OK;
    }

    [[nodiscard]] Status destroy(Handle handle) {
        Slot* slot = peek(handle);
        if (slot == nullptr) return fail_invalid_handle(handle, TableKind);
        ThreadState* thread = this_thread();
        const bool ours = !is_inherited(*slot);

        uint64_t untouched = word_of_generation(handle.generation()) | kLive;
        if (ours && slot->creator.load(std::memory_order_relaxed) == thread &&
            slot->word.compare_exchange_strong(untouched, next_word(handle))) {
            free(*slot, handle, thread);
            return EVT_OK;
        }

        if (!update_if_live(*slot, handle, kOnePin - kLive)) {
            return fail_invalid_handle(handle, TableKind);
        }
        if (!ours && !adopt(*slot)) return EVT_OK; // our pin stays, so that it is never freed
        slot->object().cancel();
        if (slot->object().is_borrowed()) {
            spin_until([&] { return pins(slot->word.load()) == 1 && !is_announced(handle); });
        }
        unpin(*slot, handle);
        return EVT_OK;
    }

    // Says that the thread is about to use the object. It counts only if the handle is still live
    // after the thread's next atomic read-modify-write. Null if the handle is already no good.
    [[nodiscard]] Slot* announce(ThreadState& thread, Handle handle) {
        Slot* slot = peek(handle);
        if (slot == nullptr) [[unlikely]]
            return nullptr;
        // The child of a fork has new thread states, so it is not the creator of what it inherits.
        if (slot->creator.load(std::memory_order_relaxed) != &thread) [[unlikely]] {
            if (is_inherited(*slot)) return nullptr;
            uint64_t word = slot->word.load();
            while (names_live_slot(handle, word) && (word & kVisited) == 0 &&
                   !slot->word.compare_exchange_weak(word, word | kVisited)) {
            }
        }
        thread.announced.store(handle.bits(), kOrderedByNextUpdate);
        return slot;
    }

    // Ends the use. It must be followed by a read-modify-write, and then by free_if_unused.
    static void withdraw(ThreadState& thread) { thread.announced.store(0, kOrderedByNextUpdate); }

    // Stands in for either read-modify-write.
    static void fence(ThreadState& thread) {
        thread.fencing.publish(thread.announced, thread.announced.load(std::memory_order_relaxed));
    }

    // Calls `use` with the handle's object, which stays alive meanwhile.
    template <class Use>
    [[nodiscard]] Status with_pin(Handle handle, Use use) {
        Pin object;
        EVT_TRY(pin(handle, object));
        return use(*object);
    }

    // The same but cheaper, for a `use` that announces and destroys nothing itself.
    template <class Use>
    [[nodiscard]] Status with_announcement(Handle handle, Use use) {
        ThreadState* thread = this_thread();
        Slot* slot = thread != nullptr ? announce(*thread, handle) : nullptr;
        if (slot == nullptr) [[unlikely]]
            return with_pin_out_of_line(handle, use);
        fence(*thread);
        const Status status = names_live_slot(handle, slot->word.load())
                                  ? use(slot->object())
                                  : fail_invalid_handle(handle, TableKind);
        withdraw(*thread);
        fence(*thread);
        free_if_unused(*slot, handle);
        return status;
    }

    void free_if_unused(Slot& slot, Handle handle) {
        uint64_t word = slot.word.load();
        if ((word & ~kVisited) != word_of_generation(handle.generation())) [[likely]]
            return;
        free_unless_announced(slot, handle, word);
    }

    // Stops at the first failure.
    template <class Visitor>
    [[nodiscard]] Status for_each(Visitor visit) {
        for (uint32_t index = 0; index < slots_.used(); ++index) {
            const uint64_t word = slots_.at(index).word.load();
            Pin object;
            if ((word & kLive) == 0) continue;
            if (pin(Handle(TableKind, index, generation_of(word)), object) != EVT_OK) continue;
            EVT_TRY(visit(*object));
        }
        return EVT_OK;
    }

    void flush(SlotCache& cache) { slots_.flush(cache); }

private:
    static constexpr uint64_t kVisited = 2; // announced by a thread other than the creator
    static constexpr uint64_t kOnePin = 4;
#if defined(__x86_64__)
    // Here every locked instruction is a full fence, so the store need not pay for one.
    static constexpr auto kOrderedByNextUpdate = std::memory_order_release;
#else
    static constexpr auto kOrderedByNextUpdate = std::memory_order_seq_cst;
#endif

    static uint32_t pins(uint64_t word) { return static_cast<uint32_t>(word) / kOnePin; }
    static uint64_t next_word(Handle handle) { return word_of_generation(handle.generation() + 1); }

    static bool update_if_live(Slot& slot, Handle handle, uint64_t change) {
        uint64_t word = slot.word.load();
        while (names_live_slot(handle, word)) {
            if (slot.word.compare_exchange_weak(word, word + change)) return true;
        }
        return false;
    }

    static bool adopt(Slot& slot) {
        // Another thread may have adopted the object, and used it, since the caller looked.
        if (!slot.object().survives_fork()) return !is_inherited(slot);
        slot.epoch.store(fork_epoch());
        return true;
    }

    void unpin(Slot& slot, Handle handle) {
        slot.word.fetch_sub(kOnePin);
        free_if_unused(slot, handle);
    }

    template <class Use>
    [[gnu::noinline]] Status with_pin_out_of_line(Handle handle, Use use) {
        return with_pin(handle, use);
    }

    [[gnu::noinline]] void free_unless_announced(Slot& slot, Handle handle, uint64_t word) {
        if (!is_announced(handle) && slot.word.compare_exchange_strong(word, next_word(handle))) {
            free(slot, handle, this_thread());
        }
    }

    void free(Slot& slot, Handle handle, ThreadState* thread) {
        slot.object().~T();
        if (!is_worn_out(next_word(handle))) slots_.give(T::slot_cache(thread), handle.index());
    }

    Slab<Slot, EVT_MAX_HANDLES> slots_;
};

} // namespace gpuevent
