/* Floating-point arithmetic of all three widths, and conversions. */
#include "sass/tables/shorthand.h"

enum {
    TYPE_64_BITS = 3,
};

static unsigned converted_width(struct sass_word word)
{
    return sass_get(word, SASS_FIELD(75, 2)) == TYPE_64_BITS ? 2 : 1;
}

static unsigned unconverted_width(struct sass_word word)
{
    return sass_get(word, SASS_FIELD(84, 2)) == TYPE_64_BITS ? 2 : 1;
}

/* clang-format off */
/* Except on Hopper, code may run on a chip that does doubles in a slow, shared unit. So the
   compiler allows both for a scoreboard and for a fixed latency: for sm_100, CUDA 13.5 does and
   13.0 not. */
#define FP64 .pipe = PIPE_FP64, .async_on = (EVERY_GENERATION & ~SM_90)
#define HALF .async_on = SM_75

#define CHOSE_A(at) P(at, OUT, .when = SET(65), .only_on = SINCE(90))
#define DOUBLE_A A_(SIGN_A, PAIR)
#define HALF_FMA {D, SIGNED_A, B_(.negate = 84), C_(.negate = 84), \
                  P_IN_(.when = SET(79), .only_on = SINCE(80), OPTIONAL)}
#define CONVERT_WIDE(...) {D_(.width_of = converted_width), \
                           B_(.width_of = unconverted_width, __VA_ARGS__)}
/* clang-format on */

