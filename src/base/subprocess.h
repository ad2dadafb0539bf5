/* Runs another program, with no shell, in a way that is safe inside a traced process. */
#pragma once

#include "base/buffer.h"

enum {
    /* A host that reaps children or ignores SIGCHLD takes the exit status before we can. */
    SUBPROCESS_STATUS_LOST = -1,
};

struct subprocess {
    const char *const *arguments; /* the program's path first, and NULL last */
    const void *input;            /* its stdin, which it may also open as /proc/self/fd/0 */
    size_t input_size;
    const char *variable; /* "NAME=value" to set in its environment, or NULL */
    unsigned timeout_ms;  /* 0 for none */

    struct buffer printed; /* its stdout and stderr; the caller frees it */
    int status;            /* as from waitpid, or SUBPROCESS_STATUS_LOST */
};

/* Returns whether it ran to its end, whatever its status. */
bool subprocess_run(struct subprocess *process, struct error *err);

/* The host's environment without what would load a tool, such as this one, into a child.
   `variable` is NULL, or a NAME=VALUE to add. The caller frees the array; NULL if memory runs out.
 */
char **subprocess_environment(const char *variable);
