#include "cuda/driver.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace bench {
namespace {

// The versions that the library asks for, so that both sides run the same driver code.
constexpr int usual_version = 12000;
constexpr int quick_elapsed_version = 12080;

template <typename... Arguments>
void look_up(void* library, const char* name, CUresult (*&function)(Arguments...),
             int api_version = usual_version) {
    const auto get_address =
        reinterpret_cast<decltype(&cuGetProcAddress)>(find_symbol(library, "cuGetProcAddress_v2"));
    void* address = nullptr;
    CUdriverProcAddressQueryResult found{};
    const CUresult result =
        get_address(name, &address, api_version, CU_GET_PROC_ADDRESS_DEFAULT, &found);
    if (result == CUDA_SUCCESS && address != nullptr) {
        function = reinterpret_cast<CUresult (*)(Arguments...)>(address);
    } else {
        function = [](Arguments...) { return CUDA_ERROR_NOT_FOUND; };
    }
}

} // namespace

Driver raw;

void load_driver() {
    const char* file = std::getenv("GPUEVENT_CUDA_LIBRARY");
    void* library = open_library(file != nullptr && *file != '\0' ? file : "libcuda.so.1");
#define BENCH_LOOK_UP(name) look_up(library, #name, raw.name);
    BENCH_DRIVER_FUNCTIONS(BENCH_LOOK_UP)
#undef BENCH_LOOK_UP
    check(raw.cuInit(0));
    int version = 0;
    check(raw.cuDriverGetVersion(&version));
    if (version >= quick_elapsed_version) {
        look_up(library, "cuEventElapsedTime", raw.cuEventElapsedTime, quick_elapsed_version);
    }
}

void fail_with_result(CUresult result, const char* file, int line) {
    const char* name = nullptr;
    raw.cuGetErrorName(result, &name);
    throw std::runtime_error((name != nullptr ? name : "CUDA error " + std::to_string(result)) +
                             " at " + file + ':' + std::to_string(line));
}

void* open_library(const char* file) {
    void* library = dlopen(file, RTLD_NOW);
    if (library == nullptr) throw std::runtime_error(dlerror());
    return library;
}

void* find_symbol(void* library, const char* name) {
    void* symbol = dlsym(library, name);
    if (symbol == nullptr) throw std::runtime_error(std::string("no symbol ") + name);
    return symbol;
}

} // namespace bench
