/* Calls libgpuevent for GpuEvent.Native, which holds the signatures and checks the arguments.
 *
 * Every function of the ABI takes at most six integers or pointers and returns an integer. 64-bit
 * Linux passes all of these in the same registers, so one function type serves for every call.
 */
#include <dlfcn.h>
#include <erl_nif.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { MAX_ARGUMENTS = 6 };

typedef uint64_t word;

typedef struct {
    int32_t (*call)(word, word, word, word, word, word);
    const char* (*last_error)(void);
} function;

typedef struct {
    word value;
    function destroy;
    bool selected;
    int fd;
} handle;

typedef struct {
    ErlNifResourceType* function;
    ErlNifResourceType* handle;
} types;

static const types* types_of(ErlNifEnv* env) { return enif_priv_data(env); }

static bool get_function(ErlNifEnv* env, ERL_NIF_TERM term, function** found) {
    return enif_get_resource(env, term, types_of(env)->function, (void**)found);
}

static bool get_handle(ErlNifEnv* env, ERL_NIF_TERM term, handle** found) {
    return enif_get_resource(env, term, types_of(env)->handle, (void**)found);
}

/* Zeroed, and owned by the term. */
static void* new_resource(ErlNifEnv* env, ErlNifResourceType* type, size_t size,
                          ERL_NIF_TERM* term) {
    void* resource = memset(enif_alloc_resource(type, size), 0, size);
    *term = enif_make_resource(env, resource);
    enif_release_resource(resource);
    return resource;
}

static ERL_NIF_TERM make_text(ErlNifEnv* env, const char* text) {
    const size_t size = text ? strlen(text) : 0;
    ERL_NIF_TERM term = 0;
    unsigned char* bytes = enif_make_new_binary(env, size, &term);
    if (size > 0) memcpy(bytes, text, size); // NOLINT(bugprone-not-null-terminated-result): sized
    return term;
}

/* ---- Arguments ---- */

static bool get_scalar(ErlNifEnv* env, ERL_NIF_TERM term, word* value) {
    handle* owner = NULL;
    if (get_handle(env, term, &owner)) {
        *value = owner->value;
        return true;
    }
    if (enif_is_ref(env, term)) { /* such as another node's: the library refuses it */
        *value = UINT64_MAX;
        return true;
    }
    return enif_get_uint64(env, term, value) || enif_get_int64(env, term, (ErlNifSInt64*)value);
}

/* A binary stands for itself, and anything else in a list for one word: a handle or a number for
 * its value, a binary in a tuple for its address. The copy is aligned and writable. */
static bool get_memory(ErlNifEnv* env, ERL_NIF_TERM list, word* address, ERL_NIF_TERM* copy) {
    ERL_NIF_TERM item = 0;
    ErlNifBinary binary;
    size_t size = 0;
    for (ERL_NIF_TERM rest = list; enif_get_list_cell(env, rest, &item, &rest);) {
        size += enif_inspect_binary(env, item, &binary) ? binary.size : sizeof(word);
    }
    unsigned char* next = enif_make_new_binary(env, size, copy);
    *address = (uintptr_t)next;
    while (enif_get_list_cell(env, list, &item, &list)) {
        word value = 0;
        int arity = 0;
        const ERL_NIF_TERM* inner = NULL;
        if (enif_inspect_binary(env, item, &binary)) {
            next = (unsigned char*)memcpy(next, binary.data, binary.size) + binary.size;
            continue;
        }
        if (enif_get_tuple(env, item, &arity, &inner)) {
            if (arity != 1 || !enif_inspect_binary(env, inner[0], &binary)) return false;
            value = (uintptr_t)binary.data;
        } else if (!get_scalar(env, item, &value)) {
            return false;
        }
        next = (unsigned char*)memcpy(next, &value, sizeof value) + sizeof value;
    }
    return true;
}

/* A number or a handle is passed by value and a list as memory. A function stands for a place to
 * put a new handle, which that function will destroy. `after` is what the argument has become once
 * the call is over. */
