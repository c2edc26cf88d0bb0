#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "base/memory.hpp"
#include "base/text.hpp"

namespace gpuevent {

// What a trace knows of a stream. It outlives the stream for as long as any zone refers to it.
class StreamLabel : public Allocated, Immovable {
public:
    explicit StreamLabel(int32_t device_number) : device(device_number) {}

    void retain() { references_.fetch_add(1); }
    void release() {
        if (references_.fetch_sub(1) == 1) delete this;
    }

    [[nodiscard]] Status set_name(std::string_view name);
    void copy_name(Name& name) const;

    const int32_t device;
    std::atomic<uint64_t> id{0}; // 0 until a zone needs it

private:
    std::atomic<uint64_t> references_{0};
    Buffer<char> name_;
};

// A stream's label, made on first use.
class LazyLabel : Immovable {
public:
    ~LazyLabel() { Ref<StreamLabel>::adopt(label_.load(std::memory_order_acquire)); }
    [[nodiscard]] Status get(int32_t device, Ref<StreamLabel>& label);

private:
    std::atomic<StreamLabel*> label_{nullptr};
};

} // namespace gpuevent
