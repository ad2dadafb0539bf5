/* Loads, stores, atomics, mbarriers, asynchronous copies and fences. */
#include "sass/tables/memory_forms.h"

/* Turing has one more size: 16 bytes that are the same for every lane. */
static unsigned turing_transfer_size(struct sass_word word)
{
    return transfer_size(word) ? transfer_size(word) : 16;
}

/* Before Hopper, one opcode has all atomic types: U32, S32, 64, F32, F16x2, S64 and F64. */
static unsigned mixed_atomic_size(struct sass_word word)
{
    static const uint8_t sizes[] = {4, 4, 8, 4, 4, 8, 8};
    return LOOK_UP(sizes, sass_get(word, SASS_FIELD(73, 3)));
}

static unsigned narrow_atomic_size(struct sass_word word)
{
    return sass_bit(word, 74) ? 8 : 4;
}

static unsigned matrices_size(struct sass_word word)
{
    static const uint8_t sizes[] = {4, 8, 16};
    return LOOK_UP(sizes, sass_get(word, SASS_FIELD(72, 2)));
}

static unsigned tensor_rank(struct sass_word word)
{
    static const uint8_t ranks[] = {1, 2, 3, 4, 5};
    return LOOK_UP(ranks, sass_get(word, SASS_FIELD(79, 3)));
}

/* The shared address comes before the coordinates. */
static unsigned tensor_store_width(struct sass_word word)
{
    return tensor_rank(word) ? 1 + tensor_rank(word) : 0;
}

/* The shared address and an mbarrier come before the coordinates. */
static unsigned tensor_load_width(struct sass_word word)
{
    return tensor_rank(word) ? 2 + tensor_rank(word) : 0;
}

/* clang-format off */

/* 64-bit addresses: [R], or else [R.64+UR], [R.U32+UR] and desc[UR][R.64]. */
ADDRESS_FORM(pointer, SIMPLE, .base_is_pair = 72);
ADDRESS_FORM(load_pointer, POINTER(32, 90), .uniform_is_descriptor = 76);
ADDRESS_FORM(store_pointer, POINTER(64, 90), .uniform_is_descriptor = 76);
ADDRESS_FORM(reduce_pointer, POINTER(64, 90), .uniform_is_descriptor = 71);
ADDRESS_FORM(atomic_pointer, POINTER(64, 70), .uniform_is_descriptor = 71);
ADDRESS_FORM(query_pointer, POINTER(32, 90));
ADDRESS_FORM(counter_pointer, POINTER(64, 70));

/* Turing has no descriptors, and more offsets without a sign. */
ADDRESS_FORM(turing_rows, SIMPLE, .uniform = 32);
ADDRESS_FORM(turing_store_pointer, POINTER(64, 90));

/* 32-bit offsets in the shared or local window. */
ADDRESS_FORM(window, SIMPLE);
ADDRESS_FORM(store_window, USUAL, .uniform = 64);
ADDRESS_FORM(cache_window, .base = 24, .uniform = 32);
ADDRESS_FORM(uniform_window, .uniform = 24, .offset = {40, 24});
ADDRESS_FORM(load_scaled, USUAL, .uniform = 32, .scale = {78, 2});
ADDRESS_FORM(store_scaled, USUAL, .uniform = 64, .scale = {78, 2});
ADDRESS_FORM(load_local, USUAL, .uniform = 32, .base_is_pair = 76, .uniform_is_descriptor = 76);
ADDRESS_FORM(store_local, USUAL, .uniform = 64, .base_is_pair = 76, .uniform_is_descriptor = 76);

/* Pairs of an address in another block's shared memory and an mbarrier there. */
ADDRESS_FORM(remote_store, USUAL, NO_URZ, WIDE_UNIFORM(64), .base_is_pair = 90);
ADDRESS_FORM(remote_reduce, USUAL, NO_URZ, WIDE_UNIFORM(64), .base_is_pair = 72);

