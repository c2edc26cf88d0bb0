/* Beginning and ending zones. A failure goes to Trace._not_traced, and never to the program. */
#include "native.h"

typedef struct {
    Handle base;
    atomic_bool off;      /* as the library's switch, so that a zone then costs no call at all */
    atomic_bool observed; /* whether to call Trace._zone_begun */
} Trace;

enum { NAME, STREAM, TAG, KERNELS, ARGUMENTS };

typedef struct {
    PyObject ob_base;
    PyObject* trace;
    PyObject* arguments[ARGUMENTS];
    atomic_int entries;  /* one that is entered again while it is open stays one zone */
    _Atomic uint64_t id; /* 0 unless it is open */
    Target target;       /* while it is open */
} Zone;

static PyTypeObject* zone_type;
static PyObject* encode_name;
static PyObject* check_tag;

/* Hands the exception that is set to the trace. `counted` says that the library has seen the zone.
 * Returns false if one is still set, as after Ctrl-C. */
static bool report(PyObject* trace, bool counted) {
    if (!PyErr_ExceptionMatches(PyExc_Exception)) return false;
    PyObject* type = NULL;
    PyObject* error = NULL;
    PyObject* traceback = NULL;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    PyObject* result = PyObject_CallMethod(trace, "_not_traced", "Oi", error, counted);
    const bool handled = result != NULL;
    Py_XDECREF(result);
    Py_XDECREF(type);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
    return handled;
}

/* Returns the object that holds the text. Python's own code takes or refuses unusual names. */
static PyObject* read_name(PyObject* name, const char** text) {
    Py_ssize_t size = 0;
    *text = PyUnicode_AsUTF8AndSize(name, &size);
    if (*text != NULL && strlen(*text) == (size_t)size) return Py_NewRef(name);
    PyErr_Clear();
    PyObject* bytes = PyObject_CallFunctionObjArgs(encode_name, name, NULL);
    if (bytes != NULL) *text = PyBytes_AsString(bytes);
    return bytes;
}

static bool read_tag(PyObject* value, uint64_t* tag) {
    *tag = PyLong_AsUnsignedLongLong(value);
    if (*tag != UINT64_MAX || !PyErr_Occurred()) return true;
    PyErr_Clear();
    PyObject* number = PyObject_CallFunctionObjArgs(check_tag, value, NULL);
    if (number == NULL) return false;
    *tag = PyLong_AsUnsignedLongLong(number);
    Py_DECREF(number);
    return true;
}

static bool tell_observers(PyObject* trace, uint64_t id) {
    PyObject* result = PyObject_CallMethod(trace, "_zone_begun", "K", (unsigned long long)id);
    if (result == NULL) return report(trace, true);
    Py_DECREF(result);
    return true;
}

static bool begin_on(Zone* self, Target target, const char* name, uint64_t tag, uint32_t flags) {
    evt_trace trace = handle_of(self->trace);
    uint64_t id = 0;
    PyThreadState* thread = PyEval_SaveThread();
    evt_status status = open_target(&target);
    const bool has_stream = status == EVT_OK;
    if (has_stream) status = evt.trace_begin_tagged(trace, target.handle, name, tag, flags, &id);
    if (status != EVT_OK) close_target(&target);
    PyEval_RestoreThread(thread);
    if (status != EVT_OK) {
        raise_status(status);
        Py_XDECREF(target.owner);
        return report(self->trace, has_stream);
    }
    self->target = target;
    self->id = id;
    return !((Trace*)self->trace)->observed || tell_observers(self->trace, id);
}

static bool begin(Zone* self) {
    if (((Trace*)self->trace)->off) return true;
    const char* name = NULL;
    PyObject* name_holder = read_name(self->arguments[NAME], &name);
    if (name_holder == NULL) return report(self->trace, false);
    uint64_t tag = 0;
    Target target;
    const int kernels = PyObject_IsTrue(self->arguments[KERNELS]);
    const bool valid = kernels >= 0 && read_tag(self->arguments[TAG], &tag) &&
                       find_target(self->arguments[STREAM], ANY_DEVICE, &target);
    const bool handled = valid ? begin_on(self, target, name, tag, kernels ? EVT_ZONE_KERNELS : 0)
                               : report(self->trace, false);
    Py_DECREF(name_holder);
    return handled;
}

/* It runs no Python code of its own, so it is safe in a finalizer. */
static evt_status end(Zone* self) {
    if (self->id == 0) return EVT_OK;
    const Target target = self->target;
    const uint64_t id = atomic_exchange(&self->id, 0);
    if (id == 0) return EVT_OK; /* another thread is ending it */
    evt_trace trace = handle_of(self->trace);
    PyThreadState* thread = PyEval_SaveThread();
    const evt_status status = evt.trace_end(trace, id);
    close_target(&target);
    PyEval_RestoreThread(thread);
    Py_XDECREF(target.owner);
    return status;
}

/* Takes one off the entries, unless that would leave fewer than `least`. */
static bool leave(Zone* self, int least) {
    for (int entries = self->entries; entries > least;) {
        if (atomic_compare_exchange_weak(&self->entries, &entries, entries - 1)) return true;
    }
    return false;
}

