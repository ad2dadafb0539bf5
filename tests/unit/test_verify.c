/* Plants a mistake for each of the verifier's rules. */
#include "../support/relocated.h"
#include "base/util.h"

#define MEMORY_OFFSET SASS_FIELD(40, 24)
#define UNIFORM_BASE SASS_FIELD(64, 8)
#define R2P_FROM_R16 WORD(0x000fe20000000000, 0x0000004010007804)
#define DSETP_P0 WORD(0x000fe20003f04000, 0x000000040200722a)
#define PREDICATE_OUT SASS_FIELD(81, 3)
#define PREDICATE_IN SASS_FIELD(87, 4)

/* Instructions of the kernel below. */
enum {
    LOOP = 3,
    COMPARE,
    BRANCH,
    COLLECTIVE = 7,
    FIRST_READ = 10,
};

static struct program program;
static struct relocated code;
static struct relocated sound;
static struct sass_word words[8 * PROGRAM_WORDS];
static uint32_t moved_to[PROGRAM_WORDS];

static void restore(void)
{
    code = sound;
    code.words = memcpy(words, sound.words, sound.count * sizeof *words);
    code.moved_to = memcpy(moved_to, sound.moved_to, program.count * sizeof *moved_to);
}

/* In its loop every register is live, and a load and a wgmma are in flight. Both probes there
   borrow R28, R22 and R20, and the second has to save a predicate too. */
static int relocate_kernel(void **state)
{
    (void)state;
    struct program *p = &program;
    put(p, loading_stack_pointer());
    put(p, loading(4, 2, 0));
    put(p, HGMMA_R24_TO_R27);
    put(p, with(encode_add(6, 6, from_number(1)), SASS_WAIT_MASK, 1 << 1));
    struct sass_word compare = encode_compare(REG_P0, COMPARE_GT, 6, from_reg(7), unless(REG_PT));
    put(p, with(with(with(compare, SASS_STALL, 1), SASS_KEEP_ISSUING, 1), SASS_REUSE, 1));
    put_jump(p, encode_guarded(encode_branch(), when(REG_P0)), LOOP);
    put(p, with(WAIT_FOR_HGMMA, SASS_WAIT_MASK, 1 << 0));
    put_jump(p, COLLECTIVE_BEGIN, FIRST_READ);
    put(p, encode_nop());
    put(p, COLLECTIVE_END);
    put_reads(p, 30);
    put(p, EXIT);
    assert_true(assemble(p, 32));

    sound = relocate_alone(&p->function, BIT(MODE_OPCODE), true);
    assert_true(sound.count <= COUNT_OF(words));
    restore();
    return 0;
}

static int free_kernel(void **state)
{
    (void)state;
    relocated_free(&sound);
    function_free(&program.function);
    return 0;
}

static void caught(const char *mistake, const char *rule)
{
    struct error err = {"nothing"};
    bool is_accepted = verify(&program.function, &code, &err);
    restore();
    if (is_accepted || !strstr(err.message, rule))
        fail_msg("for %s, the verifier says %s", mistake, err.message);
}

/* The nth word with that opcode, from `at` on. */
static uint32_t find(uint32_t at, enum sass_op op, unsigned nth)
{
    while (decoded(sound.words[at]).op != op || nth-- > 0)
        assert_true(++at < sound.count);
    return at;
}

static uint32_t in_probe(enum sass_op op, unsigned nth)
{
    return find(sound.moved_to[LOOP - 1] + 1, op, nth);
}

static uint32_t in_routine(enum sass_op op, unsigned nth)
{
    uint32_t call = in_probe(OP_BRA, 1);
    struct sass_insn insn = decoded(sound.words[call]);
    return find(sass_target(&insn, call), op, nth);
}

static void set(uint32_t at, struct sass_field field, uint64_t value)
{
    sass_set(&words[at], field, value);
}

static void erase(uint32_t at)
{
    words[at] = erased(words[at]);
}

static void replace(uint32_t at, struct sass_word word)
{
    words[at] = with(word, SASS_STALL, SASS_MAX_STALL);
}

