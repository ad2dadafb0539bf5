/* The settings of `random_delay`, and the delay points that a run has or replays. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

enum delay_mode {
    DELAY_RANDOM,
    DELAY_FIXED,
    DELAY_CLUSTER,
    DELAY_CLUSTER_FIXED,
};

/* Ends with NULL. */
extern const char *const delay_mode_names[];

struct delay_point {
    uint32_t pc;
    uint32_t ns;
    uint32_t cluster_seed;
    bool is_on;
    const char *sass; /* NULL unless it came from a file */
};

/* The points of one kernel, or of one separately compiled function. */
struct delay_entry {
    const char *key; /* in a file */
    const char *name;
    uint64_t checksum;
    bool has_checksum;
    struct delay_point *points; /* by pc in a plan; as listed in a file */
    size_t count;
};

struct delay_entries {
    struct delay_entry *items;
    size_t count;
};

enum {
    DELAY_UNSET = -1,
    DELAY_LAST_WARPGROUP = 7,
};

struct delay_config {
    uint32_t ns;
    uint32_t min_ns;
    enum delay_mode mode;
    double chance;
    const char *patterns; /* NULL for the built-in ones */
    uint32_t warp_mask;   /* 0 for every warp */
    int warpgroup;        /* these three may be DELAY_UNSET */
    int cluster_rank;
    int64_t seed;
    const char *dump_path;
    const char *load_path;
    const struct delay_entries *replay; /* set by whoever reads `load_path` */
};

static inline bool delay_is_random(const struct delay_config *config)
{
    return config->mode == DELAY_RANDOM || config->mode == DELAY_CLUSTER;
}

static inline bool delay_is_clustered(const struct delay_config *config)
{
    return config->mode == DELAY_CLUSTER || config->mode == DELAY_CLUSTER_FIXED;
}

/* Applies the rules that span several of the settings. `is_on` is whether the mode is. */
bool delay_config_resolve(struct delay_config *config, bool is_on, struct buffer *warnings,
                          struct error *err);

uint32_t delay_fresh_seed(void);
