// The driver's own answers at the edges. Run on both drivers, these keep the test driver honest.
#include <array>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <map>
#include <thread>

#include "fake_cuda/cuda_api.hpp"
#include "raw.hpp"
#include "support/process.hpp"
#include "support/test.hpp"

using namespace test;
using namespace test::cuda;
namespace code = fake_cuda;

namespace {

template <class... Arguments>
int call(const char* name, Arguments... arguments) {
    return reinterpret_cast<int (*)(Arguments...)>(function(name, 12000))(arguments...);
}

struct OnDriver : OnCuda {
    RawEvent first{raw_context};
    RawEvent then{raw_context};
    RawStream side{raw_context};
    CUevent made = nullptr;
    unsigned long long id = 0;
    float elapsed = 0;

    // The call's result, and that of ending the global capture that it was made in.
    std::pair<int, int> in_capture(CUstream captured, const std::function<int()>& action) const {
        const Current current(raw_context);
        Capture capture(raw_context, captured);
        REQUIRE_CU(cu.cuEventRecord(first, captured));
        const int result = action();
        return {result, capture.end()};
    }
};

std::pair<int, int> breaks_it(int result) {
    return {result, code::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED};
}

std::pair<int, int> spares_it(int result) { return {result, success}; }

int on_another_thread(int capture_mode, const std::function<int()>& action) {
    int result = 0;
    std::thread([&] {
        CHECK_CU(api().cuThreadExchangeStreamCaptureMode(&capture_mode));
        result = action();
    }).join();
    return result;
}

const std::map<std::string, std::function<void(OnDriver&)>>& crashes() {
    static const std::map<std::string, std::function<void(OnDriver&)>> all = {
        {"garbage event", [](OnDriver& on) { on.cu.cuEventQuery(from_bits<CUevent>(0x1000)); }},
        {"double destroy",
         [](OnDriver& on) {
             on.cu.cuEventDestroy(on.first);
             on.cu.cuEventDestroy(on.first);
         }},
        {"destroyed stream",
         [](OnDriver& on) {
             on.cu.cuStreamDestroy(on.side);
             on.cu.cuStreamQuery(on.side);
         }},
        {"record after a reset",
         [](OnDriver& on) {
             on.cu.cuDevicePrimaryCtxReset(0);
             on.cu.cuEventRecord(on.first, on.side);
         }},
        {"query after a new retain",
         [](OnDriver& on) {
             on.cu.cuDevicePrimaryCtxReset(0);
             on.cu.cuDevicePrimaryCtxRetain(&on.raw_context, 0);
             on.cu.cuEventQuery(on.first);
         }},
        {"pushing a destroyed context",
         [](OnDriver& on) {
             CUcontext destroyed = RawContext();
             const Current current(destroyed);
             on.cu.cuEventCreate(&on.made, 0);
         }},
        {"unregistered gate word",
         [](OnDriver& on) {
             const Current current(on.raw_context);
             on.cu.cuStreamWaitValue32(on.side, bits_of(&on.id), 1, 0);
         }},
    };
    return all;
}

} // namespace

TEST_CASE_METHOD(OnDriver, "The driver conflates the causes of a failed elapsed time", "[driver]") {
    const RawEvent untimed(raw_context, code::CU_EVENT_DISABLE_TIMING);
    CHECK_CU(cu.cuEventQuery(first));
    CHECK_CU(cu.cuEventSynchronize(first));
    CHECK_CU(cu.cuStreamWaitEvent(side, first, 0));
    CHECK(cu.cuEventElapsedTime(&elapsed, first, then) == code::CUDA_ERROR_INVALID_HANDLE);

    Gate gate(stream);
    for (CUevent event : std::array<CUevent, 4>{first, first, untimed, then}) {
        REQUIRE_CU(cu.cuEventRecord(event, raw_stream));
    }
    CHECK(cu.cuEventElapsedTime(&elapsed, first, then) == not_ready);
    CHECK_CU(cu.cuEventRecord(RawEvent(raw_context), raw_stream));
    gate.open();
    REQUIRE_CU(cu.cuEventSynchronize(then));
    CHECK(cu.cuEventElapsedTime(&elapsed, first, untimed) == code::CUDA_ERROR_INVALID_HANDLE);
    CHECK_CU(cu.cuEventElapsedTime(&elapsed, then, first));
    CHECK(elapsed < 0);
    CHECK_CU(cu.cuEventElapsedTime(&elapsed, then, then));
    CHECK(elapsed == 0);
}

