#include "stuck_device.hpp"

#include <array>

#include "clock/device_clock.hpp"
#include "trace/trace.hpp"

namespace gpuevent {
namespace {

struct StuckContext : Context {
    StuckContext() : Context({EVT_BACKEND_CUDA, 0, nullptr, true, false}) {}

    Status record(Native, Context&, Native&, InCapture) override {
        ++records;
        return EVT_OK;
    }
    Status query_event(Native) override { return stuck ? kPending : EVT_OK; }
    Status create_stream(uint32_t, int32_t, Native& stream) override {
        return create_event(0, stream);
    }
    Status create_event(uint32_t, Native& event) override {
        event = this;
        return EVT_OK;
    }
    void destroy_stream(Native, bool) override {}
    void destroy_event(Native, bool) override {}

    Status describe(evt_device_info&) override { return EVT_ERROR_UNSUPPORTED; }
    Status synchronize() override { return EVT_ERROR_UNSUPPORTED; }
    Status follow_all_work(Native&) override { return EVT_ERROR_UNSUPPORTED; }
    Status stream_id(Native, uint64_t&) override { return EVT_ERROR_UNSUPPORTED; }
    Status query_stream(Native) override { return EVT_ERROR_UNSUPPORTED; }
    Status delay(Native, int64_t) override { return EVT_ERROR_UNSUPPORTED; }
    Status borrow_event(Native) override { return EVT_ERROR_UNSUPPORTED; }
    Status wait_event(Native, Context&, Native, InCapture) override {
        return EVT_ERROR_UNSUPPORTED;
    }
    Status elapsed(Native, Context&, Native, double&) override { return EVT_ERROR_UNSUPPORTED; }

    bool stuck = true;
    int records = 0;
};

// An event is the device's time of its record.
struct SlowContext final : StuckContext {
    Status create_event(uint32_t, Native& event) override {
        event = &times.at(events++);
        return EVT_OK;
    }
    Status record(Native, Context&, Native& event, InCapture) override {
        *static_cast<int64_t*>(event) = now_ns() + gain_ns;
        if (delay_ns > 0) nap(delay_ns);
        return EVT_OK;
    }
    Status query_event(Native) override { return EVT_OK; }
    Status elapsed(Native start, Context&, Native end, double& ms) override {
        ms = to_ms(*static_cast<int64_t*>(end) - *static_cast<int64_t*>(start));
        return EVT_OK;
    }

    std::array<int64_t, 64> times{};
    size_t events = 0;
    int64_t gain_ns = 0;
    int64_t delay_ns = 0;
};

struct FaultingContext final : StuckContext {
    Status check_health() override {
        if (Zone* zone = std::exchange(victim, nullptr)) {
            static_cast<FaultingContext&>(*zone->context).health = EVT_ERROR_DEVICE_FAULT;
            zone->outcome = health = EVT_ERROR_DEVICE_FAULT;
            inbox->append(zone->end_entry);
        }
        return health;
    }

    Status health = EVT_OK;
    // At the next check, this context and the zone's both fault, and the zone ends.
    Zone* victim = nullptr;
    Inbox* inbox = nullptr;
};

} // namespace

int32_t state_after_two_faults(const StreamUse& stream) {
    static FaultingContext contexts[2];
    const TracePlan plan;
    const std::atomic<bool> enabled{true};
    Owned<OwnJournal> journal(new OwnJournal);
    if (journal->create(plan.label, plan.history_zones) != EVT_OK) return -1;
    const Owned<Recording> recording(new Recording(plan, enabled, std::move(journal)));
    Inbox& inbox = recording->inbox;
    Zone* zones[] = {inbox.take_blank_zone(), inbox.take_blank_zone()};
    for (size_t index = 0; index < 2; ++index) {
        Zone& zone = *zones[index];
        contexts[index].health = EVT_OK;
        zone.context = ContextRef(&contexts[index]);
        if (stream.label(zone.label) != EVT_OK ||
            zone.begin.prepare(*stream.context, ClockSource::kEvents) != EVT_OK ||
            zone.end.prepare(*stream.context, ClockSource::kEvents) != EVT_OK ||
            zone.begin.place(stream) != EVT_OK)
            return -1;
        inbox.append(zone.begin_entry);
    }
    zones[1]->outcome = EVT_ERROR_CANCELLED;
    inbox.append(zones[1]->end_entry);
    contexts[1].victim = zones[0];
    contexts[1].inbox = &inbox;
    recording->collector.catch_up();
    recording->collector.stop();
    Progress progress;
    Vector<ZoneRecord> unfinished;
    const Status status = recording->reader.read_progress(progress, unfinished);
    return status == EVT_OK && unfinished.size() == 1 ? unfinished[0].state : -1;
}

bool takes_wide_anchor(int64_t jump_ns) {
    static SlowContext contexts[2]; // they never free their clocks
    SlowContext& context = contexts[jump_ns != 0 ? 1 : 0];
    DeviceClock& clock = *DeviceClock::of(context, ClockSource::kEvents);
    const std::atomic<bool> cancelled{false};
    if (clock.renew(kMillisecond, cancelled) != EVT_OK) return false;
    context.gain_ns = jump_ns;
    context.delay_ns = 5 * kMillisecond;
    while (!clock.is_due()) nap(context.delay_ns);
    return clock.renew(kMillisecond, cancelled) == EVT_OK &&
           clock.uncertainty_ns() > 2 * kMillisecond;
}

StuckOutcome renew_clock_on_stuck_device(int attempts) {
    static StuckContext context; // it never frees its clock
    DeviceClock& clock = *DeviceClock::of(context, ClockSource::kEvents);
    const std::atomic<bool> cancelled{false};
    StuckOutcome outcome;
    for (int attempt = 0; attempt < attempts; ++attempt)
        outcome.while_stuck = clock.renew(kMillisecond, cancelled);
    outcome.records_while_stuck = context.records;
    context.stuck = false;
    outcome.afterwards = clock.renew(kMillisecond, cancelled);
    return outcome;
}

} // namespace gpuevent