static void mistakes_in_the_copy(void **state)
{
    (void)state;
    erase(moved_to[LOOP]);
    caught("a dropped instruction", "an original instruction has changed");
    set(moved_to[LOOP], SASS_IMMEDIATE, 2);
    caught("an altered instruction", "an original instruction has changed");
    set(moved_to[LOOP], SASS_WAIT_MASK, 0);
    caught("an instruction that lost its wait", "an original instruction has changed");
    words[moved_to[LOOP] - 1] = words[moved_to[LOOP]];
    caught("a doubled instruction", "overwritten without being saved");
    words[moved_to[LOOP]] = sound.words[moved_to[COMPARE]];
    words[moved_to[COMPARE]] = sound.words[moved_to[LOOP]];
    caught("swapped instructions", "an original instruction has changed");
    moved_to[program.count - 1] = code.first_routine;
    caught("a copy that ends early", "an instruction is missing");
    retarget(words, moved_to[BRANCH], moved_to[LOOP]);
    caught("a branch that skips its target's probe", "a branch leads to the wrong place");
    set(moved_to[COMPARE], SASS_REUSE, 1);
    caught("a reuse flag ahead of a probe", "an operand is cached across a probe");
    moved_to[COLLECTIVE + 2]++;
    retarget(words, FIRST_READ, moved_to[COLLECTIVE + 2] + 1);
    retarget(words, moved_to[COLLECTIVE], moved_to[COLLECTIVE + 2] + 1);
    caught("a probe in a collective region", "a probe stands where none may");
}

static void mistakes_in_the_layout(void **state)
{
    (void)state;
    retarget(words, LOOP, moved_to[COMPARE]);
    caught("a pad that leads to the next instruction", "a landing pad does not lead");
    retarget(words, 0, code.first_copy);
    caught("an entry that skips the prologue", "a landing pad does not lead");
    words[LOOP] = encode_guarded(words[LOOP], when(REG_P0));
    caught("a guarded pad", "a landing pad is not a plain branch");
    code.first_copy = program.count;
    caught("a kernel without a prologue", "the prologue is misplaced");
    code.count = code.first_routine - 1;
    caught("truncated code", "the code is too short");
    code.state = REG_UR0 + 6;
    caught("state in the wgmma's descriptor", "the program names a register of the warp's state");
    code.plain_copy = code.first_copy;
    caught("a plain copy amid the probes", "a plain copy cannot stand here");
    code.plain_copy = code.count;
    code.count += program.count;
    memcpy(&words[code.plain_copy], program.words, program.count * sizeof *words);
    erase(code.plain_copy + LOOP);
    caught("a plain copy that lacks an instruction", "the plain copy differs from the original");
    code.registers = 24;
    caught("too low a register count", "more registers than the twin has");
    code.registers = 40;
    program.function.changes_register_count = true;
    caught("more registers for setmaxnreg", "the register count of a setmaxnreg kernel");
    program.function.changes_register_count = false;
}

static void mistakes_in_saving_and_restoring(void **state)
{
    (void)state;
    erase(in_probe(OP_STL, 1));
    caught("a missing spill", "a live register is overwritten without being saved");
    erase(in_probe(OP_LDL, 1));
    caught("a missing reload", "a borrowed register is not restored");
    erase(in_probe(OP_P2R, 0));
    caught("a missing predicate save", "a live register is overwritten without being saved");
    uint32_t restoring = find(in_probe(OP_P2R, 0), OP_LDL, 0) - 1;
    set(restoring, PREDICATE_OUT, 5);
    caught("a restore of another predicate", "a predicate is restored wrongly");
    replace(restoring, R2P_FROM_R16);
    caught("a restore that may undo an asynchronous write", "has no place in a probe");
    erase(restoring);
    caught("a missing predicate restore", "a saved predicate is overwritten");
    set(in_probe(OP_P2R, 0), SASS_IMMEDIATE, 0);
    caught("a save of no predicate", "P2R saves nothing");
    set(in_probe(OP_LDL, 0), MEMORY_OFFSET, (uint64_t)-16);
    caught("a reload from another slot", "a stack slot holds another register");
    set(in_probe(OP_STL, 0), MEMORY_OFFSET, 0);
    caught("a spill into the program's frame", "a spill lies outside the stack that was added");
    code.extra_stack = 0;
    caught("a stack that was not grown", "a spill lies outside the stack that was added");
    set(in_probe(OP_LDL, 0), SASS_GUARD, 0);
    caught("a guarded reload", "a save or restore can be skipped");
    retarget(words, in_probe(OP_BRA, 0), moved_to[LOOP]);
    caught("a branch past the reloads", "a save or restore can be skipped");
    replace(in_probe(OP_LOP3, 0), encode_spill(22, REG_STACK_POINTER, -32));
    caught("a late spill", "a save or restore can be skipped");
    erase(in_probe(OP_BRA, 0));
    replace(in_probe(OP_LOP3, 0), encode_spill(22, REG_STACK_POINTER, -32));
    caught("a spill of the probe's own value", "a register is saved after it was overwritten");
}

