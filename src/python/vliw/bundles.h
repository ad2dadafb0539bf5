/* Builds bundles from Python's dicts of lists of tuples. */
#pragma once

#include <Python.h>

#include "vliw/program.h"

/* `value_trace` is NULL when debug slots are to be skipped unread. Keys are looked up now, and
   are not spelled. Bad code becomes a malformed slot; false means that an exception is set. */
bool build_bundle(struct vliw_program *program, size_t index, PyObject *bundle,
                  PyObject *value_trace);
