#pragma once

#include <cstdint>

#include "base/status.hpp"
#include "handles/slab.hpp"

namespace gpuevent {

enum class Kind : uint8_t { kContext = 1, kStream, kEvent, kNotifier, kBench, kTrace };

// Kind (4 bits), 4 zero bits, slot (24), generation (32). No such value is a valid address.
class Handle {
public:
    Handle() = default;
    Handle(Kind kind, uint32_t index, uint32_t generation)
        : bits_(uint64_t{static_cast<uint8_t>(kind)} << 60 | uint64_t{index} << 32 | generation) {}
    explicit Handle(uint64_t bits) : bits_(bits) {}
    explicit Handle(const void* opaque) : bits_(reinterpret_cast<uintptr_t>(opaque)) {}

    template <class Opaque>
    [[nodiscard]] Opaque as() const {
        return reinterpret_cast<Opaque>(bits_); // NOLINT(performance-no-int-to-ptr)
    }
    [[nodiscard]] uint64_t bits() const { return bits_; }
    [[nodiscard]] bool is_null() const { return bits_ == 0; }
    [[nodiscard]] bool is(Kind kind) const {
        return bits_ >> 56 == uint64_t{static_cast<uint8_t>(kind)} << 4;
    }
    [[nodiscard]] uint32_t index() const { return (bits_ >> 32) & (EVT_MAX_HANDLES - 1); }
    [[nodiscard]] uint32_t generation() const { return static_cast<uint32_t>(bits_); }

private:
    uint64_t bits_ = 0;
};

// The bit of a slot's word that says a handle to it is valid.
inline constexpr uint64_t kLive = 1;

inline bool names_live_slot(Handle handle, uint64_t word) {
    return ((generation_of(word) ^ handle.generation()) | (~word & kLive)) == 0;
}

inline bool is_inherited(const SlotHeader& slot) {
    return slot.epoch.load(std::memory_order_relaxed) != fork_epoch();
}

// A slot whose generation has come full circle is never used again.
inline bool is_worn_out(uint64_t free_word) {
    return generation_of(free_word) == first_generation();
}

EVT_FAILS Status fail_invalid_handle(Handle handle, Kind expected);
EVT_FAILS Status fail_inherited(Kind kind);

} // namespace gpuevent
