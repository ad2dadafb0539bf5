/* Where warps and CTAs lie in a launch's grid and in its clusters. */
#pragma once

#include "trace/launch.h"

uint64_t launch_warp_count(const struct trace_launch *launch);
void launch_find_cta(const struct trace_launch *launch, uint32_t warp, uint32_t cta[3]);

/* 1 in a launch without clusters. */
uint64_t launch_ctas_per_cluster(const struct trace_launch *launch);

struct cluster_place {
    uint32_t cta;     /* numbered through the grid */
    uint32_t cluster; /* the number of its first CTA */
    uint32_t rank;
};

struct cluster_place launch_place_cta(const struct trace_launch *launch, const uint32_t cta[3]);

/* The number of the CTA that has this rank in the same cluster as `cta`. */
uint32_t launch_cta_of_rank(const struct trace_launch *launch, const uint32_t cta[3],
                            uint32_t rank);
