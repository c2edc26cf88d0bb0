// Argument types that borrow a context, a stream or an event in any of its forms.
// SPDX-License-Identifier: MIT
#ifndef GPUEVENT_CPP_REFS_HPP
#define GPUEVENT_CPP_REFS_HPP

#include <type_traits>
#include <utility>

#include "error.hpp"
#include "owner.hpp"

// What cudaStream_t and CUstream, and cudaEvent_t and CUevent, point to.
struct CUstream_st;
struct CUevent_st;

namespace gpuevent {
namespace detail {

// Keeps 0 and nullptr from matching a handle, so that they can only mean a CUDA stream.
template <class Given, class Wanted>
using IfExactly = std::enable_if_t<std::is_same_v<Given, Wanted>, int>;

class StreamLease;

} // namespace detail

// A Context or an evt_context; {} is the default context.
class ContextRef {
public:
    ContextRef() noexcept = default;
    ContextRef(const detail::ContextOwner& context) noexcept : handle_(context.handle()) {}

    template <class Handle, detail::IfExactly<Handle, evt_context> = 0>
    ContextRef(Handle handle) noexcept : handle_(handle) {}

    [[nodiscard]] evt_context handle() const noexcept { return handle_; }

private:
    evt_context handle_ = nullptr;
};

// An Event or an evt_event.
class EventRef {
public:
    EventRef(const detail::EventOwner& event) noexcept : handle_(event.handle()) {}

    template <class Handle, detail::IfExactly<Handle, evt_event> = 0>
    EventRef(Handle handle) noexcept : handle_(handle) {}

    [[nodiscard]] evt_event handle() const noexcept { return handle_; }

private:
    evt_event handle_;
};

// A Stream, an evt_stream, a cudaStream_t or a CUstream; {}, 0 and nullptr are the default stream.
class StreamRef {
public:
    StreamRef() noexcept = default;
    StreamRef(const detail::StreamOwner& stream) noexcept : handle_(stream.handle()) {}
    StreamRef(CUstream_st* native) noexcept : native_(native) {}

    template <class Handle, detail::IfExactly<Handle, evt_stream> = 0>
    StreamRef(Handle handle) noexcept : handle_(handle) {}

private:
    friend class detail::StreamLease;

    evt_stream handle_ = nullptr;
    CUstream_st* native_ = nullptr;
};

namespace detail {

// A handle for a StreamRef: a raw CUDA stream stays wrapped for as long as the lease lives.
class StreamLease {
public:
    explicit StreamLease(StreamRef stream)
        : wrapper_(stream.native_ == nullptr ? StreamOwner() : wrap(stream.native_)),
          handle_(stream.native_ == nullptr ? stream.handle_ : wrapper_.handle()) {}
    StreamLease(const StreamLease&) = delete;
    StreamLease(StreamLease&& other) noexcept
        : wrapper_(std::move(other.wrapper_)),
          handle_(std::exchange(other.handle_, invalid_handle<evt_stream>())) {}
    StreamLease& operator=(const StreamLease&) = delete;
    StreamLease& operator=(StreamLease&& other) noexcept {
        handle_ = std::exchange(other.handle_, invalid_handle<evt_stream>());
        wrapper_ = std::move(other.wrapper_);
        return *this;
    }
    ~StreamLease() = default;

    [[nodiscard]] evt_stream handle() const noexcept { return handle_; }

private:
    static StreamOwner wrap(CUstream_st* native) {
        evt_stream stream = nullptr;
        check(evt_stream_wrap(nullptr, native, &stream));
        return StreamOwner(stream);
    }

    StreamOwner wrapper_;
    evt_stream handle_;
};

} // namespace detail
} // namespace gpuevent

#endif
