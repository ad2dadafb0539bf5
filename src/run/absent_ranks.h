/* The ranks of a job that left nothing in its folder. */
#pragma once

#include "base/dictionary.h"
#include "run/job.h"
#include "run/run.h"

/* Start from all zeros. */
struct rank_census {
    uint64_t world_size;
    ARRAY(uint64_t) ranks;
    struct dictionary starters; /* to how many ranks each started, and how many are here */
    struct dictionary started;  /* pairs of a starter and a rank */
};

/* For each process of one run. False if memory runs out. */
bool rank_census_add(struct rank_census *census, const struct job *job);

/* Names the absent ranks: as an omission if some were asked for, and otherwise in a note. */
void rank_census_tell(struct rank_census *census, const char *folder, struct run *run);
void rank_census_free(struct rank_census *census);
