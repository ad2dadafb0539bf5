/* Integer, logic and move instructions, each beside its counterpart on the uniform datapath. */
#include "sass/tables/shorthand.h"

enum {
    MOVE_B = BIT(SOURCES_ALL_UNIFORM_IMMEDIATE_B) | BIT(SOURCES_UNIFORM_B),
    NO_IMMEDIATE_B = ANY_B & ~BIT(SOURCES_IMMEDIATE_B),
    NO_IMMEDIATE_C = ANY_B_OR_C & ~BIT(SOURCES_IMMEDIATE_C),
};

/* clang-format off */
#define CLEA_SHIFT IMMEDIATE(73, 4, .only_on = UNTIL(90)), IMMEDIATE(73, 5, .only_on = SINCE(100))
#define PREDICATES_IN {.slot = SLOT_PREDICATES, .file = FILE_PREDICATE}
#define PREDICATES_OUT {.slot = SLOT_PREDICATES, .file = FILE_PREDICATE, OUT}

#define COMPARE(...) {P_OUT, Q_OUT, A, B, P_IN, P(68, .negate = 71, .when = SET(72)), __VA_ARGS__}
#define STRAY_CARRY P(68, .negate = 71, .when = CLEAR(72), .only_on = SM_75, OPTIONAL)
#define ADD(...) {D_(__VA_ARGS__), P_OUT_OPTIONAL, Q_OUT_OPTIONAL, A_(SIGN_A, __VA_ARGS__), \
                  B_(SIGN, __VA_ARGS__), C_(SIGN, __VA_ARGS__), CARRY_IN, \
                  P(77, .negate = 80, .when = SET(BIT_EXTENDED))}
#define LOGIC {P_OUT_OPTIONAL, D, A, B, C, IMMEDIATE(72, 8), P_IN}
#define MULTIPLY {D, A, B, SIGNED_C, CARRY_IN}
#define MULTIPLY_WIDE(result) {result, P_OUT_OPTIONAL, A, B, C_(SIGN, PAIR), CARRY_IN}

/* LEA.HI takes the high half from C, unless .SX32 makes it from A's sign. */
#define HAS_HIGH_HALF .when = {SET(80), CLEAR(73)}
#define SHIFT_ADD {D, P_OUT_OPTIONAL, SIGNED_A, SIGNED_B, IMMEDIATE(75, 5), CARRY_IN}
#define SHIFT_ADD_HIGH(b) {D, P_OUT_OPTIONAL, SIGNED_A, b, C, IMMEDIATE(75, 5), CARRY_IN}

#define THIRD_PREDICATE(file) file(68, .negate = 71)
#define PREDICATE_LOGIC(third) {P_OUT, Q_OUT, P_IN, P(77, .negate = 80), third, \
                                IMMEDIATE(64, 3, .upper = {72, 5}), IMMEDIATE(16, 8)}
#define SIGN_LOGIC(...) {P_OUT, Q_OUT, __VA_ARGS__, IMMEDIATE(72, 8), IMMEDIATE(16, 8)}
/* clang-format on */

