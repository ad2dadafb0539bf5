/* What the tracer keeps for the whole process: its settings, its folder and its logs.
   Every function may be called from any thread. */
#pragma once

#include "config/config.h"
#include "trace/launch.h"

/* Loads the settings, claims the output folder and opens the main log. False if that is fatal. */
bool session_start(struct error *err);

const struct config *session_config(void);

/* True in a child forked after session_start. Nothing here writes anything there. */
bool session_is_forked(void);

/* Where this process writes the file called `name`. */
struct output_path {
    char *open;  /* absolute, so that the program may change its working directory */
    char *shown; /* with the folder as the user gave it */
};

bool session_path(const char *name, struct output_path *path, struct error *err);
void output_path_free(struct output_path *path);

/* One line each. `log_info` reaches stderr only with TOOL_VERBOSE, and `log_debug` is dropped
   below level 2. A warning always reaches stderr. */
void log_info(const char *format, ...) PRINTF_LIKE(1);
void log_debug(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);

/* A warning that something was asked for and not done, where no launch's `declined` or
   `incomplete` says so. It also goes to the manifest, and so fails a gate. */
void log_unchecked(const char *format, ...) PRINTF_LIKE(1);

/* Always reaches stderr too, but is no warning. */
void log_notice(const char *format, ...) PRINTF_LIKE(1);

/* Writes to stderr alone, with nothing added. A closed pipe raises no signal. */
void log_to_stderr(const char *text, size_t size);
