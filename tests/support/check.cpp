#include "support/check.hpp"

#include <unistd.h>

#include <mutex>
#include <utility>

#include "support/catch.hpp"

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/internal/catch_test_failure_exception.hpp>
#endif

namespace test {
namespace {

struct Notes {
    std::mutex mutex;
    std::string failures;
    std::string skip_reason;
    bool defer_all = false;
};

Notes& notes() {
    static Notes instance;
    return instance;
}

bool catch_is_usable() {
    static thread_local const bool is_main_thread = gettid() == getpid();
    return is_main_thread && !notes().defer_all;
}

} // namespace

bool report(bool passed, const std::string& detail, const Where& where, bool fatal) {
    if (catch_is_usable()) {
        Catch::AssertionHandler handler(
            fatal ? "REQUIRE" : "CHECK",
            Catch::SourceLineInfo(where.file, static_cast<size_t>(where.line)), where.expression,
            fatal ? Catch::ResultDisposition::Normal : Catch::ResultDisposition::ContinueOnFailure);
        handler.handleMessage(passed ? Catch::ResultWas::Ok : Catch::ResultWas::ExplicitFailure,
                              std::string(detail));
        handler.complete();
    } else if (!passed) {
        constexpr size_t enough_to_read = 8192;
        const std::scoped_lock lock(notes().mutex);
        if (notes().failures.size() < enough_to_read) {
            notes().failures += std::string(where.file) + ":" + std::to_string(where.line) +
                                ": FAILED: " + where.expression + " " + detail + "\n";
        }
    }
    return passed;
}

bool check_status(evt_status got, evt_status expected, const Where& where, bool fatal) {
    if (got == expected) return report(true, "", where, fatal);
    std::string detail =
        std::string("gave ") + evt_status_name(got) + ", not " + evt_status_name(expected);
    if (got != EVT_OK) {
        detail += std::string(": ") + evt_last_error() + " (driver error " +
                  std::to_string(evt_last_driver_error()) + ")";
    }
    return report(false, detail, where, fatal);
}

bool check_error_mentions(std::string_view text, const Where& where) {
    const std::string message = evt_last_error();
    return report(message.find(text) != std::string::npos,
                  "looked for \"" + std::string(text) + "\" in the last error: " + message, where,
                  false);
}

void skip(const std::string& reason) {
    notes().skip_reason = reason;
    // Version 2 has no SKIP. Both versions take this exception as "already reported".
    throw Catch::TestFailureException{};
}

std::string detail::take_skip_reason() { return std::exchange(notes().skip_reason, {}); }

std::string detail::take_deferred_failures() {
    const std::scoped_lock lock(notes().mutex);
    return std::exchange(notes().failures, {});
}

void detail::defer_all_failures() { notes().defer_all = true; }

} // namespace test
