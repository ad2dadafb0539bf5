/* What is counted by events must equal what is counted by records. */
#include "../support/random_trace.h"
#include "analysis/run.h"
#include "trace/wire_meter.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    SEEDS = 200,
    BATCHES = 30,
};

/* Like a block's site: several instructions to a mask, and no values. */
static void make_block_sites(struct random_trace *trace)
{
    static const char *const texts[] = {"CS2R.32 R4, SR_CLOCKLO ;",
                                        "FADD R0, R1, R2 ;",
                                        "@P0 FADD R3, R1, R2 ;",
                                        "NOP;",
                                        "EXIT ;",
                                        NULL};
    for (size_t id = 0; id < RANDOM_INSTRUCTIONS; id++)
        trace->instructions[id].sass = texts[id % COUNT_OF(texts)];
    for (uint32_t i = 0; i < trace->plan.step_count; i++) {
        struct wire_step *step = &trace->steps[i];
        step->type = random_below(trace, 4) ? MODE_OPCODE : step->type;
        step->mask_word = (uint8_t)(1 + random_below(trace, 2));
    }
}

static void assert_same_measure(const struct wire_plan *plan, const uint32_t *events,
                                size_t word_limit, uint64_t record_limit)
{
    struct wire_meter meter;
    struct error err;
    uint64_t metered = 1;
    uint64_t expected = 1;
    assert_true(wire_meter_init(&meter, plan, &err));
    assert_int_equal(wire_meter_measure(&meter, events, word_limit, record_limit, &metered),
                     wire_measure(plan, events, word_limit, record_limit, &expected));
    assert_int_equal(metered, expected);
    wire_meter_free(&meter);
}

static void the_meter_agrees_on_random_events_wherever_they_are_cut(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct random_trace *trace = random_trace_new(seed);
        make_block_sites(trace);
        uint32_t length = 0;
        for (size_t i = 0; i < RANDOM_EVENTS; i++)
            length += random_event(trace, trace->words + length);
        assert_same_measure(&trace->plan, trace->words, length, UINT64_MAX);
        assert_same_measure(&trace->plan, trace->words, random_below(trace, length), UINT64_MAX);
        assert_same_measure(&trace->plan, trace->words, length, random_below(trace, 20));
        free(trace);
    }
}

static void the_meter_agrees_on_plain_events_and_stops_at_other_words(void **state)
{
    (void)state;
    static const struct wire_step steps[] = {{.mask_word = 1}, {.mask_word = 1}, {.mask_word = 1}};
    static const struct wire_site sites[] = {{0, 2, 2}, {2, 1, 2}, {3, 0, 2}};
    static const uint32_t events[] = {1, 5, 2, 1, 1, 0, 3, 1, 0, 0, 1, 1, 4, 1, 1, 1};
    struct wire_plan plan = {sites, steps, NULL, COUNT_OF(sites), COUNT_OF(steps), 0};
    for (size_t start = 0; start < COUNT_OF(events); start += 2) {
        for (size_t length = 0; start + length <= COUNT_OF(events); length++)
            assert_same_measure(&plan, events + start, length, UINT64_MAX);
    }
}

/* Gathers the runs in a few warps, so that regions span runs and batches. */
static const struct wire_batch *batch_of_few_warps(struct random_trace *trace)
{
    const struct wire_batch *batch = random_batch(trace);
    for (size_t at = 0; at < batch->word_count; at += WIRE_RUN_WORDS + trace->words[at + 1])
        trace->words[at] %= 3;
    return batch;
}

static void histograms_of_events_and_of_records_are_equal(void **state)
{
    (void)state;
    unsigned with_regions = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct random_trace *trace = random_trace_new(seed);
        make_block_sites(trace);
        void *of_events = histogram_analysis.start(&trace->launch);
        void *of_records = histogram_analysis.start(&trace->launch);
        for (size_t i = 0; i < BATCHES; i++) {
            const struct wire_batch *batch = batch_of_few_warps(trace);
            histogram_analysis.add_events(of_events, &trace->plan, batch);
            struct wire_cursor cursor;
            wire_cursor_init(&cursor, &trace->plan, &trace->launch, batch);
            for (const struct record *record; (record = wire_cursor_next(&cursor));)
                histogram_analysis.add(of_records, record);
        }
        struct report found = {0};
        struct report expected = {0};
        struct launch_end end = {0};
        struct error err;
        assert_true(histogram_analysis.finish(of_events, &end, &found, &err));
        assert_true(histogram_analysis.finish(of_records, &end, &expected, &err));
        assert_string_equal(buffer_string(&found.body), buffer_string(&expected.body));
        with_regions += expected.body.size > 0;
        report_free(&found);
        report_free(&expected);
        histogram_analysis.free(of_events);
        histogram_analysis.free(of_records);
        free(trace);
    }
    assert_true(with_regions > SEEDS / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_meter_agrees_on_random_events_wherever_they_are_cut),
        cmocka_unit_test(the_meter_agrees_on_plain_events_and_stops_at_other_words),
        cmocka_unit_test(histograms_of_events_and_of_records_are_equal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
