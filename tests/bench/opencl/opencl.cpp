// The OpenCL backend beside the raw calls, and beside a kernel's own profiling time.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <cmath>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <type_traits>

#include "harness/group.hpp"
#include "harness/measure.hpp"

namespace bench {
namespace {

constexpr int rounds = 101;
constexpr int records_per_round = 100;
constexpr int queries_per_round = 1000;
constexpr double timing_limit = 0.05;

const char* const spin_source = R"(
__kernel void spin(ulong steps, __global uint* sink) {
    uint state = (uint)steps;
    for (ulong step = 0; step < steps; ++step) state = (state ^ (state >> 7)) * 69069u + 1u;
    if (state == 1u && sink != 0) *sink = state;
})";

[[noreturn]] void fail_in_opencl(cl_int error) {
    throw std::runtime_error("an OpenCL call gave " + std::to_string(error));
}

inline void check_cl(cl_int error) {
    if (error != CL_SUCCESS) fail_in_opencl(error);
}

template <class Handle, class Result>
using Holder = std::unique_ptr<std::remove_pointer_t<Handle>, Result (*)(Handle)>;
using RawEvent = Holder<cl_event, cl_int>;

// Calls one of the library's makers, whose last parameter is the result.
template <class Handle, class Make, class... Arguments>
Holder<Handle, evt_status> make(evt_status (*destroy)(Handle), Make maker, Arguments... arguments) {
    Handle handle = nullptr;
    check(maker(arguments..., &handle));
    return {handle, destroy};
}

// The same for OpenCL's, whose last parameter is the error.
template <class Handle, class Make, class... Arguments>
Holder<Handle, cl_int> make_raw(cl_int (*release)(Handle), Make maker, Arguments... arguments) {
    cl_int error = CL_SUCCESS;
    Handle handle = maker(arguments..., &error);
    check_cl(error);
    return {handle, release};
}

struct Device {
    explicit Device(int32_t number)
        : context(make(evt_context_destroy, evt_context_open, EVT_BACKEND_OPENCL, number)),
          stream(make(evt_stream_destroy, evt_stream_create, context.get(), 0U, 0)) {
        void* lent = nullptr;
        check(evt_context_native(context.get(), &lent));
        raw_context = static_cast<cl_context>(lent);
        check(evt_stream_native(stream.get(), &lent));
        queue = static_cast<cl_command_queue>(lent);
        cl_device_id id[1] = {};
        cl_device_type type = 0;
        check_cl(clGetContextInfo(raw_context, CL_CONTEXT_DEVICES, sizeof id,
                                  static_cast<void*>(id), nullptr));
        check_cl(clGetDeviceInfo(id[0], CL_DEVICE_TYPE, sizeof type, &type, nullptr));
        is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0;
        label = (is_gpu ? "GPU " : "CPU ") + std::to_string(number) + ": ";
    }

    [[nodiscard]] Holder<evt_event, evt_status> make_event() const {
        return make(evt_destroy, evt_create, context.get(), 0U);
    }
    void drain() const { check(evt_stream_synchronize_for(stream.get(), 10 * second)); }

