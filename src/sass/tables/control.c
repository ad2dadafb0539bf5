/* Branches, convergence, barriers, exchanges between lanes, and special registers. */
#include "sass/tables/shorthand.h"

static unsigned special_register_width(struct sass_word word)
{
    return sass_bit(word, 80) ? 2 : 1;
}

static unsigned matched_width(struct sass_word word)
{
    return sass_bit(word, 73) ? 2 : 1;
}

static const struct sass_address_form bank = {
    .bank = {54, 5}, .offset = {40, 14}, .offset_shift = 2};

/* clang-format off */
#define CONDITION {.slot = SLOT_CONDITION, .file = FILE_PREDICATE, .at = 87, .negate = 90, OPTIONAL}
#define TARGET {.slot = SLOT_TARGET}
#define TO_TARGET .offset_kind = OFFSET_TARGET
#define FROM_BASE(file) .offset_kind = OFFSET_BASE, .operands = {CONDITION, file(24, PAIR), TARGET}
#define THROUGH(file) .operands = {CONDITION, file(24, PAIR)}
#define ALIGNED IS(38, 2, 0)
#define YIELDS .flags = INSN_YIELDS
#define ASYNC_YIELDS .flags = (INSN_ASYNC | INSN_YIELDS)
#define COLLECTIVE .when = {SET(86)}, .flags = (INSN_YIELDS | INSN_COLLECTIVE_BEGIN), TO_TARGET

/* .U, .DIV and .CONV branch on the state of the whole warp. */
#define PLAIN .when = {IS(32, 2, 0)}
#define WARP_WIDE .flags = INSN_CONDITIONAL

#define BARRIER(at) NUMBER(SLOT_BARRIER, at, 4)
#define STATE NUMBER(SLOT_BARRIER, 24, 6)
#define SPECIAL NUMBER(SLOT_SPECIAL_REGISTER, 72, 8)
#define NAMED_BARRIER .when = {CLEAR(79)}, ASYNC_YIELDS /* not .SYNCALL */
#define BARRIER_ID IMMEDIATE(54, 4)
#define THREAD_COUNT IMMEDIATE(42, 12, OPTIONAL)
#define THREAD_COUNT_IN_REGISTER R(32, .when = SET(77)), R(32, .when = CLEAR(77), OPTIONAL)
#define REDUCED P_IN_(.when = SET(78))
#define SHUFFLE(lane, clamp) .flags = (INSN_ASYNC | INSN_PARTIAL_WRITE), \
                             .operands = {P_OUT, D, A, lane, clamp}
#define NEW_COUNT NUMBER(SLOT_REGISTER_COUNT, 32, 10)
/* clang-format on */

