// Fails each allocation and each driver call of each entry point in turn. Every trial is a fork of
// a process that has not used the library, so that the work of a first use is reached too.
//
// A leak shows in one of two ways. The library has no pointer left to a block, a stream or an
// event; or it ends up with more of something than it does without the fault.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <fstream>
#include <list>
#include <new>
#include <thread>

#include "allocator.hpp"
#include "entry_points.hpp"
#include "support/flag.hpp"
#include "support/process.hpp"
#include "support/test.hpp"

using namespace test;

namespace {

// --every=N tries only each Nth fault, for where a trial is slow.
const Flag every("every", 1);

// A leak grows with each round, where a cache or a pool does not. OpenCL pools nothing.
int usual_rounds() { return on_opencl() ? 2 : 4; }

// How many helper threads, clock probes and anchors a process comes to keep depends on how it is
// scheduled. Where those take part, more of what is still pointed to is a leak only if it goes on
// growing in the second half of a long trial, when those have settled.
constexpr int long_rounds = 48;
// Anchors come with time, so a slow machine can add one in each round. But a clock keeps only 96,
// which is less than a trial of this length allows.
constexpr int longest_rounds = 480;

bool keeps_by_timing(const EntryPoint& entry) {
    constexpr std::array<std::string_view, 7> prefixes{"trace",
                                                       "timestamp",
                                                       "stream_synchronize_for",
                                                       "context_synchronize_for",
                                                       "future_of_context",
                                                       "notifier_watch_stream",
                                                       "notifier_watch_context"};
    const auto starts_name = [&](auto prefix) {
        return std::string_view(entry.name).starts_with(prefix);
    };
    // On any backend, the notifier's thread may be the last to let go of a future's event.
    return starts_name("notifier_watch_future") ||
           (!on_host() && std::ranges::any_of(prefixes, starts_name));
}

struct Fault {
    const char* driver_function = nullptr; // else an allocation
    int64_t nth = 0;                       // 0 fails nothing

