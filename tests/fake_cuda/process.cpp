// Loading, initialisation, fork, exit, and the controls.
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "driver.hpp"
#include "fake_cuda.h"

namespace fake_cuda {
namespace {

constexpr int physical_devices = 2;
constexpr auto function_count = static_cast<std::size_t>(FunctionId::count);

struct Export {
    const char* symbol;
    const char* name;
    int since;
    void* address;
};

#define EXPORT(symbol, name, since, parameters) \
    {#symbol, #name, since, reinterpret_cast<void*>(&(symbol))},
const Export exports[] = {FAKE_CUDA_FUNCTIONS(EXPORT)};
#undef EXPORT

double setting(const char* variable, double fallback) {
    const char* text = std::getenv(variable); // NOLINT(concurrency-mt-unsafe): as the driver does
    return text != nullptr && *text != '\0' ? std::strtod(text, nullptr) : fallback;
}

const int version = static_cast<int>(setting("FAKE_CUDA_VERSION", 13000));

enum class Phase : std::uint8_t { loaded, initialised, forked, exited };

// Atomics, because the child of a fork may find the lock taken for ever.
std::atomic<Phase> phase{Phase::loaded};
std::atomic<bool> is_stub{setting("FAKE_CUDA_STUB", 0) != 0};
std::atomic<const char*> hidden_name;
std::array<std::atomic<std::int64_t>, function_count> call_counts;
std::atomic<const char*> failing_name;
std::atomic<std::int64_t> calls_until_failure;
std::atomic<const char*> held_up_name;
std::atomic<std::int64_t> hold_up_ms;
std::atomic<CUresult> failure;
std::atomic<const char*> failed_symbol;

// GCC's LeakSanitizer can crash on the dynamic thread-local storage of a loaded library.
[[gnu::tls_model("initial-exec")]] thread_local const char* running_symbol = "";
pthread_key_t thread_key;

bool has_name(const Export& function, const char* name) {
    return name == nullptr || std::strcmp(function.name, name) == 0;
}

// A copy of the name that outlives the caller's.
const char* lasting_name(const char* name) {
    if (name == nullptr) return nullptr;
    for (const Export& function : exports) {
        if (has_name(function, name)) return function.name;
    }
    crash("a control names a function that the test driver lacks");
}

// The list ends at its first entry that names no device.
std::size_t visible_devices() {
    const char* list = std::getenv("CUDA_VISIBLE_DEVICES"); // NOLINT(concurrency-mt-unsafe)
    if (list == nullptr) return physical_devices;
    std::size_t count = 0;
    while (count < physical_devices) {
        char* end = nullptr;
        const long index = std::strtol(list, &end, 10);
        if (end == list || index < 0 || index >= physical_devices) break;
        ++count;
        if (*end != ',') break;
        list = end + 1;
    }
    return count;
}

void forget_thread(void* thread) {
    if (is_forked_child()) return;
    const std::lock_guard lock(driver().mutex);
    delete static_cast<Thread*>(thread);
}

void shut_down() {
    if (is_forked_child()) return;
    const std::lock_guard lock(driver().mutex);
    advance();
    remove_shared_files();
    phase = Phase::exited;
}

template <class Objects>
std::int64_t count_live(const Objects& table) {
    std::int64_t count = 0;
    for (const auto& entry : table.objects) count += entry.second->context->destroyed ? 0 : 1;
    return count;
}

} // namespace

// Never destroyed: exit handlers and other threads may still call.
Driver& driver() {
    static auto* const instance = new Driver;
    return *instance;
}

void crash(const char* why) {
    (void)std::fprintf(stderr, "test driver: %s: %s\n", running_symbol, why);
    std::abort();
}

int driver_version() { return version; }

bool is_forked_child() { return phase == Phase::forked; }

Thread& this_thread() {
    auto* thread = static_cast<Thread*>(pthread_getspecific(thread_key));
    if (thread == nullptr) {
        thread = new Thread;
        pthread_setspecific(thread_key, thread);
    }
    return *thread;
}

std::uintptr_t fresh_address() {
    constexpr std::uintptr_t unmapped = 0x6f00'0000'0000;
    return unmapped + (driver().next_id++ * 64);
}

CUresult injected_failure(FunctionId function) {
    const Export& called = exports[static_cast<std::size_t>(function)];
    if (calls_until_failure <= 0 || !has_name(called, failing_name)) return CUDA_SUCCESS;
    if (calls_until_failure-- != 1) return CUDA_SUCCESS;
    failed_symbol = called.symbol;
    return failure;
}

Call::Call(FunctionId function, Needs needs) {
    const auto index = static_cast<std::size_t>(function);
    running_symbol = exports[index].symbol;
    call_counts[index].fetch_add(1, std::memory_order_relaxed);
    if (exports[index].since > version && function != FunctionId::cuGetProcAddress_v2) {
        crash("a driver of this version has no such function");
    }
    if (hold_up_ms > 0 && has_name(exports[index], held_up_name)) {
        for (std::int64_t left = hold_up_ms.exchange(0); left > 0; --left) usleep(1000);
    }

    if (is_stub) {
        result_ = CUDA_ERROR_STUB_LIBRARY;
    } else if (phase == Phase::exited) {
        result_ = CUDA_ERROR_DEINITIALIZED;
    } else if (needs != Needs::nothing && phase != Phase::initialised) {
        result_ = CUDA_ERROR_NOT_INITIALIZED;
    } else if (needs != Needs::init_and_cannot_fail) {
        result_ = injected_failure(function);
    }
    if (result_ != CUDA_SUCCESS || needs == Needs::nothing) return;

    driver().mutex.lock();
    locked_ = true;
    advance();
}

Call::~Call() {
    if (locked_) driver().mutex.unlock();
}

CUresult cuInit(unsigned flags) {
    ENTER_AS(cuInit, Call::Needs::nothing);
    if (is_forked_child()) return CUDA_ERROR_NOT_INITIALIZED;
    if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
    if (phase == Phase::initialised) return CUDA_SUCCESS;

    const std::lock_guard lock(driver().mutex);
    if (phase != Phase::loaded) return CUDA_SUCCESS;
    driver().devices.resize(visible_devices());
    if (driver().devices.empty()) return CUDA_ERROR_NO_DEVICE;
    driver().launch_blocking = setting("CUDA_LAUNCH_BLOCKING", 0) != 0;
    driver().launch_cost = static_cast<Nanoseconds>(setting("FAKE_CUDA_LAUNCH_NS", 0));
    driver().resume_cost = static_cast<Nanoseconds>(setting("FAKE_CUDA_RESUME_NS", 0));
    driver().tick = static_cast<Nanoseconds>(setting("FAKE_CUDA_TICK_NS", 32));
    set_drift(setting("FAKE_CUDA_DRIFT_PPM", 20));
    if (pthread_key_create(&thread_key, forget_thread) != 0 || std::atexit(shut_down) != 0 ||
        pthread_atfork(nullptr, nullptr, [] { phase = Phase::forked; }) != 0) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    phase = Phase::initialised;
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* result) {
    ENTER_AS(cuDriverGetVersion, Call::Needs::nothing);
    if (result == nullptr) return CUDA_ERROR_INVALID_VALUE;
    *result = version;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress_v2(const char* name, void** address, int wanted, std::uint64_t flags,
                             int* status) {
    ENTER_AS(cuGetProcAddress_v2, Call::Needs::nothing);
    if (name == nullptr || address == nullptr || wanted > version) return CUDA_ERROR_INVALID_VALUE;
    if (flags > 1) {
        if (std::strcmp(name, "cuLaunchKernel") != 0)
            crash("no other per-thread variant is modelled");
        *address = reinterpret_cast<void*>(cuLaunchKernel_ptsz);
        return CUDA_SUCCESS;
    }
    *address = nullptr;
    int found = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    for (const Export& function : exports) {
        const char* hidden = hidden_name;
        if (!has_name(function, name) || function.since > version) continue;
        if (hidden != nullptr && has_name(function, hidden)) continue;
        if (function.since <= wanted) *address = function.address;
        found = *address != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS
                                    : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    }
    if (status != nullptr) *status = found;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
    if (name == nullptr) return CUDA_ERROR_INVALID_VALUE;
    *name = nullptr;
    if (is_stub) return CUDA_ERROR_STUB_LIBRARY;
    if (phase == Phase::exited) return CUDA_ERROR_DEINITIALIZED;
#define MATCH(constant, value) \
    if (error == (value)) *name = #constant;
    FAKE_CUDA_RESULTS(MATCH)
#undef MATCH
    return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

} // namespace fake_cuda

using namespace fake_cuda;

int64_t fake_cuda_live(int32_t kind) {
    if (is_forked_child()) return 0;
    Driver& all = driver();
    const std::lock_guard lock(all.mutex);
    switch (kind) {
        case FAKE_CUDA_CONTEXTS: {
            int64_t count = 0;
            for (const auto& entry : all.contexts.objects) count += entry.second->destroyed ? 0 : 1;
            return count;
        }
        case FAKE_CUDA_STREAMS:
            return count_live(all.streams);
        case FAKE_CUDA_EVENTS:
            return count_live(all.events);
        case FAKE_CUDA_MODULES:
            return count_live(all.modules);
        case FAKE_CUDA_GRAPHS:
            return static_cast<int64_t>(all.graphs.objects.size() + all.executables.objects.size());
        case FAKE_CUDA_MEMORY:
            return static_cast<int64_t>(all.memory.size());
        default:
            crash("fake_cuda_live was given an unknown kind");
    }
}

void fake_cuda_visit_streams_and_events(void (*visit)(uintptr_t, void*), void* argument) {
    if (is_forked_child()) return;
    const std::lock_guard lock(driver().mutex);
    const auto visit_all = [&](const auto& table) {
        for (const auto& [handle, object] : table.objects) {
            if (!object->context->destroyed) visit(reinterpret_cast<uintptr_t>(handle), argument);
        }
    };
    visit_all(driver().streams);
    visit_all(driver().events);
}

int64_t fake_cuda_calls(const char* name) {
    name = lasting_name(name);
    int64_t total = 0;
    for (std::size_t i = 0; i < function_count; ++i) {
        if (has_name(exports[i], name)) total += call_counts[i];
    }
    return total;
}

void fake_cuda_fail_call(const char* name, int64_t nth, int32_t error) {
    calls_until_failure = 0;
    failed_symbol = nullptr;
    failing_name = lasting_name(name);
    failure = error;
    calls_until_failure = nth;
}

void fake_cuda_hold_up_call(const char* name, int64_t ms) {
    held_up_name = lasting_name(name);
    hold_up_ms = ms;
}

const char* fake_cuda_failed_call() { return failed_symbol; }
void fake_cuda_hide(const char* name) { hidden_name = lasting_name(name); }
void fake_cuda_set_stub(int32_t on) { is_stub = on != 0; }

void fake_cuda_set_drift(double ppm) {
    if (phase != Phase::initialised) crash("set the drift after cuInit, or FAKE_CUDA_DRIFT_PPM");
    const std::lock_guard lock(driver().mutex);
    set_drift(ppm);
}

void fake_cuda_set_sm_clock(double mhz) {
    const std::lock_guard lock(driver().mutex);
    driver().sm_clock_khz = static_cast<std::uint32_t>(mhz * 1000);
}
