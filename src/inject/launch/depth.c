#include "inject/launch/depth.h"

#include "base/hash.h"
#include "base/util.h"
#include "inject/process/counts.h"
#include "inject/process/deep_time.h"

#include <pthread.h>

enum {
    /* A launch up to both of these sizes is traced whole. */
    MOST_WHOLE_CTAS = 64,
    MOST_WHOLE_WARPS = 256,
    SAMPLE_CTAS = 4,
    LONGEST_EXACT_AXIS = 16,
};

struct shape_history {
    bool is_counted;
    unsigned deep_launches;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct id_map shapes;

/* A job whose grids follow its data would otherwise have a new shape in each step. */
static uint64_t shape_key(const struct trace_launch *launch)
{
    uint64_t key = launch->kernel->checksum;
    for (int axis = 0; axis < 3; axis++) {
        uint64_t length = launch->grid[axis];
        if (length > LONGEST_EXACT_AXIS)
            length = UINT64_C(2) << (63 - __builtin_clzll(length - 1));
        key = hash_mix(key + (length << 24 | launch->block[axis] << 8 | launch->cluster[axis]));
    }
    return key;
}

/* The fewest blocks in a row that are whole clusters. */
static uint64_t cluster_stride(const struct trace_launch *launch)
{
    const uint32_t *cluster = launch->cluster;
    uint64_t row = launch->grid[0];
    if (cluster[2] > 1)
        return row * launch->grid[1] * cluster[2];
    return cluster[1] > 1 ? row * cluster[1] : cluster[0];
}

/* A large launch is sampled twice: at its start, and then at its end, where the edge cases are.
   The second is the first to go when time is short. */
struct depth depth_choose(const struct trace_launch *launch, bool can_be_deep)
{
    uint64_t ctas = (uint64_t)volume_of(launch->grid), stride = cluster_stride(launch);
    uint64_t sample = divide_up(SAMPLE_CTAS, stride) * stride;
    struct depth depth = {
        .is_sampled = sample < ctas && (ctas > MOST_WHOLE_CTAS ||
                                        ctas * launch_warps_per_cta(launch) > MOST_WHOLE_WARPS),
    };
    pthread_mutex_lock(&lock);
    struct shape_history *history = id_map_obtain(&shapes, shape_key(launch), sizeof *history);
    if (history && !history->is_counted) {
        history->is_counted = true;
        counts_add(launch->kernel, COUNT_SHAPES, 1);
    }
    if (history && can_be_deep && history->deep_launches <= depth.is_sampled) {
        depth.is_first_of_shape = history->deep_launches == 0;
        depth.is_deep = deep_time_used() < (depth.is_first_of_shape ? 1 : 0.5);
        history->deep_launches += depth.is_deep;
    }
    pthread_mutex_unlock(&lock);

    uint64_t count = depth.is_sampled ? sample : ctas;
    uint64_t first = depth.is_first_of_shape ? 0 : ctas - count;
    depth.ctas = (struct range){first, first + count - 1};
    return depth.is_deep ? depth : (struct depth){0};
}
