#pragma once

#include <cstdint>

#include "backends/backend.hpp"
#include "core/pace_history.hpp"
#include "core/stream_label.hpp"
#include "handles/handle_table.hpp"

namespace gpuevent {

// The same for every handle to one stream, and most likely for no other stream.
inline uint64_t stream_hash(const Context* context, Native native, uint64_t only_thread) {
    const uint64_t hash = only_thread * kHashMultiplier + reinterpret_cast<uintptr_t>(context);
    return (hash * kHashMultiplier + reinterpret_cast<uintptr_t>(native)) * kHashMultiplier;
}

struct Stream : TableObject {
    using Extra = PaceHistory;
    enum class Origin : uint8_t { kCreated, kBorrowed };

    Stream(Extra& pace, ContextRef owner, Native native_stream, Origin from, uint64_t thread_serial)
        : context(std::move(owner)),
          native(native_stream),
          only_thread(thread_serial),
          hash(stream_hash(context.get(), native, only_thread)),
          origin(from) {
        pace.store(0, std::memory_order_relaxed);
    }
    ~Stream() { context->destroy_stream(native, is_borrowed()); }

    [[nodiscard]] bool is_borrowed() const { return origin == Origin::kBorrowed; }
    static SlotCache* slot_cache(ThreadState* thread) {
        return thread != nullptr ? &thread->stream_slots : nullptr;
    }

    const ContextRef context;
    Native const native;        // NOLINT(misc-misplaced-const): the pointer is what is constant
    const uint64_t only_thread; // the serial of the one thread that may use it, or 0
    const uint64_t hash;
    const Origin origin;
    LazyLabel label;
};

using StreamTable = HandleTable<Stream, Kind::kStream>;
extern constinit StreamTable stream_table;

// Where work goes. It is valid only while something keeps the stream from being destroyed.
struct StreamTarget {
    static StreamTarget default_of(Context& context) {
        return {&context, nullptr, stream_hash(&context, nullptr, 0)};
    }

    Context* context = nullptr;
    Native native = nullptr;
    uint64_t hash = 0;
};

EVT_FAILS Status fail_other_thread();

[[nodiscard]] inline Status aim_at(const Stream& stream, const ThreadState& thread,
                                   StreamTarget& target) {
    target = {stream.context.get(), stream.native, stream.hash};
    if (stream.only_thread == 0) [[likely]]
        return EVT_OK;
    return stream.only_thread == thread.serial ? EVT_OK : fail_other_thread();
}

// A stream for the length of one call. Destroying a borrowed stream waits for these, so none may be
// kept across a wait for the GPU.
class StreamUse : public StreamTarget, Immovable {
public:
    // NULL is the default stream of `fallback`, or without one of the default context.
    [[nodiscard]] Status open(Handle stream, Context* fallback = nullptr);

    // It stays safe to use after this object is gone.
    [[nodiscard]] PaceHistory& pace() const;
    // With its id filled in. Must not be called in a capture, which that would break.
    [[nodiscard]] Status label(Ref<StreamLabel>& label) const;

    ThreadState* thread = nullptr;
    Handle handle;

private:
    friend class StreamLink;
    StreamTable::Pin pin_;
    ContextRef default_context_;
};

// A lasting reference. It keeps a stream of ours alive, but not a borrowed one.
class StreamLink {
public:
    StreamLink() = default;
    // Takes over the pin of a stream of ours; `stream` then lasts as long as this does.
    explicit StreamLink(StreamUse& stream);

    [[nodiscard]] Status open(StreamUse& use) const;
    [[nodiscard]] Context& context() const { return *context_; }

private:
    Handle handle_;
    ContextRef context_;
    StreamTable::Pin pin_;
};

[[nodiscard]] Status create_stream(Handle context, uint32_t flags, int32_t priority,
                                   Handle& stream);
[[nodiscard]] Status wrap_stream(Handle context, Native native, Handle& stream);
[[nodiscard]] Status name_stream(Handle stream, const char* name);

EVT_FAILS Status fail_stream_capturing();
[[nodiscard]] Status check_not_capturing(Context& context, Native stream);

} // namespace gpuevent
