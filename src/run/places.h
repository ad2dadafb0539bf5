/* The places that a run's processes write to: the output folder, and rank<r>/ and pid<p>/ in it. */
#pragma once

#include "run/job.h"

#include <dirent.h>
#include <limits.h>

enum {
    PLACE_TIME_LENGTH = sizeof "YYYYMMDD_HHMMSS" - 1,
};

struct place {
    char name[2 * (NAME_MAX + 1) + 1]; /* within the output folder; empty, or ends with a slash */
    bool has_files;
    bool has_results; /* files other than main logs */
    bool has_lost_lines;
    bool is_live;

    /* From the newest main log. */
    char time[PLACE_TIME_LENGTH + 1]; /* empty if there is none */
    struct job job;                   /* without the rank */
    uint64_t last_write_ns;
};

/* `folder` is empty or ends with a slash, here and below. */
DIR *place_open(const char *folder, const char *name);

/* Fills in all but the name. */
void place_read(const char *folder, struct place *place);

/* `place` has only its name. */
typedef bool place_visitor(struct place *place, void *context);

/* Visits each place ahead of those inside it, while the visitor returns true. Returns whether it
   went through all. */
bool places_visit(const char *folder, place_visitor *visit, void *context);
