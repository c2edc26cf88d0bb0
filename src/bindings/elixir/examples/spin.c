/* The NIF of time_kernel.exs: it loads a kernel and launches it through the CUDA driver. It stands
 * for your own NIF, and needs no CUDA toolkit. */
#include <dlfcn.h>
#include <erl_nif.h>
#include <stdbool.h>

enum { COMPILER_STACK_KILOWORDS = 1024 };

/* With the toolkit, include cuda.h and link -lcuda instead. */
static int (*cuCtxPushCurrent)(void* context);
static int (*cuCtxPopCurrent)(void** context);
static int (*cuModuleLoadData)(void** module, const void* image);
static int (*cuModuleGetFunction)(void** function, void* module, const char* name);
static int (*cuLaunchKernel)(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z,
                             unsigned shared_bytes, void* stream, void** arguments, void** extra);

static void* context;
static void* kernel;

static bool open_driver(const char* file) {
    void* driver = dlopen(file, RTLD_NOW);
    if (!driver) return false;
    *(void**)&cuCtxPushCurrent = dlsym(driver, "cuCtxPushCurrent_v2");
    *(void**)&cuCtxPopCurrent = dlsym(driver, "cuCtxPopCurrent_v2");
    *(void**)&cuModuleLoadData = dlsym(driver, "cuModuleLoadData");
    *(void**)&cuModuleGetFunction = dlsym(driver, "cuModuleGetFunction");
    *(void**)&cuLaunchKernel = dlsym(driver, "cuLaunchKernel");
    return cuCtxPushCurrent && cuCtxPopCurrent && cuModuleLoadData && cuModuleGetFunction &&
           cuLaunchKernel;
}

/* gpuevent lends native handles as integers. */
static bool get_pointer(ErlNifEnv* env, ERL_NIF_TERM term, void** pointer) {
    ErlNifUInt64 address = 0;
    if (!enif_get_uint64(env, term, &address)) return false;
    *pointer = (void*)address; // NOLINT(performance-no-int-to-ptr)
    return true;
}

static ERL_NIF_TERM make_result(ErlNifEnv* env, int result) {
    if (result == 0) return enif_make_atom(env, "ok");
    return enif_make_tuple2(env, enif_make_atom(env, "error"), enif_make_int(env, result));
}

typedef struct {
    ErlNifBinary ptx;
    int result;
} compilation;

static void* compile(void* argument) {
    compilation* task = argument;
    task->result = cuCtxPushCurrent(context);
    if (task->result != 0) return NULL;
    void* module = NULL;
    task->result = cuModuleLoadData(&module, task->ptx.data);
    if (task->result == 0) task->result = cuModuleGetFunction(&kernel, module, "spin");
    void* popped = NULL;
    cuCtxPopCurrent(&popped);
    return NULL;
}

/* (driver's file, CUcontext, PTX) -> :ok | {:error, CUresult}. The texts end in NUL. */
static ERL_NIF_TERM load_kernel(ErlNifEnv* env, int argc, const ERL_NIF_TERM argv[]) {
    (void)argc;
    ErlNifBinary file;
    compilation task = {0};
    if (!enif_inspect_binary(env, argv[0], &file) || !get_pointer(env, argv[1], &context) ||
        !enif_inspect_binary(env, argv[2], &task.ptx) || !open_driver((const char*)file.data)) {
        return enif_make_badarg(env);
    }
    /* The driver compiles PTX on its caller's stack, and a dirty scheduler's is small. */
    ErlNifThreadOpts* options = enif_thread_opts_create("spin_compiler");
    if (!options) return enif_raise_exception(env, enif_make_atom(env, "system_limit"));
    options->suggested_stack_size = COMPILER_STACK_KILOWORDS;
    ErlNifTid thread = NULL;
    const int error = enif_thread_create("spin_compiler", &thread, compile, &task, options);
    enif_thread_opts_destroy(options);
    if (error != 0) return enif_raise_exception(env, enif_make_atom(env, "system_limit"));
    enif_thread_join(thread, NULL);
    return make_result(env, task.result);
}

/* (CUstream, nanoseconds) -> :ok | {:error, CUresult} */
static ERL_NIF_TERM launch(ErlNifEnv* env, int argc, const ERL_NIF_TERM argv[]) {
    (void)argc;
    void* stream = NULL;
    ErlNifUInt64 ns = 0;
    if (!kernel || !get_pointer(env, argv[0], &stream) || !enif_get_uint64(env, argv[1], &ns)) {
        return enif_make_badarg(env);
    }
    /* A process moves between threads, so each call makes the context current for itself. */
    int result = cuCtxPushCurrent(context);
    if (result == 0) {
        void* arguments[] = {&ns};
        result = cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL);
        void* popped = NULL;
        cuCtxPopCurrent(&popped);
    }
    return make_result(env, result);
}

/* Dirty, since a launch blocks while the stream's queue is full. */
static ErlNifFunc nifs[] = {
    {"load_kernel", 3, load_kernel, ERL_NIF_DIRTY_JOB_IO_BOUND},
    {"launch", 2, launch, ERL_NIF_DIRTY_JOB_IO_BOUND},
};

ERL_NIF_INIT(Elixir.Spin, nifs, NULL, NULL, NULL, NULL)
