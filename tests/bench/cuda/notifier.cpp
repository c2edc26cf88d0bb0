// The notifier, beside a host function that writes to an eventfd.
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>

#include "cuda/gpu.hpp"
#include "cuda/observer.hpp"
#include "harness/group.hpp"

namespace bench {
namespace {

void await_readable(int descriptor) {
    pollfd request{.fd = descriptor, .events = POLLIN, .revents = 0};
    require(poll(&request, 1, 5000) == 1, "no completion within 5 s");
}

class Notifier : Pinned {
public:
    Notifier() {
        check(evt_notifier_create(&handle_));
        check(evt_notifier_fd(handle_, &descriptor_));
    }
    ~Notifier() { evt_notifier_destroy(handle_); }

    void watch(const Stream& stream, uint64_t tag = 0) const {
        check(evt_notifier_watch_stream(handle_, stream.handle, tag));
    }
    void await() const { await_readable(descriptor_); }
    // Returns the number taken, and counts each tag in `deliveries` if that is given.
    size_t take(std::vector<int>* deliveries = nullptr) {
        size_t count = 0;
        check(evt_notifier_drain(handle_, taken_.data(), taken_.size(), &count));
        for (size_t index = 0; index < count; ++index) {
            check(taken_[index].status);
            if (deliveries != nullptr) ++deliveries->at(taken_[index].tag);
        }
        return count;
    }

private:
    evt_notifier handle_ = nullptr;
    int32_t descriptor_ = -1;
    std::array<evt_completion, 1024> taken_{};
};

class HostFunction : Pinned {
public:
    HostFunction() { require(descriptor_ >= 0, "cannot make an eventfd"); }
    ~HostFunction() { close(descriptor_); }

