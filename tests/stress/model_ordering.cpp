// The model's steps for contexts, streams and events.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "model.hpp"
#include "support/target.hpp"

namespace test::model {
namespace {

using EventPick = Pick<evt_event, EventState>;
using StreamPick = Pick<evt_stream, StreamState>;

void ask_about_library(Model& m) {
    ASK(evt_version() >> 16, EVT_VERSION_MAJOR);
    ASK(evt_status_name(static_cast<evt_status>(m.random.bits()))[0], 'E');
    m.fails_if(true, EVT_ERROR_INVALID_HANDLE);
    CALL(evt_synchronize(nullptr));
    ASK(evt_last_error(), std::string_view("evt_synchronize: the event handle is NULL"));
    ASK(evt_last_driver_error(), 0);
    ASK(evt_have_opencl(), on_opencl() ? 1 : 0);
    ASK(evt_have_amd_blas() <= evt_have_opencl(), true);
    ASK(evt_have_amd_fft() <= evt_have_opencl(), true);
    CALL(evt_set_use_opencl(0));
    ASK(evt_use_opencl(), 0);
    CALL(evt_opencl_finish());
    CALL(evt_set_use_opencl(1));
}

void describe(Model& m) {
    const Place& place = m.random.element_of(m.places);
    int32_t count = 0;
    evt_backend_info about{};
    evt_device_info info{};
    const bool counted = CALL(evt_device_count(m.backend_of(place), m.out(count)));
    m.verify(count == (counted ? place.device_count : 0), "the device count stays");
    CALL(evt_backend_describe(m.backend_of(place), m.with_size(about)));
    const int32_t device = m.spoil(EVT_ERROR_NO_DEVICE) ? place.device_count : place.device;
    CALL(evt_device_describe(m.backend_of(place), device, m.with_size(info)));
    const auto context = m.context();
    if (CALL(evt_context_info(context, m.with_size(info)))) {
        m.verify(info.backend == context->place->backend && info.device == context->place->device,
                 "a context knows its device");
    }
}

void make_context(Model& m) {
    const Place* place = &m.random.element_of(m.places);
    evt_context made = nullptr;
    bool ok = false;
    if (m.random.one_in(3)) {
        const auto stream = m.stream();
        ok = CALL(evt_stream_context(stream, m.out(made)));
        if (ok) place = stream->place;
    } else if (m.random.one_in(2)) {
        m.fails_if(place->is_host(), EVT_ERROR_UNSUPPORTED);
        ok = CALL(evt_context_wrap(m.backend_of(*place), place->native_context, m.out(made)));
    } else {
        ok = CALL(evt_context_open(m.backend_of(*place), place->device, m.out(made)));
    }
    if (ok) m.add(m.contexts, made, {place});
}

void use_context(Model& m) {
    auto context = m.context();
    if (CALL(evt_context_push(context))) CALL(evt_context_pop(context));
    context = m.context();
    m.fails_if(context.good(), EVT_ERROR_INVALID_ARGUMENT);
    CALL(evt_context_pop(context));

    void* native = nullptr;
    context = m.context();
    m.fails_if(context.good() && context->place->is_host(), EVT_ERROR_UNSUPPORTED);
    if (CALL(evt_context_native(context, m.out(native)))) {
        m.verify(native == context->place->native_context, "a device has one native context");
    }
    if (m.random.one_in(4)) CALL(evt_context_synchronize(m.context()));
    if (m.random.one_in(4)) CALL(evt_context_synchronize_for(m.context(), m.timeout()));
}

// In a wrap, a NULL context means CUDA's. Off CUDA that is another backend, so name the context.
Pick<evt_context, ContextState> context_for_wrap(Model& m) {
    auto context = m.context();
    if (context.handle == nullptr && !on_cuda()) context.handle = m.default_place().context;
    m.fails_if(context.good() && context->place->is_host(), EVT_ERROR_UNSUPPORTED);
    return context;
}

void make_stream(Model& m) {
    const bool wrap = m.random.one_in(2);
    const auto context = wrap ? context_for_wrap(m) : m.context();
    const Place& place = context.good() ? *context->place : m.default_place();
    const uint32_t flags = m.random.among({0U, 1U});
    const auto priority = static_cast<int32_t>(m.random.bits());
    evt_stream made = nullptr;
    if (wrap ? CALL(evt_stream_wrap(context, place.native_stream, m.out(made)))
             : CALL(evt_stream_create(context, m.flags(flags), priority, m.out(made)))) {
        m.add(m.streams, made, {&place, wrap});
    }
}

void use_stream(Model& m) {
    int32_t idle = 0;
    void* native = nullptr;
    CALL(evt_stream_query(m.stream(), m.out(idle)));
    auto stream = m.stream();
    m.fails_if(stream.good() && stream->place->is_host(), EVT_ERROR_UNSUPPORTED);
    CALL(evt_stream_native(stream, m.out(native)));
    stream = m.stream();
    m.fails_if(stream.handle == nullptr, EVT_ERROR_INVALID_ARGUMENT);
    CALL(evt_stream_set_name(stream, m.name()));
}

void delay(Model& m) {
    auto ns = static_cast<int64_t>(m.random.below(5 * us));
    if (m.spoil()) {
        ns = -1 - ns;
    } else if (m.spoil(EVT_ERROR_LIMIT)) {
        ns += EVT_MAX_DELAY_NS + 1;
    }
    CALL(evt_stream_delay(m.stream(), ns));
}

void synchronize_stream(Model& m) {
    const auto stream = m.stream();
    if (m.random.one_in(2) ? CALL(evt_stream_synchronize(stream))
                           : CALL(evt_stream_synchronize_for(stream, m.timeout()))) {
        CALL(evt_stream_synchronize_for(stream, patience));
    }
}

void wait_event(Model& m) {
    const auto stream = m.stream();
    const auto event = m.event();
    const uint32_t flags = m.random.among({0U, 1U, 2U, 3U});
    if (event.good()) {
        const bool waits = event->can_be_waited_for();
        m.fails_if(!waits && (flags & EVT_IF_RECORDED) == 0, EVT_ERROR_NOT_RECORDED);
        const bool mixed = stream.good() && event->place != nullptr &&
                           event->place->backend != stream->place->backend;
        const bool apart = stream.good() && event->place != stream->place;
        m.fails_if(mixed && waits, EVT_ERROR_CONTEXT_MISMATCH);
        m.may_fail_if(mixed || (apart && on_opencl()), EVT_ERROR_CONTEXT_MISMATCH);
    }
    CALL(evt_stream_wait_event(stream, event, m.flags(flags)));
}

void wait_streams(Model& m) {
    std::array<evt_stream, 4> streams{};
    std::set<evt_backend> backends;
    std::set<const Place*> places;
    const size_t waiters = 1 + m.random.below(2);
    const size_t sources = 1 + m.random.below(2);
    for (size_t i = 0; i < waiters + sources; ++i) {
        const StreamPick stream = m.stream();
        streams.at(i) = stream;
        if (stream.good()) backends.insert(stream->place->backend);
        if (stream.good()) places.insert(stream->place);
    }
    m.fails_if(backends.size() > 1, EVT_ERROR_CONTEXT_MISMATCH);
    m.may_fail_if(places.size() > 1 && on_opencl(), EVT_ERROR_CONTEXT_MISMATCH);
    const size_t claimed = m.spoil(EVT_ERROR_LIMIT) ? EVT_MAX_ARRAY + 1 : sources;
    CALL(evt_stream_wait_streams(m.out(streams[0]), waiters, &streams.at(waiters), claimed));
}

void make_event(Model& m) {
    const auto context = m.context();
    uint32_t flags = m.random.among<uint32_t>({0, 0, 0, 1, 2, 3, EVT_SPIN_SYNC});
    if (m.spoil()) flags |= EVT_SPIN_SYNC | EVT_BLOCKING_SYNC;
    if (m.random.one_in(300)) flags |= EVT_INTERPROCESS;
    const bool interprocess = (flags & EVT_INTERPROCESS) != 0;
    m.fails_if(interprocess && context.good() && !context->place->is_cuda(), EVT_ERROR_UNSUPPORTED);
    evt_event made = nullptr;
    if (CALL(evt_create(context, m.flags(flags), m.out(made)))) {
        m.add(m.events, made,
              {.place = context.handle != nullptr ? context->place : nullptr,
               .flags = interprocess ? flags | EVT_DISABLE_TIMING : flags,
               .shared = interprocess});
    } else {
        m.verify(made == nullptr || is_invalid(made), "a failure leaves no handle");
    }
}

void wrap_event(Model& m) {
    const auto context = context_for_wrap(m);
    const Place& place = context.good() ? *context->place : m.default_place();
    evt_event made = nullptr;
    if (CALL(evt_wrap(context, place.native_event, m.flags(0), m.out(made)))) {
        m.add(m.events, made,
              {.place = &place, .wrapped = true, .shared = place.is_cuda(), .recorded = true});
    }
}

void lend_event(Model& m) {
    const auto event = m.event();
    const Place& place =
        event.good() && event->place != nullptr ? *event->place : m.default_place();
    if (event.good()) {
        m.fails_if(place.is_host(), EVT_ERROR_UNSUPPORTED);
        m.fails_if(place.backend == EVT_BACKEND_OPENCL && !event->recorded, EVT_ERROR_NOT_RECORDED);
    }
    void* native = nullptr;
    if (CALL(evt_native(event, m.out(native)))) {
        event->place = &place;
        event->shared = place.is_cuda();
    }
}

void record(Model& m) {
    const auto event = m.event();
    const auto stream = m.stream();
    const bool placed = event.good() && event->place != nullptr;
    const Place* place = stream.good() ? stream->place : nullptr;
    if (placed && stream.handle == nullptr) place = event->place;
    m.fails_if(placed && place != nullptr && place != event->place, EVT_ERROR_CONTEXT_MISMATCH);
    if (event.good() && !placed && place != nullptr) {
        // Only the default backend's flags were checked when the event was made.
        m.may_fail_if(place->backend != backend(), EVT_ERROR_CONTEXT_MISMATCH);
        m.may_fail_if(event->shared && !place->is_cuda(), EVT_ERROR_UNSUPPORTED);
    }
    if (m.random.one_in(2)
            ? CALL(evt_record(event, stream))
            : CALL(evt_record_with_flags(event, stream, m.flags(m.random.among({0U, 1U}))))) {
        event->place = place;
        event->recorded = true;
        event->seen_complete = false;
    }
}

void record_context(Model& m) {
    const auto event = m.event();
    const auto context = m.context();
    const bool placed = event.good() && event->place != nullptr;
    const Place* place = context.good() ? context->place : nullptr;
    if (placed && context.handle == nullptr) place = event->place;
    m.fails_if(placed && place != nullptr && place != event->place, EVT_ERROR_CONTEXT_MISMATCH);
    if (event.good() && !placed && place != nullptr) {
        m.may_fail_if(event->shared && !place->is_cuda(), EVT_ERROR_UNSUPPORTED);
    }
    if (CALL(evt_record_context(event, context))) {
        event->place = place;
        event->recorded = true;
        event->seen_complete = false;
    }
}

void set_default(Model& m) {
    const auto context = m.context();
    auto info = sized<evt_device_info>();
    if (!CALL(evt_context_set_default(context))) return;
    CALL(evt_context_info(nullptr, &info));
    m.verify(info.backend == context->place->backend && info.device == context->place->device,
             "NULL is the default that was set");
    CALL(evt_context_set_default(nullptr));
}

// Others can record a wrapped event at any time.
void note_complete(const EventPick& event) { event->seen_complete = !event->wrapped; }

void query(Model& m) {
    const auto event = m.event();
    int32_t state = EVT_STATE_PENDING;
    if (!CALL(evt_query(event, m.out(state)))) {
        return m.verify(state == EVT_STATE_PENDING, "a failure reads as pending");
    }
    m.verify((state == EVT_STATE_UNRECORDED) != event->can_be_waited_for(), "records are known");
    m.verify(state == EVT_STATE_COMPLETE || !event->seen_complete, "complete stays complete");
    if (state == EVT_STATE_COMPLETE) note_complete(event);
}

void synchronize(Model& m) {
    const auto event = m.event();
    m.fails_if(event.good() && !event->can_be_waited_for(), EVT_ERROR_NOT_RECORDED);
    if (m.random.one_in(2) ? CALL(evt_synchronize(event))
                           : CALL(evt_synchronize_for(event, m.timeout()))) {
        note_complete(event);
    }
}

void synchronize_many(Model& m) {
    std::vector<EventPick> events(1 + m.random.below(4));
    for (EventPick& event : events) event = m.event();
    const std::vector<evt_event> handles(events.begin(), events.end());
    const auto counts = [](const EventPick& e) { return !e.good() || e->can_be_waited_for(); };
    m.fails_if(std::none_of(events.begin(), events.end(), counts), EVT_ERROR_NOT_RECORDED);
    const size_t count = m.spoil(EVT_ERROR_LIMIT) ? EVT_MAX_ARRAY + 1 : handles.size();
    size_t index = 0;
    if (m.random.one_in(2)) {
        if (!CALL(evt_synchronize_all(m.out(handles[0]), count, m.timeout()))) return;
        for (const EventPick& event : events) {
            if (counts(event)) note_complete(event);
        }
    } else if (CALL(evt_synchronize_any(handles.data(), count, m.timeout(), m.out(index)))) {
        m.verify(counts(events.at(index)), "any skips never-recorded events");
        for (size_t i = 0; i < index; ++i) m.verify(!events[i]->seen_complete, "any is the lowest");
        note_complete(events[index]);
    }
}

void predict_timing(Model& m, const EventPick& event) {
    if (!event.good()) return;
    m.fails_if((event->flags & EVT_DISABLE_TIMING) != 0, EVT_ERROR_TIMING_DISABLED);
    m.fails_if(!event->recorded, EVT_ERROR_NOT_RECORDED);
    m.may_fail_if(event->recorded && !event->seen_complete, EVT_ERROR_NOT_READY);
}

void elapsed(Model& m) {
    const auto start = m.event();
    const auto end = m.event();
    predict_timing(m, start);
    predict_timing(m, end);
    m.fails_if(start.good() && end.good() && start->place != nullptr && end->place != nullptr &&
                   start->place != end->place,
               EVT_ERROR_CONTEXT_MISMATCH);
    double time = NAN;
    const bool ok = CALL(evt_elapsed_ms(start, end, m.out(time)));
    m.verify(std::isfinite(time) == ok, "a time is a number only on success");
}

void timestamp(Model& m) {
    const auto event = m.event();
    predict_timing(m, event);
    int64_t ns = INT64_MIN;
    const bool ok = CALL(evt_timestamp_ns(event, m.out(ns)));
    m.verify(ok ? ns > 0 && ns < now_ns() + second : ns == INT64_MIN, "a timestamp is past");
}

void share(Model& m) {
    std::array<uint8_t, EVT_IPC_HANDLE_SIZE> bytes{};
    const auto event = m.event();
    if (event.good() && (event->flags & EVT_INTERPROCESS) == 0) {
        const bool cuda = event->place != nullptr ? event->place->is_cuda() : on_cuda();
        m.fails_if(true, cuda ? EVT_ERROR_INVALID_ARGUMENT : EVT_ERROR_UNSUPPORTED);
    }
    if (CALL(evt_ipc_export(event, m.out(bytes[0]))) && event->place == nullptr) {
        event->place = &m.default_place();
    }
    // The bytes are zeros or this process's own.
    const auto context = m.context();
    if (context.good()) {
        m.fails_if(true,
                   context->place->is_cuda() ? EVT_ERROR_INVALID_ARGUMENT : EVT_ERROR_UNSUPPORTED);
    }
    evt_event opened = nullptr;
    CALL(evt_ipc_open(context, bytes.data(), m.out(opened)));
}

} // namespace

std::vector<Step> ordering_steps() {
    return {
        {1, ask_about_library},
        {10, describe},
        {30, make_context},
        {20, use_context},
        {20, [](Model& m) { m.destroy_some(m.contexts); }},
        {20, make_stream},
        {60, use_stream},
        {80, delay},
        {40, synchronize_stream},
        {120, wait_event},
        {40, wait_streams},
        {10, [](Model& m) { m.destroy_some(m.streams); }},
        {150, make_event},
        {10, wrap_event},
        {20, lend_event},
        {500, record},
        {20, record_context},
        {5, set_default},
        {400, query},
        {120, synchronize},
        {120, synchronize_many},
        {200, elapsed},
        {60, timestamp},
        {10, share},
        {100, [](Model& m) { m.destroy_some(m.events); }},
    };
}

} // namespace test::model
