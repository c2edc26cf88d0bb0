#include "backends/opencl/devices.hpp"

#include <cstring>

#include "core/base/text.hpp"

namespace gpuevent::opencl {
namespace {

constexpr int32_t kOldestVersion = 1020;
constexpr cl_uint kMaxDevicesOfPlatform = 256;
constexpr int kRanks = 3;

using Text = char[1024];

Status read_text(cl_device_id device, cl_device_info property, Text& text) {
    return EVT_OPENCL(clGetDeviceInfo, device, property, sizeof text - 1, text, nullptr);
}

bool is_available(cl_device_id device) {
    cl_bool available = CL_FALSE;
    return EVT_OPENCL_GET(clGetDeviceInfo, device, CL_DEVICE_AVAILABLE, available) == EVT_OK &&
           available != CL_FALSE;
}

int rank_of(cl_device_id device) {
    cl_device_type type = 0;
    (void)EVT_OPENCL_GET(clGetDeviceInfo, device, CL_DEVICE_TYPE, type);
    if ((type & CL_DEVICE_TYPE_GPU) != 0) return 0;
    return (type & CL_DEVICE_TYPE_ACCELERATOR) != 0 ? 1 : 2;
}

// A platform that fails has no devices, so that a broken driver does not hide the others.
Status add_available_devices(cl_platform_id platform, Vector<cl_device_id>& available) {
    cl_device_id found[kMaxDevicesOfPlatform];
    cl_uint count = 0;
    const cl_int error =
        driver.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, kMaxDevicesOfPlatform, found, &count);
    if (error != CL_SUCCESS) return EVT_OK;
    for (cl_device_id device : std::span(found, std::min(count, kMaxDevicesOfPlatform))) {
        if (is_available(device)) EVT_TRY(available.push_back(device));
    }
    return EVT_OK;
}

} // namespace

Status list_devices(std::span<const cl_platform_id> platforms, Vector<cl_device_id>& usable) {
    Vector<cl_device_id> available;
    for (cl_platform_id platform : platforms) EVT_TRY(add_available_devices(platform, available));
    if (available.empty()) {
        return fail_in_driver(EVT_ERROR_NO_DEVICE, CL_DEVICE_NOT_FOUND,
                              "no OpenCL platform (of %zu) has a device; check with clinfo and, in "
                              "a container, that it was given a GPU",
                              platforms.size());
    }
    usable.clear();
    for (int rank = 0; rank < kRanks; ++rank) {
        for (cl_device_id device : available) {
            if (rank_of(device) != rank || version_of(device) < kOldestVersion) continue;
            EVT_TRY(usable.push_back(device));
        }
    }
    if (!usable.empty()) return EVT_OK;
    return fail(EVT_ERROR_DRIVER_TOO_OLD,
                "every OpenCL device is older than OpenCL 1.2; upgrade its driver");
}

Status number_of(cl_device_id device, int32_t& number) {
    const std::span<const cl_device_id> all = devices();
    while (device != nullptr) {
        number = static_cast<int32_t>(std::find(all.begin(), all.end(), device) - all.begin());
        if (static_cast<size_t>(number) < all.size()) return EVT_OK;
        cl_device_id parent = nullptr;
        (void)EVT_OPENCL_GET(clGetDeviceInfo, device, CL_DEVICE_PARENT_DEVICE, parent);
        device = parent;
    }
    return fail(EVT_ERROR_NO_DEVICE,
                "the object's device is older than OpenCL 1.2, or our loader does not list it; "
                "name the loader that your program uses in GPUEVENT_OPENCL_LIBRARY");
}

int32_t version_of(cl_device_id device) {
    Text text = {};
    constexpr std::string_view kPrefix = "OpenCL ";
    if (read_text(device, CL_DEVICE_VERSION, text) != EVT_OK) return 0;
    if (std::strncmp(text, kPrefix.data(), kPrefix.size()) != 0) return 0;
    const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
    const char* number = text + kPrefix.size();
    if (!is_digit(number[0]) || number[1] != '.' || !is_digit(number[2])) return 0;
    return 1000 * (number[0] - '0') + 10 * (number[2] - '0');
}

Status describe_opencl_device(cl_device_id device, evt_device_info& info) {
    EVT_TRY(check_running());
    Text name = {};
    EVT_TRY(read_text(device, CL_DEVICE_NAME, name));
    copy_text(info.name, name);
    info.driver_version = version_of(device);
    return EVT_OK;
}

bool submits_only_when_ready(cl_device_id device) {
    cl_platform_id platform = nullptr;
    cl_device_type type = 0;
    Text name = {};
    return EVT_OPENCL_GET(clGetDeviceInfo, device, CL_DEVICE_TYPE, type) == EVT_OK &&
           (type & CL_DEVICE_TYPE_CPU) != 0 &&
           EVT_OPENCL_GET(clGetDeviceInfo, device, CL_DEVICE_PLATFORM, platform) == EVT_OK &&
           EVT_OPENCL_GET(clGetPlatformInfo, platform, CL_PLATFORM_NAME, name) == EVT_OK &&
           std::string_view(name) == "Portable Computing Language";
}

} // namespace gpuevent::opencl
