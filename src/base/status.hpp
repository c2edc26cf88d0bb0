#pragma once

#include <gpuevent/gpuevent.h>

#include <cstdint>
#include <span>

// Marks a function that never returns EVT_OK. The static analyzer cannot see that, and would follow
// each failure as if it were a success.
#ifdef __clang_analyzer__
#define EVT_FAILS __attribute__((analyzer_noreturn))
#else
#define EVT_FAILS [[gnu::cold]]
#endif

namespace gpuevent {

using Status = evt_status;

// Answers that pass between the layers and never reach a caller.
inline constexpr Status kPending = -1;   // the device has not got that far yet
inline constexpr Status kCapturing = -2; // nothing was done, as the stream is being captured

// Notes why something failed and returns `status`. The note becomes the thread's last error only
// if the failure reaches an entry point, so a failure that we recover from leaves no trace.
[[gnu::format(printf, 2, 3)]] EVT_FAILS Status fail(Status status, const char* format, ...);
[[gnu::format(printf, 3, 4)]] EVT_FAILS Status fail_in_driver(Status status, int32_t driver_error,
                                                              const char* format, ...);
EVT_FAILS Status fail_out_of_memory();
EVT_FAILS Status fail_in_system(Status status, const char* action, int error_number);

// What strerror says. The text may or may not be in `room`.
const char* system_error_text(int error_number, std::span<char> room);

const char* noted_reason();
int32_t noted_driver_error();
[[gnu::cold]] Status publish_failure(const char* function, Status status);

const char* last_error();
int32_t last_driver_error();
const char* status_name(Status status);

} // namespace gpuevent

#define EVT_TRY(expression)                                                                \
    do {                                                                                   \
        if (const ::gpuevent::Status tried = (expression); tried != EVT_OK) [[unlikely]] { \
            return tried;                                                                  \
        }                                                                                  \
    } while (false)
