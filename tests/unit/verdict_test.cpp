// Verdicts on simulated devices, whose true ratio is known.
#include <array>
#include <cmath>
#include <random>
#include <vector>

#include "bench/ratio.hpp"
#include "bench/turns.hpp"
#include "bench/verdict.hpp"
#include "support/catch.hpp"

#include <gpuevent/gpuevent.h>

namespace gpuevent {
namespace {

// Times are in microseconds.
struct Device {
    const char* name;
    double length = 200;
    double noise = 0.004;   // a share of the length
    double step = 0.032;    // of the clock
    double slope = 0;       // the share by which each run is slower than the last
    double slow_chance = 0; // that a run takes
    double slow_factor = 1; // this many times as long
    double leader_gain = 0; // for the first of a round
};

constexpr std::array<Device, 6> kDevices{{
    {.name = "steady"},
    {.name = "drift", .slope = 0.001},
    {.name = "coarse steps", .length = 25, .step = 1.024},
    {.name = "two modes", .slow_chance = 0.3, .slow_factor = 1.04},
    {.name = "outliers", .slow_chance = 0.1, .slow_factor = 30},
    {.name = "the first of a round gains", .leader_gain = 0.015},
}};

class Simulation {
public:
    Simulation(const Device& device, double ratio, uint64_t seed)
        : device_(device), ratio_(ratio), random_(seed), turns_(true, random_()) {}

    Estimate after(size_t rounds) {
        while (std::min(sides_[0].size(), sides_[1].size()) < rounds) take_turn();
        std::vector<double> scratch(rounds);
        return estimate_ratio({sides_[0], 0}, {sides_[1], 0}, device_.step, scratch);
    }

    // Looks as often as a bench does.
    int32_t verdict(size_t& rounds) {
        for (rounds = 20; rounds <= 1000; rounds += rounds / 4) {
            const int32_t found = verdict_on(after(rounds), 0.01);
            if (found != EVT_VERDICT_UNSURE) return found;
        }
        return EVT_VERDICT_UNSURE;
    }

private:
    void take_turn() {
        slowdown_ += device_.slope;
        double time = device_.length * slowdown_ * (1 + device_.noise * normal_(random_));
        if (turns_.side() == 1) time *= ratio_;
        if (!turns_.is_last_of_round()) time *= 1 - device_.leader_gain;
        if (uniform_(random_) < device_.slow_chance) time *= device_.slow_factor;
        const double ticks = std::floor(time / device_.step + uniform_(random_));
        sides_.at(turns_.side()).push_back(ticks * device_.step);
        turns_.advance();
    }

