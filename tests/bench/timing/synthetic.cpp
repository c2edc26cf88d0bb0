#include "timing/synthetic_ptx.hpp"
#include "timing/workloads.hpp"

namespace bench {
namespace {

constexpr int64_t spin_ns = 20 * microsecond;

struct Kernels {
    Kernels() {
        check(raw.cuFuncSetAttribute(much_shared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                     static_cast<int>(shared_bytes)));
    }

    CUmodule module = load_module(
        synthetic_module_ptx(device_attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) != 0));
    CUfunction plain = find_kernel(module, "plain");
    CUfunction much_shared = find_kernel(module, "much_shared");
    CUfunction large_parameters = find_kernel(module, "large_parameters");
    CUfunction large_code = find_kernel(module, "large_code");
    unsigned multiprocessors = device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    unsigned shared_bytes = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
};

const Kernels& kernels() {
    static const Kernels loaded;
    return loaded;
}

void launch_in_clusters(const Stream& stream, unsigned blocks) {
    CUlaunchAttribute cluster{};
    cluster.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    cluster.value.clusterDim = {2, 1, 1};
    const CUlaunchConfig config{.gridDimX = blocks,
                                .gridDimY = 1,
                                .gridDimZ = 1,
                                .blockDimX = 1,
                                .blockDimY = 1,
                                .blockDimZ = 1,
                                .sharedMemBytes = 0,
                                .hStream = stream.native,
                                .attrs = &cluster,
                                .numAttrs = 1};
    int64_t ns = spin_ns;
    void* argument = &ns;
    check(raw.cuLaunchKernelEx(&config, kernels().plain, &argument, nullptr));
}

} // namespace

std::vector<Workload> synthetic_workloads() {
    return {
        {"20 µs spin", [](const Stream& stream) { stream.launch(kernels().plain, {}, spin_ns); }},
        {"with the most shared memory",
         [](const Stream& stream) {
             stream.launch(kernels().much_shared, {1, 1, kernels().shared_bytes}, spin_ns);
         }},
        {"with 4 KB of parameters",
         [](const Stream& stream) {
             stream.launch(kernels().large_parameters, {}, spin_ns,
                           std::array<char, large_parameter_bytes>{});
         }},
        {"with 32 KiB of code",
         [](const Stream& stream) { stream.launch(kernels().large_code, {}, spin_ns); }},
        {"as a cluster of two", [](const Stream& stream) { launch_in_clusters(stream, 2); }},
        {"on 4 blocks of 256 threads per SM",
         [](const Stream& stream) {
             stream.launch(kernels().plain, {4 * kernels().multiprocessors, 256}, spin_ns);
         }},
        {"with the most shared memory on every SM",
         [](const Stream& stream) {
             stream.launch(kernels().much_shared,
                           {kernels().multiprocessors, 1, kernels().shared_bytes}, spin_ns);
         }},
    };
}

} // namespace bench
