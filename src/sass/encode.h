/* The instructions that probes are made of, unscheduled and unguarded. Those that differ between
   generations take a dialect. */
#pragma once

#include "sass/decode.h"
#include "sass/dialect.h"
#include "sass/float_format.h"

#define SASS_IMMEDIATE SASS_FIELD(32, 32)
#define SASS_RPC_HALF SASS_FIELD(31, 1)

enum special_register {
    SPECIAL_LANE = 0x00,
    SPECIAL_PLACE = 0x03,    /* the warp's place in its SM is in the second byte */
    SPECIAL_THREAD_X = 0x21, /* y and z follow */
    SPECIAL_CTA_X = 0x25,
    SPECIAL_LOCAL_WINDOW_HIGH = 0x2e,
    SPECIAL_SHARED_WINDOW = 0x2f,
    SPECIAL_SHARED_WINDOW_LOW = 0x30,
    SPECIAL_LOCAL_WINDOW_LOW = 0x34,
    SPECIAL_LOWER_LANES = 0x39,
    SPECIAL_SM = 0x43,
    SPECIAL_CLOCK = 0x50,
    SPECIAL_TIMER_LOW = 0x52,
    SPECIAL_TIMER_HIGH = 0x53,
    SPECIAL_CLUSTER_RANK = 0x88,
    SPECIAL_CLUSTER_SHAPE = 0x8a,
};

/* The second source of an arithmetic instruction. */
struct source {
    enum {
        SOURCE_IS_REGISTER, /* general or uniform */
        SOURCE_IS_NUMBER,
        SOURCE_IS_IN_BANK0,
    } kind;
    uint32_t value;
};

static inline struct source from_reg(sass_reg reg)
{
    return (struct source){SOURCE_IS_REGISTER, reg};
}

static inline struct source from_number(uint32_t value)
{
    return (struct source){SOURCE_IS_NUMBER, value};
}

static inline struct source from_bank0(uint32_t offset)
{
    return (struct source){SOURCE_IS_IN_BANK0, offset};
}

static inline struct sass_predicate when(sass_reg predicate)
{
    return (struct sass_predicate){predicate, false};
}

static inline struct sass_predicate unless(sass_reg predicate)
{
    return (struct sass_predicate){predicate, true};
}

/* Truth tables of LOP3's three sources, to be combined with C's operators. */
enum {
    LUT_A = 0xf0,
    LUT_B = 0xcc,
    LUT_C = 0xaa,
};

enum comparison {
    COMPARE_LT = 1,
    COMPARE_EQ = 2,
    COMPARE_GT = 4,
    COMPARE_GE = 6,
};

/* A global address: a general pair, or a uniform pair plus an unsigned general register. */
struct address {
    sass_reg general;
    sass_reg uniform;
    int32_t offset;
};

static inline struct address at_pair(sass_reg pair, int32_t offset)
{
    return (struct address){pair, REG_URZ, offset};
}

static inline struct address at_uniform(sass_reg pair, sass_reg index, int32_t offset)
{
    return (struct address){index, pair, offset};
}

/* The values are the instructions' size codes. */
enum access_size {
    ACCESS_32 = 4,
    ACCESS_64 = 5,
    ACCESS_128 = 6,
};

struct sass_word encode_guarded(struct sass_word word, struct sass_predicate guard);

/* One of the program's arithmetic instructions, unscheduled and with another destination. */
struct sass_word encode_redirected(struct sass_word word, sass_reg to);

struct sass_word encode_nop(void);
struct sass_word encode_mov(sass_reg to, struct source from);
struct sass_word encode_add(sass_reg to, sass_reg a, struct source b);
struct sass_word encode_sum(sass_reg to, sass_reg a, sass_reg b, sass_reg c);
struct sass_word encode_multiply_add(sass_reg to, sass_reg a, struct source b, sass_reg c);
struct sass_word encode_shift_right(sass_reg to, sass_reg a, unsigned bits);
struct sass_word encode_shift_right_by(sass_reg to, sass_reg a, sass_reg bits);

/* to = a * 0 + c, in floats or in pairs of halves. Denormals are kept. */
struct sass_word encode_add_times_zero(enum float_type type, sass_reg to, sass_reg a, sass_reg c);

/* to = max(|a|, b) in floats, where a NaN is passed over. */
struct sass_word encode_larger_magnitude(sass_reg to, sass_reg a, struct source b);

/* to = (|a| > b in floats, or either is a NaN) || or_else. */
struct sass_word encode_exceeds(sass_reg to, sass_reg a, struct source b,
                                struct sass_predicate or_else);

/* The high half of the unsigned product. */
struct sass_word encode_multiply_high(sass_reg to, sass_reg a, uint32_t number);

/* pair = a * number + the pair `c` */
struct sass_word encode_multiply_add_wide(sass_reg pair, sass_reg a, uint32_t number, sass_reg c,
                                          bool is_signed);

