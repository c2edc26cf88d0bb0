// Streams, and the order between them.
// SPDX-License-Identifier: MIT
#ifndef GPUEVENT_CPP_STREAM_HPP
#define GPUEVENT_CPP_STREAM_HPP

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "context.hpp"
#include "error.hpp"
#include "owner.hpp"
#include "refs.hpp"
#include "text.hpp"
#include "time.hpp"

namespace gpuevent {

enum class StreamFlags : std::uint32_t {
    none = 0,
    non_blocking = EVT_STREAM_NON_BLOCKING,
};

enum class WaitFlags : std::uint32_t {
    none = 0,
    external = EVT_EXTERNAL,
    if_recorded = EVT_IF_RECORDED,
};

constexpr WaitFlags operator|(WaitFlags left, WaitFlags right) noexcept {
    return WaitFlags{static_cast<std::uint32_t>(left) | static_cast<std::uint32_t>(right)};
}

class Stream : public detail::StreamOwner {
public:
    // Each makes a new stream. A lower priority number runs first.
    Stream() : Stream(ContextRef()) {}
    explicit Stream(StreamFlags flags, std::int32_t priority = 0)
        : Stream(ContextRef(), flags, priority) {}
    explicit Stream(ContextRef context, StreamFlags flags = StreamFlags::none,
                    std::int32_t priority = 0)
        : Owner(create(context, flags, priority)) {}

    // Borrows a cudaStream_t or CUstream, or with its context a cl_command_queue.
    [[nodiscard]] static Stream wrap(void* native, ContextRef context = {}) {
        evt_stream stream = nullptr;
        check(evt_stream_wrap(context.handle(), native, &stream));
        return adopt(stream);
    }

    // Takes over a handle made through the C ABI.
    [[nodiscard]] static Stream adopt(evt_stream stream) noexcept {
        return {detail::Adopted{}, stream};
    }

    [[nodiscard]] void* native() const {
        void* native = nullptr;
        check(evt_stream_native(handle(), &native));
        return native;
    }

    // On CUDA, native() as a cudaStream_t. It throws if empty: null would be the default stream.
    [[nodiscard]] CUstream_st* get() const { return static_cast<CUstream_st*>(native()); }

    [[nodiscard]] Context context() const {
        evt_context context = nullptr;
        check(evt_stream_context(handle(), &context));
        return Context::adopt(context);
    }

    // Names its track in traces.
    void set_name(const detail::Text& name) const {
        check(evt_stream_set_name(handle(), name.c_str()));
    }

    [[nodiscard]] bool is_idle() const {
        std::int32_t idle = 0;
        check(evt_stream_query(handle(), &idle));
        return idle != 0;
    }

    void synchronize() const { check(evt_stream_synchronize(handle())); }

    // False if time ran out; the work goes on.
    [[nodiscard]] bool synchronize_for(Timeout timeout) const {
        return detail::finished_in_time(evt_stream_synchronize_for(handle(), timeout.ns()));
    }

    // Later work on this stream runs after the event's current record. The host does not block.
    void wait(EventRef event, WaitFlags flags = WaitFlags::none) const {
        check(evt_stream_wait_event(handle(), event.handle(), static_cast<std::uint32_t>(flags)));
    }

    // Queues work of a known length.
    template <class Rep, class Period>
    void delay(std::chrono::duration<Rep, Period> duration) const {
        check(evt_stream_delay(handle(), detail::saturated_ns(duration)));
    }

private:
    Stream(detail::Adopted /*tag*/, evt_stream stream) noexcept : Owner(stream) {}

    static evt_stream create(ContextRef context, StreamFlags flags, std::int32_t priority) {
        evt_stream stream = nullptr;
        check(evt_stream_create(context.handle(), static_cast<std::uint32_t>(flags), priority,
                                &stream));
        return stream;
    }
};

namespace detail {

template <class Streams>
std::vector<evt_stream> lease_all(const Streams& streams, std::vector<StreamLease>& leases) {
    std::vector<evt_stream> handles;
    handles.reserve(std::size(streams));
    for (const auto& stream : streams) handles.push_back(leases.emplace_back(stream).handle());
    return handles;
}

} // namespace detail

// Later work on every waiter runs after the work queued so far on every source. Each argument is
// a braced list or a container of whatever a StreamRef takes.
template <class Waiters = std::initializer_list<StreamRef>,
          class Sources = std::initializer_list<StreamRef>>
void stream_wait(const Waiters& waiters, const Sources& sources) {
    std::vector<detail::StreamLease> leases;
    const auto waiter_handles = detail::lease_all(waiters, leases);
    const auto source_handles = detail::lease_all(sources, leases);
    check(evt_stream_wait_streams(waiter_handles.data(), waiter_handles.size(),
                                  source_handles.data(), source_handles.size()));
}

// Faiss's name for it.
template <class Waiters = std::initializer_list<StreamRef>,
          class Sources = std::initializer_list<StreamRef>>
void streamWait(const Waiters& waiters, const Sources& sources) {
    stream_wait(waiters, sources);
}

} // namespace gpuevent

#endif
