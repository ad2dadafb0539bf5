/* Between calls the Python objects hold the machine's state. A call works on a copy, made here.
 *
 * Every function that returns false has set an exception. */
#pragma once

#include <Python.h>

#include "vliw/machine.h"
#include "vliw/variables.h"

/* A machine as large as the Python one, with the given cores' ids, pcs and states. Its memory and
   scratch are still zero. */
bool mirror_open(struct vliw_machine *machine, PyObject *source, PyObject *cores);

/* Copies in those of the `count` words at `address` that exist, from the list `owner.name`. */
bool mirror_load(struct vliw_words *words, PyObject *owner, const char *name, int64_t address,
                 size_t count);

/* Copies all of the words back. */
bool mirror_store(const struct vliw_words *words, PyObject *owner, const char *name);

/* Copies back the pc, the state and what was added to trace_buf. */
bool mirror_store_control(const struct vliw_core *core, PyObject *target);

bool mirror_variables(struct vliw_variables *variables, PyObject *scratch_map);

bool get_count(PyObject *owner, const char *name, uint64_t *count);
bool set_count(PyObject *owner, const char *name, uint64_t count);