static const struct sass_form forms[] = {
    /* Bits 72-75 pick the lanes of each quad that are moved. */
    {ALU(MOV, 0x002, ANY_B), .when = {IS(72, 4, 0xf)}, .operands = {D, B}},
    {ALU(MOV, 0x002, ANY_B), .flags = INSN_PARTIAL_WRITE, .operands = {D, B, IMMEDIATE(72, 4)}},
    {UNIFORM_ALU(UMOV, 0x082, BIT(SOURCES_IMMEDIATE_B) | BIT(SOURCES_UNIFORM_B)),
     .operands = {D, B}},
    {ALU(P2R, 0x003, ANY_B), .operands = {D, PREDICATES_IN, A, B}},
    {UNIFORM_ALU(UP2UR, 0x083, MOVE_B), .operands = {D, PREDICATES_IN, A, B}},
    {ALU(R2P, 0x004, ANY_B), .operands = {PREDICATES_OUT, A, B}},
    {UNIFORM_ALU(UR2UP, 0x084, MOVE_B), .operands = {PREDICATES_OUT, A, B}},
    {FORM(R2UR, 0x2ca), .only_on = SINCE(90), .when = {CLEAR(84)}, .pipe = PIPE_TO_UNIFORM,
     .operands = {P_OUT_OPTIONAL, UR(16, OUT), A}},
    /* .OR adds to its predicate. */
    {FORM(R2UR, 0x2ca), .only_on = SINCE(90), .flags = INSN_PARTIAL_WRITE, .pipe = PIPE_TO_UNIFORM,
     .operands = {P_OUT, UR(16, OUT), A}},
    {FORM(R2UR, 0x3c2), .only_on = UNTIL(89), .when = {CLEAR(84)}, ASYNC,
     .operands = {P_OUT_OPTIONAL, UR(16, OUT), A}},
    {FORM(R2UR, 0x3c2), .only_on = UNTIL(89), .flags = INSN_ASYNC | INSN_PARTIAL_WRITE,
     .operands = {P_OUT, UR(16, OUT), A}},
    {ALU(SEL, 0x007, ANY_B), .operands = {D, A, B, P_IN}},
    {UNIFORM_ALU(USEL, 0x087, UNIFORM_B), .operands = {D, A, B, P_IN}},
    {ALU(PRMT, 0x016, ANY_B_OR_C), .operands = {D, A, B, C}},
    {UNIFORM_ALU(UPRMT, 0x096, UNIFORM_B), .operands = {D, A, B, C}},

    {ALU(ISETP, 0x00c, ANY_B), .operands = COMPARE(STRAY_CARRY)},
    {UNIFORM_ALU(UISETP, 0x08c, UNIFORM_B), .operands = COMPARE()},
    {ALU(IMNMX, 0x017, ANY_B), .operands = {D, A, B, P_IN}},
    {ALU(VIMNMX, 0x048, ANY_B), .only_on = SM_90, .when = {IS(81, 3, 7)},
     .operands = {D, A, B, P_IN}},
    {ALU(VIMNMX, 0x048, ANY_B), .only_on = BETWEEN(90, 103),
     .operands = {D, P_OUT, Q_OUT, A, B, P_IN}},
    {ALU(VIMNMX3, 0x00f, ANY_B), .only_on = BETWEEN(90, 103), .operands = {D, A, B, C, P_IN}},
    {ALU(VIADDMNMX, 0x046, ANY_B_OR_C), .only_on = BETWEEN(90, 103),
     .operands = {D, A, SIGNED_B, C, P_IN}},

    {ALU(IADD3, 0x010, ANY_B), .operands = ADD(.width = 1)},
    {UNIFORM_ALU(UIADD3, 0x090, UNIFORM_B), .operands = ADD(.width = 1)},
    {UNIFORM_ALU(UIADD3, 0x097, UNIFORM_B), .size = sass_eight_bytes, .operands = ADD(DATA)},
    {ALU(VIADD, 0x036, ANY_B), .only_on = BETWEEN(90, 103), .operands = {D, A, SIGNED_B}},
    {ALU(IABS, 0x013, ANY_B), .operands = {D, B}},
    {ALU(VABSDIFF, 0x014, ANY_B_OR_C), .only_on = UNTIL(110),
     .operands = {D, P_OUT_OPTIONAL, A, B, C}},
    {ALU(VABSDIFF4, 0x015, ANY_B_OR_C), .only_on = UNTIL(110),
     .operands = {D, P_OUT_OPTIONAL, A, B, C}},
    {ALU(LEA, 0x011, BIT(SOURCES_IMMEDIATE_C)), .only_on = SINCE(80),
     .operands = SHIFT_ADD_HIGH(B)},
    {ALU(LEA, 0x011, ANY_B), HAS_HIGH_HALF, .operands = SHIFT_ADD_HIGH(SIGNED_B)},
    {ALU(LEA, 0x011, ANY_B), .operands = SHIFT_ADD},
    {UNIFORM_ALU(ULEA, 0x091, BIT(SOURCES_ALL_UNIFORM_IMMEDIATE_C)), .only_on = SINCE(80),
     .operands = SHIFT_ADD_HIGH(B)},
    {UNIFORM_ALU(ULEA, 0x091, UNIFORM_B), HAS_HIGH_HALF, .operands = SHIFT_ADD_HIGH(SIGNED_B)},
    {UNIFORM_ALU(ULEA, 0x091, UNIFORM_B), .operands = SHIFT_ADD},
    {UNIFORM(UCLEA, 0x18bc),
     .operands = {D_(PAIR), P_OUT_OPTIONAL, A_(PAIR), IMMEDIATE(32, 16), CLEA_SHIFT}},
    {UNIFORM(UCLEA, 0x1cbc), .operands = {D_(PAIR), P_OUT_OPTIONAL, A_(PAIR), R(32), CLEA_SHIFT}},

    {ALU(IMAD, 0x024, ANY_B_OR_C), .operands = MULTIPLY},
    {UNIFORM_ALU(UIMAD, 0x0a4, UNIFORM_B_OR_C), .operands = MULTIPLY},
    {ALU(IMAD, 0x025, NO_IMMEDIATE_C), .operands = MULTIPLY_WIDE(D_(PAIR))},
    {UNIFORM_ALU(UIMAD, 0x0a5, UNIFORM_B), .operands = MULTIPLY_WIDE(D_(PAIR))},
    {ALU(IMAD, 0x027, NO_IMMEDIATE_C), .operands = MULTIPLY_WIDE(D)}, /* .HI */
    {ALU(IDP, 0x026, NO_IMMEDIATE_B), .operands = {D, A, B, SIGNED_C}},

    {ALU(LOP3, 0x012, ANY_B), .operands = LOGIC},
    {UNIFORM_ALU(ULOP3, 0x092, UNIFORM_B), .operands = LOGIC},
    {ALU(SHF, 0x019, ANY_B_OR_C), .operands = {D, A, B, C}},
    {UNIFORM_ALU(USHF, 0x099, UNIFORM_B_OR_C), .operands = {D, A, B, C}},
    {ALU(SGXT, 0x01a, ANY_B), .operands = {D, A, B}},
    {UNIFORM_ALU(USGXT, 0x09a, UNIFORM_B), .operands = {D, A, B}},
    {ALU(BMSK, 0x01b, ANY_B), .operands = {D, A, B}},
    {UNIFORM_ALU(UBMSK, 0x09b, UNIFORM_B), .operands = {D, A, B}},
    {ALU(FLO, 0x100, ANY_B), ASYNC, .operands = {D, P_OUT_OPTIONAL, SIGNED_B}},
    {UNIFORM_ALU(UFLO, 0x0bd, UNIFORM_B), .operands = {D, P_OUT_OPTIONAL, SIGNED_B}},
    {ALU(BREV, 0x101, ANY_B), ASYNC, .operands = {D, B}},
    {UNIFORM_ALU(UBREV, 0x0be, UNIFORM_B), .operands = {D, B}},
    {ALU(POPC, 0x109, ANY_B), ASYNC, .operands = {D, SIGNED_B}},
    {UNIFORM_ALU(UPOPC, 0x0bf, UNIFORM_B), .operands = {D, SIGNED_B}},
    {ALU(I2I, 0x038, ANY_B), .operands = {D, B}},
    {ALU(I2IP, 0x039, ANY_B), .operands = {D, A, B, C}},

    {FORM(PLOP3, 0x81c), .when = {CLEAR(67)}, .operands = PREDICATE_LOGIC(THIRD_PREDICATE(P))},
    {FORM(PLOP3, 0x81c), .operands = PREDICATE_LOGIC(THIRD_PREDICATE(UP))},
    {UNIFORM(UPLOP3, 0x89c), .operands = PREDICATE_LOGIC(THIRD_PREDICATE(UP))},
    /* These take registers' sign bits in place of predicates. */
    {ALU(PLOP3, 0x01d, NO_IMMEDIATE_B), .only_on = SINCE(80),
     .operands = SIGN_LOGIC(P_IN, B, THIRD_PREDICATE(P))},
    {ALU(PLOP3, 0x01e, NO_IMMEDIATE_B), .operands = SIGN_LOGIC(P_IN, B, C)},
    {ALU(PLOP3, 0x01f, NO_IMMEDIATE_B), .operands = SIGN_LOGIC(A, B, C)},
    {UNIFORM(UPLOP3, 0x129d), .operands = SIGN_LOGIC(P_IN, R(32), THIRD_PREDICATE(P))},
    {UNIFORM(UPLOP3, 0x129e), .operands = SIGN_LOGIC(P_IN, R(32), R(64))},
    {UNIFORM(UPLOP3, 0x129f), .operands = SIGN_LOGIC(A, R(32), R(64))},
};

const struct sass_table sass_integer_forms = {forms, COUNT_OF(forms)};
