// Events.
// SPDX-License-Identifier: MIT
#ifndef GPUEVENT_CPP_EVENT_HPP
#define GPUEVENT_CPP_EVENT_HPP

#include <array>
#include <chrono>
#include <cstdint>

#include "error.hpp"
#include "owner.hpp"
#include "refs.hpp"
#include "time.hpp"

namespace gpuevent {

// Unlike in C, an event is untimed unless asked, since that is cheaper to record.
enum class EventFlags : std::uint32_t {
    none = 0,
    blocking_sync = EVT_BLOCKING_SYNC,
    timed = EVT_DISABLE_TIMING, // the same bit, inverted on the way to C
    interprocess = EVT_INTERPROCESS,
    spin_sync = EVT_SPIN_SYNC,
};

enum class RecordFlags : std::uint32_t {
    none = 0,
    external = EVT_EXTERNAL,
};

enum class EventState : std::int32_t {
    pending = EVT_STATE_PENDING,
    complete = EVT_STATE_COMPLETE,
    unrecorded = EVT_STATE_UNRECORDED,
};

constexpr EventFlags operator|(EventFlags left, EventFlags right) noexcept {
    return EventFlags{static_cast<std::uint32_t>(left) | static_cast<std::uint32_t>(right)};
}

using IpcHandle = std::array<std::uint8_t, EVT_IPC_HANDLE_SIZE>;

class Event : public detail::EventOwner {
public:
    // Each makes an event that is not recorded yet. Without a context, it takes that of the stream
    // of its first record.
    Event() : Event(ContextRef()) {}
    explicit Event(EventFlags flags) : Event(ContextRef(), flags) {}
    explicit Event(ContextRef context, EventFlags flags = EventFlags::none)
        : Owner(create(context, flags)) {}

    // Makes an event and records it on the stream.
    explicit Event(StreamRef stream, bool timed = false)
        : Event(timed ? EventFlags::timed : EventFlags::none) {
        record(stream);
    }

    // Borrows a cudaEvent_t or CUevent, or with its context a cl_event. `flags` say how it was
    // made: CUDA's default event is EventFlags::timed.
    [[nodiscard]] static Event wrap(void* native, EventFlags flags, ContextRef context = {}) {
        evt_event event = nullptr;
        check(evt_wrap(context.handle(), native, c_flags(flags), &event));
        return adopt(event);
    }

    // Opens another process's event.
    [[nodiscard]] static Event ipc_open(const IpcHandle& bytes, ContextRef context = {}) {
        evt_event event = nullptr;
        check(evt_ipc_open(context.handle(), bytes.data(), &event));
        return adopt(event);
    }

    // Takes over a handle made through the C ABI.
    [[nodiscard]] static Event adopt(evt_event event) noexcept {
        return {detail::Adopted{}, event};
    }

    // Lends the native event, which makes this one shared.
    [[nodiscard]] void* native() const {
        void* native = nullptr;
        check(evt_native(handle(), &native));
        return native;
    }

    [[nodiscard]] IpcHandle ipc_export() const {
        IpcHandle bytes{};
        check(evt_ipc_export(handle(), bytes.data()));
        return bytes;
    }

    void record(StreamRef stream = {}) const {
        check(evt_record(handle(), detail::StreamLease(stream).handle()));
    }

    void record(StreamRef stream, RecordFlags flags) const {
        check(evt_record_with_flags(handle(), detail::StreamLease(stream).handle(),
                                    static_cast<std::uint32_t>(flags)));
    }

    // Marks the work queued so far on every stream of the context; by default, the event's own.
    void record_context(ContextRef context = {}) const {
        check(evt_record_context(handle(), context.handle()));
    }

    [[nodiscard]] EventState state() const {
        std::int32_t state = EVT_STATE_PENDING;
        check(evt_query(handle(), &state));
        return EventState{state};
    }

    [[nodiscard]] bool is_complete() const { return state() == EventState::complete; }

    void synchronize() const { check(evt_synchronize(handle())); }

    // False if time ran out; the work goes on.
    [[nodiscard]] bool synchronize_for(Timeout timeout) const {
        return detail::finished_in_time(evt_synchronize_for(handle(), timeout.ns()));
    }

    // When it completed. On Linux, steady_clock is CLOCK_MONOTONIC.
    [[nodiscard]] std::chrono::steady_clock::time_point timestamp() const {
        std::int64_t ns = 0;
        check(evt_timestamp_ns(handle(), &ns));
        return std::chrono::steady_clock::time_point(std::chrono::nanoseconds(ns));
    }

    // The three calls of faiss::gpu::CudaEvent.

    // On CUDA, native() as a cudaEvent_t; null once moved from.
    [[nodiscard]] CUevent_st* get() const {
        return *this ? static_cast<CUevent_st*>(native()) : nullptr;
    }

    void streamWaitOnEvent(StreamRef stream) const {
        check(evt_stream_wait_event(detail::StreamLease(stream).handle(), handle(), 0));
    }

    void cpuWaitOnEvent() const { synchronize(); }

private:
    Event(detail::Adopted /*tag*/, evt_event event) noexcept : Owner(event) {}

    static std::uint32_t c_flags(EventFlags flags) {
        const std::uint32_t bits = static_cast<std::uint32_t>(flags) ^ EVT_DISABLE_TIMING;
        if ((bits & (EVT_INTERPROCESS | EVT_DISABLE_TIMING)) == EVT_INTERPROCESS) {
            detail::refuse_argument("an interprocess event cannot be timed; use two events");
        }
        return bits;
    }

    static evt_event create(ContextRef context, EventFlags flags) {
        evt_event event = nullptr;
        check(evt_create(context.handle(), c_flags(flags), &event));
        return event;
    }
};

using CudaEvent = Event;

// The time between two timed events that are both complete. It never waits.
[[nodiscard]] inline Milliseconds elapsed(EventRef start, EventRef end) {
    double ms = 0;
    check(evt_elapsed_ms(start.handle(), end.handle(), &ms));
    return Milliseconds(ms);
}

} // namespace gpuevent

#endif
