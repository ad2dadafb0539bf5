#include "analysis/race/lanes.h"

#include "analysis/access_cost.h"
#include "analysis/race/accesses.h"
#include "base/util.h"
#include "sass/modifiers.h"

enum {
    MATRIX_SIDE = 8,
};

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

/* The part of each lane's access that one run of registers serves. */
struct piece {
    uint32_t offset;
    uint32_t size;
    sass_reg data;
};

/* Lanes that read the same or adjacent bytes of one cell are checked as one. */
static void read_together(struct accessor *accessor, uint32_t lanes, const uint64_t *addresses,
                          uint32_t size)
{
    while (lanes) {
        uint64_t first = addresses[__builtin_ctz(lanes)], end = first + size;
        accessor->access.lanes = lanes & -lanes;
        for (lanes &= lanes - 1; lanes; lanes &= lanes - 1) {
            uint64_t next = addresses[__builtin_ctz(lanes)];
            if (next != end - size && (next != end || end % CELL_BYTES == 0))
                break;
            end = next + size;
            accessor->access.lanes |= lanes & -lanes;
            accessor->step->warp->cluster->replay->accesses++;
        }
        touch(accessor, first, end - first, NULL);
    }
}

/* Gives the shadow each new line of global memory that neighbouring lanes fill. Returns the lanes
   that are left. */
static uint32_t start_lines(struct accessor *accessor, uint32_t lanes, const uint64_t *addresses,
                            uint32_t size, const uint32_t *const *words)
{
    struct replay *replay = accessor->step->warp->cluster->replay;
    unsigned count = LINE_BYTES / size, size_words = size / WORD_BYTES;
    for (unsigned first = 0; first < WARP_LANES; first += count) {
        uint32_t run = (uint32_t)((UINT64_C(1) << count) - 1) << first;
        uint64_t address = addresses[first];
        if (run & ~lanes || address & IN_SHARED || !is_run(addresses + first, size, LINE_BYTES))
            continue;
        uint32_t data[LINE_BYTES / WORD_BYTES];
        for (unsigned word = 0; words && word < size_words; word++) {
            for (unsigned i = 0; i < count; i++)
                data[i * size_words + word] = words[word][first + i];
        }
        accessor->access.lanes = run;
        if (touch_new_line(accessor, address, size, words ? (const uint8_t *)data : NULL)) {
            replay->accesses += count;
            lanes &= ~run;
        }
    }
    return lanes;
}

static void touch_piece(const struct warp_step *step, uint32_t lanes, const uint64_t *addresses,
                        struct piece piece)
{
    const struct operation *operation = step->operation;
    bool has_data = operation->memory->stores && !operation->is_atomic;
    const uint32_t *words[RECORD_MAX_VALUE_WORDS];
    for (unsigned i = 0; i < COUNT_OF(words); i++)
        words[i] = operand_lanes(step->operands, has_data ? piece.data : REG_RZ, i);

    struct accessor accessor = accessor_of(step);
    accessor.access.writes = operation->memory->stores;
    bool is_whole = piece.size && piece.size == operation->memory->size;
    if (is_whole && piece.size >= WORD_BYTES)
        lanes = start_lines(&accessor, lanes, addresses, piece.size, has_data ? words : NULL);
    struct convergence *convergence = &step->warp->convergence;
    if (accessor.access.writes) {
        convergence->written = step->warp->step;
    } else if (convergence->written < convergence->synced && !piece.offset) {
        read_together(&accessor, lanes, addresses, piece.size);
        return;
    }
    if (is_whole && piece.size < CELL_BYTES)
        lanes =
            touch_filled_cells(&accessor, lanes, addresses, piece.size, has_data ? words : NULL);
    FOR_EACH_LANE (lane, lanes) {
        uint32_t data[] = {words[0][lane], words[1][lane], words[2][lane], words[3][lane]};
        accessor.access.lanes = BIT(lane);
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

/* Each lane holds two neighbouring elements of a row of 8 by 8, or of a column if it transposes. */
static void gather_row(const struct warp_step *step, unsigned row_lane, uint16_t row[MATRIX_SIDE])
{
    const struct operation *operation = step->operation;
    const uint32_t *pairs =
        operand_lanes(step->operands, operation->memory->data, row_lane / MATRIX_SIDE);
    bool transposes = sass_get(operation->insn.word, STSM_SHAPE) == SHAPE_TRANSPOSED;
    for (unsigned column = 0, at = row_lane % MATRIX_SIDE; column < MATRIX_SIDE; column++) {
        unsigned element = transposes ? column * MATRIX_SIDE + at : at * MATRIX_SIDE + column;
        row[column] = (uint16_t)(pairs[element / 2] >> element % 2 * 16);
    }
}

/* The first lanes each name a row of a matrix, whose bytes belong to other lanes. */
static void touch_rows(const struct warp_step *step, uint32_t lanes, const uint64_t *addresses)
{
    const struct operation *operation = step->operation;
    struct accessor accessor = accessor_of(step);
    accessor.access.writes = operation->memory->stores;
    if (accessor.access.writes)
        step->warp->convergence.written = step->warp->step;
    bool has_data = operation_shows_data(operation);
    FOR_EACH_LANE (lane, lanes & matrix_row_lanes(operation->memory->size)) {
        uint16_t row[MATRIX_SIDE];
        if (has_data)
            gather_row(step, lane, row);
        touch(&accessor, addresses[lane], sizeof row, has_data ? (const uint8_t *)row : NULL);
    }
}

/* The lanes of an access to data mostly have an address each. Those are kept out of the log,
   unless the code shows that they may read a flag. */
static bool may_use_flag(const struct warp_step *step, uint32_t lanes, const uint64_t *addresses)
{
    const struct operation *operation = step->operation;
    if (operation->skips_wait)
        return operand_result(step->operands);
    bool is_strong = operation->scope != SCOPE_WEAK;
    if (operation->adds_floats ||
        !(is_strong || operation->polls || operation->signals || operation->may_set_flag))
        return false;
    bool may_acquire = operation->scope == SCOPE_DEVICE &&
                       (operation->is_tested || operation->landmarks & LANDMARK_INVALIDATION);
    bool loads_data = is_strong && !operation->memory->stores && !operation->awaits && !may_acquire;
    FOR_EACH_LANE (lane, loads_data || operation->may_set_flag ? lanes : 0) {
        if (addresses[lane] != addresses[__builtin_ctz(lanes)])
            return false;
    }
    return true;
}

void access_perform(const struct warp_step *step)
{
    const struct operation *operation = step->operation;
    const struct sass_memory *memory = operation->memory;
    uint64_t addresses[WARP_LANES];
    operand_addresses(step->operands, memory, addresses);
    uint32_t lanes = resolve_spaces(step, step->lanes, addresses);

    if (moves_matrices(operation))
        touch_rows(step, lanes, addresses);
    else if (memory->size > CELL_BYTES)
        touch_words(step, lanes, addresses);
    else
        touch_piece(step, lanes, addresses, (struct piece){0, memory->size, memory->data});
    if (step->warp->cluster->replay->program.has_flags && may_use_flag(step, lanes, addresses))
        flags_log(step, lanes, addresses);
}
