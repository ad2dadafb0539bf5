/* The language of the decoder's tables. A row, or form, describes one shape of instruction: the
   bits that select it, its operands in printed order, and how it behaves. */
#pragma once

#include "sass/decode.h"

#include <stddef.h>

/* Holds if the field has the value. An empty test always holds. */
struct sass_test {
    struct sass_field field;
    uint8_t value;
};

/* A property that one bit turns on is given as that bit's number, or as one of these. */
enum {
    NEVER = 0,
    ALWAYS = 255,
};

/* A count that depends on an instruction's modifiers. 0 if they are illegal. */
typedef unsigned sass_measure(struct sass_word word);

/* An opcode in the tables is bits 0-11, with bit 91 as 0x1000. */
enum {
    OPCODE_HIGH_BIT = 91,
    OPCODE_COUNT = 0x2000,
    OPCODE_SOURCES_SHIFT = 9,
};

/* An arithmetic opcode's top four bits say what its second and third sources, B and C, are. One of
   the two lies in bits 32-63, and the other is the register in bits 64-71. */
enum sass_sources {
    SOURCES_REGISTERS = 1,
    SOURCES_IMMEDIATE_C = 2,
    SOURCES_CONSTANT_C = 3,
    SOURCES_IMMEDIATE_B = 4,
    SOURCES_CONSTANT_B = 5,
    SOURCES_ALL_UNIFORM = 9,
    SOURCES_ALL_UNIFORM_IMMEDIATE_C = 10,
    SOURCES_BINDLESS_C = 11, /* cx[URn][offset] */
    SOURCES_ALL_UNIFORM_IMMEDIATE_B = 12,
    SOURCES_BINDLESS_B = 13,
    SOURCES_UNIFORM_B = 14,
    SOURCES_UNIFORM_C = 15,
    SOURCES_COUNT = 16,
};

/* In a form of the uniform datapath, the first two stand for the last two. */
enum sass_file {
    FILE_GENERAL = 0,
    FILE_PREDICATE = 1,
    FILE_UNIFORM = 2,
    FILE_UNIFORM_PREDICATE = 3,
    FILE_COUNT = 4,
};

enum sass_slot {
    SLOT_END,
    SLOT_REGISTER,
    SLOT_SOURCE_B,
    SLOT_SOURCE_C,
    SLOT_SOURCE_LAST, /* bits 32-63, whether the opcode calls them B or C */
    SLOT_CONDITION,   /* the second predicate of a branch */
    SLOT_GATE,        /* a predicate without which nothing is written */
    SLOT_DESCRIPTOR,
    SLOT_SPLIT_REGISTER,  /* its number lies in two places */
    SLOT_NEXT_DESCRIPTOR, /* the register after the one in the field */
    SLOT_IMMEDIATE,
    SLOT_CONSTANT,
    SLOT_ADDRESS,
    SLOT_PREDICATES, /* PR, under the mask in B */
    SLOT_SPECIAL_REGISTER,
    SLOT_BARRIER,
    SLOT_TARGET,
    SLOT_WAIT_SCOREBOARD,
    SLOT_WAIT_COUNT,
    SLOT_REGISTER_COUNT,
    SLOT_COUNT,
};

/* The registers are given by their first bit, or 0 for none. */
struct sass_address_form {
    uint8_t base;
    uint8_t uniform;
    uint8_t base_is_pair;
    uint8_t uniform_is_pair;
    uint8_t uniform_is_descriptor; /* and so is not added */
    uint8_t descriptor_follows;    /* the descriptor is in the register after `uniform` */
    bool uniform_is_optional;      /* URZ counts as none */
    bool offset_is_unsigned;
    bool lone_offset_is_unsigned; /* when the base is RZ */
    uint8_t offset_shift;
    struct sass_field offset;
    struct sass_field offset_upper; /* the rest of an unsigned offset */
    struct sass_field scale;        /* 1, 4, 8 or 16 */
    struct sass_field bank;         /* constants only; empty if `uniform` points to the bank */
};

enum sass_access {
    ACCESS_NONE = 0,
    ACCESS_LOAD = 1,
    ACCESS_STORE = 2,
    ACCESS_ATOMIC = ACCESS_LOAD | ACCESS_STORE,
};

