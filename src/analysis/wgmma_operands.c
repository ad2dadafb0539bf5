#include "analysis/wgmma_operands.h"

#define FLOAT_COLUMNS SASS_FIELD(53, 5)

enum {
    BIT_TRANSPOSES_A = 61,
    BIT_TRANSPOSES_B = 62,
    BIT_IS_SPARSE = 73,
    CELL_BYTES = 16,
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

sass_reg wgmma_descriptor(const struct sass_insn *insn, enum matrix_name name)
{
    bool has_a = insn->operands[1].kind == OPERAND_DESCRIPTOR;
    sass_reg first = insn->operands[has_a ? 1 : 2].reg;
    return first == REG_URZ || (name == MATRIX_A && !has_a) ? REG_URZ
                                                            : (sass_reg)(first + 2 * name);
}

unsigned wgmma_cells(const struct sass_insn *insn, enum matrix_name name, uint64_t descriptor,
                     uint32_t offsets[MAX_MATRIX_CELLS])
{
    bool is_half = insn->op == OP_HGMMA;
    uint32_t columns = is_half || insn->op == OP_QGMMA
                           ? CORE_ROWS * ((uint32_t)sass_get(insn->word, FLOAT_COLUMNS) + 1)
                           : 2U * insn->operands[0].width;
    uint32_t extent = name == MATRIX_A ? A_ROWS : columns;
    bool is_transposed =
        is_half && sass_bit(insn->word, name == MATRIX_A ? BIT_TRANSPOSES_A : BIT_TRANSPOSES_B);

    struct matrix matrix = decode_matrix(descriptor);
    /* A sparse MMA has twice the K, of which A holds half. */
    bool is_sparse = insn->op != OP_BGMMA && sass_bit(insn->word, BIT_IS_SPARSE);
    uint32_t depths = is_sparse && name == MATRIX_B ? 2 : 1;
    uint32_t rows = is_transposed ? depths * DEPTH_ELEMENTS : extent;
    uint32_t cells = is_transposed ? extent / CORE_ROWS : depths * DEPTH_CELLS;
    unsigned count = 0;
    for (uint32_t row = 0; row < rows; row++) {
        for (uint32_t cell = 0; cell < cells; cell++)
            offsets[count++] = cell_address(&matrix, is_transposed, row, cell);
    }
    return count;
}
