/* The shared memory that a warpgroup's MMA reads, by the matrix descriptors of the PTX manual. */
#include "analysis/race/accesses.h"
#include "analysis/race/transfers.h"
#include "sass/modifiers.h"

#include <string.h>

#define FLOAT_COLUMNS SASS_FIELD(53, 5)

enum {
    BIT_TRANSPOSES_A = 61,
    BIT_TRANSPOSES_B = 62,
    A_ROWS = 64,
    CORE_ROWS = 8,       /* a core matrix has this many rows, each of one cell */
    DEPTH_CELLS = 2,     /* K is 32 bytes, whatever the type */
    DEPTH_ELEMENTS = 16, /* only 16-bit types can be transposed */
    SWIZZLE_ROW_BYTES = 128,
};

struct matrix {
    uint32_t start;
    uint32_t leading_bytes;
    uint32_t stride_bytes;
    uint32_t base_offset;
    uint32_t row_cells; /* the width of the swizzle; 1 for none */
};

static struct matrix decode_matrix(uint64_t descriptor)
{
    static const uint32_t row_cells[] = {1, 8, 4, 2};
    struct sass_word bits = {descriptor, 0};
    return (struct matrix){
        .start = (uint32_t)sass_get(bits, SASS_FIELD(0, 14)) * CELL_BYTES,
        .leading_bytes = (uint32_t)sass_get(bits, SASS_FIELD(16, 14)) * CELL_BYTES,
        .stride_bytes = (uint32_t)sass_get(bits, SASS_FIELD(32, 14)) * CELL_BYTES,
        .base_offset = (uint32_t)sass_get(bits, SASS_FIELD(49, 3)),
        .row_cells = row_cells[sass_get(bits, SASS_FIELD(62, 2))],
    };
}

/* Rows run along K, or if the matrix is transposed, along M or N. */
static uint32_t cell_address(const struct matrix *matrix, bool is_transposed, uint32_t row,
                             uint32_t cell)
{
    bool swaps_strides = is_transposed && matrix->row_cells == 1;
    uint32_t across = swaps_strides ? matrix->stride_bytes : matrix->leading_bytes;
    uint32_t down = swaps_strides ? matrix->leading_bytes : matrix->stride_bytes;
    uint32_t address =
        matrix->start + row / CORE_ROWS * down + cell / matrix->row_cells * across +
        (row % CORE_ROWS * matrix->row_cells + cell % matrix->row_cells) * CELL_BYTES;
    uint32_t twist = (address / SWIZZLE_ROW_BYTES - matrix->base_offset) % matrix->row_cells;
    return address ^ twist * CELL_BYTES;
}

static void read_matrix(struct accessor *accessor, uint64_t descriptor, uint32_t extent,
                        bool is_transposed)
{
    struct matrix matrix = decode_matrix(descriptor);
    uint32_t rank = accessor->step->warp->block->rank;
    uint32_t rows = is_transposed ? DEPTH_ELEMENTS : extent;
    uint32_t cells = is_transposed ? extent / CORE_ROWS : DEPTH_CELLS;
    for (uint32_t row = 0; row < rows; row++) {
        for (uint32_t cell = 0; cell < cells; cell++) {
            uint32_t address = cell_address(&matrix, is_transposed, row, cell);
            touch(accessor, IN_SHARED | block_address(rank, address), CELL_BYTES, NULL);
        }
    }
}

static void read_operands(struct accessor *accessor)
{
    const struct record_registers *operands = accessor->step->operands;
    const struct sass_insn *insn = &accessor->step->operation->insn;
    bool has_a = insn->operands[1].kind == OPERAND_DESCRIPTOR;
    sass_reg descriptors = insn->operands[has_a ? 1 : 2].reg;
    if (descriptors == REG_URZ) /* it only ends a group */
        return;

    bool is_half = insn->op == OP_HGMMA;
    uint32_t columns = is_half || insn->op == OP_QGMMA
                           ? CORE_ROWS * ((uint32_t)sass_get(insn->word, FLOAT_COLUMNS) + 1)
                           : 2U * insn->operands[0].width;
    if (has_a)
        read_matrix(accessor, operand_uniform_pair(operands, descriptors), A_ROWS,
                    is_half && sass_bit(insn->word, BIT_TRANSPOSES_A));
    read_matrix(accessor, operand_uniform_pair(operands, descriptors + 2), columns,
                is_half && sass_bit(insn->word, BIT_TRANSPOSES_B));
}

static uint32_t place_in_warpgroup(const struct warp *warp)
{
    return (uint32_t)(warp - warp->block->warps) % WARPGROUP_WARPS;
}

static uint32_t agent_of(const struct warp *warp)
{
    return warp->cluster->replay->layout.multiplies + warp->index - place_in_warpgroup(warp);
}

/* The four warps issue one MMA, which comes after what any of them has done. */
void wgmma_perform(const struct warp_step *step)
{
    struct warp *warp = step->warp;
    struct block *block = warp->block;
    struct cluster *cluster = warp->cluster;
    warp->multiplies.issued++;
    if (sass_get(step->operation->insn.word, GROUP_SCOREBOARD) != SASS_NO_SCOREBOARD)
        groups_commit(&warp->multiplies);

    uint32_t members = (warp_bit(warp) >> place_in_warpgroup(warp)) * (BIT(WARPGROUP_WARPS) - 1);
    block->multiplying |= warp_bit(warp);
    warp->is_held = true;
    if (members & ~block->multiplying)
        return;

    uint32_t *clock = cluster->scratch_clock;
    memset(clock, 0, cluster->replay->layout.size * sizeof *clock);
    FOR_EACH_LANE (index, members) {
        warp_release(&block->warps[index], clock);
        block->warps[index].is_held = false;
    }
    block->multiplying &= ~members;
    cluster->has_changed = true;

    struct accessor accessor = accessor_of(step);
    accessor.access.agent = agent_of(warp) & INT16_MAX;
    accessor.access.clock = warp->multiplies.issued;
    accessor.clock = clock;
    accessor.is_async_proxy = true;
    read_operands(&accessor);
}

void wgmma_wait(const struct warp_step *step)
{
    struct warp *warp = step->warp;
    if (warp->multiplies.issued)
        groups_wait(&warp->multiplies, step->operation->insn.depbar_count,
                    &warp->clock[agent_of(warp)]);
}
