#include "analysis/analysis.h"
#include "analysis/table.h"
#include "base/util.h"
#include "config/settings.h"
#include "run/file_names.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* cmocka has a `fail` of its own, and needs the headers above. */
#undef fail
#include <cmocka.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
#define LOAD(...) assert_true(load(LIST(__VA_ARGS__)))

static struct config config;
static struct buffer summary;
static struct buffer warnings;
static struct error err;

static bool load(const char *const *assignments)
{
    config_free(&config);
    summary.size = warnings.size = 0;
    clearenv();
    for (; *assignments; assignments++)
        putenv((char *)*assignments);
    return config_load(&config, &summary, &warnings, &err);
}

static void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' lacks '%s'", text, part);
}

static void defaults_are_as_documented(void **state)
{
    (void)state;
    LOAD("CUTRACER_TRACE_FORMAT=", "CUTRACER_OUTPUT_DIR=", "INSTR_END= ");
    assert_int_equal(config.modes | config.analyses | config.categories, 0);
    assert_int_equal(config.after_modes, BIT(MODE_MEM_VALUE));
    assert_int_equal(config.format, FORMAT_NDJSON);
    assert_int_equal(config.zstd_level, 9);
    assert_int_equal(config.instr_end, UINT32_MAX);
    assert_int_equal(config.callstack, CALLSTACK_AUTO);
    assert_int_equal(config.kernel_events, EVENTS_OFF);
    assert_true(range_has(config.launches, 0) && range_has(config.warps, UINT64_MAX));
    assert_null(config.output_dir);
    assert_false(config.dump_cubin);
    assert_int_equal(warnings.size, 0);
    assert_contains(buffer_string(&summary), "CUTRACER_DUMP_CUBIN = disabled (auto)\n");
}

static void every_row_parses_its_default_and_is_logged(void **state)
{
    (void)state;
    LOAD("UNRELATED=1");
    for (const struct setting *setting = settings; setting->variable; setting++) {
        struct config scratch;
        assert_true(!setting->fallback ||
                    setting_parse(setting, setting->fallback, &scratch, &err));
        assert_contains(buffer_string(&summary), setting->variable);
    }
}

static void values_reach_their_fields(void **state)
{
    (void)state;
    LOAD("CUTRACER_INSTRUMENT=reg_trace, tma_trace,", "CUTRACER_ANALYSIS=proton_instr_histogram",
         "CUTRACER_INSTR_CATEGORIES=MMA,Sync", "INSTR_BEGIN=+5", "INSTR_END=010\r",
         "CUTRACER_TRACE_FORMAT=Native", "CUTRACER_TRACE_SIZE_LIMIT_MB=4294967295",
         "CUTRACER_CPU_CALLSTACK=backtrace", "CUTRACER_KERNEL_EVENTS=1", "KERNEL_FILTERS=a,b",
         "CUTRACER_CHANNEL_RECORDS=-3", "CUTRACER_LAUNCHES=500", "CUTRACER_CTAS=2-7",
         "CUTRACER_ITERATIONS=3-");
    assert_int_equal(config.modes, BIT(MODE_REG) | BIT(MODE_TMA) | BIT(MODE_OPCODE));
    assert_int_equal(config.analyses, BIT(ANALYSIS_HISTOGRAM));
    assert_int_equal(config.categories, BIT(CATEGORY_MMA) | BIT(CATEGORY_SYNC));
    assert_true(config.instr_begin == 5 && config.instr_end == 10);
    assert_int_equal(config.format, FORMAT_NATIVE);
    assert_int_equal(config.size_limit, (uint64_t)UINT32_MAX << 20);
    assert_int_equal(config.callstack, CALLSTACK_BACKTRACE);
    assert_int_equal(config.kernel_events, EVENTS_DEDUP);
    assert_string_equal(config.kernel_filters, "a,b");
    assert_int_equal(config.channel_records, 0);
    assert_true(config.launches.first == 500 && config.launches.last == 500);
    assert_true(config.ctas.first == 2 && config.ctas.last == 7);
    assert_true(config.iterations.first == 3 && config.iterations.last == UINT64_MAX);
    assert_true(config.dump_cubin);
    assert_int_equal(warnings.size, 0);
}

static void a_chosen_cubin_dump_overrides_the_modes(void **state)
{
    (void)state;
    LOAD("CUTRACER_DUMP_CUBIN=256");
    assert_true(config.dump_cubin);
    assert_contains(buffer_string(&summary), "CUTRACER_DUMP_CUBIN = enabled\n");
    LOAD("CUTRACER_DUMP_CUBIN=0", "CUTRACER_INSTRUMENT=opcode_only");
    assert_false(config.dump_cubin);
}

