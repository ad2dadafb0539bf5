/* The contract between counting probes and the host.
 *
 * A twin adds to 64-bit counters in device memory. There are several copies of them all, shared out
 * by SM, so that warps do not queue for one address. */
#pragma once

#include <stdint.h>

enum {
    COUNTER_COPIES = 128, /* at most */
    COUNTER_OF_ENDED_THREADS = 0,
    FIRST_STRETCH_COUNTER,
};

/* Consecutive instructions that a warp runs with the same lanes. */
struct stretch_counters {
    uint32_t first; /* opcode ids */
    uint32_t end;
    uint32_t block; /* the opcode id that its basic block starts at */
    uint32_t warps; /* the counter of its passes */
    /* The same counter of a stretch that as many threads run. The counter after that one has the
       lanes that were missing from those passes. */
    uint32_t threads;
};

/* A region of the twin's parameter. */
struct counter_parameter {
    uint64_t counters; /* all copies share the high 32 bits of their addresses */
    uint32_t copy_bytes;
    uint32_t copy_mask; /* takes an SM's number to its copy's */
    uint32_t unused[6];
};
