/* The verifier's state as it steps through one probe or routine, and the three kinds of check. */
#pragma once

#include "base/array.h"
#include "base/modes.h"
#include "rewrite/probe_channel.h"
#include "rewrite/relocated.h"

#define broken(err, index, rule) fail(err, "0x%x: %s", (index)*SASS_WORD_BYTES, rule)

/* What each routine overwrites. */
struct routines {
    ARRAY(struct routine) summaries;
    struct decode_cache *decoded; /* for all inserted code */
};

enum {
    PAIR_BYTES = 8,
    STACK_SLOTS = SCRATCH_STACK_BYTES / PAIR_BYTES,
    MAX_TARGETS = 16,
    MAX_TIMED = 32,
};

struct routine {
    uint32_t first;
    sass_reg link; /* where it expects its return address */
    struct regset written;
};

/* A register that a fixed-latency instruction of the probe has yet to finish with. */
struct timed {
    sass_reg reg;
    bool is_write;
    uint32_t until;
};

/* The next step in keeping the RPC pair on the stack across a probe's branches. */
enum rpc_stage {
    RPC_READ_LOW,
    RPC_READ_HIGH,
    RPC_SPILL,
    RPC_RELOAD, /* only now may the probe branch */
    RPC_WRITE_LOW,
    RPC_WRITE_HIGH,
    RPC_STAGES,
};

struct walk {
    const struct function *function;
    const struct relocated *code;
    const struct routines *routines;
    uint32_t first;
    uint32_t end;
    uint32_t at;
    const struct regset *live;
    struct sass_hazards program; /* what the program has in flight */
    struct regset untouchable;
    struct regset named_nearby; /* by the instructions beside the probe, so the warp owns them */
    bool before_pointer_call;
    const struct sass_insn *misplaced; /* a moved LEPC whose result is yet to be corrected */
    int32_t correction;

    /* Timing. */
    uint32_t cycle;
    struct timed timed[MAX_TIMED];
    unsigned timed_count;
    struct regset being_read[SASS_SCOREBOARDS];
    struct regset being_written[SASS_SCOREBOARDS];
    unsigned own_scoreboards;
    uint32_t scoreboard_set_at;

    /* Borrowing. */
    struct regset written;  /* all that the probe has overwritten */
    struct regset borrowed; /* the live ones among those, until they are restored */
    struct regset saved;
    sass_reg slots[STACK_SLOTS]; /* the pair in each, or RZ */
    sass_reg saved_predicate;
    sass_reg predicate_holder;
    bool holds_rpc;
    enum rpc_stage rpc_stage;
    sass_reg rpc_carrier;
    uint32_t last_transfer; /* the latest save or restore */

    /* Flow. */
    uint32_t reach;          /* the farthest that a forward branch leads */
    uint32_t detour_first;   /* these two are set by a branch to a detour */
    uint32_t detour_end;     /* the branch back */
    uint32_t return_address; /* in a probe: the latest number that was moved to a register */
    sass_reg link; /* in a routine: the latest of its caller's registers that was copied */
    sass_reg address_holder; /* where either one is now, or RZ */
    sass_reg cleared;        /* the latest copy of RZ, while it lasts */
    sass_reg voted;          /* a predicate that has just been made alike in all lanes, or PT */
    uint32_t targets[MAX_TARGETS]; /* where branches may land: nothing is in flight there */
    unsigned target_count;
};

/* Whether the register belongs to the probes throughout the kernel. */
static inline bool walk_owns(const struct walk *walk, sass_reg reg)
{
    const struct relocated *code = walk->code;
    return (reg >= code->state && reg < code->state + STATE_REGISTERS) ||
           regset_has(&code->own_uniforms, reg);
}

/* But for their schedule. */
static inline bool are_alike(struct sass_word a, struct sass_word b)
{
    return a.low == b.low && (uint32_t)a.high == (uint32_t)b.high;
}

static inline bool walk_is_quiet(const struct walk *walk)
{
    return walk->timed_count == 0 && walk->own_scoreboards == 0;
}

bool timing_apply_waits(struct walk *walk, const struct sass_insn *insn, struct error *err);
bool timing_check(const struct walk *walk, const struct sass_insn *insn, struct error *err);
bool timing_issue(struct walk *walk, const struct sass_insn *insn, struct error *err);

bool borrowing_check_reads(const struct walk *walk, const struct sass_insn *insn,
                           struct error *err);
bool borrowing_overwrite(struct walk *walk, const struct regset *regs, struct error *err);
bool borrowing_check_stack_access(struct walk *walk, const struct sass_insn *insn,
                                  struct error *err);
bool borrowing_check_predicate_save(struct walk *walk, const struct sass_insn *insn,
                                    struct error *err);
bool borrowing_check_predicate_restore(struct walk *walk, const struct sass_insn *insn,
                                       struct error *err);
bool borrowing_concerns_rpc(const struct walk *walk, const struct sass_insn *insn);
bool borrowing_check_rpc(struct walk *walk, const struct sass_insn *insn, struct error *err);

bool flow_check_branch(struct walk *walk, const struct sass_insn *insn, struct error *err);
bool flow_check_dispatch(const struct walk *walk, const struct sass_insn *insn, struct error *err);
bool flow_check_move(struct walk *walk, const struct sass_insn *insn, struct error *err);
bool flow_check_correction(struct walk *walk, const struct sass_insn *insn, struct error *err);
