// A timeline on the CPU's monotonic clock. A stream is the time at which its work will be done, and
// an event the time at which it completes, so nothing needs a thread.

#include <algorithm>

#include "backends/backend.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace gpuevent {
namespace {

constexpr const char* kDeviceName = "host clock (no GPU)";

struct Moment : Allocated {
    std::atomic<int64_t> ns{0};

    void advance_to(int64_t later) {
        int64_t seen = ns.load();
        while (seen < later && !ns.compare_exchange_weak(seen, later)) {
        }
    }
};

struct HostStream : Allocated {
    Moment done;
    uint64_t id = 0;
    bool blocking = false;
};

int64_t time_of(Native event) { return static_cast<Moment*>(event)->ns.load(); }

Status poll(int64_t done) { return done <= now_ns() ? EVT_OK : kPending; }

Status fail_no_native() {
    return fail(EVT_ERROR_UNSUPPORTED, "the host backend has no native objects to wrap");
}

class HostContext final : public Context {
public:
    HostContext()
        : Context({.backend = EVT_BACKEND_HOST,
                   .device = 0,
                   .native = nullptr,
                   .reuses_events = true,
                   .counted = false}) {}

    Status describe(evt_device_info& info) override {
        copy_text(info.name, kDeviceName);
        return EVT_OK;
    }

    Status synchronize() override {
        const int64_t done = all_work_.ns.load();
        for (int64_t left = done - now_ns(); left > 0; left = done - now_ns()) nap(left);
        return EVT_OK;
    }

    Status follow_all_work(Native& stream) override {
        enqueue(follower_, all_work_.ns.load(), 0);
        stream = &follower_;
        return EVT_OK;
    }

    Status create_stream(uint32_t flags, int32_t /*priority*/, Native& stream) override {
        auto* made = new HostStream;
        if (made == nullptr) return fail_out_of_memory();
        made->id = last_stream_id_.fetch_add(1) + 1;
        made->blocking = (flags & EVT_STREAM_NON_BLOCKING) == 0;
        stream = made;
        return EVT_OK;
    }

    void destroy_stream(Native stream, bool /*borrowed*/) override {
        delete static_cast<HostStream*>(stream);
    }

    Status stream_id(Native stream, uint64_t& id) override {
        id = resolve(stream).id;
        return EVT_OK;
    }

    Status query_stream(Native stream) override {
        return poll(std::max(resolve(stream).done.ns.load(),
                             stream == nullptr ? blocking_work_.ns.load() : 0));
    }

    Status delay(Native stream, int64_t ns) override {
        enqueue(resolve(stream), now_ns(), ns);
        return EVT_OK;
    }

    Status create_event(uint32_t /*flags*/, Native& event) override {
        event = new Moment;
        return event != nullptr ? EVT_OK : fail_out_of_memory();
    }

    Status borrow_event(Native /*event*/) override { return fail_no_native(); }

    void destroy_event(Native event, bool /*borrowed*/) override {
        delete static_cast<Moment*>(event);
    }

    Status record(Native stream, Context& /*owner*/, Native& event, InCapture /*mode*/) override {
        const int64_t reached = enqueue(resolve(stream), 0, 0);
        static_cast<Moment*>(event)->ns.store(std::max(reached, now_ns()));
        return EVT_OK;
    }

    Status wait_event(Native stream, Context& /*owner*/, Native event,
                      InCapture /*mode*/) override {
        enqueue(resolve(stream), time_of(event), 0);
        return EVT_OK;
    }

    Status elapsed(Native start, Context& /*owner*/, Native end, double& ms) override {
        const int64_t from = time_of(start);
        const int64_t to = time_of(end);
        EVT_TRY(poll(std::max(from, to)));
        ms = to_ms(to - from);
        return EVT_OK;
    }

    Status query_event(Native event) override { return poll(time_of(event)); }

    [[nodiscard]] bool has_host_clock() const override { return true; }
    int64_t host_time_of(Native event) override { return time_of(event); }

private:
    HostStream& resolve(Native stream) {
        return stream != nullptr ? *static_cast<HostStream*>(stream) : default_stream_;
    }

    // Returns when the work ends. As on CUDA, the default stream and the blocking ones wait for
    // each other, so that an instrumented program keeps its order.
    int64_t enqueue(HostStream& stream, int64_t earliest, int64_t length) {
        if (&stream == &default_stream_) earliest = std::max(earliest, blocking_work_.ns.load());
        if (stream.blocking) earliest = std::max(earliest, default_stream_.done.ns.load());
        int64_t before = stream.done.ns.load();
        int64_t after = 0;
        do {
            after = deadline_after(std::max(before, earliest), length);
            if (after == before) return after;
        } while (!stream.done.ns.compare_exchange_weak(before, after));
        if (stream.blocking) blocking_work_.advance_to(after);
        all_work_.advance_to(after);
        return after;
    }

    HostStream default_stream_;
    HostStream follower_;
    Moment blocking_work_;
    Moment all_work_;
    std::atomic<uint64_t> last_stream_id_{0};
};

constinit PerProcess<HostContext> the_context;

class HostBackend final : public Backend {
public:
    [[nodiscard]] evt_backend id() const override { return EVT_BACKEND_HOST; }
    Status load() override { return EVT_OK; }
    void describe(evt_backend_info& info) override { info.device_count = device_count(); }
    int32_t device_count() override { return 1; }

    Status describe_device(int32_t /*device*/, evt_device_info& info) override {
        return the_context->describe(info);
    }

    Status open_context(int32_t /*device*/, ContextRef& context) override {
        context = ContextRef(&the_context.get());
        return EVT_OK;
    }

    Status wrap_context(Native /*native*/, ContextRef& /*context*/) override {
        return fail_no_native();
    }
    Status wrap_stream(Native /*native*/, WrappedStream& /*wrapped*/) override {
        return fail_no_native();
    }
};

constinit HostBackend the_backend;

} // namespace

Backend& host_backend() { return the_backend; }

} // namespace gpuevent
