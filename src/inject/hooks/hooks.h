/* The driver calls that the tracer watches. Each file of hooks has a table of them. */
#pragma once

#include "driver/hook.h"

/* Several rows, in any tables, may name one call: their
   `enter` functions run in the order of hooks.c's list, and their `exit` functions in reverse. */
extern const struct hook launch_hooks[];
extern const struct hook legacy_setup_hooks[];
extern const struct hook graph_hooks[];
extern const struct hook graph_edit_hooks[];
extern const struct hook replay_hooks[];
extern const struct hook address_hooks[];
extern const struct hook module_hooks[];
extern const struct hook region_hooks[];
extern const struct hook stream_end_hooks[];

/* Whenever the program has waited for the GPU, these make what has ended outlast the process. */
extern const struct hook wait_hooks[];

/* These watch the results of the program's calls, after any other hook. */
extern const struct hook fault_hooks[];

/* These see the tracer's own calls too, since those can load modules as well. */
extern const struct hook origin_hooks[];

bool hooks_install(struct error *err);

/* From now on, launches pass untouched. */
void hooks_stop(void);
