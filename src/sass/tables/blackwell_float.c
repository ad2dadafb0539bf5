/* The floating point that Blackwell adds: pairs of floats, mixed precision, and on sm_120 the
   uniform datapath. These rows go ahead of the common ones, which have some of the same opcodes. */
#include "sass/tables/shorthand.h"

/* A source of FFMA2 and its kin is a pair, or one float that serves as both halves. */
static unsigned width_of_a(struct sass_word word)
{
    return sass_bit(word, 82) ? 1 : 2;
}

static unsigned width_of_b(struct sass_word word)
{
    return sass_bit(word, 88) ? 1 : 2;
}

static unsigned width_of_c(struct sass_word word)
{
    return sass_bit(word, 85) ? 1 : 2;
}

/* clang-format off */
#define PAIRED .only_on = BETWEEN(100, 103)
#define PAIRED_A A_(SIGN_A, .width_of = width_of_a)
#define PAIRED_B B_(SIGN, .width_of = width_of_b)
#define MIXED .when = {SET(81)}
#define UNIFORM_FLOAT(name, opcode, choices) UNIFORM_ALU(name, opcode, choices), .only_on = SM_120
/* clang-format on */

enum {
    REGISTER_C = BIT(SOURCES_REGISTERS) | BIT(SOURCES_UNIFORM_C),
    REGISTER_B_OR_C = REGISTER_C | BIT(SOURCES_UNIFORM_B),
    UNIFORM_C = BIT(SOURCES_ALL_UNIFORM) | BIT(SOURCES_ALL_UNIFORM_IMMEDIATE_C),
};

static const struct sass_form forms[] = {
    {ALU(FADD2, 0x04b, ANY_C), PAIRED,
     .operands = {D_(PAIR), PAIRED_A, LAST_(SIGN, .width_of = width_of_c)}},
    {ALU(FMUL2, 0x04a, ANY_B), PAIRED, .operands = {D_(PAIR), PAIRED_A, PAIRED_B}},
    {ALU(FFMA2, 0x049, ANY_B_OR_C), PAIRED,
     .operands = {D_(PAIR), PAIRED_A, PAIRED_B, C_(SIGN, .width_of = width_of_c)}},
    {ALU(FMNMX3, 0x076, ANY_B), .only_on = BETWEEN(100, 110),
     .operands = {D, SIGNED_A, SIGNED_B, SIGNED_C, P_IN}},
    {ALU(FHADD, 0x021, REGISTER_C), MIXED, .operands = {D, SIGNED_A, SIGNED_LAST}},
    {ALU(FHFMA, 0x023, REGISTER_B_OR_C), MIXED, .operands = {D, SIGNED_A, SIGNED_B, SIGNED_C}},
    /* .RS rounds by the random bits in C. */
    {ALU(F2FP, 0x03e, ANY_B), .only_on = BETWEEN(100, 103),
     .when = {SET(81), CLEAR(78), IS(89, 2, 0)}, .operands = {D, A, B, C}},
    {FORM(I2FP, 0x445), PAIRED, .operands = {D, R(32)}}, /* from 4-bit integers */
    {FORM(I2FP, 0x1e45), PAIRED, .operands = {D, UR(32)}},

    {UNIFORM_FLOAT(UFHADD, 0x054, BIT(SOURCES_ALL_UNIFORM)), MIXED,
     .operands = {D, SIGNED_A, SIGNED_C}},
    {UNIFORM_FLOAT(UFHFMA, 0x055, BIT(SOURCES_ALL_UNIFORM)), MIXED,
     .operands = {D, SIGNED_A, SIGNED_B, SIGNED_C}},
    {UNIFORM_FLOAT(UFADD, 0x054, UNIFORM_C), .operands = {D, SIGNED_A, SIGNED_C}},
    {UNIFORM_FLOAT(UFMUL, 0x056, UNIFORM_B), .operands = {D, SIGNED_A, SIGNED_B}},
    {UNIFORM_FLOAT(UFFMA, 0x055, UNIFORM_B_OR_C), .operands = {D, SIGNED_A, SIGNED_B, SIGNED_C}},
    {UNIFORM_FLOAT(UFSEL, 0x051, UNIFORM_B), .operands = {D, SIGNED_A, SIGNED_B, P_IN}},
    {UNIFORM_FLOAT(UFMNMX, 0x050, UNIFORM_B),
     .operands = {D, P(66, OUT, .when = SET(65)), SIGNED_A, SIGNED_B, P_IN}},
    {UNIFORM_FLOAT(UFSET, 0x052, UNIFORM_B), .operands = {D, SIGNED_A, SIGNED_B, P_IN}},
    {UNIFORM_FLOAT(UFSETP, 0x053, UNIFORM_B), .operands = {P_OUT, Q_OUT, SIGNED_A, SIGNED_B, P_IN}},

    {UNIFORM_FLOAT(UF2FP, 0x0ba, UNIFORM_B), PACKING(PACK_AB), .operands = {D, A, B}},
    {UNIFORM_FLOAT(UF2FP, 0x0ba, UNIFORM_B), PACKING(UNPACK_B), .operands = {D, B}},
    {UNIFORM_FLOAT(UF2FP, 0x0ba, UNIFORM_B), PACKING(PACK_B), .operands = {D, B}},
    {UNIFORM_FLOAT(UF2FP, 0x0ba, UNIFORM_B_OR_C), PACKING(MERGE_C), .operands = {D, B, C}},
    {UNIFORM_FLOAT(UF2FP, 0x0ba, UNIFORM_B_OR_C), PACKING(UNPACK_B_MERGE_C), .operands = {D, B, C}},
    {UNIFORM_FLOAT(UF2FP, 0x0ba, UNIFORM_B_OR_C), PACKING(PACK_AB_MERGE_C),
     .operands = {D, A, B, C}},
    {UNIFORM_FLOAT(UF2IP, 0x059, UNIFORM_B_OR_C), .operands = {D, A, B, C}},
    {UNIFORM_FLOAT(UI2FP, 0x05e, UNIFORM_B), .operands = {D, B}},
    {UNIFORM_FLOAT(UI2F, 0x05a, UNIFORM_B), .operands = {D, B}},
    {UNIFORM_FLOAT(UF2F, 0x05b, UNIFORM_B), .operands = {D, SIGNED_B}},
    {UNIFORM_FLOAT(UF2I, 0x05c, UNIFORM_B), .operands = {D, SIGNED_B}},
    {UNIFORM_FLOAT(UFRND, 0x05d, UNIFORM_B), .operands = {D, SIGNED_B}},
};

const struct sass_table sass_blackwell_float_forms = {forms, COUNT_OF(forms)};
