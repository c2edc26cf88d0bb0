#pragma once

#include <climits>
#include <csignal>
#include <string_view>

#include "base/memory.hpp"
#include "base/status.hpp"

namespace gpuevent {

// A file that appears whole or not at all: it is written beside its place and renamed into it.
// A pipe or a device is written directly.
class OutputFile : Immovable {
public:
    OutputFile();
    ~OutputFile();

    [[nodiscard]] Status open(const char* path);
    // A failure of these two shows at commit.
    void write(std::string_view text);
    [[gnu::format(printf, 2, 3)]] void print(const char* format, ...); // under 256 bytes
    [[nodiscard]] Status commit();

private:
    int open_beside_target();
    void flush();
    [[nodiscard]] Status fail_io(int error_number) const;

    const char* path_ = "";
    char target_[PATH_MAX] = {};
    char temporary_[PATH_MAX + 64] = {};
    int descriptor_ = -1;
    // Not stdio's: the child of another thread's fork would flush that into the file at its exit.
    char buffer_[8192] = {};
    size_t buffered_ = 0;
    int first_error_ = 0;
    int saved_cancel_state_ = 0;
    sigset_t saved_signals_{};
    sigset_t pending_before_{};
};

} // namespace gpuevent
