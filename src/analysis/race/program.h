/* A kernel's instructions as the race analysis sees them, and their operands in a record. */
#pragma once

#include "sass/ordering.h"
#include "trace/launch.h"

struct operation {
    struct sass_insn insn;
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    enum sass_role role;
    enum sass_scope scope;
    uint8_t waits; /* the scoreboards that it, and what leads up to it unrecorded, waits on */
    bool is_atomic;
    bool is_swap; /* compare-and-swap */
    bool polls;   /* a load of shared memory that can only be volatile */
};

struct program {
    struct operation *operations; /* by opcode_id */
    size_t count;
    uint32_t roles; /* BIT(enum sass_role) of all instructions */
    bool has_flags; /* it has what it takes to order accesses through memory */
    bool polls_shared;
    uint32_t unknown_ordering; /* the first for which sass_ordering_is_unknown, or NO_INSTRUCTION */
    bool is_narrowed;          /* some instructions were left out of the trace */
};

/* False if memory runs out. Free `operations`. */
bool program_load(struct program *program, const struct trace_kernel *kernel);

/* The rest read a `race_trace` record. What it lacks reads as 0, or as `absent`. */
uint32_t operand_uniform(const struct record_registers *record, sass_reg first, unsigned offset);
uint64_t operand_uniform_pair(const struct record_registers *record, sass_reg first);
const uint32_t *operand_lanes(const struct record_registers *record, sass_reg first,
                              unsigned offset);

/* The low word of what the instruction returned, or NULL. */
const uint32_t *operand_result(const struct record_registers *record);

void operand_addresses(const struct record_registers *record, const struct sass_memory *memory,
                       uint64_t addresses[WARP_LANES]);
