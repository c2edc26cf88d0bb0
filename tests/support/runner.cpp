// Catch2 v2's implementation is compiled here. That is slow, so keep this file apart and small.
#include "support/runner.hpp"

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_session.hpp>
#include <catch2/catch_test_case_info.hpp>
#include <catch2/interfaces/catch_interfaces_registry_hub.hpp>
#include <catch2/interfaces/catch_interfaces_testcase.hpp>
#define TEST_IS_HIDDEN(test_case) (test_case).getTestCaseInfo().isHidden()
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#define TEST_IS_HIDDEN(test_case) (test_case).isHidden()
#endif

namespace test::detail {

int run_catch(int argc, char** argv) { return Catch::Session().run(argc, argv); }

int visible_cases() {
    int count = 0;
    for (const auto& test_case : Catch::getRegistryHub().getTestCaseRegistry().getAllTests()) {
        if (!TEST_IS_HIDDEN(test_case)) ++count;
    }
    return count;
}

} // namespace test::detail
