/* The state of a launch that is being replayed.
 *
 * Records are in order only within a warp. So each cluster's warps take turns, and a warp stops
 * where it waited on the GPU until what it waited for has been replayed. A launch without clusters
 * has clusters of one block.
 *
 * A clock has a count for each agent: each warp, each warp's copies, each warpgroup's MMAs, and the
 * transfers that each mbarrier awaits. An access comes before a warp's next step if the warp's
 * clock has reached the access's count. */
#pragma once

#include "analysis/race/flags.h"
#include "analysis/race/global_memory.h"
#include "analysis/race/program.h"
#include "base/buffer.h"

enum {
    NAMED_BARRIERS = 16,
    MAX_BLOCK_WARPS = 32,
    MAX_CLUSTER_BLOCKS = 16,
    WARPGROUP_WARPS = 4,
    BLOCK_BARRIERS =
        NAMED_BARRIERS + MAX_BLOCK_WARPS / WARPGROUP_WARPS, /* each warpgroup's follow */
    TRANSFER_AGENTS = 64, /* of a block; further mbarriers share them */
    GROUP_HISTORY = 64,   /* more than a wait can leave running */
};

#define NO_OFFSETS UINT64_MAX /* early traces lack them */

/* Where things are in a clock. It has further layers of `agents` counts each, for what has also
   passed a fence; those that the kernel has no use for are at 0, which is the first layer. */
struct clock_layout {
    uint32_t copies; /* the first agent of each kind; warps start at 0 */
    uint32_t multiplies;
    uint32_t bulk_writes; /* a bulk store's, which can outlast its reads */
    uint32_t transfers;
    uint32_t calls;  /* these two are no agents, but travel like them; see struct view */
    uint32_t sights; /* the first sight ends the layer, and the others follow it */
    uint32_t agents;
    uint32_t proxy_fenced;
    uint32_t global_proxy_fenced;
    uint32_t block_fenced;
    uint32_t device_fenced; /* directly after block_fenced */
    uint32_t size;
};

/* Asynchronous work that is committed in groups, which finish in order. */
struct groups {
    uint32_t issued;
    uint32_t committed;
    uint32_t ends[GROUP_HISTORY];
};

/* When each lane last ran together with each other, directly or by way of a third. */
struct convergence {
    uint32_t whole;   /* the last step that all lanes took together */
    uint32_t mask;    /* the lanes that have run together since `met` was brought up to date */
    uint32_t synced;  /* the last step that may follow a __syncwarp */
    uint32_t written; /* the last step that wrote */
    uint32_t syncing;
    uint32_t strayed; /* lanes that exited on a path of their own, since the last __syncwarp */
    uint32_t (*met)[WARP_LANES]; /* NULL until the warp diverges */
};

struct warp {
    struct cluster *cluster;
    struct block *block;
    uint32_t index; /* in the cluster, and so its agent */
    uint32_t *clock;
    uint32_t step;
    uint32_t live;
    uint8_t landmarks; /* since its last record */
    struct convergence convergence;
    struct flag_cursor flags;

    struct buffer backlog;
    size_t backlog_start;
    bool is_held; /* until another warp completes its barrier or wgmma */

    uint32_t barrier_lanes; /* those that have reached a barrier which the others have yet to */
    uint32_t barrier_id;
    uint32_t barrier_threads;
    bool barrier_waits;
    uint32_t cluster_lanes;
    uint32_t cluster_arrivals;
    uint32_t cluster_waiters; /* lanes */

    uint32_t testing;           /* lanes whose mbarrier test has no outcome yet */
    uint32_t tests[WARP_LANES]; /* the address, with the parity in its lowest bit */

    uint64_t im2col_offsets; /* for its next tensor transfer, or NO_OFFSETS */
    struct groups copies;
    uint32_t copy_scoreboards;
    struct groups multiplies;
    uint32_t *multiply_steps; /* of its latest MMAs; NULL before the first */
};

struct named_barrier {
    uint32_t arrived; /* a bit for each warp of the block */
    uint32_t waiting;
    uint32_t warps; /* that it takes; 0 for all */
    uint32_t *clock;
};

struct mbarrier {
    uint32_t phase; /* how many are complete */
    uint32_t first_phase;
    int64_t expected;
    int64_t pending;
    int64_t bytes;
    uint32_t agent; /* 0 until a transfer needs one */
    uint32_t
        clocks[]; /* of all arrivals, then of those up to each of the last three phases' ends */
};

