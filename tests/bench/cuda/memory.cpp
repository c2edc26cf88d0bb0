// Resident memory per live event, each side in a fresh process.
#include <optional>

#include "cuda/gpu.hpp"
#include "harness/group.hpp"
#include "harness/process.hpp"

namespace bench {
namespace {

constexpr int event_count = 1'000'000;

// Every event is recorded, so that neither side can put off an allocation.
template <typename Event>
double bytes_per_event() {
    const Stream stream;
    static std::vector<std::optional<Event>> events(event_count); // left to the process's end
    const Event warm_up;
    warm_up.record(stream);
    stream.drain();
    const int64_t before = resident_bytes();
    for (auto& event : events) event.emplace().record(stream);
    stream.drain();
    const int64_t after = resident_bytes();
    for (const auto& event : events) require(event && event->complete(), "an event is pending");
    return per(after - before, event_count);
}

std::string serve_memory(const std::string& side) {
    return std::to_string(side == "ours" ? bytes_per_event<OurEvent>()
                                         : bytes_per_event<RawEvent>());
}

void run_memory(Report& report, const Options& /*options*/) {
    const Worker ours("memory");
    const Worker baseline("memory");
    ours.send("ours");
    baseline.send("raw");
    report.difference_at_most("per event, with a million live and recorded",
                              {std::stod(ours.receive()), std::stod(baseline.receive())}, "B", 128);
}

const Registration memory_registration({.name = "memory",
                                        .summary = "host memory, against the raw driver",
                                        .run = run_memory,
                                        .serve = serve_memory});

} // namespace
} // namespace bench
