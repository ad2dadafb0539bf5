/* Which instructions are delay points, and the verifier's rules for their probes. */
#include "base/file.h"
#include "base/util.h"
#include "sass/delay_points.h"

#include "../support/relocated.h"

#include <limits.h>
#include <stdio.h>

static const char patterns[] = "SYNCS.EXCH,SYNCS.PHASECHK.TRANS64.TRYWAIT,"
                               "SYNCS.ARRIVE.TRANS64.RED.A1T0,UTMALDG,UTMASTG,UTMAREDG,"
                               "WARPGROUP.DEPBAR.LE,UTCBAR,UTCHMMA,UTCIMMA,UTCOMMA,UTCQMMA,LD,ST";

/* Forms that differ only in the modifiers that matter here. */
static const char *const further_lines[] = {
    "000e64000180001d 0000001c001d738d | ATOMS.CAST.SPIN",
    "000ea4000800007f 00a00000030085a7 | SYNCS.PHASECHK.TRANS64",
    "0002a6000800017f 00a00000030075a7 | SYNCS.PHASECHK.TRANS64.TRYWAIT",
    "0022e20008000100 00a00004083f85b2 | SYNCS.EXCH.64",
    "0003e80008000016 00a00000ffff89a7 | SYNCS.ARRIVE.TRANS64",
    "000ff00008100016 00a000ffffff79a7 | SYNCS.ARRIVE.TRANS64.A1T0",
    "000fe40008100407 000000ffffff79a7 | SYNCS.ARRIVE.TRANS64.RED.A1T0",
    "020fcc0000000000 00000000000079c5 | WARPGROUP.ARRIVE",
    "000fe60000010100 00008000000079c5 | WARPGROUP.DEPBAR.LE",
};

static unsigned count_disagreement(unsigned sm, const char *line)
{
    char *rest;
    struct sass_word word = {.high = strtoull(line, &rest, 16)};
    word.low = strtoull(rest, &rest, 16);
    rest += strlen(" | ");
    if (*rest == '@')
        rest = strchr(rest, ' ') + 1;

    char mnemonic[128];
    snprintf(mnemonic, sizeof mnemonic, "%.*s", (int)strcspn(rest, " "), rest);
    struct sass_insn insn;
    assert_true(sass_decode(sass_arch_find(sm), word, &insn));
    if (sass_is_delay_point(&insn) == filters_select(patterns, mnemonic, ""))
        return 0;
    print_error("%s\n", line);
    return 1;
}

static unsigned count_disagreements(unsigned sm)
{
    char path[PATH_MAX];
    struct buffer table = {0};
    struct error err;
    unsigned disagreements = 0;
    snprintf(path, sizeof path, "%s/sm%u_encodings.txt", TEST_DATA, sm);
    assert_true(file_read(path, SIZE_MAX, &table, &err));
    char *rest = (char *)buffer_string(&table);
    for (char *line = strsep(&rest, "\n"); rest; line = strsep(&rest, "\n"))
        disagreements += *line == '#' ? 0 : count_disagreement(sm, line);
    buffer_free(&table);
    return disagreements;
}

static void the_tables_find_the_points_that_the_text_would(void **state)
{
    (void)state;
    static const unsigned architectures[] = {75, 80, 86, 89, 90, 100, 103, 110, 120};
    unsigned disagreements = 0;
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        disagreements += count_disagreements(architectures[i]);
    for (size_t i = 0; i < COUNT_OF(further_lines); i++)
        disagreements += count_disagreement(90, further_lines[i]);
    assert_int_equal(disagreements, 0);
}

static uint32_t last_before(const struct relocated *code, uint32_t at, enum sass_op op)
{
    while (decoded(code->words[--at]).op != op)
        ;
    return at;
}

static void assert_refused(struct program *p, const struct relocated *code, const char *rule)
{
    assert_false(verify(&p->function, code, &p->err));
    assert_says(&p->err, rule);
}

static void mistakes_in_a_delay_are_caught(void **state)
{
    struct program *p = *state;
    put(p, loading_stack_pointer());
    put(p, with(encode_mov(2, from_reg(REG_UR0 + 5)), SASS_WAIT_MASK, 1 << 1));
    uint32_t load = put(p, encode_guarded(loading(4, 2, 0), when(REG_P0)));
    put(p, with(encode_nop(), SASS_WAIT_MASK, 1 << 0));
    put_reads(p, 30);
    put(p, EXIT);
    assert_true(assemble(p, 32));

    p->source.name = "kernel";
    struct config config;
    config_defaults(&config);
    config.modes = BIT(MODE_DELAY);
    config.instr_begin = load;
    config.instr_end = load + 1;
    config.delay.patterns = "*";
    config.delay.ns = 1000;
    config.delay.chance = 1;
    struct relocated code = relocate_with(&p->function, &config);
    assert_int_equal(code.probe_count, 1);

    struct regset counter = code.own_uniforms;
    regset_insert(&code.own_uniforms, REG_UR0 + 5);
    assert_refused(p, &code, "the program names a uniform register of the probes");
    code.own_uniforms = (struct regset){0};
    assert_refused(p, &code, "a uniform register outside the warp's state is written");
    code.own_uniforms = counter;

    p->function.delayed[load + 1] = true;
    assert_refused(p, &code, "a delay point has no probe");
    p->function.delayed[load + 1] = false;

    uint32_t vote = last_before(&code, code.moved_to[load], OP_VOTE);
    code.words[vote] = erased(code.words[vote]);
    assert_refused(p, &code, "lanes may leave a probe's loop at different times");
    relocated_free(&code);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tables_find_the_points_that_the_text_would),
        PROGRAM_TEST(mistakes_in_a_delay_are_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