static void the_old_format_variable_yields_to_the_new(void **state)
{
    (void)state;
    LOAD("TRACE_FORMAT_NDJSON=0");
    assert_int_equal(config.format, FORMAT_TEXT);
    assert_contains(buffer_string(&warnings), "TRACE_FORMAT_NDJSON is deprecated");
    LOAD("TRACE_FORMAT_NDJSON=0", "CUTRACER_TRACE_FORMAT=3");
    assert_int_equal(config.format, FORMAT_CLP);
    assert_int_equal(warnings.size, 0);
}

static void bad_settings_are_fatal(void **state)
{
    (void)state;
    /* The message, then the variables. */
    static const char *const cases[][4] = {
        {"CUTRACER_INSTRUMENT: 'reg' is not one of", "CUTRACER_INSTRUMENT=reg,opcode_only"},
        {"random_delay needs CUTRACER_DELAY_NS", "CUTRACER_INSTRUMENT=random_delay"},
        {"random_delay needs CUTRACER_DELAY_NS", "CUTRACER_ANALYSIS=random_delay"},
        {"CUTRACER_DELAY_NS: 4294967296 is above", "CUTRACER_DELAY_NS=4294967296"},
        {"(6) is above CUTRACER_DELAY_NS (5)", "CUTRACER_DELAY_NS=5", "CUTRACER_DELAY_MIN_NS=6"},
        {"'slow' is not one of random, fixed", "CUTRACER_DELAY_MODE=slow"},
        {"'1.5' is not a number from 0 to 1", "CUTRACER_DELAY_ENABLE_PROB=1.5"},
        {"'nan' is not a number from 0 to 1", "CUTRACER_DELAY_ENABLE_PROB=nan"},
        {"'0x100000000' is not a 32-bit mask", "CUTRACER_DELAY_WARP_MASK=0x100000000"},
        {"cannot be combined", "CUTRACER_DELAY_WARP_MASK=010", "CUTRACER_DELAY_MODE=cluster"},
        {"are both set", "CUTRACER_DELAY_DUMP_PATH=a", "CUTRACER_DELAY_LOAD_PATH=b"},
        {"'4' is not one of text, zstd, ndjson, clp, native, none", "CUTRACER_TRACE_FORMAT=4"},
        {"TRACE_FORMAT_NDJSON: 'yes'", "TRACE_FORMAT_NDJSON=yes"},
        {"INSTR_BEGIN: '1e3' is not a whole number", "INSTR_BEGIN=1e3"},
        {"INSTR_BEGIN: '-' is not a whole number", "INSTR_BEGIN=-"},
        {"INSTR_BEGIN: -1 is below 0", "INSTR_BEGIN=-1"},
        {"INSTR_END: 4294967296 is above 4294967295", "INSTR_END=4294967296"},
        {"is too large", "CUTRACER_TRACE_SIZE_LIMIT_MB=99999999999999999999"},
        {"'-4' is not of the form", "CUTRACER_LAUNCHES=-4"},
        {"'1,2' is not of the form", "CUTRACER_WARPS=1,2"},
        {"'5-4' ends before it starts", "CUTRACER_CTAS=5-4"},
        {"CUTRACER_COMPAT: 'code'", "CUTRACER_COMPAT=code"},
        {"IPOINT_UNIFORM: 'c'", "CUTRACER_INSTRUMENT_IPOINT_UNIFORM=c"},
        {"both set", "CUTRACER_INSTRUMENT_IPOINT_UNIFORM=a", "CUTRACER_INSTRUMENT_IPOINT=a"},
        {"(1), but has 2", "CUTRACER_INSTRUMENT=reg_trace", "CUTRACER_INSTRUMENT_IPOINT=a,b"},
        {"(2), but has 1", "CUTRACER_INSTRUMENT=reg_trace,tma_trace",
         "CUTRACER_INSTRUMENT_IPOINT=a"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(load(&cases[i][1]));
        assert_contains(err.message, cases[i][0]);
    }
}

static void doubtful_settings_warn_and_keep_the_default(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        {"CUTRACER_ZSTD_LEVEL: 0 is below 1; using 9", "CUTRACER_ZSTD_LEVEL=0"},
        {"'python' is not one of 0, auto,", "CUTRACER_CPU_CALLSTACK=python"},
        {"CUTRACER_KERNEL_EVENTS: '2'", "CUTRACER_KERNEL_EVENTS=2"},
        {"'alu' is not one of mma, tma, sync; ignoring it", "CUTRACER_INSTR_CATEGORIES=alu"},
        {"'yes' is not a whole number", "CUTRACER_DUMP_CUBIN=yes"},
        {"TOOL_VERBOSE: 'on'", "TOOL_VERBOSE=on"},
        {"are both on", "CUTRACER_INSTRUMENT=mem_addr_trace,mem_value_trace"},
        {"set to before", "CUTRACER_INSTRUMENT=mem_value_trace", "CUTRACER_INSTRUMENT_IPOINT=a"},
        {"nothing is recorded", "INSTR_BEGIN=3", "INSTR_END=3"},
        {"cannot tell a hang", "CUTRACER_ANALYSIS=deadlock_detection", "CUTRACER_WARPS=1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(load(&cases[i][1]));
        assert_contains(buffer_string(&warnings), cases[i][0]);
        assert_int_equal(config.zstd_level, 9);
        assert_int_equal(config.callstack, CALLSTACK_AUTO);
        assert_int_equal(config.kernel_events, EVENTS_OFF);
        assert_int_equal(config.categories, 0);
        assert_int_equal(config.dump_cubin, config.modes != 0);
    }
    LOAD("CUTRACER_INSTR_CATEGORIES=alu,tma");
    assert_int_equal(config.categories, BIT(CATEGORY_TMA));
}

static void letters_follow_the_manual_unless_asked_otherwise(void **state)
{
    (void)state;
    static const struct {
        const char *position;
        const char *compat;
        bool is_after;
    } cases[] = {
        {"CUTRACER_INSTRUMENT_IPOINT_UNIFORM=a", NULL, false},
        {"CUTRACER_INSTRUMENT_IPOINT_UNIFORM=B", NULL, true},
        {"CUTRACER_INSTRUMENT_IPOINT_UNIFORM=a", "CUTRACER_COMPAT=binary", true},
        {"CUTRACER_INSTRUMENT_IPOINT_UNIFORM=b", "CUTRACER_COMPAT=binary", false},
        {"CUTRACER_INSTRUMENT_IPOINT_UNIFORM=After", "CUTRACER_COMPAT=binary", true},
        {"CUTRACER_INSTRUMENT_IPOINT_UNIFORM=before", "CUTRACER_COMPAT=binary", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        LOAD(cases[i].position, cases[i].compat);
        assert_int_equal(config.after_modes, cases[i].is_after ? BIT(MODE_COUNT) - 1 : 0);
    }
    LOAD("CUTRACER_INSTRUMENT_IPOINT_UNIFORM=b");
    assert_contains(buffer_string(&summary), "'b' means after");
}

static void positions_follow_the_modes_as_typed(void **state)
{
    (void)state;
    const char *modes = "CUTRACER_INSTRUMENT=mem_value_trace,reg_trace";
    const char *analysis = "CUTRACER_ANALYSIS=proton_instr_histogram";
    LOAD(modes, analysis, "CUTRACER_INSTRUMENT_IPOINT=before,after");
    assert_int_equal(config.after_modes, BIT(MODE_REG));
    LOAD(modes, analysis, "CUTRACER_INSTRUMENT_IPOINT=late,before,after");
    assert_int_equal(config.after_modes, BIT(MODE_MEM_VALUE) | BIT(MODE_OPCODE));
    assert_contains(buffer_string(&warnings), "mem_value_trace keeps its default");
}

static void filters_match_either_name(void **state)
{
    (void)state;
    const char *mangled = "_Z3addIfEvPT_";
    const char *demangled = "void add<float>(float*)";
    for (const char *const *list = LIST("", ",,", "Z3add", "mul,add<float>", "mul, Z3"); *list;
         list++)
        assert_true(filters_select(*list, mangled, demangled));
    for (const char *const *list = LIST("Add", ",mul,"); *list; list++)
        assert_false(filters_select(*list, mangled, demangled));
    assert_true(filters_select(NULL, mangled, demangled));
}

static void every_report_is_known_as_a_file_of_its_run(void **state)
{
    (void)state;
    for (enum analysis_kind kind = 0; analysis_table[kind]; kind++) {
        const struct analysis *analysis = analysis_table[kind];
        if (!analysis->file_suffix)
            continue;
        char name[100];
        snprintf(name, sizeof name, "kernel_0123456789abcdef_iter0_add%s", analysis->file_suffix);
        assert_int_equal(run_file_of(name),
                         run_file_of("kernel_0123456789abcdef_iter0_add.ndjson"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_are_as_documented),
        cmocka_unit_test(every_row_parses_its_default_and_is_logged),
        cmocka_unit_test(values_reach_their_fields),
        cmocka_unit_test(a_chosen_cubin_dump_overrides_the_modes),
        cmocka_unit_test(the_old_format_variable_yields_to_the_new),
        cmocka_unit_test(bad_settings_are_fatal),
        cmocka_unit_test(doubtful_settings_warn_and_keep_the_default),
        cmocka_unit_test(letters_follow_the_manual_unless_asked_otherwise),
        cmocka_unit_test(positions_follow_the_modes_as_typed),
        cmocka_unit_test(filters_match_either_name),
        cmocka_unit_test(every_report_is_known_as_a_file_of_its_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
