/* The engines and opcodes of the VLIW machine. docs/reference/vliw.md describes what each does. */
#pragma once

#include <stdint.h>

enum {
    VLIW_LANES = 8,
    VLIW_MAX_OPERANDS = 4,
    VLIW_PORTS = 23, /* places for a slot in one bundle: the engines' limits, added up */
};

enum vliw_engine {
    VLIW_ALU,
    VLIW_VALU,
    VLIW_LOAD,
    VLIW_STORE,
    VLIW_FLOW,
    VLIW_DEBUG, /* costs no cycle, has no ports and no limit */
    VLIW_ENGINE_COUNT,
};

struct vliw_engine_info {
    const char *name;
    unsigned first_port;
    unsigned port_count;
};

extern const struct vliw_engine_info vliw_engines[VLIW_ENGINE_COUNT];

/* The alu applies these to words, and the valu to each lane. */
#define VLIW_OPERATORS(X)                                                                          \
    X(ADD, "+")                                                                                    \
    X(XOR, "^")                                                                                    \
    X(SHIFT_LEFT, "<<")                                                                            \
    X(SHIFT_RIGHT, ">>")                                                                           \
    X(MULTIPLY, "*")                                                                               \
    X(SUBTRACT, "-")                                                                               \
    X(AND, "&")                                                                                    \
    X(OR, "|")                                                                                     \
    X(LESS, "<")                                                                                   \
    X(EQUAL, "==")                                                                                 \
    X(REMAINDER, "%")                                                                              \
    X(DIVIDE, "//")                                                                                \
    X(DIVIDE_UP, "cdiv")

/* Operands: s is a scratch word, v a scratch vector, o a scratch word moved by the last operand,
   k an immediate, and ? a key or a list of keys of the value trace. */
#define VLIW_OTHER_OPCODES(X)                                                                      \
    X(VBROADCAST, "vbroadcast", VLIW_VALU, "vs")                                                   \
    X(MULTIPLY_ADD, "multiply_add", VLIW_VALU, "vvvv")                                             \
    X(CONST, "const", VLIW_LOAD, "sk")                                                             \
    X(LOAD, "load", VLIW_LOAD, "ss")                                                               \
    X(LOAD_OFFSET, "load_offset", VLIW_LOAD, "ook")                                                \
    X(VLOAD, "vload", VLIW_LOAD, "vs")                                                             \
    X(STORE, "store", VLIW_STORE, "ss")                                                            \
    X(VSTORE, "vstore", VLIW_STORE, "sv")                                                          \
    X(SELECT, "select", VLIW_FLOW, "ssss")                                                         \
    X(VSELECT, "vselect", VLIW_FLOW, "vvvv")                                                       \
    X(ADD_IMM, "add_imm", VLIW_FLOW, "ssk")                                                        \
    X(COREID, "coreid", VLIW_FLOW, "s")                                                            \
    X(TRACE_WRITE, "trace_write", VLIW_FLOW, "s")                                                  \
    X(JUMP, "jump", VLIW_FLOW, "k")                                                                \
    X(JUMP_INDIRECT, "jump_indirect", VLIW_FLOW, "s")                                              \
    X(COND_JUMP, "cond_jump", VLIW_FLOW, "sk")                                                     \
    X(COND_JUMP_REL, "cond_jump_rel", VLIW_FLOW, "sk")                                             \
    X(PAUSE, "pause", VLIW_FLOW, "")                                                               \
    X(HALT, "halt", VLIW_FLOW, "")                                                                 \
    X(COMPARE, "compare", VLIW_DEBUG, "s?")                                                        \
    X(VCOMPARE, "vcompare", VLIW_DEBUG, "v?")

#define VLIW_SCALAR_ENUMERATOR(id, name) VLIW_OP_##id,
#define VLIW_VECTOR_ENUMERATOR(id, name) VLIW_OP_VECTOR_##id,
#define VLIW_OTHER_ENUMERATOR(id, name, engine, operands) VLIW_OP_##id,

/* clang-format off */
enum vliw_opcode {
    VLIW_OPERATORS(VLIW_SCALAR_ENUMERATOR)
    VLIW_OPERATORS(VLIW_VECTOR_ENUMERATOR)
    VLIW_OTHER_OPCODES(VLIW_OTHER_ENUMERATOR)
    VLIW_OP_MALFORMED, /* stands for a slot that faults if it is ever reached */
};
/* clang-format on */

struct vliw_opcode_info {
    const char *name;
    enum vliw_engine engine;
    const char *operands;
    unsigned operand_count;
};

extern const struct vliw_opcode_info vliw_opcodes[VLIW_OP_MALFORMED];

/* Each fault is named after the exception that Python code sees. */
#define VLIW_FAULTS(X)                                                                             \
    X(VLIW_ZERO_DIVISION, ZeroDivisionError)                                                       \
    X(VLIW_OUT_OF_RANGE, IndexError)                                                               \
    X(VLIW_ASSERTION, AssertionError)                                                              \
    X(VLIW_UNKNOWN_OPCODE, NotImplementedError)                                                    \
    X(VLIW_WRONG_TYPE, TypeError)                                                                  \
    X(VLIW_UNKNOWN_KEY, KeyError)                                                                  \
    X(VLIW_NO_MEMORY, MemoryError)

#define VLIW_FAULT_ENUMERATOR(id, exception) id,

enum vliw_fault_kind {
    VLIW_FAULTS(VLIW_FAULT_ENUMERATOR)
};

extern const char *const vliw_fault_names[];

/* VLIW_ENGINE_COUNT if there is none of that name. */
enum vliw_engine vliw_find_engine(const char *name);

/* VLIW_OP_MALFORMED if the engine has none of that name. */
enum vliw_opcode vliw_find_opcode(enum vliw_engine engine, const char *name);
