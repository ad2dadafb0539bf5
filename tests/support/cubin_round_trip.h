/* The property that the unit tests and the fuzzer check of any bytes: they are refused with a
   message, or every edit that is accepted can be written and read back. */
#pragma once

#include "cubin/carve.h"
#include "cubin_moves.h"

#include <stdio.h>

#define REQUIRE(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition), abort()))

static inline void require_instruction(const struct cubin_function *function, uint32_t offset)
{
    REQUIRE(offset % 16 == 0 && offset < function->code_size);
}

static inline void require_instructions(const struct cubin_function *function,
                                        struct cubin_offsets list)
{
    for (size_t i = 0; i < list.count; i++)
        require_instruction(function, list.offsets[i]);
}

static inline void require_sound(const struct cubin *cubin, const struct cubin_function *function)
{
    REQUIRE(strcmp(cubin_find_function(cubin, function->name)->name, function->name) == 0);
    require_instructions(function, function->local_functions);
    for (size_t i = 0; i < function->jump_table_count; i++) {
        require_instruction(function, function->jump_tables[i].branch);
        require_instructions(function, function->jump_tables[i].targets);
    }
    for (size_t i = 0; i < function->relocation_count; i++)
        require_instruction(function, function->relocations[i].offset);
}

/* Makes the edits that the bits of `choice` pick, and returns the figures that must result. */
static inline struct cubin_function
edit_function(struct cubin_edit *edit, const struct cubin_function *function, uint64_t choice)
{
    struct cubin_function expected = *function;
    struct error err;
    uint32_t gap = choice >> 8 & 0x3f;
    uint32_t registers = (choice >> 16 & 0xff) | 1;
    uint32_t extra_stack = choice >> 24 & 0x38;
    if ((choice & 3) && move_code(edit, function, gap, registers, extra_stack, &err)) {
        expected.code_size = 2 * function->code_size + 16 * gap;
        expected.registers = registers;
        if (expected.stack_size != CUBIN_UNBOUNDED_STACK)
            expected.stack_size += extra_stack;
    }
    uint32_t size = choice >> 32 & (choice & 16 ? 0x1fff : 0x3f);
    if ((choice & 12) && cubin_edit_add_parameter(edit, function, size, &err)) {
        expected.parameter_count++;
        expected.parameter_size = cubin_next_parameter_offset(function) + size;
    }
    return expected;
}

static inline void require_figures(const struct cubin_function *found,
                                   const struct cubin_function *expected)
{
    REQUIRE(strcmp(found->name, expected->name) == 0);
    REQUIRE(found->code_size == expected->code_size);
    REQUIRE(found->registers == expected->registers);
    REQUIRE(found->stack_size == expected->stack_size);
    REQUIRE(found->parameter_count == expected->parameter_count);
    REQUIRE(found->parameter_base == expected->parameter_base);
    REQUIRE(found->parameter_size == expected->parameter_size);
    REQUIRE(found->jump_table_count == expected->jump_table_count);
    REQUIRE(found->local_functions.count == expected->local_functions.count);
}

static inline void require_readable(const struct cubin *original, const struct buffer *image,
                                    const struct cubin_function *expected, size_t count)
{
    struct error err;
    struct cubin *result = cubin_parse(image->data, image->size, &err);
    if (!result)
        fprintf(stderr, "the edited cubin is refused: %s\n", err.message);
    REQUIRE(result && cubin_function_count(result) == count);
    REQUIRE(cubin_variable_count(result) == cubin_variable_count(original));
    for (size_t i = 0; i < count; i++)
        require_figures(cubin_function_at(result, i), &expected[i]);
    cubin_free(result);
}

static inline uint64_t next_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return *state ^ *state >> 32;
}

static inline void require_carved_or_refused(const struct cubin *cubin, uint64_t choice)
{
    const struct cubin_function *kernel =
        cubin_function_at(cubin, choice % cubin_function_count(cubin));
    struct buffer image = {0};
    struct error err = {0};
    struct cubin *carved =
        cubin_carve(cubin, kernel, &image, &err) ? cubin_parse(image.data, image.size, &err) : NULL;
    REQUIRE(carved ? cubin_find_function(carved, kernel->name) != NULL : err.message[0] != '\0');
    cubin_free(carved);
    buffer_free(&image);
}

/* Returns whether the bytes are a cubin. */
static inline bool require_round_trip(const void *bytes, size_t size, uint64_t seed)
{
    struct error err = {0};
    struct cubin *cubin = cubin_parse(bytes, size, &err);
    if (!cubin) {
        REQUIRE(err.message[0] != '\0');
        return false;
    }
    struct cubin_edit *edit = cubin_edit_new(cubin);
    size_t count = cubin_function_count(cubin);
    struct cubin_function *expected = calloc(count + 1, sizeof *expected);
    REQUIRE(edit && expected);
    for (size_t i = 0; i < count; i++) {
        require_sound(cubin, cubin_function_at(cubin, i));
        expected[i] = edit_function(edit, cubin_function_at(cubin, i), next_random(&seed));
    }
    for (size_t i = 0; i < cubin_variable_count(cubin); i++)
        if (next_random(&seed) & 1)
            cubin_edit_bind_variable(edit, cubin_variable_at(cubin, i), seed, &err);

    struct buffer image = {0};
    REQUIRE(cubin_edit_write(edit, &image, &err));
    require_readable(cubin, &image, expected, count);
    if (count > 0)
        require_carved_or_refused(cubin, next_random(&seed));
    buffer_free(&image);
    free(expected);
    cubin_edit_free(edit);
    cubin_free(cubin);
    return true;
}
