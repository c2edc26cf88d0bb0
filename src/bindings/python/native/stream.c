/* Which stream an argument means. _foreign.py knows the other libraries; this file asks them. */
#include "native.h"

#define LAST_DEFAULT_STREAM 2 /* after 0 come the legacy and the per-thread stream */

static PyTypeObject* stream_type;
static PyObject* modules;

/* From _foreign.py. */
static PyObject* stream_attributes;
static PyObject* locate_stream;
static PyObject* probes;
static PyObject* find_probe;

enum { TORCH, CUPY };
static const char* const framework_texts[] = {"torch", "cupy.cuda"};
static PyObject* framework_names[LENGTH(framework_texts)];

/* A new reference, or NULL. The keys are strings and types, so it cannot fail. */
static PyObject* look_up(PyObject* dict, PyObject* key) {
#ifdef Py_GIL_DISABLED
    PyObject* value = NULL;
    PyDict_GetItemRef(dict, key, &value);
    return value;
#else
    return Py_XNewRef(PyDict_GetItem(dict, key));
#endif
}

/* These two use up their first argument, which is NULL if making it has raised. */
static bool take_address(PyObject* number, void** address) {
    if (number == NULL) return false;
    *address = PyLong_AsVoidPtr(number);
    Py_DECREF(number);
    return *address != NULL || !PyErr_Occurred();
}

static bool take_device(PyObject* number, int32_t* device) {
    if (number == NULL) return false;
    *device = (int32_t)PyLong_AsLong(number);
    Py_DECREF(number);
    return *device != -1 || !PyErr_Occurred();
}

static bool is_default_stream(void* native) { return (uintptr_t)native <= LAST_DEFAULT_STREAM; }

static bool read_attributes(PyObject* stream, PyObject* names, Target* target) {
    if (!take_address(PyObject_GetAttr(stream, PyTuple_GetItem(names, 0)), &target->native)) {
        return false;
    }
    return !is_default_stream(target->native) ||
           take_device(PyObject_GetAttr(stream, PyTuple_GetItem(names, 1)), &target->device);
}

static bool ask_where(PyObject* stream, Target* target) {
    PyObject* place = PyObject_CallFunctionObjArgs(locate_stream, stream, NULL);
    const bool found = place != NULL &&
                       take_address(PySequence_GetItem(place, 0), &target->native) &&
                       take_device(PySequence_GetItem(place, 1), &target->device);
    Py_XDECREF(place);
    return found;
}

static bool find_foreign(PyObject* stream, Target* target) {
    *target = (Target){.borrowed = true, .device = ANY_DEVICE};
    PyObject* names = look_up(stream_attributes, (PyObject*)Py_TYPE(stream));
    const bool found =
        names != NULL ? read_attributes(stream, names, target) : ask_where(stream, target);
    Py_XDECREF(names);
    if (found) target->owner = Py_NewRef(stream);
    return found;
}

/* A framework's `Probe`, or None if it has no current stream to follow. */
static PyObject* probe_of(int framework) {
    PyObject* name = framework_names[framework];
    PyObject* module = look_up(modules, name);
    if (module == NULL) return Py_NewRef(Py_None);
    PyObject* probe = look_up(probes, name);
    if (probe == NULL || PyTuple_GetItem(probe, 0) != module) {
        Py_XDECREF(probe);
        probe = PyObject_CallFunctionObjArgs(find_probe, name, NULL);
    }
    Py_DECREF(module);
    return probe;
}

/* The framework's current stream on `*device`, or else on its current device, which it then
 * stores there. None if it has no current stream. */
static PyObject* ask_framework(int framework, int32_t* device) {
    PyObject* probe = probe_of(framework);
    if (probe == NULL || probe == Py_None) return probe;
    PyObject* stream = NULL;
    if (*device >= 0 || take_device(PyObject_CallNoArgs(PyTuple_GetItem(probe, 1)), device)) {
        stream = PyObject_CallFunction(PyTuple_GetItem(probe, 2), "i", *device);
    }
    Py_DECREF(probe);
    return stream;
}

/* What "no stream" means, for every call: PyTorch's current stream, unless that is its default one
 * and CuPy's is not. Without either, it is the library's NULL stream. */
