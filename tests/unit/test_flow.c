/* Control flow, liveness and hazards. */
#include "../support/assemble.h"
#include "sass/modifiers.h"

static bool leads_to(const struct program *p, uint32_t from, uint32_t to)
{
    const struct sass_cfg *cfg = &p->function.cfg;
    const struct sass_block *block = &cfg->blocks[cfg->block_of[from]];
    bool found = false;
    for (uint32_t i = 0; i < block->successor_count; i++)
        found |= cfg->successors[block->first_successor + i] == cfg->block_of[to];
    return found;
}

static bool is_reachable(const struct program *p, uint32_t at)
{
    return p->function.cfg.blocks[p->function.cfg.block_of[at]].reachable;
}

static bool is_live(const struct program *p, uint32_t at, sass_reg reg)
{
    return regset_has(&p->function.live[at], reg);
}

static struct sass_hazards hazards_before(const struct program *p, uint32_t at)
{
    uint32_t block = p->function.cfg.block_of[at];
    struct sass_hazards hazards = p->function.hazards[block];
    for (uint32_t i = p->function.cfg.blocks[block].first; i < at; i++)
        sass_hazards_step(&hazards, &p->function.insns[i]);
    return hazards;
}

static unsigned waits_before(const struct program *p, uint32_t at, sass_reg reg)
{
    struct sass_hazards hazards = hazards_before(p, at);
    return sass_hazards_waits(&hazards, reg);
}

static bool is_untouchable(const struct program *p, uint32_t at, sass_reg reg)
{
    struct sass_hazards hazards = hazards_before(p, at);
    struct regset set = function_untouchable(&p->function, at, &hazards);
    return regset_has(&set, reg);
}

static void only_guarded_branches_and_exits_fall_through(void **state)
{
    struct program *p = *state;
    put_jump(p, encode_guarded(encode_branch(), when(REG_P0)), 4);
    put(p, encode_guarded(EXIT, when(REG_P0)));
    put_jump(p, encode_branch(), 4);
    put(p, encode_nop());
    put(p, EXIT);
    put_jump(p, encode_branch(), 5);
    assert_true(assemble(p, 32));
    assert_true(leads_to(p, 0, 1) && leads_to(p, 0, 4) && leads_to(p, 1, 2) && leads_to(p, 2, 4));
    assert_true(is_reachable(p, 4));
    assert_false(is_reachable(p, 3) || is_reachable(p, 5));
}

static void a_jump_table_gives_an_indirect_branch_its_edges(void **state)
{
    struct program *p = *state;
    put(p, BRX_R4);
    put(p, encode_nop());
    put(p, encode_nop());
    put(p, EXIT);
    assert_false(assemble(p, 32));
    assert_says(&p->err, "0x0: the cubin does not list where this BRX can go");

    const struct cubin_jump_table table = {0, {(const uint32_t[]){0x20, 0x30}, 2}};
    p->source.jump_tables = &table;
    p->source.jump_table_count = 1;
    assert_true(assemble(p, 32));
    assert_true(leads_to(p, 0, 2) && leads_to(p, 0, 3));
    assert_false(is_reachable(p, 1));
}

static void flow_that_cannot_be_followed_is_refused(void **state)
{
    struct program *p = *state;
    assert_false(assemble(p, 32));
    assert_says(&p->err, "no code");
    put(p, encode_nop());
    put_jump(p, encode_branch(), 2);
    assert_false(assemble(p, 32));
    assert_says(&p->err, "0x10: BRA leads outside the function");
    p->words[1] = JUMP_ABSOLUTE;
    assert_false(assemble(p, 32));
    assert_says(&p->err, "0x10: an absolute jump");
    p->words[1] = COLLECTIVE_BEGIN;
    retarget(p->words, 1, 0);
    assert_false(assemble(p, 32));
    assert_says(&p->err, "0x10: a collective region");
}

static void only_a_certain_write_ends_a_life(void **state)
{
    struct program *p = *state;
    put(p, writing(4));
    put(p, encode_guarded(writing(5), when(REG_P0)));
    put(p, encode_add(6, 4, from_reg(5)));
    put(p, EXIT);
    assert_true(assemble(p, 32));
    assert_true(is_live(p, 0, 5) && is_live(p, 0, REG_P0) && is_live(p, 1, 4));
    assert_false(is_live(p, 0, 4) || is_live(p, 2, REG_P0) || is_live(p, 3, 4) || is_live(p, 3, 6));
}