static bool get_argument(ErlNifEnv* env, ERL_NIF_TERM term, word* value, ERL_NIF_TERM* after) {
    function* destroy = NULL;
    if (get_function(env, term, &destroy)) {
        handle* owner = new_resource(env, types_of(env)->handle, sizeof *owner, after);
        owner->destroy = *destroy;
        *value = (uintptr_t)&owner->value;
        return true;
    }
    *after = term;
    return enif_is_list(env, term) ? get_memory(env, term, value, after)
                                   : get_scalar(env, term, value);
}

/* ---- NIFs ---- */

/* (function, arguments) -> {result, arguments afterwards, last error}. The last error belongs to
 * the OS thread, which the process may leave as soon as this returns. */
static ERL_NIF_TERM call(ErlNifEnv* env, int argc, const ERL_NIF_TERM argv[]) {
    (void)argc;
    function* callee = NULL;
    if (!get_function(env, argv[0], &callee)) return enif_make_badarg(env);
    word words[MAX_ARGUMENTS] = {0};
    ERL_NIF_TERM after[MAX_ARGUMENTS];
    ERL_NIF_TERM item = 0;
    unsigned count = 0;
    for (ERL_NIF_TERM rest = argv[1]; enif_get_list_cell(env, rest, &item, &rest); ++count) {
        if (count == MAX_ARGUMENTS || !get_argument(env, item, &words[count], &after[count])) {
            return enif_make_badarg(env);
        }
    }
    const int32_t result = callee->call(words[0], words[1], words[2], words[3], words[4], words[5]);
    const ERL_NIF_TERM message = make_text(env, result == 0 ? NULL : callee->last_error());
    if (enif_thread_type() == ERL_NIF_THR_NORMAL_SCHEDULER) enif_consume_timeslice(env, 1);
    return enif_make_tuple3(env, enif_make_int(env, result),
                            enif_make_list_from_array(env, after, count), message);
}

/* (file, only if loaded?, names) -> a function or nil for each name, or the loader's message.
 * The file and the names end in NUL. The library is never unloaded. */
static ERL_NIF_TERM open_library(ErlNifEnv* env, int argc, const ERL_NIF_TERM argv[]) {
    (void)argc;
    ErlNifBinary text;
    if (!enif_inspect_binary(env, argv[0], &text)) return enif_make_badarg(env);
    const bool only_if_loaded = enif_is_identical(argv[1], enif_make_atom(env, "true"));
    void* library = dlopen((const char*)text.data, RTLD_NOW | (only_if_loaded ? RTLD_NOLOAD : 0));
    if (!library) return make_text(env, dlerror()); // NOLINT(concurrency-mt-unsafe): per thread

    ERL_NIF_TERM found = enif_make_list(env, 0);
    ERL_NIF_TERM name = 0;
    for (ERL_NIF_TERM rest = argv[2]; enif_get_list_cell(env, rest, &name, &rest);) {
        if (!enif_inspect_binary(env, name, &text)) return enif_make_badarg(env);
        void* address = dlsym(library, (const char*)text.data);
        void* last_error = dlsym(library, "evt_last_error");
        ERL_NIF_TERM term = enif_make_atom(env, "nil");
        if (address && last_error) {
            function* entry = new_resource(env, types_of(env)->function, sizeof *entry, &term);
            *(void**)&entry->call = address;
            *(void**)&entry->last_error = last_error;
        }
        found = enif_make_list_cell(env, term, found);
    }
    enif_make_reverse_list(env, found, &found);
    return found;
}

/* (notifier, its descriptor) -> :ok. The caller gets one message when the descriptor is readable.
 */
