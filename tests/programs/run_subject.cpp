// A program on the CUDA Driver API that knows nothing of gpuevent, for run_test.py. Its first
// argument names what it does. It ends with status 1 if the driver gives an unexpected answer.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

using Handle = void*;
constexpr uint64_t kMicrosecond = 1000;
constexpr uint64_t kMillisecond = 1000 * kMicrosecond;
constexpr int kIllegalAddress = 700;

std::vector<std::string> words;
void* driver;

// ---- The driver, reached as the CUDA runtime reaches it.

void* find(const char* name, uint64_t flags = 0) {
    static const auto lookup = reinterpret_cast<int (*)(const char*, void**, int, uint64_t, int*)>(
        dlsym(driver, "cuGetProcAddress_v2"));
    void* function = nullptr;
    lookup(name, &function, 12000, flags, nullptr);
    return function;
}

template <class... Arguments>
int invoke(void* function, Arguments... arguments) {
    return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

void expect(bool holds, const char* what) {
    if (holds) return;
    std::fprintf(stderr, "subject: wrong: %s\n", what);
    _exit(1);
}

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
    expect(invoke(find(name), arguments...) == 0, name);
}

template <class... Arguments>
Handle make(const char* name, Arguments... arguments) {
    Handle made = nullptr;
    call(name, &made, arguments...);
    return made;
}

// Each kernel lasts as long as it is told. The test driver knows the last two by their names.
std::string make_ptx() {
    std::string ptx = ".version 6.0\n.target sm_50\n.address_size 64\n";
    const auto add = [&](const std::string& name, const char* parameters, const char* end) {
        ptx += ".visible .entry " + name + "(.param .u64 ns" + parameters +
               ") { .reg .u64 now, end; .reg .u32 word; .reg .pred more; ld.param.u64 end, [ns];"
               "mov.u64 now, %globaltimer; add.u64 end, end, now; AGAIN: mov.u64 now, %globaltimer;"
               "setp.lt.u64 more, now, end; @more bra AGAIN;" +
               end + "ret; }\n";
    };
    for (const char* name : {"first", "second", "rare", "stuck", "other"}) add(name, "", "");
    add("fault_after", "", "mov.u64 now, 8; st.volatile.global.u64 [now], end;");
    add("store_after", ", .param .u64 address, .param .u32 value",
        "ld.param.u64 now, [address]; ld.param.u32 word, [value]; st.global.u32 [now], word;");
    return ptx;
}

struct KernelNode {
    Handle function;
    std::array<unsigned, 7> sizes = {3, 2, 1, 32, 1, 1, 0};
    void** parameters;
    std::array<void*, 3> rest = {};
};

struct Gpu {
    explicit Gpu(int device = 0) {
        call("cuInit", 0U);
        context = make("cuDevicePrimaryCtxRetain", device);
        enter();
        Handle module = make("cuModuleLoadData", make_ptx().c_str());
        for (const char* name :
             {"first", "second", "rare", "stuck", "other", "fault_after", "store_after"}) {
            kernels[name] = make("cuModuleGetFunction", module, name);
        }
        stream = new_stream();
        word = static_cast<volatile uint32_t*>(make("cuMemHostAlloc", size_t{4}, 2U));
        *word = 0;
    }

    void enter() const { call("cuCtxSetCurrent", context); }
    static Handle new_stream() { return make("cuStreamCreate", 1U); }
    static void wait() { call("cuCtxSynchronize"); }

    int launch_by(void* function, const char* name, uint64_t ns, Handle on,
                  uint32_t value = 0) const {
        auto* address = word;
        void* parameters[] = {&ns, &address, &value};
        return invoke(function, kernels.at(name), 3U, 2U, 1U, 32U, 1U, 1U, 0U, on, parameters,
                      nullptr);
    }
    void launch(const char* name, uint64_t ns, Handle on = nullptr, uint32_t value = 0) const {
        static void* const function = find("cuLaunchKernel");
        const int result = launch_by(function, name, ns, on != nullptr ? on : stream, value);
        expect(result == 0 || result == kIllegalAddress, name);
    }