static void lives_go_round_loops_and_through_calls(void **state)
{
    struct program *p = *state;
    put(p, reading(4));
    put_jump(p, CALL, 5);
    put(p, reading(5));
    put_jump(p, encode_guarded(encode_branch(), when(REG_P0)), 0);
    put(p, EXIT);
    uint32_t callee = put(p, encode_nop());
    put_jump(p, encode_return(20), 0);
    assert_true(assemble(p, 32));
    assert_true(is_live(p, callee, 4) && is_live(p, callee, 5) && is_live(p, 0, 20));
    assert_false(is_live(p, 4, 4) || is_live(p, callee, 6));
}

static void code_outside_may_read_any_of_the_programs_registers(void **state)
{
    struct program *p = *state;
    put(p, CALL_ABSOLUTE);
    put(p, EXIT);
    assert_true(assemble(p, 24));
    assert_true(is_live(p, 0, 21) && is_live(p, 0, REG_P0 + 6));
    assert_false(is_live(p, 0, 22) || is_live(p, 1, 21));
}

static void a_scoreboard_holds_until_every_path_has_waited(void **state)
{
    struct program *p = *state;
    put(p, with(loading(4, 6, 2), SASS_READ_SCOREBOARD, 3));
    put_jump(p, encode_guarded(encode_branch(), when(REG_P0)), 3);
    put(p, with(encode_nop(), SASS_WAIT_MASK, 1 << 2));
    put(p, with(encode_nop(), SASS_WAIT_MASK, 1 << 2));
    put(p, EXIT);
    assert_true(assemble(p, 32));
    assert_int_equal(waits_before(p, 3, 4), 1 << 2);
    assert_int_equal(waits_before(p, 4, 4), 0);
    assert_int_equal(waits_before(p, 4, 7), 1 << 3);
}

static void what_has_no_scoreboard_is_untouchable_until_the_program_touches_it(void **state)
{
    struct program *p = *state;
    put(p, loading(4, 6, SASS_NO_SCOREBOARD));
    put(p, encode_guarded(reading(4), when(REG_P0)));
    put(p, encode_add(REG_RZ, 4, from_reg(6)));
    put(p, writing(6));
    put(p, EXIT);
    assert_true(assemble(p, 32));
    assert_true(is_untouchable(p, 2, 4) && is_untouchable(p, 3, 6) && is_untouchable(p, 4, 7));
    assert_false(is_untouchable(p, 3, 4) || is_untouchable(p, 4, 6));
}

static void a_wgmma_is_in_flight_round_a_loop_until_it_is_waited_for(void **state)
{
    struct program *p = *state;
    put(p, encode_nop());
    put(p, HGMMA_R24_TO_R27);
    put_jump(p, encode_guarded(encode_branch(), when(REG_P0)), 0);
    put(p, WAIT_FOR_HGMMA);
    put(p, EXIT);
    assert_true(assemble(p, 32));
    assert_true(is_untouchable(p, 0, 24) && is_untouchable(p, 3, 27));
    assert_false(is_untouchable(p, 0, 28) || is_untouchable(p, 4, 24));
}

static struct sass_word hgmma_into(sass_reg first)
{
    return with(HGMMA_R24_TO_R27, SASS_FIELD(16, 8), first);
}

static void a_wgmma_owns_its_registers_from_its_fence_on(void **state)
{
    struct program *p = *state;
    uint32_t fence = put(p, FENCE_FOR_HGMMA);
    uint32_t branch = put_jump(p, encode_guarded(encode_branch(), when(REG_P0)), 3);
    put(p, hgmma_into(8));
    uint32_t join = put(p, hgmma_into(12));
    put(p, WAIT_FOR_HGMMA);
    uint32_t unfenced = put(p, hgmma_into(16));
    uint32_t next_fence = put(p, FENCE_FOR_HGMMA);
    put(p, hgmma_into(20));
    put(p, WAIT_FOR_HGMMA);
    uint32_t end = put(p, EXIT);
    assert_true(assemble(p, 32));
    for (sass_reg reg = 8; reg < 20; reg++) {
        assert_false(is_untouchable(p, fence, reg) || is_untouchable(p, end, reg));
        assert_true(is_untouchable(p, branch, reg) && is_untouchable(p, join, reg));
        assert_int_equal(is_untouchable(p, unfenced, reg), reg >= 16);
    }
    assert_false(is_untouchable(p, branch, 20) || is_untouchable(p, next_fence, 20));
    assert_true(is_untouchable(p, next_fence + 1, 20));
}

