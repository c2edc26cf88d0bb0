// Random sequences of every function against the model. Flags: --calls=N --seed=N.
#include "model.hpp"

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "support/test.hpp"

namespace test::model {
namespace {

const Flag calls_flag("calls", 200000);

// The abi suite keeps this list equal to the header's functions.
std::set<std::string> functions_in_header() {
    std::set<std::string> names;
    std::ifstream list(GPUEVENT_SYMBOLS);
    for (std::string name; list >> name;) names.insert(name);
    return names;
}

} // namespace

TEST_CASE_METHOD(KeepsThread, "Random calls give the statuses that the model predicts", "[model]") {
    // The probes would load a vendor's driver into a run that is not about it.
    if (!on_opencl()) setenv("GPUEVENT_OPENCL_LIBRARY", "disabled", 1);
    constexpr int enough_failures = 8;
    const auto wanted = static_cast<uint64_t>(calls_flag.value());
    std::vector<Step> steps = ordering_steps();
    for (const Step& step : observing_steps()) steps.push_back(step);
    CAPTURE(seed_flag.value());

    Model model(static_cast<uint64_t>(seed_flag.value()));
    const int64_t began = now_ns();
    while (model.calls < wanted && model.failures < enough_failures) {
        model.random.weighted(steps).run(model);
    }
    std::printf("%llu calls in %.1f s with seed %lld:\n%s",
                static_cast<unsigned long long>(model.calls),
                static_cast<double>(now_ns() - began) / second,
                static_cast<long long>(seed_flag.value()), model.status_counts().c_str());

    REQUIRE(model.failures == 0);
    const std::set<std::string> called = model.functions_called();
    const std::set<std::string> declared = functions_in_header();
    CHECK(declared.size() == called.size());
    for (const std::string& function : declared) {
        CAPTURE(function);
        CHECK(called.contains(function));
    }
}

} // namespace test::model
