/* The emitter's scheduling, and the registers that probes borrow. */
#include "../support/assemble.h"
#include "base/util.h"
#include "probes/count/counters.h"
#include "rewrite/scratch.h"

enum {
    OWN_SCOREBOARD = 4,
};

/* Leaves the scheduled words in the program, and returns the cycles that they take. */
static uint64_t schedule(struct program *p, const struct sass_word *words, size_t count)
{
    struct emitter e;
    emitter_init(&e, hopper());
    e.scoreboard = OWN_SCOREBOARD;
    for (size_t i = 0; i < count; i++)
        emit(&e, words[i]);
    assert_true(emit_finish(&e, &p->err));

    uint64_t cycles = 0;
    for (p->count = 0; p->count < emit_position(&e);)
        cycles += sass_get(p->words[put(p, *emitted_word(&e, p->count))], SASS_STALL);
    emitter_free(&e);
    return cycles;
}

static void only_a_dependent_instruction_waits_for_a_result(void **state)
{
    struct program *p = *state;
    schedule(p, (struct sass_word[]){writing(4), reading(5)}, 2);
    assert_int_equal(sass_get(p->words[0], SASS_STALL), SASS_SCOREBOARD_DELAY);
    schedule(p, (struct sass_word[]){writing(4), reading(4)}, 2);
    assert_int_equal(sass_get(p->words[0], SASS_STALL), decoded(writing(4)).latency);
    schedule(p, (struct sass_word[]){reading(4), writing(4)}, 2);
    assert_int_equal(sass_get(p->words[0], SASS_STALL), SASS_READ_CYCLES);
}

static void a_long_stall_is_made_of_nops(void **state)
{
    struct program *p = *state;
    uint64_t cycles = schedule(p, (struct sass_word[]){HMMA_R4, reading(4)}, 2);
    assert_int_equal(cycles, decoded(HMMA_R4).latency + SASS_SCOREBOARD_DELAY);
    assert_int_equal(decoded(p->words[1]).op, OP_NOP);
}

static void loads_stores_and_branches_use_the_scoreboard(void **state)
{
    struct program *p = *state;
    const struct sass_word words[] = {
        encode_reload(4, REG_STACK_POINTER, -8), reading(6),      reading(5),
        encode_spill(4, REG_STACK_POINTER, -8),  reading(4),      writing(4),
        encode_reload(4, REG_STACK_POINTER, -8), encode_branch(),
    };
    const bool waits[] = {false, false, true, false, false, true, false, true};
    schedule(p, words, COUNT_OF(words));
    assert_int_equal(sass_get(p->words[0], SASS_WRITE_SCOREBOARD), OWN_SCOREBOARD);
    assert_int_equal(sass_get(p->words[3], SASS_READ_SCOREBOARD), OWN_SCOREBOARD);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_int_equal(sass_get(p->words[i], SASS_WAIT_MASK), waits[i] << OWN_SCOREBOARD);
}

static void the_programs_words_are_never_stretched_and_labels_must_be_bound(void **state)
{
    struct program *p = *state;
    struct emitter e;
    emitter_init(&e, hopper());
    emit_verbatim(&e, HMMA_R4);
    emit_begin(&e, OWN_SCOREBOARD, 5, 3);
    emit(&e, encode_branch());
    emit_fixup(&e, FIXUP_OFFSET, emit_label(&e));
    assert_memory_equal(emitted_word(&e, 0), &HMMA_R4, SASS_WORD_BYTES);
    assert_int_equal(sass_get(*emitted_word(&e, 1), SASS_STALL), 5);
    assert_int_equal(sass_get(*emitted_word(&e, 2), SASS_WAIT_MASK), 3);
    assert_false(emit_finish(&e, &p->err));
    assert_says(&p->err, "never bound");
    emitter_free(&e);
}

/* NVIDIA's occupancy rule: four quarters of 16384 registers, given out 256 at a time. */
static uint64_t resident_warps(uint32_t registers, uint32_t most)
{
    return min_u64(4 * (16384 / round_up(32UL * registers, 256)), most);
}

static void spare_registers_never_lower_occupancy(void **state)
{
    (void)state;
    static const struct {
        unsigned sm;
        uint32_t warps;
    } gpus[] = {{75, 32}, {80, 64}, {86, 48}, {89, 48}, {90, 64}, {100, 64}, {103, 64}, {120, 48}};
    for (size_t i = 0; i < COUNT_OF(gpus); i++) {
        const struct sass_dialect *dialect = sass_dialect_find(gpus[i].sm);
        for (uint32_t registers = 3; dialect && registers <= 255; registers++) {
            uint32_t raised = scratch_register_count(dialect, registers);
            assert_in_range(raised, registers, 255);
            assert_int_equal(resident_warps(raised, gpus[i].warps),
                             resident_warps(registers, gpus[i].warps));
        }
    }
    assert_int_equal(scratch_register_count(hopper_dialect(), 24), 30);
    assert_int_equal(scratch_register_count(hopper_dialect(), 64), 64);
}

/* Ends the program so that the first `live` registers are live, and borrows ahead of that. */
static bool borrow(struct program *p, uint32_t registers, sass_reg live, struct scratch *scratch)
{
    uint32_t at = put_jump(p, encode_branch(), p->count + 1) + 1;
    put_reads(p, live);
    put(p, EXIT);
    assert_true(assemble(p, registers));
    struct point point = {at, &p->function.live[at],
                          &p->function.hazards[p->function.cfg.block_of[at]]};
    return scratch_find(&p->function, point, &(struct regset){0}, scratch, &p->err);
}