static void a_fence_reaches_round_loops_and_through_calls(void **state)
{
    struct program *p = *state;
    put(p, FENCE_FOR_HGMMA);
    uint32_t loop = put(p, hgmma_into(8));
    put(p, WAIT_FOR_HGMMA);
    uint32_t doubtful = put(p, encode_guarded(FENCE_FOR_HGMMA, when(REG_P0 + 1)));
    put_jump(p, CALL, 7);
    put_jump(p, encode_guarded(encode_branch(), when(REG_P0)), loop);
    uint32_t end = put(p, EXIT);
    uint32_t callee = put_jump(p, encode_return(20), 0);
    assert_true(assemble(p, 32));
    assert_true(is_untouchable(p, doubtful, 8) && is_untouchable(p, callee, 11));
    assert_false(is_untouchable(p, end, 8) || function_shares_wgmma(&p->function));

    p->words[doubtful] = CALL_ABSOLUTE;
    assert_true(assemble(p, 32) && function_shares_wgmma(&p->function));
}

static void only_a_wait_that_covers_a_wgmma_retires_it(void **state)
{
    struct program *p = *state;
    put(p, FENCE_FOR_HGMMA);
    put(p, with(hgmma_into(8), GROUP_SCOREBOARD, SASS_NO_SCOREBOARD));
    put(p, WAIT_FOR_HGMMA);
    uint32_t uncommitted = put(p, hgmma_into(12));
    put(p, with(WAIT_FOR_HGMMA, SASS_FIELD(72, 3), 1));
    uint32_t one_group_left = put(p, WAIT_FOR_HGMMA);
    uint32_t end = put(p, EXIT);
    assert_true(assemble(p, 32));
    assert_true(is_untouchable(p, uncommitted, 8) && is_untouchable(p, one_group_left, 8));
    assert_false(is_untouchable(p, end, 8) || is_untouchable(p, end, 12));
}

static void a_slow_result_outlasts_a_branch(void **state)
{
    struct program *p = *state;
    put(p, HMMA_R4);
    put_jump(p, with(encode_branch(), SASS_STALL, 5), 2);
    put(p, EXIT);
    assert_true(assemble(p, 32));
    assert_int_equal(hazards_before(p, 2).settle_cycles, decoded(HMMA_R4).latency - 1 - 5);
}

static void setmaxnreg_gives_only_the_registers_that_the_program_names(void **state)
{
    struct program *p = *state;
    put(p, KEEP_40_REGISTERS);
    put(p, ASK_FOR_232_REGISTERS);
    put_jump(p, encode_guarded(encode_branch(), when(REG_P0)), 5);
    put(p, writing(200));
    put(p, encode_nop());
    put(p, EXIT);
    assert_true(assemble(p, 168));
    const unsigned limits[] = {166, 38, 38, 38, 201, 38};
    for (uint32_t i = 0; i < p->count; i++)
        assert_int_equal(hazards_before(p, i).register_limit, limits[i]);
}

static void no_register_is_idle_until_setmaxnreg_has_finished(void **state)
{
    struct program *p = *state;
    put(p, with(KEEP_40_REGISTERS, SASS_WRITE_SCOREBOARD, 3));
    uint32_t changing = put(p, with(encode_nop(), SASS_WAIT_MASK, 1 << 3));
    uint32_t changed = put(p, EXIT);
    assert_true(assemble(p, 168));
    assert_int_equal(waits_before(p, changing, 2) & waits_before(p, changing, 37), 1 << 3);
    assert_int_equal(waits_before(p, changed, 2), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROGRAM_TEST(only_guarded_branches_and_exits_fall_through),
        PROGRAM_TEST(a_jump_table_gives_an_indirect_branch_its_edges),
        PROGRAM_TEST(flow_that_cannot_be_followed_is_refused),
        PROGRAM_TEST(only_a_certain_write_ends_a_life),
        PROGRAM_TEST(lives_go_round_loops_and_through_calls),
        PROGRAM_TEST(code_outside_may_read_any_of_the_programs_registers),
        PROGRAM_TEST(a_scoreboard_holds_until_every_path_has_waited),
        PROGRAM_TEST(what_has_no_scoreboard_is_untouchable_until_the_program_touches_it),
        PROGRAM_TEST(a_wgmma_is_in_flight_round_a_loop_until_it_is_waited_for),
        PROGRAM_TEST(a_wgmma_owns_its_registers_from_its_fence_on),
        PROGRAM_TEST(a_fence_reaches_round_loops_and_through_calls),
        PROGRAM_TEST(only_a_wait_that_covers_a_wgmma_retires_it),
        PROGRAM_TEST(a_slow_result_outlasts_a_branch),
        PROGRAM_TEST(setmaxnreg_gives_only_the_registers_that_the_program_names),
        PROGRAM_TEST(no_register_is_idle_until_setmaxnreg_has_finished),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
