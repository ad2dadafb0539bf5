/* The control-flow graph of one code section, its local callees included. */
#pragma once

#include "base/error.h"
#include "sass/decode.h"

#include <stddef.h>

/* A place that an indirect branch or call can reach, which the code alone does not tell. */
struct sass_indirect_edge {
    uint32_t from; /* instruction index, or SASS_ANY_CALL */
    uint32_t to;
};

#define SASS_ANY_CALL UINT32_MAX

struct sass_block {
    uint32_t first; /* instruction indices; the two junction blocks are empty */
    uint32_t end;
    uint32_t first_successor;
    uint32_t successor_count;
    bool reachable;
};

/* Calls are not told apart: every return leads through one junction to every return point, and
   every indirect call through another to every local function. */
struct sass_cfg {
    const struct sass_insn *insns;
    uint32_t insn_count;
    struct sass_block *blocks; /* in address order, then the junctions */
    uint32_t block_count;
    uint32_t *successors;
    uint32_t *block_of; /* by instruction */
};

/* Fails on control flow that cannot be followed. `insns` must outlive the graph. */
bool sass_cfg_build(struct sass_cfg *cfg, const struct sass_insn *insns, uint32_t insn_count,
                    const struct sass_indirect_edge *edges, size_t edge_count, struct error *err);
void sass_cfg_free(struct sass_cfg *cfg);

static inline bool sass_always_runs(const struct sass_insn *insn)
{
    return reg_is_constant(insn->guard.reg) && !insn->guard.negated;
}

static inline bool sass_never_runs(const struct sass_insn *insn)
{
    return reg_is_constant(insn->guard.reg) && insn->guard.negated;
}

/* The byte address, within the section, that the offset of instruction `index` leads to. */
static inline int64_t sass_offset_address(const struct sass_insn *insn, uint32_t index)
{
    return ((int64_t)index + 1) * SASS_WORD_BYTES + insn->offset;
}

static inline uint32_t sass_target(const struct sass_insn *insn, uint32_t index)
{
    return (uint32_t)(sass_offset_address(insn, index) / SASS_WORD_BYTES);
}
