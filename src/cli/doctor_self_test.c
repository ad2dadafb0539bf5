/* Each check is a process of its own: this command again, running the test kernels under the
   tracer. So a fault costs only that check. */
#include "cli/doctor_self_test.h"

#include "base/file.h"
#include "cli/environment.h"
#include "delays/command_run.h"
#include "driver/driver.h"
#include "self_test/evidence.h"
#include "self_test/kernels.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    KERNEL_TIMEOUT_S = 20,
    PROCESS_TIMEOUT_S = 120,
    PRINTED_LIMIT = 1 << 24,
};

/* The user's own settings must not shape a check. */
static bool set_environment(enum check_id id, const char *folder, struct error *err)
{
    for (const struct setting *setting = settings; setting->variable; setting++) {
        unsetenv(setting->variable);
        if (setting->old_variable)
            unsetenv(setting->old_variable);
    }
    for (size_t i = 0; i < CHECK_MAX_SETTINGS && checks[id].settings[i].variable; i++) {
        if (!environment_set(checks[id].settings[i].variable, checks[id].settings[i].value, err))
            return false;
    }
    char ctas[32];
    snprintf(ctas, sizeof ctas, "%d-%d", CHECK_FIRST_CTA, CHECK_LAST_CTA);
    return environment_set("CUTRACER_CTAS", checks[id].selects_ctas ? ctas : "", err) &&
           environment_set("CUTRACER_SELF_TEST", "never", err) &&
           environment_set("CUTRACER_OUTPUT_DIR", folder, err) &&
           environment_set("CUTRACER_TRACE_FORMAT", "native", err) &&
           environment_set("CUTRACER_CPU_CALLSTACK", "0", err) &&
           environment_set_number("CUTRACER_KERNEL_TIMEOUT_S", KERNEL_TIMEOUT_S, err);
}

static bool run_kernels(int ordinal, const char *folder, struct run_result *result,
                        struct buffer *printed, struct error *err)
{
    char device[32];
    char output_path[PATH_MAX + sizeof "/printed"];
    snprintf(device, sizeof device, "--device=%d", ordinal);
    snprintf(output_path, sizeof output_path, "%s/printed", folder);
    char *const words[] = {"/proc/self/exe", "doctor", "--test-kernels", device, NULL};
    struct command_run run = {words, output_path, PROCESS_TIMEOUT_S};
    return command_run(&run, result, err) && file_read(output_path, PRINTED_LIMIT, printed, err);
}

static enum verdict judge(enum check_id id, const char *folder, struct run_result result,
                          const char *printed, struct error *cause)
{
    if (run_exited_with(result, KERNELS_RIGHT))
        return evidence_judge(id, folder, printed, cause);
    struct span message = span_of(printed);
    struct span line;
    if (span_take_through(&message, "Error: ") && span_take_item(&message, '\n', &line))
        error_set(cause, "%.*s", SPAN_ARGS(line));
    else
        error_set(cause, "its process %s", run_describe(result).text);
    return run_exited_with(result, KERNELS_WRONG) ? VERDICT_IS_FAILURE : VERDICT_IS_UNKNOWN;
}

static void print_verdict(enum check_id id, const char *cause, struct span printed)
{
    struct buffer report = {0};
    verdict_print(&report, id, cause);
    for (struct span line; cause && span_take_item(&printed, '\n', &line) && line.size > 0;)
        buffer_printf(&report, "        | %.*s\n", SPAN_ARGS(line));
    fputs(buffer_string(&report), stdout);
    fflush(stdout);
    buffer_free(&report);
}

/* False if the check could not be started. */
static bool run_check(const struct test_subject *subject, enum check_id id, int ordinal,
                      enum verdict *verdict, struct error *err)
{
    struct buffer folder = {0};
    struct buffer printed = {0};
    struct run_result result;
    bool ok = file_make_temporary_folder(&folder, err) && set_environment(id, folder.data, err) &&
              run_kernels(ordinal, folder.data, &result, &printed, err);
    if (ok) {
        struct error cause;
        *verdict = judge(id, folder.data, result, buffer_string(&printed), &cause);
        const char *reason = *verdict == VERDICT_IS_PASS ? NULL : cause.message;
        print_verdict(id, reason, span_of_buffer(&printed));
        if (*verdict != VERDICT_IS_UNKNOWN)
            verdict_remember(subject, id, reason);
    }
    file_remove_temporary_folder(&folder);
    buffer_free(&printed);
    return ok;
}

static bool is_chosen(const struct arguments *args, enum check_id id)
{
    int position = 0;
    for (const char *name; (name = argument_each(args, "check", &position));) {
        if (strcmp(name, check_names[id]) == 0)
            return true;
    }
    return !argument_given(args, "check");
}

static void print_subject(const struct test_subject *subject, int ordinal)
{
    printf("cutracer  %s, build %016" PRIx64 "\n", CUTRACER_VERSION, subject->build);
    printf("GPU       %d: %s, sm_%u\n", ordinal, subject->gpu, subject->sm);
    printf("driver    %s, CUDA %d.%d\n\n", subject->driver, driver_major(subject->cuda_version),
           driver_minor(subject->cuda_version));
    fflush(stdout);
}

/* This process starts the driver first, so that it is not traced itself. */
static bool find_subject(struct test_subject *subject, const struct arguments *args, int ordinal,
                         struct error *err)
{
    unsetenv(INJECTION_VARIABLE);
    return driver_load(err) && DRIVER_CALL(err, cuInit, 0) &&
           environment_inject(argument_text(args, "cutracer-so"), err) &&
           test_subject_read(subject, ordinal, getenv(INJECTION_VARIABLE), err);
}

int self_test_run(const struct arguments *args, int ordinal, struct error *err)
{
    struct test_subject subject;
    if (!find_subject(&subject, args, ordinal, err))
        return EXIT_ERROR;
    print_subject(&subject, ordinal);
    const struct sass_dialect *dialect = sass_dialect_find(subject.sm);
    if (!dialect) {
        error_set(err, "there are no probes for sm_%u, so its kernels run untraced", subject.sm);
        return EXIT_ERROR;
    }

    unsigned failures = 0;
    for (enum check_id id = 0; id < CHECK_COUNT; id++) {
        enum verdict verdict = VERDICT_IS_PASS;
        if (is_chosen(args, id) && check_applies(id, dialect) &&
            !run_check(&subject, id, ordinal, &verdict, err))
            return EXIT_ERROR;
        failures += verdict != VERDICT_IS_PASS;
    }
    puts(failures ? "\nThe self-test failed. Please include all of this in a bug report."
                  : "\nThe self-test passed.");
    return failures ? EXIT_ERROR : EXIT_OK;
}
