#include "core/stream.hpp"

#include "backends/backend_choice.hpp"
#include "base/scheduling.hpp"
#include "core/context.hpp"
#include "core/default_context.hpp"
#include "core/thread_state.hpp"

namespace gpuevent {

constinit StreamTable stream_table;

namespace {

// What a Stream would keep, for the default stream, which has no handle.
struct DefaultStream final : Attachment {
    static constexpr Key kKey = kDefaultStream;
    explicit DefaultStream(Context& /*context*/) {}
    std::atomic<uint64_t> id{0};
    PaceHistory pace{0};
    LazyLabel label;
};

EVT_FAILS Status fail_other_thread() {
    return fail(EVT_ERROR_INVALID_ARGUMENT,
                "this is another thread's per-thread stream; wrap that stream on each thread");
}

Status find_driver_id(Context& context, Native stream, StreamLabel& label) {
    if (const Status status = context.probe_capture(stream); status != EVT_OK) {
        return status == kCapturing ? EVT_OK : status;
    }
    uint64_t id = 0;
    EVT_TRY(context.stream_id(stream, id));
    label.set_driver_id(driver_stream_id(context.backend(), id));
    return EVT_OK;
}

} // namespace

// A thread that has only lost its CPU may have yet to hand the stream to the driver.
uint32_t Stream::abandoned_pins() const {
    const auto is_stuck = [](const std::atomic<pid_t>& abandoned) {
        const pid_t thread = abandoned.load();
        return thread != 0 && !is_kept_from_running(thread) && abandoned.load() == thread;
    };
    return (is_stuck(abandoned_query) ? 1 : 0) + (is_stuck(abandoned_mark) ? 1 : 0);
}

bool Stream::serves_this_thread() const {
    if (only_thread == 0) [[likely]]
        return true;
    return only_thread == this_thread().serial();
}

Status StreamUse::aim_at(Stream& stream) {
    stream_ = &stream;
    context = stream.context.get();
    native = stream.native;
    return stream.serves_this_thread() ? EVT_OK : fail_other_thread();
}

Status StreamUse::open(Handle stream, Context* fallback) {
    handle = stream;
    if (!stream.is_null()) {
        EVT_TRY(stream_table.pin(stream, pin_));
        return aim_at(*pin_);
    }
    context_without_handle_ = ContextRef(fallback);
    if (fallback == nullptr) EVT_TRY(resolve_default_context(context_without_handle_));
    context = context_without_handle_.get();
    return EVT_OK;
}

void StreamUse::open_native(Context& owner, Native stream) {
    context = &owner;
    native = stream;
}

void StreamUse::close() {
    stream_ = nullptr;
    pin_ = {};
    context_without_handle_ = {};
}

// Null for a stream of the library's own, and for a default stream that has never been asked.
std::atomic<uint64_t>* StreamUse::kept_id() const {
    if (stream_ != nullptr) return &stream_->id;
    auto* attached = native == nullptr ? context->find_attachment<DefaultStream>() : nullptr;
    return attached != nullptr ? &attached->id : nullptr;
}

uint64_t StreamUse::known_id() const {
    const std::atomic<uint64_t>* kept = kept_id();
    return kept != nullptr ? kept->load(std::memory_order_relaxed) : 0;
}

uint64_t StreamUse::id() const {
    const uint64_t known = known_id();
    return known != 0 ? known : find_id();
}

[[gnu::noinline]] uint64_t StreamUse::find_id() const {
    if (stream_ == nullptr &&
        (native != nullptr || context->attachment<DefaultStream>() == nullptr)) {
        return stand_in_stream_id(
            reinterpret_cast<uintptr_t>(native != nullptr ? native : context));
    }
    // Without the driver's id, the handle is right for all but other wraps of the same stream.
    uint64_t id = 0;
    id = context->stream_id(native, id) == EVT_OK
             ? driver_stream_id(context->backend(), id)
             : stand_in_stream_id(handle.bits() ^ reinterpret_cast<uintptr_t>(context));
    kept_id()->store(id, std::memory_order_relaxed);
    return id;
}

PaceHistory* StreamUse::pace() const {
    if (pin_) return &pin_.extra();
    auto* attached = context->counted() ? nullptr : context->attachment<DefaultStream>();
    return attached != nullptr ? &attached->pace : nullptr;
}

Status StreamUse::label(Ref<StreamLabel>& label) const {
    if (stream_ != nullptr) {
        EVT_TRY(stream_->label.get(context->device(), native, label));
    } else {
        auto* attached = context->attachment<DefaultStream>();
        if (attached == nullptr) return fail_out_of_memory();
        EVT_TRY(attached->label.get(context->device(), native, label));
    }
    return label->has_driver_id() ? EVT_OK : find_driver_id(*context, native, *label);
}

StreamLink::StreamLink(StreamUse& stream) : handle_(stream.handle), context_(stream.context) {
    if (stream.pin_ && !stream.pin_->is_borrowed()) pin_ = std::move(stream.pin_);
}

Status StreamLink::open(StreamUse& use) const {
    if (!pin_) return use.open(handle_, context_.get());
    use.handle = handle_;
    return use.aim_at(*pin_);
}

Status create_stream(Handle context, uint32_t flags, int32_t priority, Handle& stream) {
    ContextRef owner;
    EVT_TRY(resolve_context(context, owner));
    Native native = nullptr;
    EVT_TRY(owner->create_stream(flags, priority, native));
    const Status status = stream_table.create(stream, owner, native, Stream::Origin::kCreated, 0U);
    if (status != EVT_OK) owner->destroy_stream(native, false);
    return status;
}

Status wrap_stream(Handle context, Native native, Handle& stream) {
    WrappedStream wrapped;
    Backend* backend = &cuda_backend();
    if (context.is_null()) {
        EVT_TRY(backend->load());
    } else {
        EVT_TRY(resolve_context(context, wrapped.context));
        backend = &backend_of(*wrapped.context);
    }
    EVT_TRY(backend->wrap_stream(native, wrapped));
    if (!wrapped.context) EVT_TRY(resolve_default_cuda_context(wrapped.context));

    const Status status =
        stream_table.create(stream, wrapped.context, native, Stream::Origin::kBorrowed,
                            wrapped.only_this_thread ? this_thread().serial() : 0);
    if (status != EVT_OK) wrapped.context->destroy_stream(native, true);
    return status;
}

Status name_stream(Handle stream, const char* name) {
    if (stream.is_null()) {
        return fail(EVT_ERROR_INVALID_ARGUMENT,
                    "the NULL stream cannot be named; create or wrap a stream and name that");
    }
    StreamTable::Pin pin;
    EVT_TRY(stream_table.pin(stream, pin));
    std::string_view text;
    EVT_TRY(read_name(name, "stream's name", text));
    Ref<StreamLabel> label;
    EVT_TRY(pin->label.get(pin->context->device(), pin->native, label));
    // The id is how other handles find the name. Without it, this handle still gets the name.
    if (pin->serves_this_thread() && !label->has_driver_id())
        (void)find_driver_id(*pin->context, pin->native, *label);
    return label->set_name(text);
}

Status fail_stream_capturing() {
    return fail(EVT_ERROR_CAPTURED,
                "a stream is being captured into a graph, so its work is not running; end the "
                "capture first");
}

Status check_not_capturing(Context& context, Native stream) {
    const Status status = context.probe_capture(stream);
    return status == kCapturing ? fail_stream_capturing() : status;
}

} // namespace gpuevent
