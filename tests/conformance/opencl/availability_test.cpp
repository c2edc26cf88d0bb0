// Loading OpenCL, the switch, the probes and finish.

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "raw.hpp"
#include "support/process.hpp"

using namespace test;
using namespace test::opencl;

namespace {

constexpr const char* no_cuda = "GPUEVENT_CUDA_LIBRARY=no-such-driver.so";

bool is_mapped(const char* file) {
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        if (line.find(file) != std::string::npos) return true;
    }
    return false;
}

void check_unusable(evt_status status, const char* cause) {
    int32_t count = 1;
    CHECK(evt_use_opencl() == 0);
    CHECK_OK(evt_opencl_finish());
    CHECK_STATUS(evt_context_open(EVT_BACKEND_OPENCL, 0, Context().out()), status);
    CHECK_STATUS(evt_device_count(EVT_BACKEND_OPENCL, &count), status);
    CHECK(count == 0);
    CHECK_ERROR_MENTIONS(cause);
}

evt_backend automatic_backend() {
    auto info = sized<evt_backend_info>();
    REQUIRE_OK(evt_backend_describe(EVT_BACKEND_AUTO, &info));
    return info.backend;
}

cl_device_type type_of(int32_t device) {
    return property<cl_device_type>(CL(clGetDeviceInfo), device_id(device), CL_DEVICE_TYPE);
}

} // namespace

TEST_CASE("OpenCL is loaded only when it is asked for", "[opencl]") {
    needs_opencl();
    if (!in_fresh_process({no_cuda})) return;
    unsetenv("GPUEVENT_BACKEND");
    Context host;
    CHECK_STATUS(evt_create(nullptr, 0, Event().out()), EVT_ERROR_NO_DRIVER);
    REQUIRE_OK(evt_context_open(EVT_BACKEND_HOST, 0, host.out()));
    CHECK_OK(evt_opencl_finish());
    CHECK_OK(evt_set_use_opencl(0));
    CHECK(evt_use_opencl() == 0);
    CHECK(automatic_backend() == EVT_BACKEND_HOST);
    CHECK_OK(evt_set_use_opencl(1));
    CHECK_FALSE(is_mapped("libOpenCL"));
    CHECK(evt_have_opencl() == 1);
    CHECK(is_mapped("libOpenCL"));
}

TEST_CASE("A missing OpenCL loader is named, and the failure is not remembered", "[opencl]") {
    needs_opencl();
    if (!in_fresh_process({"GPUEVENT_OPENCL_LIBRARY=no-such-loader.so"})) return;
    CHECK(evt_have_opencl() == 0);
    check_unusable(EVT_ERROR_NO_DRIVER, "cannot open the OpenCL loader no-such-loader.so");
    CHECK(evt_last_driver_error() == 0);
    setenv("GPUEVENT_OPENCL_LIBRARY", "libm.so.6", 1);
    check_unusable(EVT_ERROR_NO_DRIVER, "has no clGetPlatformIDs");
    setenv("GPUEVENT_OPENCL_LIBRARY", "disabled", 1);
    CHECK(evt_have_opencl() == 0);
    check_unusable(EVT_ERROR_DISABLED, "GPUEVENT_OPENCL_LIBRARY");
    unsetenv("GPUEVENT_OPENCL_LIBRARY");
    CHECK(evt_use_opencl() == 1);
}

TEST_CASE("An OpenCL loader without a platform is told from no loader", "[opencl]") {
    needs_opencl();
    if (!in_fresh_process({"OCL_ICD_VENDORS=" OPENCL_STAND_INS, "OCL_ICD_FILENAMES"})) return;
    CHECK(evt_have_opencl() == 0);
    CHECK(evt_have_amd_fft() == 0);
    check_unusable(EVT_ERROR_NO_DRIVER, "finds no platform");
    CHECK(evt_last_driver_error() == -1001);
    auto info = sized<evt_backend_info>();
    CHECK_STATUS(evt_backend_describe(EVT_BACKEND_OPENCL, &info), EVT_ERROR_NO_DRIVER);
    CHECK(std::string(info.library).find("libOpenCL.so.1") != std::string::npos);
}

TEST_CASE("An OpenCL platform without a usable device is told from no platform", "[opencl]") {
    needs_opencl();
    if (!in_fresh_process({stand_in_loader, "STAND_IN_OPENCL=no-device", no_cuda})) return;
    CHECK(evt_have_opencl() == 1);
    check_unusable(EVT_ERROR_NO_DEVICE, "has a device");
    CHECK(automatic_backend() == EVT_BACKEND_HOST);
    setenv("STAND_IN_OPENCL", "old", 1);
    check_unusable(EVT_ERROR_DRIVER_TOO_OLD, "OpenCL 1.2");
}

TEST_CASE("OpenCL devices are listed with the GPUs first", "[opencl]") {
    needs_opencl();
    auto info = sized<evt_backend_info>();
    REQUIRE_OK(evt_backend_describe(EVT_BACKEND_OPENCL, &info));
    CHECK(info.driver_version >= 1020);
    for (int32_t device = 1; device < info.device_count; ++device) {
        if ((type_of(device) & CL_DEVICE_TYPE_GPU) == 0) continue;
        CHECK((type_of(device - 1) & CL_DEVICE_TYPE_GPU) != 0);
    }
}

