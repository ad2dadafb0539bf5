#include "base/file.h"
#include "base/modes.h"
#include "base/util.h"
#include "sass/print.h"
#include "sass/tables/index.h"
#include "sass/tma.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#undef fail
#include <cmocka.h>

static const struct sass_arch *hopper(void)
{
    return sass_arch_find(90);
}

static struct sass_insn decode(uint64_t high, uint64_t low)
{
    struct sass_insn insn;
    assert_true(sass_decode(hopper(), (struct sass_word){low, high}, &insn));
    return insn;
}

/* As in the table of encodings: "R4:2 P0", or "-". */
static void print_set(const struct regset *set, struct buffer *text)
{
    if (regset_next(set, 0) == REG_END)
        buffer_puts(text, " -");
    REGSET_FOR_EACH (reg, set) {
        buffer_putc(text, ' ');
        sass_print_register(reg, text);
        unsigned run = 1;
        for (; reg < REG_P0 && regset_has(set, reg + 1); reg++)
            run++;
        if (run > 1)
            buffer_printf(text, ":%u", run);
    }
}

static const struct sass_form *check_line(const struct sass_arch *arch, const char *line)
{
    char *rest = NULL;
    uint64_t high = strtoull(line, &rest, 16);
    struct sass_insn insn;
    if (!sass_decode(arch, (struct sass_word){strtoull(rest, &rest, 16), high}, &insn))
        fail_msg("unknown on sm_%u: %s", arch->sm, line);

    const char *mnemonic = rest + strlen(" | ");
    if (*mnemonic == '@')
        mnemonic = strchr(mnemonic, ' ') + 1;
    bool was_renamed = strncmp(mnemonic, "RED.", 4) == 0; /* to REDG, from Hopper on */
    struct buffer expected = {0};
    buffer_printf(&expected, "%.*s%s %s", (int)strcspn(mnemonic, ". "), mnemonic,
                  was_renamed ? "G" : "", strstr(mnemonic, " | ") + strlen(" | "));

    struct buffer decoded = {0};
    buffer_puts(&decoded, sass_op_name(insn.op));
    print_set(&insn.defs, &decoded);
    buffer_puts(&decoded, " |");
    print_set(&insn.uses, &decoded);

    assert_string_equal(buffer_string(&decoded), buffer_string(&expected));
    buffer_free(&decoded);
    buffer_free(&expected);
    return insn.form;
}

enum {
    HIGHEST_SM = 200,
    MAX_ENCODINGS = 4096,
};

struct rows {
    const struct sass_form *forms[MAX_ENCODINGS];
    size_t count;
};

static void check_encodings(const struct sass_arch *arch, struct rows *reached)
{
    struct buffer path = {0};
    struct buffer table = {0};
    struct error err;
    buffer_printf(&path, "%s/sm%u_encodings.txt", TEST_DATA, arch->sm);
    if (!file_read(buffer_string(&path), SIZE_MAX, &table, &err))
        fail_msg("%s", err.message);

    char *rest = (char *)buffer_string(&table);
    for (char *line = strsep(&rest, "\n"); rest; line = strsep(&rest, "\n")) {
        if (*line != '#' && reached->count < MAX_ENCODINGS)
            reached->forms[reached->count++] = check_line(arch, line);
    }
    buffer_free(&table);
    buffer_free(&path);
}

static void assert_reached(const struct rows *reached, const struct sass_form *form)
{
    for (size_t i = 0; i < reached->count; i++) {
        if (reached->forms[i] == form)
            return;
    }
    fail_msg("no encoding for %s 0x%x", sass_op_name(form->op), form->opcodes[0]);
}

/* A row that architectures share needs an encoding for only one of them. */
static void every_row_decodes_its_known_encoding(void **state)
{
    (void)state;
    static struct rows reached;
    unsigned generations = 0;
    for (unsigned sm = 0; sm <= HIGHEST_SM; sm++) {
        const struct sass_arch *arch = sass_arch_find(sm);
        if (arch && !(generations & arch->generation))
            check_encodings(arch, &reached);
        generations |= arch ? arch->generation : 0;
    }
    for (unsigned sm = 0; sm <= HIGHEST_SM; sm++) {
        const struct sass_arch *arch = sass_arch_find(sm);
        for (size_t i = 0; arch && arch->tables[i]; i++) {
            for (size_t row = 0; row < arch->tables[i]->count; row++)
                assert_reached(&reached, &arch->tables[i]->forms[row]);
        }
    }
}

static void volta_has_no_tables(void **state)
{
    (void)state;
    assert_non_null(sass_arch_find(90));
    assert_null(sass_arch_find(70));
}

static void unknown_words_leave_no_facts(void **state)
{
    (void)state;
    static const struct sass_word words[] = {
        {0, 0},
        {0x0000000402047981, 0x000ea2000c1e1f00}, /* LDG of size 7 */
        {0x000000000008734e, 0x000fe20000000000}, /* LEPC of its own address */
    };
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        struct sass_insn insn;
        assert_false(sass_decode(hopper(), words[i], &insn));
        assert_int_equal(insn.op, OP_UNKNOWN);
        assert_int_equal(insn.operand_count, 0);
        assert_int_equal(regset_next(&insn.uses, 0), REG_END);
    }
}