static ERL_NIF_TERM select_read(ErlNifEnv* env, int argc, const ERL_NIF_TERM argv[]) {
    (void)argc;
    handle* owner = NULL;
    if (!get_handle(env, argv[0], &owner) || !enif_get_int(env, argv[1], &owner->fd)) {
        return enif_make_badarg(env);
    }
    ErlNifPid self;
    if (!owner->selected) enif_monitor_process(env, owner, enif_self(env, &self), NULL);
    owner->selected = true;
    const ERL_NIF_TERM no_ref = enif_make_atom(env, "undefined");
    return enif_select(env, owner->fd, ERL_NIF_SELECT_READ, owner, NULL, no_ref) < 0
               ? enif_make_badarg(env)
               : enif_make_atom(env, "ok");
}

/* ---- Lifetimes ---- */

/* The collector runs on normal schedulers, and a destroy can wait for a lock of the driver's while
 * another thread frees memory. So one thread of ours destroys what the collector finds. It never
 * ends, which is why the NIF is linked never to be unloaded. */
typedef struct garbage {
    handle owner;
    struct garbage* next;
} garbage;

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t filled;
    garbage* first;
} bin = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL};

/* The library refuses, harmlessly, a handle that was destroyed by hand before. */
static void destroy_now(const handle* owner) { owner->destroy.call(owner->value, 0, 0, 0, 0, 0); }

static void* empty_bin(void* unused) {
    for (;;) {
        pthread_mutex_lock(&bin.mutex);
        while (!bin.first) pthread_cond_wait(&bin.filled, &bin.mutex);
        garbage* taken = bin.first;
        bin.first = NULL;
        pthread_mutex_unlock(&bin.mutex);
        while (taken) {
            garbage* next = taken->next;
            destroy_now(&taken->owner);
            enif_free(taken);
            taken = next;
        }
    }
    return unused;
}

static void destroy_handle(ErlNifEnv* env, void* resource) {
    (void)env;
    garbage* item = enif_alloc(sizeof *item);
    if (!item) {
        destroy_now(resource);
        return;
    }
    pthread_mutex_lock(&bin.mutex);
    *item = (garbage){*(const handle*)resource, bin.first};
    bin.first = item;
    pthread_mutex_unlock(&bin.mutex);
    pthread_cond_signal(&bin.filled);
}

/* A selected resource lives until it is deselected, so the descriptor is closed only after that. */
static void deselect(ErlNifEnv* env, void* resource, ErlNifPid* pid, ErlNifMonitor* monitor) {
    (void)pid;
    (void)monitor;
    const handle* owner = resource;
    enif_select(env, owner->fd, ERL_NIF_SELECT_STOP, resource, NULL, enif_make_atom(env, "nil"));
}

static void deselected(ErlNifEnv* env, void* resource, ErlNifEvent fd, int is_direct_call) {
    (void)env;
    (void)resource;
    (void)fd;
    (void)is_direct_call;
}

static int load(ErlNifEnv* env, void** priv, ERL_NIF_TERM info) {
    (void)info;
    static types opened;
    static ErlNifTid emptier;
    if (!emptier && enif_thread_create("gpuevent_gc", &emptier, empty_bin, NULL, NULL) != 0)
        return 1;
    const ErlNifResourceFlags flags = ERL_NIF_RT_CREATE | ERL_NIF_RT_TAKEOVER;
    const ErlNifResourceTypeInit init = {
        .dtor = destroy_handle, .stop = deselected, .down = deselect};
    opened.function = enif_open_resource_type(env, NULL, "function", NULL, flags, NULL);
    opened.handle = enif_open_resource_type_x(env, "handle", &init, flags, NULL);
    *priv = &opened;
    return !opened.function || !opened.handle;
}

static int upgrade(ErlNifEnv* env, void** priv, void** old_priv, ERL_NIF_TERM info) {
    (void)old_priv;
    return load(env, priv, info);
}

static ErlNifFunc nifs[] = {
    {"call_quick", 2, call, 0},
    {"call_dirty", 2, call, ERL_NIF_DIRTY_JOB_IO_BOUND},
    {"open", 3, open_library, ERL_NIF_DIRTY_JOB_IO_BOUND},
    {"select", 2, select_read, 0},
};

ERL_NIF_INIT(Elixir.GpuEvent.NIF, nifs, load, NULL, upgrade, NULL)
