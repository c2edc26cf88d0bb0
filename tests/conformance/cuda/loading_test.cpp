// Each way of having no CUDA, and what loading it does not do.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>

#include "fake_cuda/cuda_api.hpp"
#include "raw.hpp"
#include "support/process.hpp"
#include "support/test.hpp"

using namespace test;

namespace {

std::string driver_file() {
    const char* path = std::getenv("GPUEVENT_CUDA_LIBRARY");
    return path != nullptr && *path != '\0' ? path : "libcuda.so";
}

void check_every_way_in_fails(evt_status expected, std::initializer_list<std::string> mentions) {
    const auto check = [&](const char* call, evt_status status) {
        INFO(call);
        CHECK_STATUS(status, expected);
        for (const std::string& text : mentions) CHECK_ERROR_MENTIONS(text);
    };
    void* const never_touched = from_bits<void*>(0x1000);
    int32_t number = -1;
    auto backend = sized<evt_backend_info>();
    auto device = sized<evt_device_info>();
    Context context;
    Stream stream;
    Event event;
    check("evt_device_count", evt_device_count(EVT_BACKEND_CUDA, &number));
    CHECK(number == 0);
    check("evt_backend_describe", evt_backend_describe(EVT_BACKEND_CUDA, &backend));
    check("evt_device_describe", evt_device_describe(EVT_BACKEND_CUDA, 0, &device));
    check("evt_context_open", evt_context_open(EVT_BACKEND_CUDA, 0, context.out()));
    CHECK(is_invalid(context));
    check("evt_context_wrap", evt_context_wrap(EVT_BACKEND_CUDA, never_touched, context.out()));
    check("evt_stream_create", evt_stream_create(nullptr, 0, 0, stream.out()));
    check("evt_stream_wrap", evt_stream_wrap(nullptr, never_touched, stream.out()));
    CHECK(is_invalid(stream));
    check("evt_stream_query", evt_stream_query(nullptr, &number));
    check("evt_create", evt_create(nullptr, 0, event.out()));
    check("evt_wrap", evt_wrap(nullptr, never_touched, 0, event.out()));
    CHECK(is_invalid(event));
}

void check_cuda_works() {
    const Context context = open_context();
    CHECK(state_of(completed_event(make_stream(context))) == EVT_STATE_COMPLETE);
}

} // namespace

TEST_CASE("A missing driver file is named, and so is the setting that chose it", "[cuda][load]") {
    needs_cuda();
    if (!in_fresh_process({"GPUEVENT_CUDA_LIBRARY=/nonexistent/libcuda.so.1"})) return;
    check_every_way_in_fails(EVT_ERROR_NO_DRIVER, {driver_file(), "GPUEVENT_CUDA_LIBRARY"});
}

TEST_CASE("A library that is no CUDA driver is refused", "[cuda][load]") {
    needs_cuda();
    if (!in_fresh_process({"GPUEVENT_CUDA_LIBRARY=libm.so.6"})) return;
    check_every_way_in_fails(EVT_ERROR_NO_DRIVER, {"libm.so.6"});
}

TEST_CASE("With no driver installed the message says where it looked", "[cuda][load]") {
    needs_cuda();
    if (!in_fresh_process({"GPUEVENT_CUDA_LIBRARY"})) return;
    if (dlopen("libcuda.so.1", RTLD_LAZY) != nullptr ||
        access("/usr/lib/wsl/lib/libcuda.so.1", F_OK) == 0) {
        skip("this machine has a driver");
    }
    check_every_way_in_fails(EVT_ERROR_NO_DRIVER, {"libcuda.so.1", "/usr/lib/wsl/lib", "nstall"});
}

TEST_CASE("A stub is told from a driver, and the failure is not remembered", "[cuda][load]") {
    needs_test_driver();
    if (!in_fresh_process({"FAKE_CUDA_STUB=1"})) return;
    check_every_way_in_fails(EVT_ERROR_STUB_DRIVER, {driver_file(), "stub"});
    CHECK(evt_last_driver_error() == fake_cuda::CUDA_ERROR_STUB_LIBRARY);
    FAKE(set_stub)(0);
    check_cuda_works();
}

TEST_CASE("The toolkit's own stub is recognised", "[cuda][load]") {
    needs_cuda();
    const std::string stub = "/usr/local/cuda/lib64/stubs/libcuda.so";
    if (access(stub.c_str(), R_OK) != 0) skip("needs the CUDA toolkit");
    if (emulator() != nullptr) skip("the toolkit is for another architecture");
    if (!in_fresh_process({"GPUEVENT_CUDA_LIBRARY=" + stub})) return;
    check_every_way_in_fails(EVT_ERROR_STUB_DRIVER, {stub});
}

TEST_CASE("A driver older than 12.0 is refused with both versions", "[cuda][load]") {
    needs_test_driver();
    if (!in_fresh_process({"FAKE_CUDA_VERSION=11080"})) return;
    check_every_way_in_fails(EVT_ERROR_DRIVER_TOO_OLD, {driver_file(), "11.8", "12.0"});
    auto info = sized<evt_backend_info>();
    CHECK_STATUS(evt_backend_describe(EVT_BACKEND_CUDA, &info), EVT_ERROR_DRIVER_TOO_OLD);
    CHECK(info.driver_version == 11080);
    CHECK(info.library == driver_file());
    CHECK(FAKE(calls)("cuInit") == 0);
}

