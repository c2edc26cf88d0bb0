// Host functions. Each has a thread while it is queued: the only threads the test driver starts.
#include <thread>

#include "driver.hpp"

namespace fake_cuda {
namespace {

struct Progress {
    bool reached = false;
    bool returned = false;
};

CUresult queue_host_function(CUstream handle, std::function<void(CUresult)> function) {
    StreamPtr stream;
    TRY(find_stream_for_launch(handle, stream));
    if (stream->capture) crash("host functions in graphs are not modelled");
    const auto progress = std::make_shared<Progress>();
    Work work;
    work.may_start = [progress] {
        progress->reached = true;
        return progress->returned;
    };
    TRY(submit(stream, std::move(work)));

    std::thread([context = stream->context, progress, function = std::move(function)] {
        std::unique_lock lock(driver().mutex);
        const CUresult status = block_until(*context, [&] { return progress->reached; });
        lock.unlock();
        function(status);
        lock.lock();
        progress->returned = true;
        advance();
    }).detach();
    return CUDA_SUCCESS;
}

} // namespace

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
    ENTER(cuLaunchHostFunc);
    if (function == nullptr) return CUDA_ERROR_INVALID_VALUE;
    return queue_host_function(stream, [=](CUresult status) {
        if (status == CUDA_SUCCESS) function(data);
    });
}

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback function, void* data,
                             unsigned flags) {
    ENTER(cuStreamAddCallback);
    if (function == nullptr || flags != 0) return CUDA_ERROR_INVALID_VALUE;
    return queue_host_function(stream, [=](CUresult status) { function(stream, status, data); });
}

} // namespace fake_cuda
