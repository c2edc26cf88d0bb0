#include "trace/trace_json.hpp"

#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <span>
#include <tuple>

#include "base/time.hpp"
#include "trace/json_text.hpp"
#include "trace/output_file.hpp"

namespace gpuevent {
namespace {

// Readers of earlier files rely on every key here; see docs/abi.md before changing one.
constexpr int kFormatVersion = 1;

// A viewer can draw only zones that nest on one track, so those that overlap get further ones.
class Tracks {
public:
    // Zones come by begin, the longer first. A track's number is new if it equals the old count.
    Status assign(const FinishedZone& zone, size_t& track) {
        for (track = 0; track < open_ends_.size(); ++track) {
            Vector<int64_t>& ends = open_ends_[track];
            while (!ends.empty() && ends.back() <= zone.begin_ns) ends.pop_back();
            if (ends.empty() || zone.end_ns <= ends.back()) break;
        }
        if (track == open_ends_.size()) EVT_TRY(open_ends_.push_back({}));
        return open_ends_[track].push_back(zone.end_ns);
    }

    [[nodiscard]] size_t count() const { return open_ends_.size(); }

private:
    Vector<Vector<int64_t>> open_ends_;
};

class Writer {
public:
    explicit Writer(OutputFile& file) : file_(file), pid_(getpid()) {}

    Status write(TraceSnapshot& snapshot) {
        file_.print(R"({"traceEvents":[)"
                    "\n"
                    R"({"ph":"M","name":"process_name","pid":%d,"tid":0,"args":{"name":")",
                    pid_);
        write_text(snapshot.label);
        file_.write("\"}}");

        const auto order = [](const FinishedZone& zone) {
            return std::tuple(zone.stream->id.load(), zone.begin_ns, -zone.end_ns, zone.id);
        };
        std::ranges::sort(snapshot.zones, {}, order);
        for (const FinishedZone* first = snapshot.zones.begin(); first != snapshot.zones.end();) {
            const FinishedZone* last = first;
            while (last != snapshot.zones.end() && last->stream->id == first->stream->id) ++last;
            EVT_TRY(write_stream({first, last}));
            first = last;
        }
        write_metadata(snapshot);
        return EVT_OK;
    }

private:
    void write_text(std::string_view text) {
        escape_for_json(text, [this](std::string_view piece) { file_.write(piece); });
    }

    // From integers, so that neither the locale nor rounding has a say.
    void write_microseconds(const char* key, int64_t ns) {
        const int64_t size = ns < 0 ? -ns : ns;
        file_.print(",\"%s\":%s%" PRId64 ".%03" PRId64, key, ns < 0 ? "-" : "", size / kMicrosecond,
                    size % kMicrosecond);
    }

    // Each wrap of a stream has its own label; the latest that has a name gives it.
    static void find_title(std::span<const FinishedZone> zones, Name& title) {
        const StreamLabel* asked = nullptr;
        for (size_t index = zones.size(); index-- > 0 && title[0] == '\0';) {
            if (zones[index].stream.get() == asked) continue;
            asked = zones[index].stream.get();
            asked->copy_name(title);
        }
        if (title[0] != '\0' || asked == nullptr) return;
        (void)std::snprintf(title, sizeof title, "device %d stream %" PRIu64, asked->device,
                            asked->id.load());
    }

    Status write_stream(std::span<const FinishedZone> zones) {
        Name title = {};
        find_title(zones, title);
        Tracks tracks;
        for (const FinishedZone& zone : zones) {
            const size_t known = tracks.count();
            size_t track = 0;
            EVT_TRY(tracks.assign(zone, track));
            if (track == known) write_track_name(title, track);
            write_zone(zone, first_tid_ + track);
        }
        first_tid_ += tracks.count();
        return EVT_OK;
    }

    void write_track_name(const char* title, size_t track) {
        file_.print(
            ",\n"
            R"({"ph":"M","name":"thread_name","pid":%d,"tid":%zu,"args":{"name":")",
            pid_, first_tid_ + track);
        write_text(title);
        if (track > 0) file_.print(" (overlap %zu)", track);
        file_.write("\"}}");
    }

    void write_zone(const FinishedZone& zone, size_t tid) {
        file_.write(
            ",\n"
            R"({"ph":"X","cat":"gpu","name":")");
        write_text(zone.name->text);
        file_.print(R"(","pid":%d,"tid":%zu)", pid_, tid);
        write_microseconds("ts", zone.begin_ns);
        write_microseconds("dur", zone.end_ns - zone.begin_ns);
        file_.write("}");
    }

    void write_metadata(const TraceSnapshot& snapshot) {
        // The origin is a string because it has more digits than a JavaScript number.
        file_.print(
            "\n"
            R"(],"displayTimeUnit":"ns","otherData":{"format":"gpuevent-trace",)"
            R"("format_version":%d,"clock":"CLOCK_MONOTONIC","wall_clock_origin_ns":"%)" PRId64
            "\"",
            kFormatVersion, now_ns(CLOCK_REALTIME) - now_ns());
        file_.print(",\"dropped_zones\":%" PRIu64 ",\"overwritten_zones\":%" PRIu64
                    ",\"unfinished_zones\":%" PRIu64 "}}\n",
                    snapshot.dropped, snapshot.overwritten, snapshot.unfinished);
    }

    OutputFile& file_;
    const int pid_;
    size_t first_tid_ = 1;
};

} // namespace

Status write_trace_json(TraceSnapshot& snapshot, const char* path) {
    OutputFile file;
    EVT_TRY(file.open(path));
    EVT_TRY(Writer(file).write(snapshot));
    return file.commit();
}

} // namespace gpuevent