static void mistakes_in_the_choice_of_registers(void **state)
{
    (void)state;
    set(in_probe(OP_VOTE, 0), DESTINATION, 30);
    caught("a register beyond the limit", "a register is beyond the warp's allocation");
    set(in_probe(OP_LOP3, 0), SOURCE_A, 30);
    caught("a read beyond the limit", "a register is beyond the warp's allocation");
    set(in_probe(OP_STL, 0), SOURCE_B, 24);
    caught("a borrowed wgmma accumulator", "the program has a borrowed register in flight");
    set(find(sound.first_copy, OP_VOTE, 0), DESTINATION, 24);
    caught("a dead accumulator of a wgmma to come", "a borrowed register in flight");
    set(in_probe(OP_STL, 0), SOURCE_B, 4);
    caught("a borrowed load destination", "the program has a borrowed register in flight");
    set(in_probe(OP_VOTE, 0), DESTINATION, REG_STACK_POINTER);
    caught("a borrowed stack pointer", "the stack pointer is written");
    set(in_probe(OP_UIADD3, 0), DESTINATION, 4);
    caught("a borrowed uniform register", "a uniform register outside the warp's state");
    set(in_routine(OP_SHF, 0), DESTINATION, 10);
    caught("a routine that takes more than its caller saved", "without being saved");
    set(in_probe(OP_STG, 0), UNIFORM_BASE, 8);
    caught("a store through the program's uniform pair", "an address that is not the channel's");
    set(in_routine(OP_ATOMG, 0), SOURCE_A, 10);
    caught("an atomic through the program's pair", "an address that is not the channel's");
    set(in_routine(OP_LDG, 0), SOURCE_A, 10);
    caught("a load through the program's pair", "an address that is not the channel's");
    replace(in_probe(OP_VOTE, 0), encode_call_through_bank0(0));
    caught("a stray call", "a call stands where the program has none");
    replace(in_probe(OP_VOTE, 0), EXIT);
    caught("a stray instruction", "this instruction has no place in a probe");
}

static void mistakes_in_scheduling(void **state)
{
    (void)state;
    set(in_probe(OP_LOP3, 0), SASS_STALL, 1);
    caught("a short stall", "the stall before it is too short");
    set(moved_to[COMPARE] + 1, SASS_STALL, 2);
    caught("a probe that starts too soon", "the program's last results are not ready");
    set(in_probe(OP_P2R, 0), SASS_WAIT_MASK, 0);
    caught("a missing wait", "it does not wait for a scoreboard");
    set(in_probe(OP_STL, 0), SASS_WAIT_MASK, 0);
    caught("a spill that does not wait for R1", "the stack pointer is read before it is ready");
    set(in_probe(OP_P2R, 0) - 1, SASS_STALL, 1);
    caught("a wait right behind its scoreboard", "a wait comes too soon");
    set(in_probe(OP_STG, 0), SASS_READ_SCOREBOARD, SASS_NO_SCOREBOARD);
    caught("a store without a scoreboard", "it sets no scoreboard");
    set(moved_to[LOOP] - 1, SASS_WAIT_MASK, 0);
    caught("reloads that are not waited for", "the probe ends with work in flight");
    set(in_probe(OP_BRA, 1), SASS_STALL, 2);
    caught("a branch with a short stall", "a branch is taken with work in flight");
    set(in_probe(OP_STG, 0), SASS_STALL, 12);
    set(in_probe(OP_STG, 0), SASS_KEEP_ISSUING, 1);
    caught("a stall that the hardware rejects", "its stall count is not legal");

    struct regset *busy =
        program.function.hazards[program.function.cfg.block_of[LOOP]].scoreboarded;
    regset_insert(busy, REG_P0 + 1);
    set(in_probe(OP_VOTE, 0), PREDICATE_IN, 1);
    caught("a guard that is read in flight", "a predicate is read before it is ready");
    regset_erase(busy, REG_P0 + 1);
}

