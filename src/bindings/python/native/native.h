/* What the files of the compiled module share. It holds the calls that programs make in their inner
 * loops; the rest of the package reaches the library through ctypes. */
#ifndef GPUEVENT_PYTHON_NATIVE_H
#define GPUEVENT_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <gpuevent/gpuevent.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* ---- module.c: the library, and the Python half of the package ---- */

#define LIBRARY_FUNCTIONS(X) \
    X(context_destroy)       \
    X(context_info)          \
    X(context_native)        \
    X(context_open)          \
    X(create)                \
    X(destroy)               \
    X(device_count)          \
    X(elapsed_ms)            \
    X(query)                 \
    X(record_with_flags)     \
    X(stream_context)        \
    X(stream_destroy)        \
    X(stream_wrap)           \
    X(trace_begin_tagged)    \
    X(trace_end)

/* Pointers, since the library is chosen at run time. */
extern struct Library {
#define MEMBER(name) __typeof__(evt_##name)*(name);
    LIBRARY_FUNCTIONS(MEMBER)
#undef MEMBER
} evt;

/* Raises the failure that this thread has just met, and returns NULL. */
PyObject* raise_status(evt_status status);

PyObject* import_from(const char* module, const char* name);

/* Makes a type and adds it to the module. `base` may be NULL. */
PyTypeObject* add_type(PyObject* module, PyType_Spec* spec, PyTypeObject* base);

/* Makes an interned string of each text. */
bool intern_all(const char* const* texts, PyObject** strings, size_t count);

/* The index of a keyword among `names`, or -1 with a TypeError. */
int find_keyword(const char* function, PyObject* keyword, PyObject* const* names, int count);

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define AS_METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* ---- handle.c: owning a handle ---- */

typedef evt_status (*Destroy)(void* handle);

typedef struct {
    PyObject ob_base;
    _Atomic(void*) handle; /* EVT_INVALID_HANDLE once closed, which the library refuses */
    Destroy destroy;
    _Atomic(PyObject*) owner; /* keeps a borrowed native object alive */
} Handle;

typedef struct {
    Handle base;
    atomic_bool knows_device;
    _Atomic int32_t device; /* or NOT_ON_CUDA */
} Context;

extern PyTypeObject* handle_type;
extern PyTypeObject* context_type;

static inline void* handle_of(PyObject* self) { return ((Handle*)self)->handle; }

/* Closes what the object held before. `owner` may be NULL. */
void adopt_handle(PyObject* object, void* handle, Destroy destroy, PyObject* owner);

bool add_handle_types(PyObject* module);

/* ---- stream.c: which stream an argument means ---- */

enum { ANY_DEVICE = -1, NOT_ON_CUDA = -2 };

/* The stream of one call or zone. A borrowed one has a handle only for that long, because its owner
 * may destroy it at any later time. */
typedef struct {
    evt_stream handle;
    bool borrowed;
    void* native;    /* if borrowed */
    int32_t device;  /* if borrowed: whose default stream a `native` of 0 is, or ANY_DEVICE */
    PyObject* owner; /* NULL, or a reference for the caller to release */
} Target;

/* For None, `device` says whose current stream is meant. */
bool find_target(PyObject* stream, int32_t device, Target* target);

/* These three can block, so call them without the GIL. */
evt_status open_target(Target* target);
void close_target(const Target* target);
int32_t cuda_device_of(evt_context context); /* or NOT_ON_CUDA */

bool add_stream_type(PyObject* module);

/* ---- event.c, zone.c and rows.c ---- */

bool add_event_type(PyObject* module);
bool add_zone_types(PyObject* module);
bool add_row_functions(PyObject* module);

#endif
