/* Creating, recording, querying and timing events. _event.py has their other calls. */
#include "native.h"

typedef struct {
    Handle base;
    bool has_context; /* it was given one, rather than taking that of its first record */
    int32_t device;   /* of that context, or NOT_ON_CUDA */
} Event;

static PyTypeObject* event_type;

enum { ENABLE_TIMING, BLOCKING, INTERPROCESS, SPIN, CONTEXT, INIT_OPTIONS };
static const char* const init_texts[INIT_OPTIONS] = {"enable_timing", "blocking", "interprocess",
                                                     "spin", "context"};
static PyObject* init_names[INIT_OPTIONS];

enum { STREAM, EXTERNAL, RECORD_OPTIONS };
static const char* const record_texts[RECORD_OPTIONS] = {"stream", "external"};
static PyObject* record_names[RECORD_OPTIONS];

static PyObject* end_event_name;

/* Sorts a call's arguments into `values`, which holds the defaults. */
static bool read_arguments(const char* function, PyObject* const* given, Py_ssize_t positional,
                           PyObject* keywords, PyObject* const* names, PyObject** values,
                           int count) {
    if (positional > count) {
        PyErr_Format(PyExc_TypeError, "%s() takes at most %d arguments (%zd given)", function,
                     count, positional);
        return false;
    }
    for (Py_ssize_t index = 0; index < positional; ++index) values[index] = given[index];
    const Py_ssize_t named = keywords != NULL ? PyTuple_Size(keywords) : 0;
    for (Py_ssize_t index = 0; index < named; ++index) {
        const int found = find_keyword(function, PyTuple_GetItem(keywords, index), names, count);
        if (found < 0) return false;
        if (found < positional) {
            PyErr_Format(PyExc_TypeError, "%s() got multiple values for argument %R", function,
                         names[found]);
            return false;
        }
        values[found] = given[positional + index];
    }
    return true;
}

static bool check_context(PyObject* context) {
    if (PyObject_TypeCheck(context, context_type)) return true;
    PyObject* name = PyObject_GetAttrString((PyObject*)Py_TYPE(context), "__name__");
    if (name != NULL) PyErr_Format(PyExc_TypeError, "expected a gpuevent.Context, not %S", name);
    Py_XDECREF(name);
    return false;
}

static bool read_init_options(PyObject* keywords, uint32_t* flags, PyObject** context) {
    /* The flag that each option sets when it is not at its default. */
    static const uint32_t bits[] = {EVT_DISABLE_TIMING, EVT_BLOCKING_SYNC, EVT_INTERPROCESS,
                                    EVT_SPIN_SYNC};
    PyObject* keyword = NULL;
    PyObject* value = NULL;
    for (Py_ssize_t position = 0; PyDict_Next(keywords, &position, &keyword, &value);) {
        const int option = find_keyword("Event", keyword, init_names, INIT_OPTIONS);
        if (option < 0) return false;
        if (option == CONTEXT) {
            if (value != Py_None && !check_context(value)) return false;
            *context = value != Py_None ? value : NULL;
            continue;
        }
        const int on = PyObject_IsTrue(value);
        if (on < 0) return false;
        if (on != (option == ENABLE_TIMING)) *flags |= bits[option];
    }
    return true;
}

static void belong_to(Event* self, Context* context) {
    if (!context->knows_device) { /* asking takes longer than making an event */
        PyThreadState* thread = PyEval_SaveThread();
        context->device = cuda_device_of(context->base.handle);
        context->knows_device = true;
        PyEval_RestoreThread(thread);
    }
    self->has_context = true;
    self->device = context->device;
}

static int event_init(PyObject* self, PyObject* arguments, PyObject* keywords) {
    if (PyTuple_Size(arguments) != 0) {
        PyErr_SetString(PyExc_TypeError, "Event() takes only keyword arguments");
        return -1;
    }
    uint32_t flags = EVT_DEFAULT;
    PyObject* context = NULL;
    if (keywords != NULL && !read_init_options(keywords, &flags, &context)) return -1;

    evt_context parent = context != NULL ? handle_of(context) : NULL;
    evt_event event = NULL;
    PyThreadState* thread = PyEval_SaveThread();
    const evt_status status = evt.create(parent, flags, &event);
    PyEval_RestoreThread(thread);
    if (status != EVT_OK) {
        raise_status(status);
        return -1;
    }
    adopt_handle(self, event, (Destroy)evt.destroy, NULL);
    ((Event*)self)->has_context = false;
    if (context != NULL) belong_to((Event*)self, (Context*)context);
    return 0;
}

static PyObject* event_belong_to(PyObject* self, PyObject* context) {
    if (!check_context(context)) return NULL;
    belong_to((Event*)self, (Context*)context);
    return Py_NewRef(Py_None);
}

