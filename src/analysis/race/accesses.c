#include "analysis/race/accesses.h"

#include "analysis/access_cost.h"
#include "analysis/race/conflicts.h"
#include "analysis/race/convergence.h"
#include "base/util.h"
#include "sass/atomic.h"

#include <string.h>

enum {
    WORD_BYTES = 4,
};

struct accessor accessor_of(const struct warp_step *step)
{
    const struct warp *warp = step->warp;
    struct access access = {
        .cluster = warp->cluster->number,
        .clock = warp->step,
        .opcode_id = step->opcode_id,
        .lanes = step->lanes,
        .flag_reads = warp->clock[warp->cluster->replay->layout.flag_reads],
        .agent = warp->index & INT16_MAX,
    };
    return (struct accessor){step, access, warp->clock, false};
}

static bool comes_after(const struct accessor *accessor, const struct access *earlier)
{
    if (earlier->cluster != accessor->access.cluster)
        return false;
    return earlier->clock <= accessor->clock[earlier->agent] ||
           (earlier->agent == accessor->step->warp->index &&
            convergence_orders(accessor->step, earlier));
}

/* TMA and wgmma see a thread's store to shared memory only once it has passed a proxy fence. */
static bool lacks_proxy_fence(const struct replay *replay, const struct accessor *accessor,
                              const struct access *earlier)
{
    return accessor->is_async_proxy && !accessor->access.writes && earlier->writes &&
           earlier->agent < replay->cluster_warps &&
           earlier->clock > accessor->clock[replay->layout.proxy_fenced + earlier->agent];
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

/* Returns whether the new access can stand for the earlier one from now on. */
static bool check(struct replay *replay, const struct accessor *accessor, const struct cell *cell,
                  const struct access *earlier, uint64_t address, const uint8_t *data)
{
    const struct access *access = &accessor->access;
    bool is_ordered = comes_after(accessor, earlier);
    if (!earlier->writes && !access->writes)
        return is_ordered;
    if (is_ordered && !(address & IN_SHARED && lacks_proxy_fence(replay, accessor, earlier)))
        return access->writes && !accessor->step->operation->is_atomic;

    uint32_t overlap = earlier->bytes & access->bytes;
    struct conflict_pair pair = {
        .accesses = {*earlier, *access},
        .address = address / CELL_BYTES * CELL_BYTES + (unsigned)__builtin_ctz(overlap),
        .lacks_only_proxy_fence = is_ordered,
        .is_same_value = data && earlier->writes && stores_same(cell, overlap, address, data),
        .is_unsure = accessor->step->warp->cluster->is_unsure,
    };
    conflicts_add(replay, &pair);
    return false;
}

static void touch_cell(struct replay *replay, const struct accessor *accessor,
                       struct shadow *shadow, uint64_t address, const uint8_t *data)
{
    const struct access *access = &accessor->access;
    struct cell *cell = shadow_cell(shadow, address);
    if (!cell) {
        replay->failed = true;
        return;
    }
    bool is_merged = false;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < cell->count; i++) {
        struct access *earlier = &cell->accesses[i];
        if (earlier->clock == access->clock && earlier->agent == access->agent &&
            earlier->cluster == access->cluster && earlier->writes == access->writes) {
            earlier->bytes |= access->bytes;
            earlier->lanes |= access->lanes;
            is_merged = true;
        } else if (earlier->bytes & access->bytes &&
                   check(replay, accessor, cell, earlier, address, data)) {
            earlier->bytes &= (uint16_t)~access->bytes;
        }
        if (earlier->bytes && kept++ != i)
            cell->accesses[kept - 1] = *earlier;
    }
    cell->count = kept;
    if (!is_merged)
        shadow_remember(shadow, cell, access);
    if (data)
        memcpy(cell->stored + address % CELL_BYTES, data,
               (size_t)__builtin_popcount(access->bytes));
}

void touch(struct accessor *accessor, uint64_t address, uint64_t size, const uint8_t *data)
{
    struct cluster *cluster = accessor->step->warp->cluster;
    struct replay *replay = cluster->replay;
    uint32_t rank = (uint32_t)address >> CLUSTER_RANK_SHIFT;
    if (address & IN_SHARED && rank >= replay->cluster_blocks)
        return;
    struct shadow *shadow = address & IN_SHARED ? &cluster->blocks[rank].shared : &replay->global;
    replay->accesses++;
    for (uint64_t done = 0, part; done < size; done += part) {
        uint64_t first = (address + done) % CELL_BYTES;
        part = min_u64(size - done, CELL_BYTES - first);
        accessor->access.bytes = (uint16_t)((BIT(part) - 1) << first);
        touch_cell(replay, accessor, shadow, address + done, data ? data + done : NULL);
    }
}

/* Marks the addresses of shared memory. Returns the lanes that reach more than local memory. */
static uint32_t resolve_spaces(const struct warp_step *step, uint32_t lanes, uint64_t *addresses)
{
    enum sass_space space = step->operation->memory->space;
    if (space == SPACE_SHARED) {
        FOR_EACH_LANE (lane, lanes)
            addresses[lane] = IN_SHARED | block_address(step->warp->block->rank, addresses[lane]);
    }
    if (space != SPACE_GENERIC)
        return lanes;

    uint64_t shared = (uint64_t)record_uniform(step->operands, RACE_SHARED_HIGH, 0) << 32;
    uint32_t shared_low = record_uniform(step->operands, RACE_SHARED_LOW, UINT32_MAX);
    bool spans_cluster = shared_low == UINT32_MAX;
    uint64_t shared_bytes = spans_cluster ? UINT64_C(1) << 32 : MEMORY_WINDOW_BYTES;
    shared += spans_cluster ? 0 : shared_low;
    uint64_t local = (uint64_t)record_uniform(step->operands, RACE_LOCAL_HIGH, 0) << 32 |
                     record_uniform(step->operands, RACE_LOCAL_LOW, 0);
    FOR_EACH_LANE (lane, lanes) {
        if (addresses[lane] - local < MEMORY_WINDOW_BYTES)
            lanes &= ~BIT(lane);
        else if (addresses[lane] - shared < shared_bytes)
            addresses[lane] = IN_SHARED | (addresses[lane] - shared);
    }
    return lanes;
}

