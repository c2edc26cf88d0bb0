// Fails each allocation and each driver call of each entry point in turn. Every trial is a fork of
// a process that has not used the library, so that the work of a first use is reached too.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <latch>
#include <new>
#include <thread>

#include "allocator.hpp"
#include "entry_points.hpp"
#include "fake_cuda/cuda_api.hpp"
#include "support/process.hpp"
#include "support/test.hpp"

using namespace test;

namespace {

#define NAME_OF(symbol, name, since, parameters) #name,
constexpr std::array driver_functions{FAKE_CUDA_FUNCTIONS_12_0(NAME_OF) "cuStreamGetGreenCtx"};
#undef NAME_OF

// A leak grows with each round, where a cache or a pool does not.
constexpr int rounds = 4;
constexpr int64_t pooling_slack = 2;
constexpr int injected_error = fake_cuda::CUDA_ERROR_UNKNOWN;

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
    std::array<int64_t, FAKE_CUDA_KINDS> driver_objects{};
};

struct Calls {
    int64_t allocations = 0;
    std::array<int64_t, driver_functions.size()> driver{};
};

// What a trial tells its parent.
struct Findings {
    Calls first_call;
    Holdings at_end;
    bool injected = false;
};

template <class Value>
Value& shared_with_forks() {
    static void* const memory =
        mmap(nullptr, sizeof(Value), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return *new (memory) Value{};
}

Holdings holdings() {
    Holdings now{allocator::live_blocks(), open_descriptors()};
    for (int kind = 0; on_cuda() && kind < FAKE_CUDA_KINDS; ++kind) {
        now.driver_objects[static_cast<size_t>(kind)] = FAKE(live)(kind);
    }
    return now;
}

std::string leaks(const Holdings& now, const Holdings& usual) {
    std::string found;
    const auto compare = [&](const std::string& what, auto count, auto expected, int64_t slack) {
        const auto excess = static_cast<int64_t>(count) - static_cast<int64_t>(expected);
        if (excess > slack) found += std::to_string(excess) + " more " + what + "; ";
    };
    // On the host, a pooled event is a block.
    compare("blocks", now.blocks, usual.blocks, on_host() ? pooling_slack : 0);
    compare("descriptors", now.descriptors, usual.descriptors, 0);
    constexpr std::array kinds{"contexts", "streams", "events", "modules", "graphs", "buffers"};
    for (size_t kind = 0; kind < kinds.size(); ++kind) {
        compare(kinds[kind], now.driver_objects[kind], usual.driver_objects[kind],
                kind == FAKE_CUDA_EVENTS ? pooling_slack : 0);
    }
    return found;
}

Calls calls_since(const Calls& before) {
    Calls calls{allocator::attempts() - before.allocations};
    for (size_t i = 0; on_cuda() && i < driver_functions.size(); ++i) {
        calls.driver[i] = FAKE(calls)(driver_functions[i]) - before.driver[i];
    }
    return calls;
}

// Gives whether the fault was reached.
bool call_with_fault(const EntryPoint& entry, const Fault& fault, World& world) {
    const bool in_driver = fault.driver_function != nullptr;
    const auto arm = [&](int64_t nth) {
        in_driver ? FAKE(fail_call)(fault.driver_function, nth, injected_error)
                  : allocator::fail(nth);
    };
    evt_notifier_fd(nullptr, nullptr);
    const std::string stale_message = evt_last_error();
    arm(fault.nth);
    const evt_status status = entry.call(world);
    const bool injected = in_driver ? FAKE(failed_call)() != nullptr : allocator::has_failed();
    arm(0);

    // A call may absorb a failure that it can do without.
    if (!injected || status == EVT_OK) {
        CHECK_OK(status);
        return injected;
    }
    CHECK_STATUS(status, in_driver ? EVT_ERROR_DRIVER : EVT_ERROR_OUT_OF_MEMORY);
    if (!world.failed_in_background) {
        EXPECT(evt_last_error() != stale_message);
        if (in_driver) EXPECT(evt_last_driver_error() == injected_error);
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

// The library keeps a block for each thread that it has served at once, and whether its own threads
// needed one is a matter of timing. This takes every trial to the same number.
void use_from_several_threads() {
    std::array<std::thread, 4> threads;
    std::latch all_served(threads.size());
    for (std::thread& thread : threads) {
        thread = std::thread([&] {
            make_event(nullptr);
            all_served.arrive_and_wait();
        });
    }
    for (std::thread& thread : threads) thread.join();
}

void trial(const EntryPoint& entry, const Fault& fault, const Holdings& usual, Findings& findings) {
    std::thread([] {}).join(); // ThreadSanitizer starts a thread of its own with the first
    const size_t threads = thread_ids().size();
    const std::string thread_before = thread_state();
    for (int round = 0; round <= rounds; ++round) {
        World world;
        entry.prepare(world);
        const Calls before = fault.nth == 0 && round == 0 ? calls_since({}) : Calls{};
        findings.injected |= call_with_fault(entry, round < rounds ? fault : Fault{}, world);
        if (fault.nth == 0 && round == 0) findings.first_call = calls_since(before);
        if (round > 0) check_still_usable(world);
    }
    EXPECT(thread_state() == thread_before);

    const auto await_exits = [&] {
        EXPECT(eventually([&] { return thread_ids().size() <= threads; }));
    };
    await_exits();
    use_from_several_threads();
    await_exits();
    findings.at_end = holdings();
    if (fault.nth == 0) return;
    // A destroy that cannot learn whether the context lives must leave the native object alone.
    if (fault.is_in("cuCtxGetId") && std::string_view(entry.name).starts_with("destroy")) return;
    const std::string leaked = leaks(findings.at_end, usual);
    report(leaked.empty(), leaked, TEST_HERE("nothing leaks"), false);
}

Findings run_trial(const EntryPoint& entry, const Fault& fault, const Holdings& usual = {}) {
    auto& findings = shared_with_forks<Findings>();
    INFO(entry.name << ": " << (fault.driver_function ? fault.driver_function : "allocation")
                    << " number " << fault.nth << " fails");
    check_in_fork([&] { trial(entry, fault, usual, findings); });
    return findings;
}

// Every one of the first few. Beyond those the calls are a loop's, so a sample of them will do.
int count_injections(const EntryPoint& entry, const char* function, int64_t calls,
                     const Holdings& usual) {
    const int64_t exhaustive = function != nullptr ? 6 : 64;
    int injections = 0;
    for (int64_t nth = 1; nth <= calls; nth = nth < exhaustive ? nth + 1 : (nth * 2) + 1) {
        if (!run_trial(entry, {function, nth}, usual).injected) break;
        ++injections;
    }
    return injections;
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

} // namespace

TEST_CASE("Each failed allocation gives a status, leaks nothing and does no lasting harm") {
    if (!on_host()) needs_test_driver();
    const Exporter exporter;
    int injections = 0;
    for (const EntryPoint& entry : entry_points()) {
        if (entry.cuda_only && !on_cuda()) continue;
        const Findings usual = run_trial(entry, {});
        injections += count_injections(entry, nullptr, usual.first_call.allocations, usual.at_end);
    }
    std::printf("%d allocations failed in turn\n", injections);
    CHECK(injections > 20);
}

TEST_CASE("Each failed driver call gives a status, leaks nothing and does no lasting harm") {
    needs_test_driver();
#if defined(__SANITIZE_THREAD__)
    skip("its 800 forks take a minute under ThreadSanitizer");
#endif
    const Exporter exporter;
    int injections = 0;
    for (const EntryPoint& entry : entry_points()) {
        const Findings usual = run_trial(entry, {});
        for (size_t i = 0; i < driver_functions.size(); ++i) {
            if (i > 0 && std::strcmp(driver_functions[i], driver_functions[i - 1]) == 0) continue;
            injections += count_injections(entry, driver_functions[i], usual.first_call.driver[i],
                                           usual.at_end);
        }
    }
    std::printf("%d driver calls failed in turn\n", injections);
    CHECK(injections > 100);
}
