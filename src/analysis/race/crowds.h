/* The older accesses of a cell that many threads use.
 *
 * A new access is compared at once with those of its own cluster, whose barriers the replay knows.
 * Only flags order it with the others, so that is left to disputes.c. Whatever has to be forgotten
 * leaves a mark, and a launch in which an access meets such a mark is not wholly checked. */
#pragma once

#include "analysis/race/replay.h"

/* Moves the oldest read, or else the oldest write, out of a full cell. */
void crowd_take_oldest(const struct cluster *cluster, struct shadow *shadow, struct cell *cell,
                       uint64_t address);

/* Whether the access has to be compared with its own cluster's in the cell's crowd. `epoch` is 0
   only for a store of the one value that the cell has ever been given. */
bool crowd_meet(struct replay *replay, struct crowd *crowd, const struct access *access);

/* Drops the accesses that have no bytes left. */
void crowd_tidy(const struct replay *replay, struct crowd *crowd);

enum access_kind access_kind(const struct replay *replay, const struct access *access);

/* The kinds that this one can conflict with, a bit for each. */
unsigned kind_rivals(enum access_kind kind);
