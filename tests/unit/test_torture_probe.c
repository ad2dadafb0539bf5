/* What the torture probe overwrites, and what it leaves alone. */
#include "../support/relocated.h"

enum {
    REGISTERS = 40,
    USABLE = REGISTERS - SASS_HIDDEN_REGISTERS,
    SPARE_UNIFORM = REG_UR0 + 20,
};

static struct relocated tortured(struct program *p, uint32_t begin, uint32_t end)
{
    struct config config;
    config_defaults(&config);
    config_only_torture(&config);
    config.instr_begin = begin;
    config.instr_end = end;
    struct probe_set set = config_probes(&config);
    struct planner planner = {.set = &set};
    regset_insert(&planner.spare_uniforms, SPARE_UNIFORM);
    struct probe_channel channel = {.state = REG_UR0, .chunk_size = set.chunk_size};
    struct relocated code = {0};
    bool ok = assemble(p, REGISTERS) && relocate(&p->function, &planner, channel, &code, &p->err);
    code.registers = REGISTERS;
    if (!ok || !verify(&p->function, &code, &p->err)) {
        fail_msg("%s", p->err.message);
        abort();
    }
    assert_int_equal(planner.sites.count, 0);
    return code;
}

/* The registers that the probe before an instruction gives to the words with one opcode. */
struct usage {
    struct regset written;
    struct regset read;
};

static struct usage usage_of(const struct relocated *code, uint32_t index, enum sass_op op)
{
    struct usage usage = {0};
    for (uint32_t at = code->moved_to[index - 1] + 1; at < code->moved_to[index]; at++) {
        struct sass_insn insn = decoded(code->words[at]);
        if (insn.op == op) {
            regset_add(&usage.written, &insn.defs);
            regset_add(&usage.read, &insn.uses);
        }
    }
    return usage;
}

static void it_overwrites_and_checks_all_that_is_free(void **state)
{
    struct program *p = *state;
    put(p, loading(30, 2, 0)); /* never read */
    put(p, FENCE_FOR_HGMMA);
    uint32_t fenced = put(p, HGMMA_R24_TO_R27);
    put(p, WAIT_FOR_HGMMA);
    put(p, encode_guarded(reading(20), when(REG_P0 + 2)));
    put(p, EXIT);
    struct relocated code = tortured(p, 0, UINT32_MAX);

    struct regset moved = usage_of(&code, fenced, OP_MOV).written;
    struct regset spilled = usage_of(&code, fenced, OP_STL).read;
    struct regset summed = usage_of(&code, fenced, OP_IADD3).read;
    for (sass_reg reg = 2; reg != REGISTERS; reg++) {
        bool is_free = reg != 20 && (reg < 24 || reg > 27) && reg < USABLE;
        if (is_free)
            assert_true(regset_has(&moved, reg) || regset_has(&spilled, reg));
        if (!regset_has(&spilled, reg))
            assert_true(regset_has(&moved, reg) == is_free && regset_has(&summed, reg) == is_free);
        else
            assert_true(is_free || reg == 20);
    }
    struct regset predicates = usage_of(&code, fenced, OP_LOP3).written;
    struct regset uniforms = usage_of(&code, fenced, OP_UIADD3).written;
    for (sass_reg reg = REG_P0; reg != REG_PT; reg++)
        assert_int_equal(regset_has(&predicates, reg), reg != REG_P0 + 2);
    assert_int_equal(regset_next(&uniforms, REG_R0), SPARE_UNIFORM);
    assert_int_equal(regset_next(&uniforms, SPARE_UNIFORM + 1), REG_END);

    code.may_trap = false;
    assert_false(verify(&p->function, &code, &p->err));
    assert_says(&p->err, "has no place in a probe");
    relocated_free(&code);
}

static void live_registers_take_turns_to_be_spilled(void **state)
{
    struct program *p = *state;
    put(p, loading_stack_pointer());
    for (unsigned i = 0; i < 200; i++)
        put(p, encode_nop());
    put_reads(p, 24);
    put(p, EXIT);
    struct relocated code = tortured(p, 0, UINT32_MAX);

    struct regset restored = {0};
    for (uint32_t index = 1; index <= 200; index++) {
        struct usage reloads = usage_of(&code, index, OP_LDL);
        struct usage predicates = usage_of(&code, index, OP_P2R);
        regset_add(&restored, &reloads.written);
        regset_add(&restored, &predicates.read);
    }
    for (sass_reg reg = 2; reg < 24; reg++)
        assert_true(regset_has(&restored, reg) && regset_has(&restored, REG_P0 + reg % 7));
    relocated_free(&code);
}

static void it_keeps_to_the_interval(void **state)
{
    struct program *p = *state;
    put_reads(p, 6);
    put(p, EXIT);
    struct relocated code = tortured(p, 2, 4);
    for (uint32_t index = 1; index < 6; index++)
        assert_int_equal(code.moved_to[index] > code.moved_to[index - 1] + 1,
                         index == 2 || index == 3);
    relocated_free(&code);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROGRAM_TEST(it_overwrites_and_checks_all_that_is_free),
        PROGRAM_TEST(live_registers_take_turns_to_be_spilled),
        PROGRAM_TEST(it_keeps_to_the_interval),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