struct block {
    uint32_t rank;
    struct warp *warps;
    uint32_t exited;
    uint32_t *exit_clock;
    struct named_barrier barriers[BLOCK_BARRIERS];
    uint32_t multiplying; /* warps that wait for the rest of their warpgroup */
    uint32_t transfer_agents;
    struct shadow shared;
    atomic_size_t crowd_bytes;
};

struct cluster {
    struct replay *replay;
    uint32_t number;
    struct block *blocks;
    struct warp *warps;
    uint32_t *clocks; /* holds all but the mbarriers' */
    uint32_t live_warps;
    uint32_t unended_threads; /* whose EXIT has not arrived, to be run or to be kept */
    size_t backlog_bytes;
    bool has_changed; /* a warp that waits might go on */
    bool is_unsure;   /* a wait was passed without what it waited for */

    struct id_map mbarriers;
    uint32_t transfers;
    uint32_t phase; /* of the cluster's barrier */
    uint32_t *arrival_clock;
    uint32_t *phase_clock;
    uint32_t *scratch_clock;
};

struct replay {
    const struct trace_launch *launch;
    struct program program;
    struct clock_layout layout;
    uint32_t block_warps;
    uint32_t cluster_shape[3];
    uint32_t cluster_blocks;
    uint32_t cluster_warps;

    struct id_map clusters; /* those that are running */
    struct global_memory *global;
    struct flags *flags;
    unsigned parts;          /* replays that share those two; see shards.h */
    struct id_map conflicts; /* see conflicts.h */
    struct id_map suspects;

    uint32_t *barrier_warps; /* by opcode_id: which of a block's have reached that __syncthreads */

    uint64_t accesses;
    uint64_t partial_checks; /* accesses that were not compared with every rival */
    uint64_t crowd_steps;
    uint64_t started_blocks;
    uint64_t unsure_clusters;
    bool has_cut_cluster;  /* one of those has a block without records */
    uint32_t first_unsure; /* an instruction at which the replay was stuck */
    uint32_t first_partial;
    uint32_t first_unfollowed; /* a transfer whose global side is not known, or NO_INSTRUCTION */
    uint32_t first_merged;     /* one whose mbarrier had to share an agent, likewise */
    bool failed;               /* memory ran out */
};

/* A record as the replay takes it. In a buffer, as much of its payload as is in use follows. */
struct entry {
    uint32_t size; /* with that payload */
    uint32_t opcode_id;
    uint32_t active;
    uint32_t cluster;
    uint32_t warp; /* in the cluster */
    uint32_t type;
};

/* One record of one warp. */
struct warp_step {
    struct warp *warp;
    const struct operation *operation;
    uint32_t opcode_id;
    uint32_t active;
    uint32_t lanes; /* those that the guard lets through */
    const struct record_registers *operands;
};

/* False if memory runs out, or no GPU could run a launch of that shape. */
bool replay_init(struct replay *replay, const struct trace_launch *launch);

/* False for a record that does not bear on races. */
bool replay_make_entry(const struct replay *replay, const struct record *record,
                       struct entry *entry);
void replay_add(struct replay *replay, const struct entry *entry, const void *payload);

/* Runs the steps that still wait. */
void replay_finish(struct replay *replay);
void replay_free(struct replay *replay);

void cluster_free(struct cluster *cluster);

/* The block's number in the grid. */
uint64_t replay_block_number(const struct replay *replay, uint32_t cluster, uint32_t rank);

static inline void entry_append(struct buffer *buffer, const struct entry *entry,
                                const void *payload)
{
    buffer_append(buffer, entry, sizeof *entry);
    buffer_append(buffer, payload, entry->size - sizeof *entry);
}

static inline void replay_note_partial(struct replay *replay, uint32_t opcode_id)
{
    if (replay->partial_checks++ == 0 || opcode_id < replay->first_partial)
        replay->first_partial = opcode_id;
}

static inline void clock_join(const struct replay *replay, uint32_t *restrict into,
                              const uint32_t *restrict from)
{
    for (uint32_t i = 0, size = replay->layout.size; i < size; i++)
        into[i] = into[i] > from[i] ? into[i] : from[i];
}

/* A warp's own count in its clock moves only when it synchronises, as its lanes may be apart. */
static inline void warp_release(const struct warp *warp, uint32_t *into)
{
    clock_join(warp->cluster->replay, into, warp->clock);
    into[warp->index] = warp->step;
}

static inline uint32_t warp_bit(const struct warp *warp)
{
    return BIT(warp - warp->block->warps);
}

/* The form of a shared address that says whose memory it is. */
static inline uint32_t block_address(uint32_t rank, uint64_t address)
{
    return rank << CLUSTER_RANK_SHIFT | ((uint32_t)address & (BIT(CLUSTER_RANK_SHIFT) - 1));
}