static void work_out_written(const struct operation *operation, uint32_t operand,
                             struct flag_access *flag)
{
    sass_reg compared;
    enum sass_atomic kind = sass_describe_atomic(&operation->insn, &compared);
    bool is_plain = operation->memory->data != REG_RZ;
    if (kind == ATOMIC_NONE || kind == ATOMIC_EXCHANGE) {
        flag->written = operand;
        flag->knows_written = true;
    } else if (is_plain && kind == ATOMIC_ADD) {
        flag->adds = true;
        flag->added = operand;
        flag->written = flag->seen + operand;
        flag->knows_written = flag->knows_seen;
    } else if (is_plain && kind == ATOMIC_INCREMENT) {
        flag->written = flag->seen >= operand ? 0 : flag->seen + 1;
        flag->knows_written = flag->knows_seen;
    }
}

static void log_flags(const struct warp_step *step, uint32_t lanes, const uint64_t *addresses)
{
    struct warp *warp = step->warp;
    struct replay *replay = warp->cluster->replay;
    const struct sass_memory *memory = step->operation->memory;
    const uint32_t *results = operand_result(step->operands);
    const uint32_t *operands = operand_lanes(step->operands, memory->data, 0);
    uint32_t *reads = &warp->clock[replay->layout.flag_reads];

    FOR_EACH_LANE (lane, lanes) {
        uint64_t owner = addresses[lane] & IN_SHARED ? (uint64_t)warp->cluster->number << 32 : 0;
        struct flag_access flag = {
            .place = addresses[lane] | owner,
            .cluster = warp->cluster->number,
            .seen = results ? results[lane] : 0,
            .knows_seen = results && !step->operation->is_swap,
        };
        if (memory->stores) {
            work_out_written(step->operation, operands[lane], &flag);
            flags_write(&replay->flags, &flag, warp->clock + replay->layout.block_fenced);
        }
        if (!memory->stores || memory->result != REG_RZ)
            *reads = (uint32_t)max_u64(*reads, flags_read(&replay->flags, &flag));
    }
}

/* The part of each lane's access that one run of registers serves. */
struct piece {
    uint32_t offset;
    uint32_t size;
    sass_reg data;
};

static bool moves_matrices(const struct operation *operation)
{
    return operation->insn.op == OP_LDSM || operation->insn.op == OP_STSM;
}

static void touch_piece(const struct warp_step *step, uint32_t lanes, const uint64_t *addresses,
                        struct piece piece)
{
    const struct operation *operation = step->operation;
    bool is_matrix = moves_matrices(operation);
    bool has_data = operation->memory->stores && !operation->is_atomic && !is_matrix;
    const uint32_t *words[RECORD_MAX_VALUE_WORDS];
    for (unsigned i = 0; i < COUNT_OF(words); i++)
        words[i] = operand_lanes(step->operands, has_data ? piece.data : REG_RZ, i);

    struct accessor accessor = accessor_of(step);
    accessor.access.writes = operation->memory->stores;
    FOR_EACH_LANE (lane, lanes) {
        uint32_t data[] = {words[0][lane], words[1][lane], words[2][lane], words[3][lane]};
        accessor.access.lanes = is_matrix ? step->lanes : BIT(lane);
        touch(&accessor, addresses[lane] + piece.offset, piece.size,
              has_data ? (const uint8_t *)data : NULL);
    }
}

/* An access of 32 bytes has a run of registers for each half, and may skip words. */
static void touch_words(const struct warp_step *step, uint32_t lanes, const uint64_t *addresses)
{
    const struct sass_memory *memory = step->operation->memory;
    sass_reg data = memory->data;
    for (uint32_t offset = 0; offset < memory->size; offset += WORD_BYTES) {
        data = offset == CELL_BYTES ? memory->upper_data : data;
        if (memory->skipped_words & BIT(offset / WORD_BYTES))
            continue;
        touch_piece(step, lanes, addresses, (struct piece){offset, WORD_BYTES, data});
        data += data != REG_RZ;
    }
}

void access_perform(const struct warp_step *step)
{
    const struct operation *operation = step->operation;
    const struct sass_memory *memory = operation->memory;
    uint32_t lanes = step->lanes;
    struct piece whole = {0, memory->size, memory->data};
    /* The first lanes each name a row of a matrix, whose bytes go to other lanes. */
    if (moves_matrices(operation)) {
        lanes &= matrix_row_lanes(memory->size);
        whole.size = CELL_BYTES;
    }
    uint64_t addresses[WARP_LANES];
    operand_addresses(step->operands, memory, addresses);
    lanes = resolve_spaces(step, lanes, addresses);

    if (whole.size > CELL_BYTES)
        touch_words(step, lanes, addresses);
    else
        touch_piece(step, lanes, addresses, whole);
    if (step->warp->cluster->replay->program.has_flags &&
        (operation->scope != SCOPE_WEAK || operation->polls))
        log_flags(step, lanes, addresses);
}
