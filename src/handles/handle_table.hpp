#pragma once

#include <atomic>
#include <cassert>
#include <cstdint>
#include <new>

#include "handles/handle.hpp"
#include "handles/slab.hpp"

namespace gpuevent {

// The defaults for an object in a HandleTable, which it may hide with its own.
struct TableObject {
    // Part of the slot rather than of the object; the object's constructor takes it first.
    struct Extra {};
    // Whether destroy must outlast every call that is using the object.
    static constexpr bool is_borrowed() { return false; }
    // Pins of calls that are stuck in the driver, and whose answer nobody wants any more.
    static constexpr uint32_t abandoned_pins() { return 0; }
    static constexpr bool survives_fork() { return false; }
    // Called at destroy, while other threads may still be using the object.
    static constexpr void cancel() {}
};

// Objects behind handles. A call pins the object that it uses. Destroy ends the handle at once, and
// the object goes with its last pin.
template <class T, Kind TableKind>
class HandleTable : Immovable {
public:
    // Below the generation, the word has the number of pins and kLive.
    struct alignas(kCacheLine) Slot : HandleSlot {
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
        uint32_t index = 0;
        EVT_TRY(slots_.take(index));
        Slot& slot = slots_.at(index);
        ::new (static_cast<void*>(slot.storage))
            T(slot.extra, std::forward<Arguments>(arguments)...);
        handle = slot.begin_life(TableKind, index, 0);
        return EVT_OK;
    }

    // The handle's slot if it is live at this moment, else null. Only its Extra may be used.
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
        if (slot == nullptr || !add_if_live(*slot, handle, kOnePin)) [[unlikely]]
            return fail_invalid_handle(handle, TableKind);
        if (slot->is_inherited() && !adopt(*slot)) [[unlikely]] {
            slot->word.fetch_sub(kOnePin);
            return fail_inherited(TableKind);
        }
        pin = Pin(this, slot, handle);
        return EVT_OK;
    }

    [[nodiscard]] Status destroy(Handle handle) {
        // One step ends the handle and pins the object.
        Slot* slot = peek(handle);
        if (slot == nullptr || !add_if_live(*slot, handle, kOnePin - kLive)) {
            return fail_invalid_handle(handle, TableKind);
        }
        // The parent process's object keeps that pin, so that it is never touched here.
        if (slot->is_inherited() && !adopt(*slot)) return EVT_OK;
        slot->object().cancel();
        if (slot->object().is_borrowed() && pins(slot->word.load()) > 1) wait_for_users(*slot);
        unpin(*slot, handle);
        return EVT_OK;
    }

    // Calls `use` with the handle's object, which stays alive meanwhile.
    template <class Use>
    [[nodiscard]] Status with_pin(Handle handle, Use use) {
        Pin object;
        EVT_TRY(pin(handle, object));
        return use(*object);
    }

    // Stops at the first failure.
    template <class Visitor>
    [[nodiscard]] Status for_each(Visitor visit) {
        return slots_.for_each_taken([&](uint32_t index) {
            const uint64_t word = slots_.at(index).word.load();
            Pin object;
            if ((word & kLive) == 0) return EVT_OK;
            if (pin(Handle(TableKind, index, generation_of(word)), object) != EVT_OK) return EVT_OK;
            return visit(*object);
        });
    }

private:
    static constexpr uint64_t kOnePin = 2;

    static uint32_t pins(uint64_t word) { return static_cast<uint32_t>(word) / kOnePin; }

    static bool add_if_live(Slot& slot, Handle handle, uint64_t change) {
        uint64_t word = slot.word.load();
        while (names_live_slot(handle, word)) {
            if (slot.word.compare_exchange_weak(word, word + change)) return true;
        }
        return false;
    }

    // An abandoned call is waited for too at first, as it may be about to return.
    [[gnu::noinline]] static void wait_for_users(Slot& slot) {
        constexpr int64_t kPatience = 50 * kMillisecond;
        const int64_t patience_ends = now_ns() + kPatience;
        spin_until([&] {
            const uint32_t others = pins(slot.word.load()) - 1;
            return others == 0 ||
                   (now_ns() > patience_ends && others == slot.object().abandoned_pins());
        });
    }

    // Makes an inherited object this process's own, if it is one that survives a fork.
    static bool adopt(Slot& slot) {
        // Another thread may have adopted the object, and used it, since the caller looked.
        if (!slot.object().survives_fork()) return !slot.is_inherited();
        slot.epoch.store(fork_epoch());
        return true;
    }

    void unpin(Slot& slot, Handle handle) {
        const uint64_t before = slot.word.fetch_sub(kOnePin);
        assert(generation_of(before) == handle.generation() && pins(before) > 0);
        if (static_cast<uint32_t>(before) == kOnePin) [[unlikely]]
            free(slot, handle);
    }

    [[gnu::noinline]] void free(Slot& slot, Handle handle) {
        slot.object().~T();
        slot.word.store(word_after(handle), std::memory_order_release);
        if (!is_worn_out_after(handle)) slots_.give(handle.index());
    }

    Slab<Slot, EVT_MAX_HANDLES> slots_;
};

} // namespace gpuevent
