// A plain pair of events around a stream's or a context's work. For short kernels, use a bench.
// SPDX-License-Identifier: MIT
#ifndef GPUEVENT_CPP_STOPWATCH_HPP
#define GPUEVENT_CPP_STOPWATCH_HPP

#include "context.hpp"
#include "event.hpp"
#include "refs.hpp"
#include "time.hpp"

namespace gpuevent {

class Stopwatch {
public:
    // Each starts it. The stream must outlive it.
    Stopwatch() : Stopwatch(StreamRef()) {}
    explicit Stopwatch(StreamRef stream) : stream_(stream) { start(); }

    // Times the work on every stream of the context, which reads some microseconds high.
    explicit Stopwatch(const Context& context)
        : stream_(StreamRef()),
          begin_(context, EventFlags::timed),
          end_(context, EventFlags::timed),
          whole_context_(true) {
        start();
    }

    // Starts again from zero, at the stream's current position.
    void start() {
        mark(begin_);
        running_ = true;
    }

    // Stops at the stream's current position, unless it is stopped. The host does not block.
    void stop() {
        mark_end();
        running_ = false;
    }

    // Blocks until the work is done: up to the stop, or if it is running, all that is queued.
    [[nodiscard]] Milliseconds elapsed() {
        mark_end();
        end_.synchronize();
        return gpuevent::elapsed(begin_, end_);
    }

    // The call of faiss::gpu::KernelTimer.
    [[nodiscard]] float elapsedMilliseconds() { return static_cast<float>(elapsed().count()); }

private:
    void mark(const Event& event) const {
        if (whole_context_) {
            event.record_context();
        } else {
            event.record(stream_.handle());
        }
    }

    void mark_end() const {
        if (running_) mark(end_);
    }

    detail::StreamLease stream_;
    Event begin_{EventFlags::timed};
    Event end_{EventFlags::timed};
    bool whole_context_ = false;
    bool running_ = false;
};

using KernelTimer = Stopwatch;

} // namespace gpuevent

#endif
