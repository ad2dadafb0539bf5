#include "analysis/race/accesses.h"

#include "analysis/race/conflicts.h"
#include "analysis/race/convergence.h"
#include "analysis/race/crowds.h"
#include "analysis/race/transfers.h"
#include "base/util.h"

#include <string.h>

enum {
    CELLS_AHEAD = 32,
    SEVERAL_LANES = WARP_LANES, /* stored to a word at once */
};

struct accessor accessor_of(const struct warp_step *step)
{
    struct warp *warp = step->warp;
    struct access access = {
        .cluster = warp->cluster->number,
        .clock = warp->step,
        .opcode_id = step->opcode_id & INT32_MAX,
        .lanes = step->lanes,
        .view = warp->cluster->replay->program.has_flags ? flags_view(warp) & VIEW_MASK : 0,
        .epoch = NO_EPOCH,
        .agent = warp->index & AGENT_MASK,
        .is_atomic = step->operation->is_atomic,
    };
    return (struct accessor){step, access, warp->clock, false};
}

static inline bool comes_after(const struct accessor *accessor, const struct access *earlier)
{
    if (earlier->cluster != accessor->access.cluster)
        return false;
    return earlier->clock <= accessor->clock[earlier->agent] ||
           (earlier->agent == accessor->step->warp->index &&
            convergence_orders(accessor->step, earlier));
}

/* One thread frees a buffer for its warpgroup once their MMA has ended, as in CUTLASS. The other
   warps have then loaded that MMA's registers, and so are done with the buffer too. */
static bool refills_after_multiply(const struct accessor *accessor, const struct access *earlier,
                                   uint64_t address)
{
    const struct cluster *cluster = accessor->step->warp->cluster;
    return accessor->is_async_proxy && accessor->access.writes && address & IN_SHARED &&
           earlier->agent < cluster->replay->cluster_warps &&
           wgmma_follows(&cluster->warps[earlier->agent], earlier->clock, accessor->clock);
}

/* TMA and wgmma see a thread's store only once it has passed a proxy fence for that space. */
static bool lacks_proxy_fence(const struct replay *replay, const struct accessor *accessor,
                              const struct access *earlier, uint64_t address)
{
    if (!accessor->is_async_proxy || accessor->access.writes || !earlier->writes ||
        earlier->agent >= replay->cluster_warps)
        return false;
    uint32_t layer =
        address & IN_SHARED ? replay->layout.proxy_fenced : replay->layout.global_proxy_fenced;
    return layer ? earlier->clock > accessor->clock[layer + earlier->agent]
                 : lacks_global_proxy_fence(replay, earlier, &accessor->access);
}

/* A barrier hands a store to another block only if a fence comes ahead of the arrival, as it does
   unless that is relaxed. The libraries rely on what the hardware does instead. */
static bool lacks_release(const struct replay *replay, const struct accessor *accessor,
                          const struct access *earlier, uint64_t address)
{
    uint32_t rank = earlier->agent / replay->block_warps;
    if (!earlier->writes || earlier->agent >= replay->cluster_warps ||
        accessor->access.agent >= replay->cluster_warps ||
        rank == accessor->step->warp->block->rank || replay->program.library)
        return false;
    bool is_own = address & IN_SHARED && (uint32_t)address >> CLUSTER_RANK_SHIFT == rank;
    uint32_t layer = is_own ? replay->layout.block_fenced : replay->layout.device_fenced;
    return !layer || earlier->clock > accessor->clock[layer + earlier->agent];
}

static bool stores_same(const struct cell *cell, uint32_t bytes, uint64_t address,
                        const uint8_t *data)
{
    FOR_EACH_LANE (byte, bytes) {
        if (cell->stored[byte] != data[byte - address % CELL_BYTES])
            return false;
    }
    return true;
}

/* Whether another lane made the earlier access, and only running in step has ordered the two. */
static bool lacks_warp_sync(const struct accessor *accessor, const struct cell *cell,
                            const struct access *earlier)
{
    const struct warp *warp = accessor->step->warp;
    const struct access *access = &accessor->access;
    if (earlier->clock < warp->convergence.synced || earlier->agent != warp->index ||
        access->agent != warp->index || earlier->cluster != access->cluster)
        return false;
    unsigned word = (unsigned)__builtin_ctz(earlier->bytes & access->bytes) / WORD_BYTES;
    const struct operation *operation =
        &warp->cluster->replay->program.operations[earlier->opcode_id];
    bool is_sole = earlier->writes && !operation->is_atomic &&
                   operation->memory->size >= WORD_BYTES && cell->writers[word] != SEVERAL_LANES;
    return !((is_sole ? BIT(cell->writers[word]) : earlier->lanes) & access->lanes);
}

