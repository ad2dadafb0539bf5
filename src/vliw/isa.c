#include "vliw/isa.h"

#include <stdbool.h>
#include <string.h>

const struct vliw_engine_info vliw_engines[] = {
    [VLIW_ALU] = {"alu", 0, 12},   [VLIW_VALU] = {"valu", 12, 6},
    [VLIW_LOAD] = {"load", 18, 2}, [VLIW_STORE] = {"store", 20, 2},
    [VLIW_FLOW] = {"flow", 22, 1}, [VLIW_DEBUG] = {"debug", VLIW_PORTS, 0},
};

#define OPCODE_ROW(id, name, engine, operands)                                                     \
    [VLIW_OP_##id] = {name, engine, operands, sizeof(operands) - 1},
#define OPERATOR_ROWS(id, name)                                                                    \
    OPCODE_ROW(id, name, VLIW_ALU, "sss") OPCODE_ROW(VECTOR_##id, name, VLIW_VALU, "vvv")

const struct vliw_opcode_info vliw_opcodes[] = {VLIW_OPERATORS(OPERATOR_ROWS)
                                                    VLIW_OTHER_OPCODES(OPCODE_ROW)};

#define FAULT_NAME(id, exception) [id] = #exception,

const char *const vliw_fault_names[] = {VLIW_FAULTS(FAULT_NAME)};

/* Large programs look up millions of names, and the first letter rules most candidates out. */
static bool same_name(const char *a, const char *b)
{
    return a[0] == b[0] && strcmp(a, b) == 0;
}

enum vliw_engine vliw_find_engine(const char *name)
{
    enum vliw_engine engine = 0;
    while (engine < VLIW_ENGINE_COUNT && !same_name(vliw_engines[engine].name, name))
        engine++;
    return engine;
}

enum vliw_opcode vliw_find_opcode(enum vliw_engine engine, const char *name)
{
    for (enum vliw_opcode opcode = 0; opcode < VLIW_OP_MALFORMED; opcode++) {
        if (vliw_opcodes[opcode].engine == engine && same_name(vliw_opcodes[opcode].name, name))
            return opcode;
    }
    return VLIW_OP_MALFORMED;
}
