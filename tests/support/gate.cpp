#include "support/gate.hpp"

#include <dlfcn.h>

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "support/cuda.hpp"
#include "support/handles.hpp"

namespace test {
namespace {

using Opener = std::function<void()>;

Opener hold_cuda(evt_context context, evt_stream stream) {
    constexpr unsigned at_least = 0;
    const cuda::Word word(cuda::native(context));
    const cuda::Current current(cuda::native(context));
    REQUIRE_CU(cuda::api().cuStreamWaitValue32(cuda::native(stream), word.address(), 1, at_least));
    return [word] { word.store(1); };
}

template <class Result, class... Arguments>
Result call_opencl(const char* name, Arguments... arguments) {
    const char* path = std::getenv("GPUEVENT_OPENCL_LIBRARY");
    void* library = dlopen(path != nullptr && *path != '\0' ? path : "libOpenCL.so.1", RTLD_NOW);
    void* address = library != nullptr ? dlsym(library, name) : nullptr;
    if (address == nullptr) throw std::runtime_error(std::string("cannot load ") + name);
    return reinterpret_cast<Result (*)(Arguments...)>(address)(arguments...);
}

Opener hold_opencl(evt_context context, evt_stream stream) {
    constexpr int32_t complete = 0;
    void* native_context = nullptr;
    void* queue = nullptr;
    REQUIRE_OK(evt_context_native(context, &native_context));
    REQUIRE_OK(evt_stream_native(stream, &queue));
    int32_t error = 0;
    void* event = call_opencl<void*>("clCreateUserEvent", native_context, &error);
    if (error == 0) {
        error = call_opencl<int32_t>("clEnqueueBarrierWithWaitList", queue, 1U, &event,
                                     static_cast<void**>(nullptr));
    }
    report(error == 0, "gave " + std::to_string(error), TEST_HERE("closing an OpenCL gate"), true);
    return [event] {
        EXPECT(call_opencl<int32_t>("clSetUserEventStatus", event, complete) == 0);
        EXPECT(call_opencl<int32_t>("clReleaseEvent", event) == 0);
    };
}

} // namespace

class Gate::Latch {
public:
    explicit Latch(Opener opener) : opener_(std::move(opener)), watchdog_([this] { watch(); }) {}
    Latch(const Latch&) = delete;
    Latch& operator=(const Latch&) = delete;
    ~Latch() {
        open();
        watchdog_.join();
    }

    void open() {
        const std::scoped_lock lock(mutex_);
        if (opener_) std::exchange(opener_, nullptr)();
        opened_.notify_all();
    }

private:
    void watch() {
        std::unique_lock lock(mutex_);
        const bool in_time =
            opened_.wait_for(lock, std::chrono::nanoseconds(patience), [&] { return !opener_; });
        lock.unlock();
        report(in_time, "something blocked behind it", TEST_HERE("the gate was opened"), false);
        open();
    }

    std::mutex mutex_;
    std::condition_variable opened_;
    Opener opener_;
    std::thread watchdog_;
};

Gate::Gate(evt_stream stream, int64_t host_hold) {
    Context context;
    auto info = sized<evt_device_info>();
    REQUIRE_OK(evt_stream_context(stream, context.out()));
    REQUIRE_OK(evt_context_info(context, &info));
    if (info.backend == EVT_BACKEND_HOST) {
        runs_out_at_ = now_ns() + host_hold;
        REQUIRE_OK(evt_stream_delay(stream, host_hold));
    } else {
        // The first delay loads a kernel, which would block behind the gate.
        REQUIRE_OK(evt_stream_delay(stream, 1));
        const auto hold = info.backend == EVT_BACKEND_CUDA ? hold_cuda : hold_opencl;
        latch_ = std::make_unique<Latch>(hold(context, stream));
    }
}

Gate::~Gate() = default;

void Gate::open() {
    if (latch_) latch_->open();
}

bool Gate::may_have_run_out() const { return now_ns() >= runs_out_at_; }

void Gate::check(bool condition, const Where& where) const {
    report(condition || may_have_run_out(), "with the gate closed", where, false);
}

void Gate::check(evt_status got, evt_status expected, const Where& where) const {
    if (got != EVT_OK || !may_have_run_out()) check_status(got, expected, where, false);
}

} // namespace test