    void watch(const Stream& stream) {
        const auto signal = [](void* descriptor) {
            eventfd_write(*static_cast<int*>(descriptor), 1);
        };
        check(raw.cuLaunchHostFunc(stream.native, signal, &descriptor_));
    }
    void await() const { await_readable(descriptor_); }
    [[nodiscard]] size_t take() const {
        eventfd_t count = 0;
        eventfd_read(descriptor_, &count);
        return count;
    }

private:
    int descriptor_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
};

// Runs `round(way, stream)` on both ways to be notified, each with a stream of its own.
template <typename AnyRound>
Pair compare(int rounds, const AnyRound& round) {
    const std::array<Stream, 2> streams;
    Notifier notifier;
    HostFunction host_function;
    return interleave(
        rounds, [&] { return round(notifier, streams[0]); },
        [&] { return round(host_function, streams[1]); });
}

void wake_up_row(Report& report, const char* name, int64_t kernel_ns, int rounds) {
    Observer observer;
    const Pair lateness_us = compare(rounds, [&](auto& way, const Stream& stream) {
        observer.launch(stream, kernel_ns);
        way.watch(stream);
        way.await();
        const int64_t woke = now_ns();
        require(way.take() == 1, "woken without one completion");
        stream.drain();
        return observer.lateness_us(woke);
    });
    report.ratio_at_most(name, lateness_us, "µs", 0.5);
}

// There is no observer here, so the process's CPU time is all the waiting's.
void cpu_row(Report& report) {
    const Pair cpu_percent = compare(3, [](auto& way, const Stream& stream) {
        const int64_t start = now_ns();
        const int64_t cpu_start = process_cpu_ns();
        for (int kernel = 0; kernel < 20; ++kernel) {
            stream.spin(5 * millisecond);
            way.watch(stream);
            way.await();
            require(way.take() == 1, "woken without one completion");
        }
        return 100 * per(process_cpu_ns() - cpu_start, now_ns() - start);
    });
    report.at_most("CPU of the whole process, 5 ms kernels", cpu_percent, "%", 20);
}

// Queued behind a long kernel, so that the host's pace plays no part. Not behind a gate, where
// cuLaunchHostFunc blocks.
void stream_loss_row(Report& report) {
    constexpr size_t kernels = 100;
    const RawEvent start;
    const RawEvent end;
    const auto chain_us = [&](const Stream& stream, const auto& after_each) {
        stream.spin(10 * millisecond);
        start.record(stream);
        for (size_t kernel = 0; kernel < kernels; ++kernel) {
            stream.spin(5 * microsecond);
            after_each();
        }
        end.record(stream);
        end.synchronize();
        return end.us_since(start);
    };
    const Pair loss_us = compare(7, [&](auto& way, const Stream& stream) {
        const double plain_us = chain_us(stream, [] {});
        const double watched_us = chain_us(stream, [&] { way.watch(stream); });
        for (size_t taken = 0; taken < kernels; taken += way.take()) way.await();
        return (watched_us - plain_us) / kernels;
    });
    report.at_most("stream time lost per watch", loss_us, "µs", 1);
}

struct Crowd {
    std::vector<double> pending_cpu_percent;
    double least_delivered_once;
};

// Nanoseconds per watch, to place it and to receive it.
double watch_crowd(size_t watches, const std::array<Stream, 16>& streams, Crowd& crowd) {
    Notifier notifier;
    std::vector<int> deliveries(watches);
    Gate gate;
    for (const Stream& stream : streams) {
        gate.hold(stream);
        stream.spin(microsecond);
    }
    const int64_t start = now_ns();
    for (size_t tag = 0; tag < watches; ++tag) notifier.watch(streams[tag % streams.size()], tag);
    const int64_t placed = now_ns();

    const int64_t cpu_start = process_cpu_ns();
    sleep_ns(30 * millisecond);
    crowd.pending_cpu_percent.push_back(100 * per(process_cpu_ns() - cpu_start, now_ns() - placed));
    require(notifier.take() == 0, "a watch completed behind a gate");

    const int64_t opened = now_ns();
    gate.open();
    for (size_t taken = 0; taken < watches; taken += notifier.take(&deliveries)) notifier.await();
    const int64_t received = now_ns();

    sleep_ns(5 * millisecond); // time for a second delivery to show
    notifier.take(&deliveries);
    const auto once = static_cast<double>(std::count(deliveries.begin(), deliveries.end(), 1));
    crowd.least_delivered_once = std::min(crowd.least_delivered_once, once);
    return per(placed - start + received - opened, static_cast<int64_t>(watches));
}

void crowd_rows(Report& report) {
    constexpr size_t many = 100'000;
    constexpr size_t few = 10'000;
    const std::array<Stream, 16> streams;
    Crowd large{{}, many};
    Crowd small{{}, few};
    const Pair cost = interleave(
        3, [&] { return watch_crowd(many, streams, large); },
        [&] { return watch_crowd(few, streams, small); });
    report.ratio_at_most("100,000 watches on 16 streams, against 10,000: time per watch", cost,
                         "ns", 2);
    report.row("the same: delivered exactly once",
               {large.least_delivered_once, small.least_delivered_once}, "", "", "all",
               large.least_delivered_once == many && small.least_delivered_once == few);
    report.note("the same: CPU while they are pending",
                {median(large.pending_cpu_percent), median(small.pending_cpu_percent)}, "%");
}

void run_notifier(Report& report, const Options& /*options*/) {
    gpu();
    report.attempt("wake-up", [&] {
        wake_up_row(report, "wake-up after a 0.2 ms kernel", 200 * microsecond, 300);
        wake_up_row(report, "wake-up after a 5 ms kernel", 5 * millisecond, 80);
    });
    report.attempt("CPU", [&] { cpu_row(report); });
    report.attempt("stream time", [&] { stream_loss_row(report); });
    report.attempt("many watches", [&] { crowd_rows(report); });
}

const Registration notifier_registration(
    {.name = "notifier",
     .summary = "against `cuLaunchHostFunc` writing to an eventfd",
     .run = run_notifier});

} // namespace
} // namespace bench
