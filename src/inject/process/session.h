/* What the tracer keeps for the whole process: its settings and its folder.
   Every function may be called from any thread. */
#pragma once

#include "config/config.h"
#include "trace/launch.h"

/* For start-up to fill in, before any other thread reads them; see startup.h. */
struct session {
    struct config config;
    const char *folder; /* as in output_folder.h; NULL if the process has none */
    const char *shown_folder;
    const char *run_folder;
    int rank;
    bool is_forked;
    char start_time[sizeof "YYYYMMDD_HHMMSS"];
};

struct session *session_to_fill(void);

const struct config *session_config(void);

/* True in a child forked after start-up. Nothing is written there. */
bool session_is_forked(void);

/* Local YYYYMMDD_HHMMSS at start-up. */
const char *session_time(void);

/* As it was at start-up; NO_RANK without a launcher. */
int session_rank(void);

/* Whether the chosen CTAs and warps include one of the launch's. */
static inline bool has_chosen_warps(const struct trace_launch *launch)
{
    const struct config *config = session_config();
    return config->ctas.first < (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2] &&
           config->warps.first < launch_warps_per_cta(launch);
}

/* Where this process writes the file called `name`. */
struct output_path {
    char *open;  /* absolute, so that the program may change its working directory */
    char *shown; /* with the folder as the user gave it */
};

bool session_path(const char *name, struct output_path *path, struct error *err);
void output_path_free(struct output_path *path);

/* Leaves a sign for readers that a log of this process lacks lines. */
void session_mark_lost_lines(void);
