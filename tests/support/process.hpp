// Running test code in another process.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "support/target.hpp"

namespace test {

// Changes to this process's environment: "NAME=value" sets, "NAME" unsets.
using Environment = std::vector<std::string>;

struct Outcome {
    int exit_code = -1; // -1 if a signal ended it
    int signal = 0;
    bool timed_out = false;
    std::string output; // stdout and stderr
};

std::string describe(const Outcome& outcome);

// In a cross build, the emulator that this process runs under, as Meson names it. Else null.
const char* emulator();

// One case of this executable, hidden ("[.]") or not, in a fresh process in which nothing has
// called the library yet. It inherits descriptors that are not close-on-exec.
class Child {
public:
    explicit Child(const std::string& case_name, const Environment& environment = {});
    // A fork that runs `body` and then _exit, with 1 if a check.hpp assertion failed.
    explicit Child(const std::function<void()>& body);
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child(); // kills it

    [[nodiscard]] pid_t pid() const { return pid_; }
    [[nodiscard]] std::string output_so_far() const;

    // Kills it at the limit.
    Outcome wait(int64_t limit_ns = 3 * patience);

private:
    int output_;
    pid_t pid_ = -1;
};

// Whether a Child started this process.
bool is_child();

// Runs the named case in a Child, and passes, fails or skips as it does.
void check_case_passes(const std::string& case_name, const Environment& environment = {},
                       int64_t limit_ns = 3 * patience);

// As a case's first line, moves the rest of it to a fresh process:
//     if (!in_fresh_process({"GPUEVENT_BACKEND=host"})) return;
bool in_fresh_process(const Environment& environment = {}, int64_t limit_ns = 3 * patience);

// Runs `body` in a fork, where only the assertions of check.hpp count.
void check_in_fork(const std::function<void()>& body);

// Of this process.
std::vector<pid_t> thread_ids();
size_t open_descriptors();

namespace detail {
std::string& current_case();
} // namespace detail

} // namespace test
