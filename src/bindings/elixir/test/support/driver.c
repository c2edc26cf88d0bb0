/* A NIF that calls the CUDA driver, real or not, as another library would. */
#include <dlfcn.h>
#include <erl_nif.h>
#include <stdint.h>

enum { MAX_ARGUMENTS = 11 }; /* as many as cuLaunchKernel takes */

typedef uint64_t word;

static int call(void* driver, const char* name, const word* w) {
    int (*function)(word, word, word, word, word, word, word, word, word, word, word) = NULL;
    *(void**)&function = dlsym(driver, name);
    if (!function) return -1;
    return function(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10]);
}

/* A number is passed by value, a binary by address, and an atom as the address of `out`. */
static word to_word(ErlNifEnv* env, ERL_NIF_TERM term, const word* out) {
    ErlNifBinary binary;
    word number = 0;
    if (enif_inspect_binary(env, term, &binary)) return (uintptr_t)binary.data;
    return enif_get_uint64(env, term, &number) ? number : (uintptr_t)out;
}

/* (driver file with NUL, CUcontext, function with NUL, arguments) -> {CUresult, out} */
static ERL_NIF_TERM invoke(ErlNifEnv* env, int argc, const ERL_NIF_TERM argv[]) {
    (void)argc;
    ErlNifBinary file;
    ErlNifBinary name;
    word context[MAX_ARGUMENTS] = {0};
    if (!enif_inspect_binary(env, argv[0], &file) || !enif_get_uint64(env, argv[1], context) ||
        !enif_inspect_binary(env, argv[2], &name)) {
        return enif_make_badarg(env);
    }
    word out = 0;
    word words[MAX_ARGUMENTS] = {0};
    ERL_NIF_TERM item = 0;
    ERL_NIF_TERM rest = argv[3];
    for (int i = 0; i < MAX_ARGUMENTS && enif_get_list_cell(env, rest, &item, &rest); ++i) {
        words[i] = to_word(env, item, &out);
    }
    void* driver = dlopen((const char*)file.data, RTLD_NOW);
    int result = driver ? call(driver, "cuCtxPushCurrent_v2", context) : -1;
    if (result == 0) {
        result = call(driver, (const char*)name.data, words);
        const word popped[MAX_ARGUMENTS] = {(uintptr_t)context};
        call(driver, "cuCtxPopCurrent_v2", popped);
    }
    return enif_make_tuple2(env, enif_make_int(env, result), enif_make_uint64(env, out));
}

/* (address, 32-bit value) -> :ok */
static ERL_NIF_TERM store(ErlNifEnv* env, int argc, const ERL_NIF_TERM argv[]) {
    (void)argc;
    word address = 0;
    unsigned value = 0;
    if (!enif_get_uint64(env, argv[0], &address) || !enif_get_uint(env, argv[1], &value)) {
        return enif_make_badarg(env);
    }
    *(volatile uint32_t*)address = value; // NOLINT(performance-no-int-to-ptr): the driver's memory
    return enif_make_atom(env, "ok");
}

static ErlNifFunc nifs[] = {
    {"invoke", 4, invoke, ERL_NIF_DIRTY_JOB_IO_BOUND},
    {"store", 2, store, 0},
};

ERL_NIF_INIT(Elixir.GpuEvent.Driver, nifs, NULL, NULL, NULL, NULL)
