/* Times an OpenCL kernel of its own, on a context and a queue of its own: first with a pair of
 * events and then with a bench. It exits with 77 if there is no OpenCL device.
 *
 *     cc time_opencl_kernel.c $(pkg-config --cflags --libs gpuevent) -lOpenCL && ./a.out
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <gpuevent/gpuevent.h>
#include <stdio.h>
#include <stdlib.h>

static const char* source =
    "__kernel void stir(__global uint* out) {\n"
    "    uint state = get_global_id(0);\n"
    "    for (int round = 0; round < 1000; ++round) state = (state ^ (state >> 7)) * 69069u + 1u;\n"
    "    out[get_global_id(0)] = state;\n"
    "}\n";
static const size_t items = 16384;

static void check(evt_status status) {
    if (status == EVT_OK) return;
    fprintf(stderr, "%s: %s\n", evt_status_name(status), evt_last_error());
    exit(EXIT_FAILURE);
}

static void check_cl(const char* call, cl_int error) {
    if (error == CL_SUCCESS) return;
    fprintf(stderr, "%s failed with %d\n", call, error);
    exit(EXIT_FAILURE);
}

static cl_device_id find_device(cl_device_type type) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    check_cl("clGetPlatformIDs", clGetPlatformIDs(16, platforms, &count));
    for (cl_uint index = 0; index < count && index < 16; ++index) {
        cl_device_id device = NULL;
        if (clGetDeviceIDs(platforms[index], type, 1, &device, NULL) == CL_SUCCESS) return device;
    }
    return NULL;
}

static cl_kernel build_kernel(cl_context context, cl_mem out) {
    cl_int error = CL_SUCCESS;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &error);
    check_cl("clCreateProgramWithSource", error);
    check_cl("clBuildProgram", clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "stir", &error);
    check_cl("clCreateKernel", error);
    check_cl("clSetKernelArg", clSetKernelArg(kernel, 0, sizeof(cl_mem), (const void*)&out));
    clReleaseProgram(program);
    return kernel;
}

static void launch(cl_command_queue queue, cl_kernel kernel) {
    check_cl("clEnqueueNDRangeKernel",
             clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
}

static void time_kernel(cl_context own_context, cl_command_queue queue, cl_kernel kernel) {
    evt_context context = NULL;
    evt_stream stream = NULL;
    evt_device_info device = {.size = sizeof device};
    check(evt_context_wrap(EVT_BACKEND_OPENCL, own_context, &context));
    check(evt_stream_wrap(context, queue, &stream));
    check(evt_context_info(context, &device));
    printf("On %s\n", device.name);

    evt_event start = NULL;
    evt_event end = NULL;
    double ms = 0;
    check(evt_create(context, EVT_DEFAULT, &start));
    check(evt_create(context, EVT_DEFAULT, &end));
    check(evt_record(start, stream));
    launch(queue, kernel);
    check(evt_record(end, stream));
    check(evt_synchronize(end));
    check(evt_elapsed_ms(start, end, &ms));
    printf("first launch, which may compile: %.3f ms\n", ms);

    evt_bench bench = NULL;
    evt_bench_stats stats = {.size = sizeof stats};
    int32_t more = 0;
    check(evt_bench_create(stream, NULL, &bench));
    for (check(evt_bench_next(bench, &more)); more; check(evt_bench_next(bench, &more))) {
        launch(queue, kernel);
    }
    check(evt_bench_result(bench, &stats));
    printf("median of %llu launches: %.3f ms\n", (unsigned long long)stats.count, stats.median_ms);

    check(evt_bench_destroy(bench));
    check(evt_destroy(end));
    check(evt_destroy(start));
    check(evt_stream_destroy(stream));
    check(evt_context_destroy(context));
}

int main(void) {
    int32_t devices = 0;
    if (evt_device_count(EVT_BACKEND_OPENCL, &devices) != EVT_OK) {
        fprintf(stderr, "%s\n", evt_last_error());
        return 77;
    }
    cl_device_id device = find_device(CL_DEVICE_TYPE_GPU);
    if (device == NULL) device = find_device(CL_DEVICE_TYPE_ALL);

    cl_int error = CL_SUCCESS;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    check_cl("clCreateContext", error);
    /* Without profiling, events order the work but cannot time it. */
    cl_command_queue queue =
        clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &error);
    check_cl("clCreateCommandQueue", error);
    cl_mem out = clCreateBuffer(context, CL_MEM_WRITE_ONLY, items * sizeof(cl_uint), NULL, &error);
    check_cl("clCreateBuffer", error);
    cl_kernel kernel = build_kernel(context, out);

    time_kernel(context, queue, kernel);

    clReleaseKernel(kernel);
    clReleaseMemObject(out);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return EXIT_SUCCESS;
}
