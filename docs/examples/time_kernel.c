/* Launches a kernel of its own and times it, first with a pair of events and then with a bench.
 * It needs an NVIDIA driver, but no CUDA toolkit:
 *
 *     cc time_kernel.c $(pkg-config --cflags --libs gpuevent) -ldl && ./a.out
 */
#include <dlfcn.h>
#include <gpuevent/gpuevent.h>
#include <stdio.h>
#include <stdlib.h>

/* spin(ns) runs until the GPU's clock has moved on by `ns`. */
static const char spin_ptx[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"
    ".visible .entry spin(.param .u64 ns) {\n"
    "    .reg .u64 %length, %now, %until;\n"
    "    .reg .pred %early;\n"
    "    ld.param.u64 %length, [ns];\n"
    "    mov.u64 %now, %globaltimer;\n"
    "    add.u64 %until, %now, %length;\n"
    "AGAIN:\n"
    "    mov.u64 %now, %globaltimer;\n"
    "    setp.lt.u64 %early, %now, %until;\n"
    "    @%early bra AGAIN;\n"
    "    ret;\n"
    "}\n";

/* With the toolkit, include cuda.h and link -lcuda instead. */
static int (*cuModuleLoadData)(void** module, const void* image);
static int (*cuModuleGetFunction)(void** function, void* module, const char* name);
static int (*cuModuleUnload)(void* module);
static int (*cuLaunchKernel)(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z,
                             unsigned shared_bytes, void* stream, void** arguments, void** extra);

static void check(evt_status status) {
    if (status == EVT_OK) return;
    fprintf(stderr, "%s: %s\n", evt_status_name(status), evt_last_error());
    exit(EXIT_FAILURE);
}

static void check_cuda(const char* call, int result) {
    if (result == 0) return;
    fprintf(stderr, "%s failed with CUresult %d\n", call, result);
    exit(EXIT_FAILURE);
}

static void* found(void* address) {
    if (address != NULL) return address;
    fprintf(stderr, "%s\n", dlerror());
    exit(EXIT_FAILURE);
}

static void load_the_driver_that_gpuevent_uses(void) {
    evt_backend_info cuda = {.size = sizeof cuda};
    check(evt_backend_describe(EVT_BACKEND_CUDA, &cuda));
    void* driver = found(dlopen(cuda.library, RTLD_NOW));
    *(void**)&cuModuleLoadData = found(dlsym(driver, "cuModuleLoadData"));
    *(void**)&cuModuleGetFunction = found(dlsym(driver, "cuModuleGetFunction"));
    *(void**)&cuModuleUnload = found(dlsym(driver, "cuModuleUnload"));
    *(void**)&cuLaunchKernel = found(dlsym(driver, "cuLaunchKernel"));
}

static void launch(void* kernel, evt_stream stream, uint64_t ns) {
    void* native = NULL;
    check(evt_stream_native(stream, &native));
    void* arguments[] = {&ns};
    check_cuda("cuLaunchKernel",
               cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, native, arguments, NULL));
}

static double time_with_events(void* kernel, evt_stream stream, uint64_t ns) {
    evt_event start = NULL;
    evt_event end = NULL;
    check(evt_create(NULL, EVT_DEFAULT, &start));
    check(evt_create(NULL, EVT_DEFAULT, &end));

    check(evt_record(start, stream));
    launch(kernel, stream, ns);
    check(evt_record(end, stream));

    double ms = 0;
    check(evt_synchronize(end));
    check(evt_elapsed_ms(start, end, &ms));
    evt_destroy(start);
    evt_destroy(end);
    return ms;
}

static double time_with_bench(void* kernel, evt_stream stream, uint64_t ns) {
    evt_bench bench = NULL;
    check(evt_bench_create(stream, NULL, &bench));

    int32_t more = 0;
    for (check(evt_bench_next(bench, &more)); more; check(evt_bench_next(bench, &more))) {
        launch(kernel, stream, ns);
    }

    evt_bench_stats stats = {.size = sizeof stats};
    check(evt_bench_result(bench, &stats));
    evt_bench_destroy(bench);
    return stats.median_ms;
}

int main(void) {
    load_the_driver_that_gpuevent_uses();

    evt_context context = NULL;
    evt_stream stream = NULL;
    evt_device_info device = {.size = sizeof device};
    check(evt_context_open(EVT_BACKEND_CUDA, 0, &context));
    check(evt_context_info(context, &device));
    check(evt_stream_create(context, EVT_STREAM_NON_BLOCKING, 0, &stream));

    /* Our own driver calls need a current context; gpuevent's calls do not. */
    check(evt_context_push(context));
    void* module = NULL;
    void* kernel = NULL;
    check_cuda("cuModuleLoadData", cuModuleLoadData(&module, spin_ptx));
    check_cuda("cuModuleGetFunction", cuModuleGetFunction(&kernel, module, "spin"));

    const uint64_t ns = 100000;
    launch(kernel, stream, ns); /* the first launch is slow */
    check(evt_stream_synchronize(stream));

    printf("A kernel that spins for %.0f us, on %s\n", (double)ns / 1000, device.name);
    printf("pair of events: %.2f us\n", 1000 * time_with_events(kernel, stream, ns));
    printf("bench:          %.2f us\n", 1000 * time_with_bench(kernel, stream, ns));

    check_cuda("cuModuleUnload", cuModuleUnload(module));
    check(evt_context_pop(context));
    evt_stream_destroy(stream);
    evt_context_destroy(context);
    return EXIT_SUCCESS;
}
