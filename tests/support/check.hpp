// Assertions on statuses, and skipping. Unlike Catch2's own, these also work on other threads and
// in a forked child; there a REQUIRE_ does not stop the case.
#pragma once

#include <gpuevent/gpuevent.h>

#include <string>
#include <string_view>

#define TEST_HERE(text) (::test::Where{text, __FILE__, __LINE__})

#define CHECK_STATUS(call, expected) ::test::check_status(call, expected, TEST_HERE(#call), false)
#define REQUIRE_STATUS(call, expected) ::test::check_status(call, expected, TEST_HERE(#call), true)
#define CHECK_OK(call) ::test::check_status(call, EVT_OK, TEST_HERE(#call), false)
#define REQUIRE_OK(call) ::test::check_status(call, EVT_OK, TEST_HERE(#call), true)

// This thread's last error contains the text.
#define CHECK_ERROR_MENTIONS(text) ::test::check_error_mentions(text, TEST_HERE(#text))

// CHECK, for any thread.
#define EXPECT(condition) ::test::report(condition, "", TEST_HERE(#condition), false)

namespace test {

struct Where {
    const char* expression;
    const char* file;
    int line;
};

bool report(bool passed, const std::string& detail, const Where& where, bool fatal);
bool check_status(evt_status got, evt_status expected, const Where& where, bool fatal);
bool check_error_mentions(std::string_view text, const Where& where);

// Ends the case, which is printed and counted as skipped.
[[noreturn]] void skip(const std::string& reason);

namespace detail {
std::string take_skip_reason();
std::string take_deferred_failures();
void defer_all_failures();
} // namespace detail

} // namespace test
