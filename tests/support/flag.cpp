#include "support/flag.hpp"

#include <cstdlib>
#include <map>

namespace test {
namespace {

std::map<std::string, std::string>& variable_by_prefix() {
    static std::map<std::string, std::string> variables;
    return variables;
}

} // namespace

Flag::Flag(const std::string& name, int64_t fallback)
    : variable_("GPUEVENT_TEST_FLAG_" + name), fallback_(fallback) {
    variable_by_prefix()["--" + name + "="] = variable_;
}

int64_t Flag::value() const {
    const char* text = std::getenv(variable_.c_str());
    return text != nullptr ? std::stoll(text) : fallback_;
}

bool Flag::take(const std::string& argument) {
    const size_t digits = argument.find_last_not_of("0123456789") + 1;
    const auto found = variable_by_prefix().find(argument.substr(0, digits));
    if (found == variable_by_prefix().end() || digits == argument.size()) return false;
    setenv(found->second.c_str(), argument.c_str() + digits, 1);
    return true;
}

} // namespace test
