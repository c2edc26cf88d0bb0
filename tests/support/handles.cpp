#include "support/handles.hpp"

#include <poll.h>

#include <algorithm>
#include <cerrno>

#include "support/target.hpp"

namespace test {

Context open_context(int32_t device) {
    Context context;
    REQUIRE_OK(evt_context_open(backend(), device, context.out()));
    return context;
}

Stream make_stream(evt_context context, uint32_t flags) {
    Stream stream;
    REQUIRE_OK(evt_stream_create(context, flags, 0, stream.out()));
    return stream;
}

Event make_event(evt_context context, uint32_t flags) {
    Event event;
    REQUIRE_OK(evt_create(context, flags, event.out()));
    return event;
}

Notifier make_notifier() {
    Notifier notifier;
    REQUIRE_OK(evt_notifier_create(notifier.out()));
    return notifier;
}

Bench make_bench(evt_stream stream, const evt_bench_options* options) {
    Bench bench;
    REQUIRE_OK(evt_bench_create(stream, options, bench.out()));
    return bench;
}

Trace make_trace(const evt_trace_options* options) {
    Trace trace;
    REQUIRE_OK(evt_trace_create(options, trace.out()));
    return trace;
}

Event recorded_event(evt_stream stream, uint32_t flags) {
    Context context;
    REQUIRE_OK(evt_stream_context(stream, context.out()));
    Event event = make_event(context, flags);
    REQUIRE_OK(evt_record(event, stream));
    return event;
}

Event completed_event(evt_stream stream, uint32_t flags) {
    Event event = recorded_event(stream, flags);
    REQUIRE_OK(evt_synchronize_for(event, patience));
    return event;
}

int32_t state_of(evt_event event) {
    int32_t state = -1;
    CHECK_OK(evt_query(event, &state));
    return state;
}

bool is_idle(evt_stream stream) {
    int32_t idle = -1;
    CHECK_OK(evt_stream_query(stream, &idle));
    EXPECT(idle == 0 || idle == 1);
    return idle == 1;
}

bool is_readable(evt_notifier notifier, int64_t timeout_ns) {
    pollfd request{-1, POLLIN, 0};
    if (!CHECK_OK(evt_notifier_fd(notifier, &request.fd))) return false;
    const int64_t deadline = now_ns() + timeout_ns;
    for (;;) {
        const int64_t left = std::max<int64_t>(deadline - now_ns(), 0);
        const int ready = poll(&request, 1, static_cast<int>((left + ms - 1) / ms));
        if (ready >= 0 || errno != EINTR) return (request.revents & POLLIN) != 0;
    }
}

evt_completion next_completion(evt_notifier notifier) {
    evt_completion completion{UINT64_MAX, EVT_ERROR_TIMEOUT, 0};
    size_t count = 0;
    if (EXPECT(is_readable(notifier, patience))) {
        CHECK_OK(evt_notifier_drain(notifier, &completion, 1, &count));
        EXPECT(count == 1);
    }
    return completion;
}

} // namespace test
