#include "inject/launch/depth.h"

#include "base/hash.h"
#include "base/util.h"
#include "inject/launch/faults.h"
#include "inject/process/counts.h"
#include "inject/process/deep_time.h"
#include "inject/process/manifest.h"
#include "inject/process/session.h"

#include <sys/mman.h>

enum {
    /* A launch up to both of these sizes is traced whole. */
    MOST_WHOLE_CTAS = 64,
    MOST_WHOLE_WARPS = 256,
    SAMPLE_CTAS = 4,
    LONGEST_EXACT_AXIS = 16,
    MARK_WORDS = 4096,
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

/* A sample leaves the other blocks untested for NaNs, and a launch may be the only one of its
   shape. Without shared memory, a NaN is likelier than a race. */
static bool puts_nans_first(const struct trace_launch *launch)
{
    return session_config()->checks & BIT(RUN_CHECK_NAN) &&
           launch->kernel->shared_static + launch->shared_dynamic == 0;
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
        can_be_deep &= !(depth.is_sampled && puts_nans_first(launch));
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

bool end_marks_create(struct end_marks *marks, struct error *err)
{
    size_t size = MARK_WORDS * sizeof *marks->words;
    void *words = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (words == MAP_FAILED)
        return fail_memory(err);
    /* Copy-on-write after a fork would part our pages from the ones that the GPU writes. */
    madvise(words, size, MADV_DONTFORK);
    marks->words = words;
    return DRIVER_CALL(err, cuMemHostRegister_v2, words, size, CU_MEMHOSTREGISTER_DEVICEMAP) &&
           DRIVER_CALL(err, cuMemHostGetDevicePointer_v2, &marks->address, words, 0);
}

struct end_mark end_marks_take(struct end_marks *marks)
{
    uint32_t value = ++marks->last_value;
    size_t at = value % MARK_WORDS;
    return (struct end_mark){marks->words + at, marks->address + at * sizeof value, value};
}

/* After a fault the call fails too, and the mark must then never come. */
void end_mark_queue(struct end_mark mark, CUstream stream)
{
    static atomic_bool has_warned;
    struct error err;
    if (!mark.word)
        return;
    CUresult result = driver.cuStreamWriteValue32_v2(stream, mark.address, mark.value, 0);
    if (driver_check(result, "cuStreamWriteValue32", &err) ||
        stop_from_result(result).kind != STOP_NONE)
        return;
    *mark.word = mark.value;
    if (!atomic_exchange(&has_warned, true))
        log_unchecked("hangs and faults outside a sample of blocks are not seen: %s", err.message);
}
