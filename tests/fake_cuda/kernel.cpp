// Modules and kernels. No PTX is run: a kernel's name says what it does.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "driver.hpp"

namespace fake_cuda {
namespace {

constexpr Nanoseconds empty_kernel_duration = 850;
constexpr Nanoseconds launch_duration = 1020; // with one timed record, the 2.3 us of a gated pair
constexpr Nanoseconds launch_latency = 4000;
constexpr std::uint64_t longest_guessed_duration = 60'000'000'000; // any address is higher
constexpr std::uint64_t flushed_bytes_per_ns = 2500;
constexpr Nanoseconds engine_switch = 12'000;
constexpr std::uint64_t device_threads = std::uint64_t{device_multiprocessors} * 2048;
constexpr const char* blanks = " \t\r\n";

template <class Value>
Value parameter(void** parameters, int index) {
    if (parameters == nullptr) crash("the kernel's parameters are missing");
    Value value;
    std::memcpy(&value, parameters[index], sizeof value);
    return value;
}

void fault(Context& context) {
    context.root().fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    abandon_work(context.root());
}

// Finds ".entry NAME(FIRST, ...".
bool find_entry(const std::string& ptx, Function& function) {
    const std::string keyword = ".entry";
    for (auto at = ptx.find(keyword); at != std::string::npos; at = ptx.find(keyword, at + 1)) {
        const auto begin = ptx.find_first_not_of(blanks, at + keyword.size());
        const auto end = ptx.find_first_of(" \t\r\n({", begin);
        if (end == std::string::npos || ptx.compare(begin, end - begin, function.name) != 0) {
            continue;
        }
        const std::string first = ptx.substr(end, ptx.find_first_of(",){", end) - end);
        for (const char* type : {".u64", ".s64", ".b64"}) {
            if (first.find(type) != std::string::npos) function.first_parameter_is_64_bit = true;
        }
        function.can_wait = ptx.find("griddepcontrol.wait") != std::string::npos;
        return true;
    }
    return false;
}

std::shared_ptr<Module> find_module(CUmodule handle) {
    auto module = driver().modules[handle];
    if (module->context->destroyed) crash("the module's context was destroyed or reset");
    return module;
}

} // namespace

CUresult kernel_work(const Function& function, void** parameters, Work& work) {
    if (function.context->destroyed) crash("the kernel's context was destroyed or reset");
    const std::string& name = function.name;
    std::uint64_t ns = 0;
    if (name == "fault") {
        work.on_end = fault;
    } else if (name == "fault_after") {
        ns = parameter<std::uint64_t>(parameters, 0);
        work.on_end = fault;
    } else if (name == "evt_mark") {
        work = stream_mark_work(parameter<CUdeviceptr>(parameters, 0),
                                parameter<std::uint64_t>(parameters, 1));
    } else if (name == "evt_graph_mark") {
        work = graph_mark_work(function, parameter<CUdeviceptr>(parameters, 0), parameters[1]);
    } else if (name == "store_after") {
        ns = parameter<std::uint64_t>(parameters, 0);
        work.on_end = [target = parameter<CUdeviceptr>(parameters, 1),
                       value = parameter<std::uint32_t>(parameters, 2)](Context& context) {
            is_mapped(target, sizeof value) ? device_store(target, value) : fault(context);
        };
    } else if (name == "evt_read_clock") {
        ns = 4000;
        work.on_end = [target = parameter<CUdeviceptr>(parameters, 0), khz = driver().sm_clock_khz](
                          Context& /*context*/) { device_store(target, khz); };
    } else if (name == "load_and_pin") {
        ns = function.context->pinned_cache ? 20'000 : 40'000;
    } else if (name == "evt_flush_read" || name == "evt_flush_write") {
        const auto bytes = parameter<std::uint64_t>(parameters, 1);
        ns = bytes / flushed_bytes_per_ns;
        work.on_end = [buffer = parameter<CUdeviceptr>(parameters, 0), bytes](Context& context) {
            if (!is_mapped(buffer, bytes)) fault(context);
        };
    } else if (function.first_parameter_is_64_bit) {
        if (parameters == nullptr) return CUDA_ERROR_INVALID_VALUE;
        ns = parameter<std::uint64_t>(parameters, 0);
        if (ns > longest_guessed_duration) ns = 0;
    }
    work.duration = empty_kernel_duration + static_cast<Nanoseconds>(ns);
    return CUDA_SUCCESS;
}

CUresult set_kernel(Node& node, const CUDA_KERNEL_NODE_PARAMS& kernel) {
    const Function& function = *driver().functions[kernel.func];
    node.work = {};
    TRY(kernel_work(function, kernel.kernelParams, node.work));
    node.kernel = kernel;
    node.kernel.ctx = function.context->handle;
    if (function.name == "evt_graph_mark") {
        node.mark_log = parameter<CUdeviceptr>(kernel.kernelParams, 0);
        node.mark_label = parameter<decltype(node.mark_label)>(kernel.kernelParams, 1);
    }
    return CUDA_SUCCESS;
}

int compute_capability() {
    const char* text = std::getenv("FAKE_CUDA_CAPABILITY");
    return text != nullptr ? static_cast<int>(std::strtol(text, nullptr, 10)) : 9;
}

Work launch_overhead() {
    Work work;
    work.latency = launch_latency;
    work.duration = launch_duration;
    work.takes_queue_entry = true;
    return work;
}

CUresult finish_launch(const Stream& stream) {
    if (!driver().launch_blocking) return CUDA_SUCCESS;
    return block_until_done(*stream.context, {stream.last});
}

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
    ENTER(cuModuleLoadData);
    if (handle == nullptr || image == nullptr) return CUDA_ERROR_INVALID_VALUE;
    auto module = std::make_shared<Module>();
    TRY(healthy_current_context(module->context));
    TRY(check_unsafe_call());
    if (std::getenv("CUDA_DISABLE_PTX_JIT") != nullptr) return CUDA_ERROR_JIT_COMPILATION_DISABLED;
    module->ptx = static_cast<const char*>(image);
    if (module->ptx.find(".entry") == std::string::npos) return CUDA_ERROR_INVALID_IMAGE;
    if (compute_capability() < 9 && module->ptx.find(".target sm_90") != std::string::npos) {
        return CUDA_ERROR_INVALID_IMAGE;
    }
    TRY(block_until_idle_holding_lock(*module->context));
    *handle = driver().modules.add(std::move(module));
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule handle) {
    ENTER_AS(cuModuleUnload, Call::Needs::init_and_cannot_fail);
    const auto module = find_module(handle);
    ContextPtr context;
    TRY(current_context(context));
    for (const auto& entry : module->functions) driver().functions.objects.erase(entry.second);
    driver().modules.objects.erase(handle);
    TRY(block_until_idle_holding_lock(*module->context));
    return injected_failure(FunctionId::cuModuleUnload);
}

