/* Reads what an instruction was given out of its `operand_trace` or `tma_trace` record. */
#pragma once

#include "sass/sync.h"
#include "trace/record.h"

/* 0 for a register that is absent. Of two with one number this is the later, which is a source. */
uint32_t operand_value(const struct record_registers *registers, sass_reg reg, unsigned lane);

uint32_t operand_amount(const struct record_registers *registers, struct sass_amount amount,
                        unsigned lane);

/* The shared address that the instruction names, with a CTA's rank on top. */
uint32_t operand_address(const struct record *record, const struct sass_insn *insn, unsigned lane);

static inline uint32_t shared_offset(uint32_t address)
{
    return address & (BIT(CLUSTER_RANK_SHIFT) - 1);
}

/* Bytes that arrive in shared memory, and are counted on an mbarrier. */
struct delivery {
    uint32_t address;
    uint32_t barrier;
    uint32_t bytes;     /* 0 if not known */
    uint32_t multicast; /* the ranks that each get them, or 0 for the one that the barrier names */
};

/* Returns how many deliveries the record starts: one for a TMA load or a bulk copy, and one for
   each lane of a st.async. */
unsigned operand_deliveries(const struct record *record, const struct sass_insn *insn,
                            struct delivery deliveries[WARP_LANES]);