ADDRESS_FORM(copy_from_uniform, COPY_FROM(70), .uniform_is_pair = ALWAYS, NO_URZ,
             .uniform_is_descriptor = 76);
ADDRESS_FORM(copy_from, COPY_FROM(70), .descriptor_follows = 76);

ADDRESS_FORM(bank, .bank = {54, 5}, .offset = {38, 16});
ADDRESS_FORM(indexed_bank, .bank = {54, 5}, .offset = {38, 16}, .base = 24);
ADDRESS_FORM(bindless, WIDE_UNIFORM(24), .offset = {38, 16}, .offset_is_unsigned = true);
ADDRESS_FORM(indexed_bindless, WIDE_UNIFORM(24), .offset = {38, 16}, .base = 64,
             .lone_offset_is_unsigned = true);

#define QUERIES_FAULT(form) .only_on = SM_89 | SINCE(100), .when = {SET(76), IS(87, 4, 1)}, ASYNC, \
                            .operands = {P_OUT, ADDRESS(form)}
#define TURING_TRANSFER .only_on = SM_75, ASYNC, .size = turing_transfer_size
#define MIXED_ATOMIC(generations) .only_on = (generations), ASYNC, .size = mixed_atomic_size
#define NARROW_ATOMIC .only_on = UNTIL(89), ASYNC, .size = narrow_atomic_size
#define MBARRIER ASYNC, .size = sass_eight_bytes

#define LOAD_GATE GATE(PREDICATE, 64, .negate = 67, .inverted = true)
#define ALL_ZERO P(81, OUT, .when = SET(87), .only_on = SM_75) /* .ZD */
#define SWAP(space) {P_OUT, RESULT, UPDATES(pointer, space), VALUE, NEW_VALUE}
#define BULK_COPY {GROUP(32, PAIR), BULK_SOURCE, R(64), CACHE_HINT}
/* clang-format on */