static const struct sass_form forms[] = {
    {FORM(NOP, 0x918)},
    {FORM(BRA, 0x947), PLAIN, .flow = FLOW_BRANCH, TO_TARGET, .operands = {CONDITION, TARGET}},
    {FORM(BRA, 0x947), WARP_WIDE, .flow = FLOW_BRANCH, TO_TARGET, .operands = {CONDITION, TARGET}},
    {FORM(BRA, 0x1947), .only_on = SINCE(100), WARP_WIDE, .flow = FLOW_BRANCH, TO_TARGET,
     .operands = {CONDITION, UR(24, .negate = 82), TARGET}},
    {FORM(BRA, 0x1947), .only_on = SINCE(80), WARP_WIDE, .flow = FLOW_BRANCH, TO_TARGET,
     .operands = {CONDITION, UR(24, .negate = 30), TARGET}},
    {FORM(BRA, 0x1547), .only_on = SINCE(80), WARP_WIDE, .flow = FLOW_BRANCH, TO_TARGET,
     .operands = {CONDITION, UP(24, .negate = 27), TARGET}},
    {FORM(BRX, 0x949), .flow = FLOW_BRANCH_INDIRECT, FROM_BASE(R)},
    {FORM(BRXU, 0x1958), PLAIN, .flow = FLOW_BRANCH_INDIRECT, FROM_BASE(UR)},
    {FORM(BRXU, 0x1958), WARP_WIDE, .flow = FLOW_BRANCH_INDIRECT, FROM_BASE(UR)},
    {FORM(CALL, 0x944), .flow = FLOW_CALL, TO_TARGET, .operands = {CONDITION, TARGET}},
    {FORM(CALL, 0x344), .flow = FLOW_CALL_INDIRECT, FROM_BASE(R)},
    {FORM(CALL, 0x1944), .flow = FLOW_CALL_INDIRECT, FROM_BASE(UR)},
    {FORM(CALL, 0x943), .flow = FLOW_CALL_ABSOLUTE, .operands = {CONDITION}},
    {FORM(CALL, 0xb43), .only_on = UNTIL(90), .when = {ALIGNED}, .flow = FLOW_CALL_ABSOLUTE,
     .operands = {CONDITION, CONSTANT(bank)}},
    {FORM(CALL, 0x343), .flow = FLOW_CALL_ABSOLUTE, THROUGH(R)},
    {FORM(CALL, 0x1943), .flow = FLOW_CALL_ABSOLUTE, THROUGH(UR)},
    {FORM(RET, 0x950), .when = {CLEAR(85)}, .flow = FLOW_RETURN, FROM_BASE(R)},
    {FORM(RET, 0x1950), .when = {CLEAR(85)}, .flow = FLOW_RETURN, FROM_BASE(UR)},
    {FORM(RET, 0x950), .flow = FLOW_RETURN_ABSOLUTE, THROUGH(R)},
    {FORM(RET, 0x1950), .flow = FLOW_RETURN_ABSOLUTE, THROUGH(UR)},
    {FORM(JMP, 0x94a), PLAIN, .flow = FLOW_JUMP_ABSOLUTE, .operands = {CONDITION}},
    {FORM(JMP, 0xb4a), .only_on = UNTIL(90), .when = {IS(32, 2, 0), ALIGNED},
     .flow = FLOW_JUMP_ABSOLUTE, .operands = {CONDITION, CONSTANT(bank)}},
    {FORM(JMX, 0x94c), .flow = FLOW_JUMP_ABSOLUTE, THROUGH(R)},
    {FORM(JMXU, 0x1959), PLAIN, .flow = FLOW_JUMP_ABSOLUTE, THROUGH(UR)},
    {FORM(EXIT, 0x94d), .flow = FLOW_EXIT, .operands = {CONDITION}},
    {FORM(LEPC, 0x34e), .only_on = UNTIL(89), .flags = INSN_OWN_ADDRESS,
     .pipe = PIPE_SPECIAL_REGISTER, .operands = {D_(PAIR)}},
    {FORM(LEPC, 0x94e), .only_on = SINCE(90), TO_TARGET, .offset_layout = LAYOUT_LEPC,
     .pipe = PIPE_SPECIAL_REGISTER, .operands = {D_(PAIR), TARGET}},
    {FORM(ULEPC, 0x19ce), .only_on = SINCE(90), .uniform = true, TO_TARGET,
     .offset_layout = LAYOUT_LEPC, .pipe = PIPE_SPECIAL_REGISTER, .operands = {D_(PAIR), TARGET}},

    {FORM(BSSY, 0x945), TO_TARGET, .offset_layout = LAYOUT_BSSY,
     .operands = {CONDITION, BARRIER(16), TARGET}},
    {FORM(BSYNC, 0x941), YIELDS, .operands = {CONDITION, BARRIER(16)}},
    {FORM(BREAK, 0x942), YIELDS, .operands = {CONDITION, BARRIER(16)}},
    {FORM(WARPSYNC, 0x348), .only_on = SINCE(90), COLLECTIVE, .operands = {CONDITION, A, TARGET}},
    {FORM(WARPSYNC, 0x948), .only_on = SINCE(90), COLLECTIVE, .operands = {CONDITION, TARGET}},
    {FORM(WARPSYNC, 0x348), .only_on = SINCE(90), YIELDS, .operands = {CONDITION, A}},
    {FORM(WARPSYNC, 0x948), .only_on = SINCE(90), YIELDS, .operands = {CONDITION}},
    {ALU(WARPSYNC, 0x148, ANY_B & ~BIT(SOURCES_BINDLESS_B)), .only_on = UNTIL(89), YIELDS,
     .operands = {CONDITION, B}},
    {FORM(ENDCOLLECTIVE, 0x91b), .only_on = SINCE(90), .flags = INSN_YIELDS | INSN_COLLECTIVE_END,
     .operands = {CONDITION}},
    {FORM(YIELD, 0x946), YIELDS, .operands = {CONDITION}},
    {FORM(NANOSLEEP, 0x95d), .when = {SET(83)}, YIELDS, .operands = {CONDITION}}, /* .CLEAR */
    {ALU(NANOSLEEP, 0x15d, ANY_B), YIELDS, .operands = {CONDITION, B}},
    {FORM(BPT, 0x95c), YIELDS, .operands = {IMMEDIATE(34, 3, OPTIONAL)}},
    {FORM(PMTRIG, 0x801), .operands = {CONDITION, IMMEDIATE(32, 16)}},
    /* Besides the barriers, BMOV reaches the masks of active and sleeping lanes. */
    {FORM(BMOV, 0x355), ASYNC, .operands = {D, STATE}},
    {ALU(BMOV, 0x156, ANY_B), ASYNC_YIELDS, .operands = {STATE, B}},
    {FORM(BMOV, 0xf55), ASYNC_YIELDS, .operands = {BARRIER(16), STATE}},
    {FORM(BMOV, 0xf56), ASYNC_YIELDS, .operands = {STATE, BARRIER(16)}},

    {ALU(RPCMOV, 0x152, ANY_B), .flags = INSN_RPC_SAVE, .pipe = PIPE_SPECIAL_REGISTER,
     .operands = {B}},
    {FORM(RPCMOV, 0x353), .flags = INSN_RPC_RESTORE, .pipe = PIPE_SPECIAL_REGISTER,
     .operands = {D}},

    {FORM(BAR, 0xb1d), NAMED_BARRIER, .operands = {BARRIER_ID, THREAD_COUNT, REDUCED}},
    {FORM(BAR, 0x91d), NAMED_BARRIER, .operands = {BARRIER_ID, THREAD_COUNT_IN_REGISTER, REDUCED}},
    {FORM(BAR, 0x51d), NAMED_BARRIER, .operands = {R(32), THREAD_COUNT, REDUCED}},
    {FORM(BAR, 0x31d), NAMED_BARRIER, .operands = {R(32), R(32), REDUCED}},
    {FORM(B2R, 0x31c), ASYNC, .operands = {D, P(81, OUT, OPTIONAL, .when = IS(78, 2, 1))}},
    {UNIFORM(UCGABAR_ARV, 0x19c7), .only_on = SINCE(90), YIELDS},
    {UNIFORM(UCGABAR_WAIT, 0x1dc7), .only_on = SINCE(90), YIELDS},
    {FORM(ACQBULK, 0x82e), .only_on = SINCE(90), YIELDS},
    {FORM(PREEXIT, 0x82d), .only_on = SINCE(90)},
    {FORM(ACQSHMINIT, 0x877), .only_on = SINCE(100), YIELDS},
    {UNIFORM(UVIRTCOUNT, 0x84c), .only_on = SINCE(100), .operands = {IMMEDIATE(32, 32)}},
    {UNIFORM(UVIRTCOUNT, 0x144c), .only_on = SINCE(100), .operands = {A}},
    {FORM(DEPBAR, 0x91a), .when = {SET(47)},
     .operands = {NUMBER(SLOT_WAIT_SCOREBOARD, 44, 3), NUMBER(SLOT_WAIT_COUNT, 38, 6)}},
    {FORM(DEPBAR, 0x91a)},
    {UNIFORM(USETMAXREG, 0x19c8), .only_on = SINCE(90), .when = {IS(72, 2, 1)},
     .flags = INSN_ASYNC | INSN_YIELDS | INSN_REGISTERS_RELEASE, .operands = {NEW_COUNT}},
    {UNIFORM(USETMAXREG, 0x19c8), .only_on = SINCE(90), .when = {IS(72, 2, 2)},
     .flags = INSN_ASYNC | INSN_YIELDS | INSN_REGISTERS_ACQUIRE, .operands = {P_OUT, NEW_COUNT}},
    {UNIFORM(USETSHMSZ, 0x19c9), .only_on = SINCE(90), ASYNC,
     .operands = {IMMEDIATE(32, 20, .when = CLEAR(72))}},
    {UNIFORM(USETSHMSZ, 0x13c9), .only_on = SINCE(90), ASYNC, .operands = {R(32)}},

    {FORM(VOTE, 0x806), .operands = {D_(OPTIONAL), P_OUT, P_IN}},
    {FORM(VOTEU, 0x886), .pipe = PIPE_UNIFORM,
     .operands = {UR(16, OUT, OPTIONAL), UP(81, OUT), P_IN}},
    {FORM(ELECT, 0x82f), .only_on = SINCE(90), .pipe = PIPE_TO_UNIFORM,
     .operands = {P_OUT, UR(16, OUT), P_IN}},
    {FORM(ELECT, 0x182f), .only_on = SINCE(90), .pipe = PIPE_TO_UNIFORM,
     .operands = {P_OUT, UR(16, OUT), UR(24, SIGN_A)}},
    {FORM(MATCH, 0x3a1), ASYNC,
     .operands = {P(81, OUT, .when = CLEAR(79)), D, A_(.width_of = matched_width)}},
    {FORM(REDUX, 0x3c4), .only_on = SINCE(80), ASYNC, .operands = {UR(16, OUT), A}},
    {FORM(CREDUX, 0x2cc), .only_on = BETWEEN(100, 103), .pipe = PIPE_TO_UNIFORM,
     .operands = {UR(16, OUT), A}},
    /* What a lane gets from an inactive one is not defined, so it may be the old value. */
    {FORM(SHFL, 0x389), SHUFFLE(R(32), R(64))},
    {FORM(SHFL, 0x589), SHUFFLE(R(32), IMMEDIATE(40, 13))},
    {FORM(SHFL, 0x989), SHUFFLE(IMMEDIATE(53, 5), R(64))},
    {FORM(SHFL, 0xf89), SHUFFLE(IMMEDIATE(53, 5), IMMEDIATE(40, 13))},

    {FORM(S2R, 0x919), ASYNC, .operands = {D, SPECIAL}},
    {UNIFORM(S2UR, 0x9c3), ASYNC, .operands = {D, SPECIAL}},
    {FORM(CS2R, 0x805), .pipe = PIPE_SPECIAL_REGISTER,
     .operands = {D_(.width_of = special_register_width), SPECIAL}},
    {FORM(CS2UR, 0x8cb), .only_on = SM_120, .uniform = true, .pipe = PIPE_SPECIAL_REGISTER,
     .operands = {D_(.width_of = special_register_width), SPECIAL}},
};

const struct sass_table sass_control_forms = {forms, COUNT_OF(forms)};
