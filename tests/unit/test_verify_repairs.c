/* Plants mistakes in what the rewriter does for unusual code: an RPC value, a LEPC that gives
   its own address, and a kernel with no stack. */
#include "../support/relocated.h"

#define LEPC_R8 WORD(0x000fe40000000000, 0x000000000008734e)

/* Spoils the nth word with that opcode after the first original instruction, then undoes that. */
static void assert_caught(struct program *p, struct relocated *code, enum sass_op op, unsigned nth,
                          struct sass_field field, const char *rule)
{
    struct sass_word *word = &code->words[code->moved_to[0]];
    struct sass_insn insn;
    do
        assert_true(sass_decode(p->function.arch, *++word, &insn));
    while (insn.op != op || nth-- > 0);

    struct sass_word sound = *word;
    *word = field.width ? with(sound, field, sass_get(sound, field) ^ 1) : erased(sound);
    assert_false(verify(&p->function, code, &p->err));
    assert_says(&p->err, rule);
    *word = sound;
}

#define ERASED SASS_FIELD(0, 0)

static void an_rpc_value_outlives_probes(void **state)
{
    struct program *p = *state;
    put(p, encode_rpc_save(0, 4));
    put(p, writing(4));
    put(p, encode_rpc_restore(4, 0));
    put(p, EXIT);
    assert_true(assemble(p, 32));
    struct relocated code = relocate_alone(&p->function, BIT(MODE_REG), false);

    const char *wrongly = "a value in RPC is saved or restored wrongly";
    assert_caught(p, &code, OP_RPCMOV, 0, ERASED, wrongly);
    assert_caught(p, &code, OP_RPCMOV, 1, SASS_RPC_HALF, wrongly);
    assert_caught(p, &code, OP_STL, 0, ERASED, wrongly);
    assert_caught(p, &code, OP_RPCMOV, 2, SOURCE_B, wrongly);
    assert_caught(p, &code, OP_RPCMOV, 3, ERASED, "not restored");

    /* The probe ahead of the first instruction saves nothing, and rightly so. */
    p->function.holds_rpc[0] = true;
    assert_false(verify(&p->function, &code, &p->err));
    assert_says(&p->err, "a branch may overwrite a value in RPC");
    relocated_free(&code);
}

static void an_rpc_value_kept_across_blocks_is_declined(void **state)
{
    struct program *p = *state;
    put(p, encode_rpc_save(0, 4));
    put_jump(p, encode_branch(), 2);
    put(p, encode_rpc_restore(4, 0));
    put(p, EXIT);
    assert_false(assemble(p, 32));
    assert_says(&p->err, "0x20: it keeps a value where a branch may overwrite it");
}

static void a_moved_lepc_is_corrected(void **state)
{
    struct program *p = *state;
    p->arch = sass_arch_find(80);
    put(p, LEPC_R8);
    put(p, reading(8));
    put(p, EXIT);
    assert_true(assemble(p, 32));
    struct relocated code = relocate_alone(&p->function, BIT(MODE_OPCODE), false);

    assert_caught(p, &code, OP_MOV, 0, SASS_IMMEDIATE, "a moved LEPC is corrected wrongly");
    assert_caught(p, &code, OP_IMAD, 0, SASS_IMMEDIATE, "a moved LEPC is corrected wrongly");
    assert_caught(p, &code, OP_IMAD, 0, ERASED, "a moved LEPC is not corrected");
    relocated_free(&code);
}

static void a_kernel_without_a_stack_spills_through_a_uniform_register(void **state)
{
    struct program *p = *state;
    put(p, writing(REG_STACK_POINTER));
    put(p, encode_nop());
    put_reads(p, 14);
    put(p, EXIT);
    assert_true(assemble(p, 16));
    assert_int_equal(p->function.spill_base, REG_RZ);
    p->function.spill_base = REG_UR0 + 6;
    struct relocated code = relocate_alone(&p->function, BIT(MODE_REG), false);

    assert_caught(p, &code, OP_STL, 0, SASS_FIELD(64, 6), "a spill lies outside the stack");
    assert_caught(p, &code, OP_LDL, 0, SOURCE_B, "a spill lies outside the stack");
    relocated_free(&code);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROGRAM_TEST(an_rpc_value_outlives_probes),
        PROGRAM_TEST(an_rpc_value_kept_across_blocks_is_declined),
        PROGRAM_TEST(a_moved_lepc_is_corrected),
        PROGRAM_TEST(a_kernel_without_a_stack_spills_through_a_uniform_register),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
