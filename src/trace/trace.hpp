#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "base/worker.hpp"
#include "handles/handle_table.hpp"
#include "trace/zone_log.hpp"
#include "trace/zones_in_flight.hpp"

namespace gpuevent {

class Trace : public TableObject, Immovable {
public:
    Trace(Extra& extra, size_t history_zones, size_t in_flight_zones, std::string_view label);
    [[gnu::noinline]] ~Trace() { state_.destroy(); }

    [[nodiscard]] bool survives_fork() const { return !has_zones_.load(); }
    void cancel() { cancelled_.store(true); }

    [[nodiscard]] Status begin(Handle stream, const char* name, uint64_t& id);
    [[nodiscard]] Status end(uint64_t id);
    [[nodiscard]] Status write(const char* path, int64_t timeout_ns);
    void count(evt_trace_counts& counts);

    // Calls `read` with a log that has every zone that has finished by now.
    template <class Reader>
    auto read_log(Reader read) {
        State& state = state_.get();
        state.renew_clocks();
        const Lock lock(state.mutex);
        state.zones.collect(false);
        return read(static_cast<const ZoneLog&>(state.log));
    }

private:
    struct State {
        // The keeper's loop: it renews anchors, which takes waiting for the GPU, and collects the
        // zones that no later call has.
        void run();
        void renew_clocks();
        Status prepare_for(Context& context, size_t history_zones);
        Status add_context(Context& context, size_t history_zones);
        void drop_failed_or_oldest(Zone* failed, size_t limit);

        Mutex mutex;
        ZoneLog log;
        ZonesInFlight zones{log};
        Vector<ContextRef> contexts; // in use since the keeper was last idle
        bool had_new_zones = false;
        Worker keeper; // last, so that it stops first
    };

    const size_t history_zones_;
    const size_t in_flight_zones_;
    Name label_ = {};
    std::atomic<bool> has_zones_{false};
    std::atomic<bool> cancelled_{false};
    PerProcess<State> state_;
};

using TraceTable = HandleTable<Trace, Kind::kTrace>;
extern constinit TraceTable trace_table;

[[nodiscard]] Status create_trace(const evt_trace_options& options, Handle& trace);

} // namespace gpuevent
