/* Matrix multiplies of a warp and of a warpgroup. */
#include "sass/tables/shorthand.h"

static unsigned half_or_float_accumulators(struct sass_word word)
{
    return sass_bit(word, 76) ? 4 : 2;
}

static unsigned eight_bit_accumulators(struct sass_word word)
{
    return sass_bit(word, 77) ? 4 : 2;
}

static unsigned moved_matrix_width(struct sass_word word)
{
    return sass_get(word, SASS_FIELD(78, 2)) ? 2 : 1;
}

/* A warpgroup's 128 threads share 64 x N results, of 32 bits or 16. N steps by 8. */
static unsigned float_tile(struct sass_word word)
{
    unsigned columns = 8 * ((unsigned)sass_get(word, SASS_FIELD(53, 5)) + 1);
    return sass_bit(word, 75) ? columns / 2 : columns / 4;
}

/* The shapes with the shorter K are for TF32, which has no 16-bit results. */
static unsigned half_tile(struct sass_word word)
{
    bool is_tf32_shape = sass_bit(word, 73) ? !sass_bit(word, 59) : sass_bit(word, 58);
    return is_tf32_shape && !sass_bit(word, 75) ? 0 : float_tile(word);
}

static unsigned integer_tile_of(uint64_t shape)
{
    static const uint16_t columns[] = {8,   16,  24,  32,  48,  64,  80,  96,  112,
                                       128, 144, 160, 176, 192, 208, 224, 240, 256};
    return LOOK_UP(columns, shape) / 2;
}

/* Three values of K go with each N. */
static unsigned integer_tile(struct sass_word word)
{
    return integer_tile_of(sass_get(word, SASS_FIELD(53, 6)) / 3);
}

static unsigned binary_tile(struct sass_word word)
{
    return integer_tile_of(sass_get(word, SASS_FIELD(53, 6)));
}

/* clang-format off */
/* `async_on` has the generations whose chips may do MMAs in a slow, shared unit. On sm_100 and
   sm_110, only compilers after CUDA 13.0 allow for that. */
#define TENSOR_PIPE .pipe = PIPE_MMA, .async_on = (UNTIL(86) | SM_110)
#define INTEGER_PIPE .pipe = PIPE_MMA, .async_on = (UNTIL(86) | BETWEEN(100, 103))
#define MMA_GATE GATE(UNIFORM_PREDICATE, 87, .negate = 90, .inverted = true, .only_on = SINCE(86))
#define SPARSITY(bit) R(40, .when = SET(bit))

/* Each shape gives the registers that a lane holds of A and B, and of C and D if those are
   fixed. */
#define HALF_SHAPE(sparse, shape, tf32, a, b) \
    TENSOR_PIPE, .when = {IS(73, 1, sparse), IS(75, 1, (shape) & 1), \
                          IS(78, 1, (shape) >> 1), IS(83, 1, tf32)}, \
    .operands = {D_(.width_of = half_or_float_accumulators), A_(SIGN_A, .width = (a)), \
                 R(32, .negate = 63, .width = (b)), \
                 R(64, .width_of = half_or_float_accumulators), MMA_GATE, SPARSITY(73)}
#define INTEGER_SHAPE(sparse, shape, type, a, b, d) \
    INTEGER_PIPE, .when = {IS(72, 1, sparse), IS(75, 1, (shape) & 1), \
                           IS(85, 2, (shape) >> 1), IS(83, 2, type)}, \
    .operands = {D_(.width = (d)), A_(.width = (a)), R(32, .width = (b)), R(64, .width = (d)), \
                 MMA_GATE, SPARSITY(72)}
#define EIGHT_BIT_SHAPE(sparse, shape, a, b) \
    .only_on = SM_89 | SM_120, TENSOR_PIPE, .when = {IS(80, 1, sparse), IS(75, 2, shape)}, \
    .operands = {D_(.width_of = eight_bit_accumulators), A_(SIGN_A, .width = (a)), \
                 R(32, .negate = 63, .width = (b)), \
                 R(64, .width_of = eight_bit_accumulators), MMA_GATE, SPARSITY(80)}
