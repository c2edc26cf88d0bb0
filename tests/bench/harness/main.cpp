// The command line: chooses groups, describes the machine and runs each group in a fresh process.
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <stdexcept>

#include "harness/group.hpp"
#include "harness/measure.hpp"
#include "harness/process.hpp"

namespace bench {
namespace {

std::vector<Group>& groups() {
    static std::vector<Group> all;
    return all;
}

const Group& group_named(const std::string& name) {
    for (const Group& group : groups()) {
        if (name == group.name) return group;
    }
    throw std::runtime_error("no group or option '" + name + "'; try --help");
}

void print_help() {
    std::cout << "Usage: gpuevent-bench [--clock-wait SECONDS] [GROUP...]\n\n"
                 "Measures gpuevent beside the raw driver. With no GROUP, runs all but the slow.\n"
                 "Exits with 1 if a target was missed, and 2 if something failed.\n\n";
    for (const Group& group : groups()) {
        std::cout << "  " << std::left << std::setw(14) << group.name << group.summary
                  << (group.slow ? " (slow)\n" : "\n");
    }
    std::cout << "\n  --clock-wait  how long the clock group sleeps; default "
              << Options{}.clock_wait_s << '\n';
}

std::string first_line_with(const char* path, const std::string& text) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
        if (line.find(text) != std::string::npos) return line;
    }
    return "";
}

std::string cpu_name() {
    const std::string line = first_line_with("/proc/cpuinfo", "model name");
    const size_t colon = line.find(": ");
    return colon == std::string::npos ? "unknown CPU" : line.substr(colon + 2);
}

// The first dotted number in the kernel module's banner.
std::string driver_release() {
    std::ifstream banner("/proc/driver/nvidia/version");
    for (std::string word; banner >> word;) {
        if (word.find('.') != std::string::npos && word[0] >= '0' && word[0] <= '9') return word;
    }
    return "unknown";
}

void print_machine() {
    evt_device_info device{};
    device.size = sizeof device;
    if (evt_device_describe(EVT_BACKEND_CUDA, 0, &device) == EVT_OK) {
        std::cout << device.name << ", driver " << driver_release() << " (CUDA "
                  << device.driver_version / 1000 << '.' << device.driver_version % 1000 / 10
                  << ')';
    } else {
        std::cout << "No CUDA device";
    }
    utsname system{};
    uname(&system);
    std::cout << "; " << cpu_name() << ", " << sysconf(_SC_NPROCESSORS_ONLN) << " CPUs; "
              << system.sysname << ' ' << system.release << '\n';
}

Outcome run_here(const Group& group, const Options& options) {
    alarm(group.time_limit_s + (group.slow ? options.clock_wait_s : 0));
    Report report;
    report.attempt(group.name, [&] { group.run(report, options); });
    return report.outcome();
}

Outcome run_apart(const Group& group, const Options& options) {
    std::cout << "\n### " << group.name << ": " << group.summary << '\n';
    const int status =
        run_self({"--clock-wait", std::to_string(options.clock_wait_s), "--here", group.name});
    if (WIFEXITED(status)) return static_cast<Outcome>(WEXITSTATUS(status));
    if (WTERMSIG(status) == SIGALRM) {
        std::cout << "\nFAILED: the group ran past its time limit\n";
    } else {
        std::cout << "\nFAILED: the group died of signal " << WTERMSIG(status) << '\n';
    }
    return Outcome::failed;
}

Outcome run_groups(const std::vector<Group>& chosen, const Options& options) {
    print_machine();
    Outcome worst = Outcome::ok;
    std::string summary;
    for (const Group& group : chosen) {
        const int64_t start = now_ns();
        const Outcome outcome = run_apart(group, options);
        const char* word = "FAILED";
        if (outcome == Outcome::ok) word = "ok";
        if (outcome == Outcome::missed) word = "MISS";
        if (outcome == Outcome::skipped) word = "skipped";
        if (outcome != Outcome::skipped) {
            worst = std::max(worst, std::min(outcome, Outcome::failed));
        }
        summary += std::string(summary.empty() ? "" : ", ") + group.name + ' ' + word + " (" +
                   quantity(per(now_ns() - start, second), "s") + ')';
    }
    std::cout << '\n' << summary << '\n';
    return worst;
}

int parse_seconds(const std::string& text) {
    int seconds = -1;
    const char* end = text.data() + text.size();
    const bool whole = std::from_chars(text.data(), end, seconds).ptr == end;
    require(whole && seconds >= 0 && seconds <= 1'000'000,
            "--clock-wait takes a whole number of seconds, 0 to 1000000");
    return seconds;
}

Outcome run(const std::vector<std::string>& arguments) {
    Options options;
    std::vector<Group> chosen;
    for (size_t index = 0; index < arguments.size(); ++index) {
        const std::string& argument = arguments[index];
        const std::string value = index + 1 < arguments.size() ? arguments[index + 1] : "";
        if (argument == "--help" || argument == "-h") {
            print_help();
            return Outcome::ok;
        }
        // The two forms in which this program starts itself.
        if (argument == "--here" || argument == "--serve") {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            if (argument == "--here") return run_here(group_named(value), options);
            serve_requests(group_named(value));
            return Outcome::ok;
        }
        if (argument == "--clock-wait") {
            options.clock_wait_s = parse_seconds(value);
            ++index;
        } else {
            chosen.push_back(group_named(argument));
        }
    }
    if (chosen.empty()) {
        chosen = groups();
        std::erase_if(chosen, [](const Group& group) { return group.slow; });
    }
    return run_groups(chosen, options);
}

} // namespace

Registration::Registration(const Group& group) noexcept { groups().push_back(group); }

} // namespace bench

int main(int argc, char** argv) {
    try {
        return static_cast<int>(bench::run({argv + 1, argv + argc}));
    } catch (const std::exception& error) {
        std::cerr << "gpuevent-bench: " << error.what() << '\n';
        return static_cast<int>(bench::Outcome::failed);
    }
}
