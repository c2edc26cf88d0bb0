// What the tests of gpuevent.hpp share.
#pragma once

#include <gpuevent/gpuevent.hpp>

#include <chrono>
#include <type_traits>

#include "support/test.hpp"

// The expression throws a gpuevent::Error with the status.
#define CHECK_THROWS_STATUS(expression, expected) \
    CHECK_STATUS(::cpp_test::status_thrown_by([&] { (void)(expression); }), expected)

namespace cpp_test {

constexpr std::chrono::nanoseconds patience(test::patience);

struct OnDevice : test::KeepsThread {
    gpuevent::Context context{gpuevent::Backend{test::backend()}};
    gpuevent::Stream stream{context, gpuevent::StreamFlags::non_blocking};
};

template <class Call>
evt_status status_thrown_by(const Call& call) {
    try {
        call();
        return EVT_OK;
    } catch (const gpuevent::Error& error) {
        return error.status();
    }
}

template <class T>
constexpr bool is_move_only =
    std::is_nothrow_move_constructible_v<T> && std::is_nothrow_move_assignable_v<T> &&
    !std::is_copy_constructible_v<T> && !std::is_copy_assignable_v<T>;

} // namespace cpp_test