/* After C come the scale factors of A and of B, and which lanes supply them. The sparsity is in the
   register before A's factors. */
#define SCALED_SHAPE(sparse) \
    .only_on = SM_120, TENSOR_PIPE, .flags = INSN_SCALED, .when = {IS(80, 1, sparse)}, \
    .operands = {D_(.width = 4), A_(SIGN_A, .width = 4), \
                 R(32, .negate = 63, .width = 2 << (sparse)), R(64, .width = 4), MMA_GATE, \
                 R(40, .width = 1 << (sparse)), R(52), SCALE_LANES}
#define SCALE_LANES NUMBER(SLOT_SPLIT_REGISTER, 60, 3, .upper = {73, 5}, .file = FILE_UNIFORM)
#define BINARY_SHAPE(shape, a, b, d) \
    TENSOR_PIPE, .when = {IS(75, 2, shape)}, \
    .operands = {D_(.width = (d)), A_(.width = (a)), R(32, .width = (b)), R(64, .width = (d)), \
                 MMA_GATE}
#define DOUBLES(a, b, d) \
    {D_(.width = (d)), A_(SIGN_A, .width = (a)), R(32, .negate = 63, .width = (b)), \
     R(64, SIGN, .width = (d)), MMA_GATE}
#define DOUBLE_SHAPE(shape, a, b, d) ASYNC, .when = {IS(76, 2, shape)}, .operands = DOUBLES(a, b, d)

/* A warpgroup's predicate says whether C is added; D is written either way. */
#define ACCUMULATE UP(87, .negate = 90, .inverted = true, OPTIONAL)
#define FROM_SHARED(tile, ...) \
    .flags = INSN_WGMMA, \
    .operands = {D_(.width_of = (tile)), GROUP(24, .width = 4), R(64, .width_of = (tile)), \
                 ACCUMULATE, __VA_ARGS__}
#define FROM_REGISTERS(tile, sign, ...) \
    .flags = INSN_WGMMA, \
    .operands = {D_(.width_of = (tile)), A_(.width = 4, .negate = (sign)), GROUP(32, .width = 4), \
                 R(64, .width_of = (tile)), ACCUMULATE, __VA_ARGS__}

#define MULTIPLY(op, code) FORM(op, code), .categories = BIT(CATEGORY_MMA)
/* clang-format on */

enum {
    DENSE = 0,
    SPARSE = 1,
    HALF = 0,
    TF32 = 1,
    BYTES = 0,
    NIBBLES = 3,
};

enum half_shape {
    HALF_16X8X8,
    HALF_16X8X16,
    HALF_16X8X4,
    HALF_16X8X32,
};

enum integer_shape {
    INTEGER_8X8X16 = 0,
    INTEGER_8X8X32 = 2,
    INTEGER_16X8X16 = 4,
    INTEGER_16X8X32 = 5,
    INTEGER_16X8X64 = 6,
    INTEGER_16X8X128 = 7,
};