static void note_source(struct replay *replay, const struct access *one, const struct access *other)
{
    const struct access *store = one->writes ? one : other, *load = one->writes ? other : one;
    bool is_own = operation_of(replay, store)->hands_on && store->cluster == load->cluster;
    replay->program.operations[load->opcode_id].sources |= is_own ? SOURCE_OWN_BLOCK : SOURCE_OTHER;
}

/* Returns whether the new access is a plain write that comes after the earlier one, and would be in
   as grave a race with any rival. */
static bool check_rival(struct replay *replay, const struct accessor *accessor,
                        const struct cell *cell, const struct access *earlier, uint64_t address,
                        const uint8_t *data)
{
    const struct access *access = &accessor->access;
    bool is_ordered =
        comes_after(accessor, earlier) || refills_after_multiply(accessor, earlier, address);
    if (replay->program.allocates && earlier->writes != access->writes)
        note_source(replay, earlier, access);
    bool is_unfenced = is_ordered && lacks_proxy_fence(replay, accessor, earlier, address);
    bool is_unreleased = is_ordered && replay->cluster_blocks > 1 &&
                         lacks_release(replay, accessor, earlier, address);
    bool is_in_step = is_ordered && lacks_warp_sync(accessor, cell, earlier);
    if (is_ordered && !is_unfenced && !is_unreleased && !is_in_step)
        return access->writes && !access->is_atomic && !access->changes_nothing;

    uint32_t overlap = earlier->bytes & access->bytes;
    struct conflict_pair pair = {
        .accesses = {*earlier, *access},
        .address = address / CELL_BYTES * CELL_BYTES + (unsigned)__builtin_ctz(overlap),
        .lacks_only_proxy_fence = is_unfenced,
        .lacks_only_release = is_unreleased,
        .is_in_step = is_in_step,
        .is_same_value = data && earlier->writes && stores_same(cell, overlap, address, data),
        .is_unsure = accessor->step->warp->cluster->is_unsure,
    };
    conflicts_add(replay, &pair);
    return false;
}

/* What has waited for a copy or an MMA has waited for its agent's earlier ones too. */
static bool is_next_read(const struct replay *replay, const struct access *access,
                         const struct access *earlier)
{
    return earlier->agent == access->agent && earlier->cluster == access->cluster &&
           access->agent >= replay->cluster_warps;
}

/* Returns whether the new access can stand for the earlier one from now on. It cannot if flags lie
   between them, as a rival that is replayed later may have come in there. */
static inline bool check(struct replay *replay, const struct accessor *accessor,
                         const struct cell *cell, const struct access *earlier, uint64_t address,
                         const uint8_t *data)
{
    const struct access *access = &accessor->access;
    if (earlier->is_atomic && access->is_atomic && !replay->program.judges_atomics &&
        earlier->writes && access->writes)
        return false;
    bool covers = earlier->writes || access->writes
                      ? check_rival(replay, accessor, cell, earlier, address, data)
                      : is_next_read(replay, access, earlier) || comes_after(accessor, earlier);
    return covers && (address & IN_SHARED || earlier->view == access->view);
}

static void check_crowd(struct replay *replay, const struct accessor *accessor, struct crowd *crowd,
                        uint64_t address, const uint8_t *data)
{
    const struct access *access = &accessor->access;
    if (!crowd_meet(replay, crowd, access))
        return;
    bool has_covered = false;
    for (size_t i = 0; i < crowd->accesses.count; i++) {
        struct access *earlier = &crowd->accesses.items[i];
        if (earlier->cluster == access->cluster && earlier->bytes & access->bytes &&
            check(replay, accessor, crowd->cell, earlier, address, data)) {
            earlier->bytes &= (uint16_t)~access->bytes;
            has_covered = true;
        }
    }
    if (has_covered)
        crowd_tidy(replay, crowd);
}

/* The epoch of a store, which is that of the cell's other stores while none changes a byte. */
static uint8_t note_store(struct cell *cell, uint16_t bytes, uint64_t address, const uint8_t *data)
{
    if (cell->epoch != NO_EPOCH &&
        (!data || !stores_same(cell, cell->written & bytes, address, data)))
        cell->epoch++;
    cell->written = data ? cell->written | bytes : cell->written & (uint16_t)~bytes;
    return data ? cell->epoch : NO_EPOCH;
}

