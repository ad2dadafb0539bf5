/* What the `tma` analysis gathers from a launch, for its two halves. */
#pragma once

#include "analysis/analysis.h"
#include "base/dictionary.h"
#include "code/decoded.h"
#include "code/grid.h"

struct traffic {
    const struct trace_launch *launch;
    struct decoded code;
    struct dictionary instructions; /* opcode_id to struct transfers */
    struct dictionary barriers;     /* barrier_key to struct ledger */
    struct dictionary shares;       /* share_key to struct share */
    struct dictionary tiles;        /* tile_key to the opcode_id that loaded it, plus one */
    struct dictionary clusters;     /* to the ranks that have records, as a uint32_t */
    struct dictionary waits;        /* a warp, to how often it has waited, as a uint32_t */
    struct dictionary arrivals;     /* a barrier's offset, to the most that an init asks for */
    bool sees_all_bytes;
    bool failed;
};

static inline void *item_for(struct traffic *traffic, struct dictionary *dictionary,
                             struct span key)
{
    void *item = dictionary_add(dictionary, key);
    traffic->failed |= !item;
    return item;
}

static inline void keep_lowest(uint32_t *id_plus_one, uint32_t opcode_id)
{
    if (*id_plus_one == 0 || opcode_id < *id_plus_one)
        *id_plus_one = opcode_id + 1;
}

/* tiles.c: what each tensor transfer moves, and what is wasted. */
void tma_tiles_start(struct traffic *traffic);
void tma_tiles_add(struct traffic *traffic, uint32_t cta, const struct record *record);
void tma_tiles_report(const struct traffic *traffic, struct findings *findings);
void tma_tiles_free(struct traffic *traffic);

/* barrier_bytes.c: whether each mbarrier gets the bytes that it expects. */
void tma_barriers_start(struct traffic *traffic);
void tma_barriers_add(struct traffic *traffic, struct cluster_place place,
                      const struct record *record);
void tma_barriers_report(struct traffic *traffic, bool is_whole, struct findings *findings);
void tma_barriers_free(struct traffic *traffic);
