#include "analysis/race/transfers.h"

#include "analysis/race/accesses.h"
#include "analysis/race/mbarriers.h"
#include "base/hash.h"
#include "base/util.h"
#include "code/decoded.h"
#include "sass/modifiers.h"
#include "trace/tma.h"

enum {
    MAX_TILE_BYTES = 256 << 10, /* more than a block's shared memory */
};

/* What a transfer reads or writes on its other side: a tile, or else a run of bytes. */
struct region {
    const struct tensor_map *map;
    const int32_t *origin;
    uint64_t address;
    uint64_t bytes;
};

/* Global memory that an instruction uses without its accesses being followed. */
struct unfollowed {
    uint32_t opcode_id;
    bool is_read_in_bounds; /* and then it races only if the launch writes there */
    uint64_t first;
    uint64_t end;
};

/* `bytes` is 0 for a write, or if the bounds are not known. */
static void leave_unfollowed(const struct warp_step *step, uint64_t tensor, uint64_t address,
                             uint64_t bytes)
{
    struct replay *replay = step->warp->cluster->replay;
    uint64_t key = hash_mix(hash_mix(tensor + !bytes) + step->opcode_id);
    struct unfollowed *known = id_map_obtain(&replay->unfollowed, key, sizeof *known);
    replay->failed |= !known;
    if (known)
        *known = (struct unfollowed){step->opcode_id, bytes > 0,
                                     known->end ? min_u64(known->first, address) : address,
                                     max_u64(known->end, address + bytes)};
}

uint32_t transfers_find_unchecked(const struct replay *replay)
{
    uint32_t first = NO_INSTRUCTION;
    for (size_t i = 0; i < replay->unfollowed.capacity; i++) {
        const struct unfollowed *each = replay->unfollowed.slots[i].value;
        if (each && each->opcode_id < first &&
            (!each->is_read_in_bounds || shadow_has_write(&replay->global, each->first, each->end)))
            first = each->opcode_id;
    }
    return first;
}

static uint64_t tensor_bytes(const struct tensor_map *map)
{
    uint64_t bytes = map->sizes[0] * map->element.bytes;
    for (unsigned axis = 1; axis < map->rank; axis++)
        bytes += (map->sizes[axis] - 1) * map->strides[axis - 1];
    return bytes;
}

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
    FOR_EACH_LANE (lane, step->lanes)
        touch(&accessor, IN_SHARED | block_address(step->warp->block->rank, targets[lane]),
              memory->size, NULL);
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

/* The rows of the tile that lie within the tensor, from dimension `rank - 1` down. */
static void touch_tile(struct accessor *accessor, const struct region *tile, unsigned rank,
                       uint64_t address)
{
    const struct tensor_map *map = tile->map;
    unsigned axis = rank - 1;
    int64_t origin = tile->origin[axis];
    int64_t first = origin > 0 ? origin : 0;
    int64_t end = origin + (int64_t)map->box[axis];
    end = end < (int64_t)map->sizes[axis] ? end : (int64_t)map->sizes[axis];
    if (axis == 0 && first < end)
        touch(accessor, (address + (uint64_t)first * map->element.bytes) & ~IN_SHARED,
              (uint64_t)(end - first) * map->element.bytes, NULL);
    for (int64_t row = first; axis > 0 && row < end; row++)
        touch_tile(accessor, tile, axis, address + (uint64_t)row * map->strides[axis - 1]);
}

static void touch_region(struct accessor *accessor, const struct region *region, bool writes)
{
    accessor->access.writes = writes;
    if (region->map)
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

/* Any of the mbarriers shows that the source has been read, so that is not checked. */
static void multicast(const struct warp_step *step, uint32_t shared, uint32_t barrier,
                      uint64_t bytes, uint32_t ranks)
{
    FOR_EACH_LANE (rank, ranks)
        load(step, block_address(rank, shared), block_address(rank, barrier), bytes,
             &(struct region){0});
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
        leave_unfollowed(step, 0, source, bytes);
        multicast(step, (uint32_t)target, barrier, bytes, control >> BULK_MASK_SHIFT);
    } else {
        if (sass_get(insn->word, BULK_FROM_SHARED))
            source = IN_SHARED | block_address(step->warp->block->rank, source);
        load(step, (uint32_t)target, barrier, bytes,
             &(struct region){.address = source, .bytes = bytes});
    }
}

void tensor_copy_perform(const struct warp_step *step, const struct record_tma *tma)
{
    struct tensor_map map = tensor_map_decode(tma->descriptor);
    bool is_dense = !tma->is_im2col && !map.interleave && map.rank == tma->rank;
    uint64_t bytes = tma_byte_count(tma);
    for (unsigned i = 0; i < map.rank; i++)
        is_dense &= map.element_strides[i] == 1;
    bool has_bounds = tma->is_load && !tma->is_im2col && !map.interleave;
    if (!is_dense || (tma->is_load && tma->is_multicast))
        leave_unfollowed(step, has_bounds ? map.address : 0, map.address,
                         has_bounds ? tensor_bytes(&map) : 0);
    /* Without its size, those who wait for the transfer are stuck, and the verdict is unsure. */
    if (tma->is_im2col || bytes == 0 || bytes > MAX_TILE_BYTES)
        return;

    struct region tile = {.map = is_dense ? &map : NULL, .origin = tma->coordinates};
    if (!tma->is_load)
        store(step, tma->shared_address, bytes, &tile);
    else if (tma->is_multicast)
        multicast(step, tma->shared_address, tma->barrier_address, bytes, tma->multicast_mask);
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
