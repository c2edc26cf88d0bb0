// A group is a set of rows that is chosen by name and runs in a process of its own.
#pragma once

#include <string>

#include "harness/report.hpp"

namespace bench {

struct Options {
    int clock_wait_s = 180;
};

struct Group {
    const char* name;
    const char* summary;
    void (*run)(Report& report, const Options& options);
    // Answers one request of a Worker, in the worker's process.
    std::string (*serve)(const std::string& request) = nullptr;
    bool slow = false; // runs only when named
    int time_limit_s = 60;
};

// Define one at namespace scope to add a group. Groups are listed in link order.
class Registration {
public:
    explicit Registration(const Group& group) noexcept;
};

} // namespace bench