    template <class Work>
    Handle capture(Work work) const {
        Handle graph = nullptr;
        call("cuStreamBeginCapture", stream, 0);
        work();
        call("cuStreamEndCapture", stream, &graph);
        return graph;
    }
    static Handle instantiate(Handle graph) {
        return make("cuGraphInstantiateWithFlags", graph, uint64_t{0});
    }
    void replay(Handle executable, int times = 1) const {
        for (; times > 0; --times) call("cuGraphLaunch", executable, stream);
    }
    static std::vector<Handle> nodes_of(Handle graph) {
        size_t count = 64;
        std::vector<Handle> nodes(count);
        call("cuGraphGetNodes", graph, nodes.data(), &count);
        nodes.resize(count);
        return nodes;
    }

    Handle context;
    Handle stream;
    std::map<std::string, Handle> kernels;
    volatile uint32_t* word;
};

// ---- NVTX, reached as its header reaches it.

using Slot = void (*)();
std::array<std::array<Slot, 16>, 6> nvtx_slots;

void start_nvtx() {
    struct Callbacks {
        size_t size = sizeof(Callbacks);
        int (*get_table)(int, Slot***, unsigned*) = [](int module, Slot*** table, unsigned* last) {
            static std::array<std::array<Slot*, 16>, 6> tables;
            for (size_t id = 1; id < 16; ++id) tables[module][id] = &nvtx_slots[module][id];
            *table = tables[module].data();
            *last = 15;
            return 1;
        };
    };
    static const Callbacks callbacks;
    void* tool = dlopen(std::getenv("NVTX_INJECTION64_PATH"), RTLD_LAZY);
    const void* (*get_export_table)(uint32_t) = [](uint32_t) -> const void* { return &callbacks; };
    expect(invoke(dlsym(tool, "InitializeInjectionNvtx2"), get_export_table) == 1, "NVTX");

    // The functions of the extension for payloads go where no module's are.
    const struct Segment {
        size_t id = 0, count = 16;
        Slot* slots = nvtx_slots[0].data();
    } segment;
    const struct {
        std::array<uint16_t, 4> head;
        size_t count;
        const Segment* segments;
    } payloads{{3, 40, 2, 0x104}, 1, &segment};
    expect(invoke(dlsym(tool, "InitializeInjectionNvtxExtension"), &payloads) == 1, "NVTX");
}

template <class Result, class... Arguments>
Result nvtx(int module, int id, Arguments... arguments) {
    return reinterpret_cast<Result (*)(Arguments...)>(nvtx_slots[module][id])(arguments...);
}

struct Range {
    explicit Range(const char* name) { nvtx<int>(1, 9, name); }
    Range(const Range&) = delete;
    ~Range() { nvtx<int>(1, 11); }
};

void say_and_wait(const char* text) {
    std::puts(text);
    std::fflush(stdout);
    std::getchar();
}

// ---- What it can do.

void plain() {
    const Gpu gpu;
    for (int round = 0; round < 300; ++round) {
        gpu.launch("first", 50 * kMicrosecond);
        gpu.launch("second", 200 * kMicrosecond);
        if (round == 250) gpu.launch("rare", 40 * kMillisecond);
    }
    Gpu::wait();
}

void every_call() {
    const Gpu gpu;
    uint64_t ns = 0;
    void* parameters[] = {&ns};
    const struct {
        std::array<unsigned, 7> sizes = {1, 1, 1, 1, 1, 1, 0};
        Handle stream = nullptr;
        std::array<void*, 2> attributes = {};
    } configuration;
    call("cuLaunchKernelEx", &configuration, gpu.kernels.at("first"), parameters, nullptr);
    for (void* function : {find("cuLaunchKernel"), find("cuLaunchKernel", 2),
                           dlsym(driver, "cuLaunchKernel"), dlsym(driver, "cuLaunchKernel_ptsz")}) {
        expect(gpu.launch_by(function, "first", 0, nullptr) == 0, "a launch");
    }
    Handle memory = make("cuMemAlloc", size_t{4096});
    call("cuMemsetD8Async", memory, 0, size_t{4096}, gpu.stream);
    call("cuMemcpyDtoHAsync", gpu.word, memory, size_t{4}, gpu.stream);
    const int refused = invoke(find("cuLaunchKernel"), gpu.kernels.at("second"), 0U, 0U, 0U, 1U, 1U,
                               1U, 0U, gpu.stream, parameters, nullptr);
    std::printf("%d\n", refused);
    Gpu::wait();
}

