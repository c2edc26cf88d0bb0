#include "trace/trace.hpp"

#include <cinttypes>

#include "api/sized_struct.hpp"

using namespace gpuevent;

namespace {

template <class Reader>
Status with_log(evt_trace trace, Reader read) {
    return with(trace_table, trace, [&](Trace& found) {
        return found.with_recorder([&](Recorder& recorder) { return read(recorder.log()); });
    });
}

Status begin_zone(evt_trace trace, const ZoneRequest& request, uint64_t* zone) {
    EVT_TRY(reset(zone, "zone", 0U));
    if (is_switched_off(Handle(trace))) {
        *zone = kZoneWhileOff;
        return EVT_OK;
    }
    return with(trace_table, trace, [&](Trace& found) { return found.begin(request, *zone); });
}

// Returns how many names have finished zones, whether they fit or not.
size_t add_summary(const ZoneLog& log, Rows<evt_zone_stats>& rows) {
    size_t total = 0;
    for (const ZoneName* name = log.names().front(); name != nullptr; name = name->list_next) {
        if (name->summary.count == 0) continue;
        ++total;
        if (!rows.is_full()) rows.add(*name);
    }
    return total;
}

Status add_zones(const ZoneLog& log, uint64_t& cursor, Rows<evt_zone>& rows) {
    if (cursor > log.finished()) {
        return fail(EVT_ERROR_INVALID_ARGUMENT,
                    "the cursor %" PRIu64 " is past this trace's last zone; start it at 0", cursor);
    }
    cursor = std::max(cursor, log.overwritten());
    while (cursor < log.finished() && !rows.is_full()) rows.add(log.at(cursor++));
    return EVT_OK;
}

} // namespace

evt_status evt_trace_create(const evt_trace_options* options, evt_trace* trace) {
    return enter_to_create(__func__, trace, "trace", [&](Handle& made) {
        evt_trace_options chosen;
        EVT_TRY(read_options(options, chosen));
        EVT_TRY(check_flags(chosen.flags, EVT_TRACE_SURVIVE_FAULTS));
        TracePlan plan;
        EVT_TRY(plan.read(chosen));
        return trace_table.create(made, std::move(plan));
    });
}

EVT_HOT evt_status evt_trace_begin(evt_trace trace, evt_stream stream, const char* name,
                                   uint64_t* zone) {
    return enter_hot(__func__,
                     [&] { return begin_zone(trace, {Handle(stream), name, 0, false}, zone); });
}

EVT_HOT evt_status evt_trace_begin_tagged(evt_trace trace, evt_stream stream, const char* name,
                                          uint64_t tag, uint32_t flags, uint64_t* zone) {
    return enter_hot(__func__, [&] {
        EVT_TRY(reset(zone, "zone", 0U));
        EVT_TRY(check_flags(flags, EVT_ZONE_KERNELS));
        return begin_zone(trace, {Handle(stream), name, tag, flags != 0}, zone);
    });
}

EVT_HOT evt_status evt_trace_end(evt_trace trace, uint64_t zone) {
    return enter_hot(__func__, [&] {
        if (zone == kZoneWhileOff && is_switched_off(Handle(trace))) return EVT_OK;
        return with(trace_table, trace,
                    [&](Trace& found) { return zone == kZoneWhileOff ? EVT_OK : found.end(zone); });
    });
}

evt_status evt_trace_set_enabled(evt_trace trace, int32_t on) {
    return enter(__func__, [&] {
        return with(trace_table, trace, [&](Trace& found) {
            found.set_enabled(on != 0);
            return EVT_OK;
        });
    });
}

evt_status evt_trace_reset(evt_trace trace) {
    return enter(__func__, [&] {
        return with_log(trace, [](ZoneLog& log) {
            log.reset_summary();
            return EVT_OK;
        });
    });
}

evt_status evt_trace_count(evt_trace trace, evt_trace_counts* counts) {
    return enter(__func__, [&] {
        return fill_struct(counts, "counts", {}, [&](evt_trace_counts& filled) {
            return with(trace_table, trace, [&](Trace& found) {
                found.count(filled);
                return EVT_OK;
            });
        });
    });
}

evt_status evt_trace_summary(evt_trace trace, evt_zone_stats* rows, size_t stride, size_t capacity,
                             size_t* count) {
    return enter(__func__, [&] {
        EVT_TRY(reset(count, "count", 0U));
        Rows output(rows, stride, capacity);
        EVT_TRY(output.check("rows"));
        return with_log(trace, [&](const ZoneLog& log) {
            const size_t total = add_summary(log, output);
            *count = capacity == 0 ? total : output.count();
            return EVT_OK;
        });
    });
}

evt_status evt_trace_read(evt_trace trace, uint64_t* cursor, evt_zone* zones, size_t stride,
                          size_t capacity, size_t* count) {
    return enter(__func__, [&] {
        EVT_TRY(reset(count, "count", 0U));
        EVT_TRY(check_pointer(cursor, "cursor"));
        Rows output(zones, stride, capacity);
        EVT_TRY(output.check("zones"));
        EVT_TRY(
            with_log(trace, [&](const ZoneLog& log) { return add_zones(log, *cursor, output); }));
        *count = output.count();
        return EVT_OK;
    });
}

evt_status evt_trace_unfinished(evt_trace trace, evt_zone* zones, size_t stride, size_t capacity,
                                size_t* count) {
    return enter(__func__, [&] {
        EVT_TRY(reset(count, "count", 0U));
        Rows output(zones, stride, capacity);
        EVT_TRY(output.check("zones"));
        return with(trace_table, trace, [&](Trace& found) {
            Vector<ZoneRecord> unfinished;
            EVT_TRY(found.list_unfinished(unfinished));
            for (const ZoneRecord& zone : unfinished) {
                if (!output.is_full()) output.add(zone);
            }
            *count = capacity == 0 ? unfinished.size() : output.count();
            return EVT_OK;
        });
    });
}

evt_status evt_trace_write(evt_trace trace, const char* path, int64_t timeout_ns) {
    return enter(__func__, [&] {
        EVT_TRY(check_pointer(path, "path"));
        if (*path == '\0') return fail(EVT_ERROR_INVALID_ARGUMENT, "`path` is empty");
        EVT_TRY(check_timeout(timeout_ns));
        return with(trace_table, trace,
                    [&](Trace& found) { return found.write(path, timeout_ns); });
    });
}

evt_status evt_trace_destroy(evt_trace trace) {
    return enter_to_destroy(__func__, trace_table, Handle(trace));
}