TEST_CASE_METHOD(OnDriver, "The driver refuses bad flags", "[driver]") {
    const Current current(raw_context);
    std::array<char, EVT_IPC_HANDLE_SIZE> bytes{};
    CHECK(cu.cuEventCreate(&made, code::CU_EVENT_INTERPROCESS) == code::CUDA_ERROR_INVALID_VALUE);
    CHECK(cu.cuEventCreate(&made, EVT_SPIN_SYNC) == code::CUDA_ERROR_INVALID_VALUE);
    CHECK(call("cuEventRecordWithFlags", CUevent{first}, raw_stream, 1U) ==
          code::CUDA_ERROR_ILLEGAL_STATE);
    CHECK(cu.cuStreamWaitEvent(raw_stream, first, 1) == code::CUDA_ERROR_ILLEGAL_STATE);
    CHECK(call("cuIpcGetEventHandle", bytes.data(), CUevent{first}) ==
          code::CUDA_ERROR_INVALID_HANDLE);
}

TEST_CASE_METHOD(OnDriver, "The driver needs a current context for few calls", "[driver]") {
    REQUIRE(current_context() == nullptr);
    CHECK(cu.cuEventCreate(&made, 0) == code::CUDA_ERROR_INVALID_CONTEXT);
    CHECK(cu.cuCtxGetId(nullptr, &id) == code::CUDA_ERROR_INVALID_CONTEXT);
    for (CUstream implicit : {CUstream{}, legacy_stream(), per_thread_stream()}) {
        CHECK(cu.cuEventRecord(first, implicit) == code::CUDA_ERROR_INVALID_CONTEXT);
    }
    CHECK_CU(cu.cuEventRecord(first, side));
    CHECK_CU(cu.cuEventSynchronize(first));
    CHECK_CU(cu.cuStreamQuery(side));
    CHECK_CU(call("cuStreamGetId", raw_stream, &id));
}

TEST_CASE_METHOD(OnDriver, "The driver breaks a capture for these calls", "[driver]") {
    constexpr int unsupported = code::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    const RawStream ordered(raw_context, blocking);
    const auto query = [&] { return cu.cuEventQuery(then); };
    int status = 0;
    CHECK(in_capture(side, [&] { return cu.cuStreamWaitEvent(side, then, 0); }) == spares_it(0));
    REQUIRE_CU(cu.cuEventRecord(then, raw_stream));
    REQUIRE_CU(cu.cuEventSynchronize(then));

    CHECK(in_capture(side, [&] { return cu.cuStreamWaitEvent(side, first, 1); }) == spares_it(0));
    CHECK(cu.cuEventQuery(first) == code::CUDA_ERROR_INVALID_VALUE);
    CHECK(in_capture(side, [&] { return on_another_thread(capture_relaxed, query); }) ==
          spares_it(success));
    CHECK(in_capture(ordered, [&] { return cu.cuStreamIsCapturing(legacy_stream(), &status); }) ==
          spares_it(code::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT));

    CHECK(in_capture(side, [&] { return on_another_thread(capture_global, query); }) ==
          breaks_it(unsupported));
    CHECK(in_capture(side, [&] { return cu.cuEventQuery(first); }) ==
          breaks_it(code::CUDA_ERROR_CAPTURED_EVENT));
    CHECK(in_capture(side, [&] { return cu.cuStreamWaitEvent(side, then, 0); }) ==
          breaks_it(code::CUDA_ERROR_STREAM_CAPTURE_ISOLATION));
    CHECK(in_capture(side, [&] { return cu.cuStreamWaitEvent(legacy_stream(), first, 0); }) ==
          breaks_it(code::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT));
    CHECK(in_capture(side, [&] { return call("cuStreamGetId", CUstream{side}, &id); }) ==
          breaks_it(unsupported));
    CHECK(in_capture(side, cu.cuCtxSynchronize) == breaks_it(unsupported));
}

