// Host functions. Each has a thread while it is queued: the only threads the test driver starts.
#include <thread>

#include "driver.hpp"

namespace fake_cuda {
namespace {

struct Progress {
    bool reached = false;
    bool returned = false;
};

} // namespace

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void* data) {
    ENTER(cuLaunchHostFunc);
    if (function == nullptr) return CUDA_ERROR_INVALID_VALUE;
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

    std::thread([context = stream->context, progress, function, data] {
        std::unique_lock lock(driver().mutex);
        const CUresult status = block_until(*context, [&] { return progress->reached; });
        lock.unlock();
        if (status == CUDA_SUCCESS) function(data);
        lock.lock();
        progress->returned = true;
        advance();
    }).detach();
    return CUDA_SUCCESS;
}

} // namespace fake_cuda
