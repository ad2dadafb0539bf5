/* The self-test's judgement, on recordings of `cutracer doctor --test-kernels` from an H200. */
#include "self_test/evidence.h"
#include "self_test/kernels.h"
#include "self_test/records.h"
#include "trace/reader.h"

#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#define RECORDINGS TEST_DATA "/self_test/"

/* Returns how often the record is to be passed on. */
typedef unsigned spoiler(struct record *record);

struct mistake {
    enum check_id check;
    enum test_kernel_id kernel;
    enum mode type;
    const char *instruction; /* the first record of `type` whose text has this is spoilt */
    spoiler *spoil;
    const char *cause;
};

static unsigned lose(struct record *record)
{
    (void)record;
    return 0;
}

static unsigned repeat(struct record *record)
{
    (void)record;
    return 2;
}

static unsigned change_warp(struct record *record)
{
    record->warp = TEST_WARPS;
    return 1;
}

static unsigned change_registers(struct record *record)
{
    for (unsigned i = 0; i < record->registers.count; i++)
        record->registers.values[i][NAN_THREAD] = 1;
    return 1;
}

static unsigned change_window(struct record *record)
{
    for (unsigned i = 0; i < record->registers.uniform_count; i++)
        record->registers.uniform_values[i]++;
    return 1;
}

static unsigned change_address(struct record *record)
{
    record->memory.addresses[WARP_LANES - 1] += 4;
    return 1;
}

static unsigned change_value(struct record *record)
{
    record->memory.values[WARP_LANES - 1][0] ^= 2;
    return 1;
}

static unsigned change_coordinate(struct record *record)
{
    record->tma.coordinates[1]++;
    return 1;
}

static unsigned change_descriptor(struct record *record)
{
    record->tma.descriptor[0] += 16;
    return 1;
}

static unsigned postdate(struct record *record)
{
    record->time.nanoseconds *= 2;
    return 1;
}

static bool judge(const struct mistake *mistake, bool is_made, struct error *err)
{
    char pattern[PATH_MAX];
    glob_t found;
    snprintf(pattern, sizeof pattern, RECORDINGS "%s/*_%s.cutrace", check_names[mistake->check],
             test_kernels[mistake->kernel].name);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    struct trace_reader *reader = trace_reader_open(found.gl_pathv[0], NULL, err);
    assert_non_null(reader);

    struct tally tally = {.check = mistake->check, .kernel = mistake->kernel};
    const struct record *next;
    bool ok = true;
    while (ok && trace_reader_next_record(reader, &next, err) == READ_ENTRY) {
        struct record record = *next;
        const char *sass = trace_reader_launch(reader)->kernel->instructions[record.opcode_id].sass;
        unsigned times = 1;
        if (is_made && record.type == mistake->type && strstr(sass, mistake->instruction)) {
            times = mistake->spoil(&record);
            is_made = false;
        }
        while (ok && times-- > 0)
            ok = tally_add(&tally, &record, sass, err);
    }
    trace_reader_close(reader);
    globfree(&found);
    return ok && tally_finish(&tally, err);
}

static void one_wrong_record_fails_a_check(void **state)
{
    (void)state;
    static const struct mistake mistakes[] = {
        {CHECK_OPCODES, KERNEL_PATHS, MODE_OPCODE, "LDG", lose, "loops 299 times, not 300"},
        {CHECK_OPCODES, KERNEL_PATHS, MODE_OPCODE, "STG", repeat, "store twice"},
        {CHECK_OPCODES, KERNEL_PRINTS, MODE_OPCODE, "EXIT", lose, "lanes 0x0 exit"},
        {CHECK_OPCODES, KERNEL_CROWDED, MODE_OPCODE, "", change_warp, "names warp 8 of 8"},
        {CHECK_SELECTION, KERNEL_PATHS, MODE_OPCODE, "STG", lose, "lanes 0x0 store"},
        {CHECK_REGISTERS, KERNEL_PATHS, MODE_REG, "STG", change_registers, "do not hold"},
        {CHECK_MEMORY, KERNEL_PATHS, MODE_MEM_ADDR, "STG", change_address, "wrong address"},
        {CHECK_MEMORY, KERNEL_PATHS, MODE_MEM_VALUE, "STG", change_value, "wrong value"},
        {CHECK_MEMORY, KERNEL_PATHS, MODE_MEM_VALUE, "LDG", change_value, "has loaded 0x3"},
        {CHECK_RACES, KERNEL_PATHS, MODE_RACE, "ST.E", change_window, "outside the shared window"},
        {CHECK_TMA, KERNEL_TILES, MODE_TMA, "", lose, "one transfer for each CTA"},
        {CHECK_TMA, KERNEL_TILES, MODE_TMA, "", change_coordinate, "wrong coordinates"},
        {CHECK_TMA, KERNEL_TILES, MODE_TMA, "", change_descriptor, "read wrongly"},
        {CHECK_NANS, KERNEL_NANS, MODE_NAN, "FMUL", lose, "does not show its NaN"},
        {CHECK_NANS, KERNEL_NANS, MODE_NAN, "FMUL", change_registers, "is finite"},
        {CHECK_TIMELINE, KERNEL_PATHS, MODE_TIME, "", postdate, "follows"},
    };
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
        struct error err = {0};
        if (!judge(&mistakes[i], false, &err))
            fail_msg("%s: %s", check_names[mistakes[i].check], err.message);
        assert_false(judge(&mistakes[i], true, &err));
        if (!strstr(err.message, mistakes[i].cause))
            fail_msg("\"%s\" does not say \"%s\"", err.message, mistakes[i].cause);
    }
}

static void a_folder_is_judged_whole(void **state)
{
    (void)state;
    struct error cause;
    assert_int_equal(evidence_judge(CHECK_OPCODES, RECORDINGS "opcodes", "", &cause),
                     VERDICT_IS_PASS);
    assert_int_equal(evidence_judge(CHECK_COUNTS, RECORDINGS "counts", "", &cause),
                     VERDICT_IS_PASS);
    assert_int_equal(evidence_judge(CHECK_SELECTION, RECORDINGS "opcodes", "", &cause),
                     VERDICT_IS_FAILURE);
    assert_int_equal(evidence_judge(CHECK_MEMORY, RECORDINGS "memory", "", &cause),
                     VERDICT_IS_UNKNOWN);
    assert_string_equal(cause.message, "kernel crowded: it was not traced");
    assert_int_equal(evidence_judge(CHECK_TORTURE, RECORDINGS "opcodes", "", &cause),
                     VERDICT_IS_UNKNOWN);
    assert_string_equal(cause.message, "kernel products: it was not traced");
}

static void delays_must_show(void **state)
{
    (void)state;
    const char *half = DELAYED_THREADS_LABEL "128\n";
    struct error cause;
    assert_int_equal(evidence_judge(CHECK_CLUSTER_DELAYS, "", half, &cause), VERDICT_IS_PASS);
    assert_int_equal(evidence_judge(CHECK_DELAYS, "", half, &cause), VERDICT_IS_UNKNOWN);
    assert_string_equal(cause.message, "128 threads were delayed, not 256");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_wrong_record_fails_a_check),
        cmocka_unit_test(a_folder_is_judged_whole),
        cmocka_unit_test(delays_must_show),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
