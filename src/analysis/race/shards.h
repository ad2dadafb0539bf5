/* Shares out a large launch's clusters among threads.
 *
 * Each thread has a replay of its own. They have in common the program, the shadow of global memory
 * and the log of flags, none of which depends on the order in which clusters are heard. */
#pragma once

#include "analysis/race/replay.h"

/* Start from zeros and a replay. */
struct shards {
    struct replay *whole;
    struct shard *items; /* NULL while one thread does it all */
    unsigned count;
    uint64_t records;
};

void shards_add(struct shards *shards, const struct record *record);

/* Ends the threads, and leaves all that they have found in `whole`. */
void shards_join(struct shards *shards);