/* Adds the signed number in `addend` to a pair. */
struct sass_word encode_add_to_pair(sass_reg pair, sass_reg addend);

/* LOP3. `nonzero` is the predicate that says whether the result is, or PT. */
struct sass_word encode_logic(sass_reg nonzero, sass_reg to, sass_reg a, struct source b,
                              sass_reg c, unsigned table);

static inline struct sass_word encode_and(sass_reg to, sass_reg a, uint32_t mask)
{
    return encode_logic(REG_PT, to, a, from_number(mask), REG_RZ, LUT_A & LUT_B);
}

/* to = (a compared with b, unsigned) || or_else */
struct sass_word encode_compare(sass_reg to, enum comparison how, sass_reg a, struct source b,
                                struct sass_predicate or_else);

/* Makes `to`, which has compared two low halves, (a:low compared with b:low, unsigned) && and_also.
 */
struct sass_word encode_compare_high(sass_reg to, enum comparison how, sass_reg a, sass_reg b,
                                     struct sass_predicate and_also);

/* `mask` gets the active lanes in which `of` holds, and `any` whether there are some. */
struct sass_word encode_vote(sass_reg mask, sass_reg any, struct sass_predicate of);
struct sass_word encode_elect(const struct sass_dialect *dialect, sass_reg predicate);
struct sass_word encode_copy_uniform_predicate(sass_reg to, struct sass_predicate from);
struct sass_word encode_save_predicate(sass_reg to, sass_reg predicate);

/* Restores by a comparison. R2P can undo a pending write to a predicate outside its mask. */
struct sass_word encode_restore_predicate(sass_reg predicate, sass_reg from);

/* These move half 0 or 1 of the RPC pair; see INSN_RPC_SAVE. */
struct sass_word encode_rpc_restore(sass_reg to, unsigned half);
struct sass_word encode_rpc_save(unsigned half, sass_reg from);

struct sass_word encode_to_uniform(const struct sass_dialect *dialect, sass_reg to, sass_reg from);
struct sass_word encode_uniform_add(const struct sass_dialect *dialect, sass_reg to, sass_reg a,
                                    uint32_t number);
/* Adds the 32 bits of `addend` to a 64-bit uniform pair. */
struct sass_word encode_uniform_add_to_pair(const struct sass_dialect *dialect, sass_reg to,
                                            sass_reg pair, sass_reg addend);
struct sass_word encode_uniform_vote(sass_reg mask, struct sass_predicate of);
struct sass_word encode_uniform_count_bits(sass_reg to, sass_reg from, bool counts_zeros);
struct sass_word encode_read_special(sass_reg to, unsigned special);

/* Reads a special register with a fixed latency. Only the clocks and the cluster's shape allow
   that. */
struct sass_word encode_read_special_at_once(sass_reg to, unsigned special);
struct sass_word encode_read_clock(sass_reg to);
struct sass_word encode_read_timer(sass_reg pair);
struct sass_word encode_load_bank0(sass_reg to, enum access_size size, uint32_t offset);
struct sass_word encode_load_bank0_indexed(sass_reg to, sass_reg index, uint32_t offset);
struct sass_word encode_load_uniform(const struct sass_dialect *dialect, sass_reg to,
                                     enum access_size size, uint32_t offset);

/* In local memory. `base` is a general or a uniform register. */
struct sass_word encode_spill(sass_reg pair, sass_reg base, int32_t offset);
struct sass_word encode_reload(sass_reg pair, sass_reg base, int32_t offset);

/* These are strong at system scope, so that no cache stands between the GPU and the host. */
struct sass_word encode_load(const struct sass_dialect *dialect, sass_reg to, enum access_size size,
                             struct address from);
struct sass_word encode_store(const struct sass_dialect *dialect, struct address to,
                              enum access_size size, sass_reg from);

struct sass_word encode_atomic_add(const struct sass_dialect *dialect, sass_reg old, sass_reg pair,
                                   int32_t offset, sass_reg amount);

/* Adds one, or stores 0 where it finds `limit` or more. */
struct sass_word encode_atomic_increment(const struct sass_dialect *dialect, sass_reg old,
                                         sass_reg pair, int32_t offset, sass_reg limit);

/* An atomic addition of 64 bits that returns nothing. */
struct sass_word encode_add_to_memory(const struct sass_dialect *dialect, struct address to,
                                      sass_reg pair);

/* A release fence at system scope, scheduled as ptxas does it. Returns its length. */
unsigned encode_fence(const struct sass_dialect *dialect, const struct sass_word **words);

/* These call the absolute address that the bank, or the uniform pair, holds. */
struct sass_word encode_call_through_bank0(uint32_t offset);
struct sass_word encode_call_through_uniform(sass_reg pair);

/* Ends the launch with an error. */
struct sass_word encode_trap(void);

/* The offsets of these branches are set later, by the emitter. */
struct sass_word encode_branch(void);
struct sass_word encode_return(sass_reg pair);
