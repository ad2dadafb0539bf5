/* The memory instructions that Blackwell adds or encodes anew. These rows go ahead of the common
   ones, which have some of the same opcodes. */
#include "sass/tables/memory_forms.h"

static unsigned thirty_two_bytes(struct sass_word word)
{
    (void)word;
    return 32;
}

/* The words that a mask picks from each half lie in consecutive registers. */
static unsigned picked(uint64_t mask)
{
    return mask ? (unsigned)__builtin_popcountll(mask) : 1;
}

static unsigned lower_loaded(struct sass_word word)
{
    return picked(sass_get(word, SASS_FIELD(57, 4)));
}

static unsigned upper_loaded(struct sass_word word)
{
    return picked(sass_get(word, SASS_FIELD(61, 3)) | sass_get(word, SASS_FIELD(72, 1)) << 3);
}

static unsigned lower_stored(struct sass_word word)
{
    return picked(sass_get(word, SASS_FIELD(59, 4)));
}

static unsigned upper_stored(struct sass_word word)
{
    return picked(sass_get(word, SASS_FIELD(63, 1)) | sass_get(word, SASS_FIELD(88, 3)) << 1);
}

static unsigned copy_size(struct sass_word word)
{
    static const uint8_t sizes[] = {4, 8, 16};
    return LOOK_UP(sizes, sass_get(word, SASS_FIELD(74, 2)));
}

static unsigned eight_bit_floats_size(struct sass_word word)
{
    static const uint8_t sizes[] = {0, 4, 8, 16, 4, 8, 16};
    return LOOK_UP(sizes, sass_get(word, SASS_FIELD(73, 4)));
}

static unsigned large_matrices_size(struct sass_word word)
{
    static const uint8_t sizes[] = {8, 16};
    return LOOK_UP(sizes, sass_get(word, SASS_FIELD(72, 2)));
}

/* The addresses come before a column and four rows, of a tensor that must have two dimensions. */
static unsigned with_four_rows(struct sass_word word, unsigned addresses)
{
    return sass_get(word, SASS_FIELD(79, 3)) == 1 ? addresses + 5 : 0;
}

static unsigned gather_width(struct sass_word word)
{
    return with_four_rows(word, 2);
}

static unsigned scatter_width(struct sass_word word)
{
    return with_four_rows(word, 1);
}

static unsigned prefetch_width(struct sass_word word)
{
    return with_four_rows(word, 0);
}

/* clang-format off */
#define WIDE_POINTER(at, bits) .base = 24, .offset = {40, bits}, .offset_shift = 5, \
                               WIDE_UNIFORM(at), .base_is_pair = 75, .uniform_is_descriptor = 76
ADDRESS_FORM(wide_load_pointer, WIDE_POINTER(32, 17));
ADDRESS_FORM(wide_store_pointer, WIDE_POINTER(64, 19));
ADDRESS_FORM(uniform_pointer, WIDE_UNIFORM(24), .offset = {40, 24});
ADDRESS_FORM(cleared_window, .uniform = 24, .offset = {40, 24});
ADDRESS_FORM(far_uniform_pointer, WIDE_UNIFORM(24), .offset = {32, 32});

/* The uniform register field is wider, so the atomics' modifiers lie elsewhere than on Hopper. */
#define ATOMIC_POINTER .base = 24, .offset = {40, 23}, .base_is_pair = 63, .uniform = 64, \
                       .uniform_is_pair = 72
ADDRESS_FORM(integer_pointer, ATOMIC_POINTER, .uniform_is_descriptor = 76);
ADDRESS_FORM(float_pointer, ATOMIC_POINTER, .uniform_is_descriptor = 90);
ADDRESS_FORM(counter_pointer, ATOMIC_POINTER);
ADDRESS_FORM(reduce_pointer, POINTER(64, 90), .uniform_is_descriptor = 81);
ADDRESS_FORM(multicast_pointer, POINTER(64, 81), .uniform_is_descriptor = 82);

ADDRESS_FORM(uniform_bank, .bank = {54, 5}, .offset = {37, 17}, .base = 24);
ADDRESS_FORM(uniform_bindless, WIDE_UNIFORM(24), .offset = {37, 17}, .base = 64);
ADDRESS_FORM(copy_from_uniform, COPY_FROM(83), .uniform_is_pair = ALWAYS, NO_URZ,
             .uniform_is_descriptor = 76);
ADDRESS_FORM(copy_from, COPY_FROM(83), .descriptor_follows = 76);

#define WIDE_LOAD .size = thirty_two_bytes, \
    .operands = {R(64, OUT, DATA, .width_of = upper_loaded), D_(DATA, .width_of = lower_loaded), \
                 LOADS(wide_load_pointer, GLOBAL), IMMEDIATE(57, 7, .upper = {72, 1}), \
                 GATE(PREDICATE, 87, .negate = 90, .inverted = true)}
#define GATHERED(use) GROUP(32, .width_of = use##_width), TENSOR_MAP
#define COUNTED .only_on = BETWEEN(100, 110), .when = {SET(85)}, ASYNC, \
                .operands = {GROUP(32, .width = 4), BULK_SOURCE, R(64), CACHE_HINT}
/* clang-format on */

