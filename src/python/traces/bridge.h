/* What the functions of cutracer._traces share. _traces.pyi has their signatures. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "base/array.h"
#include "trace/reader.h"

/* Each ends with an empty entry. */
extern PyMethodDef batch_methods[];
extern PyMethodDef block_methods[];
extern PyMethodDef file_methods[];
extern PyMethodDef record_methods[];

bool bridge_is_python_thread(void);

/* Issues a TraceWarning, on any thread. If warnings are errors, that leaves an exception set on a
   thread of Python's, and prints it on another. */
void bridge_warn(const char *message);

/* The defaults, with warnings that reach Python. */
extern const struct trace_reader_options bridge_reading;

/* Raises TraceError, unless an exception is set already. Returns NULL. */
PyObject *bridge_raise(const struct error *err);

/* The result of a call that filled `text`: a str, or if it failed NULL. Frees the buffer. */
PyObject *bridge_return(bool ok, struct buffer *text, const struct error *err);

ARRAY_TYPE(strings, const char *);

/* Fills `strings` with each item of a tuple of str, and a NULL. They are the items'
   own bytes. */
bool bridge_strings(PyObject *tuple, struct strings *strings);