TEST_CASE("A GPU that the OpenCL loader lists last becomes device 0", "[opencl]") {
    needs_opencl();
    if (!in_fresh_process(
            {stand_in_loader, "STAND_IN_OPENCL=gpu-last", "POCL_DEVICES=pthread pthread"}))
        return;
    cl_platform_id platforms[16] = {};
    cl_device_id devices[16] = {};
    cl_uint count = 0;
    REQUIRE_CL(CL(clGetPlatformIDs)(16, platforms, &count));
    if (CL(clGetDeviceIDs)(platforms[count - 1], CL_DEVICE_TYPE_ALL, 16, devices, &count) !=
        CL_SUCCESS) {
        skip("the last platform has no device");
    }
    CHECK(device_id(0) == devices[count - 1]);
}

TEST_CASE("The OpenCL switch stops new contexts and leaves old objects working", "[opencl]") {
    needs_opencl();
    if (!in_fresh_process({no_cuda})) return;
    const OnDevice device;
    CHECK(evt_use_opencl() == 1);
    CHECK(automatic_backend() == EVT_BACKEND_OPENCL);

    REQUIRE_OK(evt_set_use_opencl(0));
    CHECK(evt_have_opencl() == 1);
    check_unusable(EVT_ERROR_DISABLED, "evt_set_use_opencl");
    CHECK_STATUS(evt_context_wrap(EVT_BACKEND_OPENCL, native(device.context), Context().out()),
                 EVT_ERROR_DISABLED);
    CHECK(automatic_backend() == EVT_BACKEND_HOST);
    const Stream another = make_stream(device.context);
    CHECK_OK(evt_stream_delay(another, 1 * ms));
    CHECK_OK(evt_synchronize_for(recorded_event(another), patience));
    CHECK_OK(evt_stream_wrap(device.context, native(device.stream), Stream().out()));

    REQUIRE_OK(evt_set_use_opencl(7));
    CHECK(evt_use_opencl() == 1);
    CHECK(automatic_backend() == EVT_BACKEND_OPENCL);
}

TEST_CASE("The clFFT probe finds the library by its versioned name", "[opencl]") {
    needs_opencl();
    if (!in_fresh_process()) return;
    const int32_t answer = evt_have_amd_fft();
    const bool loaded = is_mapped("libclFFT");
    if (dlopen("libclFFT.so.2", RTLD_NOW) == nullptr) skip("needs clFFT");
    CHECK(answer == 1);
    CHECK(loaded);
}

TEST_CASE("The clBLAS probe says yes only if the library sets up", "[opencl]") {
    needs_opencl();
    if (!in_fresh_process({"STAND_IN_CLBLAS_FAILS=1"})) return;
    // The dynamic linker then finds it by its soname.
    REQUIRE(dlopen(OPENCL_STAND_INS "/libclBLAS.so.2", RTLD_NOW) != nullptr);
    CHECK(evt_have_amd_blas() == 0);
    unsetenv("STAND_IN_CLBLAS_FAILS");
    CHECK(evt_have_amd_blas() == 1);
    CHECK(std::string(evt_last_error()).empty());
}

TEST_CASE("Without clBLAS its probe says no", "[opencl]") {
    needs_opencl();
    if (!in_fresh_process()) return;
    const int32_t answer = evt_have_amd_blas();
    if (dlopen("libclBLAS.so.2", RTLD_NOW) != nullptr) skip("clBLAS is installed");
    CHECK(answer == 0);
}

TEST_CASE("OpenCL finish drains made, default and wrapped queues from any thread", "[opencl]") {
    needs_opencl();
    const OnDevice device;
    OwnContext own;
    const Stream wrapped = own.wrap(own.make_queue());
    for (evt_stream stream : {device.stream.get(), evt_stream{}, wrapped.get()}) {
        Gate gate(stream);
        REQUIRE_OK(evt_stream_delay(stream, 5 * ms));
        const Event end = recorded_event(stream);
        std::atomic<bool> finished = false;
        std::thread finisher([&] {
            CHECK_OK(evt_opencl_finish());
            int32_t state = EVT_STATE_PENDING;
            CHECK_OK(evt_query(end, &state));
            EXPECT(state == EVT_STATE_COMPLETE);
            finished = true;
        });
        // Nothing is locked while it waits.
        for (int round = 0; round < 20; ++round) {
            Stream other;
            CHECK_OK(evt_stream_create(device.context, 0, 0, other.out()));
            sleep_ns(500 * us);
        }
        CHECK_FALSE(finished);
        gate.open();
        finisher.join();
    }
}

TEST_CASE("OpenCL finish makes no queue and forgets one that is wrapped no more", "[opencl]") {
    needs_opencl();
    OwnContext own;
    const cl_uint before = references(own.raw);
    CHECK_OK(evt_opencl_finish());
    CHECK_OK(evt_context_synchronize(own.context));
    CHECK(references(own.raw) == before);

    Stream wrapped = own.wrap(own.make_queue());
    const Gate gate(wrapped);
    const Event held = recorded_event(wrapped);
    CHECK_OK(evt_context_synchronize(open_context()));
    wrapped.reset();
    CHECK_OK(evt_opencl_finish());
    CHECK(state_of(held) == EVT_STATE_PENDING);
}

TEST_CASE("After a fork OpenCL says no, and finish has nothing to wait for", "[opencl]") {
    needs_opencl();
    const OnDevice device;
    const Gate gate(device.stream);
    check_in_fork([] {
        EXPECT(evt_have_opencl() == 0 && evt_use_opencl() == 0 && evt_have_amd_fft() == 0);
        CHECK_OK(evt_opencl_finish());
        CHECK_STATUS(evt_context_open(EVT_BACKEND_OPENCL, 0, Context().out()), EVT_ERROR_FORKED);
        CHECK_ERROR_MENTIONS("fork");
    });
}