static void mistakes_in_branches_and_returns(void **state)
{
    (void)state;
    uint32_t link = in_probe(OP_MOV, 1);
    set(link, SASS_IMMEDIATE, (uint64_t)moved_to[LOOP] * SASS_WORD_BYTES);
    caught("a wrong return address", "a routine would not return to the probe");
    set(link, SASS_IMMEDIATE, sass_get(words[link], SASS_IMMEDIATE) + 4);
    caught("a return address inside an instruction", "a routine would not return to the probe");
    set(link, DESTINATION, 29);
    caught("a return address in another register", "a routine would not return to the probe");
    set(in_routine(OP_SHF, 0), DESTINATION, 20);
    caught("a routine that overwrites its return address", "a return leads to the wrong place");
    erase(in_routine(OP_RET, 0) - 1);
    caught("a return whose high half is not cleared", "a return leads to the wrong place");
    retarget(words, in_routine(OP_RET, 0), 1);
    caught("a return with an offset", "a return leads to the wrong place");
    erase(find(sound.count - 40, OP_RET, 0));
    caught("a routine without a return", "a routine does not return");
    retarget(words, in_probe(OP_BRA, 1), moved_to[BRANCH]);
    caught("a branch into the program", "a probe's branch leads out of the probe");
    sass_set_offset(hopper(), &words[in_probe(OP_BRA, 1)], 4);
    caught("a misaligned branch", "a branch leads into the middle of an instruction");
    retarget(words, in_probe(OP_BRA, 1), in_probe(OP_STL, 0));
    caught("a branch back to the spills", "a probe's branch leads out of the probe");
    retarget(words, in_probe(OP_BRA, 1), in_probe(OP_UIADD3, 0));
    caught("crossing branches", "forward branches lead to different places");
    retarget(words, in_probe(OP_BRA, 0), in_probe(OP_UIADD3, 0));
    caught("a branch into work in flight", "a branch lands amid work in flight");
}

static void values_are_sent_from_registers_that_setmaxnreg_added(void **state)
{
    struct program *p = *state;
    put(p, ASK_FOR_232_REGISTERS);
    put(p, encode_guarded(loading(220, 200, 1), when(REG_P0)));
    put(p, EXIT);
    assert_true(assemble(p, 168));
    struct relocated twin = relocate_alone(&p->function, BIT(MODE_MEM_VALUE), false);

    struct regset sent = {0};
    for (uint32_t i = 0; i < twin.count; i++) {
        struct sass_insn insn = decoded(twin.words[i]);
        if (insn.op == OP_STG)
            regset_add(&sent, &insn.uses);
    }
    assert_true(regset_has(&sent, 200) && regset_has(&sent, 201) && regset_has(&sent, 220));
    relocated_free(&twin);
}

/* The second sum reads a predicate that is still in flight, for which its probe must wait. */
static void mistakes_in_detours(void **state)
{
    (void)state;
    struct program *p = &program;
    free_kernel(NULL);
    *p = (struct program){0};
    struct sass_word sum = encode_add_times_zero(FLOAT_TYPE_32, 4, 5, 6);
    put(p, loading_stack_pointer());
    put(p, sum);
    put(p, with(DSETP_P0, SASS_WRITE_SCOREBOARD, 2));
    put(p, encode_guarded(sum, when(REG_P0)));
    put_reads(p, 30);
    put(p, EXIT);
    assert_true(assemble(p, 32));
    sound = relocate_alone(&p->function, BIT(MODE_NAN), false);
    assert_true(sound.count <= COUNT_OF(words));
    restore();

    uint32_t gate = find(sound.first_copy, OP_BRA, 0);
    uint32_t early_end = find(sound.first_detour, OP_BRA, 0);
    struct sass_insn to_end = decoded(words[early_end]);
    uint32_t back = sass_target(&to_end, early_end);
    retarget(words, back, gate + 2);
    caught("a detour that comes back too late", "a detour does not lead back");
    set(find(sound.first_detour, OP_FMNMX, 0), DESTINATION, 2);
    caught("a detour that overwrites a live register", "overwritten without being saved");
    retarget(words, find(sound.first_detour, OP_BRA, 1), back);
    caught("a detour that ends with registers borrowed",
           "forward branches lead to different places");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mistakes_in_the_copy),
        cmocka_unit_test(mistakes_in_the_layout),
        cmocka_unit_test(mistakes_in_saving_and_restoring),
        cmocka_unit_test(mistakes_in_the_choice_of_registers),
        cmocka_unit_test(mistakes_in_scheduling),
        cmocka_unit_test(mistakes_in_branches_and_returns),
        cmocka_unit_test(mistakes_in_detours), /* replaces the kernel */
        PROGRAM_TEST(values_are_sent_from_registers_that_setmaxnreg_added),
    };
    return cmocka_run_group_tests(tests, relocate_kernel, free_kernel);
}
