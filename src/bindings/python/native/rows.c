/* Turns the library's finished zones into the package's `Zone` objects. A monitor reads every one
 * back. */
#include "native.h"

enum { NAME, ID, STREAM_NAME, STREAM_ID, BEGIN, END, DURATION, TAG, QUEUED, STATE, SOURCE, FIELDS };
static const char* const field_texts[FIELDS] = {"name",      "id",     "stream_name", "stream_id",
                                                "begin_ns",  "end_ns", "duration_ms", "tag",
                                                "queued_ns", "state",  "source"};
static PyObject* field_names[FIELDS];

static PyObject* zone_class;
static PyObject* no_arguments;
static PyObject* states;  /* names by value */
static PyObject* sources; /* the same */

static PyObject* text(const char* bytes) {
    return PyUnicode_DecodeUTF8(bytes, (Py_ssize_t)strlen(bytes), "surrogateescape");
}

/* A value that is newer than this package becomes its digits. */
static PyObject* name_of(int32_t value, PyObject* names) {
    const bool known = value >= 0 && value < PyTuple_Size(names);
    return known ? Py_NewRef(PyTuple_GetItem(names, value)) : PyUnicode_FromFormat("%d", value);
}

/* Uses up the value. It goes past the frozen class's __setattr__, as that class's __init__ does. */
static bool set(PyObject* zone, int field, PyObject* value) {
    const bool done =
        value != NULL && PyObject_GenericSetAttr(zone, field_names[field], value) == 0;
    Py_XDECREF(value);
    return done;
}

static PyObject* make_zone(const evt_zone* row) {
    const newfunc make = (newfunc)PyType_GetSlot((PyTypeObject*)zone_class, Py_tp_new);
    PyObject* zone = make((PyTypeObject*)zone_class, no_arguments, NULL);
    if (zone != NULL && set(zone, NAME, text(row->name)) &&
        set(zone, ID, PyLong_FromUnsignedLongLong(row->id)) &&
        set(zone, STREAM_NAME, text(row->stream_name)) &&
        set(zone, STREAM_ID, PyLong_FromUnsignedLongLong(row->stream_id)) &&
        set(zone, BEGIN, PyLong_FromLongLong(row->begin_ns)) &&
        set(zone, END, PyLong_FromLongLong(row->end_ns)) &&
        set(zone, DURATION, PyFloat_FromDouble(row->duration_ms)) &&
        set(zone, TAG, PyLong_FromUnsignedLongLong(row->tag)) &&
        set(zone, QUEUED, PyLong_FromLongLong(row->queued_ns)) &&
        set(zone, STATE, name_of(row->state, states)) &&
        set(zone, SOURCE, name_of(row->source, sources))) {
        return zone;
    }
    Py_XDECREF(zone);
    return NULL;
}

static PyObject* make_zones(PyObject* Py_UNUSED(module), PyObject* arguments) {
    unsigned long long address = 0;
    Py_ssize_t count = 0;
    if (!PyArg_ParseTuple(arguments, "Kn", &address, &count)) return NULL;
    const evt_zone* rows = (const evt_zone*)(uintptr_t)address;
    PyObject* zones = PyList_New(count);
    for (Py_ssize_t index = 0; zones != NULL && index < count; ++index) {
        PyObject* zone = make_zone(&rows[index]);
        if (zone == NULL || PyList_SetItem(zones, index, zone) != 0) Py_CLEAR(zones);
    }
    return zones;
}

/* The names in one of _abi.py's families, whose values count up from 0. */
static PyObject* names_in(const char* family) {
    PyObject* values = import_from("gpuevent._abi", family);
    PyObject* names = values != NULL ? PySequence_Tuple(values) : NULL;
    Py_XDECREF(values);
    return names;
}

static PyMethodDef functions[] = {{"make_zones", make_zones, METH_VARARGS, NULL}, {0}};

bool add_row_functions(PyObject* module) {
    return intern_all(field_texts, field_names, FIELDS) && (no_arguments = PyTuple_New(0)) &&
           (zone_class = import_from("gpuevent._zones", "Zone")) &&
           (states = names_in("PROGRESS")) && (sources = names_in("SOURCE")) &&
           PyModule_AddFunctions(module, functions) == 0;
}
