// Ownership of one handle of the C ABI.
// SPDX-License-Identifier: MIT
#ifndef GPUEVENT_CPP_OWNER_HPP
#define GPUEVENT_CPP_OWNER_HPP

#include <utility>

#include "../gpuevent.h"

namespace gpuevent::detail {

template <class Handle>
Handle invalid_handle() noexcept {
    return reinterpret_cast<Handle>(EVT_INVALID_HANDLE);
}

// An empty owner holds the invalid handle, which every call refuses. NULL would mean the default.
template <class Handle, evt_status (*destroy)(Handle)>
class Owner {
public:
    Owner() noexcept = default;
    explicit Owner(Handle handle) noexcept : handle_(handle) {}
    Owner(const Owner&) = delete;
    Owner(Owner&& other) noexcept : handle_(other.release()) {}
    Owner& operator=(const Owner&) = delete;
    Owner& operator=(Owner&& other) noexcept {
        const Owner previous(std::exchange(handle_, other.release()));
        return *this;
    }
    ~Owner() {
        if (*this) destroy(handle_);
    }

    // False once moved from or released.
    explicit operator bool() const noexcept { return handle_ != invalid_handle<Handle>(); }

    // Lends the handle, for calls of the C ABI.
    [[nodiscard]] Handle handle() const noexcept { return handle_; }

    // Hands the handle over: the caller destroys it.
    [[nodiscard]] Handle release() noexcept {
        return std::exchange(handle_, invalid_handle<Handle>());
    }

private:
    Handle handle_ = invalid_handle<Handle>();
};

// Marks the private constructors that take over a handle. No {} argument converts to it.
struct Adopted {
    explicit Adopted() = default;
};

using ContextOwner = Owner<evt_context, evt_context_destroy>;
using StreamOwner = Owner<evt_stream, evt_stream_destroy>;
using EventOwner = Owner<evt_event, evt_destroy>;

} // namespace gpuevent::detail

#endif
