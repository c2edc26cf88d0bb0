// Times work of known length on the best backend present, and traces a small pipeline.
// Stream::delay stands for your kernels and copies.
//
//     quick_start [TRACE_FILE]
#include <gpuevent/gpuevent.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>

using namespace std::chrono_literals;
using gpuevent::Stream;

namespace {

void say_which_backend() {
    const gpuevent::DeviceInfo device = gpuevent::Context::current().info();
    if (device.backend == EVT_BACKEND_HOST) {
        std::printf("Backend: host (no GPU: the work is a timeline on the CPU's clock)\n");
    } else {
        std::printf("Backend: %s (%s)\n", device.backend == EVT_BACKEND_CUDA ? "cuda" : "opencl",
                    device.name);
    }
}

template <class Work>
gpuevent::Milliseconds median_of_plain_pairs(const Work& work, const Stream& stream) {
    std::array<gpuevent::Milliseconds, 21> times{};
    gpuevent::Stopwatch stopwatch(stream);
    for (auto& time : times) {
        stopwatch.start();
        work();
        time = stopwatch.elapsed();
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

void compare_plain_pair_and_bench() {
    const Stream stream(gpuevent::StreamFlags::non_blocking);
    bool calibrated = true;
    std::printf("\n%9s %14s %14s\n", "work", "plain pair", "bench");
    for (const auto length : {1us, 10us, 100us, 1000us}) {
        const auto work = [&] { stream.delay(length); };
        const gpuevent::BenchStats stats = gpuevent::bench(work, stream);
        const gpuevent::Milliseconds plain = median_of_plain_pairs(work, stream);
        std::printf("%6d us %11.2f us %11.2f us\n", static_cast<int>(length.count()),
                    1000 * plain.count(), 1000 * stats.median_ms);
        calibrated = calibrated && stats.calibrated();
    }
    std::puts(
        calibrated
            ? "\nA plain pair of events also counts the launch and the events themselves.\n"
              "The bench is calibrated to leave those out. What remains over the work is the\n"
              "kernel starting and ending, which a profiler counts too."
            : "\nThe bench was not calibrated here. On CUDA it is, and then it leaves out the\n"
              "launch and the events themselves, which a plain pair of events counts too.");
}

Stream named_stream(const char* name) {
    Stream stream(gpuevent::StreamFlags::non_blocking);
    stream.set_name(name);
    return stream;
}

void trace_a_pipeline(const char* path) {
    const gpuevent::Trace trace(gpuevent::TraceOptions{"quick start"});
    const Stream upload = named_stream("upload");
    const Stream compute = named_stream("compute");
    const Stream download = named_stream("download");
    const auto step = [&](const char* name, const Stream& stream,
                          std::chrono::microseconds length) {
        const gpuevent::Zone zone = trace.zone(name, stream);
        stream.delay(length);
    };

    // There are two input buffers, so an upload waits for the batch before last.
    const std::array<gpuevent::Event, 2> buffer_free;
    for (std::size_t batch = 0; batch < 4; batch++) {
        const gpuevent::Event& computed = buffer_free[batch % 2];
        upload.wait(computed, gpuevent::WaitFlags::if_recorded);
        step("copy in", upload, 1200us);

        compute.wait(gpuevent::Event(upload));
        {
            const gpuevent::Zone zone = trace.zone("forward", compute);
            step("embed", compute, 600us);
            step("attend", compute, 1100us);
            step("project", compute, 700us);
        }
        computed.record(compute);

        download.wait(computed);
        step("copy out", download, 900us);
    }
    trace.write(path);

    std::printf("\n%-10s %5s %12s\n", "zone", "count", "median");
    for (const gpuevent::ZoneStats& row : trace.summary()) {
        std::printf("%-10s %5d %9.2f ms\n", row.name, static_cast<int>(row.count), row.median_ms);
    }
    std::printf("\nWrote %s\nOpen it at https://ui.perfetto.dev to see the three streams.\n", path);
}

} // namespace

int main(int argc, char** argv) {
    // The default is CUDA or an error. Unless the user has chosen, ask for the best there is.
    setenv("GPUEVENT_BACKEND", "auto", /*overwrite=*/0);
    try {
        say_which_backend();
        compare_plain_pair_and_bench();
        trace_a_pipeline(argc > 1 ? argv[1] : "quick-start-trace.json");
        return EXIT_SUCCESS;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return EXIT_FAILURE;
    }
}