TEST_CASE_METHOD(OnDriver, "The driver queues any number of untimed records behind a gate",
                 "[driver]") {
    const RawEvent untimed(raw_context, code::CU_EVENT_DISABLE_TIMING);
    const Gate gate(stream);
    int failures = 0;
    for (int i = 0; i < 5000; ++i) failures += cu.cuEventRecord(untimed, raw_stream);
    for (int i = 0; i < 900; ++i) failures += cu.cuEventRecord(first, raw_stream);
    CHECK(failures == 0);
    CHECK(cu.cuEventQuery(untimed) == not_ready);
}

TEST_CASE_METHOD(OnDriver, "Idle streams reach untimed records as soon as what they wait for ends",
                 "[driver]") {
    const RawEvent release(raw_context, code::CU_EVENT_DISABLE_TIMING);
    const RawEvent mark(raw_context, code::CU_EVENT_DISABLE_TIMING);
    const RawStream side(raw_context);
    {
        const Gate gate(stream);
        REQUIRE_CU(cu.cuEventRecord(release, raw_stream));
        for (int i = 0; i < 5000; ++i) {
            REQUIRE_CU(cu.cuStreamWaitEvent(side, release, 0));
            REQUIRE_CU(cu.cuEventRecord(mark, side));
        }
        CHECK(cu.cuEventQuery(mark) == not_ready);
    }
    REQUIRE_CU(cu.cuEventSynchronize(release));
    CHECK_CU(cu.cuEventQuery(mark));
}

TEST_CASE("The driver's answers in a fork, after a reset and after a fault", "[driver]") {
    needs_cuda();
    if (!in_fresh_process()) return;
    const Api& cu = api();
    CUcontext context = nullptr;
    CUevent event = nullptr;
    unsigned long long id = 0;
    const auto begin_life = [&] {
        REQUIRE_CU(cu.cuDevicePrimaryCtxRetain(&context, 0));
        REQUIRE_CU(cu.cuCtxSetCurrent(context));
        REQUIRE_CU(cu.cuCtxGetId(context, &id));
        REQUIRE_CU(cu.cuEventCreate(&event, 0));
        return std::pair(context, id);
    };
    REQUIRE_CU(cu.cuInit(0));
    const auto old = begin_life();
    check_in_fork([&] {
        EXPECT(cu.cuInit(0) == code::CUDA_ERROR_NOT_INITIALIZED);
        EXPECT(cu.cuCtxGetId(context, &id) == code::CUDA_ERROR_NOT_INITIALIZED);
    });
    REQUIRE_CU(cu.cuDevicePrimaryCtxReset(0));
    CHECK(cu.cuEventQuery(event) == code::CUDA_ERROR_CONTEXT_IS_DESTROYED);
    CHECK(cu.cuCtxGetId(context, &id) == code::CUDA_ERROR_CONTEXT_IS_DESTROYED);
    begin_life();
    CHECK(context == old.first);
    CHECK(id != old.second);

    REQUIRE_CU(cu.cuEventRecord(event, nullptr));
    Kernels(context).fault(nullptr);
    CHECK(cu.cuCtxSynchronize() == code::CUDA_ERROR_ILLEGAL_ADDRESS);
    CHECK(cu.cuEventQuery(event) == code::CUDA_ERROR_ILLEGAL_ADDRESS);
    CHECK(cu.cuEventDestroy(event) == code::CUDA_ERROR_ILLEGAL_ADDRESS);
    CHECK(cu.cuEventCreate(&event, 0) == code::CUDA_ERROR_ILLEGAL_ADDRESS);
    CHECK_CU(cu.cuCtxGetId(context, &id));
}

TEST_CASE_METHOD(OnDriver, "Child: crashes the test driver", "[.][child]") {
    // Catch2's handler allocates, which ThreadSanitizer would report.
    (void)std::signal(SIGABRT, SIG_DFL);
    needs_test_driver();
    crashes().at(std::getenv("GPUEVENT_TEST_CRASH"))(*this);
}

TEST_CASE("The test driver aborts where the real one crashes", "[driver]") {
    needs_test_driver();
    for (const auto& crash : crashes()) {
        const Outcome outcome =
            Child("Child: crashes the test driver", {"GPUEVENT_TEST_CRASH=" + crash.first}).wait();
        INFO(crash.first << ": " << describe(outcome));
        CHECK(outcome.signal == SIGABRT);
        CHECK(outcome.output.find("test driver: cu") != std::string::npos);
    }
}
