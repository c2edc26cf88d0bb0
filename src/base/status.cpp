#include "base/status.hpp"

#include <cstdarg>
#include <cstdio>
#include <cstring>

namespace gpuevent {
namespace {

constexpr size_t kReasonSize = 1024;

struct Failures {
    int32_t noted_driver_error;
    int32_t last_driver_error;
    char noted[kReasonSize];
    char last[kReasonSize + 64];
};

constinit thread_local Failures failures{};

[[gnu::format(printf, 2, 0)]] void note(int32_t driver_error, const char* format, va_list values) {
    failures.noted_driver_error = driver_error;
    (void)std::vsnprintf(failures.noted, sizeof failures.noted, format, values);
}

// strerror_r returns the text in glibc, and in musl an int with the text in the buffer.
[[maybe_unused]] const char* text_from(const char* result, const char* /*room*/) { return result; }
[[maybe_unused]] const char* text_from(int result, const char* room) {
    return result == 0 ? room : "unknown error";
}

} // namespace

[[gnu::noinline]] Status fail(Status status, const char* format, ...) {
    va_list values;
    va_start(values, format);
    note(0, format, values);
    va_end(values);
    return status;
}

[[gnu::noinline]] Status fail_in_driver(Status status, int32_t driver_error, const char* format,
                                        ...) {
    va_list values;
    va_start(values, format);
    note(driver_error, format, values);
    va_end(values);
    return status;
}

[[gnu::noinline]] Status fail_out_of_memory() {
    return fail(EVT_ERROR_OUT_OF_MEMORY, "the process is out of memory; free some and try again");
}

[[gnu::noinline]] Status fail_in_system(Status status, const char* action, int error_number) {
    char text[128];
    return fail(status, "%s: %s", action, system_error_text(error_number, text));
}

const char* system_error_text(int error_number, std::span<char> room) {
    return text_from(strerror_r(error_number, room.data(), room.size()), room.data());
}

const char* noted_reason() { return failures.noted; }

int32_t noted_driver_error() { return failures.noted_driver_error; }

[[gnu::noinline]] Status publish_failure(const char* function, Status status) {
    failures.last_driver_error = failures.noted_driver_error;
    (void)std::snprintf(failures.last, sizeof failures.last, "%s: %s", function, failures.noted);
    return status;
}

const char* last_error() { return failures.last; }

int32_t last_driver_error() { return failures.last_driver_error; }

const char* status_name(Status status) {
#define EVT_NAME(constant) \
    case constant:         \
        return #constant;
    switch (status) {
        EVT_NAME(EVT_OK)
        EVT_NAME(EVT_ERROR_INVALID_ARGUMENT)
        EVT_NAME(EVT_ERROR_INVALID_HANDLE)
        EVT_NAME(EVT_ERROR_OUT_OF_MEMORY)
        EVT_NAME(EVT_ERROR_LIMIT)
        EVT_NAME(EVT_ERROR_UNSUPPORTED)
        EVT_NAME(EVT_ERROR_NO_DRIVER)
        EVT_NAME(EVT_ERROR_STUB_DRIVER)
        EVT_NAME(EVT_ERROR_DRIVER_TOO_OLD)
        EVT_NAME(EVT_ERROR_NO_DEVICE)
        EVT_NAME(EVT_ERROR_DISABLED)
        EVT_NAME(EVT_ERROR_FORKED)
        EVT_NAME(EVT_ERROR_SHUT_DOWN)
        EVT_NAME(EVT_ERROR_CONTEXT_LOST)
        EVT_NAME(EVT_ERROR_CONTEXT_MISMATCH)
        EVT_NAME(EVT_ERROR_DEVICE_FAULT)
        EVT_NAME(EVT_ERROR_NOT_RECORDED)
        EVT_NAME(EVT_ERROR_NOT_READY)
        EVT_NAME(EVT_ERROR_TIMING_DISABLED)
        EVT_NAME(EVT_ERROR_CAPTURED)
        EVT_NAME(EVT_ERROR_TIMEOUT)
        EVT_NAME(EVT_ERROR_CANCELLED)
        EVT_NAME(EVT_ERROR_IO)
        EVT_NAME(EVT_ERROR_DRIVER)
        default:
            return "EVT_ERROR_UNKNOWN";
    }
#undef EVT_NAME
}

} // namespace gpuevent
