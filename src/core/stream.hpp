#pragma once

#include <sys/types.h>

#include <cstdint>

#include "backends/backend.hpp"
#include "core/pace_history.hpp"
#include "core/stream_label.hpp"
#include "handles/handle_table.hpp"

namespace gpuevent {

struct Stream : TableObject {
    using Extra = PaceHistory;
    enum class Origin : uint8_t { kCreated, kBorrowed };

    Stream(Extra& pace, ContextRef owner, Native native_stream, Origin from, uint64_t thread_serial)
        : context(std::move(owner)),
          native(native_stream),
          only_thread(thread_serial),
          origin(from) {
        pace.store(0, std::memory_order_relaxed);
    }
    ~Stream() { context->destroy_stream(native, is_borrowed()); }

    [[nodiscard]] bool is_borrowed() const { return origin == Origin::kBorrowed; }
    [[nodiscard]] bool serves_this_thread() const;
    [[nodiscard]] uint32_t abandoned_pins() const;

    const ContextRef context;
    Native const native;        // NOLINT(misc-misplaced-const): the pointer is what is constant
    const uint64_t only_thread; // the serial of the one thread that may use it, or 0
    const Origin origin;
    std::atomic<uint64_t> id{0}; // 0 until StreamUse::id has found it
    // The library's threads whose calls on it nobody waits for any more, or 0.
    std::atomic<pid_t> abandoned_query{0};
    std::atomic<pid_t> abandoned_mark{0};
    LazyLabel label;
};

using StreamTable = HandleTable<Stream, Kind::kStream>;
extern constinit StreamTable stream_table;

// A stream for the length of one call. Destroying a borrowed stream waits for these, so none may be
// kept across a wait for the GPU.
class StreamUse : Immovable {
public:
    // NULL is the default stream of `fallback`, or without one of the default context.
    [[nodiscard]] Status open(Handle stream, Context* fallback = nullptr);
    // For a stream that has no handle, and that the caller keeps alive.
    void open_native(Context& owner, Native stream);
    void close();

    // The same for every handle to one stream, and not for a later stream at the same address. It
    // is never 0. Must not be called in a capture, which that could break.
    [[nodiscard]] uint64_t id() const;
    // 0 if the driver would have to be asked.
    [[nodiscard]] uint64_t known_id() const;
    [[nodiscard]] bool is_borrowed() const { return stream_ != nullptr && stream_->is_borrowed(); }
    // Whether closing this may destroy the stream, which can block.
    [[nodiscard]] bool outlives_handle() const {
        return pin_ && !is_borrowed() && stream_table.peek(handle) == nullptr;
    }
    // Destroy need not wait for this use while that thread is stuck in the driver. 0 takes it back.
    void set_abandoned(bool is_query, pid_t thread) const {
        if (stream_ == nullptr) return;
        (is_query ? stream_->abandoned_query : stream_->abandoned_mark).store(thread);
    }
    [[nodiscard]] bool is_only_for_this_thread() const {
        return stream_ != nullptr && stream_->only_thread != 0;
    }
    // It may be null. It stays safe to use for ever.
    [[nodiscard]] PaceHistory* pace() const;
    [[nodiscard]] Status label(Ref<StreamLabel>& label) const;

    Context* context = nullptr;
    Native native = nullptr;
    Handle handle;

private:
    friend class StreamLink;
    Status aim_at(Stream& stream);
    std::atomic<uint64_t>* kept_id() const;
    uint64_t find_id() const;

    Stream* stream_ = nullptr; // null if there is no handle
    StreamTable::Pin pin_;
    ContextRef context_without_handle_;
};

// A lasting reference. It keeps a stream of ours alive, but not a borrowed one.
class StreamLink {
public:
    StreamLink() = default;
    // Takes over the pin of a stream of ours; `stream` then lasts as long as this does.
    explicit StreamLink(StreamUse& stream);

    [[nodiscard]] Status open(StreamUse& use) const;
    [[nodiscard]] Context& context() const { return *context_; }
    // Whether letting go of this may destroy the stream, which can block.
    [[nodiscard]] bool outlives_handle() const {
        return pin_ && stream_table.peek(handle_) == nullptr;
    }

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