CUresult cuModuleGetFunction(CUfunction* result, CUmodule handle, const char* name) {
    ENTER(cuModuleGetFunction);
    if (result == nullptr || name == nullptr) return CUDA_ERROR_INVALID_VALUE;
    const auto module = find_module(handle);
    TRY(health(*module->context));
    if (!module->functions.contains(name)) {
        auto function = std::make_shared<Function>(Function{module->context, name});
        if (!find_entry(module->ptx, *function)) return CUDA_ERROR_NOT_FOUND;
        TRY(block_until_idle_holding_lock(*module->context));
        module->functions[name] = driver().functions.add(std::move(function));
    }
    *result = module->functions[name];
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char** name, CUfunction kernel) {
    ENTER(cuFuncGetName);
    *name = driver().functions[kernel]->name.c_str();
    return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction* /*function*/, CUkernel /*kernel*/) {
    ENTER(cuKernelGetFunction);
    crash("libraries of kernels are not modelled");
}

namespace {

CUresult launch(const CUlaunchConfig& config, CUfunction kernel, void** parameters) {
    auto [grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, handle, attributes,
          attribute_count] = config;
    if (kernel == nullptr) return CUDA_ERROR_INVALID_HANDLE;
    const auto function = driver().functions[kernel];
    StreamPtr stream;
    TRY(find_stream_for_launch(handle, stream));
    const unsigned threads = block_x * block_y * block_z;
    if (grid_x == 0 || grid_y == 0 || grid_z == 0 || threads == 0 || threads > 1024) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    Work work;
    TRY(kernel_work(*function, parameters, work));
    if (&function->context->root() != &stream->context->root()) return CUDA_ERROR_INVALID_HANDLE;
    if (stream->capture) {
        Node node;
        TRY(set_kernel(node, {kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                              shared_bytes, parameters, nullptr, nullptr, nullptr}));
        node.kernel.ctx = stream->context->handle;
        node.priority = stream->priority;
        capture_node(*stream, std::move(node),
                     attribute_count > 0 && attributes->value.number != 0);
        return CUDA_SUCCESS;
    }

    const Nanoseconds queued_at = driver().now + driver().launch_cost;
    while (driver().now < queued_at) advance(); // a sleep could overrun by more than the cost
    work.fills_device =
        function->name == "evt_occupy" && std::uint64_t{grid_x} * threads >= device_threads;
    Work overhead = launch_overhead();
    if (std::exchange(stream->on_copy_engine, false)) overhead.duration += engine_switch;
    if (std::exchange(stream->has_gate_since_kernel, false))
        overhead.duration += driver().resume_cost;
    TRY(submit(stream, std::move(overhead)));
    const OperationPtr launched = enqueue(stream, std::move(work));
    if (function->name == "load_and_pin") function->context->pinned_cache = launched;
    return finish_launch(*stream);
}

} // namespace

CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** /*extra*/) {
    ENTER(cuLaunchKernel);
    return launch(
        {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, nullptr, 0},
        kernel, parameters);
}

CUresult cuLaunchKernel_ptsz(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z,
                             unsigned shared_bytes, CUstream stream, void** parameters,
                             void** extra) {
    if (stream == nullptr) stream = reinterpret_cast<CUstream>(per_thread_stream);
    return cuLaunchKernel(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                          stream, parameters, extra);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction kernel, void** parameters,
                          void** /*extra*/) {
    ENTER(cuLaunchKernelEx);
    for (unsigned i = 0; i < config->numAttrs; ++i) {
        if (config->attrs[i].id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
            crash("no other attribute is modelled");
        }
    }
    return launch(*config, kernel, parameters);
}

} // namespace fake_cuda
