#include "analysis/hang/loop_filter.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum {
    SITES = 6000,
    EVENT_WORDS = 3, /* the site, the lanes, and one register */
};

static struct wire_site sites[SITES];
static struct wire_step steps[SITES];
static const struct wire_value value = {.word = 2, .source = WIRE_UNIFORM};
static const struct wire_plan plan = {sites, steps, &value, SITES, SITES, 1};
static const struct trace_launch launch = {.grid = {1, 1, 1}, .block = {32, 1, 1}};

static struct loop_filter filter;
static struct event_words sent;
static struct event_words kept;
static size_t since_advance;

static int set_up(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < SITES; i++) {
        sites[i] = (struct wire_site){i, 1, EVENT_WORDS};
        steps[i] = (struct wire_step){
            .opcode_id = i, .type = MODE_REG, .mask_word = 1, .value_count = 1, .uniform_count = 1};
    }
    filter = (struct loop_filter){.plan = &plan, .launch = &launch};
    sent = kept = (struct event_words){0};
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    loop_filter_free(&filter);
    array_free(&sent);
    array_free(&kept);
    return 0;
}

static void send_event(uint32_t site, uint32_t word)
{
    uint32_t event[EVENT_WORDS] = {site + 1, UINT32_MAX, word};
    array_append(&sent, event, EVENT_WORDS);
    since_advance = loop_filter_add(&filter, 0, event, EVENT_WORDS, &kept) ? 0 : since_advance + 1;
}

static size_t end_warp(void)
{
    loop_filter_end_warp(&filter, 0, &kept);
    return kept.count / EVENT_WORDS;
}

/* Each level's counter starts again in every pass of the level around it. */
static void run_nest(const uint32_t *trips, uint32_t depth)
{
    for (uint32_t i = 0; depth > 0 && i < trips[depth - 1]; i++) {
        send_event(2 * depth, 7);
        run_nest(trips, depth - 1);
        send_event(2 * depth + 1, i);
    }
}

static void finite_loops_stay_whole_however_they_nest(void **state)
{
    (void)state;
    unsigned seed = 1;
    for (uint32_t call = 0; call < 40; call++) {
        uint32_t trips[4];
        for (unsigned i = 0; i < 4; i++)
            trips[i] = 1 + (uint32_t)rand_r(&seed) % 12;
        send_event(100 + call, 0);
        run_nest(trips, 4);
    }
    end_warp();
    assert_int_equal(filter.folded.records, 0);
    assert_int_equal(kept.count, sent.count);
    assert_memory_equal(kept.items, sent.items, sent.count * sizeof *sent.items);
}

static void a_loop_as_long_as_the_kernel_is_folded(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < 50000; i++)
        send_event(0, i);
    for (uint32_t i = 0; i < 40 * SITES; i++)
        send_event(i % SITES, 0);
    assert_true(since_advance > (size_t)35 * SITES);

    size_t count = end_warp() - 50000;
    assert_int_equal(filter.folded.loops, 1);
    assert_int_equal(count + filter.folded.records, 40 * SITES);
    assert_int_equal(count % SITES, 0);
    assert_true(count <= (size_t)6 * SITES);
}

static void a_wait_around_a_finite_loop_is_folded(void **state)
{
    (void)state;
    for (uint32_t pass = 0; pass < 100; pass++)
        run_nest((const uint32_t[]){132}, 1);
    assert_true(end_warp() <= (size_t)5 * 2 * 132);
}

static void paths_that_take_uneven_turns_are_folded(void **state)
{
    (void)state;
    unsigned seed = 2;
    for (uint32_t turn = 0; turn < 5000; turn++) {
        for (uint32_t i = 3 * (1 + (uint32_t)rand_r(&seed) % 9); i-- > 0;)
            send_event(turn % 2 * 3 + i % 3, 0);
    }
    assert_true(end_warp() < 300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(finite_loops_stay_whole_however_they_nest, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_loop_as_long_as_the_kernel_is_folded, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_wait_around_a_finite_loop_is_folded, set_up, tear_down),
        cmocka_unit_test_setup_teardown(paths_that_take_uneven_turns_are_folded, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