static void offsets_are_set_up_to_their_limits(void **state)
{
    (void)state;
    static const struct {
        struct sass_word word;
        int bits;
    } cases[] = {
        {{0x0000000200007947, 0x000fea0003800000}, 58}, /* BRA.DIV */
        {{0x0000000000037945, 0x000fe20003800000}, 32}, /* BSSY B3 */
        {{0x000000000014794e, 0x000fe20000000000}, 58}, /* LEPC R20 */
        {{0x0000000014007950, 0x000fea0003c00000}, 58}, /* RET.REL R20 */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t limit = INT64_C(1) << (cases[i].bits - 1);
        const int64_t offsets[] = {16, -16, 0x12340, -limit, limit - 16, 0};
        struct sass_word word = cases[i].word;
        for (size_t k = 0; k < COUNT_OF(offsets); k++) {
            assert_true(sass_set_offset(hopper(), &word, offsets[k]));
            assert_int_equal(decode(word.high, word.low).offset, offsets[k]);
        }
        assert_false(sass_set_offset(hopper(), &word, limit));
        assert_false(sass_set_offset(hopper(), &word, -limit - 16));
        assert_memory_equal(&word, &cases[i].word, sizeof word);
    }

    struct sass_word absolute_return = {0x0000000014007950, 0x000fea0003e00000};
    assert_false(sass_set_offset(hopper(), &absolute_return, 16));
}

static void writes_that_may_not_happen_are_partial(void **state)
{
    (void)state;
    static const struct {
        struct sass_word word;
        bool partial;
    } cases[] = {
        {{0x000000181008723c, 0x000fe20000001828}, false}, /* HMMA */
        {{0x000000181008723c, 0x000fe20000801828}, true},  /* HMMA ..., UP6 */
        {{0x0000000402047981, 0x000ea2000c1e1900}, false}, /* LDG */
        {{0x0000000402047981, 0x000ea2000c1e1901}, true},  /* LDG ..., P6 */
        {{0x0000001800087202, 0x000fe20000000f00}, false}, /* MOV */
        {{0x0000001800087202, 0x000fe20000000300}, true},  /* MOV ..., 0x3 */
        {{0x0000001810007804, 0x000fe20000000000}, false}, /* R2P PR, R16, 0x18 */
        {{0x0000001810007204, 0x000fe20000000000}, true},  /* R2P PR, R16, R24 */
        {{0x00000000100872ca, 0x000fe20000100000}, true},  /* R2UR.OR P0 */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sass_insn insn = decode(cases[i].word.high, cases[i].word.low);
        assert_int_equal((insn.flags & INSN_PARTIAL_WRITE) != 0, cases[i].partial);
    }
}

static void latency_is_longer_for_a_predicate(void **state)
{
    (void)state;
    assert_int_equal(decode(0x000fe20007ffe028, 0x0000001810087210).latency, 8);  /* IADD3 */
    assert_int_equal(decode(0x000fe20007f1e028, 0x0000001810087210).latency, 14); /* with P0 */
    assert_int_equal(decode(0x000fe20000001828, 0x000000181008723c).latency, 36); /* HMMA */
}

static void waits_and_register_counts_are_read(void **state)
{
    (void)state;
    struct sass_insn depbar = decode(0x000fc80000000000, 0x0000d0c00000791a); /* .LE SB5, 0x3 */
    assert_int_equal(depbar.depbar_scoreboard, 5);
    assert_int_equal(depbar.depbar_count, 3);

    struct sass_insn wait = decode(0x000fe40000010100, 0x00008000000079c5); /* .LE gsb0, 0x1 */
    assert_int_equal(wait.depbar_scoreboard, SASS_NO_SCOREBOARD);
    assert_int_equal(wait.depbar_count, 1);
    assert_int_equal(wait.categories, BIT(CATEGORY_SYNC));

    assert_int_equal(decode(0x000e240008000600, 0x000000e8000079c8).register_count, 232);

    struct sass_insn branch = decode(0x000fea0004800000, 0x0000000000042947); /* @P2 BRA !P1 */
    assert_int_equal(branch.guard.reg, REG_P0 + 2);
    assert_int_equal(branch.condition.reg, REG_P0 + 1);
    assert_true(branch.condition.negated);
}

static void only_a_tensor_load_has_a_barrier(void **state)
{
    (void)state;
    struct sass_tma tma;
    struct sass_insn load = decode(0x0001e20008008000, 0x00000008140075b4); /* [UR8], [UR20] */
    assert_true(sass_tma_operands(&load, &tma));
    assert_int_equal(tma.barrier, REG_UR0 + 9);
    assert_int_equal(tma.coordinates, REG_UR0 + 10);
    assert_int_equal(load.categories, BIT(CATEGORY_TMA));

    struct sass_insn store = decode(0x0001e20008008000, 0x0000000c040073b5); /* [UR12], [UR4] */
    assert_true(sass_tma_operands(&store, &tma));
    assert_int_equal(tma.barrier, REG_URZ);
    assert_int_equal(tma.coordinates, REG_UR0 + 13);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_decodes_its_known_encoding),
        cmocka_unit_test(volta_has_no_tables),
        cmocka_unit_test(unknown_words_leave_no_facts),
        cmocka_unit_test(offsets_are_set_up_to_their_limits),
        cmocka_unit_test(writes_that_may_not_happen_are_partial),
        cmocka_unit_test(latency_is_longer_for_a_predicate),
        cmocka_unit_test(waits_and_register_counts_are_read),
        cmocka_unit_test(only_a_tensor_load_has_a_barrier),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
