// Drivers and machines that are not like the one we measure on, as the test driver plays them.
#include <array>

#include "fake_cuda/cuda_api.hpp"
#include "raw.hpp"
#include "support/process.hpp"
#include "support/test.hpp"

using namespace test;
using namespace test::cuda;

TEST_CASE("A missing optional function costs only its own feature", "[cuda][load]") {
    needs_test_driver();
    if (!in_fresh_process()) return;
    FAKE(hide)("cuIpcOpenEventHandle");
    const OnDevice device;
    CHECK(state_of(completed_event(device.stream)) == EVT_STATE_COMPLETE);
    const std::array<uint8_t, EVT_IPC_HANDLE_SIZE> bytes{};
    Event opened;
    CHECK_STATUS(evt_ipc_open(device.context, bytes.data(), opened.out()), EVT_ERROR_UNSUPPORTED);
    CHECK_ERROR_MENTIONS("cuIpcOpenEventHandle");
}

TEST_CASE("A feature that needs a newer driver names the version", "[cuda][load]") {
    needs_test_driver();
    if (!in_fresh_process({"FAKE_CUDA_VERSION=12040"})) return;
    const OnDevice device;
    CHECK_STATUS(evt_record_context(make_event(device.context), device.context),
                 EVT_ERROR_UNSUPPORTED);
    CHECK_ERROR_MENTIONS("12.5");
    CHECK_ERROR_MENTIONS("12.4");
}

TEST_CASE("A green context's stream can be wrapped on CUDA 12.8", "[cuda][load]") {
    needs_test_driver();
    check_case_passes("A green context's stream takes the primary context's events",
                      {"FAKE_CUDA_VERSION=12080"});
}

TEST_CASE("Each way in which the driver fails to start has its own advice", "[cuda][load]") {
    needs_test_driver();
    if (!in_fresh_process()) return;
    const std::pair<int, const char*> advice_by_error[] = {
        {3, "could not start"}, {802, "fabricmanager"}, {803, "kernel's NVIDIA module"},
        {804, "compatibility"}, {805, "MPS"},           {806, "MPS"},
        {807, "MPS"},           {808, "MPS"},           {809, "MPS"},
    };
    for (const auto& [error, advice] : advice_by_error) {
        CAPTURE(error);
        FAKE(fail_call)("cuInit", 1, error);
        int32_t count = 0;
        CHECK_STATUS(evt_device_count(EVT_BACKEND_CUDA, &count), EVT_ERROR_DRIVER);
        CHECK(evt_last_driver_error() == error);
        CHECK_ERROR_MENTIONS(advice);
    }
}

TEST_CASE("A driver that cannot compile kernels says how to let it", "[cuda][load]") {
    needs_test_driver();
    if (!in_fresh_process()) return;
    const OnDevice device;
    const std::pair<int, const char*> advice_by_error[] = {{221, "ptxjitcompiler"},
                                                           {223, "CUDA_DISABLE_PTX_JIT"}};
    for (const auto& [error, advice] : advice_by_error) {
        FAKE(fail_call)("cuModuleLoadData", 1, error);
        CHECK_STATUS(evt_stream_delay(device.stream, us), EVT_ERROR_UNSUPPORTED);
        CHECK_ERROR_MENTIONS(advice);
    }
}

TEST_CASE_METHOD(OnCuda, "A client that MPS has ended is told of a fault", "[cuda][fault]") {
    needs_test_driver();
    constexpr int client_terminated = 810;
    const Event event = recorded_event(stream);
    FAKE(fail_call)("cuEventQuery", 1, client_terminated);
    CHECK_STATUS(evt_synchronize(event), EVT_ERROR_DEVICE_FAULT);
    CHECK_ERROR_MENTIONS("MPS");
}

TEST_CASE_METHOD(OnCuda, "A long delay is kernels of half a second", "[cuda][delay]") {
    REQUIRE_OK(evt_stream_delay(stream, 0));
    Capture capture(raw_context, raw_stream);
    REQUIRE_OK(evt_stream_delay(stream, (10 * second) + 1));
    REQUIRE_CU(capture.end());
    CHECK(capture.node_count() == 21);
}
