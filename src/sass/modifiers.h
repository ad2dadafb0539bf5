/* Modifiers that the tables leave out and that several readers need. They were read off nvdisasm's
   text, and lie in the same place on every generation that has the instruction, unless a function
   gives them. */
#pragma once

#include "sass/tables/form.h"

/* The forms of SYNCS that act on an mbarrier, by their SASS_OPCODE field. */
enum {
    OPCODE_MBARRIER_TEST = 0x5a7,
    OPCODE_MBARRIER_ARRIVE = 0x9a7,
    OPCODE_MBARRIER_UPDATE = 0x5b2, /* the uniform form, whose exchange initialises one */
};

#define ARRIVE_IS_REDUCTION SASS_FIELD(74, 1) /* and so may name another CTA's mbarrier */
#define ARRIVE_DROPS SASS_FIELD(75, 1)
#define ARRIVE_MODE SASS_FIELD(84, 3)

/* As nvdisasm's A1TR, A1T0, A0T1, A0TR, A0TX and ART0. */
enum arrive_mode {
    ONE_ARRIVAL_EXPECTING_BYTES,
    ONE_ARRIVAL,
    EXPECT_COPIES, /* one byte, which an ARRIVES completes */
    EXPECT_BYTES,
    COMPLETE_BYTES,
    SOME_ARRIVALS,
};

/* What an ARRIVES does to its mbarrier once the thread's cp.async copies are done. */
enum copy_arrival {
    COPY_ARRIVAL_IN_SOFTWARE, /* before Hopper, whose mbarriers have another layout */
    COPY_ARRIVAL_ARRIVES,
    COPY_ARRIVAL_COMPLETES_BYTE,
};

static inline enum copy_arrival sass_copy_arrival(const struct sass_insn *insn)
{
    if (insn->arch->generation < SM_90)
        return COPY_ARRIVAL_IN_SOFTWARE;
    uint8_t first = insn->arch->generation == SM_90 ? 70 : 76;
    return (enum copy_arrival)sass_get(insn->word, SASS_FIELD(first, 2));
}

/* UBLKCP and UBLKRED */
#define COPY_FILLS_WITH_ZEROS SASS_FIELD(82, 1) /* LDGSTS.ZFILL */
#define BULK_TO_SHARED SASS_FIELD(73, 1)
#define BULK_FROM_SHARED SASS_FIELD(74, 1)
#define BULK_IS_MULTICAST SASS_FIELD(75, 1)

enum {
    /* A bulk copy's last register has its size in these units, and the multicast mask on top. */
    BULK_UNIT = 16,
    BULK_MASK_SHIFT = 16,
};

#define STSM_SHAPE SASS_FIELD(78, 2)

enum stsm_shape {
    SHAPE_PLAIN, /* 8 by 8 elements of 16 bits */
    SHAPE_TRANSPOSED,
    SHAPE_OF_BYTES, /* Blackwell's 16 by 8 */
};

/* Named by the warpgroup MMA that ends a group. */
#define GROUP_SCOREBOARD SASS_FIELD(84, 3)
