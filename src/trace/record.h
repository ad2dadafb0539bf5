/* One execution of one instruction by one warp, or by one divergent part of it. */
#pragma once

#include "base/modes.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    WARP_LANES = 32,
    RECORD_MAX_REGISTERS = 16,
    RECORD_MAX_VALUE_WORDS = 4,
    TMA_DESCRIPTOR_WORDS = 16,
    TMA_MAX_RANK = 5,
    /* A gather or scatter on a matrix names a column and four rows. */
    TMA_GATHER_COORDINATES = 5,
    /* A shared address carries the rank of the CTA that owns it in its top byte. */
    CLUSTER_RANK_SHIFT = 24,
    /* So many generic addresses stand for a CTA's shared memory, and for a thread's local. */
    MEMORY_WINDOW_BYTES = 1 << CLUSTER_RANK_SHIFT,
};

#define FOR_EACH_LANE(lane, mask)                                                                  \
    for (uint32_t rest_ = (mask), lane; rest_ && ((lane) = (uint32_t)__builtin_ctz(rest_), true);  \
         rest_ &= rest_ - 1)

#define RECORD_NO_RANK UINT32_MAX

/* Inactive lanes hold 0 in every array of lanes. */
struct record_registers {
    uint8_t count;
    uint8_t uniform_count;
    uint8_t numbers[RECORD_MAX_REGISTERS];
    uint8_t uniform_numbers[RECORD_MAX_REGISTERS];
    uint32_t uniform_values[RECORD_MAX_REGISTERS];
    uint32_t values[RECORD_MAX_REGISTERS][WARP_LANES];
};

static inline uint32_t record_uniform(const struct record_registers *registers, unsigned number,
                                      uint32_t absent)
{
    for (unsigned i = 0; i < registers->uniform_count; i++) {
        if (registers->uniform_numbers[i] == number)
            return registers->uniform_values[i];
    }
    return absent;
}

/* A `race_trace` record has the lanes that reach the instruction, whatever its guard, and the
   registers that it reads. The result of an atomic or a volatile load is numbered as RZ, as is the
   word that the store of a flag overwrites. These numbers stand among the uniform registers for
   further facts; an absent mask means every lane. */
enum race_fact {
    RACE_GUARD = 128,
    RACE_GATE,        /* see sass_gate */
    RACE_SUCCEEDED,   /* the lanes for which the mbarrier test just before came out true */
    RACE_SHARED_HIGH, /* where generic addresses mean shared and local memory */
    RACE_LOCAL_HIGH,
    RACE_LOCAL_LOW,
    RACE_SHARED_LOW, /* only without clusters, whose window is a whole 4 GiB */
    RACE_IM2COL_OFFSETS,
};

enum {
    RACE_LONGEST_PEEK = 128, /* a plain load so close ahead of a strong one has its result too */
};

/* A `nan_store_trace` record has those of the stored registers that may hold computed numbers.
   These numbers stand among its uniform registers for what the code shows of them. */
enum store_value {
    STORE_FACTS = 128,
    STORE_MMA,    /* the opcode_id of the last MMA that they may depend on, plus one; or 0 */
    STORE_PLACES, /* one for each register: see sass/float_format.h */
};

/* The same for MODE_BOUNDS. The record of a trap or a call has none, and a launch's opening
   no gate. */
enum {
    BOUNDS_FIRST_WORD = 128, /* of a `struct bounds` */
    BOUNDS_WORDS = 4,
    BOUNDS_GATE = BOUNDS_FIRST_WORD + BOUNDS_WORDS, /* the lanes that do not just fill with zeros */
};

enum stored_fact {
    STORED_MAY_BE_INTEGER = 1 << 0, /* or loaded data, of any type */
    STORED_MAY_BE_CHOSEN = 1 << 1,  /* an infinity from the code, as in a mask */
    STORED_WAS_SHARED = 1 << 2,     /* so another warp may have computed them */
};

enum cluster_attribution {
    CLUSTER_NOT_STATED, /* older traces */
    CLUSTER_SUPPORTED,
    CLUSTER_UNSUPPORTED_ARCH,
    CLUSTER_UNAVAILABLE,
};

struct record_memory {
    uint64_t addresses[WARP_LANES];
    bool after;    /* taken after the instruction ran */
    uint8_t space; /* as printed: `static_memory_space` or `mem_space` */

    /* mem_addr_trace */
    enum cluster_attribution attribution;
    uint32_t cluster_shared_mask;
    uint32_t issuer_rank;
    uint32_t target_ranks[WARP_LANES];

    /* mem_value_trace */
    bool is_load;
    uint8_t access_size;
    uint32_t values[WARP_LANES][RECORD_MAX_VALUE_WORDS];
};

/* What the instruction was given; `tma_transfer_info` is derived from it. */
struct record_tma {
    uint64_t descriptor_address;
    uint64_t descriptor[TMA_DESCRIPTOR_WORDS];
    bool is_load;
    bool is_im2col;
    bool is_multicast;
    uint8_t rank; /* how many coordinates there are */
    uint16_t multicast_mask;
    uint32_t shared_address;
    uint32_t barrier_address; /* loads only */
    int32_t coordinates[TMA_MAX_RANK];
};

struct record_time {
    uint64_t nanoseconds; /* the GPU's global timer, which all SMs share */
    uint32_t cycles;      /* the low half of the SM's own clock */
    uint32_t sm;
    uint32_t guard_mask;   /* the active lanes that go on to run the instruction */
    uint32_t probe_cycles; /* from `cycles` until the program went on; 0 if not measured */
};

struct record {
    enum mode type;
    uint32_t warp; /* counted over the whole grid */
    uint32_t cta[3];
    uint32_t opcode_id;
    uint32_t pc;
    uint32_t active_mask;
    uint64_t context;
    uint64_t launch_id;
    uint64_t trace_index;
    uint64_t timestamp; /* host nanoseconds since the epoch, on receipt */
    union {
        struct record_registers registers; /* REGISTER_MODES */
        struct record_memory memory;       /* MODE_MEM_ADDR, MODE_MEM_VALUE */
        struct record_tma tma;             /* MODE_TMA */
        struct record_time time;           /* MODE_TIME */
    };
};
