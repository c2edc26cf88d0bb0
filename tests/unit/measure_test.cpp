// The parts of timestamps and traces.
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "clock/anchor_chain.hpp"
#include "journal/histogram.hpp"
#include "journal/json_text.hpp"
#include "journal/output_file.hpp"
#include "stuck_device.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

namespace gpuevent {
namespace {

TEST_CASE("The histogram gives every rank within 1%") {
    std::mt19937_64 random(4);
    std::vector<Octave> octaves(Histogram::kOctaves);
    OctavePool pool(octaves);
    Histogram written{};
    std::vector<int64_t> durations{0, 63, 64, 127, 128, (int64_t{1} << 53) - 1};
    while (durations.size() < 500)
        durations.push_back(static_cast<int64_t>(random() >> (11 + random() % 53)));
    for (const int64_t ns : durations) ++*pool.counter_for(written, ns);
    Distribution histogram;
    REQUIRE(histogram.read(written, octaves) == EVT_OK);
    std::ranges::sort(durations);
    for (size_t index = 0; index < durations.size(); ++index) {
        const auto exact = static_cast<double>(durations[index]);
        REQUIRE(std::abs(histogram.at_rank(index + 1) - exact) <= exact / 100);
    }
}

TEST_CASE("Anchors stay few, and still place any moment of a drifting hour") {
    const auto true_host = [](int64_t device_ns) {
        return 7 * kSecond + device_ns + device_ns / 50000;
    };
    std::mt19937_64 random(5);
    AnchorChain chain;
    constexpr int64_t kStep = 100 * kMillisecond;
    constexpr int64_t kHour = 3600 * kSecond;
    for (int64_t device_ns = 0; device_ns <= kHour; device_ns += kStep) {
        const int64_t earliest =
            true_host(device_ns) - 2000 - static_cast<int64_t>(random() % 2000);
        chain.append(nullptr, kStep, {earliest, earliest + 6000});
    }
    CHECK(chain.anchors().size() == AnchorChain::kCapacity);
    for (int64_t age = kMillisecond; age < kHour; age += age / 3) {
        const int64_t moment = kHour - age;
        CHECK(std::abs(chain.host_time(moment) - true_host(moment)) < 3 * kMicrosecond);
        CHECK(std::abs(chain.nearest(moment).device_ns - moment) <= kStep + age / 4);
    }
    CHECK(std::abs(chain.host_time(kHour + kStep) - true_host(kHour + kStep)) < 3 * kMicrosecond);
}

TEST_CASE("A stuck device's queues are not filled with anchors") {
    const StuckOutcome outcome = renew_clock_on_stuck_device(20);
    CHECK(outcome.while_stuck == kPending);
    CHECK(outcome.records_while_stuck == 4);
    CHECK(outcome.afterwards == EVT_OK);
}

TEST_CASE("A wide sighting replaces a narrow anchor only if it shows that to be wrong") {
    CHECK_FALSE(takes_wide_anchor(0));
    CHECK(takes_wide_anchor(kSecond));
}

TEST_CASE("A child that exits while a file is being written adds nothing to it") {
    const std::string path =
        std::filesystem::temp_directory_path() / ("gpuevent-unit-" + std::to_string(getpid()));
    OutputFile file(0, OutputFile::Earlier::kReplace);
    REQUIRE(file.open(path.c_str()) == EVT_OK);
    file.write("once");
    test::check_in_fork([] { (void)std::fflush(nullptr); }); // as exit does
    REQUIRE(file.commit() == EVT_OK);
    CHECK(std::filesystem::file_size(path) == 4);
    std::filesystem::remove(path);
}

TEST_CASE("Text in JSON keeps good UTF-8 and spells out the rest") {
    const auto escaped = [](std::string_view text) {
        std::string result;
        escape_for_json(text, [&](std::string_view piece) { result += piece; });
        return result;
    };
    CHECK(escaped("caf\xC3\xA9 \xF0\x9F\x9A\x80") == "caf\xC3\xA9 \xF0\x9F\x9A\x80");
    CHECK(escaped("\"\\\n\x7F") == R"(\"\\\u000a\u007f)");
    CHECK(escaped("\xC0\x80") == R"(\\xc0\\x80)");                   // overlong
    CHECK(escaped("\xED\xA0\x80") == R"(\\xed\\xa0\\x80)");          // a surrogate
    CHECK(escaped("\xF4\x90\x80\x80") == R"(\\xf4\\x90\\x80\\x80)"); // past U+10FFFF
    CHECK(escaped("\xE2\x82") == R"(\\xe2\\x82)");                   // cut short
}

} // namespace
} // namespace gpuevent
