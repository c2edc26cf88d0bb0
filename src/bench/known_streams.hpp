#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/vector.hpp"
#include "bench/used_streams.hpp"
#include "core/stream.hpp"

namespace gpuevent {

// The streams of a context that have a handle, other than the one that a bench times. Asking them
// queues nothing on them.
//
// A query breaks the capture of its stream, so each stream is first checked for one. That leaves a
// moment in which another thread could begin a capture, or fork one to that stream. So no stream is
// asked during a capture, or soon after one began or ended. A record is no safer than a query: in
// that moment it crashes the driver.
class KnownStreams {
public:
    // Asking takes up to this long for each stream, so short work may be over before its turn.
    static constexpr int64_t kTimeToAsk = 2 * kMicrosecond;
    // Therefore each `ask` begins with another of this many parts of the list.
    static constexpr int kParts = 16;

    // Counts the streams and looks for captures.
    void survey(const StreamUse& timed);
    [[nodiscard]] size_t count() const { return count_; }

    // Whether no stream may be asked for now, as the surveys found captures.
    [[nodiscard]] bool is_paused() const;
    // Asks the next part, and with `all` goes on round the list. Adds the streams that are busy,
    // but for the `used` ones, which our own marks keep busy.
    [[nodiscard]] Status ask(const StreamUse& timed, bool all, const UsedStreams& used,
                             Vector<Native>& busy);
    // One of these streams that is now busy, or with `busy` false, idle.
    static std::optional<Native> find(const StreamUse& timed, const Vector<Native>& among,
                                      bool busy);
    // From now on this one is asked first.
    void suspect(Native stream) { suspect_ = stream; }

private:
    size_t count_ = 0;
    size_t asks_ = 0;
    std::optional<Native> suspect_;
    std::optional<uintptr_t> captured_; // the sum of the streams that were being captured
};

} // namespace gpuevent