void ranges() {
    start_nvtx();
    const Gpu gpu;
    Handle executable = Gpu::instantiate(gpu.capture([&] {
        const Range captured("captured");
        gpu.launch("second", 300 * kMicrosecond);
        gpu.launch("second", 300 * kMicrosecond);
    }));
    const struct {
        std::array<char, 32> head = {};
        int32_t type = 3;
        const void* message = nvtx<void*>(5, 11, nullptr, L"größe");
    } registered;
    Handle domain = nvtx<void*>(5, 12, "library");
    for (int round = 0; round < 20; ++round) {
        const Range step("step");
        gpu.launch("first", kMillisecond);
        nvtx<int>(5, 4, domain, &registered);
        gpu.launch("first", 2 * kMillisecond);
        round % 2 == 0 ? nvtx<int>(5, 5, domain) : nvtx<int>(0, 4, domain, nullptr, size_t{0});
        const auto started = nvtx<uint64_t>(1, 5, "replay");
        gpu.replay(executable);
        std::thread([started] { nvtx<void>(1, 7, started); }).join();
    }
    gpu.launch("other", kMillisecond);
    Gpu::wait();
}

// trouble stuck|fault_after plain|graph [streams]
void trouble() {
    start_nvtx();
    const Gpu gpu;
    const bool hangs = words[2] == "stuck";
    const auto work = [&] {
        gpu.launch("first", kMillisecond);
        {
            const Range layer("layer 7");
            gpu.launch(words[2].c_str(), (hangs ? 20'000 : 100) * kMillisecond);
        }
        gpu.launch("second", kMillisecond);
    };
    Handle executable = words[3] == "graph" ? Gpu::instantiate(gpu.capture(work)) : nullptr;
    if (words.size() > 4) gpu.launch("other", 5000 * kMillisecond, Gpu::new_stream());
    executable != nullptr ? gpu.replay(executable) : work();
    if (hangs) {
        Handle waiter = Gpu::new_stream();
        Handle event = make("cuEventCreate", 2U);
        call("cuEventRecord", event, gpu.stream);
        call("cuStreamWaitEvent", waiter, event, 0U);
        gpu.launch("rare", 0, waiter);
        say_and_wait("hung");
    } else {
        expect(invoke(find("cuCtxSynchronize")) == kIllegalAddress, "the fault's status");
    }
    std::abort();
}

// Its exit is held up once our thread has stopped, as by a driver that waits for the kernel.
void hang_at_exit() {
    std::atexit([] { say_and_wait("exiting"); });
    Gpu().launch("stuck", 50'000 * kMillisecond);
}

void wait_for_value() {
    const Gpu gpu;
    call("cuStreamWaitValue32", gpu.stream, gpu.word, 1U, 0U);
    say_and_wait("waiting");
    _exit(0);
}

void graph() {
    const Gpu gpu;
    Handle made = gpu.capture([&] {
        gpu.launch("first", 100 * kMicrosecond);
        Handle fork = Gpu::new_stream();
        Handle event = make("cuEventCreate", 2U);
        call("cuEventRecord", event, gpu.stream);
        call("cuStreamWaitEvent", fork, event, 0U);
        gpu.launch("second", 300 * kMicrosecond, fork);
        call("cuEventRecord", event, fork);
        call("cuStreamWaitEvent", gpu.stream, event, 0U);
    });
    Handle executable = Gpu::instantiate(made);
    expect(Gpu::nodes_of(made).size() == 2, "the program's graph");
    call("cuGraphDestroy", made);
    gpu.replay(executable, 50);
    call("cuGraphExecDestroy", executable);
    Gpu::wait();
}

void updates() {
    const Gpu gpu;
    const auto storing = [&](uint32_t value) {
        return gpu.capture([&] { gpu.launch("store_after", 0, nullptr, value); });
    };
    const auto expect_stored = [&](Handle executable, uint32_t value) {
        *gpu.word = 0;
        gpu.replay(executable);
        Gpu::wait();
        expect(*gpu.word == value, "the value that a replay stored");
    };
    const auto set_kernel = [&](Handle executable, Handle node, const char* name, uint32_t value) {
        uint64_t ns = 0;
        auto* address = gpu.word;
        void* parameters[] = {&ns, &address, &value};
        const KernelNode kernel{.function = gpu.kernels.at(name), .parameters = parameters};
        call("cuGraphExecKernelNodeSetParams", executable, node, &kernel);
    };
    Handle made = storing(1);
    Handle node = Gpu::nodes_of(made)[0];
    Handle executable = Gpu::instantiate(made);
    expect_stored(executable, 1);
    set_kernel(executable, node, "store_after", 2);
    expect_stored(executable, 2);
    call("cuGraphNodeSetEnabled", executable, node, 0U);
    expect_stored(executable, 0);
    call("cuGraphNodeSetEnabled", executable, node, 1U);
    set_kernel(executable, node, "other", 0);
    expect_stored(executable, 0);

    std::array<void*, 3> outcome{};
    executable = Gpu::instantiate(made);
    call("cuGraphExecUpdate", executable, storing(3), &outcome);
    expect_stored(executable, 3);

    Handle outer = make("cuGraphCreate", 0U);
    Handle child = make("cuGraphAddChildGraphNode", outer, nullptr, size_t{0}, storing(4));
    Handle nested = Gpu::instantiate(outer);
    expect_stored(nested, 4);
    call("cuGraphExecChildGraphNodeSetParams", nested, child, storing(5));
    expect_stored(nested, 5);
}

// The second launch is quick and on another stream, but must follow the first.
void order() {
    const Gpu gpu;
    Handle made = gpu.capture([&] { gpu.launch("store_after", 100 * kMillisecond, nullptr, 1); });
    Handle executable = Gpu::instantiate(made);
    Handle quick = gpu.capture([&] { gpu.launch("store_after", 0, nullptr, 2); });
    Handle other = Gpu::new_stream();
    std::array<void*, 3> outcome{};
    gpu.replay(executable);
    call("cuGraphExecUpdate", executable, quick, &outcome);
    call("cuGraphLaunch", executable, other);
    call("cuStreamSynchronize", other);
    expect(invoke(find("cuStreamQuery"), gpu.stream) == 0 && *gpu.word == 2, "the launches' order");

    // A node of the first graph is not one of the twin that the update made.
    call("cuGraphNodeSetEnabled", executable, Gpu::nodes_of(made)[0], 0U);
    *gpu.word = 0;
    gpu.replay(executable);
    Gpu::wait();
    expect(*gpu.word == 0, "a node that is switched off");
}

void threads() {
    start_nvtx();
    int devices = 0;
    call("cuInit", 0U);
    call("cuDeviceGetCount", &devices);
    const std::array<Gpu, 2> gpus = {Gpu(0), Gpu(1 % devices)};
    std::array<std::thread, 8> all;
    for (size_t index = 0; std::thread & thread : all) {
        thread = std::thread([&gpu = gpus[index++ % 2]] {
            gpu.enter();
            const Range range("thread");
            for (int round = 0; round < 100; ++round) {
                Handle own = Gpu::new_stream();
                gpu.launch("first", kMicrosecond, own);
                gpu.launch("second", kMicrosecond); // on the stream that they share
                call("cuStreamDestroy", own);
            }
            Gpu::wait();
        });
    }
    for (std::thread& thread : all) thread.join();
}

void reset() {
    for (int round = 0; round < 5; ++round) {
        const Gpu gpu;
        gpu.replay(Gpu::instantiate(gpu.capture([&] { gpu.launch("second", kMicrosecond); })));
        for (int launch = 0; launch < 20; ++launch) gpu.launch("first", 100 * kMicrosecond);
        call("cuDevicePrimaryCtxReset", 0);
    }
}

void forks() {
    const auto in_child = [](auto work) {
        const pid_t child = fork();
        if (child == 0) {
            work();
            _exit(0);
        }
        int status = 0;
        expect(waitpid(child, &status, 0) == child && status == 0, "the child's status");
    };
    in_child([] { Gpu().launch("first", 0); });
    const Gpu gpu;
    gpu.launch("second", 0);
    void* launch = find("cuLaunchKernel");
    in_child(
        [&] { expect(gpu.launch_by(launch, "other", 0, nullptr) != 0, "a launch after a fork"); });
    gpu.launch("second", 0);
    Gpu::wait();
}

// Rank 2 never joins the others.
void rank() {
    const Gpu gpu;
    if (std::string(std::getenv("RANK")) != "2")
        gpu.launch("stuck", 20'000 * kMillisecond);
    else
        gpu.launch("first", 0);
    say_and_wait("hung");
    _exit(0);
}

// refused NAME N: the test driver refuses the nth such call. It says whether there were that many.
void refused() {
    const Gpu gpu;
    Handle made = gpu.capture([&] { gpu.launch("store_after", 0, nullptr, 2); });
    void* instantiate = find("cuGraphInstantiateWithFlags");
    void* replay = find("cuGraphLaunch");
    void* launch = find("cuLaunchKernel");
    invoke(dlsym(driver, "fake_cuda_fail_call"), words[2].c_str(), std::stol(words[3]), 2);
    Handle executable = nullptr;
    expect(gpu.launch_by(launch, "first", 0, gpu.stream) == 0, "a launch");
    expect(invoke(instantiate, &executable, made, uint64_t{0}) == 0, "an instantiation");
    expect(invoke(replay, executable, gpu.stream) == 0, "a replay");
    Gpu::wait();
    expect(*gpu.word == 2, "the value that a replay stored");
    const auto failed = reinterpret_cast<const char* (*)()>(dlsym(driver, "fake_cuda_failed_call"));
    std::puts(failed() != nullptr ? "refused" : "not reached");
}

// The test driver does not tell us the context of the launch that faults.
void unfollowed_fault() {
    const Gpu gpu;
    call("cuStreamWaitValue32", gpu.stream, gpu.word, 1U, 0U); // until both are queued
    invoke(dlsym(driver, "fake_cuda_fail_call"), "cuStreamGetCtx", 1L, 2);
    gpu.launch("fault_after", 100 * kMillisecond);
    gpu.launch("second", 0);
    *gpu.word = 1;
    expect(invoke(find("cuCtxSynchronize")) == kIllegalAddress, "the fault's status");
}

// The watcher's query begins during the first kernel, and looks only after the second's fault.
void held_up_at_fault() {
    const Gpu gpu;
    gpu.launch("first", 200 * kMillisecond);
    gpu.launch("fault_after", 50 * kMillisecond);
    usleep(50'000);
    invoke(dlsym(driver, "fake_cuda_hold_up_call"), "cuEventQuery", 300L);
    expect(invoke(find("cuCtxSynchronize")) == kIllegalAddress, "the fault's status");
}

// first_to_meet_fault CALL. Our thread's query is slow, as a real one is at a fault.
void first_to_meet_fault() {
    const Gpu gpu;
    Handle made = make("cuEventCreate", 2U);
    gpu.launch("fault_after", 100 * kMillisecond);
    usleep(20'000);
    invoke(dlsym(driver, "fake_cuda_hold_up_call"), "cuEventQuery", 600L);
    const auto meet = [&] {
        void* function = find(words[2].c_str());
        if (words[2] == "cuEventRecord") return invoke(function, made, gpu.stream);
        return invoke(function, &made, size_t{2});
    };
    while (meet() != kIllegalAddress) usleep(10'000);
    std::abort();
}

void bypass() {
    Gpu().launch("first", 0);
    say_and_wait("launched");
}

} // namespace

int main(int count, char** given) {
    words.assign(given, given + count);
    const std::map<std::string, void (*)()> acts = {{"plain", plain},
                                                    {"every_call", every_call},
                                                    {"ranges", ranges},
                                                    {"trouble", trouble},
                                                    {"graph", graph},
                                                    {"updates", updates},
                                                    {"order", order},
                                                    {"threads", threads},
                                                    {"reset", reset},
                                                    {"forks", forks},
                                                    {"rank", rank},
                                                    {"refused", refused},
                                                    {"bypass", bypass},
                                                    {"unfollowed_fault", unfollowed_fault},
                                                    {"held_up_at_fault", held_up_at_fault},
                                                    {"first_to_meet_fault", first_to_meet_fault},
                                                    {"hang_at_exit", hang_at_exit},
                                                    {"wait_for_value", wait_for_value}};
    driver = dlopen(words.at(1) == "bypass" ? words.at(2).c_str() : "libcuda.so.1", RTLD_NOW);
    expect(driver != nullptr, "the driver's file");
    acts.at(words[1])();
}
