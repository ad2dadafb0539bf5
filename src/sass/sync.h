/* What an instruction does to a barrier or an mbarrier. The fields were read off what ptxas 13.0
   makes of each form of `bar` and `mbarrier`. */
#pragma once

#include "sass/decode.h"

enum sass_sync_kind {
    SYNC_NONE,
    SYNC_NAMED_BARRIER,
    SYNC_CLUSTER_BARRIER,
    SYNC_MBARRIER_INIT,
    SYNC_MBARRIER_UPDATE, /* arrivals, or a change in the bytes that it expects */
    SYNC_MBARRIER_TEST,
    SYNC_PLAIN_COPY, /* completes bytes on an mbarrier, and has no tensor map */
    SYNC_UNKNOWN,    /* acts on an mbarrier in a way that is not described here */
};

/* (reg >> shift & mask) + constant */
struct sass_amount {
    sass_reg reg;
    uint8_t shift;
    uint32_t mask;
    uint32_t constant;
};

struct sass_sync {
    enum sass_sync_kind kind;
    bool arrives; /* these two are for named and cluster barriers */
    bool waits;
    bool may_be_remote; /* the address's top byte is the rank of the CTA that it names */
    bool drops;         /* later phases expect fewer arrivals */
    struct sass_amount barrier;
    struct sass_amount threads; /* 0 for the whole CTA */
    struct sass_amount arrivals;
    struct sass_amount expected_bytes;
    struct sass_amount completed_bytes;
    struct sass_amount parity;
    struct sass_amount negated_count; /* see sass_mbarrier_count */
};

struct sass_sync sass_describe_sync(const struct sass_insn *insn);

/* The arrivals that each phase needs, from an init's `negated_count`. */
uint32_t sass_mbarrier_count(uint32_t negated_count);
