#include "analysis/race/transfers.h"

#include "analysis/race/accesses.h"
#include "analysis/race/mbarriers.h"
#include "base/util.h"
#include "sass/modifiers.h"
#include "trace/tma.h"

enum {
    SM_OF_HOPPER = 90,
    MAX_TILE_BYTES = 256 << 10, /* more than a block's shared memory */
};

/* What a transfer reads or writes on its other side: a tile, pixels, or else a run of bytes. */
struct region {
    const struct tensor_map *map;
    const struct im2col *column;
    const int32_t *origin;
    uint64_t address;
    uint64_t bytes;
};

static struct accessor grouped_copy(const struct warp_step *step)
{
    struct warp *warp = step->warp;
    struct accessor accessor = accessor_of(step);
    accessor.access.agent = (warp->cluster->replay->layout.copies + warp->index) & AGENT_MASK;
    accessor.access.clock = ++warp->copies.issued;
    return accessor;
}

void copy_perform(const struct warp_step *step)
{
    const struct sass_memory *memory = step->operation->memory;
    uint64_t targets[WARP_LANES];
    uint64_t sources[WARP_LANES];
    operand_addresses(step->operands, &memory[0], targets);
    operand_addresses(step->operands, &memory[1], sources);

    struct accessor accessor = grouped_copy(step);
    /* The low bits of a source say how many bytes at its end are zeros instead. */
    FOR_EACH_LANE (lane, step->lanes & record_uniform(step->operands, RACE_GATE, UINT32_MAX)) {
        uint64_t zeros = sources[lane] & (memory->size - 1U);
        touch(&accessor, sources[lane] - zeros, memory->size - zeros, NULL);
    }
    accessor.access.writes = true;
    uint32_t cells[WARP_LANES];
    unsigned count = 0;
    FOR_EACH_LANE (lane, step->lanes) {
        if (memory->size == CELL_BYTES && targets[lane] % CELL_BYTES == 0)
            cells[count++] = (uint32_t)targets[lane];
        else
            touch(&accessor, IN_SHARED | block_address(step->warp->block->rank, targets[lane]),
                  memory->size, NULL);
    }
    touch_shared_cells(&accessor, cells, count);
}

void remote_store_perform(const struct warp_step *step)
{
    const struct sass_memory *memory = step->operation->memory;
    const uint32_t *targets = operand_lanes(step->operands, memory->base, 0);
    const uint32_t *barriers = operand_lanes(step->operands, memory->base, 1);
    uint32_t common = operand_uniform(step->operands, memory->uniform, 0);
    uint32_t common_barrier = operand_uniform(step->operands, memory->uniform, 1);

    struct accessor accessor = accessor_of(step);
    accessor.access.writes = true;
    FOR_EACH_LANE (lane, step->lanes) {
        uint32_t barrier = barriers[lane] + common_barrier;
        if (!mbarrier_start_transfer(step->warp, barrier, &accessor.access))
            continue;
        uint32_t target = targets[lane] + common + (uint32_t)memory->offset;
        touch(&accessor, IN_SHARED | target, memory->size, NULL);
        mbarrier_deliver(step->warp, barrier, &accessor.access, memory->size);
    }
}

/* The elements of the tile that lie within the tensor, from dimension `rank - 1` down. */
static void touch_tile(struct accessor *accessor, const struct region *tile, unsigned rank,
                       uint64_t address)
{
    const struct tensor_map *map = tile->map;
    unsigned axis = rank - 1;
    int64_t origin = tile->origin[axis], stride = (int64_t)map->element_strides[axis];
    int64_t first = origin >= 0 ? origin : (origin % stride + stride) % stride;
    int64_t end = origin + (int64_t)map->box[axis];
    end = end < (int64_t)map->sizes[axis] ? end : (int64_t)map->sizes[axis];
    int64_t run = axis == 0 && stride == 1 ? end - first : 1;
    for (int64_t at = first; at < end; at += run * stride) {
        if (axis > 0)
            touch_tile(accessor, tile, axis, address + (uint64_t)at * map->strides[axis - 1]);
        else
            touch(accessor, (address + (uint64_t)at * map->element.bytes) & ~IN_SHARED,
                  (uint64_t)run * map->element.bytes, NULL);
    }
}

