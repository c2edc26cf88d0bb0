#include "support/fixture.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "support/cuda.hpp"
#include "support/target.hpp"

namespace test {

std::string thread_state() {
    CUcontext context = nullptr;
    int capture_mode = cuda::capture_global;
    if (on_cuda() && cuda::is_loaded()) {
        const cuda::Api& cu = cuda::api();
        if (cu.cuCtxGetCurrent(&context) != cuda::success) context = nullptr;
        if (cu.cuThreadExchangeStreamCaptureMode(&capture_mode) == cuda::success) {
            int restored = capture_mode;
            cu.cuThreadExchangeStreamCaptureMode(&restored);
        }
    }
    std::string state = "context " + std::to_string(bits_of(context)) + ", capture mode " +
                        std::to_string(capture_mode) + ", timer slack " +
                        std::to_string(prctl(PR_GET_TIMERSLACK)) + ", blocked signals:";
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
    for (int signal = 1; signal < NSIG; ++signal) {
        if (sigismember(&blocked, signal) == 1) state += " " + std::to_string(signal);
    }
    return state;
}

KeepsThread::~KeepsThread() {
    const std::string after = thread_state();
    report(after == before_, "before: " + before_ + "\nafter: " + after,
           TEST_HERE("the thread is left as it was"), false);

    // So that Catch2's own totals, and not only the last line, count other threads' failures.
    const std::string elsewhere = gettid() == getpid() ? detail::take_deferred_failures() : "";
    if (!elsewhere.empty()) report(false, elsewhere, TEST_HERE("other threads pass"), false);
}

} // namespace test
