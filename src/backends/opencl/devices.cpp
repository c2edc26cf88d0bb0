#include "backends/opencl/devices.hpp"

#include <cstring>
#include <string_view>

#include "base/text.hpp"

namespace gpuevent::opencl {
namespace {

constexpr int32_t kOldestVersion = 1020;
constexpr cl_uint kMaxDevicesOfPlatform = 256;
constexpr int kRanks = 3;

using Text = char[1024];

Status read_text(cl_device_id device, cl_device_info property, Text& text) {
    return EVT_OPENCL(clGetDeviceInfo, device, property, sizeof text - 1, text, nullptr);
}

int32_t parse_version(const Text& text) {
    constexpr std::string_view kPrefix = "OpenCL ";
    if (std::strncmp(text, kPrefix.data(), kPrefix.size()) != 0) return 0;
    const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
    const char* number = &text[kPrefix.size()];
    if (!is_digit(number[0]) || number[1] != '.' || !is_digit(number[2])) return 0;
    return 1000 * (number[0] - '0') + 10 * (number[2] - '0');
}

int rank_of(cl_device_type type) {
    if ((type & CL_DEVICE_TYPE_GPU) != 0) return 0;
    return (type & CL_DEVICE_TYPE_ACCELERATOR) != 0 ? 1 : 2;
}

// What a look at every platform finds.
struct Survey {
    Vector<cl_device_id> by_rank[kRanks];
    bool has_old_devices = false;
    // A broken driver or device must not hide the others, so this counts only if there are none.
    Status last_failure = EVT_OK;
};

Status survey_device(cl_device_id device, Survey& survey) {
    cl_bool available = CL_FALSE;
    EVT_TRY(EVT_OPENCL_GET(clGetDeviceInfo, device, CL_DEVICE_AVAILABLE, available));
    if (available == CL_FALSE) return EVT_OK;
    int32_t version = 0;
    EVT_TRY(read_version(device, version));
    if (version < kOldestVersion) {
        survey.has_old_devices = true;
        return EVT_OK;
    }
    cl_device_type type = 0;
    EVT_TRY(EVT_OPENCL_GET(clGetDeviceInfo, device, CL_DEVICE_TYPE, type));
    return survey.by_rank[rank_of(type)].push_back(device);
}

Status survey_platform(cl_platform_id platform, Survey& survey) {
    cl_device_id found[kMaxDevicesOfPlatform];
    cl_uint count = 0;
    const cl_int error =
        driver.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, kMaxDevicesOfPlatform, found, &count);
    if (error != CL_SUCCESS) {
        // A driver starts in this call, so here even a want of memory may mean that it is broken.
        if (error != CL_DEVICE_NOT_FOUND) survey.last_failure = check(error, "clGetDeviceIDs");
        return EVT_OK;
    }
    for (cl_device_id device : std::span(found, std::min(count, kMaxDevicesOfPlatform))) {
        const Status status = survey_device(device, survey);
        if (is_shortage(status)) return status;
        if (status != EVT_OK) survey.last_failure = status;
    }
    return EVT_OK;
}

} // namespace

Status list_devices(std::span<const cl_platform_id> platforms, Vector<cl_device_id>& usable) {
    Survey survey;
    for (cl_platform_id platform : platforms) EVT_TRY(survey_platform(platform, survey));
    usable.clear();
    for (const Vector<cl_device_id>& of_rank : survey.by_rank) {
        for (cl_device_id device : of_rank) EVT_TRY(usable.push_back(device));
    }
    if (!usable.empty()) return EVT_OK;
    EVT_TRY(survey.last_failure);
    if (survey.has_old_devices) {
        return fail(EVT_ERROR_DRIVER_TOO_OLD,
                    "every OpenCL device is older than OpenCL 1.2; upgrade its driver");
    }
    return fail_in_driver(EVT_ERROR_NO_DEVICE, CL_DEVICE_NOT_FOUND,
                          "no OpenCL platform (of %zu) has a device; check with clinfo and, in a "
                          "container, that it was given a GPU",
                          platforms.size());
}

Status number_of(cl_device_id device, int32_t& number) {
    const std::span<const cl_device_id> all = devices();
    while (device != nullptr) {
        number = static_cast<int32_t>(std::find(all.begin(), all.end(), device) - all.begin());
        if (static_cast<size_t>(number) < all.size()) return EVT_OK;
        cl_device_id parent = nullptr;
        const Status status =
            EVT_OPENCL_GET(clGetDeviceInfo, device, CL_DEVICE_PARENT_DEVICE, parent);
        if (is_shortage(status)) return status;
        device = parent;
    }
    return fail(EVT_ERROR_NO_DEVICE,
                "the object's device is older than OpenCL 1.2, or our loader does not list it; "
                "name the loader that your program uses in GPUEVENT_OPENCL_LIBRARY");
}

Status read_version(cl_device_id device, int32_t& version) {
    Text text = {};
    EVT_TRY(read_text(device, CL_DEVICE_VERSION, text));
    version = parse_version(text);
    return EVT_OK;
}

Status describe_opencl_device(cl_device_id device, evt_device_info& info) {
    EVT_TRY(check_running());
    Text name = {};
    EVT_TRY(read_text(device, CL_DEVICE_NAME, name));
    copy_text(info.name, name);
    return read_version(device, info.driver_version);
}

Status submits_only_when_ready(cl_device_id device, bool& answer) {
    cl_device_type type = 0;
    answer = false;
    EVT_TRY(EVT_OPENCL_GET(clGetDeviceInfo, device, CL_DEVICE_TYPE, type));
    if ((type & CL_DEVICE_TYPE_CPU) == 0) return EVT_OK;
    cl_platform_id platform = nullptr;
    Text name = {};
    EVT_TRY(EVT_OPENCL_GET(clGetDeviceInfo, device, CL_DEVICE_PLATFORM, platform));
    EVT_TRY(EVT_OPENCL_GET(clGetPlatformInfo, platform, CL_PLATFORM_NAME, name));
    answer = std::string_view(name) == "Portable Computing Language";
    return EVT_OK;
}

} // namespace gpuevent::opencl
