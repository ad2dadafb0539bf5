#include "analysis/run.h"
#include "base/util.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define HEADER "warp_id,region_id,instruction,count\n"

static const struct trace_instruction instructions[] = {
    {.sass = "CS2R.32 R4, SR_CLOCKLO ;"},
    {.sass = "FADD R0, R1, R2 ;"},
    {.sass = "@!P0 FADD R3, R1, R2 ;"},
    {.sass = "FADD.FTZ R0, R1, R2 ;"},
    {.sass = "EXIT;"},
    {.sass = NULL},
};

/* In `path`, a letter chooses the warp and a digit is an instruction that it runs. */
static void assert_report(const char *path, enum mode type, const char *expected)
{
    struct trace_kernel kernel = {.instructions = instructions,
                                  .instruction_count = COUNT_OF(instructions)};
    struct trace_launch launch = {.kernel = &kernel};
    struct record record = {.type = type};
    void *histogram = histogram_analysis.start(&launch);
    for (; *path; path++) {
        record.opcode_id = (uint32_t)(*path - '0');
        if (*path >= 'a')
            record.warp = (uint32_t)(*path - 'a');
        else
            histogram_analysis.add(histogram, &record);
    }
    struct report report = {0};
    struct error err;
    assert_true(histogram_analysis.finish(histogram, &(struct launch_end){0}, &report, &err));
    assert_string_equal(buffer_string(&report.body), expected);
    report_free(&report);
    histogram_analysis.free(histogram);
}

static void alternate_clock_reads_bound_regions_and_guards_are_ignored(void **state)
{
    (void)state;
    assert_report("a1032101104", MODE_OPCODE,
                  HEADER "0,0,\"CS2R.32\",1\n0,0,\"FADD\",2\n0,0,\"FADD.FTZ\",1\n"
                         "0,1,\"CS2R.32\",1\n0,1,\"EXIT\",1\n");
}

static void warps_are_counted_apart_and_listed_in_order(void **state)
{
    (void)state;
    assert_report("k0c0k1b1k10c0", MODE_OPCODE,
                  HEADER "2,0,\"CS2R.32\",1\n10,0,\"CS2R.32\",1\n10,0,\"FADD\",2\n");
}

static void unknown_instructions_and_other_records_are_not_counted(void **state)
{
    (void)state;
    assert_report("a0590", MODE_OPCODE, HEADER "0,0,\"CS2R.32\",1\n");
    assert_report("a010", MODE_REG, "");
    assert_report("a1234", MODE_OPCODE, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(alternate_clock_reads_bound_regions_and_guards_are_ignored),
        cmocka_unit_test(warps_are_counted_apart_and_listed_in_order),
        cmocka_unit_test(unknown_instructions_and_other_records_are_not_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
