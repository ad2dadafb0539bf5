#include "inject/launch/admission.h"

#include "base/cupti_library.h"
#include "base/span.h"
#include "base/subprocess.h"
#include "inject/process/log.h"
#include "inject/process/session.h"
#include "self_test/verdicts.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

/* The child has none of the program's libraries loaded to find CUPTI by. */
static void append_library_path(struct buffer *variable)
{
    char folder[PATH_MAX];
    struct error ignored;
    void *cupti = cupti_library_open(&ignored);
    const char *others = getenv("LD_LIBRARY_PATH");
    if (cupti && dlinfo(cupti, RTLD_DI_ORIGIN, folder) == 0)
        buffer_printf(variable, "LD_LIBRARY_PATH=%s%s%s", others ? others : "", others ? ":" : "",
                      folder);
}

static enum verdict run_check(enum check_id id, int ordinal, const char *library,
                              struct error *cause)
{
    char command[PATH_MAX + sizeof "/../bin/cutracer"];
    char device[32];
    struct buffer library_path = {0};
    snprintf(command, sizeof command, "%.*s/../bin/cutracer",
             (int)(strrchr(library, '/') - library), library);
    snprintf(device, sizeof device, "--device=%d", ordinal);
    append_library_path(&library_path);
    struct subprocess process = {
        .arguments = (const char *const[]){command, "doctor", "--self-test", device, "--check",
                                           check_names[id], "--cutracer-so", library, NULL},
        .variable = library_path.size ? buffer_string(&library_path) : NULL,
    };

    enum verdict verdict = VERDICT_IS_UNKNOWN;
    if (subprocess_run(&process, cause)) {
        error_set(cause, "%.*s", SPAN_ARGS(span_trim(span_of_buffer(&process.printed))));
        verdict = verdict_parse(buffer_string(&process.printed), id, cause);
    } else {
        error_prefix(cause, "%s", command);
    }
    buffer_free(&process.printed);
    buffer_free(&library_path);
    return verdict;
}

static bool find_own_library(char path[PATH_MAX], struct error *err)
{
    Dl_info place;
    return (dladdr((void *)admit_device, &place) && realpath(place.dli_fname, path)) ||
           fail(err, "the self-test cannot find the tracer's own library");
}

static bool passes_self_test(const struct device *device, const struct sass_dialect *dialect,
                             struct error *err)
{
    char library[PATH_MAX];
    struct test_subject subject;
    if (!find_own_library(library, err) ||
        !test_subject_read(&subject, device->ordinal, library, err))
        return false;

    for (enum check_id id = 0; id < CHECK_COUNT; id++) {
        if (!check_applies(id, dialect) || !check_is_needed(id, session_config()))
            continue;
        struct error cause;
        enum verdict verdict = verdict_recall(&subject, id, &cause);
        if (verdict == VERDICT_IS_UNKNOWN) {
            log_notice("running the self-test's check of %s on this %s", check_names[id],
                       subject.gpu);
            verdict = run_check(id, device->ordinal, library, &cause);
        }
        if (verdict != VERDICT_IS_PASS)
            return fail(err,
                        "this %s has not passed the self-test's check of %s (%s). `cutracer doctor "
                        "--self-test` runs it again, and prints a report",
                        subject.gpu, check_names[id], cause.message);
    }
    return true;
}

bool admit_device(const struct device *device, struct error *err)
{
    const struct sass_dialect *dialect = sass_dialect_find(device->sm);
    if (!dialect)
        return fail(err, "this GPU is sm_%u, which the tracer has no probes for", device->sm);
    enum self_test_policy policy = session_config()->self_test;
    bool is_exempt =
        policy == SELF_TEST_NEVER || (policy == SELF_TEST_AUTO && dialect->has_been_run);
    return is_exempt || passes_self_test(device, dialect, err);
}
