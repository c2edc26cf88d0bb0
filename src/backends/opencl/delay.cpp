#include "backends/opencl/delay.hpp"

#include <algorithm>
#include <atomic>

#include "backends/backend.hpp"
#include "backends/opencl/events.hpp"
#include "backends/opencl/queues.hpp"
#include "base/time.hpp"

namespace gpuevent::opencl {
namespace {

constexpr cl_uint kNvidiaVendor = 0x10DE;

// A step is a nanosecond. It starts at a tick, so that a coarse clock cannot make it short.
constexpr const char* kTimerSource = R"(
__kernel void evt_delay(ulong steps, __global uint* unused) {
    ulong start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    do {
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    } while (start == now);
    do {
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    } while (now - start < steps);
})";

// The compiler cannot know that `sink` is null, so it must keep the loop.
constexpr const char* kCountingSource = R"(
__kernel void evt_delay(ulong steps, __global uint* sink) {
    uint state = (uint)steps;
    for (ulong step = 0; step < steps; ++step) state = (state ^ (state >> 7)) * 2654435761u + 1u;
    if (state == 1u && sink != 0) *sink = state;
})";

constexpr cl_ulong kCalibrationRun = 4 * kMillisecond;
constexpr int kCalibrationRuns = 5;
constexpr cl_ulong kMostCalibrationSteps = cl_ulong{1} << 36;
constexpr int64_t kCalibrationPatience = 20 * kSecond;

// A native kernel holds one of the driver's few threads, so a delay is a chain of short ones, with
// other queues' commands in between. They share a start, so that the gaps do not add up.
constexpr int64_t kSliceLength = kMillisecond;
constexpr int64_t kMostSlices = 1024;
constexpr int64_t kFinalSpin = 100 * kMicrosecond;

struct Chain : Allocated {
    void release(int64_t count) {
        if (slices_left.fetch_sub(count) == count) delete this;
    }

    std::atomic<int64_t> slices_left{0};
    std::atomic<int64_t> start{0};
};

struct Slice {
    Chain* chain;
    int64_t end_ns; // from the chain's start
    int64_t spin_ns;
};

void CL_CALLBACK run_slice(void* arguments) {
    const Slice slice = *static_cast<Slice*>(arguments);
    if (slice.chain->start.load() == 0) slice.chain->start.store(now_ns());
    const int64_t end = slice.chain->start.load() + slice.end_ns;
    slice.chain->release(1);
    for (int64_t left = end - now_ns(); left > 0 && !has_shut_down(); left = end - now_ns()) {
        if (left > slice.spin_ns) nap(left - slice.spin_ns);
    }
}

Status enqueue_slices(cl_command_queue queue, int64_t ns) {
    auto* chain = new Chain;
    if (chain == nullptr) return fail_out_of_memory();
    const int64_t count = std::clamp<int64_t>(ns / kSliceLength, 1, kMostSlices);
    chain->slices_left.store(count);
    OwnedEvent previous;
    for (int64_t number = 1; number <= count; ++number) {
        Slice slice{chain, ns * number / count, number == count ? kFinalSpin : 0};
        cl_event after = previous.get();
        OwnedEvent event;
        const Status status =
            EVT_OPENCL(clEnqueueNativeKernel, queue, run_slice, &slice, sizeof slice, 0, nullptr,
                       nullptr, previous ? 1 : 0, previous ? &after : nullptr, event.out());
        if (status != EVT_OK) {
            chain->release(count - number + 1);
            return status;
        }
        previous = std::move(event);
    }
    return EVT_OK;
}

} // namespace

Status Delays::enqueue(cl_command_queue queue, int64_t ns) {
    EVT_TRY(check_running());
    cl_device_exec_capabilities abilities = 0;
    EVT_TRY(EVT_OPENCL_GET(clGetDeviceInfo, device_, CL_DEVICE_EXECUTION_CAPABILITIES, abilities));
    if ((abilities & CL_EXEC_NATIVE_KERNEL) != 0) {
        EVT_TRY(enqueue_slices(queue, ns));
    } else {
        const Lock lock(mutex_);
        if (steps_per_ns_ == 0) EVT_TRY(prepare_kernel());
        EVT_TRY(launch_parts(queue, ns));
    }
    return EVT_OPENCL(clFlush, queue);
}

