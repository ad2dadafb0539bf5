/* What a probe must know of a GPU generation, beyond the decoder's tables. */
#pragma once

#include "sass/decode.h"

/* Where the driver puts a launch's facts in constant bank 0. */
struct bank0_layout {
    uint16_t block_size; /* x, y and z */
    uint16_t grid_size;
    uint16_t stack_pointer;
    uint16_t constant_window; /* the generic address of bank 3 */
    uint16_t cluster_size;    /* in CTAs */
    /* If a launch can have a second cluster shape: how far below the first one's fields its own
       lie. */
    uint16_t cluster_shape_step;
};

/* The high halves of the probes' global accesses, with their sizes and operands cleared. */
struct access_modifiers {
    uint32_t load;      /* LDG.E.STRONG.SYS */
    uint32_t store;     /* STG.E.STRONG.SYS */
    uint32_t atomic;    /* ATOMG.E.ADD.STRONG.GPU */
    uint32_t reduction; /* RED.E.ADD.STRONG.GPU */
};

struct sass_dialect {
    unsigned sm;
    bool has_been_run; /* on real hardware. The others have only been checked statically */
    bool has_clusters;
    bool has_elect;
    bool has_constant_operands; /* else only LDC and LDCU read a bank */
    uint8_t warps_per_quarter;  /* of an SM */
    uint8_t urz_number;
    uint16_t to_uniform_opcode;
    const struct bank0_layout *bank0;
    const struct access_modifiers *accesses;
};

/* NULL if there are no probes for the architecture. */
const struct sass_dialect *sass_dialect_of(const struct sass_arch *arch);

/* NULL if kernels for this architecture cannot be traced. */
const struct sass_dialect *sass_dialect_find(unsigned sm);
