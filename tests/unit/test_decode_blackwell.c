/* What the comparison with nvdisasm cannot check of Blackwell's tables. */
#include "base/modes.h"
#include "base/util.h"
#include "sass/print.h"
#include "sass/traced_registers.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

/* LDTM.16dp256bit.x4 R8, tmem[UR6] */
static const struct sass_word load = {0x00000006000879ee, 0x000ea40008120000};
/* STTM.16dp256bit.x4 tmem[UR4+0x100020], R4 */
static const struct sass_word store = {0x10002004000079ed, 0x0005e40008120004};
/* UTCHMMA tmem[UR12], gdesc[UR6], tmem[UR17], tmem[UR30], idesc[UR31], UPT */
static const struct sass_word multiply = {0x00ff1e060c0079ea, 0x0003e2000b800011};
/* DFMA R40, R48, R40, R90 */
static const struct sass_word fused = {0x000000283028722b, 0x000fe2000000005a};

static struct sass_insn decode(unsigned sm, struct sass_word word)
{
    struct sass_insn insn;
    assert_true(sass_decode(sass_arch_find(sm), word, &insn));
    return insn;
}

static struct sass_word with(struct sass_word word, struct sass_field field, uint64_t value)
{
    sass_set(&word, field, value);
    return word;
}

static void uniform_registers_end_at_79(void **state)
{
    (void)state;
    /* LDCU.64 UR0, c[0x0][0x358] */
    struct sass_word word = {0x00006b00ff0077ac, 0x000e220008000a00};
    struct sass_field result = {16, 8};

    struct sass_insn insn = decode(100, with(word, result, 62));
    assert_true(regset_has(&insn.defs, REG_UR0 + 63));
    insn = decode(100, with(word, result, 78));
    assert_true(regset_has(&insn.defs, REG_UR0 + 79));
    insn = decode(100, with(word, result, 255));
    assert_int_equal(insn.operands[0].reg, REG_URZ);
    assert_int_equal(regset_next(&insn.defs, 0), REG_END);

    for (unsigned number = 79; number < 255; number++)
        assert_false(sass_decode(sass_arch_find(100), with(word, result, number), &insn));
}

static void the_scale_factors_have_a_reuse_bit_of_their_own(void **state)
{
    (void)state;
    /* QMMA.SF.16832.F32.E4M3.E5M2.E8 R8, R100, R68, R8, R121, R136, URZ */
    struct sass_word plain = {0x788079446408747a, 0x000fe2000000be08};
    struct sass_word word = with(plain, SASS_FIELD(51, 1), 1);
    struct sass_insn insn = decode(120, word);
    assert_true(sass_clear_reuse(&insn, &word));
    assert_memory_equal(&word, &plain, sizeof word);
    assert_false(sass_clear_reuse(&insn, &word));

    /* MOV R2, 0x80000, in which that bit is data */
    word = (struct sass_word){0x0008000000027802, 0x000fe20000000f00};
    insn = decode(120, word);
    assert_false(sass_clear_reuse(&insn, &word));
}

static void tensor_memory_has_addresses_of_its_own(void **state)
{
    (void)state;
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    struct sass_insn insn = decode(100, with(store, SASS_FIELD(72, 8), 1));
    assert_int_equal(sass_memory_operands(&insn, memory), 0);
    assert_true(sass_tensor_cells(&insn, memory));
    assert_int_equal(memory->space, 10);
    assert_int_equal(memory->base, REG_RZ);
    assert_int_equal(memory->uniform, REG_UR0 + 4);
    assert_int_equal(memory->offset, 0x1100020);
    assert_int_equal(memory->data, 4);
    assert_int_equal(memory->size, 16);
    assert_true(memory->stores && !memory->loads);

    insn = decode(100, multiply);
    assert_false(sass_tensor_cells(&insn, memory));
}

static void half_of_a_split_load_keeps_the_other_lanes(void **state)
{
    (void)state;
    assert_false(decode(100, load).flags & INSN_PARTIAL_WRITE);
    assert_true(decode(100, with(load, SASS_FIELD(87, 1), 1)).flags & INSN_PARTIAL_WRITE);
}

static void records_name_every_operand_of_the_tensor_cores(void **state)
{
    (void)state;
    static const uint8_t numbers[] = {12, 6, 17, 30, 31};
    struct sass_traced_registers traced;
    struct sass_insn insn = decode(100, multiply);
    sass_trace_registers(&insn, &traced);
    assert_int_equal(insn.categories, BIT(CATEGORY_MMA));
    assert_int_equal(traced.count, 0);
    assert_int_equal(traced.uniform_count, sizeof numbers);
    assert_memory_equal(traced.uniform_numbers, numbers, sizeof numbers);

    insn = decode(100, with(load, SASS_FIELD(32, 8), 255));
    sass_trace_registers(&insn, &traced);
    assert_int_equal(traced.count, 16);
    assert_int_equal(traced.registers[15], 23);
    assert_int_equal(traced.uniform_count, 1);
    assert_int_equal(traced.uniform_numbers[0], 255);
}

/* The libraries of CUDA 13.0 show no scoreboard on sm_100, but later ones do. */
static void doubles_need_both_a_scoreboard_and_their_latency(void **state)
{
    (void)state;
    static const unsigned architectures[] = {100, 103, 110, 120, 121};
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        struct sass_insn insn = decode(architectures[i], fused);
        assert_true(insn.flags & INSN_ASYNC);
        assert_int_equal(insn.latency, 12);
    }
}

static void assert_text(unsigned sm, struct sass_word word, const char *expected)
{
    struct buffer text = {0};
    struct sass_insn insn = decode(sm, word);
    sass_print(&insn, 0, &text);
    assert_string_equal(buffer_string(&text), expected);
    buffer_free(&text);
}

static void plain_text_names_the_new_operands(void **state)
{
    (void)state;
    assert_text(100, store, "STTM tmem[UR4+0x100020], R4 ;");
    assert_text(100, multiply,
                "UTCHMMA tmem[UR12], gdesc[UR6], tmem[UR17], tmem[UR30], idesc[UR31], UPT ;");
    assert_text(120, (struct sass_word){0xf4d7600000047482, 0x000fe2000841efff},
                "UMOV UR4, 0x41effff4d7600000 ;");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(uniform_registers_end_at_79),
        cmocka_unit_test(the_scale_factors_have_a_reuse_bit_of_their_own),
        cmocka_unit_test(tensor_memory_has_addresses_of_its_own),
        cmocka_unit_test(half_of_a_split_load_keeps_the_other_lanes),
        cmocka_unit_test(records_name_every_operand_of_the_tensor_cores),
        cmocka_unit_test(doubles_need_both_a_scoreboard_and_their_latency),
        cmocka_unit_test(plain_text_names_the_new_operands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