static bool find_current(int32_t device, Target* target) {
    *target = (Target){0};
    if (device == NOT_ON_CUDA) return true;

    PyObject* address = ask_framework(TORCH, &device);
    if (address == Py_None) {
        Py_DECREF(address);
    } else {
        if (!take_address(address, &target->native)) return false;
        target->borrowed = true;
        target->device = device;
        if (target->native != NULL) return true;
    }

    PyObject* stream = ask_framework(CUPY, &device);
    Target of_cupy = {0};
    const bool found = stream == Py_None || (stream != NULL && find_foreign(stream, &of_cupy));
    Py_XDECREF(stream);
    if (found && of_cupy.native != NULL) {
        *target = of_cupy;
    } else {
        Py_XDECREF(of_cupy.owner);
    }
    return found;
}

bool find_target(PyObject* stream, int32_t device, Target* target) {
    if (stream == Py_None) return find_current(device, target);
    if (!PyObject_TypeCheck(stream, stream_type)) return find_foreign(stream, target);
    *target = (Target){.handle = handle_of(stream), .owner = Py_NewRef(stream)};
    return true;
}

int32_t cuda_device_of(evt_context context) {
    evt_device_info info = {.size = sizeof info};
    const bool on_cuda =
        evt.context_info(context, &info) == EVT_OK && info.backend == EVT_BACKEND_CUDA;
    return on_cuda ? info.device : NOT_ON_CUDA;
}

static bool is_on_device(evt_stream stream, int32_t device) {
    evt_context context = NULL;
    if (evt.stream_context(stream, &context) != EVT_OK) return false;
    const bool same = cuda_device_of(context) == device;
    evt.context_destroy(context);
    return same;
}

/* Every context has a default stream. A framework's work goes to that of the current context, which
 * may be a green one; but it changes to its device's primary context first if the device differs.
 */
static evt_status wrap_default_stream(Target* target) {
    /* Opened first, so that a thread with no context does not start one on device 0. */
    evt_context primary = NULL;
    evt_status status = evt.context_open(EVT_BACKEND_CUDA, target->device, &primary);
    if (status != EVT_OK) return status;
    status = evt.stream_wrap(NULL, target->native, &target->handle);
    if (status != EVT_OK || !is_on_device(target->handle, target->device)) {
        evt.stream_destroy(target->handle);
        status = evt.stream_wrap(primary, target->native, &target->handle);
    }
    evt.context_destroy(primary);
    return status;
}

static bool has_several_devices(void) {
    int32_t count = 0;
    return evt.device_count(EVT_BACKEND_CUDA, &count) == EVT_OK && count > 1;
}

evt_status open_target(Target* target) {
    if (!target->borrowed) return EVT_OK;
    if (is_default_stream(target->native) && target->device >= 0 && has_several_devices()) {
        return wrap_default_stream(target);
    }
    return evt.stream_wrap(NULL, target->native, &target->handle);
}

void close_target(const Target* target) {
    if (target->borrowed) evt.stream_destroy(target->handle);
}

static PyObject* stream_borrow(PyObject* self, PyObject* stream) {
    Target target;
    if (!(stream == Py_None ? find_current(ANY_DEVICE, &target) : find_foreign(stream, &target))) {
        return NULL;
    }
    PyThreadState* thread = PyEval_SaveThread();
    const evt_status status = open_target(&target);
    PyEval_RestoreThread(thread);
    PyObject* result = status == EVT_OK ? Py_NewRef(self) : raise_status(status);
    if (result != NULL)
        adopt_handle(self, target.handle, (Destroy)evt.stream_destroy, target.owner);
    Py_XDECREF(target.owner);
    return result;
}

static PyMethodDef methods[] = {{"_borrow", stream_borrow, METH_O, NULL}, {0}};

static PyType_Spec spec = {
    .name = "gpuevent._native.Stream",
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .slots = (PyType_Slot[]){{Py_tp_methods, methods}, {0}},
};

bool add_stream_type(PyObject* module) {
    const char* foreign = "gpuevent._foreign";
    return intern_all(framework_texts, framework_names, LENGTH(framework_names)) &&
           (modules = import_from("sys", "modules")) &&
           (stream_attributes = import_from(foreign, "stream_attributes")) &&
           (locate_stream = import_from(foreign, "locate_stream")) &&
           (probes = import_from(foreign, "probes")) &&
           (find_probe = import_from(foreign, "find_probe")) &&
           (stream_type = add_type(module, &spec, handle_type));
}
