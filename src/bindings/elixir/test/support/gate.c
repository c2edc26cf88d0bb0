/* A NIF that holds a CUDA stream back until told otherwise, through the driver, real or not. */
#include <dlfcn.h>
#include <erl_nif.h>
#include <stdint.h>

enum { PAGE_SIZE = 4096, GATES = PAGE_SIZE / sizeof(uint32_t), DEVICE_MAP = 2 };

static volatile uint32_t* words;

static int call(void* driver, const char* name, uint64_t a, uint64_t b, uint64_t c) {
    int (*function)(uint64_t, uint64_t, uint64_t, uint64_t) = NULL;
    *(void**)&function = dlsym(driver, name);
    return function ? function(a, b, c, 0) : -1;
}

/* (driver file with NUL, CUcontext, CUstream, gate number) -> CUresult */
static ERL_NIF_TERM shut(ErlNifEnv* env, int argc, const ERL_NIF_TERM argv[]) {
    (void)argc;
    ErlNifBinary file;
    uint64_t context = 0;
    uint64_t stream = 0;
    unsigned gate = 0;
    if (!enif_inspect_binary(env, argv[0], &file) || !enif_get_uint64(env, argv[1], &context) ||
        !enif_get_uint64(env, argv[2], &stream) || !enif_get_uint(env, argv[3], &gate) ||
        gate >= GATES) {
        return enif_make_badarg(env);
    }
    void* driver = dlopen((const char*)file.data, RTLD_NOW);
    uint64_t page = 0;
    int result = driver ? call(driver, "cuCtxPushCurrent_v2", context, 0, 0) : -1;
    if (result != 0) return enif_make_int(env, result);
    if (!words) result = call(driver, "cuMemHostAlloc", (uintptr_t)&words, PAGE_SIZE, DEVICE_MAP);
    if (result == 0) {
        words[gate] = 0;
        result =
            call(driver, "cuMemHostGetDevicePointer_v2", (uintptr_t)&page, (uintptr_t)words, 0);
    }
    if (result == 0) {
        result = call(driver, "cuStreamWaitValue32_v2", stream, page + (gate * sizeof *words), 1);
    }
    call(driver, "cuCtxPopCurrent_v2", (uintptr_t)&context, 0, 0);
    return enif_make_int(env, result);
}

static ERL_NIF_TERM release(ErlNifEnv* env, int argc, const ERL_NIF_TERM argv[]) {
    (void)argc;
    unsigned gate = 0;
    if (!enif_get_uint(env, argv[0], &gate) || gate >= GATES || !words)
        return enif_make_badarg(env);
    words[gate] = 1;
    return enif_make_atom(env, "ok");
}

static ErlNifFunc nifs[] = {{"shut", 4, shut, ERL_NIF_DIRTY_JOB_IO_BOUND}, {"open", 1, release, 0}};

ERL_NIF_INIT(Elixir.GpuEvent.Gate, nifs, NULL, NULL, NULL, NULL)
