#include "harness/measure.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <stdexcept>
#include <string>
#include <thread>

namespace bench {

void sleep_ns(int64_t ns) { std::this_thread::sleep_for(std::chrono::nanoseconds(ns)); }

int64_t resident_bytes() {
    std::ifstream statm("/proc/self/statm");
    int64_t mapped_pages = 0;
    int64_t resident_pages = 0;
    statm >> mapped_pages >> resident_pages;
    require(!statm.fail(), "cannot read /proc/self/statm");
    return resident_pages * sysconf(_SC_PAGESIZE);
}

double quantile(std::vector<double> values, double share) {
    require(!values.empty(), "no samples");
    std::sort(values.begin(), values.end());
    return values[static_cast<size_t>(std::lround(share * static_cast<double>(values.size() - 1)))];
}

double median(std::vector<double> values) {
    require(!values.empty(), "no samples");
    std::sort(values.begin(), values.end());
    return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

void fail(const char* reason) { throw std::runtime_error(reason); }

void fail_with_status(evt_status status) {
    throw std::runtime_error(std::string(evt_status_name(status)) + ": " + evt_last_error());
}

Pair interleave(int rounds, const Round& ours, const Round& baseline) {
    ours();
    baseline();
    std::vector<double> our_values;
    std::vector<double> baseline_values;
    for (int round = 0; round < rounds; ++round) {
        if (round % 2 == 0) our_values.push_back(ours());
        baseline_values.push_back(baseline());
        if (round % 2 == 1) our_values.push_back(ours());
    }
    return {median(our_values), median(baseline_values)};
}

} // namespace bench
