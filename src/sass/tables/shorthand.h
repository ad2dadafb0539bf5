/* Short names for writing rows. Only the tables include this. */
#pragma once

#include "base/modes.h"
#include "base/util.h"
#include "sass/tables/form.h"

/* clang-format off */

/* The start of a row: a mnemonic and its opcodes. */
#define FORM(name, ...) .op = OP_##name, .opcodes = {__VA_ARGS__}
#define ALU(name, opcode, choices) FORM(name, opcode), .sources = (choices)
#define UNIFORM(name, ...) FORM(name, __VA_ARGS__), .uniform = true, .pipe = PIPE_UNIFORM
#define UNIFORM_ALU(name, opcode, choices) UNIFORM(name, opcode), .sources = (choices)
#define ASYNC .flags = INSN_ASYNC

/* Sets of generations, for `only_on` and `async_on`. Both ends count. */
#define SINCE(sm) (EVERY_GENERATION & ~(SM_##sm - 1))
#define UNTIL(sm) (2 * SM_##sm - 1)
#define BETWEEN(first, last) (SINCE(first) & UNTIL(last))

#define IS(first, width, value) {{first, width}, value}
#define SET(bit) IS(bit, 1, 1)
#define CLEAR(bit) IS(bit, 1, 0)

/* Operands take their first bit, then any further fields of struct sass_operand_form. */
#define R(...) {.slot = SLOT_REGISTER, .file = FILE_GENERAL, .at = __VA_ARGS__}
#define UR(...) {.slot = SLOT_REGISTER, .file = FILE_UNIFORM, .at = __VA_ARGS__}
#define P(...) {.slot = SLOT_REGISTER, .file = FILE_PREDICATE, .at = __VA_ARGS__}
#define UP(...) {.slot = SLOT_REGISTER, .file = FILE_UNIFORM_PREDICATE, .at = __VA_ARGS__}
#define GROUP(...) {.slot = SLOT_DESCRIPTOR, .file = FILE_UNIFORM, .at = __VA_ARGS__}
#define MATRIX(...) GROUP(__VA_ARGS__, .group = GROUP_MATRIX)
#define NEXT_GROUP(...) {.slot = SLOT_NEXT_DESCRIPTOR, .file = FILE_UNIFORM, .bits = 8, \
                         .at = __VA_ARGS__}
#define GATE(kind, ...) {.slot = SLOT_GATE, .file = FILE_##kind, OPTIONAL, .at = __VA_ARGS__}
#define NUMBER(kind, first, ...) {.slot = (kind), .at = (first), .bits = __VA_ARGS__}
#define IMMEDIATE(...) NUMBER(SLOT_IMMEDIATE, __VA_ARGS__)
#define CONSTANT(form) {.slot = SLOT_CONSTANT, .address = &(form)}
#define ADDRESS(...) {.slot = SLOT_ADDRESS, .address = &__VA_ARGS__}
#define LOADS(form, where) ADDRESS(form, .space = SPACE_##where, .access = ACCESS_LOAD)
#define STORES(form, where) ADDRESS(form, .space = SPACE_##where, .access = ACCESS_STORE)
#define UPDATES(form, where) ADDRESS(form, .space = SPACE_##where, .access = ACCESS_ATOMIC)

#define OUT .written = true
#define PAIR .width = 2
#define DATA .is_data = true
#define OPTIONAL .optional = true

/* The operands at their usual bit positions. */
#define D_(...) R(16, OUT, __VA_ARGS__)
#define A_(...) R(24, __VA_ARGS__)
#define B_(...) {.slot = SLOT_SOURCE_B, __VA_ARGS__}
#define C_(...) {.slot = SLOT_SOURCE_C, __VA_ARGS__}
#define LAST_(...) {.slot = SLOT_SOURCE_LAST, __VA_ARGS__}
#define D R(16, OUT)
#define A R(24)
#define B {.slot = SLOT_SOURCE_B}
#define C {.slot = SLOT_SOURCE_C}
#define P_OUT P(81, OUT)
#define Q_OUT P(84, OUT)
#define P_OUT_OPTIONAL P(81, OUT, OPTIONAL)
#define Q_OUT_OPTIONAL P(84, OUT, OPTIONAL)
#define P_IN_(...) P(87, .negate = 90, __VA_ARGS__)
#define P_IN P(87, .negate = 90)

/* Sources that may be negated. For B and C the bit is the one used in bits 64-71. */
#define SIGN_A .negate = 72
#define SIGN .negate = 75
#define SIGNED_A A_(SIGN_A)
#define SIGNED_B B_(SIGN)
#define SIGNED_C C_(SIGN)
#define SIGNED_LAST LAST_(SIGN)

#define CARRY_IN P_IN_(.when = SET(BIT_EXTENDED))

/* Bit 81 is .RS, which takes one more register in some modes. */
#define PACKING(mode, ...) .when = {IS(78, 1, (mode) & 1), IS(89, 2, (mode) >> 1), __VA_ARGS__}

/* clang-format on */

/* The packing modes of F2FP and UF2FP. */
enum packing {
    PACK_AB = 0,
    MERGE_C = 1,
    UNPACK_B = 2,
    PACK_B = 3,
    UNPACK_B_MERGE_C = 4,
    PACK_AB_MERGE_C = 5,
};

enum {
    BIT_EXTENDED = 74, /* .X: takes a carry */
    ANY_B = BIT(SOURCES_REGISTERS) | BIT(SOURCES_IMMEDIATE_B) | BIT(SOURCES_CONSTANT_B) |
            BIT(SOURCES_BINDLESS_B) | BIT(SOURCES_UNIFORM_B),
    ANY_C = BIT(SOURCES_REGISTERS) | BIT(SOURCES_IMMEDIATE_C) | BIT(SOURCES_CONSTANT_C) |
            BIT(SOURCES_BINDLESS_C) | BIT(SOURCES_UNIFORM_C),
    ANY_B_OR_C = ANY_B | ANY_C,
    UNIFORM_B = BIT(SOURCES_ALL_UNIFORM) | BIT(SOURCES_ALL_UNIFORM_IMMEDIATE_B),
    UNIFORM_B_OR_C = UNIFORM_B | BIT(SOURCES_ALL_UNIFORM_IMMEDIATE_C),
};

/* Looks up a field in an array that may be shorter than the field's range. */
#define LOOK_UP(array, index) ((index) < COUNT_OF(array) ? (array)[index] : 0U)

static inline unsigned sass_eight_bytes(struct sass_word word)
{
    (void)word;
    return 8;
}

extern const struct sass_table sass_integer_forms;
extern const struct sass_table sass_blackwell_integer_forms;
extern const struct sass_table sass_float_forms;
extern const struct sass_table sass_blackwell_float_forms;
extern const struct sass_table sass_memory_forms;
extern const struct sass_table sass_blackwell_memory_forms;
extern const struct sass_table sass_mma_forms;
extern const struct sass_table sass_texture_forms;
extern const struct sass_table sass_control_forms;
extern const struct sass_table sass_tensor_memory_forms;
