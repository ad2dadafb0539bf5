/* Sets this process's variables, for the programs that it goes on to run. */
#pragma once

#include "config/settings.h"

#define INJECTION_VARIABLE "CUDA_INJECTION64_PATH"

bool environment_set(const char *variable, const char *value, struct error *err);
bool environment_set_number(const char *variable, uint64_t value, struct error *err);

/* Sets the variable unless the user has. */
bool environment_offer(const char *variable, const char *value, struct error *err);

/* Checks the value first, and makes a path absolute. */
bool environment_apply(const struct setting *setting, const char *value, struct error *err);

/* Has the driver load `given`, or the installed library if that is NULL, and preloads the
   library that comes with it. */
bool environment_inject(const char *given, struct error *err);

/* Whether the library would accept the settings. It tells only once the program reaches CUDA. */
bool environment_check(struct error *err);

/* Makes the programs that are started from now on one new run. */
bool environment_begin_run(struct error *err);

/* Moves another run out of the output folder. The library does too, but a program may never reach
   CUDA, and the earlier verdict would then pass for its own. */
void environment_clear_earlier_run(bool says_where);
