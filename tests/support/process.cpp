#include "support/process.hpp"

#include <dirent.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <stdexcept>

#include "support/check.hpp"

namespace test {
namespace {

// Catch2 reads its argument as a pattern.
std::string as_pattern(const std::string& name) {
    std::string pattern;
    for (const char c : name) {
        if (std::string_view("\\,[]~\"").find(c) != std::string_view::npos) pattern += '\\';
        pattern += c;
    }
    return pattern;
}

std::vector<std::string> changed_environment(const Environment& changes) {
    std::vector<std::string> entries;
    for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
    for (const std::string& change : changes) {
        const std::string prefix = change.substr(0, change.find('=')) + "=";
        std::erase_if(entries, [&](const std::string& entry) { return entry.starts_with(prefix); });
        if (change.starts_with(prefix)) entries.push_back(change);
    }
    entries.emplace_back("GPUEVENT_TEST_CHILD=1");
    return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (std::string& text : strings) pointers.push_back(text.data());
    pointers.push_back(nullptr);
    return pointers;
}

std::string own_path() {
    std::array<char, 4096> path{};
    if (readlink("/proc/self/exe", path.data(), path.size() - 1) < 0) return "/proc/self/exe";
    return path.data();
}

std::vector<int> numbered_entries(const char* path) {
    std::vector<int> numbers;
    DIR* folder = opendir(path);
    if (folder == nullptr) throw std::runtime_error(std::string("cannot list ") + path);
    while (const dirent* entry = readdir(folder)) {
        if (entry->d_name[0] != '.') numbers.push_back(std::stoi(entry->d_name));
    }
    closedir(folder);
    return numbers;
}

bool is_running(pid_t thread) {
    std::string stat;
    std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), stat);
    return stat.find(") R ") != std::string::npos;
}

// AddressSanitizer does not take its allocator's locks around a fork, so a child hangs if another
// thread was inside it, as one that is starting often is.
pid_t fork_safely() {
    if (!under_asan || thread_ids().size() == 1) return fork();
    const int64_t deadline = now_ns() + (2 * second);
    for (int quiet_looks = 0; quiet_looks < 3 && now_ns() < deadline;) {
        sleep_ns(ms);
        const std::vector<pid_t> threads = thread_ids();
        const auto is_busy = [](pid_t thread) { return thread != gettid() && is_running(thread); };
        quiet_looks = std::any_of(threads.begin(), threads.end(), is_busy) ? 0 : quiet_looks + 1;
    }
    return fork();
}

} // namespace

std::string describe(const Outcome& outcome) {
    std::string ending = "exited with " + std::to_string(outcome.exit_code);
    if (outcome.signal != 0) ending = "died of signal " + std::to_string(outcome.signal);
    if (outcome.timed_out) ending = "ran out of time";
    return "the child " + ending + " after printing:\n" + outcome.output;
}

const char* emulator() { return std::getenv("MESON_EXE_WRAPPER"); }

Child::Child(const std::string& case_name, const Environment& environment)
    : output_(memfd_create("child output", MFD_CLOEXEC)) {
    std::vector<std::string> arguments{own_path(), as_pattern(case_name)};
    if (emulator() != nullptr) arguments.insert(arguments.begin(), emulator());
    std::vector<std::string> variables = changed_environment(environment);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output_, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output_, STDERR_FILENO);
    const int error = posix_spawn(&pid_, arguments[0].c_str(), &actions, nullptr,
                                  pointers_to(arguments).data(), pointers_to(variables).data());
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw std::runtime_error("posix_spawn gave " + std::to_string(error));
}

Child::Child(const std::function<void()>& body)
    : output_(memfd_create("child output", MFD_CLOEXEC)), pid_(fork_safely()) {
    if (pid_ < 0) throw std::runtime_error("cannot fork");
    if (pid_ > 0) return;
    dup2(output_, STDOUT_FILENO);
    dup2(output_, STDERR_FILENO);
    // Catch2's handlers would report a crash as if it were the parent's.
    for (const int signal : {SIGSEGV, SIGABRT, SIGILL, SIGFPE}) std::signal(signal, SIG_DFL);
    detail::defer_all_failures();
    try {
        body();
    } catch (...) {
        report(false, "it threw", TEST_HERE("body()"), false);
    }
    const std::string failures = detail::take_deferred_failures();
    dprintf(STDERR_FILENO, "%s", failures.c_str());
    _exit(failures.empty() ? 0 : 1);
}

Child::~Child() {
    if (pid_ > 0) {
        kill(pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
    }
    close(output_);
}

std::string Child::output_so_far() const {
    std::string text;
    std::array<char, 4096> piece{};
    for (;;) {
        const ssize_t size =
            pread(output_, piece.data(), piece.size(), static_cast<off_t>(text.size()));
        if (size <= 0) return text;
        text.append(piece.data(), static_cast<size_t>(size));
    }
}

Outcome Child::wait(int64_t limit_ns) {
    if (pid_ <= 0) throw std::logic_error("the child was already waited for");
    Outcome outcome;
    const int64_t began = now_ns();
    int status = 0;
    while (waitpid(pid_, &status, WNOHANG) == 0) {
        if (!outcome.timed_out && now_ns() - began > limit_ns) {
            outcome.timed_out = true;
            kill(pid_, SIGKILL);
        }
        sleep_ns(1 * ms);
    }
    pid_ = -1;
    if (WIFEXITED(status)) outcome.exit_code = WEXITSTATUS(status);
    if (WIFSIGNALED(status)) outcome.signal = WTERMSIG(status);
    outcome.output = output_so_far();
    return outcome;
}

bool is_child() { return std::getenv("GPUEVENT_TEST_CHILD") != nullptr; }

void check_case_passes(const std::string& case_name, const Environment& environment,
                       int64_t limit_ns) {
    constexpr int skipped = 77;
    const Outcome outcome = Child(case_name, environment).wait(limit_ns);
    const size_t note = outcome.output.find("SKIPPED (");
    if (outcome.exit_code == skipped && note != std::string::npos) {
        const size_t reason = outcome.output.find('(', note) + 1;
        skip(outcome.output.substr(reason, outcome.output.find("): ", reason) - reason));
    }
    report(outcome.exit_code == 0, describe(outcome), TEST_HERE("a fresh process passes"), false);
}

bool in_fresh_process(const Environment& environment, int64_t limit_ns) {
    if (is_child()) return true;
    check_case_passes(detail::current_case(), environment, limit_ns);
    return false;
}

void check_in_fork(const std::function<void()>& body) {
    const Outcome outcome = Child(body).wait(patience);
    report(outcome.exit_code == 0, describe(outcome), TEST_HERE("a fork passes"), false);
}

std::vector<pid_t> thread_ids() { return numbered_entries("/proc/self/task"); }

size_t open_descriptors() { return numbered_entries("/proc/self/fd").size(); }

std::string& detail::current_case() {
    static std::string name;
    return name;
}

} // namespace test
