// The devices' clock: it has its own origin, ticks coarsely and drifts from the host's.
#include <cmath>
#include <ctime>

#include "driver.hpp"

namespace fake_cuda {
namespace {

// From `host` on, the device clock runs at one rate.
struct Era {
    Nanoseconds host;
    Nanoseconds device;
    double gain;
};

std::vector<Era>& eras() {
    static auto* const all = new std::vector<Era>{{0, 1'700'000'000'000'000'000, 0}};
    return *all;
}

Nanoseconds device_time(Nanoseconds host_time) {
    auto era = eras().rbegin();
    while (era->host > host_time) ++era;
    const Nanoseconds passed = host_time - era->host;
    return era->device + passed + std::llround(static_cast<double>(passed) * era->gain);
}

} // namespace

Nanoseconds host_now() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
}

Nanoseconds device_timestamp(Nanoseconds host_time) {
    return device_time(host_time) / driver().tick * driver().tick;
}

Nanoseconds host_duration(Nanoseconds device_duration) {
    return std::llround(static_cast<double>(device_duration) / (1 + eras().back().gain));
}

void set_drift(double ppm) {
    const Nanoseconds now = host_now();
    eras().push_back({now, device_time(now), ppm * 1e-6});
}

} // namespace fake_cuda