static const struct sass_form forms[] = {
    {ALU(FADD, 0x021, ANY_C), .operands = {D, SIGNED_A, SIGNED_LAST}},
    {ALU(FMUL, 0x020, ANY_B), .operands = {D, SIGNED_A, SIGNED_B}},
    {ALU(FFMA, 0x023, ANY_B_OR_C), .operands = {D, SIGNED_A, SIGNED_B, SIGNED_C}},
    {ALU(FSEL, 0x008, ANY_B), .operands = {D, SIGNED_A, SIGNED_B, P_IN}},
    {ALU(FMNMX, 0x009, ANY_B), .operands = {D, CHOSE_A(66), SIGNED_A, SIGNED_B, P_IN}},
    {ALU(FSET, 0x00a, ANY_B), .operands = {D, SIGNED_A, SIGNED_B, P_IN}},
    {ALU(FSETP, 0x00b, ANY_B), .operands = {P_OUT, Q_OUT, SIGNED_A, SIGNED_B, P_IN}},
    {FORM(FSWZADD, 0x822), .operands = {D, A, R(64)}},
    {ALU(FCHK, 0x102, ANY_B), ASYNC, .operands = {P_OUT, SIGNED_A, SIGNED_B}},
    {ALU(MUFU, 0x108, ANY_B), ASYNC, .operands = {D, SIGNED_B}},

    {ALU(DADD, 0x029, ANY_C), FP64, .operands = {D_(PAIR), DOUBLE_A, C_(SIGN, PAIR)}},
    {ALU(DMUL, 0x028, ANY_B), FP64, .operands = {D_(PAIR), DOUBLE_A, B_(SIGN, PAIR)}},
    {ALU(DFMA, 0x02b, ANY_B_OR_C), FP64,
     .operands = {D_(PAIR), DOUBLE_A, B_(SIGN, PAIR), C_(SIGN, PAIR)}},
    {ALU(DSETP, 0x02a, ANY_C), FP64, .operands = {P_OUT, Q_OUT, DOUBLE_A, LAST_(SIGN, PAIR), P_IN}},

    {ALU(HADD2, 0x030, ANY_C), HALF, .operands = {D, SIGNED_A, SIGNED_LAST}},
    {ALU(HMUL2, 0x032, ANY_B), HALF, .operands = {D, SIGNED_A, SIGNED_B}},
    {ALU(HFMA2, 0x031, ANY_B_OR_C), HALF, .operands = HALF_FMA},
    {ALU(HFMA2, 0x035, ANY_B_OR_C), .only_on = BETWEEN(80, 90), .pipe = PIPE_FP64,
     .operands = HALF_FMA}, /* .MMA */
    {ALU(HSET2, 0x033, ANY_C), HALF, .operands = {D, SIGNED_A, SIGNED_LAST, P_IN}},
    {ALU(HSETP2, 0x034, ANY_C), HALF, .operands = {P_OUT, Q_OUT, SIGNED_A, SIGNED_LAST, P_IN}},
    {ALU(HMNMX2, 0x040, ANY_B), .only_on = SINCE(80),
     .operands = {D, CHOSE_A(66), CHOSE_A(69), SIGNED_A, SIGNED_B, P_IN}},
    {ALU(VHMNMX, 0x047, ANY_B), .only_on = BETWEEN(90, 103),
     .operands = {D, SIGNED_A, SIGNED_B, C_(.negate = 84), P_IN}},

    /* cuBLAS uses this on Turing, where nvdisasm prints nothing for it. */
    {FORM(F2FP, 0x23e), .only_on = SM_75, .when = {IS(64, 8, 0xff), IS(72, 8, 0), IS(80, 8, 0)},
     .operands = {D, A, B}},
    {ALU(F2FP, 0x03e, ANY_B), .only_on = BETWEEN(80, 86), .when = {CLEAR(78), CLEAR(81)},
     .operands = {D, A, B}},
    {ALU(F2FP, 0x03e, ANY_B_OR_C), .only_on = BETWEEN(80, 86), .when = {SET(78), CLEAR(81)},
     .operands = {D, B, C}},
    {ALU(F2FP, 0x03e, ANY_B), .only_on = SINCE(89), PACKING(PACK_AB, CLEAR(81)),
     .operands = {D, A, B}},
    {ALU(F2FP, 0x03e, ANY_B), .only_on = SINCE(89), PACKING(PACK_B), .operands = {D, B}},
    {ALU(F2FP, 0x03e, ANY_B), .only_on = SINCE(89), PACKING(UNPACK_B), .operands = {D, B}},
    {ALU(F2FP, 0x03e, ANY_B_OR_C), .only_on = SINCE(89), PACKING(MERGE_C, CLEAR(81)),
     .operands = {D, B, C}},
    {ALU(F2FP, 0x03e, ANY_B_OR_C), .only_on = SINCE(89), PACKING(UNPACK_B_MERGE_C),
     .operands = {D, B, C}},
    {ALU(F2FP, 0x03e, ANY_B_OR_C), .only_on = SINCE(89), PACKING(PACK_AB_MERGE_C),
     .operands = {D, A, B, C}},
    {UNIFORM_ALU(UF2FP, 0x0ba, UNIFORM_B), .only_on = BETWEEN(86, 110), .when = {CLEAR(78)},
     .operands = {D, A, B}},
    {UNIFORM_ALU(UF2FP, 0x0ba, UNIFORM_B_OR_C), .only_on = BETWEEN(86, 110), .when = {SET(78)},
     .operands = {D, B, C}},
    {ALU(F2IP, 0x043, ANY_B_OR_C), .only_on = SINCE(86), .operands = {D, A, B, C}},
    {ALU(I2FP, 0x045, ANY_B), .only_on = SINCE(86), .operands = {D, B}},

    {ALU(F2F, 0x104, ANY_B), ASYNC, .operands = {D, SIGNED_B}},
    {ALU(F2I, 0x105, ANY_B), ASYNC, .operands = {D, SIGNED_B}},
    {ALU(I2F, 0x106, ANY_B), ASYNC, .operands = {D, B}},
    {ALU(FRND, 0x107, ANY_B), ASYNC, .operands = {D, SIGNED_B}},
    {ALU(F2F, 0x110, ANY_B), ASYNC, .operands = CONVERT_WIDE(SIGN)},
    {ALU(F2I, 0x111, ANY_B), ASYNC, .operands = CONVERT_WIDE(SIGN)},
    {ALU(I2F, 0x112, ANY_B), ASYNC, .operands = CONVERT_WIDE(.negate = NEVER)},
    {ALU(FRND, 0x113, ANY_B), ASYNC, .operands = {D_(PAIR), B_(SIGN, PAIR)}},
};

const struct sass_table sass_float_forms = {forms, COUNT_OF(forms)};