static PyObject* event_record(PyObject* object, PyObject* const* given, Py_ssize_t positional,
                              PyObject* keywords) {
    PyObject* values[RECORD_OPTIONS] = {Py_None, Py_False};
    if (!read_arguments("record", given, positional, keywords, record_names, values,
                        RECORD_OPTIONS)) {
        return NULL;
    }
    PyObject* stream = values[STREAM];
    if (stream != Py_None && PyObject_TypeCheck(stream, context_type)) {
        return PyObject_CallMethod(object, "_record_context", "OO", stream, values[EXTERNAL]);
    }
    const int external = PyObject_IsTrue(values[EXTERNAL]);
    if (external < 0) return NULL;
    const Event* self = (Event*)object;
    Target target;
    if (!find_target(stream, self->has_context ? self->device : ANY_DEVICE, &target)) return NULL;

    evt_event event = handle_of(object);
    const uint32_t flags = external ? EVT_EXTERNAL : 0;
    const bool may_use_own = stream == Py_None && self->has_context;
    PyThreadState* thread = PyEval_SaveThread();
    evt_status status = open_target(&target);
    if (status == EVT_OK) status = evt.record_with_flags(event, target.handle, flags);
    close_target(&target);
    /* The framework works in another context, so it has no current stream in the event's. */
    if (status == EVT_ERROR_CONTEXT_MISMATCH && may_use_own)
        status = evt.record_with_flags(event, NULL, flags);
    PyEval_RestoreThread(thread);

    PyObject* result = status == EVT_OK ? Py_NewRef(object) : raise_status(status);
    Py_XDECREF(target.owner);
    return result;
}

static PyObject* event_query(PyObject* self, PyObject* Py_UNUSED(none)) {
    int32_t state = EVT_STATE_PENDING;
    const evt_status status = evt.query(handle_of(self), &state);
    if (status != EVT_OK) return raise_status(status);
    return Py_NewRef(state != EVT_STATE_PENDING ? Py_True : Py_False);
}

static PyObject* event_elapsed_time(PyObject* self, PyObject* const* given, Py_ssize_t positional,
                                    PyObject* keywords) {
    PyObject* end = Py_None;
    if (!read_arguments("elapsed_time", given, positional, keywords, &end_event_name, &end, 1))
        return NULL;
    if (!PyObject_TypeCheck(end, event_type)) {
        return PyObject_CallMethod(self, "_elapsed_to_foreign", "(O)", end);
    }
    double ms = 0;
    const evt_status status = evt.elapsed_ms(handle_of(self), handle_of(end), &ms);
    return status == EVT_OK ? PyFloat_FromDouble(ms) : raise_status(status);
}

static PyObject* event_get_device(PyObject* object, void* Py_UNUSED(none)) {
    const Event* self = (Event*)object;
    return self->has_context && self->device >= 0 ? PyLong_FromLong(self->device)
                                                  : Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {
    {"_belong_to", event_belong_to, METH_O, NULL},
    {"record", AS_METHOD(event_record), METH_FASTCALL | METH_KEYWORDS,
     "record($self, /, stream=None, external=False)\n--\n\n"
     "Marks the work queued so far on the stream, or on every stream of a `Context`.\n\n"
     "With no stream: the current one, and for an event that was given a context, the current\n"
     "one in that context. In a graph capture, `external` makes a node that records the real\n"
     "event at each replay. Returns the event."},
    {"query", event_query, METH_NOARGS,
     "query($self, /)\n--\n\n"
     "False while recorded work is unfinished."},
    {"elapsed_time", AS_METHOD(event_elapsed_time), METH_FASTCALL | METH_KEYWORDS,
     "elapsed_time($self, /, end_event)\n--\n\n"
     "Milliseconds from this event to the other. Both must be complete: it never waits."},
    {0},
};

static PyGetSetDef properties[] = {{.name = "_cuda_device", .get = event_get_device}, {0}};

static PyType_Spec spec = {
    .name = "gpuevent._native.Event",
    .basicsize = sizeof(Event),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .slots =
        (PyType_Slot[]){
            {Py_tp_doc,
             "Event(*, enable_timing=True, blocking=False, interprocess=False, spin=False, "
             "context=None)\n--\n\n"},
            {Py_tp_init, event_init},
            {Py_tp_methods, methods},
            {Py_tp_getset, properties},
            {0},
        },
};

bool add_event_type(PyObject* module) {
    return intern_all(init_texts, init_names, INIT_OPTIONS) &&
           intern_all(record_texts, record_names, RECORD_OPTIONS) &&
           (end_event_name = PyUnicode_InternFromString("end_event")) &&
           (event_type = add_type(module, &spec, handle_type));
}