// Each part follows the one before, also on a queue that runs out of order.
Status Delays::launch_parts(cl_command_queue queue, int64_t ns) {
    OwnedEvent previous;
    do {
        const int64_t part = std::min(ns, kLongestDelayKernel);
        const auto steps = static_cast<cl_ulong>(static_cast<double>(part) * steps_per_ns_);
        OwnedEvent launched;
        ns -= part;
        EVT_TRY(launch(queue, steps, previous.get(), ns > 0 ? launched.out() : nullptr));
        std::swap(previous, launched);
    } while (ns > 0);
    return EVT_OK;
}

Status Delays::prepare_kernel() {
    cl_uint vendor = 0;
    EVT_TRY(EVT_OPENCL_GET(clGetDeviceInfo, device_, CL_DEVICE_VENDOR_ID, vendor));
    if (!kernel_ && vendor == kNvidiaVendor) {
        const Status status = build(kTimerSource);
        if (status == EVT_OK) steps_per_ns_ = 1;
        // Other drivers for NVIDIA's devices take no PTX.
        if (status == EVT_OK || is_shortage(status)) return status;
    }
    if (!kernel_) EVT_TRY(build(kCountingSource));
    cl_command_queue queue = nullptr;
    EVT_TRY(create_queue(context_, device_, queue));
    const Status status = calibrate(queue);
    drop_queue(queue);
    return status;
}

Status Delays::build(const char* source) {
    cl_int error = CL_SUCCESS;
    const OwnedProgram program(
        driver.clCreateProgramWithSource(context_, 1, &source, nullptr, &error));
    EVT_TRY(check(error, "clCreateProgramWithSource"));
    EVT_TRY(EVT_OPENCL(clBuildProgram, program.get(), 1, &device_, "", nullptr, nullptr));
    kernel_ = OwnedKernel(driver.clCreateKernel(program.get(), "evt_delay", &error));
    return check(error, "clCreateKernel");
}

// The fastest run counts, so that a delay errs on the long side.
Status Delays::calibrate(cl_command_queue queue) {
    double fastest = 0;
    int runs = 0;
    for (cl_ulong steps = 4096; runs < kCalibrationRuns && steps < kMostCalibrationSteps;) {
        OwnedEvent run;
        EVT_TRY(launch(queue, steps, nullptr, run.out()));
        EVT_TRY(EVT_OPENCL(clFlush, queue));
        const Status status = await_event(run.get(), kCalibrationPatience);
        if (status == kPending) break;
        EVT_TRY(status);
        cl_ulong start = 0;
        cl_ulong end = 0;
        EVT_TRY(
            EVT_OPENCL_GET(clGetEventProfilingInfo, run.get(), CL_PROFILING_COMMAND_START, start));
        EVT_TRY(end_time_of(run.get(), end));
        if (end < start + kCalibrationRun) {
            steps *= 2;
            runs = 0;
        } else {
            fastest =
                std::max(fastest, static_cast<double>(steps) / static_cast<double>(end - start));
            ++runs;
        }
    }
    if (runs < kCalibrationRuns) {
        return fail(EVT_ERROR_TIMEOUT,
                    "the delay kernel could not be timed; try again when the device is less busy");
    }
    steps_per_ns_ = fastest;
    return EVT_OK;
}

Status Delays::launch(cl_command_queue queue, cl_ulong steps, cl_event after, cl_event* event) {
    const size_t one = 1;
    EVT_TRY(EVT_OPENCL(clSetKernelArg, kernel_.get(), 0, sizeof steps, &steps));
    EVT_TRY(EVT_OPENCL(clSetKernelArg, kernel_.get(), 1, kSizeOf<cl_mem>, nullptr));
    return EVT_OPENCL(clEnqueueNDRangeKernel, queue, kernel_.get(), 1, nullptr, &one, &one,
                      after != nullptr ? 1 : 0, after != nullptr ? &after : nullptr, event);
}

} // namespace gpuevent::opencl
