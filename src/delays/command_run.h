/* Runs the user's test command, and leaves none of its processes behind. */
#pragma once

#include "base/buffer.h"

struct command_run {
    char *const *words;      /* ends with NULL */
    const char *output_path; /* takes its stdout and stderr; NULL to leave them ours */
    unsigned timeout_s;
};

enum run_ending {
    RUN_EXITED,
    RUN_KILLED,
    RUN_TIMED_OUT,
};

struct run_result {
    enum run_ending ending;
    int number; /* the status, the signal or the seconds */
};

/* False if the command cannot start, or we are asked to stop. */
bool command_run(const struct command_run *run, struct run_result *result, struct error *err);

struct run_phrase {
    char text[96];
};

/* Such as "exited with status 3". */
struct run_phrase run_describe(struct run_result result);

static inline bool run_exited_with(struct run_result result, int status)
{
    return result.ending == RUN_EXITED && result.number == status;
}
