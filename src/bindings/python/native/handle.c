/* The base of every class that owns one of the library's handles. */
#include "native.h"

#define CLOSED ((void*)EVT_INVALID_HANDLE)

PyTypeObject* handle_type;
PyTypeObject* context_type;

/* The handle goes before its owner, whose native object it may still be using. */
static int close_handle(PyObject* object) {
    Handle* self = (Handle*)object;
    if (self->handle == CLOSED) return 0;
    void* handle = atomic_exchange(&self->handle, CLOSED);
    if (handle == CLOSED) return 0; /* another thread is closing it */
    PyThreadState* thread = PyEval_SaveThread();
    self->destroy(handle);
    PyEval_RestoreThread(thread);
    if (self->owner != NULL) Py_XDECREF(atomic_exchange(&self->owner, NULL));
    return 0;
}

void adopt_handle(PyObject* object, void* handle, Destroy destroy, PyObject* owner) {
    Handle* self = (Handle*)object;
    close_handle(object);
    self->destroy = destroy;
    atomic_store_explicit(&self->owner, Py_XNewRef(owner), memory_order_relaxed);
    atomic_store_explicit(&self->handle, handle, memory_order_release);
}

static PyObject* handle_new(PyTypeObject* type, PyObject* Py_UNUSED(arguments),
                            PyObject* Py_UNUSED(keywords)) {
    Handle* self = (Handle*)PyType_GenericAlloc(type, 0);
    if (self != NULL) atomic_init(&self->handle, CLOSED);
    return (PyObject*)self;
}

static int handle_traverse(PyObject* self, visitproc visit, void* arg) {
    PyObject* owner = ((Handle*)self)->owner;
    Py_VISIT(owner);
    Py_VISIT(Py_TYPE(self));
    return 0;
}

static void handle_dealloc(PyObject* self) {
    PyTypeObject* type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    close_handle(self);
    PyObject_GC_Del(self);
    Py_DECREF(type);
}

static PyObject* handle_adopt(PyObject* self, PyObject* arguments) {
    unsigned long long handle = 0;
    unsigned long long destroy = 0;
    PyObject* owner = NULL;
    if (!PyArg_ParseTuple(arguments, "KK|O", &handle, &destroy, &owner)) return NULL;
    adopt_handle(self, (void*)(uintptr_t)handle, (Destroy)(uintptr_t)destroy, owner);
    return Py_NewRef(Py_None);
}

static PyObject* handle_close(PyObject* self, PyObject* Py_UNUSED(none)) {
    close_handle(self);
    return Py_NewRef(Py_None);
}

static PyObject* handle_get_bits(PyObject* self, void* Py_UNUSED(none)) {
    return PyLong_FromVoidPtr(handle_of(self));
}

static PyMethodDef methods[] = {
    {"_adopt", handle_adopt, METH_VARARGS, NULL},
    {"close", handle_close, METH_NOARGS,
     "close($self, /)\n--\n\n"
     "Releases it without waiting for the GPU. Any later use raises ValueError."},
    {0},
};

static PyGetSetDef properties[] = {{.name = "_handle", .get = handle_get_bits}, {0}};

static PyType_Spec handle_spec = {
    .name = "gpuevent._native.Handle",
    .basicsize = sizeof(Handle),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .slots =
        (PyType_Slot[]){
            {Py_tp_new, handle_new},
            {Py_tp_traverse, handle_traverse},
            {Py_tp_clear, close_handle},
            {Py_tp_dealloc, handle_dealloc},
            {Py_tp_methods, methods},
            {Py_tp_getset, properties},
            {0},
        },
};

static PyType_Spec context_spec = {
    .name = "gpuevent._native.Context",
    .basicsize = sizeof(Context),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .slots = (PyType_Slot[]){{0}},
};

bool add_handle_types(PyObject* module) {
    handle_type = add_type(module, &handle_spec, NULL);
    if (handle_type == NULL) return false;
    context_type = add_type(module, &context_spec, handle_type);
    return context_type != NULL;
}