__attribute__((always_inline)) static inline void
touch_cell(struct replay *replay, struct accessor *accessor, struct shadow *shadow,
           struct cell *cell, uint64_t address, const uint8_t *data)
{
    struct access *access = &accessor->access;
    if (!cell) {
        replay->failed = true;
        return;
    }
    access->changes_nothing = data && accessor->step->operation->writes_back &&
                              !(access->bytes & ~cell->written) &&
                              stores_same(cell, access->bytes, address, data);
    if (access->writes && (!access->is_atomic || cell->written & access->bytes))
        access->epoch = note_store(cell, access->bytes, address, data);
    if (access->writes && cell->forgotten_reads & access->bytes)
        replay_note_partial(replay, access->opcode_id);
    if (cell->crowd && (access->writes || cell->crowd_writes))
        check_crowd(replay, accessor, &shadow->crowds.items[cell->crowd - 1], address, data);
    bool is_merged = false;
    int writer = __builtin_ctz(access->lanes | BIT(WARP_LANES - 1));
    uint8_t kept = 0;
    for (uint32_t i = 0; i < cell->count; i++) {
        struct access *earlier = &cell->accesses[i];
        if (earlier->cluster != access->cluster)
            cell->contended |= earlier->bytes & access->bytes;
        if (earlier->clock == access->clock && earlier->agent == access->agent &&
            earlier->cluster == access->cluster && earlier->writes == access->writes) {
            if (data && !stores_same(cell, earlier->bytes & access->bytes, address, data))
                conflicts_add(replay, &(struct conflict_pair){
                                          {*earlier, *access}, address, .is_in_step = true});
            writer = earlier->bytes & access->bytes ? SEVERAL_LANES : writer;
            earlier->bytes |= access->bytes;
            earlier->lanes |= access->lanes;
            earlier->changes_nothing &= access->changes_nothing;
            earlier->epoch = earlier->epoch == access->epoch ? earlier->epoch : NO_EPOCH;
            is_merged = true;
        } else if (earlier->bytes & access->bytes &&
                   check(replay, accessor, cell, earlier, address, data)) {
            earlier->bytes &= (uint16_t)~access->bytes;
        }
        if (earlier->bytes && kept++ != i)
            cell->accesses[kept - 1] = *earlier;
    }
    cell->count = kept;
    if (!is_merged && kept == shadow->depth)
        crowd_take_oldest(accessor->step->warp->cluster, shadow, cell, address);
    if (!is_merged)
        cell->accesses[cell->count++] = *access;
    if (!data)
        return;
    size_t size = (size_t)__builtin_ctz(~((unsigned)access->bytes >> address % CELL_BYTES));
    memcpy(cell->stored + address % CELL_BYTES, data, size);
    for (size_t word = 0; word < CELL_WORDS; word++)
        cell->writers[word] =
            access->bytes & BIT(word * WORD_BYTES) ? (uint8_t)writer : cell->writers[word];
}

/* False for the shared memory of a block that the cluster lacks. */
static bool is_in_reach(const struct replay *replay, uint64_t address)
{
    return !(address & IN_SHARED) ||
           (uint32_t)address >> CLUSTER_RANK_SHIFT < replay->cluster_blocks;
}

/* The shadow of the address's page, until it is left. NULL if memory runs out. */
static inline struct shadow *enter_page(struct cluster *cluster, uint64_t address)
{
    if (address & IN_SHARED)
        return &cluster->blocks[(uint32_t)address >> CLUSTER_RANK_SHIFT].shared;
    struct shadow *shadow = global_memory_enter(cluster->replay->global, address);
    cluster->replay->failed |= !shadow;
    return shadow;
}

static inline void leave_page(struct cluster *cluster, uint64_t address)
{
    if (!(address & IN_SHARED))
        global_memory_leave(cluster->replay->global, address);
}

static inline void touch_in_page(struct accessor *accessor, struct shadow *shadow, uint64_t address,
                                 uint64_t size, const uint8_t *data)
{
    struct replay *replay = accessor->step->warp->cluster->replay;
    for (uint64_t done = 0, part; done < size; done += part) {
        part = LINE_BYTES;
        if (size - done >= LINE_BYTES && (address + done) % LINE_BYTES == 0 &&
            shadow_start_line(shadow, address + done, &accessor->access, 0, NULL))
            continue;
        uint64_t first = (address + done) % CELL_BYTES;
        part = min_u64(size - done, CELL_BYTES - first);
        accessor->access.bytes = (uint16_t)((BIT(part) - 1) << first);
        touch_cell(replay, accessor, shadow, shadow_cell(shadow, address + done), address + done,
                   data ? data + done : NULL);
    }
}

