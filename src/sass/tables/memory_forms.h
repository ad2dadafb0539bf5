/* What the tables of memory instructions share. */
#pragma once

#include "sass/tables/shorthand.h"

static inline unsigned transfer_size(struct sass_word word)
{
    static const uint8_t sizes[] = {1, 1, 2, 2, 4, 8, 16};
    return LOOK_UP(sizes, sass_get(word, SASS_FIELD(73, 3)));
}

static inline unsigned integer_atomic_size(struct sass_word word)
{
    static const uint8_t sizes[] = {4, 4, 8, 8, 16};
    return LOOK_UP(sizes, sass_get(word, SASS_FIELD(73, 3)));
}

/* Vectors of F16, of BF16, a gap, vectors of F32 with and without flushing to zero, and F64. */
static inline unsigned float_atomic_size(struct sass_word word)
{
    static const uint8_t sizes[] = {4, 8, 16, 4, 8, 16, 0, 0, 0, 4, 8, 16, 4, 8, 16, 8};
    return LOOK_UP(sizes, sass_get(word, SASS_FIELD(73, 4)));
}

static inline unsigned bulk_source_width(struct sass_word word)
{
    return sass_bit(word, 74) ? 1 : 2; /* shared or global */
}

/* clang-format off */
#define ADDRESS_FORM(name, ...) static const struct sass_address_form name = {__VA_ARGS__}
#define USUAL .base = 24, .offset = {40, 24}
#define POINTER(at, pair) USUAL, .uniform = (at), .uniform_is_pair = 72, .base_is_pair = (pair)
#define SIMPLE USUAL, .lone_offset_is_unsigned = true
#define NO_URZ .uniform_is_optional = true
#define WIDE_UNIFORM(at) .uniform = (at), .uniform_is_pair = ALWAYS

ADDRESS_FORM(far_pointer, .base = 24, .offset = {32, 32}, .base_is_pair = 72);
ADDRESS_FORM(cache_pointer, .base = 24, .uniform = 32, .base_is_pair = 72, .uniform_is_pair = 72);
ADDRESS_FORM(rows, USUAL);
ADDRESS_FORM(load_window, USUAL, .uniform = 32);
ADDRESS_FORM(scaled, SIMPLE, .scale = {78, 2});

/* LDGSTS has one uniform register, which serves either its source or its destination. */
ADDRESS_FORM(copy_to, .base = 16, .offset = {44, 20});
ADDRESS_FORM(copy_to_uniform, .base = 16, .offset = {44, 20}, .uniform = 64);
#define COPY_FROM(pair) .base = 24, .offset = {32, 12}, .uniform = 64, .base_is_pair = (pair)

#define TRANSFER ASYNC, .size = transfer_size
#define INTEGER_ATOMIC ASYNC, .size = integer_atomic_size
#define RESULT D_(DATA)
#define VALUE R(32, DATA)
#define NEW_VALUE R(64, DATA)
#define ZERO_FILL P_IN_(OPTIONAL)
#define TENSOR_MAP GROUP(24, PAIR)
#define CACHE_HINT GROUP(40, PAIR, .when = SET(76))
#define BULK_SOURCE GROUP(24, .width_of = bulk_source_width)
#define TMA ASYNC, .categories = BIT(CATEGORY_TMA)
#define FLOAT_ATOMIC ASYNC, .size = float_atomic_size
#define ATOMIC(form, space) {P_OUT, RESULT, UPDATES(form, space), VALUE}
/* If its address space lacks the operation, a generic atomic does nothing but report that in its
   predicate. */
#define MAY_FAIL(measure) .flags = (INSN_ASYNC | INSN_PARTIAL_WRITE), .size = (measure)
/* clang-format on */
