#include "trace/trace.hpp"

#include <cinttypes>
#include <cmath>

#include "api/sized_struct.hpp"
#include "journal/report.hpp"

using namespace gpuevent;

namespace {

template <class Reader>
Status read_trace(evt_trace trace, Reader read) {
    return with(trace_table, trace, [&](Trace& found) { return found.read(read); });
}

bool wants_zone(Handle trace, Handle stream) {
    return !is_switched_off(trace) || is_being_captured(stream);
}

Status begin_zone(evt_trace trace, const ZoneRequest& request, uint64_t* zone) {
    EVT_TRY(reset(zone, "zone", 0U));
    if (!wants_zone(Handle(trace), request.stream)) {
        *zone = kUntracedZone;
        return EVT_OK;
    }
    return with(trace_table, trace, [&](Trace& found) { return found.begin(request, *zone); });
}

// `total` becomes the number of names that have finished zones, whether they fit or not.
Status add_summary(const JournalReader& journal, Rows<evt_zone_stats>& rows, size_t& total) {
    for (uint32_t name = 0; name < journal.name_count(); ++name) {
        if (journal.totals(name).count == 0) continue;
        ++total;
        if (rows.is_full()) continue;
        evt_zone_stats row{};
        EVT_TRY(journal.summarise(name, row));
        if (row.count > 0) rows.add(row); // unless it was reset just now
    }
    return EVT_OK;
}

Status add_finished(const JournalReader& journal, uint64_t& cursor, Rows<evt_zone>& rows) {
    const uint64_t end = journal.finished();
    if (cursor > end) {
        return fail(EVT_ERROR_INVALID_ARGUMENT,
                    "the cursor %" PRIu64 " is past this trace's last zone; start it at 0", cursor);
    }
    cursor = std::max(cursor, journal.overwritten(end));
    for (ZoneRecord zone; !rows.is_full() && journal.read_finished(cursor, end, zone);) {
        rows.add(journal.row_of(zone));
    }
    return EVT_OK;
}

Status check_bounds(std::span<const double> bounds_ms) {
    if (bounds_ms.size() > EVT_MAX_ARRAY) {
        return fail(EVT_ERROR_LIMIT, "there are %zu bounds, and %d is the limit", bounds_ms.size(),
                    EVT_MAX_ARRAY);
    }
    if (std::ranges::none_of(bounds_ms, [](double bound) { return std::isnan(bound); }))
        return EVT_OK;
    return fail(EVT_ERROR_INVALID_ARGUMENT, "a bound is NaN");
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

evt_status evt_trace_attach(int32_t pid, size_t index, evt_trace* trace) {
    return enter_to_create(__func__, trace, "trace", [&](Handle& made) {
        Owned<AttachedJournal> journal(new AttachedJournal);
        if (!journal) return fail_out_of_memory();
        EVT_TRY(journal->attach(pid, index));
        return trace_table.create(made, std::move(journal));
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
        if (zone == kUntracedZone && is_switched_off(Handle(trace))) return EVT_OK;
        return with(trace_table, trace,
                    [&](Trace& found) { return zone == kUntracedZone ? EVT_OK : found.end(zone); });
    });
}

evt_status evt_trace_set_enabled(evt_trace trace, int32_t on) {
    return enter(__func__, [&] {
        return with(trace_table, trace, [&](Trace& found) { return found.set_enabled(on != 0); });
    });
}

int32_t evt_trace_wants_zone(evt_trace trace, evt_stream stream) {
    return wants_zone(Handle(trace), Handle(stream)) ? 1 : 0;
}

evt_status evt_trace_reset(evt_trace trace) {
    return enter(__func__, [&] {
        return with(trace_table, trace, [](Trace& found) { return found.reset_summary(); });
    });
}

evt_status evt_trace_count(evt_trace trace, evt_trace_counts* counts) {
    return enter(__func__, [&] {
        return fill_struct(counts, "counts", {}, [&](evt_trace_counts& filled) {
            return read_trace(trace,
                              [&](const JournalReader& journal) { return journal.count(filled); });
        });
    });
}

evt_status evt_trace_describe(evt_trace trace, evt_trace_info* info) {
    return enter(__func__, [&] {
        return fill_struct(info, "info", {}, [&](evt_trace_info& filled) {
            return read_trace(
                trace, [&](const JournalReader& journal) { return journal.describe(filled); });
        });
    });
}

evt_status evt_trace_summary(evt_trace trace, evt_zone_stats* rows, size_t stride, size_t capacity,
                             size_t* count) {
    return enter(__func__, [&] {
        EVT_TRY(reset(count, "count", 0U));
        Rows output(rows, stride, capacity);
        EVT_TRY(output.check("rows"));
        return read_trace(trace, [&](const JournalReader& journal) {
            size_t total = 0;
            EVT_TRY(add_summary(journal, output, total));
            *count = capacity == 0 ? total : output.count();
            return EVT_OK;
        });
    });
}

evt_status evt_trace_histogram(evt_trace trace, const char* name, const double* bounds_ms,
                               size_t bound_count, uint64_t* counts) {
    return enter(__func__, [&] {
        EVT_TRY(check_array(bounds_ms, bound_count, "bounds_ms"));
        EVT_TRY(check_array(counts, bound_count, "counts"));
        EVT_TRY(check_bounds({bounds_ms, bound_count}));
        std::fill_n(counts, bound_count, 0);
        std::string_view text;
        EVT_TRY(read_name(name, "zone's name", text));
        return with(trace_table, trace, [&](Trace& found) {
            return found.read_as_it_is([&](const JournalReader& journal) {
                return journal.count_up_to(text, {bounds_ms, bound_count}, counts);
            });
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
        EVT_TRY(read_trace(trace, [&](const JournalReader& journal) {
            return add_finished(journal, *cursor, output);
        }));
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
        return read_trace(trace, [&](const JournalReader& journal) {
            Progress progress;
            Vector<ZoneRecord> unfinished;
            EVT_TRY(journal.read_progress(progress, unfinished));
            for (const ZoneRecord& zone : unfinished) {
                if (!output.is_full()) output.add(journal.row_of(zone));
            }
            *count = capacity == 0 ? unfinished.size() : output.count();
            return EVT_OK;
        });
    });
}

evt_status evt_trace_report(evt_trace trace, char* text, size_t capacity, size_t* length) {
    return enter(__func__, [&] {
        if (text != nullptr && capacity > 0) *text = '\0';
        EVT_TRY(reset(length, "length", 0U));
        EVT_TRY(check_array(text, capacity, "text"));
        Page page;
        EVT_TRY(read_trace(
            trace, [&](const JournalReader& journal) { return write_report(journal, page); }));
        page.copy_to(text, capacity);
        *length = page.text().size();
        return EVT_OK;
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