static const struct sass_form forms[] = {
    {MULTIPLY(HMMA, 0x23c), HALF_SHAPE(DENSE, HALF_16X8X8, HALF, 2, 1)},
    {MULTIPLY(HMMA, 0x23c), .only_on = SINCE(80), HALF_SHAPE(DENSE, HALF_16X8X16, HALF, 4, 2)},
    {MULTIPLY(HMMA, 0x23c), .only_on = SINCE(80), HALF_SHAPE(DENSE, HALF_16X8X4, TF32, 2, 1)},
    {MULTIPLY(HMMA, 0x23c), .only_on = SINCE(80), HALF_SHAPE(DENSE, HALF_16X8X8, TF32, 4, 2)},
    {MULTIPLY(HMMA, 0x23c), .only_on = SINCE(80), HALF_SHAPE(SPARSE, HALF_16X8X16, HALF, 2, 2)},
    {MULTIPLY(HMMA, 0x23c), .only_on = SINCE(80), HALF_SHAPE(SPARSE, HALF_16X8X32, HALF, 4, 4)},
    {MULTIPLY(HMMA, 0x23c), .only_on = SINCE(80), HALF_SHAPE(SPARSE, HALF_16X8X8, TF32, 2, 2)},
    {MULTIPLY(HMMA, 0x23c), .only_on = SINCE(80), HALF_SHAPE(SPARSE, HALF_16X8X16, TF32, 4, 4)},
    /* One step of an 8x8x4 product, as Volta did them. */
    {MULTIPLY(HMMA, 0x236), .only_on = SM_75, TENSOR_PIPE,
     .operands = {D_(PAIR), A_(SIGN_A, PAIR), R(32, .negate = 63, PAIR), R(64, PAIR)}},
    {MULTIPLY(IMMA, 0x237), INTEGER_SHAPE(DENSE, INTEGER_8X8X16, BYTES, 1, 1, 2)},
    {MULTIPLY(IMMA, 0x237), .only_on = SINCE(80),
     INTEGER_SHAPE(DENSE, INTEGER_16X8X16, BYTES, 2, 1, 4)},
    {MULTIPLY(IMMA, 0x237), .only_on = SINCE(80),
     INTEGER_SHAPE(DENSE, INTEGER_16X8X32, BYTES, 4, 2, 4)},
    {MULTIPLY(IMMA, 0x237), .only_on = SINCE(80),
     INTEGER_SHAPE(SPARSE, INTEGER_8X8X32, BYTES, 1, 2, 2)},
    {MULTIPLY(IMMA, 0x237), .only_on = SINCE(80),
     INTEGER_SHAPE(SPARSE, INTEGER_16X8X32, BYTES, 2, 2, 4)},
    {MULTIPLY(IMMA, 0x237), .only_on = SINCE(80),
     INTEGER_SHAPE(SPARSE, INTEGER_16X8X64, BYTES, 4, 4, 4)},
    {MULTIPLY(IMMA, 0x237), .only_on = UNTIL(89),
     INTEGER_SHAPE(DENSE, INTEGER_8X8X32, NIBBLES, 1, 1, 2)},
    {MULTIPLY(IMMA, 0x237), .only_on = BETWEEN(80, 89),
     INTEGER_SHAPE(DENSE, INTEGER_16X8X32, NIBBLES, 2, 1, 4)},
    {MULTIPLY(IMMA, 0x237), .only_on = BETWEEN(80, 89),
     INTEGER_SHAPE(DENSE, INTEGER_16X8X64, NIBBLES, 4, 2, 4)},
    {MULTIPLY(IMMA, 0x237), .only_on = BETWEEN(80, 89),
     INTEGER_SHAPE(SPARSE, INTEGER_16X8X64, NIBBLES, 2, 2, 4)},
    {MULTIPLY(IMMA, 0x237), .only_on = BETWEEN(80, 89),
     INTEGER_SHAPE(SPARSE, INTEGER_16X8X128, NIBBLES, 4, 4, 4)},
    {MULTIPLY(QMMA, 0x27a), EIGHT_BIT_SHAPE(DENSE, 0, 2, 1)}, /* 16x8x16 */
    {MULTIPLY(QMMA, 0x27a), EIGHT_BIT_SHAPE(DENSE, 1, 4, 2)}, /* 16x8x32 */
    {MULTIPLY(QMMA, 0x27a), EIGHT_BIT_SHAPE(SPARSE, 1, 2, 2)},
    {MULTIPLY(QMMA, 0x27a), EIGHT_BIT_SHAPE(SPARSE, 2, 4, 4)}, /* 16x8x64 */
    {MULTIPLY(QMMA, 0x47a), SCALED_SHAPE(DENSE)},
    {MULTIPLY(QMMA, 0x47a), SCALED_SHAPE(SPARSE)},
    {MULTIPLY(OMMA, 0x47f), SCALED_SHAPE(DENSE)},
    {MULTIPLY(OMMA, 0x47f), SCALED_SHAPE(SPARSE)},
    {MULTIPLY(BMMA, 0x23d), .only_on = UNTIL(90), BINARY_SHAPE(0, 1, 1, 2)},       /* 8x8x128 */
    {MULTIPLY(BMMA, 0x23d), .only_on = BETWEEN(80, 90), BINARY_SHAPE(1, 2, 1, 4)}, /* 16x8x128 */
    {MULTIPLY(BMMA, 0x23d), .only_on = BETWEEN(80, 90), BINARY_SHAPE(2, 4, 2, 4)}, /* 16x8x256 */
    {MULTIPLY(DMMA, 0x23f), .only_on = BETWEEN(80, 89), .pipe = PIPE_MMA, .async_on = UNTIL(89),
     .operands = DOUBLES(2, 2, 4)},
    {MULTIPLY(DMMA, 0x23f), .only_on = SINCE(90), DOUBLE_SHAPE(0, 2, 2, 4)}, /* 8x8x4 */
    {MULTIPLY(DMMA, 0x23f), .only_on = SM_90, DOUBLE_SHAPE(1, 4, 2, 8)},     /* 16x8x4 */
    {MULTIPLY(DMMA, 0x23f), .only_on = SM_90, DOUBLE_SHAPE(2, 8, 4, 8)},     /* 16x8x8 */
    {MULTIPLY(DMMA, 0x23f), .only_on = SM_90, DOUBLE_SHAPE(3, 16, 8, 8)},    /* 16x8x16 */
    {FORM(MOVM, 0x23a), ASYNC, .operands = {D_(.width_of = moved_matrix_width), A}},

    {MULTIPLY(HGMMA, 0x19f0), .only_on = SM_90, FROM_SHARED(half_tile, SPARSITY(73))},
    {MULTIPLY(HGMMA, 0x1df0), .only_on = SM_90, FROM_REGISTERS(half_tile, 72, SPARSITY(73))},
    {MULTIPLY(QGMMA, 0x19f3), .only_on = SM_90, FROM_SHARED(float_tile, SPARSITY(73))},
    {MULTIPLY(QGMMA, 0x1df3), .only_on = SM_90, FROM_REGISTERS(float_tile, 72, SPARSITY(73))},
    {MULTIPLY(IGMMA, 0x19f1), .only_on = SM_90, FROM_SHARED(integer_tile, SPARSITY(73))},
    {MULTIPLY(IGMMA, 0x1df1), .only_on = SM_90, FROM_REGISTERS(integer_tile, NEVER, SPARSITY(73))},
    {MULTIPLY(BGMMA, 0x19f2), .only_on = SM_90, FROM_SHARED(binary_tile)},
    {MULTIPLY(BGMMA, 0x1df2), .only_on = SM_90, FROM_REGISTERS(binary_tile, NEVER)},
    {FORM(WARPGROUP, 0x9c5), .only_on = SM_90, .when = {IS(79, 2, 0)},
     .flags = INSN_YIELDS | INSN_WGMMA_FENCE},
    {FORM(WARPGROUP, 0x9c5), .only_on = SM_90, .when = {IS(79, 2, 1)},
     .flags = INSN_YIELDS}, /* .WAIT */
    {FORM(WARPGROUP, 0x9c5), .only_on = SM_90, .when = {IS(79, 2, 2)}, .flags = INSN_WGMMA_WAIT,
     .categories = BIT(CATEGORY_SYNC), .operands = {NUMBER(SLOT_WAIT_COUNT, 72, 3)}},
};

const struct sass_table sass_mma_forms = {forms, COUNT_OF(forms)};
