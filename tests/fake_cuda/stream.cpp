// Streams, and the gates that hold them.
#include <algorithm>

#include "driver.hpp"

namespace fake_cuda {
namespace {

constexpr int greatest_priority = -5;

StreamPtr make_stream(const ContextPtr& context, unsigned flags, int priority) {
    auto stream = std::make_shared<Stream>();
    stream->context = context;
    stream->id = driver().next_id++;
    stream->flags = flags;
    stream->priority = std::clamp(priority, greatest_priority, 0);
    return stream;
}

CUresult create_in_current_context(CUstream* stream, unsigned flags, int priority) {
    ContextPtr context;
    TRY(current_context(context));
    return create_stream(stream, context, flags, priority);
}

CUresult find_stream_for_query(CUstream handle, StreamPtr& stream) {
    TRY(find_stream_for_work(handle, stream));
    if (stream->capture) return invalidate(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    TRY(check_unsafe_call());
    return block_until(*stream->context, [&] { return stream->blocked_launchers == 0; });
}

} // namespace

CUresult create_stream(CUstream* stream, const ContextPtr& context, unsigned flags, int priority) {
    TRY(block_before_creating_or_destroying(*context));
    if (stream == nullptr || flags > CU_STREAM_NON_BLOCKING) return CUDA_ERROR_INVALID_VALUE;
    *stream = driver().streams.add(make_stream(context, flags, priority));
    return CUDA_SUCCESS;
}

CUresult find_stream(CUstream handle, StreamPtr& stream) {
    const auto bits = reinterpret_cast<std::uintptr_t>(handle);
    if (bits > per_thread_stream) {
        stream = driver().streams[handle];
        if (stream->context->destroyed) crash("the stream's context was destroyed or reset");
        return CUDA_SUCCESS;
    }
    ContextPtr context;
    TRY(current_context(context));
    if (bits != per_thread_stream) {
        stream = context->legacy;
        return CUDA_SUCCESS;
    }
    StreamPtr& own = this_thread().per_thread_streams[context->id];
    if (!own) own = make_stream(context, 0, 0);
    stream = own;
    return CUDA_SUCCESS;
}

CUresult find_stream_for_work(CUstream handle, StreamPtr& stream) {
    TRY(find_stream(handle, stream));
    TRY(health(*stream->context));
    if (stream->capture && stream->capture->invalidated) {
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    return check_legacy_use(*stream);
}

CUresult find_stream_for_launch(CUstream handle, StreamPtr& stream) {
    ContextPtr context;
    TRY(current_context(context));
    TRY(find_stream_for_work(handle, stream));
    return &context->root() == &stream->context->root() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult submit(const StreamPtr& stream, Work work) {
    if (stream->capture) {
        Node node;
        node.work = std::move(work);
        capture_node(*stream, std::move(node));
        return CUDA_SUCCESS;
    }
    TRY(block_before_queueing(*stream));
    if (work.takes_queue_entry) TRY(block_until_room(*stream));
    enqueue(stream, std::move(work));
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
    ENTER(cuStreamCreate);
    return create_in_current_context(stream, flags, 0);
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int priority) {
    ENTER(cuStreamCreateWithPriority);
    return create_in_current_context(stream, flags, priority);
}

CUresult cuStreamDestroy_v2(CUstream handle) {
    ENTER_AS(cuStreamDestroy_v2, Call::Needs::init_and_cannot_fail);
    if (reinterpret_cast<std::uintptr_t>(handle) <= per_thread_stream) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    StreamPtr stream;
    TRY(find_stream(handle, stream));
    if (stream->capture) stream->capture->invalidated = true;
    driver().streams.objects.erase(handle);
    TRY(block_before_creating_or_destroying(*stream->context));
    return injected_failure(FunctionId::cuStreamDestroy_v2);
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext* context) {
    ENTER(cuStreamGetCtx);
    if (context == nullptr) return CUDA_ERROR_INVALID_VALUE;
    StreamPtr stream;
    TRY(find_stream(handle, stream));
    if (stream->context->green_parent && driver_version() == 12080) return CUDA_ERROR_NOT_SUPPORTED;
    *context = stream->context->handle;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetFlags(CUstream handle, unsigned* flags) {
    ENTER(cuStreamGetFlags);
    if (flags == nullptr) return CUDA_ERROR_INVALID_VALUE;
    StreamPtr stream;
    TRY(find_stream(handle, stream));
    *flags = stream->flags;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream handle, unsigned long long* id) {
    ENTER(cuStreamGetId);
    if (id == nullptr) return CUDA_ERROR_INVALID_VALUE;
    StreamPtr stream;
    TRY(find_stream(handle, stream));
    if (stream->capture) return invalidate(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    *id = stream->id;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetPriority(CUstream handle, int* priority) {
    ENTER(cuStreamGetPriority);
    if (priority == nullptr) return CUDA_ERROR_INVALID_VALUE;
    StreamPtr stream;
    TRY(find_stream(handle, stream));
    *priority = stream->priority;
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream handle) {
    ENTER(cuStreamQuery);
    StreamPtr stream;
    TRY(find_stream_for_query(handle, stream));
    const bool idle = stream->is_legacy ? work_ahead(*stream).empty() : is_done(stream->last);
    return idle ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamSynchronize(CUstream handle) {
    ENTER(cuStreamSynchronize);
    StreamPtr stream;
    TRY(find_stream_for_query(handle, stream));
    return block_until_done(*stream->context,
                            stream->is_legacy ? work_ahead(*stream) : std::vector{stream->last});
}

CUresult cuStreamWaitValue32_v2(CUstream handle, CUdeviceptr address, std::uint32_t value,
                                unsigned flags) {
    ENTER(cuStreamWaitValue32_v2);
    StreamPtr stream;
    TRY(find_stream_for_launch(handle, stream));
    if (flags != CU_STREAM_WAIT_VALUE_GEQ) crash("no other comparison is modelled");
    if (address % sizeof value != 0) return CUDA_ERROR_INVALID_VALUE;
    if (!is_mapped(address, sizeof value)) crash("the word is not registered memory");
    stream->has_gate_since_kernel = true;
    Work gate;
    gate.may_start = [=] { return static_cast<std::int32_t>(device_load(address) - value) >= 0; };
    return submit(stream, std::move(gate));
}

} // namespace fake_cuda
