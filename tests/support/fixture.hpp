// Fixtures for TEST_CASE_METHOD.
#pragma once

#include <string>

#include "support/handles.hpp"

namespace test {

// The thread's CUDA context, capture mode, timer slack and signal mask. It loads no driver.
std::string thread_state();

// Checks that the case left the thread as it was. It does not call the library.
class KeepsThread {
public:
    KeepsThread() = default;
    KeepsThread(const KeepsThread&) = delete;
    KeepsThread& operator=(const KeepsThread&) = delete;
    ~KeepsThread();

private:
    std::string before_ = thread_state();
};

// The same, with device 0's context and a non-blocking stream.
struct OnDevice : KeepsThread {
    Context context = open_context();
    Stream stream = make_stream(context);
};

} // namespace test