    [[nodiscard]] bool is_in(std::string_view function) const {
        return driver_function != nullptr && driver_function == function;
    }
};

struct Holdings {
    int64_t blocks = 0;
    size_t descriptors = 0;
    Driver::Holdings driver_objects{};
};

struct Calls {
    int64_t allocations = 0;
    std::array<int64_t, Driver::most_functions> driver{};
};

// What a trial tells its parent.
struct Findings {
    Calls first_call;
    // Of a long trial. Its last round has no fault, and may set up what the others could not.
    Holdings halfway;
    Holdings before_last_round;
    Holdings at_end;
    int64_t lost_blocks = 0;
    int64_t lost_driver_objects = 0;
    bool injected = false;
};

template <class Value>
Value& shared_with_forks() {
    static void* const memory =
        mmap(nullptr, sizeof(Value), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return *new (memory) Value{};
}

// `variation` is how many more are let pass of the things whose number varies.
std::string excess(const Holdings& now, const Holdings& usual, int64_t variation) {
    std::string found;
    const auto compare = [&](const std::string& what, auto count, auto allowed) {
        const auto extra = static_cast<int64_t>(count) - static_cast<int64_t>(allowed);
        if (extra > 0) found += std::to_string(extra) + " too many " + what + "; ";
    };
    // On the host, a pooled event is a block.
    compare("blocks", now.blocks, usual.blocks + variation + (on_host() ? pooling_slack : 0));
    compare("descriptors", now.descriptors, usual.descriptors);
    for (size_t kind = 0; kind < now.driver_objects.size(); ++kind) {
        const Driver::Held& held = now.driver_objects[kind];
        if (held.kind == nullptr) continue;
        const int64_t slack = held.slack + (held.varies ? variation : 0);
        compare(held.kind, held.count,
                std::min(held.limit, usual.driver_objects[kind].count + slack));
    }
    return found;
}

Calls calls_since(const Calls& before) {
    Calls calls{allocator::attempts() - before.allocations};
    for (size_t i = 0; const char* function : driver().functions()) {
        calls.driver.at(i) = driver().calls(function) - before.driver.at(i);
        ++i;
    }
    return calls;
}

// Gives whether the fault was reached.
bool call_with_fault(const EntryPoint& entry, const Fault& fault, World& world) {
    const bool in_driver = fault.driver_function != nullptr;
    const auto arm = [&](int64_t nth) {
        in_driver ? driver().fail(fault.driver_function, nth) : allocator::fail(nth);
    };
    evt_notifier_fd(nullptr, nullptr);
    const std::string stale_message = evt_last_error();
    arm(fault.nth);
    const evt_status status = entry.call(world);
    const bool injected = in_driver ? driver().has_failed() : allocator::has_failed();
    arm(0);

    // A call may absorb a failure that it can do without.
    if (!injected || status == EVT_OK) {
        CHECK_OK(status);
        return injected;
    }
    const Driver::Error error = driver().injected_error();
    CHECK_STATUS(status, in_driver ? error.status : EVT_ERROR_OUT_OF_MEMORY);
    if (!world.failed_in_background) {
        EXPECT(evt_last_error() != stale_message);
        if (in_driver) EXPECT(evt_last_driver_error() == error.code);
    }
    return true;
}

void check_still_usable(World& world) {
    if (world.stream.get() == nullptr || is_invalid(world.stream)) return;
    if (world.event.get() != nullptr && !is_invalid(world.event)) {
        CHECK_OK(evt_record(world.event, world.other_stream));
    }
    CHECK_OK(evt_record(make_event(nullptr), world.stream));
}

// By name, since a driver has threads of its own.
void await_library_threads() {
    const auto is_library_thread = [](pid_t thread) {
        std::string name;
        std::ifstream("/proc/self/task/" + std::to_string(thread) + "/comm") >> name;
        return name.starts_with("gpuevent-");
    };
    EXPECT(eventually([&] { return std::ranges::none_of(thread_ids(), is_library_thread); }));
}

Holdings holdings_at_rest() {
    await_library_threads();
    const Driver::Holdings driver_objects = driver().holdings();
    return {allocator::live_blocks(), open_descriptors(), driver_objects};
}

void trial(const EntryPoint& entry, const Fault& fault, int rounds, Findings& findings) {
    detail::take_deferred_failures(); // of earlier trials, which the parent reports
    allocator::forget_blocks();       // the parent's, which the library leaves behind at a fork
    const std::string thread_before = thread_state();
    const auto play = [&](int round) {
        World world;
        entry.prepare(world);
        const Calls before = fault.nth == 0 && round == 0 ? calls_since({}) : Calls{};
        findings.injected |= call_with_fault(entry, round < rounds ? fault : Fault{}, world);
        if (fault.nth == 0 && round == 0) findings.first_call = calls_since(before);
        if (round > 0) check_still_usable(world);
    };
    for (int round = 0; round <= rounds; ++round) {
        // Events that a helper thread makes pile up in the cache of the thread that lets go of
        // them, which would look like a leak. A thread that ends gives its cache back.
        rounds >= long_rounds ? std::thread(play, round).join() : play(round);
        if (rounds < long_rounds) continue;
        if (round + 1 == rounds / 2) findings.halfway = holdings_at_rest();
        if (round + 1 == rounds) findings.before_last_round = holdings_at_rest();
    }
    EXPECT(thread_state() == thread_before);

    findings.at_end = holdings_at_rest();
    for (const auto& [address, size] : allocator::lost_among_blocks_and(driver().live_handles())) {
        ++(size > 0 ? findings.lost_blocks : findings.lost_driver_objects);
    }
}

std::string name_of(const EntryPoint& entry, const Fault& fault) {
    if (fault.nth == 0) return std::string(entry.name) + ", with no fault: ";
    const char* failing = fault.driver_function != nullptr ? fault.driver_function : "allocation";
    return std::string(entry.name) + ", when " + failing + " number " + std::to_string(fault.nth) +
           " fails: ";
}

Findings run_in_fork(const EntryPoint& entry, const Fault& fault, int rounds) {
    auto& findings = shared_with_forks<Findings>();
    Child child([&] { trial(entry, fault, rounds, findings); });
    const Outcome outcome = rounds == longest_rounds ? child.wait(600 * second) : child.wait();
    report(outcome.exit_code == 0, name_of(entry, fault) + describe(outcome),
           TEST_HERE("the trial passes"), false);
    return findings;
}

// A leak adds one in each round, and scheduling far fewer than one in two.
std::string growth_in_second_half(const EntryPoint& entry, const Fault& fault, int rounds) {
    const Findings findings = run_in_fork(entry, fault, rounds);
    return excess(findings.before_last_round, findings.halfway, rounds / 4);
}

Findings run_trial(const EntryPoint& entry, const Fault& fault, const Holdings& usual) {
    const Findings findings = run_in_fork(entry, fault, usual_rounds());
    // A destroy that cannot learn whether the context lives must leave the native object alone.
    if (fault.is_in("cuCtxGetId") && std::string_view(entry.name).starts_with("destroy")) {
        return findings;
    }
    std::string leaked = excess(findings.at_end, usual, 0);
    if (!leaked.empty() && keeps_by_timing(entry)) {
        constexpr int64_t any_number = INT32_MAX;
        std::string grown = growth_in_second_half(entry, fault, long_rounds);
        if (!grown.empty()) grown = growth_in_second_half(entry, fault, longest_rounds);
        leaked = excess(findings.at_end, usual, any_number) + grown;
    }
    if (findings.lost_blocks + findings.lost_driver_objects > 0) {
        leaked += "no pointer is left to " + std::to_string(findings.lost_blocks) + " blocks and " +
                  std::to_string(findings.lost_driver_objects) + " streams or events";
    }
    report(leaked.empty(), name_of(entry, fault) + leaked, TEST_HERE("nothing leaks"), false);
    return findings;
}

// Every one of the first few. Beyond those the calls are a loop's, so a sample of them will do.
int count_injections(const EntryPoint& entry, const char* function, int64_t calls,
                     const Holdings& usual) {
    static int64_t faults = 0;
    int64_t exhaustive = function != nullptr ? 6 : 64;
    // OpenCL takes a call for each property of a device.
    if (Fault{function}.is_in("clGetDeviceInfo")) exhaustive = 64;
    if (function != nullptr) calls = std::min(calls, entry.distinct_calls);
    int injections = 0;
    for (int64_t nth = 1; nth <= calls; nth = nth < exhaustive ? nth + 1 : (nth * 2) + 1) {
        if (++faults % std::max<int64_t>(every.value(), 1) != 0) continue;
        if (!run_trial(entry, {function, nth}, usual).injected) break;
        ++injections;
    }
    return injections;
}

struct Progress {
    std::atomic<size_t> next_entry;
    std::atomic<int> allocations;
    std::atomic<int> driver_calls;
};

// Takes one entry point after another, until this sweeper and the others have done them all.
void sweep(std::span<const char* const> functions, Progress& progress) {
    const std::vector<EntryPoint> entries = entry_points();
    for (size_t index = 0; (index = progress.next_entry++) < entries.size();) {
        const EntryPoint& entry = entries[entries.size() - 1 - index]; // the slow ones first
        // With no fault, further rounds must add nothing to what the first ones leave.
        const Findings usual = run_trial(entry, {}, run_in_fork(entry, {}, 1).at_end);
        progress.allocations +=
            count_injections(entry, nullptr, usual.first_call.allocations, usual.at_end);
        for (size_t i = 0; i < functions.size(); ++i) {
            progress.driver_calls +=
                count_injections(entry, functions[i], usual.first_call.driver[i], usual.at_end);
        }
    }
}

// A fork that lives as long as this object, and exports an event.
class Exporter {
public:
    Exporter() {
        REQUIRE(eventually([&] { return message_.sent.load(); }));
        bytes_from_another_process = message_.bytes;
    }

private:
    struct Message {
        IpcBytes bytes{};
        std::atomic<bool> sent;
    };
    Message& message_ = shared_with_forks<Message>();
    Child child_{[this] {
        if (on_cuda()) {
            evt_event event = make_event(nullptr, EVT_INTERPROCESS).release();
            CHECK_OK(evt_ipc_export(event, message_.bytes.data()));
        }
        message_.sent = true;
        sleep_ns(600 * second);
    }};
};

// Gives whether this process is the one to sweep in. On OpenCL that is a fresh one, since main has
// used the library to look for a device.
bool is_sweeping() {
    if (on_cuda()) needs_test_driver();
    if (on_opencl() && under_tsan) skip("its forks take too long under ThreadSanitizer");
    driver(); // once, rather than in each fork
    if (!on_opencl() || is_child()) return true;
    const Outcome outcome = Child(detail::current_case()).wait(3600 * second);
    std::printf("%s", outcome.output.c_str());
    CHECK(outcome.exit_code == 0);
    return false;
}

} // namespace

TEST_CASE("Each failed allocation or driver call gives a status, leaks nothing and does no harm") {
    if (!is_sweeping()) return;
    const Exporter exporter;
    const auto functions = under_tsan ? std::span<const char* const>() : driver().functions();
    auto& progress = shared_with_forks<Progress>();
    // On the test driver a trial mostly waits for the library's threads to end.
    std::list<Child> sweepers;
    while (sweepers.size() < (on_cuda() ? 8 : 1)) {
        sweepers.emplace_back(std::function<void()>([&] { sweep(functions, progress); }));
    }
    for (Child& sweeper : sweepers) {
        const Outcome outcome = sweeper.wait(3600 * second);
        report(outcome.exit_code == 0, describe(outcome), TEST_HERE("the trials pass"), false);
    }
    const int allocations = progress.allocations;
    const int driver_calls = progress.driver_calls;
    std::printf("%d allocations and %d driver calls failed in turn\n", allocations, driver_calls);
    CHECK(allocations * every.value() > 20);
    if (!functions.empty()) CHECK(driver_calls * every.value() > 100);
    if (under_tsan && !on_host()) {
        std::printf("SKIPPED (too slow under ThreadSanitizer): the sweep's failed driver calls\n");
    }
}
