/* One code section, decoded and analysed. */
#pragma once

#include "cubin/cubin.h"
#include "sass/dialect.h"
#include "sass/hazards.h"

struct function {
    const struct cubin_function *source;
    const struct sass_arch *arch;
    const struct sass_dialect *dialect;
    struct sass_insn *insns;
    uint32_t count;
    uint32_t first_opcode_id;
    struct regset named;         /* by any instruction */
    uint8_t counted_scoreboards; /* a DEPBAR counts on these: waiting would empty a pipeline */
    bool changes_register_count;
    bool reads_constants;
    bool has_wgmma;
    bool cancels_blocks;         /* by cluster launch control */
    bool uses_rpc;               /* see INSN_RPC_SAVE */
    bool calls_outside;          /* the section */
    bool calls_through_pointers; /* to absolute addresses */

    /* Spills lie below this. It is R1 if that is the stack pointer throughout; else a uniform
       register that the prologue loads, or RZ if there can be no spills. */
    sass_reg spill_base;
    bool *delayed; /* for each instruction, whether a delay must precede it; may be NULL */

    struct sass_cfg cfg;
    struct regset *live; /* before each instruction */
    bool *holds_rpc; /* likewise: whether the RPC pair may hold a value; NULL if it never does */
    struct regset *claimed;       /* likewise: see sass_wgmma_claims; NULL without warpgroup MMAs */
    struct sass_hazards *hazards; /* at the start of each block */
};

bool function_decode(struct function *function, const struct sass_arch *arch,
                     const struct cubin_function *source, struct error *err);

/* Gives a scoreboard to each asynchronous instruction that lacks one, so that a probe can wait for
   its registers and then borrow them. The program's own waits only grow stricter. */
void function_add_scoreboards(struct function *function);

/* Code in other sections may use the first `program_registers`; the twin has `twin_registers`. */
bool function_analyse(struct function *function, uint32_t program_registers,
                      uint32_t twin_registers, struct error *err);

/* The active lanes can change wherever a warp may wait, unless it must be whole to get there. */
static inline bool may_change_lanes(const struct sass_insn *insn)
{
    return insn->flags & INSN_YIELDS && insn->op != OP_WARPGROUP;
}

static inline bool is_pointer_call(const struct sass_insn *insn)
{
    return insn->flow == FLOW_CALL_ABSOLUTE && regset_next(&insn->uses, REG_R0) < REG_P0;
}

static inline bool function_holds_rpc(const struct function *function, uint32_t index)
{
    return function->holds_rpc && function->holds_rpc[index];
}

/* What a probe before instruction `index` may neither overwrite, save nor restore. */
struct regset function_untouchable(const struct function *function, uint32_t index,
                                   const struct sass_hazards *hazards);

/* Whether a warpgroup MMA may own registers where control enters or leaves the section. The probes
   of another section would not know of it. */
bool function_shares_wgmma(const struct function *function);

/* The last instruction of the collective region that starts at `index`; else `index` itself.
   Nothing may be inserted in such a region, so it counts as one instruction. */
uint32_t function_group_end(const struct function *function, uint32_t index);

void function_free(struct function *function);