TEST_CASE("A function that the driver reports as found but null is named", "[cuda][load]") {
    needs_test_driver();
    if (!in_fresh_process()) return;
    FAKE(hide)("cuCtxGetId");
    check_every_way_in_fails(EVT_ERROR_DRIVER_TOO_OLD, {driver_file(), "cuCtxGetId"});
}

TEST_CASE("With every device hidden the message names the variable", "[cuda][load]") {
    needs_cuda();
    if (!in_fresh_process({"CUDA_VISIBLE_DEVICES="})) return;
    check_every_way_in_fails(EVT_ERROR_NO_DEVICE, {driver_file(), "CUDA_VISIBLE_DEVICES"});
    CHECK(evt_last_driver_error() == fake_cuda::CUDA_ERROR_NO_DEVICE);
}

TEST_CASE("Only AUTO moves on to another backend when CUDA is absent", "[cuda][load]") {
    needs_test_driver();
    if (!in_fresh_process(
            {"CUDA_VISIBLE_DEVICES=", "GPUEVENT_OPENCL_LIBRARY=disabled", "GPUEVENT_BACKEND"})) {
        return;
    }
    Event event;
    CHECK_STATUS(evt_create(nullptr, 0, event.out()), EVT_ERROR_NO_DEVICE);
    Context context;
    auto info = sized<evt_device_info>();
    REQUIRE_OK(evt_context_open(EVT_BACKEND_AUTO, 0, context.out()));
    REQUIRE_OK(evt_context_info(context, &info));
    CHECK(info.backend == EVT_BACKEND_HOST);
}

TEST_CASE("Any other failure of cuInit keeps the driver's code", "[cuda][load]") {
    needs_test_driver();
    if (!in_fresh_process()) return;
    FAKE(fail_call)("cuInit", 1, fake_cuda::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
    int32_t count = 0;
    CHECK_STATUS(evt_device_count(EVT_BACKEND_CUDA, &count), EVT_ERROR_DRIVER);
    CHECK(evt_last_driver_error() == fake_cuda::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
    CHECK_ERROR_MENTIONS(driver_file());
    check_cuda_works();
}

TEST_CASE("The driver is loaded, and a context made, only by the calls that need it",
          "[cuda][load]") {
    needs_test_driver();
    if (!in_fresh_process()) return;
    const size_t threads = thread_ids().size();
    CHECK(evt_version() != 0);
    CHECK(std::string(evt_status_name(EVT_OK)) == "EVT_OK");
    const Notifier notifier = make_notifier();
    const Trace trace = make_trace();
    Context host;
    REQUIRE_OK(evt_context_open(EVT_BACKEND_HOST, 0, host.out()));
    CHECK(dlopen(driver_file().c_str(), RTLD_LAZY | RTLD_NOLOAD) == nullptr);

    auto info = sized<evt_device_info>();
    REQUIRE_OK(evt_device_describe(EVT_BACKEND_CUDA, 1, &info));
    CHECK(std::string(info.name) == "Test GPU 1");
    const Event unbound = make_event(nullptr);
    CHECK(FAKE(live)(FAKE_CUDA_CONTEXTS) == 0);

    check_cuda_works();
    CHECK(FAKE(live)(FAKE_CUDA_CONTEXTS) == 1);
    CHECK(FAKE(live)(FAKE_CUDA_MODULES) == 1); // the marks', while nothing can be running
    CHECK(FAKE(live)(FAKE_CUDA_MEMORY) == 0);
    CHECK(thread_ids().size() == threads);
}

TEST_CASE("Events and plain zones load no module in a context that the program started",
          "[cuda][load]") {
    needs_test_driver();
    if (!in_fresh_process()) return;
    CUcontext primary = nullptr;
    REQUIRE_CU(cuda::api().cuInit(0));
    REQUIRE_CU(cuda::api().cuDevicePrimaryCtxRetain(&primary, 0));
    check_cuda_works();
    const Trace trace = make_trace();
    uint64_t zone = 0;
    REQUIRE_OK(evt_trace_begin(trace, nullptr, "plain", &zone));
    REQUIRE_OK(evt_trace_end(trace, zone));
    REQUIRE_OK(evt_trace_write(trace, "/dev/null", patience));
    CHECK(FAKE(live)(FAKE_CUDA_MODULES) == 0);
    CHECK(FAKE(live)(FAKE_CUDA_MEMORY) == 0);
}

TEST_CASE("A fork can use CUDA only if its parent had not initialised it", "[cuda][load][fork]") {
    needs_cuda();
    if (emulator() != nullptr) skip("qemu makes up /proc/self/stat, which tells of the fork");
    if (!in_fresh_process()) return;
    const Trace trace = make_trace();
    check_in_fork([] {
        const Context context = open_context();
        EXPECT(state_of(completed_event(make_stream(context))) == EVT_STATE_COMPLETE);
    });

    REQUIRE_CU(cuda::api().cuInit(0)); // behind the library's back, as the CUDA runtime does
    check_in_fork([] {
        int32_t count = 0;
        CHECK_STATUS(evt_device_count(EVT_BACKEND_CUDA, &count), EVT_ERROR_FORKED);
        CHECK_ERROR_MENTIONS("fork");
    });
}
