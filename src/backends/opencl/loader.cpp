// Opening the ICD loader, and finding its platforms and devices.

#include "backends/opencl/loader.hpp"

#include <dlfcn.h>
#include <strings.h>

#include <cstdlib>

#include "backends/driver_file.hpp"
#include "backends/opencl/devices.hpp"
#include "base/process.hpp"
#include "base/uncancellable.hpp"

namespace gpuevent::opencl {

constinit Functions driver{};
constinit std::atomic<bool> detail::shut_down{false};

namespace {

constexpr const char* kLoaderName = "libOpenCL.so.1";
constexpr cl_int kPlatformNotFound = -1001; // of cl_khr_icd
constexpr cl_uint kMaxPlatforms = 64;

struct Loader : DriverFile {
    cl_platform_id platforms[kMaxPlatforms] = {};
    cl_uint platform_count = 0;
    Vector<cl_device_id> devices;
    std::atomic<bool> has_devices{false};
};

constinit PerProcess<Loader> loader;
// The process that started the vendors' drivers, or is starting them. They work in no other.
constinit std::atomic<uint32_t> starting_epoch{0};

Status open_library(void*& library) {
    const char* named = file_named_in("GPUEVENT_OPENCL_LIBRARY");
    const char* file = named != nullptr ? named : kLoaderName;
    if (strcasecmp(file, "disabled") == 0) {
        return fail(EVT_ERROR_DISABLED,
                    "GPUEVENT_OPENCL_LIBRARY is \"disabled\"; unset it to use OpenCL");
    }
    DriverFile::Reason reason;
    library = loader->open(file, reason);
    if (library != nullptr) return EVT_OK;
    return fail(EVT_ERROR_NO_DRIVER, "cannot open the OpenCL loader %.400s (%s); %s", file, reason,
                named != nullptr
                    ? "correct or unset GPUEVENT_OPENCL_LIBRARY"
                    : "install one (ocl-icd-libopencl1 on Debian), or name its file in "
                      "GPUEVENT_OPENCL_LIBRARY");
}

Status find_functions(void* library, const char* file) {
    const char* missing = nullptr;
    const auto find = [&](const char* name) {
        void* address = dlsym(library, name);
        if (address == nullptr && missing == nullptr) missing = name;
        return address;
    };
#define EVT_FIND_FUNCTION(name) driver.name = reinterpret_cast<decltype(driver.name)>(find(#name));
    EVT_OPENCL_FUNCTIONS(EVT_FIND_FUNCTION)
#undef EVT_FIND_FUNCTION
    if (missing == nullptr) return EVT_OK;
    return fail(driver.clGetPlatformIDs == nullptr ? EVT_ERROR_NO_DRIVER : EVT_ERROR_DRIVER_TOO_OLD,
                "%s is not a loader for OpenCL 1.2 or later (it has no %s); install one, or name "
                "its file in GPUEVENT_OPENCL_LIBRARY",
                file, missing);
}

Status start_platforms(Loader& state) {
    starting_epoch.store(fork_epoch());
    cl_uint count = 0;
    const cl_int error = driver.clGetPlatformIDs(kMaxPlatforms, state.platforms, &count);
    if (error == CL_SUCCESS && count > 0) {
        state.platform_count = std::min(count, kMaxPlatforms);
        return EVT_OK;
    }
    starting_epoch.store(0);
    if (error != kPlatformNotFound) EVT_TRY(check(error, "clGetPlatformIDs"));
    return fail_in_driver(EVT_ERROR_NO_DRIVER, kPlatformNotFound,
                          "the OpenCL loader %s finds no platform; install your device's OpenCL "
                          "driver (or PoCL for the CPU), and see that /etc/OpenCL/vendors or "
                          "OCL_ICD_VENDORS has its .icd file",
                          state.found.library);
}

Status find_platforms(Loader& state) {
    if (state.platform_count > 0) return EVT_OK;
    state.found = {};
    if (starting_epoch.load() != 0) {
        return fail(EVT_ERROR_FORKED,
                    "OpenCL was loaded before this process was forked, and cannot work here; fork "
                    "before the first use of OpenCL, or start the child with exec");
    }

    void* library = nullptr;
    EVT_TRY(open_library(library));
    EVT_TRY(find_functions(library, state.found.library));
    return start_platforms(state);
}

} // namespace

Status load_platforms() {
    const Uncancellable uncancellable;
    const Lock lock(loader->mutex);
    return find_platforms(loader.get());
}

Status load_devices() {
    Loader& state = loader.get();
    if (state.has_devices.load()) return EVT_OK;
    const Uncancellable uncancellable;
    const Lock lock(state.mutex);
    if (state.has_devices.load()) return EVT_OK;
    EVT_TRY(find_platforms(state));
    EVT_TRY(list_devices({state.platforms, state.platform_count}, state.devices));
    EVT_TRY(read_version(state.devices[0], state.found.driver_version));
    state.found.device_count = static_cast<int32_t>(state.devices.size());
    (void)std::atexit([] { detail::shut_down.store(true); });
    stop_workers_before_earlier_exit_handlers();
    state.has_devices.store(true);
    return EVT_OK;
}

std::span<const cl_device_id> devices() {
    return {loader->devices.begin(), loader->devices.size()};
}

void describe_loader(evt_backend_info& info) { loader->describe(info); }

} // namespace gpuevent::opencl
