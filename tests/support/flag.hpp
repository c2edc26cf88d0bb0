#pragma once

#include <cstdint>
#include <string>

namespace test {

// A global one adds --NAME=NUMBER to the executable's command line. Child processes inherit it.
class Flag {
public:
    Flag(const std::string& name, int64_t fallback);
    [[nodiscard]] int64_t value() const;

    // Whether the argument was some flag's.
    static bool take(const std::string& argument);

private:
    std::string variable_;
    int64_t fallback_;
};

} // namespace test