static const struct sass_form forms[] = {
    /* Before Hopper, these rows take the place of those below. */
    {FORM(LDG, 0x381), TURING_TRANSFER,
     .operands = {P_OUT_OPTIONAL, RESULT, LOADS(pointer, GLOBAL), LOAD_GATE}},
    {FORM(LDG, 0x1981), TURING_TRANSFER,
     .operands = {P_OUT_OPTIONAL, RESULT, LOADS(query_pointer, GLOBAL), LOAD_GATE}},
    {FORM(STG, 0x1986), TURING_TRANSFER, .operands = {STORES(turing_store_pointer, GLOBAL), VALUE}},
    {FORM(LD, 0x1980), TURING_TRANSFER,
     .operands = {ALL_ZERO, RESULT, LOADS(query_pointer, GENERIC), LOAD_GATE}},
    {FORM(ST, 0x1985), TURING_TRANSFER, .operands = {STORES(turing_store_pointer, GENERIC), VALUE}},
    {FORM(LDL, 0x1983), TURING_TRANSFER, .operands = {RESULT, LOADS(load_window, LOCAL)}},
    {FORM(STL, 0x1987), TURING_TRANSFER, .operands = {STORES(store_window, LOCAL), VALUE}},
    {FORM(LDSM, 0x183b), .only_on = SM_75, ASYNC, .size = matrices_size,
     .operands = {RESULT, LOADS(turing_rows, SHARED)}},
    {FORM(ATOMG, 0x3a8), MIXED_ATOMIC(UNTIL(89)), .operands = ATOMIC(pointer, GLOBAL)},
    {FORM(ATOMG, 0x19a8), MIXED_ATOMIC(SM_75), .operands = ATOMIC(counter_pointer, GLOBAL)},
    {FORM(ATOMG, 0x19a8), MIXED_ATOMIC(UNTIL(89)), .operands = ATOMIC(atomic_pointer, GLOBAL)},
    {FORM(ATOMG, 0x3a9), NARROW_ATOMIC, .operands = SWAP(GLOBAL)},
    {FORM(REDG, 0x98e), MIXED_ATOMIC(UNTIL(89)), .operands = {UPDATES(pointer, GLOBAL), VALUE}},
    {FORM(REDG, 0x198e), MIXED_ATOMIC(SM_75),
     .operands = {UPDATES(turing_store_pointer, GLOBAL), VALUE}},
    {FORM(REDG, 0x198e), MIXED_ATOMIC(UNTIL(89)),
     .operands = {UPDATES(reduce_pointer, GLOBAL), VALUE}},
    {FORM(ATOMS, 0x38c), NARROW_ATOMIC, .operands = {RESULT, UPDATES(scaled, SHARED), VALUE}},
    {FORM(ATOMS, 0x198c), NARROW_ATOMIC,
     .operands = {RESULT, UPDATES(store_scaled, SHARED), VALUE}},
    {FORM(ATOMS, 0x1f8c), .only_on = BETWEEN(80, 89), ASYNC,
     .size = narrow_atomic_size, /* .POPC.INC, .ARRIVE */
     .operands = {RESULT, UPDATES(store_scaled, SHARED)}},
    {FORM(ATOMS, 0x38d), NARROW_ATOMIC,
     .operands = {RESULT, UPDATES(scaled, SHARED), VALUE, NEW_VALUE}},
    {FORM(ATOM, 0x38a), .only_on = UNTIL(89), MAY_FAIL(mixed_atomic_size),
     .operands = ATOMIC(pointer, GENERIC)},
    {FORM(ATOM, 0x198a), .only_on = SM_75, MAY_FAIL(mixed_atomic_size),
     .operands = ATOMIC(counter_pointer, GENERIC)},
    {FORM(ATOM, 0x198a), .only_on = UNTIL(89), MAY_FAIL(mixed_atomic_size),
     .operands = ATOMIC(atomic_pointer, GENERIC)},
    {FORM(ATOM, 0x38b), .only_on = UNTIL(89), MAY_FAIL(narrow_atomic_size),
     .operands = SWAP(GENERIC)},

    {FORM(LDG, 0x381), TRANSFER,
     .operands = {P_OUT_OPTIONAL, RESULT, LOADS(pointer, GLOBAL), LOAD_GATE}},
    {FORM(LDG, 0x1981), TRANSFER,
     .operands = {P_OUT_OPTIONAL, RESULT, LOADS(load_pointer, GLOBAL), LOAD_GATE}},
    {FORM(STG, 0x386), TRANSFER, .operands = {STORES(pointer, GLOBAL), VALUE}},
    {FORM(STG, 0x1986), TRANSFER, .operands = {STORES(store_pointer, GLOBAL), VALUE}},
    {FORM(LD, 0x980), TRANSFER,
     .operands = {ALL_ZERO, RESULT, LOADS(far_pointer, GENERIC), LOAD_GATE}},
    {FORM(LD, 0x1980), TRANSFER, .operands = {RESULT, LOADS(load_pointer, GENERIC), LOAD_GATE}},
    {FORM(ST, 0x385), TRANSFER, .operands = {STORES(far_pointer, GENERIC), NEW_VALUE}},
    {FORM(ST, 0x1985), TRANSFER, .operands = {STORES(store_pointer, GENERIC), VALUE}},
    {FORM(LDL, 0x983), TRANSFER, .operands = {RESULT, LOADS(window, LOCAL)}},
    {FORM(LDL, 0x1983), TRANSFER, .operands = {RESULT, LOADS(load_local, LOCAL)}},
    {FORM(STL, 0x387), TRANSFER, .operands = {STORES(window, LOCAL), VALUE}},
    {FORM(STL, 0x1987), TRANSFER, .operands = {STORES(store_local, LOCAL), VALUE}},
    {FORM(LDS, 0x984), TRANSFER, .operands = {ALL_ZERO, RESULT, LOADS(scaled, SHARED)}},
    {FORM(LDS, 0x1984), TRANSFER, .operands = {ALL_ZERO, RESULT, LOADS(load_scaled, SHARED)}},
    {FORM(STS, 0x388), TRANSFER, .operands = {STORES(scaled, SHARED), VALUE}},
    {FORM(STS, 0x1988), TRANSFER, .operands = {STORES(store_scaled, SHARED), VALUE}},
    {FORM(LDSM, 0x83b), ASYNC, .size = matrices_size, .operands = {RESULT, LOADS(rows, SHARED)}},
    {FORM(LDSM, 0x183b), ASYNC, .size = matrices_size,
     .operands = {RESULT, LOADS(load_window, SHARED)}},
    {FORM(STSM, 0x844), .only_on = SINCE(90), ASYNC, .size = matrices_size,
     .operands = {STORES(rows, SHARED), VALUE}},
    {FORM(STSM, 0x1844), .only_on = SINCE(90), ASYNC, .size = matrices_size,
     .operands = {STORES(store_window, SHARED), VALUE}},
    {FORM(STAS, 0x1dbd), .only_on = SINCE(90), TRANSFER,
     .operands = {STORES(remote_store, DISTRIBUTED_SHARED), VALUE}},

    {FORM(LDC, 0xb82), TRANSFER, .operands = {RESULT, CONSTANT(indexed_bank)}},
    {FORM(LDC, 0x1582), TRANSFER, .operands = {RESULT, CONSTANT(indexed_bindless)}},
    {UNIFORM(ULDC, 0xab9), .only_on = UNTIL(90), .size = transfer_size,
     .operands = {RESULT, CONSTANT(bank)}},
    {UNIFORM(ULDC, 0x1abb), .only_on = UNTIL(90), .size = transfer_size,
     .operands = {RESULT, CONSTANT(indexed_bank)}},
    {UNIFORM(ULDC, 0x1ab9), .only_on = UNTIL(90), .size = transfer_size,
     .operands = {RESULT, CONSTANT(bindless)}},

    {FORM(ATOMG, 0x3a8), INTEGER_ATOMIC, .operands = ATOMIC(pointer, GLOBAL)},
    {FORM(ATOMG, 0x19a8), INTEGER_ATOMIC, .operands = ATOMIC(atomic_pointer, GLOBAL)},
    {FORM(ATOMG, 0x3a3), .only_on = SINCE(90), FLOAT_ATOMIC, .operands = ATOMIC(pointer, GLOBAL)},
    {FORM(ATOMG, 0x19a3), .only_on = SINCE(90), FLOAT_ATOMIC,
     .operands = ATOMIC(atomic_pointer, GLOBAL)},
    {FORM(ATOMG, 0x3a9), INTEGER_ATOMIC, .operands = SWAP(GLOBAL)},
    {FORM(REDG, 0x98e), INTEGER_ATOMIC, .operands = {UPDATES(pointer, GLOBAL), VALUE}},
    {FORM(REDG, 0x198e), INTEGER_ATOMIC, .operands = {UPDATES(reduce_pointer, GLOBAL), VALUE}},
    {FORM(REDG, 0x9a6), .only_on = SINCE(90), FLOAT_ATOMIC,
     .operands = {UPDATES(pointer, GLOBAL), VALUE}},
    {FORM(REDG, 0x19a6), .only_on = SINCE(90), FLOAT_ATOMIC,
     .operands = {UPDATES(reduce_pointer, GLOBAL), VALUE}},
    {FORM(LDGMC, 0x19a4), .only_on = SINCE(90), INTEGER_ATOMIC,
     .operands = {RESULT, LOADS(atomic_pointer, GLOBAL)}},
    {FORM(LDGMC, 0x19a5), .only_on = SINCE(90), FLOAT_ATOMIC,
     .operands = {RESULT, LOADS(atomic_pointer, GLOBAL)}},
    {FORM(ATOMS, 0x38c), INTEGER_ATOMIC, .operands = {RESULT, UPDATES(scaled, SHARED), VALUE}},
    {FORM(ATOMS, 0x198c), INTEGER_ATOMIC,
     .operands = {RESULT, UPDATES(store_scaled, SHARED), VALUE}},
    {FORM(ATOMS, 0x1f8c), .only_on = SINCE(90), .when = {SET(87)}, INTEGER_ATOMIC, /* .POPC.INC */
     .operands = {RESULT, UPDATES(store_scaled, SHARED)}},
    {FORM(ATOMS, 0x38d), INTEGER_ATOMIC,
     .operands = {RESULT, UPDATES(scaled, SHARED), VALUE, NEW_VALUE}},
    {FORM(REDAS, 0x1dbe), .only_on = SINCE(90), INTEGER_ATOMIC,
     .operands = {UPDATES(remote_reduce, DISTRIBUTED_SHARED), VALUE}},

    {FORM(ATOM, 0x38a), MAY_FAIL(integer_atomic_size), .operands = ATOMIC(pointer, GENERIC)},
    {FORM(ATOM, 0x198a), MAY_FAIL(integer_atomic_size),
     .operands = ATOMIC(atomic_pointer, GENERIC)},
    {FORM(ATOM, 0x3a2), .only_on = SINCE(90), MAY_FAIL(float_atomic_size),
     .operands = ATOMIC(pointer, GENERIC)},
    {FORM(ATOM, 0x19a2), .only_on = SINCE(90), MAY_FAIL(float_atomic_size),
     .operands = ATOMIC(atomic_pointer, GENERIC)},
    {FORM(ATOM, 0x38b), MAY_FAIL(integer_atomic_size), .operands = SWAP(GENERIC)},
    {FORM(ATOM, 0x1f8a), .only_on = SINCE(80), .when = {SET(87)}, MAY_FAIL(integer_atomic_size),
     .operands = {P_OUT, RESULT, UPDATES(counter_pointer, GENERIC)}},

    /* A wait with a time limit may give way to another path of the warp. */
    {FORM(SYNCS, 0x15a7), .only_on = SINCE(90), .flags = INSN_ASYNC | INSN_YIELDS,
     .size = sass_eight_bytes, .operands = {P_OUT, LOADS(store_window, SHARED), R(32)}},
    {FORM(SYNCS, 0x19a7), .only_on = SINCE(90), MBARRIER,
     .operands = {D_(PAIR), UPDATES(store_window, SHARED), R(32)}},
    {FORM(SYNCS, 0x15b1), .only_on = SINCE(90), MBARRIER,
     .operands = {RESULT, LOADS(store_window, SHARED)}},
    {FORM(SYNCS, 0x19b1), .only_on = SINCE(90), ASYNC, .operands = {ADDRESS(store_window)}},
    {FORM(SYNCS, 0x9b1), .only_on = SINCE(90), ASYNC},
    {UNIFORM(SYNCS, 0x15b2), .only_on = SINCE(90), MBARRIER,
     .operands = {RESULT, UPDATES(uniform_window, SHARED), VALUE}},
    {UNIFORM(SYNCS, 0x19b2), .only_on = SINCE(90), MBARRIER,
     .operands = {RESULT, LOADS(uniform_window, SHARED)}},
    {FORM(ARRIVES, 0x19b0), .only_on = SINCE(80), MBARRIER,
     .operands = {UPDATES(store_window, SHARED)}},

    {FORM(LDGSTS, 0x1fae), .only_on = BETWEEN(80, 90), TRANSFER,
     .operands = {STORES(copy_to, SHARED), LOADS(copy_from_uniform, GLOBAL), ZERO_FILL}},
    {FORM(LDGSTS, 0x1dae), .only_on = BETWEEN(80, 90), TRANSFER,
     .operands = {STORES(copy_to_uniform, SHARED), LOADS(copy_from, GLOBAL), ZERO_FILL}},
    {FORM(LDGDEPBAR, 0x9af), .only_on = SINCE(80), ASYNC},

    {UNIFORM(UTMALDG, 0x15b4), .only_on = SINCE(90), TMA,
     .operands = {GROUP(32, .width_of = tensor_load_width), TENSOR_MAP, CACHE_HINT}},
    {UNIFORM(UTMALDG, 0x13b4), .only_on = SINCE(90), TMA,
     .operands = {GROUP(32, .width_of = tensor_load_width), TENSOR_MAP, R(64), CACHE_HINT}},
    {UNIFORM(UTMASTG, 0x13b5), .only_on = SINCE(90), TMA,
     .operands = {GROUP(32, .width_of = tensor_store_width), TENSOR_MAP, CACHE_HINT}},
    {UNIFORM(UTMAREDG, 0x13b6), .only_on = SINCE(90), TMA,
     .operands = {GROUP(32, .width_of = tensor_store_width), TENSOR_MAP, CACHE_HINT}},
    {UNIFORM(UTMAPF, 0x15b8), .only_on = SINCE(90), ASYNC,
     .operands = {GROUP(32, .width_of = tensor_rank), TENSOR_MAP, CACHE_HINT}},
    {UNIFORM(UTMAPF, 0x13b8), .only_on = SINCE(90), ASYNC,
     .operands = {GROUP(32, .width_of = tensor_rank), TENSOR_MAP, R(64), CACHE_HINT}},
    {UNIFORM(UTMACCTL, 0x9b9), .only_on = SINCE(90), ASYNC},
    {UNIFORM(UTMACCTL, 0x19b9), .only_on = SINCE(90), ASYNC, .operands = {TENSOR_MAP}},
    {UNIFORM(UTMACMDFLUSH, 0x9b7), .only_on = SINCE(90), ASYNC},
    {UNIFORM(UBLKCP, 0x13ba), .only_on = SINCE(90), ASYNC, .operands = BULK_COPY},
    {UNIFORM(UBLKRED, 0x13bb), .only_on = SINCE(90), ASYNC, .operands = BULK_COPY},
    {UNIFORM(UBLKPF, 0x13bc), .only_on = SINCE(90), ASYNC,
     .operands = {GROUP(24, PAIR), R(64), CACHE_HINT}},

    {FORM(QSPC, 0x3aa), ASYNC, .operands = {P_OUT, D, ADDRESS(pointer)}},
    {FORM(QSPC, 0x19aa), ASYNC, .operands = {P_OUT, D, ADDRESS(query_pointer)}},
    {FORM(CCTL, 0x98f), QUERIES_FAULT(far_pointer)},
    {FORM(CCTL, 0x1d8f), QUERIES_FAULT(cache_pointer)},
    {FORM(CCTL, 0x98f), .when = {IS(87, 4, 4)}, ASYNC}, /* .IVALL */
    {FORM(CCTL, 0x98f), .when = {IS(88, 3, 3)}, ASYNC}, /* .IVALLP, .WBALL */
    {FORM(CCTL, 0x98f), .when = {IS(87, 4, 8)}, ASYNC}, /* .WBALLP */
    {FORM(CCTL, 0x98f), ASYNC, .operands = {ADDRESS(far_pointer)}},
    {FORM(CCTL, 0x1d8f), ASYNC, .operands = {ADDRESS(cache_pointer)}},
    {FORM(CCTLL, 0x990), ASYNC, .operands = {ADDRESS(window)}},
    {FORM(CCTLL, 0x1d90), ASYNC, .operands = {ADDRESS(cache_window)}},
    {FORM(GETLMEMBASE, 0x3c0), ASYNC, .operands = {D_(PAIR)}},
    {FORM(MEMBAR, 0x992), ASYNC},
    {FORM(FENCE, 0x3c6), .only_on = SINCE(90), ASYNC},
    {FORM(ERRBAR, 0x9ab), ASYNC},
    {FORM(CGAERRBAR, 0x5ab), .only_on = SINCE(90), ASYNC},
};

const struct sass_table sass_memory_forms = {forms, COUNT_OF(forms)};
