/* The integer instructions that Blackwell adds, most of them on sm_120: 64-bit forms, and more of
   the uniform datapath. These rows go ahead of the common ones, which have some of the same
   opcodes. */
#include "sass/tables/shorthand.h"

static unsigned sum_size(struct sass_word word)
{
    return sass_bit(word, 73) ? 8 : 4;
}

static unsigned extreme_size(struct sass_word word)
{
    return sass_bit(word, 74) ? 8 : 4;
}

/* clang-format off */
#define NARROW .only_on = SM_120
#define SIZED(measure) .only_on = SM_120, .size = (measure)
#define WIDE SIZED(sass_eight_bytes)
#define IF_WIDE WIDE, .when = {SET(80)}
#define EXCLUSIVE_OR .only_on = BETWEEN(100, 103), .when = {SET(76)}
#define LITERAL IMMEDIATE(24, 32, DATA) /* the low half */

#define SELECT(b) {D_(DATA), A_(DATA), b, P_IN}
#define COMPARE {P_OUT, Q_OUT, A_(DATA), B_(DATA), P_IN, P(68, .negate = 71, .when = SET(72))}
#define EXTREME {P_OUT, Q_OUT, D_(DATA), A_(DATA), B_(DATA), P_IN, P(77, .negate = 80)}
/* clang-format on */

enum {
    IN_REGISTER = BIT(SOURCES_REGISTERS) | BIT(SOURCES_UNIFORM_B),
};

static const struct sass_form forms[] = {
    {FORM(MOV, 0x402), WIDE, .operands = {D_(DATA), LITERAL}},
    {UNIFORM(UMOV, 0x1482), WIDE, .operands = {D_(DATA), LITERAL}},
    {ALU(MOV, 0x002, IN_REGISTER), WIDE, .when = {SET(80), IS(72, 4, 0xf)},
     .operands = {D_(DATA), B_(DATA)}},
    {ALU(MOV, 0x002, IN_REGISTER), IF_WIDE, .flags = INSN_PARTIAL_WRITE,
     .operands = {D_(DATA), B_(DATA)}},
    {UNIFORM(UMOV, 0x1c82), IF_WIDE, .operands = {D_(DATA), R(32, DATA)}},

    {FORM(SEL, 0x407), WIDE, .operands = SELECT(IMMEDIATE(32, 32))},
    {FORM(SEL, 0x607), WIDE, .operands = SELECT(R(32, DATA))},
    {FORM(SEL, 0x1e07), WIDE, .operands = SELECT(UR(32, DATA))},
    {UNIFORM(USEL, 0x1487), WIDE, .operands = SELECT(IMMEDIATE(32, 32))},
    {UNIFORM(USEL, 0x1c87), WIDE, .operands = SELECT(R(32, DATA))},

    {ALU(ISETP, 0x00c, ANY_B), IF_WIDE, .operands = COMPARE},
    {UNIFORM_ALU(UISETP, 0x08c, UNIFORM_B), IF_WIDE, .operands = COMPARE},
    {ALU(IMNMX, 0x017, ANY_B), SIZED(extreme_size), .operands = EXTREME},
    {UNIFORM_ALU(UIMNMX, 0x085, UNIFORM_B), SIZED(extreme_size), .operands = EXTREME},
    {ALU(IADD, 0x035, ANY_B), SIZED(sum_size),
     .operands = {D_(DATA), P_OUT_OPTIONAL, A_(SIGN_A, DATA), B_(SIGN, DATA), CARRY_IN}},

    {ALU(VIADD, 0x036, ANY_B), NARROW, .operands = {D, SIGNED_A, SIGNED_B}},
    {UNIFORM_ALU(UVIADD, 0x049, UNIFORM_B), NARROW, .operands = {D, SIGNED_A, SIGNED_B}},
    {ALU(VIMNMX, 0x048, ANY_B), NARROW, .operands = {D, A, B, P_IN}},
    {UNIFORM_ALU(UVIMNMX, 0x04a, UNIFORM_B), NARROW, .operands = {D, A, B, P_IN}},
    {UNIFORM_ALU(UIABS, 0x04d, UNIFORM_B), NARROW, .operands = {D, B}},
    {UNIFORM_ALU(UIMAD, 0x0a6, UNIFORM_B), NARROW, /* .HI */
     .operands = {D, P_OUT_OPTIONAL, A, B, C_(SIGN, PAIR), CARRY_IN}},
    {UNIFORM_ALU(UI2I, 0x04e, UNIFORM_B), NARROW, .operands = {D, B}},
    {UNIFORM_ALU(UI2IP, 0x04f, UNIFORM_B), NARROW, .operands = {D, A, B, C}},

    /* .SPILL parks a uniform register, for R2UR.FILL to fetch. */
    {FORM(MOV, 0x1c02), .when = {SET(88)}, .operands = {D, UR(32)}},
    /* Without carries */
    {ALU(IADD, 0x010, ANY_B), EXCLUSIVE_OR,
     .operands = {D, P_OUT, SIGNED_A, SIGNED_B, C, CARRY_IN}},
    {ALU(IMUL, 0x024, ANY_B_OR_C), EXCLUSIVE_OR, .operands = {D, A, B, C}},
    {ALU(IMUL, 0x025, ANY_B_OR_C & ~BIT(SOURCES_IMMEDIATE_C)), EXCLUSIVE_OR,
     .operands = {D_(PAIR), A, B, C_(PAIR)}},
};

const struct sass_table sass_blackwell_integer_forms = {forms, COUNT_OF(forms)};