void touch(struct accessor *accessor, uint64_t address, uint64_t size, const uint8_t *data)
{
    struct cluster *cluster = accessor->step->warp->cluster;
    cluster->replay->accesses += is_in_reach(cluster->replay, address);
    for (uint64_t done = 0, part; done < size; done += part) {
        uint64_t at = address + done;
        struct shadow *shadow = is_in_reach(cluster->replay, at) ? enter_page(cluster, at) : NULL;
        if (!shadow)
            return;
        part = min_u64(size - done, PAGE_BYTES - at % PAGE_BYTES);
        touch_in_page(accessor, shadow, at, part, data ? data + done : NULL);
        leave_page(cluster, at);
    }
}

bool touch_new_line(struct accessor *accessor, uint64_t address, unsigned lane_bytes,
                    const uint8_t *data)
{
    struct cluster *cluster = accessor->step->warp->cluster;
    struct shadow *shadow = enter_page(cluster, address);
    if (!shadow)
        return false;
    bool is_new = shadow_start_line(shadow, address, &accessor->access, lane_bytes, data);
    leave_page(cluster, address);
    return is_new;
}

/* Their shadow is larger than the processor's cache, so cells are fetched ahead. */
void touch_shared_cells(struct accessor *accessor, const uint32_t *offsets, unsigned count)
{
    struct replay *replay = accessor->step->warp->cluster->replay;
    struct block *block = accessor->step->warp->block;
    replay->accesses += count;
    accessor->access.bytes = UINT16_MAX;
    for (unsigned first = 0; first < count; first += CELLS_AHEAD) {
        struct cell *cells[CELLS_AHEAD];
        unsigned batch = (unsigned)min_u64(count - first, CELLS_AHEAD);
        for (unsigned i = 0; i < batch; i++) {
            cells[i] = shadow_cell(&block->shared,
                                   IN_SHARED | block_address(block->rank, offsets[first + i]));
            if (cells[i]) {
                __builtin_prefetch(&cells[i]->count);
                __builtin_prefetch(&cells[i]->accesses[2]);
            }
        }
        for (unsigned i = 0; i < batch; i++)
            touch_cell(replay, accessor, &block->shared, cells[i],
                       IN_SHARED | block_address(block->rank, offsets[first + i]), NULL);
    }
}

/* Whether it matters which of the warp's lanes makes an access to the cell. */
static bool tells_lanes_apart(const struct accessor *accessor, const struct cell *cell)
{
    const struct warp *warp = accessor->step->warp;
    bool matters = cell->crowd && (accessor->access.writes || cell->crowd_writes);
    for (const struct access *each = cell->accesses; each < cell->accesses + cell->count; each++)
        matters |= (each->agent == warp->index && each->clock >= warp->convergence.synced) ||
                   ((each->writes || accessor->access.writes) && !comes_after(accessor, each));
    return matters;
}

uint32_t touch_filled_cells(struct accessor *accessor, uint32_t lanes, const uint64_t *addresses,
                            uint32_t size, const uint32_t *const *words)
{
    struct cluster *cluster = accessor->step->warp->cluster;
    unsigned count = CELL_BYTES / size;
    for (unsigned first = 0; first < WARP_LANES; first += count) {
        uint32_t run = (BIT(count) - 1) << first;
        uint64_t address = addresses[first];
        if (run & ~lanes || !is_in_reach(cluster->replay, address) ||
            !is_run(addresses + first, size, CELL_BYTES))
            continue;
        struct shadow *shadow = enter_page(cluster, address);
        if (!shadow)
            break;
        struct cell *cell = shadow_cell(shadow, address);
        if (!cell || tells_lanes_apart(accessor, cell)) {
            leave_page(cluster, address);
            continue;
        }
        uint8_t data[CELL_BYTES + sizeof(uint64_t)];
        for (unsigned i = 0; words && i < count; i++) {
            uint32_t pair[] = {words[0][first + i], words[1][first + i]};
            memcpy(data + (size_t)i * size, pair, sizeof pair);
        }
        accessor->access.lanes = run;
        accessor->access.bytes = UINT16_MAX;
        touch_cell(cluster->replay, accessor, shadow, cell, address, words ? data : NULL);
        if (words)
            cell_note_writers(cell, first, size);
        leave_page(cluster, address);
        cluster->replay->accesses += count;
        lanes &= ~run;
    }
    return lanes;
}
