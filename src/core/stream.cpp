#include "core/stream.hpp"

#include "backends/backend_choice.hpp"
#include "core/context.hpp"

namespace gpuevent {

constinit StreamTable stream_table;

namespace {

struct DefaultStreamLabel final : Attachment {
    static constexpr Key kKey = kDefaultStreamLabel;
    explicit DefaultStreamLabel(Context& /*context*/) {}
    LazyLabel label;
};

} // namespace

Status StreamUse::open(Handle stream, Context* fallback) {
    thread = this_thread();
    if (thread == nullptr) return fail_out_of_memory();
    handle = stream;
    if (!stream.is_null()) {
        EVT_TRY(stream_table.pin(stream, pin_));
        return aim_at(*pin_, *thread, *this);
    }
    default_context_ = ContextRef(fallback);
    if (!default_context_) EVT_TRY(resolve_context(Handle(), default_context_));
    static_cast<StreamTarget&>(*this) = default_of(*default_context_);
    return EVT_OK;
}

PaceHistory& StreamUse::pace() const { return pin_ ? pin_.extra() : thread->default_stream_pace; }

Status StreamUse::label(Ref<StreamLabel>& label) const {
    if (pin_) {
        EVT_TRY(pin_->label.get(context->device(), label));
    } else {
        auto* attached = context->attachment<DefaultStreamLabel>();
        if (attached == nullptr) return fail_out_of_memory();
        EVT_TRY(attached->label.get(context->device(), label));
    }
    if (label->id.load() != 0) return EVT_OK;
    uint64_t id = 0;
    EVT_TRY(context->stream_id(native, id));
    label->id.store(id << 2 | static_cast<uint64_t>(context->backend()));
    return EVT_OK;
}

StreamLink::StreamLink(StreamUse& stream) : handle_(stream.handle), context_(stream.context) {
    if (stream.pin_ && !stream.pin_->is_borrowed()) pin_ = std::move(stream.pin_);
}

Status StreamLink::open(StreamUse& use) const {
    if (!pin_) return use.open(handle_, context_.get());
    use.thread = this_thread();
    if (use.thread == nullptr) return fail_out_of_memory();
    use.handle = handle_;
    return aim_at(*pin_, *use.thread, use);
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

    const ThreadState* thread = wrapped.only_this_thread ? this_thread() : nullptr;
    const Status status =
        wrapped.only_this_thread && thread == nullptr
            ? fail_out_of_memory()
            : stream_table.create(stream, wrapped.context, native, Stream::Origin::kBorrowed,
                                  thread != nullptr ? thread->serial : 0);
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
    EVT_TRY(pin->label.get(pin->context->device(), label));
    return label->set_name(text);
}

Status fail_other_thread() {
    return fail(EVT_ERROR_INVALID_ARGUMENT,
                "this is another thread's per-thread stream; wrap that stream on each thread");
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
