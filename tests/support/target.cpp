#include "support/target.hpp"

#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <string_view>

#include "support/check.hpp"

namespace test {
namespace {

std::string_view variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

} // namespace

evt_backend backend() {
    const std::string_view name = variable("GPUEVENT_BACKEND");
    if (name == "host") return EVT_BACKEND_HOST;
    if (name == "opencl") return EVT_BACKEND_OPENCL;
    if (name == "auto") return EVT_BACKEND_AUTO;
    return EVT_BACKEND_CUDA;
}

bool on_test_driver() {
    return on_cuda() &&
           variable("GPUEVENT_CUDA_LIBRARY").find("fakecuda") != std::string_view::npos;
}

void needs_cuda() {
    if (!on_cuda()) skip("needs the CUDA backend");
}

void needs_test_driver() {
    if (!on_test_driver()) skip("needs the test driver");
}

void needs_real_gpu() {
    if (!on_cuda() || on_test_driver()) skip("needs a real CUDA driver");
}

void needs_opencl() {
    if (!on_opencl()) skip("needs the OpenCL backend");
}

bool has_context_records() {
    evt_backend_info info{};
    info.size = sizeof info;
    REQUIRE_OK(evt_backend_describe(backend(), &info));
    return !on_cuda() || info.driver_version >= 12050;
}

void needs_context_records() {
    if (!has_context_records()) skip("needs CUDA 12.5");
}

int64_t now_ns() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec * second) + now.tv_nsec;
}

void sleep_ns(int64_t ns) {
    timespec left{ns / second, ns % second};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}

} // namespace test
