#include "python/traces/bridge.h"

const struct trace_reader_options bridge_reading = {.warn = bridge_warn};

static void call_errors_module(const char *function, const char *message)
{
    PyObject *module = PyErr_Occurred() ? NULL : PyImport_ImportModule("cutracer._errors");
    PyObject *result = module ? PyObject_CallMethod(module, function, "y", message) : NULL;
    Py_XDECREF(result);
    Py_XDECREF(module);
}

bool bridge_is_python_thread(void)
{
    return Py_IsInitialized() && PyGILState_GetThisThreadState();
}

void bridge_warn(const char *message)
{
    bool can_raise = bridge_is_python_thread();
    if (!Py_IsInitialized())
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    call_errors_module("warn", message);
    if (!can_raise && PyErr_Occurred())
        PyErr_WriteUnraisable(NULL);
    PyGILState_Release(state);
}

PyObject *bridge_raise(const struct error *err)
{
    call_errors_module("fail", err->message);
    return NULL;
}

PyObject *bridge_return(bool ok, struct buffer *text, const struct error *err)
{
    PyObject *result;
    const char *bytes = buffer_string(text);
    if (!ok || PyErr_Occurred())
        result = bridge_raise(err);
    else if (text->failed)
        result = PyErr_NoMemory();
    else
        result = PyUnicode_DecodeUTF8(bytes, (Py_ssize_t)text->size, "surrogateescape");
    buffer_free(text);
    return result;
}

bool bridge_strings(PyObject *tuple, struct strings *strings)
{
    const char *text = NULL;
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++) {
        if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "s", &text))
            return false;
        array_push(strings, text);
    }
    array_push(strings, NULL);
    return !PyErr_Occurred() && (!strings->failed || PyErr_NoMemory());
}
