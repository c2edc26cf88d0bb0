// Holders that destroy their handle, and makers that stop the case if they fail.
#pragma once

#include <gpuevent/gpuevent.h>

#include <cstdint>
#include <utility>

#include "support/check.hpp"

namespace test {

template <class Handle, evt_status (*Destroy)(Handle)>
class Owned {
public:
    Owned() = default;
    explicit Owned(Handle handle) : handle_(handle) {}
    Owned(Owned&& other) noexcept : handle_(other.release()) {}
    Owned& operator=(Owned&& other) noexcept {
        std::swap(handle_, other.handle_);
        return *this;
    }
    Owned(const Owned&) = delete;
    Owned& operator=(const Owned&) = delete;
    ~Owned() { reset(); }

    operator Handle() const { return handle_; }
    [[nodiscard]] Handle get() const { return handle_; }
    Handle release() { return std::exchange(handle_, nullptr); }

    // Destroys the handle and returns it, now stale.
    Handle reset() {
        if (handle_ != nullptr) CHECK_OK(Destroy(handle_));
        return release();
    }

    // For an out-parameter.
    Handle* out() {
        reset();
        return &handle_;
    }

private:
    Handle handle_ = nullptr;
};

using Context = Owned<evt_context, evt_context_destroy>;
using Stream = Owned<evt_stream, evt_stream_destroy>;
using Event = Owned<evt_event, evt_destroy>;
using Notifier = Owned<evt_notifier, evt_notifier_destroy>;
using Bench = Owned<evt_bench, evt_bench_destroy>;
using Trace = Owned<evt_trace, evt_trace_destroy>;

Context open_context(int32_t device = 0);
Stream make_stream(evt_context context, uint32_t flags = EVT_STREAM_NON_BLOCKING);
Event make_event(evt_context context, uint32_t flags = EVT_DEFAULT);
Notifier make_notifier();
Bench make_bench(evt_stream stream, const evt_bench_options* options = nullptr);
Trace make_trace(const evt_trace_options* options = nullptr);

// A new event, recorded on the stream; and one that has been waited for too.
Event recorded_event(evt_stream stream, uint32_t flags = EVT_DEFAULT);
Event completed_event(evt_stream stream, uint32_t flags = EVT_DEFAULT);

int32_t state_of(evt_event event);
bool is_idle(evt_stream stream);

// Whether the notifier's descriptor becomes readable in time.
bool is_readable(evt_notifier notifier, int64_t timeout_ns = 0);

// Waits for one completion. If none comes, the case fails and the status is TIMEOUT.
evt_completion next_completion(evt_notifier notifier);

// A zeroed struct with its size set.
template <class Struct>
Struct sized() {
    Struct value{};
    value.size = sizeof value;
    return value;
}

template <class Handle>
Handle from_bits(uintptr_t bits) {
    return reinterpret_cast<Handle>(bits);
}

inline uintptr_t bits_of(const void* handle) { return reinterpret_cast<uintptr_t>(handle); }
inline bool is_invalid(const void* handle) { return bits_of(handle) == EVT_INVALID_HANDLE; }

} // namespace test
