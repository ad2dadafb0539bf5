/* A kernel's instructions as the race analysis sees them, and their operands in a record. */
#pragma once

#include "sass/atomic.h"
#include "sass/cfg.h"
#include "sass/modifiers.h"
#include "sass/ordering.h"
#include "trace/launch.h"

/* Instructions that leave no record, but bear on order. */
enum landmark {
    LANDMARK_INVALIDATION = 1 << 0, /* all that a device-wide acquire compiles to */
    LANDMARK_NOP = 1 << 1,          /* what is left of a block's acquire, or of a __syncwarp */
    LANDMARK_COLLECTIVE = 1 << 2,   /* the lanes run it together */
    LANDMARK_CALL = 1 << 3,         /* of code that may not be traced, such as malloc */
};

/* How an access's address comes from malloc; see heap.h. */
enum ownership {
    OWNS_NOTHING,
    OWNS_WITH_CLUSTER, /* through memory, from a thread of the same cluster */
    OWNS_DIRECTLY,
};

/* What the stores that a load has met had stored. */
enum source {
    SOURCE_OWN_BLOCK = 1 << 0, /* a pointer that malloc gave to the load's cluster */
    SOURCE_OTHER = 1 << 1,
};

struct operation {
    struct sass_insn insn;
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    enum sass_role role;
    enum sass_scope scope;
    uint8_t waits; /* the scoreboards that it, and what leads up to it unrecorded, waits on */
    bool is_atomic;
    bool is_volatile;
    bool adds_floats;
    bool is_multicast;
    bool fences_global;   /* a proxy fence for global memory */
    bool returns_success; /* a compare-and-swap that does not return what it saw */
    enum sass_atomic atomic;
    sass_reg compared;

    uint8_t landmarks; /* that may lie between it and the next record */
    bool polls;        /* a load of shared memory that can only be volatile */
    bool signals;      /* the first store to shared memory after a fence, which may set a flag */
    bool is_tested;    /* what it returns is compared with something */
    bool peeks;        /* a load that decides whether to try an atomic, or what to swap in */
    bool awaits;     /* a strong load that ends a loop, or is tested and then followed by a fence */
    bool is_update;  /* a store to a word that was loaded just before */
    bool skips_wait; /* a plain load whose value decides whether a waiting loop is entered */
    bool writes_back;  /* and it stores what was loaded, or else a constant */
    bool may_set_flag; /* like `signals`, but a plain store that a strong load may wait for */

    enum ownership owns;
    bool hands_on;   /* it stores a pointer from malloc */
    uint8_t sources; /* enum source; the replay finds these */
};

struct program {
    struct operation *operations; /* by opcode_id */
    size_t count;
    uint32_t roles;      /* BIT(enum sass_role) of all instructions */
    const char *library; /* the library whose kernel it is, or NULL */
    bool has_flags;      /* it has what it takes to order accesses through memory */
    bool judges_atomics; /* some have a block's scope, or add floating-point numbers */
    bool invalidates;
    bool allocates;     /* it may call malloc */
    bool fences_global; /* some operation does */
    uint8_t first_landmarks;
    uint32_t unknown_ordering; /* the first for which sass_ordering_is_unknown, or NO_INSTRUCTION */
    bool is_narrowed;          /* some instructions were left out of the trace */
};

/* False if memory runs out. Free `operations`. */
bool program_load(struct program *program, const struct trace_kernel *kernel);

static inline bool moves_matrices(const struct operation *operation)
{
    return operation->insn.op == OP_LDSM || operation->insn.op == OP_STSM;
}

/* Whether its record says what it leaves in memory. */
static inline bool operation_shows_data(const struct operation *operation)
{
    const struct sass_insn *insn = &operation->insn;
    return operation->role == ROLE_ACCESS && operation->memory->stores && !operation->is_atomic &&
           (insn->op != OP_STSM || sass_get(insn->word, STSM_SHAPE) < SHAPE_OF_BYTES);
}

static inline bool operation_is_poll(const struct operation *load)
{
    return load->awaits || (load->scope == SCOPE_DEVICE && !load->is_volatile);
}

static inline bool operation_is_peek(const struct operation *load)
{
    return load->peeks || load->scope != SCOPE_WEAK;
}

/* A store may set a flag at any time, but it loses what a counter or an update has added. */
static inline bool operation_only_sets(const struct operation *operation)
{
    bool counts = operation->atomic == ATOMIC_INCREMENT ||
                  (operation->atomic == ATOMIC_ADD && operation->memory->data != REG_RZ);
    return operation->scope != SCOPE_WEAK && !operation->is_update && !counts;
}

/* Whether no predicate can keep it from running, or a branch from being taken. */
static inline bool is_certain(const struct sass_insn *insn)
{
    return reg_is_constant(insn->guard.reg) && reg_is_constant(insn->condition.reg) &&
           !(insn->flags & INSN_CONDITIONAL) && !sass_never_runs(insn);
}

static inline uint64_t branch_target(const struct sass_insn *insn, size_t index)
{
    return index + 1 + (uint64_t)(insn->offset / SASS_WORD_BYTES);
}

/* The rest read a `race_trace` record. What it lacks reads as 0, or as `absent`. */
uint32_t operand_uniform(const struct record_registers *record, sass_reg first, unsigned offset);
uint64_t operand_uniform_pair(const struct record_registers *record, sass_reg first);
const uint32_t *operand_lanes(const struct record_registers *record, sass_reg first,
                              unsigned offset);

/* The low word of what the instruction returned, or NULL. */
const uint32_t *operand_result(const struct record_registers *record);

void operand_addresses(const struct record_registers *record, const struct sass_memory *memory,
                       uint64_t addresses[WARP_LANES]);