    Device device_;
    double ratio_;
    double slowdown_ = 1;
    std::mt19937_64 random_;
    std::normal_distribution<double> normal_;
    std::uniform_real_distribution<double> uniform_;
    Turns turns_;
    std::array<std::vector<double>, 2> sides_;
};

// By EVT_VERDICT_ value, out of 100.
std::array<int, 4> tally(const Device& device, double ratio) {
    std::array<int, 4> verdicts{};
    for (uint64_t seed = 0; seed < 100; ++seed) {
        size_t rounds = 0;
        ++verdicts.at(Simulation(device, ratio, seed).verdict(rounds));
    }
    return verdicts;
}

TEST_CASE("Equal work is called the same") {
    for (const Device& device : kDevices) {
        CAPTURE(device.name);
        const std::array verdicts = tally(device, 1);
        CHECK(verdicts[EVT_VERDICT_FASTER] + verdicts[EVT_VERDICT_SLOWER] <= 2);
        CHECK(verdicts[EVT_VERDICT_SAME] >= 95);
    }
}

TEST_CASE("A true 1.5% is found, and never with the wrong sign") {
    for (const Device& device : kDevices) {
        CAPTURE(device.name);
        const std::array gain = tally(device, 0.985);
        CHECK(gain[EVT_VERDICT_FASTER] >= 95);
        CHECK(gain[EVT_VERDICT_SLOWER] == 0);
        const std::array loss = tally(device, 1.015);
        CHECK(loss[EVT_VERDICT_SLOWER] >= 95);
        CHECK(loss[EVT_VERDICT_FASTER] == 0);
    }
}

TEST_CASE("The interval holds the true ratio however often it is read") {
    int ever_missed = 0;
    for (uint64_t seed = 0; seed < 120; ++seed) {
        Simulation simulation(kDevices.at(seed % kDevices.size()), 1.1, seed);
        bool missed = false;
        for (size_t rounds = 1; rounds <= 200; rounds += 1 + rounds / 16) {
            const Estimate ratio = simulation.after(rounds);
            missed = missed || ratio.low > 1.1 || ratio.high < 1.1;
        }
        ever_missed += missed ? 1 : 0;
    }
    CHECK(ever_missed <= 2);
}

TEST_CASE("A plain difference is called at the first look") {
    size_t rounds = 0;
    CHECK(Simulation(kDevices[0], 1.2, 1).verdict(rounds) == EVT_VERDICT_SLOWER);
    CHECK(rounds == 20);
}

TEST_CASE("Swapping the sides inverts the ratio") {
    std::vector<double> quick;
    std::vector<double> slow;
    for (int round = 0; round < 40; ++round) {
        quick.push_back(12 + 0.1 * (round % 3));
        slow.push_back(22 + 0.1 * (round % 7));
    }
    std::vector<double> scratch(40);
    const Estimate there = estimate_ratio({quick, 2}, {slow, 2}, 0.1, scratch);
    const Estimate back = estimate_ratio({slow, 2}, {quick, 2}, 0.1, scratch);
    CHECK(there.value == Approx(20.3 / 10.1).margin(0.01));
    CHECK(there.value * back.value == Approx(1));
    CHECK(there.low * back.high == Approx(1));
}

TEST_CASE("A verdict needs a difference that is both sure and beyond the margin") {
    CHECK(verdict_on({0.985, 0.975, 0.995}, 0.01) == EVT_VERDICT_FASTER);
    CHECK(verdict_on({0.985, 0.965, 1.005}, 0.01) == EVT_VERDICT_UNSURE);
    CHECK(verdict_on({0.993, 0.988, 0.998}, 0.01) == EVT_VERDICT_UNSURE);
    CHECK(verdict_on({0.995, 0.993, 0.997}, 0.01) == EVT_VERDICT_SAME);
    CHECK(verdict_on({1.015, 1.005, 1.025}, 0.01) == EVT_VERDICT_SLOWER);
    CHECK(verdict_on({1.015, 1.005, 1.025}, 0.03) == EVT_VERDICT_SAME);
}

// Of a baseline that takes the GPU 1 ms, with a ratio that is all but certain.
evt_comparison judged(double ratio, double mean_ms, double baseline_host_ms = 0,
                      double candidate_host_ms = 0) {
    evt_comparison found{};
    found.ratio = ratio;
    found.ratio_low = ratio - 0.001;
    found.ratio_high = ratio + 0.001;
    found.baseline_mean_ms = 1;
    found.candidate_mean_ms = mean_ms;
    found.baseline_host_ms = baseline_host_ms;
    found.candidate_host_ms = candidate_host_ms;
    judge(found, 0.01, 0);
    return found;
}

TEST_CASE("Means that contradict a verdict take it away, and say so") {
    for (const auto& [ratio, mean_ms] : {std::pair{0.8, 5.0}, {1, 1.02}, {1, 0.5}, {1.3, 0.2}}) {
        CAPTURE(ratio, mean_ms);
        CHECK(judged(ratio, mean_ms).verdict == EVT_VERDICT_UNSURE);
        CHECK(judged(ratio, mean_ms).warnings == EVT_WARNING_UNEVEN);
    }
    CHECK(judged(0.8, 0.95).verdict == EVT_VERDICT_FASTER);
    CHECK(judged(1, 1.005).verdict == EVT_VERDICT_SAME);
    CHECK(judged(1.3, 9).verdict == EVT_VERDICT_SLOWER);
}

TEST_CASE("The host is warned of only where it would change the outcome of a loop") {
    CHECK(judged(0.4, 0.4, 0, 2).warnings == EVT_WARNING_HOST_BOUND);
    CHECK(judged(0.4, 0.4, 0, 2).loop_ratio == 2);
    CHECK(judged(1, 1, 0, 2).warnings == EVT_WARNING_HOST_BOUND);
    CHECK(judged(2, 2, 5, 0).warnings == EVT_WARNING_HOST_BOUND);
    CHECK(judged(0.4, 0.4, 0, 0.9).warnings == 0);
    CHECK(judged(2, 2, 0, 9).warnings == 0);
}

TEST_CASE("A gain that the host hides from a loop is warned of, unless it is small") {
    CHECK(judged(0.4, 0.4, 5, 5.2).warnings == EVT_WARNING_HOST_BOUND);
    CHECK(judged(0.4, 0.4, 5, 3).warnings == 0);
    CHECK(judged(0.98, 0.98, 5, 5.2).warnings == 0);
    CHECK(judged(0.95, 0.95).warnings == 0);
}

} // namespace
} // namespace gpuevent