static void touch_pixels(struct accessor *accessor, const struct region *region)
{
    const struct tensor_map *map = region->map;
    const struct im2col *column = region->column;
    int64_t at[TMA_MAX_RANK];
    for (unsigned axis = 0; axis < TMA_MAX_RANK; axis++)
        at[axis] = region->origin[axis];
    int64_t end = at[0] + (int64_t)column->channels, first = at[0] > 0 ? at[0] : 0;
    end = end < (int64_t)map->sizes[0] ? end : (int64_t)map->sizes[0];

    for (uint64_t left = first < end ? column->pixels : 0; left > 0; left--) {
        uint64_t address = map->address + (uint64_t)first * map->element.bytes;
        bool is_inside = true;
        for (unsigned axis = 1; axis < map->rank; axis++) {
            uint64_t place = (uint64_t)(at[axis] + column->offsets[axis]);
            is_inside &= place < map->sizes[axis];
            address += place * map->strides[axis - 1];
        }
        if (is_inside)
            touch(accessor, address & ~IN_SHARED, (uint64_t)(end - first) * map->element.bytes,
                  NULL);
        for (unsigned axis = 1; axis < map->rank; axis++) {
            at[axis] += (int64_t)map->element_strides[axis];
            if (axis + 1 == map->rank || at[axis] < column->end[axis])
                break;
            at[axis] = column->first[axis];
        }
    }
}

static void touch_region(struct accessor *accessor, const struct region *region, bool writes)
{
    accessor->access.writes = writes;
    if (region->map && region->column)
        touch_pixels(accessor, region);
    else if (region->map)
        touch_tile(accessor, region, region->map->rank, region->map->address);
    else
        touch(accessor, region->address, region->bytes, NULL);
}

static void store(const struct warp_step *step, uint32_t shared, uint64_t bytes,
                  const struct region *target)
{
    struct accessor accessor = grouped_copy(step);
    accessor.is_async_proxy = true;
    touch(&accessor, IN_SHARED | block_address(step->warp->block->rank, shared), bytes, NULL);
    accessor.access.agent =
        (step->warp->cluster->replay->layout.bulk_writes + step->warp->index) & AGENT_MASK;
    touch_region(&accessor, target, true);
}

static void load(const struct warp_step *step, uint32_t shared, uint32_t barrier, uint64_t bytes,
                 const struct region *source)
{
    struct accessor accessor = accessor_of(step);
    accessor.is_async_proxy = true;
    if (!mbarrier_start_transfer(step->warp, barrier, &accessor.access))
        return;
    touch_region(&accessor, source, false);
    accessor.access.writes = true;
    touch(&accessor, IN_SHARED | shared, bytes, NULL);
    mbarrier_deliver(step->warp, barrier, &accessor.access, bytes);
}

/* The source is read once, for the issuing block if that is among the receivers. */
static void multicast(const struct warp_step *step, uint32_t shared, uint32_t barrier,
                      uint64_t bytes, uint32_t ranks, const struct region *source)
{
    uint32_t own = ranks & BIT(step->warp->block->rank);
    uint32_t reader = own ? own : ranks & -ranks;
    FOR_EACH_LANE (rank, ranks)
        load(step, block_address(rank, shared), block_address(rank, barrier), bytes,
             BIT(rank) == reader ? source : &(struct region){0});
}

void bulk_copy_perform(const struct warp_step *step)
{
    const struct sass_insn *insn = &step->operation->insn;
    uint64_t target = operand_uniform_pair(step->operands, insn->operands[0].reg);
    uint64_t source = operand_uniform_pair(step->operands, insn->operands[1].reg);
    uint32_t control = operand_uniform(step->operands, insn->operands[2].reg, 0);
    uint64_t bytes = (uint64_t)(control % BIT(BULK_MASK_SHIFT)) * BULK_UNIT;
    uint32_t barrier = (uint32_t)(target >> 32);

    if (!sass_get(insn->word, BULK_TO_SHARED)) {
        store(step, (uint32_t)source, bytes, &(struct region){.address = target, .bytes = bytes});
    } else if (sass_get(insn->word, BULK_IS_MULTICAST)) {
        multicast(step, (uint32_t)target, barrier, bytes, control >> BULK_MASK_SHIFT,
                  &(struct region){.address = source, .bytes = bytes});
    } else {
        if (sass_get(insn->word, BULK_FROM_SHARED))
            source = IN_SHARED | block_address(step->warp->block->rank, source);
        load(step, (uint32_t)target, barrier, bytes,
             &(struct region){.address = source, .bytes = bytes});
    }
}

