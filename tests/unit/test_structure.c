/* Equivalent blocks and loop depths, which decide what instr_profile counts. */
#include "../support/cubin_round_trip.h"

#include "../support/assemble.h"
#include "sass/structure.h"

enum {
    LENGTH = 24,
    GRAPHS = 500,
    THREADS = 100,
};

static uint32_t put_guarded_branch(struct program *p, uint32_t target)
{
    return put_jump(p, encode_guarded(encode_branch(), when(REG_P0)), target);
}

static void a_diamond_in_two_loops(void **state)
{
    struct program *p = *state;
    put(p, encode_nop());
    put(p, encode_nop());     /* 1: the outer loop */
    put_guarded_branch(p, 4); /* 2: the inner loop */
    put(p, encode_nop());
    put_guarded_branch(p, 2); /* 4 */
    put_guarded_branch(p, 1);
    put(p, EXIT);
    assert_true(assemble(p, 32));

    struct sass_block_shape *shapes = sass_structure(&p->function.cfg);
    const uint32_t depths[] = {0, 1, 2, 2, 2, 1, 0};
    const uint32_t kinds[] = {0, 1, 2, 3, 2, 1, 0};
    for (uint32_t i = 0; i < p->count; i++) {
        assert_int_equal(shapes[i].loop_depth, depths[i]);
        for (uint32_t j = 0; j < i; j++)
            assert_int_equal(shapes[i].equivalence == shapes[j].equivalence, kinds[i] == kinds[j]);
    }
    free(shapes);
}

static void run_thread(const struct function *function, uint64_t *seed, unsigned *runs)
{
    for (uint32_t at = 0;;) {
        const struct sass_insn *insn = &function->insns[at];
        bool is_taken = sass_always_runs(insn) || next_random(seed) % 3 == 0;
        runs[at]++;
        if (is_taken && insn->flow == FLOW_EXIT)
            return;
        at = is_taken && insn->flow == FLOW_BRANCH ? sass_target(insn, at) : at + 1;
    }
}

/* Unguarded branches go only forwards, so every thread ends. */
static void put_random_flow(struct program *p, uint64_t *seed)
{
    for (uint32_t at = 0; at + 1 < LENGTH; at++) {
        uint64_t choice = next_random(seed);
        if (choice % 8 < 3)
            put_guarded_branch(p, (choice >> 8) % LENGTH);
        else if (choice % 8 == 3)
            put_jump(p, encode_branch(), at + 1 + (choice >> 8) % (LENGTH - at - 1));
        else
            put(p, choice % 8 == 4 ? encode_guarded(EXIT, when(REG_P0)) : encode_nop());
    }
    put(p, EXIT);
}

static void equivalent_blocks_are_run_equally_often(void **unused)
{
    (void)unused;
    uint64_t seed = 1;
    unsigned pairs = 0;
    for (int graph = 0; graph < GRAPHS; graph++) {
        void *state = NULL;
        program_new(&state);
        struct program *p = state;
        put_random_flow(p, &seed);
        assert_true(assemble(p, 32));
        unsigned runs[LENGTH] = {0};
        for (int thread = 0; thread < THREADS; thread++)
            run_thread(&p->function, &seed, runs);

        const struct sass_cfg *cfg = &p->function.cfg;
        struct sass_block_shape *shapes = sass_structure(cfg);
        for (uint32_t a = 0; a < cfg->block_count; a++) {
            for (uint32_t b = 0; b < a; b++) {
                if (!cfg->blocks[a].reachable || !cfg->blocks[b].reachable ||
                    shapes[a].equivalence != shapes[b].equivalence)
                    continue;
                assert_int_equal(runs[cfg->blocks[a].first], runs[cfg->blocks[b].first]);
                pairs++;
            }
        }
        free(shapes);
        program_free(&state);
    }
    assert_true(pairs > GRAPHS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROGRAM_TEST(a_diamond_in_two_loops),
        cmocka_unit_test(equivalent_blocks_are_run_equally_often),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
