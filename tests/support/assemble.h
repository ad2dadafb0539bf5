/* Small hand-made functions, for tests of the rewriter. */
#pragma once

#include "code/function.h"
#include "sass/encode.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum {
    PROGRAM_WORDS = 512,
};

/* As ptxas encodes them. */
#define WORD(high, low) ((struct sass_word){low, high})
#define EXIT WORD(0x000fea0003800000, 0x000000000000794d)
#define CALL WORD(0x000fea0003c00000, 0x0000000000007944)
#define CALL_ABSOLUTE WORD(0x000fea0003c00000, 0x0000000000007943)
#define BRX_R4 WORD(0x000fea0003800000, 0x0000000004007949)
#define JUMP_ABSOLUTE WORD(0x000fc20001a20028, 0x000000181008794a)
#define HMMA_R4 WORD(0x000fc20000001808, 0x000000140404723c)
#define HGMMA_R24_TO_R27 WORD(0x000fe6000c0028ff, 0x84000000081879f0)
#define FENCE_FOR_HGMMA WORD(0x000fcc0000000000, 0x00000000000079c5)
#define WAIT_FOR_HGMMA WORD(0x000fde0000010000, 0x00008000000079c5)
#define COLLECTIVE_BEGIN WORD(0x000fde0003c00000, 0x0000000000007948)
#define COLLECTIVE_END WORD(0x000fde0003800000, 0x000000000000791b)
#define DEPBAR_ON_0 WORD(0x000fc80000000000, 0x000080000000791a)
#define KEEP_40_REGISTERS WORD(0x000fc800080e0500, 0x00000028000079c8)
#define ASK_FOR_232_REGISTERS WORD(0x000e240008000600, 0x000000e8000079c8)

struct program {
    struct sass_word words[PROGRAM_WORDS];
    uint32_t count;
    const struct sass_arch *arch; /* NULL for Hopper */
    struct cubin_function source;
    struct function function;
    struct error err;
};

static inline const struct sass_arch *hopper(void)
{
    return sass_arch_find(90);
}

static inline const struct sass_dialect *hopper_dialect(void)
{
    return sass_dialect_of(hopper());
}

static inline struct sass_insn decoded(struct sass_word word)
{
    struct sass_insn insn;
    sass_decode(hopper(), word, &insn);
    return insn;
}

static inline struct sass_word with(struct sass_word word, struct sass_field field, uint64_t value)
{
    sass_set(&word, field, value);
    return word;
}

static inline void retarget(struct sass_word *words, uint32_t at, int64_t target)
{
    assert_true(sass_set_offset(hopper(), &words[at], (target - at - 1) * SASS_WORD_BYTES));
}

/* Returns its index. Unless it has a stall of its own, it finishes before the next one starts. */
static inline uint32_t put(struct program *program, struct sass_word word)
{
    bool has_stall = sass_get(word, SASS_STALL) != 0;
    program->words[program->count] = has_stall ? word : with(word, SASS_STALL, SASS_MAX_STALL);
    return program->count++;
}

static inline uint32_t put_jump(struct program *program, struct sass_word word, uint32_t target)
{
    uint32_t at = put(program, word);
    retarget(program->words, at, target);
    return at;
}

static inline struct sass_word reading(sass_reg reg)
{
    return encode_add(REG_RZ, reg, from_number(0));
}

static inline struct sass_word writing(sass_reg reg)
{
    return encode_mov(reg, from_number(0));
}

static inline struct sass_word loading(sass_reg to, sass_reg pair, unsigned scoreboard)
{
    return with(encode_load(hopper_dialect(), to, ACCESS_32, at_pair(pair, 0)),
                SASS_WRITE_SCOREBOARD, scoreboard);
}

static inline struct sass_word loading_stack_pointer(void)
{
    return with(
        encode_load_bank0(REG_STACK_POINTER, ACCESS_32, hopper_dialect()->bank0->stack_pointer),
        SASS_WRITE_SCOREBOARD, 1);
}

/* Keeps every predicate, and every register below `end`, live up to here. */
static inline void put_reads(struct program *program, sass_reg end)
{
    for (sass_reg reg = REG_R0; reg < end; reg++)
        put(program, encode_guarded(reading(reg), when(REG_P0 + reg % 7)));
}

/* Decodes and analyses the program as a kernel of so many registers. */
static inline bool assemble(struct program *program, uint32_t registers)
{
    program->source.code = (const uint8_t *)program->words;
    program->source.code_size = program->count * SASS_WORD_BYTES;
    program->source.is_kernel = true;
    program->source.registers = registers;
    function_free(&program->function);
    return function_decode(&program->function, program->arch ? program->arch : hopper(),
                           &program->source, &program->err) &&
           function_analyse(&program->function, registers, registers, &program->err);
}

static inline void assert_says(const struct error *err, const char *text)
{
    if (!strstr(err->message, text))
        fail_msg("\"%s\" does not say \"%s\"", err->message, text);
}

/* Each test gets an empty program as its state. */
static inline int program_new(void **state)
{
    *state = test_calloc(1, sizeof(struct program));
    return 0;
}

static inline int program_free(void **state)
{
    function_free(&((struct program *)*state)->function);
    test_free(*state);
    return 0;
}

#define PROGRAM_TEST(test) cmocka_unit_test_setup_teardown(test, program_new, program_free)