void tensor_copy_prepare(const struct warp_step *step)
{
    uint32_t offsets = record_uniform(step->operands, RACE_IM2COL_OFFSETS, 0);
    bool is_known = offsets == record_uniform(step->operands, RACE_IM2COL_OFFSETS, 1);
    step->warp->im2col_offsets = is_known ? offsets : NO_OFFSETS;
}

void tensor_copy_perform(const struct warp_step *step, const struct record_tma *tma)
{
    struct tensor_map map = tensor_map_decode(tma->descriptor);
    struct replay *replay = step->warp->cluster->replay;
    uint64_t offsets = tma->is_load ? step->warp->im2col_offsets : 0;
    struct im2col column;
    /* Blackwell has further kinds of im2col, with other sizes. */
    bool has_column = tma->is_im2col && replay->launch->kernel->sm_family == SM_OF_HOPPER &&
                      im2col_decode(tma, offsets, &column);
    uint64_t bytes = has_column       ? column.channels * column.pixels * map.element.bytes
                     : tma->is_im2col ? 0
                                      : tma_byte_count(tma);
    bool is_gather = map.rank == 2 && tma->rank == TMA_GATHER_COORDINATES;
    bool is_followed = !map.interleave && !is_gather && !(has_column && offsets == NO_OFFSETS);
    if (!is_followed || bytes == 0 || bytes > MAX_TILE_BYTES)
        replay->first_unfollowed = (uint32_t)min_u64(replay->first_unfollowed, step->opcode_id);
    /* Without its size, those who wait for the transfer are stuck, and the verdict is unsure. */
    if (bytes == 0 || bytes > MAX_TILE_BYTES)
        return;

    struct region tile = {.map = is_followed ? &map : NULL,
                          .column = has_column ? &column : NULL,
                          .origin = tma->coordinates};
    if (!tma->is_load)
        store(step, tma->shared_address, bytes, &tile);
    else if (tma->is_multicast)
        multicast(step, tma->shared_address, tma->barrier_address, bytes, tma->multicast_mask,
                  &tile);
    else
        load(step, tma->shared_address, tma->barrier_address, bytes, &tile);
}

void copies_commit(const struct warp_step *step)
{
    const struct sass_insn *insn = &step->operation->insn;
    struct sass_field scoreboard =
        insn->op == OP_LDGDEPBAR ? SASS_WRITE_SCOREBOARD : SASS_READ_SCOREBOARD;
    step->warp->copy_scoreboards |= BIT(sass_get(insn->word, scoreboard));
    groups_commit(&step->warp->copies);
}

static void wait_for_groups(struct warp *warp, uint32_t scoreboards, uint32_t running,
                            bool awaits_writes)
{
    const struct clock_layout *layout = &warp->cluster->replay->layout;
    if (!warp->copies.issued || !(warp->copy_scoreboards & scoreboards))
        return;
    groups_wait(&warp->copies, running, &warp->clock[layout->copies + warp->index]);
    if (awaits_writes && layout->bulk_writes != layout->transfers)
        groups_wait(&warp->copies, running, &warp->clock[layout->bulk_writes + warp->index]);
}

/* Only the invalidation that follows it tells cp.async.bulk.wait_group from its .read form. */
void copies_wait(const struct warp_step *step)
{
    const struct sass_insn *insn = &step->operation->insn;
    wait_for_groups(step->warp, BIT(insn->depbar_scoreboard), insn->depbar_count,
                    step->operation->landmarks & LANDMARK_INVALIDATION);
}

void copies_wait_on_scoreboards(const struct warp_step *step)
{
    wait_for_groups(step->warp, step->operation->waits, 0, true);
}
