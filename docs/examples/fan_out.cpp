// C++17: spreads work from one stream over three, takes the results as they finish, and joins
// again. Delays stand for kernels. Without an NVIDIA GPU, run it with GPUEVENT_BACKEND=auto.
#include <gpuevent/gpuevent.hpp>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <stdexcept>
#include <vector>

using namespace std::chrono_literals;

namespace {

void fan_out_and_join() {
    const gpuevent::Stream main_stream;
    const std::array<gpuevent::Stream, 3> workers;
    const std::array lengths{30ms, 10ms, 20ms};
    main_stream.delay(0ms); // the first delay loads its kernel
    main_stream.synchronize();

    gpuevent::Stopwatch stopwatch(main_stream);
    main_stream.delay(5ms);
    gpuevent::stream_wait(workers, {main_stream});

    std::vector<gpuevent::Event> unfinished;
    std::vector<std::size_t> worker_of;
    for (std::size_t worker = 0; worker < workers.size(); worker++) {
        workers[worker].delay(lengths[worker]);
        unfinished.emplace_back(workers[worker]); // makes an event and records it
        worker_of.push_back(worker);
    }

    gpuevent::stream_wait({main_stream}, workers);
    stopwatch.stop();

    while (!unfinished.empty()) {
        const auto index = gpuevent::synchronize_any_for(unfinished, 10s);
        if (!index) throw std::runtime_error("no worker finished in 10 s");
        std::printf("worker %zu finished\n", worker_of[*index]);
        unfinished.erase(unfinished.begin() + static_cast<std::ptrdiff_t>(*index));
        worker_of.erase(worker_of.begin() + static_cast<std::ptrdiff_t>(*index));
    }
    std::printf("5 ms, then 30, 10 and 20 ms side by side, took %.2f ms\n",
                stopwatch.elapsed().count());
}

} // namespace

int main() {
    try {
        fan_out_and_join();
        return EXIT_SUCCESS;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return EXIT_FAILURE;
    }
}
