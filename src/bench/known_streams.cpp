#include "bench/known_streams.hpp"

#include <algorithm>
#include <atomic>

namespace gpuevent {
namespace {

constexpr int64_t kPauseAfterCaptures = kSecond;
// For all benches, since a thread that makes graphs goes on while one bench follows another.
constinit std::atomic<int64_t> no_asking_before{0};

// Calls `visit` with each stream and its place in the list.
template <class Visit>
Status for_each_other_stream(const StreamUse& timed, Visit visit) {
    size_t place = 0;
    return stream_table.for_each([&](const Stream& stream) {
        const bool is_other = stream.context.get() == timed.context &&
                              stream.native != timed.native && stream.only_thread == 0;
        return is_other ? visit(stream.native, place++) : EVT_OK;
    });
}

} // namespace

void KnownStreams::survey(const StreamUse& timed) {
    uintptr_t captured = 0;
    count_ = 0;
    (void)for_each_other_stream(timed, [&](Native stream, size_t) {
        ++count_;
        if (timed.context->probe_capture(stream) != EVT_OK) {
            captured += reinterpret_cast<uintptr_t>(stream) + 1; // the default stream is 0
        }
        return EVT_OK;
    });
    if (std::exchange(captured_, captured).value_or(captured) != captured) {
        no_asking_before.store(now_ns() + kPauseAfterCaptures);
    }
}

bool KnownStreams::is_paused() const {
    return captured_.value_or(0) != 0 || now_ns() < no_asking_before.load();
}

Status KnownStreams::ask(const StreamUse& timed, bool all, const UsedStreams& used,
                         Vector<Native>& busy) {
    const auto ask_those = [&](auto is_wanted) {
        return for_each_other_stream(timed, [&](Native stream, size_t place) {
            if (!is_wanted(stream, place) || used.contains(stream)) return EVT_OK;
            const Status status = timed.context->query_stream(stream);
            if (status == kPending) return busy.push_back(stream);
            return status == kCapturing || status == EVT_ERROR_CAPTURED ? EVT_OK : status;
        });
    };
    const size_t part = asks_++ % kParts;
    const size_t first = count_ * part / kParts;
    const size_t end = count_ * (part + 1) / kParts;
    const auto is_in_part = [&](Native stream, size_t place) {
        return stream != suspect_ && place >= first && place < end;
    };
    if (suspect_) EVT_TRY(ask_those([&](Native stream, size_t) { return stream == suspect_; }));
    EVT_TRY(ask_those(is_in_part));
    if (!all) return EVT_OK;
    return ask_those([&](Native stream, size_t place) {
        return stream != suspect_ && !is_in_part(stream, place);
    });
}

std::optional<Native> KnownStreams::find(const StreamUse& timed, const Vector<Native>& among,
                                         bool busy) {
    std::optional<Native> found;
    // Through the table, since a stream may have lost its handle, and been destroyed, meanwhile.
    (void)for_each_other_stream(timed, [&](Native stream, size_t) {
        if (!found && std::ranges::find(among, stream) != among.end() &&
            timed.context->query_stream(stream) == (busy ? kPending : EVT_OK)) {
            found = stream;
        }
        return EVT_OK;
    });
    return found;
}

} // namespace gpuevent
