/* What may still be in flight at a point in the code.
 *
 * The hardware checks no register dependences. A register that liveness calls dead may yet be
 * read by a store that has issued, or be overwritten by a load that has not returned. */
#pragma once

#include "sass/cfg.h"

enum {
    /* The top two of a function's registers hold each thread's program counter. */
    SASS_HIDDEN_REGISTERS = 2,
};

struct sass_hazards {
    /* Being read or written until a wait on that scoreboard. */
    struct regset scoreboarded[SASS_SCOREBOARDS];
    /* Being read or written with no scoreboard to wait on. Compilers leave it out where a later
       instruction of the same queue has one, or where the register is never used again. */
    struct regset untracked_reads;
    struct regset untracked_writes;
    struct regset wgmma;      /* operands of warpgroup MMAs that have not been waited for */
    uint8_t busy_scoreboards; /* those that may be above zero */
    uint8_t settle_cycles;    /* until every fixed-latency instruction has finished */
    uint16_t register_limit;  /* the warp owns the general registers below this */
    bool wgmma_uncommitted;   /* one may be in no group yet, so that no wait covers it */
    bool reached;
};

/* Moves the state from just before `insn` to just after it. */
void sass_hazards_step(struct sass_hazards *state, const struct sass_insn *insn);

/* The state at the start of each block. The caller frees the result, which is NULL if memory ran
   out. */
struct sass_hazards *sass_hazards_solve(const struct sass_cfg *cfg, uint16_t register_limit);

/* The registers in flight that no amount of waiting makes safe to overwrite. */
struct regset sass_hazards_untouchable(const struct sass_hazards *state);

/* The scoreboards to wait on before touching `reg`. */
unsigned sass_hazards_waits(const struct sass_hazards *state, sass_reg reg);

/* The scoreboards to wait on before reading the sources of `insn`, which comes next. The compiler
   may rely on a fixed latency for a predicate that also has a scoreboard. */
unsigned sass_hazards_waits_to_read(const struct sass_hazards *state, const struct sass_insn *insn);