static const struct sass_form forms[] = {
    {FORM(LDG, 0x197e), .when = {IS(57, 7, 0x7f), SET(72)}, ASYNC, WIDE_LOAD},
    {FORM(LDG, 0x197e), .flags = INSN_ASYNC | INSN_PARTIAL_WRITE, WIDE_LOAD},
    {FORM(STG, 0x197f), ASYNC, .size = thirty_two_bytes,
     .operands = {STORES(wide_store_pointer, GLOBAL), R(32, DATA, .width_of = lower_stored),
                  R(16, DATA, .width_of = upper_stored), IMMEDIATE(59, 5, .upper = {88, 3})}},
    {FORM(LDSM, 0x83b), .when = {SET(80)}, ASYNC, .size = large_matrices_size,
     .operands = {RESULT, LOADS(rows, SHARED)}},
    {FORM(LDSM, 0x183b), .when = {SET(80)}, ASYNC, .size = large_matrices_size,
     .operands = {RESULT, LOADS(load_window, SHARED)}},
    {UNIFORM(USTGR, 0x1377), .only_on = UNTIL(110), TRANSFER,
     .operands = {STORES(uniform_pointer, GLOBAL), VALUE}},

    {FORM(ATOMG, 0x19a8), INTEGER_ATOMIC, .operands = ATOMIC(integer_pointer, GLOBAL)},
    {FORM(ATOMG, 0x19a3), FLOAT_ATOMIC, .operands = ATOMIC(float_pointer, GLOBAL)},
    {FORM(ATOM, 0x198a), MAY_FAIL(integer_atomic_size),
     .operands = ATOMIC(integer_pointer, GENERIC)},
    {FORM(ATOM, 0x19a2), MAY_FAIL(float_atomic_size), .operands = ATOMIC(float_pointer, GENERIC)},
    {FORM(ATOM, 0x1f8a), .when = {SET(87)}, MAY_FAIL(integer_atomic_size),
     .operands = {P_OUT, RESULT, UPDATES(counter_pointer, GENERIC)}},
    {FORM(REDG, 0x198e), INTEGER_ATOMIC, .operands = {UPDATES(reduce_pointer, GLOBAL), VALUE}},
    {FORM(REDG, 0x19a6), FLOAT_ATOMIC, .operands = {UPDATES(reduce_pointer, GLOBAL), VALUE}},
    {UNIFORM(UREDGR, 0x1378), .only_on = UNTIL(110), INTEGER_ATOMIC,
     .operands = {UPDATES(uniform_pointer, GLOBAL), VALUE}},
    {FORM(LDGMC, 0x19a4), INTEGER_ATOMIC, .operands = {RESULT, LOADS(multicast_pointer, GLOBAL)}},
    {FORM(LDGMC, 0x19a5), .when = {CLEAR(87)}, FLOAT_ATOMIC,
     .operands = {RESULT, LOADS(multicast_pointer, GLOBAL)}},
    {FORM(LDGMC, 0x19a5), ASYNC, .size = eight_bit_floats_size,
     .operands = {RESULT, LOADS(multicast_pointer, GLOBAL)}},
    {FORM(ATOMS, 0x58d), INTEGER_ATOMIC, /* .CAST */
     .operands = {P_OUT, UPDATES(scaled, SHARED), VALUE, NEW_VALUE}},

    {UNIFORM(LDCU, 0x17ac), TRANSFER, .when = {IS(80, 2, 0)},
     .operands = {RESULT, CONSTANT(uniform_bank)}},
    {UNIFORM(LDCU, 0x1bac), .only_on = SM_120, TRANSFER, .when = {IS(80, 2, 0)},
     .operands = {RESULT, CONSTANT(uniform_bindless)}},
    {FORM(CCTL, 0x1540), ASYNC, .operands = {ADDRESS(far_uniform_pointer)}},

    {FORM(LDGSTS, 0x1fae), ASYNC, .size = copy_size,
     .operands = {STORES(copy_to, SHARED), LOADS(copy_from_uniform, GLOBAL), ZERO_FILL}},
    {FORM(LDGSTS, 0x1dae), ASYNC, .size = copy_size,
     .operands = {STORES(copy_to_uniform, SHARED), LOADS(copy_from, GLOBAL), ZERO_FILL}},

    /* .GATHER4 and .SCATTER4 */
    {UNIFORM(UTMALDG, 0x15b4), .when = {SET(84)}, TMA, .operands = {GATHERED(gather), CACHE_HINT}},
    {UNIFORM(UTMALDG, 0x13b4), .when = {SET(84)}, TMA,
     .operands = {GATHERED(gather), R(64), CACHE_HINT}},
    {UNIFORM(UTMASTG, 0x13b5), .when = {SET(83)}, TMA, .operands = {GATHERED(scatter), CACHE_HINT}},
    {UNIFORM(UTMAPF, 0x15b8), .when = {SET(84)}, ASYNC,
     .operands = {GATHERED(prefetch), CACHE_HINT}},

    {UNIFORM(UBLKCP, 0x13ba), COUNTED},
    {UNIFORM(UBLKRED, 0x13bb), COUNTED},
    {UNIFORM(UMEMSETS, 0x13cb), ASYNC, .operands = {ADDRESS(cleared_window), R(32), R(64)}},
    /* The operands are where the answer goes, and the mbarrier that says it has come. Debug builds
       give the instruction a scoreboard, and others rely on a fixed latency. */
    {UNIFORM(UGETNEXTWORKID, 0x13ca), .async_on = SINCE(100),
     .operands = {GROUP(24), NEXT_GROUP(24)}},
};

const struct sass_table sass_blackwell_memory_forms = {forms, COUNT_OF(forms)};
