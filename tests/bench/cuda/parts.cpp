// What the pieces of the library's hot paths cost: the profile for a row of `calls`.
#include <atomic>

#include "cuda/gpu.hpp"
#include "harness/group.hpp"

namespace bench {
namespace {

template <typename Call>
void part(const char* name, const Call& call) {
    std::vector<double> costs(101);
    for (double& cost : costs) cost = ns_per_call(1000, call);
    print_table_row({name, quantity(median(costs), "ns")});
}

void run_parts(Report& /*report*/, const Options& /*options*/) {
    const Stream stream;
    CUcontext native = gpu().native;
    CUcontext context = nullptr;
    unsigned long long id = 0;
    CUstreamCaptureStatus capturing{};
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    static std::atomic<int64_t> counter;

    print_table_head({"Part", "Cost"});
    part("`cuCtxGetCurrent`", [&] { check(raw.cuCtxGetCurrent(&context)); });
    part("`cuCtxGetId`", [&] { check(raw.cuCtxGetId(native, &id)); });
    part("`cuCtxGetId` of the current context", [&] { check(raw.cuCtxGetId(nullptr, &id)); });
    part("context push + pop", [&] {
        check(raw.cuCtxPushCurrent(native));
        check(raw.cuCtxPopCurrent(&context));
    });
    part("`cuStreamIsCapturing`",
         [&] { check(raw.cuStreamIsCapturing(stream.native, &capturing)); });
    part("`cuStreamGetCtx`", [&] { check(raw.cuStreamGetCtx(stream.native, &context)); });
    part("`cuStreamGetId`", [&] { check(raw.cuStreamGetId(stream.native, &id)); });
    part("capture mode there and back", [&] {
        check(raw.cuThreadExchangeStreamCaptureMode(&mode));
        check(raw.cuThreadExchangeStreamCaptureMode(&mode));
    });
    part("one atomic add, uncontended", [] { ++counter; });
    part("reading the monotonic clock", [] { now_ns(); });
    part("a call into the library (`evt_version`)", [] { evt_version(); });
    part("`evt_stream_wrap` + `evt_stream_destroy`", [&] {
        evt_stream wrapped = nullptr;
        check(evt_stream_wrap(nullptr, stream.native, &wrapped));
        check(evt_stream_destroy(wrapped));
    });
}

const Registration parts_registration({.name = "parts",
                                       .summary = "the pieces that the hot paths are made of",
                                       .run = run_parts});

} // namespace
} // namespace bench
