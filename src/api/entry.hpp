#pragma once

// What the entry points share: checking arguments, and turning a failure into the last error.

#include <gpuevent/gpuevent.h>

#include <limits>

#include "base/status.hpp"
#include "base/uncancellable.hpp"
#include "handles/handle.hpp"

// For the entry points with a budget of nanoseconds: with link-time optimisation, each becomes one
// function but for the slow paths, which are marked noinline or cold.
#define EVT_HOT [[gnu::flatten, gnu::hot]]

namespace gpuevent {

inline constexpr double kNoTime = std::numeric_limits<double>::quiet_NaN();

// Putting off cancellation costs 25 ns, so a hot entry point leaves it to its slow paths.
template <class Body>
Status enter_hot(const char* function, Body body) {
    const Status status = body();
    assert(status != kPending && status != kCapturing);
    return status == EVT_OK ? EVT_OK : publish_failure(function, status);
}

template <class Body>
Status enter(const char* function, Body body) {
    const Uncancellable uncancellable;
    return enter_hot(function, body);
}

[[nodiscard]] inline Status check_pointer(const void* pointer, const char* name) {
    if (pointer != nullptr) [[likely]]
        return EVT_OK;
    return fail(EVT_ERROR_INVALID_ARGUMENT, "`%s` is NULL", name);
}

// Checks an out-parameter, and gives it the value that a failure leaves.
template <class T, class Value>
[[nodiscard]] Status reset(T* out, const char* name, Value on_failure) {
    EVT_TRY(check_pointer(out, name));
    *out = on_failure;
    return EVT_OK;
}

// Gives the caller the new handle that `make` sets.
template <class Opaque, class Make>
[[nodiscard]] Status hand_out(Opaque* out, const char* name, Make make) {
    EVT_TRY(reset(out, name, Handle(uint64_t{EVT_INVALID_HANDLE}).as<Opaque>()));
    Handle made;
    EVT_TRY(make(made));
    *out = made.as<Opaque>();
    return EVT_OK;
}

template <class Opaque, class Make>
Status enter_to_create(const char* function, Opaque* out, const char* name, Make make) {
    return enter(function, [&] { return hand_out(out, name, make); });
}

inline bool is_nothing(Handle handle) {
    return handle.is_null() || handle.bits() == EVT_INVALID_HANDLE;
}

template <class Table>
[[nodiscard]] Status destroy_in(Table& table, Handle handle) {
    return is_nothing(handle) ? EVT_OK : table.destroy(handle);
}

template <class Table>
Status enter_to_destroy(const char* function, Table& table, Handle handle) {
    return enter(function, [&] { return destroy_in(table, handle); });
}

template <class Table, class Use>
[[nodiscard]] Status with(Table& table, const void* handle, Use use) {
    return table.with_pin(Handle(handle), use);
}

[[nodiscard]] inline Status check_flags(uint32_t flags, uint32_t known) {
    if ((flags & ~known) == 0) [[likely]]
        return EVT_OK;
    return fail(EVT_ERROR_INVALID_ARGUMENT,
                "the flag bits 0x%x are unknown here; this call takes 0x%x", flags & ~known, known);
}

[[nodiscard]] inline Status check_timeout(int64_t timeout_ns) {
    if (timeout_ns >= EVT_FOREVER) [[likely]]
        return EVT_OK;
    return fail(EVT_ERROR_INVALID_ARGUMENT,
                "the timeout is negative; pass 0 to poll, or EVT_FOREVER for no limit");
}

[[nodiscard]] inline Status check_array(const void* items, size_t count, const char* name) {
    return count == 0 ? EVT_OK : check_pointer(items, name);
}

[[nodiscard]] inline Status check_handles(const void* handles, size_t count, const char* name) {
    if (count <= EVT_MAX_ARRAY) return check_array(handles, count, name);
    return fail(EVT_ERROR_LIMIT, "`%s` has %zu handles, and %d is the limit; split it", name, count,
                EVT_MAX_ARRAY);
}

} // namespace gpuevent
