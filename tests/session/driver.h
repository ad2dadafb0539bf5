/* Does to the session what the injected library's hooks do, with no GPU. Python tests call these
   through ctypes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

/* Exits with a FATAL line if the session does not start. */
EXPORTED void driver_start(void);

EXPORTED void driver_launch(int id, bool is_graph_node);

/* Returns the id of its origin in the manifest. */
EXPORTED uint32_t driver_launch_selected(void);

/* What a warning would say of that origin. */
EXPORTED const char *driver_describe(uint32_t origin);

/* One thread calls the first. Another calls the second, and then the third, which returns once the
   launch is over. */
EXPORTED void driver_launch_when_let(void);
EXPORTED void driver_await_launcher(void);
EXPORTED void driver_let_launch(void);

EXPORTED void driver_launch_for_ever(void);

/* Needs the GIL. Launches while a ValueError is pending, and returns with it pending. */
EXPORTED void driver_launch_while_raising(void);

/* Launches from a thread that Python does not know, and waits for it. */
EXPORTED void driver_launch_from_new_thread(void);

/* Launches during exit(), when the interpreter is gone. */
EXPORTED void driver_launch_at_exit(void);

EXPORTED void driver_note_trace(int id, const char *file, const char *incomplete,
                                const char *declined);

/* Logs one line at each level. */
EXPORTED void driver_log_levels(void);

/* These return their result, or the error's message. */
EXPORTED const char *driver_shown_path(const char *name);
EXPORTED const char *driver_cupti_path(void);