static PyObject* zone_enter(PyObject* object, PyObject* Py_UNUSED(none)) {
    Zone* self = (Zone*)object;
    if (atomic_fetch_add(&self->entries, 1) > 0 || begin(self)) return Py_NewRef(Py_None);
    leave(self, 0);
    return NULL;
}

static PyObject* zone_exit(PyObject* object, PyObject* const* Py_UNUSED(exception),
                           Py_ssize_t Py_UNUSED(count)) {
    Zone* self = (Zone*)object;
    if (leave(self, 1)) return Py_NewRef(Py_None);
    /* The last entry stays counted until the zone has ended, so that none begins it meanwhile. */
    const evt_status status = end(self);
    leave(self, 0);
    if (status == EVT_OK) return Py_NewRef(Py_None);
    raise_status(status);
    return report(self->trace, true) ? Py_NewRef(Py_None) : NULL;
}

static PyObject* zone_call(PyObject* object, PyObject* arguments, PyObject* keywords) {
    static char* names[] = {"func", NULL};
    PyObject* function = NULL;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O:zone", names, &function)) return NULL;
    PyObject* const* given = ((Zone*)object)->arguments;
    return PyObject_CallMethod(((Zone*)object)->trace, "_decorate", "OOOOO", function, given[NAME],
                               given[STREAM], given[TAG], given[KERNELS]);
}

static int zone_traverse(PyObject* object, visitproc visit, void* arg) {
    Zone* self = (Zone*)object;
    Py_VISIT(self->trace);
    for (int index = 0; index < ARGUMENTS; ++index) Py_VISIT(self->arguments[index]);
    if (self->id != 0) Py_VISIT(self->target.owner);
    Py_VISIT(Py_TYPE(object));
    return 0;
}

/* A zone that was left open ends here, or it would seem to be running for ever. */
static void zone_dealloc(PyObject* object) {
    Zone* self = (Zone*)object;
    PyTypeObject* type = Py_TYPE(object);
    PyObject_GC_UnTrack(object);
    end(self);
    Py_DECREF(self->trace);
    for (int index = 0; index < ARGUMENTS; ++index) Py_DECREF(self->arguments[index]);
    PyObject_GC_Del(object);
    Py_DECREF(type);
}

static PyObject* trace_new_zone(PyObject* trace, PyObject* const* arguments, Py_ssize_t count) {
    if (count != ARGUMENTS)
        return PyErr_Format(PyExc_TypeError, "expected %d arguments", ARGUMENTS);
    Zone* zone = PyObject_GC_New(Zone, zone_type);
    if (zone == NULL) return NULL;
    zone->trace = Py_NewRef(trace);
    for (int index = 0; index < ARGUMENTS; ++index)
        zone->arguments[index] = Py_NewRef(arguments[index]);
    atomic_init(&zone->entries, 0);
    atomic_init(&zone->id, 0);
    PyObject_GC_Track(zone);
    return (PyObject*)zone;
}

/* For the two flags of a trace. `offset` says which. */
static PyObject* trace_get_flag(PyObject* trace, void* offset) {
    return PyBool_FromLong(*(atomic_bool*)((char*)trace + (size_t)offset));
}

static int trace_set_flag(PyObject* trace, PyObject* value, void* offset) {
    *(atomic_bool*)((char*)trace + (size_t)offset) = value == Py_True;
    return 0;
}

static PyMethodDef zone_methods[] = {
    {"__enter__", zone_enter, METH_NOARGS, NULL},
    {"__exit__", AS_METHOD(zone_exit), METH_FASTCALL, NULL},
    {0},
};

static PyType_Spec zone_spec = {
    .name = "gpuevent.OpenZone",
    .basicsize = sizeof(Zone),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots =
        (PyType_Slot[]){
            {Py_tp_doc, "What `Trace.zone` and `Trace.begin` give."},
            {Py_tp_call, zone_call},
            {Py_tp_traverse, zone_traverse},
            {Py_tp_dealloc, zone_dealloc},
            {Py_tp_methods, zone_methods},
            {0},
        },
};

static PyMethodDef trace_methods[] = {
    {"_new_zone", AS_METHOD(trace_new_zone), METH_FASTCALL, NULL},
    {0},
};

static PyGetSetDef trace_properties[] = {
    {"_off", trace_get_flag, trace_set_flag, NULL, (void*)offsetof(Trace, off)},
    {"_observed", trace_get_flag, trace_set_flag, NULL, (void*)offsetof(Trace, observed)},
    {0},
};

static PyType_Spec trace_spec = {
    .name = "gpuevent._native.Trace",
    .basicsize = sizeof(Trace),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .slots = (PyType_Slot[]){{Py_tp_methods, trace_methods}, {Py_tp_getset, trace_properties}, {0}},
};

bool add_zone_types(PyObject* module) {
    return (encode_name = import_from("gpuevent._values", "encode")) &&
           (check_tag = import_from("gpuevent._values", "zone_tag")) &&
           (zone_type = add_type(module, &zone_spec, NULL)) &&
           add_type(module, &trace_spec, handle_type);
}