struct sass_operand_form {
    sass_measure *width_of;
    const struct sass_address_form *address;
    struct sass_test when;
    struct sass_field upper; /* the rest of a number that lies in two places */
    uint16_t only_on;        /* the generations that have this operand; 0 stands for all */
    uint8_t slot;
    uint8_t file;
    uint8_t at;    /* the first bit */
    uint8_t bits;  /* of an immediate */
    uint8_t width; /* in registers; 0 stands for 1 */
    uint8_t negate;
    uint8_t group;
    uint8_t space;
    uint8_t access;
    bool written;
    bool is_data;  /* as wide as the form's `size`, unless it has a `width_of` */
    bool optional; /* left out if it is RZ, URZ, PT, UPT or 0 */
    bool inverted; /* the field holds the complement of the number */
};

/* Which of an architecture's latencies applies. */
enum sass_pipe {
    PIPE_ALU,
    PIPE_UNIFORM,
    PIPE_TO_UNIFORM,
    PIPE_FP64,
    PIPE_SPECIAL_REGISTER,
    PIPE_MMA,
    PIPE_COUNT,
};

enum sass_offset_layout {
    LAYOUT_BRANCH,
    LAYOUT_BSSY,
    LAYOUT_LEPC,
    LAYOUT_COUNT,
};

/* One bit for each instruction set, oldest first. */
enum sass_generation {
    SM_75 = 1 << 0,
    SM_80 = 1 << 1,
    SM_86 = 1 << 2,
    SM_89 = 1 << 3,
    SM_90 = 1 << 4,
    SM_100 = 1 << 5,
    SM_103 = 1 << 6,
    SM_110 = 1 << 7,
    SM_120 = 1 << 8,
    EVERY_GENERATION = (1 << 9) - 1,
};

enum {
    FORM_MAX_OPCODES = 4,
    FORM_MAX_TESTS = 4,
};

struct sass_form {
    enum sass_op op;
    uint16_t opcodes[FORM_MAX_OPCODES];
    uint16_t sources; /* BIT(enum sass_sources); if any, `opcodes` has bits 0-8 only */
    uint16_t flags;
    uint16_t only_on;  /* the generations that have this row; 0 stands for all */
    uint16_t async_on; /* the generations on which it gains INSN_ASYNC */
    struct sass_test when[FORM_MAX_TESTS];
    bool uniform;       /* runs on the uniform datapath, where the guard is a uniform predicate */
    bool uniform_guard; /* only the guard is uniform */
    uint8_t pipe;
    uint8_t flow;
    uint8_t offset_kind;
    uint8_t offset_layout;
    uint8_t categories;
    sass_measure *size; /* bytes of data for each lane */
    struct sass_operand_form operands[SASS_MAX_OPERANDS + 1];
};

struct sass_table {
    const struct sass_form *forms;
    size_t count;
};

/* The offset is `high`, which is signed, then `low`, then `shift` zero bits. */
struct sass_offset_form {
    struct sass_field low;
    struct sass_field high;
    uint8_t shift;
};

struct sass_latency {
    uint8_t registers;
    uint8_t predicates;
};

struct sass_index;

struct sass_arch {
    unsigned sm;
    const char *nvdisasm_name;
    enum sass_generation generation;
    uint16_t absent_sources;       /* BIT(enum sass_sources) */
    uint8_t uniform_register_bits; /* the highest number is URZ */
    uint8_t uniform_register_count;
    uint8_t clock_register;
    struct sass_offset_form offsets[LAYOUT_COUNT];
    struct sass_latency latencies[PIPE_COUNT];
    /* Ends with NULL. Of the forms that the generation has, the first that fits wins. */
    const struct sass_table *const *tables;
    struct sass_index *index;
};

static inline bool sass_property(struct sass_word word, uint8_t bit)
{
    return bit != NEVER && (bit == ALWAYS || sass_bit(word, bit));
}

/* Like sass_get, but an empty field reads as 0. */
static inline uint64_t sass_get_optional(struct sass_word word, struct sass_field field)
{
    return field.width ? sass_get(word, field) : 0;
}