    Holder<evt_context, evt_status> context;
    Holder<evt_stream, evt_status> stream;
    cl_context raw_context = nullptr;
    cl_command_queue queue = nullptr;
    bool is_gpu = false;
    std::string label;
};

void note_call(Report& report, const std::string& name, Pair cost) {
    report.note(name, cost, "ns", quantity(cost.ours / cost.baseline) + "x");
}

void record_row(Report& report, const Device& device) {
    const auto event = device.make_event();
    RawEvent last(nullptr, clReleaseEvent);
    const auto ours = [&] { check(evt_record(event.get(), device.stream.get())); };
    const auto raw = [&] {
        cl_event marker = nullptr;
        check_cl(clEnqueueMarkerWithWaitList(device.queue, 0, nullptr, &marker));
        check_cl(clFlush(device.queue));
        last.reset(marker);
    };
    const auto round = [&](const auto& call) {
        const double cost = ns_per_call(records_per_round, call);
        device.drain();
        return cost;
    };
    const Pair cost = interleave(rounds, [&] { return round(ours); }, [&] { return round(raw); });
    note_call(report, device.label + "record", cost);
}

Pair query_cost(evt_event event, bool complete) {
    void* lent = nullptr;
    check(evt_native(event, &lent));
    const auto ours = [&] {
        int32_t state = 0;
        check(evt_query(event, &state));
        require((state == EVT_STATE_COMPLETE) == complete, "the event is in the wrong state");
    };
    const auto raw = [&] {
        cl_int state = 0;
        check_cl(clGetEventInfo(static_cast<cl_event>(lent), CL_EVENT_COMMAND_EXECUTION_STATUS,
                                sizeof state, &state, nullptr));
        require((state == CL_COMPLETE) == complete, "the raw event is in the wrong state");
    };
    return interleave(
        rounds, [&] { return ns_per_call(queries_per_round, ours); },
        [&] { return ns_per_call(queries_per_round, raw); });
}

cl_int open_and_release(cl_event gate) {
    clSetUserEventStatus(gate, CL_COMPLETE);
    return clReleaseEvent(gate);
}

void query_rows(Report& report, const Device& device) {
    const auto event = device.make_event();
    {
        const RawEvent gate = make_raw(open_and_release, clCreateUserEvent, device.raw_context);
        cl_event awaited = gate.get();
        check_cl(clEnqueueBarrierWithWaitList(device.queue, 1, &awaited, nullptr));
        check(evt_record(event.get(), device.stream.get()));
        note_call(report, device.label + "query, pending", query_cost(event.get(), false));
    }
    device.drain();
    note_call(report, device.label + "query, complete", query_cost(event.get(), true));
}

double own_time_ms(cl_event run) {
    cl_ulong start = 0;
    cl_ulong end = 0;
    check_cl(clWaitForEvents(1, &run));
    check_cl(
        clGetEventProfilingInfo(run, CL_PROFILING_COMMAND_START, sizeof start, &start, nullptr));
    check_cl(clGetEventProfilingInfo(run, CL_PROFILING_COMMAND_END, sizeof end, &end, nullptr));
    return per(static_cast<int64_t>(end - start), millisecond);
}

RawEvent launch(const Device& device, cl_kernel kernel, cl_ulong steps) {
    const size_t one = 1;
    cl_event run = nullptr;
    check_cl(clSetKernelArg(kernel, 0, sizeof steps, &steps));
    check_cl(
        clEnqueueNDRangeKernel(device.queue, kernel, 1, nullptr, &one, &one, 0, nullptr, &run));
    return {run, clReleaseEvent};
}

// The baseline is the median of the very runs that the bench took as samples.
void timing_row(Report& report, const Device& device, cl_kernel kernel, int length_ms) {
    constexpr cl_ulong trial_steps = 200000;
    std::vector<double> times(5);
    for (double& time : times) time = own_time_ms(launch(device, kernel, trial_steps).get());
    const auto steps = static_cast<cl_ulong>(double{trial_steps} * length_ms / median(times));

    const auto bench = make(evt_bench_destroy, evt_bench_create, device.stream.get(), nullptr);
    std::vector<RawEvent> runs;
    int32_t more = 0;
    for (check(evt_bench_next(bench.get(), &more)); more != 0;
         check(evt_bench_next(bench.get(), &more))) {
        runs.push_back(launch(device, kernel, steps));
    }
    evt_bench_stats stats{};
    stats.size = sizeof stats;
    check(evt_bench_result(bench.get(), &stats));
    times.clear();
    for (size_t index = runs.size() - stats.count; index < runs.size(); ++index) {
        times.push_back(own_time_ms(runs[index].get()));
    }
    const Pair pair{stats.median_ms, median(times)};
    const double error = (pair.ours / pair.baseline) - 1;
    report.row(device.label + "bench of a " + std::to_string(length_ms) + " ms kernel", pair, "ms",
               signed_quantity(100 * error, "%"), "within 5%", std::abs(error) <= timing_limit);
}

void timing_rows(Report& report, const Device& device) {
    const char* source = spin_source;
    const auto program = make_raw(clReleaseProgram, clCreateProgramWithSource, device.raw_context,
                                  1U, &source, nullptr);
    check_cl(clBuildProgram(program.get(), 0, nullptr, "", nullptr, nullptr));
    const auto kernel = make_raw(clReleaseKernel, clCreateKernel, program.get(), "spin");
    check_cl(clSetKernelArg(kernel.get(), 1, sizeof(cl_mem), nullptr));
    if (device.is_gpu) timing_row(report, device, kernel.get(), 1);
    timing_row(report, device, kernel.get(), 5);
    timing_row(report, device, kernel.get(), 20);
}

void delay_row(Report& report, const Device& device) {
    const auto start = device.make_event();
    const auto end = device.make_event();
    std::vector<double> times(11);
    for (double& time : times) {
        check(evt_record(start.get(), device.stream.get()));
        check(evt_stream_delay(device.stream.get(), 5 * millisecond));
        check(evt_record(end.get(), device.stream.get()));
        device.drain();
        check(evt_elapsed_ms(start.get(), end.get(), &time));
    }
    report.note(device.label + "a 5 ms delay between records", {median(times), 5}, "ms");
}

void run(Report& report, const Options& /*options*/) {
    int32_t count = 0;
    if (evt_device_count(EVT_BACKEND_OPENCL, &count) != EVT_OK)
        return report.skip(evt_last_error());
    for (int32_t number = 0; number < count; ++number) {
        evt_device_info info{};
        info.size = sizeof info;
        check(evt_device_describe(EVT_BACKEND_OPENCL, number, &info));
        std::printf("Device %d is %s.\n\n", number, info.name);
    }
    for (int32_t number = 0; number < count; ++number) {
        const Device device(number);
        report.attempt(device.label + "record", [&] { record_row(report, device); });
        report.attempt(device.label + "query", [&] { query_rows(report, device); });
        report.attempt(device.label + "bench", [&] { timing_rows(report, device); });
        report.attempt(device.label + "delay", [&] { delay_row(report, device); });
    }
}

const Registration registration({.name = "opencl",
                                 .summary = "record, query and bench on every OpenCL device",
                                 .run = run});

} // namespace
} // namespace bench
