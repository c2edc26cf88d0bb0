#include "support/test.hpp"

using namespace test;

TEST_CASE("Built without OpenCL, the probes say no and the backend is unsupported", "[opencl]") {
    CHECK(evt_have_opencl() == 0);
    CHECK(evt_have_amd_blas() == 0);
    CHECK(evt_have_amd_fft() == 0);
    CHECK_OK(evt_set_use_opencl(1));
    CHECK(evt_use_opencl() == 0);
    CHECK_OK(evt_opencl_finish());
    CHECK_STATUS(evt_context_open(EVT_BACKEND_OPENCL, 0, Context().out()), EVT_ERROR_UNSUPPORTED);
    CHECK_ERROR_MENTIONS("-Dopencl=enabled");
}
