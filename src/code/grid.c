#include "code/grid.h"

#include "base/util.h"

uint64_t launch_warp_count(const struct trace_launch *launch)
{
    const uint32_t *grid = launch->grid;
    return (uint64_t)grid[0] * grid[1] * grid[2] * launch_warps_per_cta(launch);
}

void launch_find_cta(const struct trace_launch *launch, uint32_t warp, uint32_t cta[3])
{
    uint32_t number = warp / launch_warps_per_cta(launch);
    cta[0] = number % launch->grid[0];
    cta[1] = number / launch->grid[0] % launch->grid[1];
    cta[2] = number / launch->grid[0] / launch->grid[1];
}

static uint32_t cluster_side(const struct trace_launch *launch, int axis)
{
    return (uint32_t)max_u64(launch->cluster[axis], 1);
}

uint64_t launch_ctas_per_cluster(const struct trace_launch *launch)
{
    return (uint64_t)cluster_side(launch, 0) * cluster_side(launch, 1) * cluster_side(launch, 2);
}

struct cluster_place launch_place_cta(const struct trace_launch *launch, const uint32_t cta[3])
{
    struct cluster_place place = {0};
    for (int axis = 2; axis >= 0; axis--) {
        uint32_t side = cluster_side(launch, axis);
        place.cta = place.cta * launch->grid[axis] + cta[axis];
        place.cluster = place.cluster * launch->grid[axis] + cta[axis] / side * side;
        place.rank = place.rank * side + cta[axis] % side;
    }
    return place;
}

uint32_t launch_cta_of_rank(const struct trace_launch *launch, const uint32_t cta[3], uint32_t rank)
{
    uint32_t at[3];
    for (int axis = 0; axis < 3; axis++) {
        uint32_t side = cluster_side(launch, axis);
        at[axis] = cta[axis] / side * side + rank % side;
        rank /= side;
    }
    return launch_place_cta(launch, at).cta;
}