static void assert_pairs(const struct scratch *s, sass_reg address, sass_reg data, sass_reg link)
{
    assert_int_equal(s->address, address);
    assert_int_equal(s->data, data);
    assert_int_equal(s->link, link);
}

static void dead_registers_come_first_and_idle_ones_before_busy_ones(void **state)
{
    struct scratch s;
    put(*state, loading(29, 2, 5));
    assert_true(borrow(*state, 32, 5, &s));
    assert_pairs(&s, 26, 24, 22);
    assert_false(s.spilled || s.waits || s.saves_predicate || s.scoreboard == 5);
}

static void a_dead_register_in_flight_is_waited_for_rather_than_spill(void **state)
{
    struct scratch s;
    put(*state, loading(29, 2, 5));
    assert_true(borrow(*state, 32, 26, &s));
    assert_pairs(&s, 26, 28, 24);
    assert_int_equal(s.spilled, 1 << 2);
    assert_int_equal(s.waits, 1 << 5);
}

static void with_255_registers_and_all_predicates_live_everything_is_saved(void **state)
{
    struct scratch s;
    assert_true(borrow(*state, 255, 253, &s));
    assert_pairs(&s, 250, 248, 246);
    assert_true(s.spilled == 7 && s.saves_predicate);
}

static void a_warp_that_gave_up_registers_borrows_below_its_new_count(void **state)
{
    struct scratch s;
    put(*state, KEEP_40_REGISTERS);
    assert_true(borrow(*state, 168, 4, &s));
    assert_pairs(&s, 36, 34, 32);
}

static void accumulators_in_flight_are_passed_over(void **state)
{
    struct scratch s;
    put(*state, HGMMA_R24_TO_R27);
    assert_true(borrow(*state, 32, 4, &s));
    assert_pairs(&s, 28, 22, 20);
}

static void without_a_stack_nothing_is_spilled(void **state)
{
    struct program *p = *state;
    struct scratch s;
    put(p, writing(REG_STACK_POINTER));
    assert_false(borrow(p, 32, 26, &s));
    assert_says(&p->err, "0x20: no registers can be borrowed");
}

static void added_scoreboards_free_what_was_untouchable(void **state)
{
    struct program *p = *state;
    struct scratch s;
    put(p, DEPBAR_ON_0);
    for (sass_reg pair = 2; pair < 30; pair += 2)
        put(p, with(encode_store(hopper_dialect(), at_pair(pair, 0), ACCESS_32, REG_RZ), SASS_STALL,
                    1));
    uint32_t length = p->count;
    assert_false(borrow(p, 32, 0, &s));

    function_add_scoreboards(&p->function);
    for (p->count = 0; p->count < length;)
        put(p, p->function.insns[p->count].word);
    assert_int_equal(sass_get(p->words[1], SASS_STALL), SASS_SCOREBOARD_DELAY);
    assert_true(borrow(p, 32, 0, &s));
    assert_int_equal(s.waits, 1 << 1); /* not the one that DEPBAR counts on */
}

static void counts_are_held_in_whole_spare_pairs(void **state)
{
    struct program *p = *state;
    struct regset spare = {0};
    p->arch = sass_arch_find(100);
    for (unsigned number = 4; number < 80; number++) {
        regset_insert(&spare, (sass_reg)(REG_UR0 + number));
        put_jump(p, encode_guarded(encode_branch(), when(REG_P0)), put(p, writing(2)));
    }
    put(p, EXIT);
    assert_true(assemble(p, 32));

    regset_erase(&spare, REG_UR0 + 9);

    struct counters counters;
    assert_true(counters_plan(&counters, &p->function, 0, spare, &p->err));
    assert_in_range(counters.held_count, 36, 37);
    for (unsigned i = 0; i < counters.held_count; i++) {
        sass_reg pair = counters.held[i].pair;
        assert_int_equal((pair - REG_UR0) % 2, 0);
        assert_true(regset_has(&spare, pair) && regset_has(&spare, pair + 1));
    }
    counters_free(&counters);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROGRAM_TEST(counts_are_held_in_whole_spare_pairs),
        PROGRAM_TEST(only_a_dependent_instruction_waits_for_a_result),
        PROGRAM_TEST(a_long_stall_is_made_of_nops),
        PROGRAM_TEST(loads_stores_and_branches_use_the_scoreboard),
        PROGRAM_TEST(the_programs_words_are_never_stretched_and_labels_must_be_bound),
        PROGRAM_TEST(spare_registers_never_lower_occupancy),
        PROGRAM_TEST(dead_registers_come_first_and_idle_ones_before_busy_ones),
        PROGRAM_TEST(a_dead_register_in_flight_is_waited_for_rather_than_spill),
        PROGRAM_TEST(with_255_registers_and_all_predicates_live_everything_is_saved),
        PROGRAM_TEST(a_warp_that_gave_up_registers_borrows_below_its_new_count),
        PROGRAM_TEST(accumulators_in_flight_are_passed_over),
        PROGRAM_TEST(without_a_stack_nothing_is_spilled),
        PROGRAM_TEST(added_scoreboards_free_what_was_untouchable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
