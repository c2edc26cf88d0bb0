// Finding, checking and initialising the driver.

#include "backends/cuda/driver.hpp"

#include <dlfcn.h>

#include "backends/driver_file.hpp"
#include "base/scheduling.hpp"
#include "base/uncancellable.hpp"
#include "base/worker.hpp"

namespace gpuevent::cuda {

constinit Functions driver{};
constinit std::atomic<uint32_t> detail::ready_epoch{0};

namespace {

constexpr const char* kDriverName = "libcuda.so.1";
constexpr const char* kWslDriver = "/usr/lib/wsl/lib/libcuda.so.1";

constinit PerProcess<DriverFile> loader;
// The process that called cuInit, or is in it. The driver works in no other.
constinit std::atomic<uint32_t> initialising_epoch{0};

Status open_library(void*& library) {
    const char* named = file_named_in("GPUEVENT_CUDA_LIBRARY");
    DriverFile::Reason reason;
    library = loader->open(named != nullptr ? named : kDriverName, reason);
    if (library != nullptr) return EVT_OK;
    if (named != nullptr) {
        return fail(
            EVT_ERROR_NO_DRIVER,
            "cannot open the CUDA driver %.400s (%s); correct or unset GPUEVENT_CUDA_LIBRARY",
            named, reason);
    }
    DriverFile::Reason unreported;
    library = loader->open(kWslDriver, unreported);
    if (library != nullptr) return EVT_OK;
    return fail(
        EVT_ERROR_NO_DRIVER,
        "cannot open the CUDA driver %s (%s), nor %s; install NVIDIA's driver, name its file "
        "in GPUEVENT_CUDA_LIBRARY, or set GPUEVENT_BACKEND=host to run without a GPU",
        kDriverName, reason, kWslDriver);
}

Status fail_forked(CUresult result, const char* file) {
    return fail_in_driver(EVT_ERROR_FORKED, result,
                          "the CUDA driver %s was initialised before this process was forked, and "
                          "cannot work here; fork before the first use of CUDA, or start the child "
                          "with exec",
                          file);
}

Status check_start(CUresult result, const char* call, const char* file) {
    switch (result) {
        case CUDA_ERROR_STUB_LIBRARY:
            return fail_in_driver(EVT_ERROR_STUB_DRIVER, result,
                                  "%s is the CUDA toolkit's stub, which is only for linking; take "
                                  "its folder out of LD_LIBRARY_PATH and install NVIDIA's driver",
                                  file);
        case CUDA_ERROR_NO_DEVICE:
            return fail_in_driver(EVT_ERROR_NO_DEVICE, result,
                                  "the CUDA driver %s sees no device; check CUDA_VISIBLE_DEVICES, "
                                  "nvidia-smi and, in a container, that it was given a GPU",
                                  file);
        case CUDA_ERROR_NOT_INITIALIZED:
            if (is_forked_without_exec()) return fail_forked(result, file);
            return fail_in_driver(EVT_ERROR_DRIVER, result,
                                  "the CUDA driver %s could not start; see whether nvidia-smi "
                                  "works, and what the kernel's log says of NVRM",
                                  file);
        case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
            return fail_in_driver(EVT_ERROR_DRIVER, result,
                                  "%s is CUDA's forward compatibility library, which this GPU does "
                                  "not support; take its folder out of the library path",
                                  file);
        case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
            return fail_in_driver(EVT_ERROR_DRIVER, result,
                                  "the CUDA driver %s does not match the kernel's NVIDIA module; "
                                  "reboot after a driver update, or install matching versions",
                                  file);
        default:
            return check(result, call);
    }
}

Status check_version(void* library, evt_backend_info& found) {
    const auto get_version =
        reinterpret_cast<DriverGetVersion>(dlsym(library, "cuDriverGetVersion"));
    if (get_version == nullptr) {
        return fail(EVT_ERROR_NO_DRIVER,
                    "%s is not a CUDA driver (it has no cuDriverGetVersion); install NVIDIA's "
                    "driver, or name its file in GPUEVENT_CUDA_LIBRARY",
                    found.library);
    }
    int version = 0;
    EVT_TRY(check_start(get_version(&version), "cuDriverGetVersion", found.library));
    found.driver_version = version;
    if (version >= kOldestDriver) return EVT_OK;
    return fail(EVT_ERROR_DRIVER_TOO_OLD,
                "the driver %s is for CUDA %d.%d, and 12.0 is the oldest that works; upgrade to "
                "NVIDIA driver 525 or later",
                found.library, version / 1000, version % 1000 / 10);
}

Status fail_missing(const char* function, const char* file) {
    return fail(EVT_ERROR_DRIVER_TOO_OLD,
                "the CUDA driver %s lacks %s; upgrade to NVIDIA driver 525 or later", file,
                function);
}

template <class... Parameters>
CUresult absent(Parameters... /*unused*/) {
    return kErrorAbsent;
}

Status find_functions(void* library, const evt_backend_info& found) {
    const auto lookup = reinterpret_cast<GetProcAddress>(dlsym(library, "cuGetProcAddress_v2"));
    if (lookup == nullptr) return fail_missing("cuGetProcAddress_v2", found.library);
    CUresult result = CUDA_SUCCESS;
    // Leaves `function` alone if the driver has none.
    const auto find = [&]<class Function>(Function& function, const char* name, int version) {
        void* address = nullptr;
        int outcome = 0;
        if (version > found.driver_version) return false;
        result = lookup(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, &outcome);
        if (result != CUDA_SUCCESS || address == nullptr) return false;
        function = reinterpret_cast<Function>(address);
        return true;
    };
    const auto require = [&](auto& function, const char* name, int version) {
        if (find(function, name, version)) return EVT_OK;
        EVT_TRY(check_start(result, "cuGetProcAddress", found.library));
        return fail_missing(name, found.library);
    };
    // A passing shortage must not cost the process a feature for good.
    const auto want = [&](auto& function, const char* name, int version) {
        if (find(function, name, version) || result != CUDA_ERROR_OUT_OF_MEMORY) return EVT_OK;
        return fail_call(result, "cuGetProcAddress");
    };
#define EVT_CLEAR(name, version, parameters) driver.name = absent;
#define EVT_REQUIRE(name, version, parameters) EVT_TRY(require(driver.name, #name, version));
#define EVT_WANT(name, version, parameters) EVT_TRY(want(driver.name, #name, version));
    EVT_CUDA_OPTIONAL_FUNCTIONS(EVT_CLEAR)
    EVT_CUDA_ESSENTIAL_FUNCTIONS(EVT_REQUIRE)
    EVT_CUDA_OPTIONAL_FUNCTIONS(EVT_WANT)
#undef EVT_CLEAR
#undef EVT_REQUIRE
#undef EVT_WANT
    return want(driver.cuEventElapsedTime, "cuEventElapsedTime", kQuickElapsedVersion);
}

Status initialise(evt_backend_info& found) {
    const uint32_t before = initialising_epoch.exchange(fork_epoch());
    if (const CUresult result = driver.cuInit(0); result != CUDA_SUCCESS) {
        initialising_epoch.store(before);
        return check_start(result, "cuInit", found.library);
    }
    int count = 0;
    EVT_TRY(EVT_CUDA(cuDeviceGetCount, &count));
    if (count == 0) return check_start(CUDA_ERROR_NO_DEVICE, "cuDeviceGetCount", found.library);
    found.device_count = count;
    stop_workers_before_earlier_exit_handlers();
    return EVT_OK;
}

} // namespace

[[gnu::noinline]] Status detail::load_driver_slowly() {
    const Uncancellable uncancellable;
    DriverFile& state = loader.get();
    const Lock lock(state.mutex);
    if (ready_epoch.load() == fork_epoch()) return EVT_OK;
    evt_backend_info& found = state.found;
    found = {};

    const uint32_t initialised_in = initialising_epoch.load();
    if (initialised_in != 0 && initialised_in != fork_epoch()) {
        Dl_info file{};
        const bool known = dladdr(reinterpret_cast<void*>(driver.cuInit), &file) != 0;
        copy_text(found.library, known ? file.dli_fname : kDriverName);
        return fail_forked(0, found.library);
    }

    void* library = nullptr;
    EVT_TRY(open_library(library));
    EVT_TRY(check_version(library, found));
    EVT_TRY(find_functions(library, found));
    EVT_TRY(initialise(found));
    ready_epoch.store(fork_epoch());
    return EVT_OK;
}

int32_t driver_version() { return loader->found.driver_version; }

int32_t driver_device_count() { return loader->found.device_count; }

void describe_driver(evt_backend_info& info) { loader->describe(info); }

} // namespace gpuevent::cuda
