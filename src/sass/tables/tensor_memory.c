/* Tensor memory, and the matrix multiplies that accumulate in it. */
#include "sass/tables/shorthand.h"

enum {
    BIT_WEIGHT_STATIONARY = 83,
    BIT_TWO_BLOCKS = 85,
    MOST_MOVED = 128,
};

/* The shapes are 16x128b, 16x256b, 32x32b, 16x64b, and the two halves of 16x32bx2. */
static unsigned moved_width(struct sass_word word)
{
    static const uint8_t widths[] = {2, 4, 1, 1, 1, 1};
    uint64_t shape = sass_get(word, SASS_FIELD(81, 2)) + 4 * sass_get(word, SASS_FIELD(87, 1));
    unsigned width = LOOK_UP(widths, shape) << sass_get(word, SASS_FIELD(83, 3));
    return width <= MOST_MOVED ? width : 0;
}

/* A bit for each lane of the result that is left alone, or with .WS a descriptor of such bits. */
static unsigned mask_width(struct sass_word word)
{
    if (sass_bit(word, BIT_TWO_BLOCKS))
        return 8;
    return sass_bit(word, BIT_WEIGHT_STATIONARY) ? 2 : 4;
}

static unsigned map_width(struct sass_word word)
{
    return sass_bit(word, BIT_TWO_BLOCKS) ? 2 : 1;
}

/* clang-format off */
#define CELLS(at) {.uniform = (at), .offset = {40, 24}, .offset_upper = {72, 8}, \
                   .offset_is_unsigned = true}
static const struct sass_address_form copied_cells = CELLS(24);
static const struct sass_address_form loaded_cells = CELLS(32);
static const struct sass_address_form stored_cells = CELLS(64);

#define WITH_TENSOR_MEMORY .only_on = BETWEEN(100, 110)
#define TENSOR_CORE(name, ...) UNIFORM(name, __VA_ARGS__), WITH_TENSOR_MEMORY, ASYNC
#define TMEM(...) GROUP(__VA_ARGS__, .group = GROUP_TENSOR_MEMORY)
#define AT(form) ADDRESS(form, .group = GROUP_TENSOR_MEMORY)
#define MOVE(name, opcode) FORM(name, opcode), .uniform_guard = true
#define MAP .width_of = map_width
#define MOVED DATA, .width_of = moved_width

/* Each half of a 16x32bx2 load fills only 16 lanes. */
#define WHOLE_WARP .when = {CLEAR(87)}, ASYNC
#define HALF_WARP .flags = (INSN_ASYNC | INSN_PARTIAL_WRITE)
#define LOAD .operands = {D_(MOVED), AT(loaded_cells)}
#define LOAD_AND_REDUCE .only_on = BETWEEN(103, 110), \
                        .operands = {R(24, OUT), D_(MOVED), AT(loaded_cells)}

/* The operands are A, B, the accumulators, the sparsity and the instruction's descriptor, then a
   mask or the scale factors, and whether the accumulators are added. */
#define SHARED_A MATRIX(24, PAIR)
#define TENSOR_A TMEM(24)
#define MULTIPLY(a, extra, ...) \
    .categories = BIT(CATEGORY_MMA), \
    .operands = {a, MATRIX(32, PAIR), TMEM(64), TMEM(40), \
                 NEXT_GROUP(40, .group = GROUP_INSTRUCTION), extra, P_IN, __VA_ARGS__}
#define MASKED(a, ...) MULTIPLY(a##_A, R(48, .width_of = mask_width, OPTIONAL), __VA_ARGS__)
#define SCALED(a) MULTIPLY(a##_A, TMEM(48, PAIR))
#define INPUT_SCALE IMMEDIATE(75, 4, OPTIONAL)
#define KIND(kind) .when = {CLEAR(63), IS(72, 2, kind)}
#define FOUR_BITS .when = {SET(63), IS(72, 2, 0)}
/* clang-format on */

enum kind {
    HALF = 0,
    INTEGER = 1,
    QUARTER = 3,
};

static const struct sass_form forms[] = {
    {MOVE(LDTM, 0x19ee), WITH_TENSOR_MEMORY, WHOLE_WARP, LOAD},
    {MOVE(LDTM, 0x19ee), WITH_TENSOR_MEMORY, HALF_WARP, LOAD},
    {MOVE(LDTM, 0x15ee), WHOLE_WARP, LOAD_AND_REDUCE},
    {MOVE(LDTM, 0x15ee), HALF_WARP, LOAD_AND_REDUCE},
    {MOVE(STTM, 0x19ed), WITH_TENSOR_MEMORY, ASYNC, .operands = {AT(stored_cells), R(32, MOVED)}},
    {TENSOR_CORE(UTCCP, 0x19e7), .operands = {AT(copied_cells), MATRIX(32, PAIR)}},
    {TENSOR_CORE(UTCSHIFT, 0x19e6), .operands = {AT(copied_cells)}},

    {TENSOR_CORE(UTCHMMA, 0x15ea), KIND(HALF), MASKED(SHARED, INPUT_SCALE)},
    {TENSOR_CORE(UTCHMMA, 0x19ea), KIND(HALF), MASKED(TENSOR, INPUT_SCALE)},
    {TENSOR_CORE(UTCIMMA, 0x15ea), KIND(INTEGER), MASKED(SHARED)},
    {TENSOR_CORE(UTCIMMA, 0x19ea), KIND(INTEGER), MASKED(TENSOR)},
    {TENSOR_CORE(UTCQMMA, 0x15ea), KIND(QUARTER), MASKED(SHARED)},
    {TENSOR_CORE(UTCQMMA, 0x19ea), KIND(QUARTER), MASKED(TENSOR)},
    {TENSOR_CORE(UTCQMMA, 0x1dea), SCALED(SHARED)},
    {TENSOR_CORE(UTCQMMA, 0x1fea), SCALED(TENSOR)},
    {TENSOR_CORE(UTCOMMA, 0x15ea), FOUR_BITS, SCALED(SHARED)},
    {TENSOR_CORE(UTCOMMA, 0x19ea), FOUR_BITS, SCALED(TENSOR)},

    {TENSOR_CORE(UTCBAR, 0x13e9), .operands = {GROUP(24), R(32), R(64, OPTIONAL)}},
    {TENSOR_CORE(UTCBAR, 0x9e9)}, /* .FLUSH */

    /* Allocation keeps a map of the columns in use. */
    {TENSOR_CORE(UTCATOMSWS, 0x13e3), .operands = {P_OUT, D_(MAP), R(32, MAP), R(64, MAP)}},
    {TENSOR_CORE(UTCATOMSWS, 0x15e3), .operands = {P_OUT, D, R(32)}},
    {TENSOR_CORE(UTCATOMSWS, 0x19e3), .operands = {D_(MAP), R(32, MAP)}},
};

const struct sass_table sass_tensor_memory_forms = {forms, COUNT_OF(forms)};
