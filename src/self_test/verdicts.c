/* An entry is a file that holds the check's line of the report. */
#include "self_test/verdicts.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/span.h"
#include "driver/driver.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    LIBRARY_LIMIT = 1 << 28,
    ENTRY_LIMIT = 1 << 12,
    NAME_COLUMNS = 16,
};

bool test_subject_read(struct test_subject *subject, int ordinal, const char *library,
                       struct error *err)
{
    *subject = (struct test_subject){.sm = driver_sm(ordinal)};
    Dl_info place;
    if (!dladdr((void *)driver.cuInit, &place) || !realpath(place.dli_fname, subject->driver))
        return fail(err, "the driver's library cannot be found");

    struct buffer code = {0};
    bool ok = DRIVER_CALL(err, cuDeviceGetName, subject->gpu, sizeof subject->gpu, ordinal) &&
              DRIVER_CALL(err, cuDriverGetVersion, &subject->cuda_version) &&
              file_read(library, LIBRARY_LIMIT, &code, err);
    subject->build = fnv1a(FNV_BASIS, code.data, code.size);
    buffer_free(&code);
    return ok;
}

void verdict_print(struct buffer *report, enum check_id id, const char *cause)
{
    if (cause)
        buffer_printf(report, VERDICT_FAILED "%-*s%s\n", NAME_COLUMNS, check_names[id], cause);
    else
        buffer_printf(report, VERDICT_PASSED "%s\n", check_names[id]);
}

enum verdict verdict_parse(const char *report, enum check_id id, struct error *cause)
{
    struct span rest = span_of(report);
    for (struct span line, word, name; span_take_item(&rest, '\n', &line);) {
        if (!span_take_item(&line, ' ', &word))
            continue;
        line = span_trim(line);
        if (!span_take_item(&line, ' ', &name) || !span_is(name, check_names[id]))
            continue;
        if (span_equal(word, span_trim(span_of(VERDICT_PASSED))))
            return VERDICT_IS_PASS;
        if (span_equal(word, span_trim(span_of(VERDICT_FAILED)))) {
            error_set(cause, "%.*s", SPAN_ARGS(span_trim(line)));
            return VERDICT_IS_FAILURE;
        }
    }
    return VERDICT_IS_UNKNOWN;
}

static bool append_path(struct buffer *path, const struct test_subject *subject, enum check_id id)
{
    const char *driver_name = strrchr(subject->driver, '/');
    uint64_t key = fnv1a(subject->build, subject->gpu, strlen(subject->gpu));
    key = fnv1a(key, driver_name, strlen(driver_name));
    key = fnv1a(key, &subject->cuda_version, sizeof subject->cuda_version);
    if (!file_append_cache_folder(path))
        return false;
    buffer_printf(path, "/self-test-1/sm%u-%016" PRIx64 "/%s", subject->sm, key, check_names[id]);
    return !path->failed;
}

enum verdict verdict_recall(const struct test_subject *subject, enum check_id id,
                            struct error *cause)
{
    struct buffer path = {0};
    struct buffer entry = {0};
    enum verdict verdict = VERDICT_IS_UNKNOWN;
    if (append_path(&path, subject, id) &&
        file_read(buffer_string(&path), ENTRY_LIMIT, &entry, cause))
        verdict = verdict_parse(buffer_string(&entry), id, cause);
    buffer_free(&entry);
    buffer_free(&path);
    return verdict;
}

void verdict_remember(const struct test_subject *subject, enum check_id id, const char *cause)
{
    struct buffer path = {0};
    struct buffer entry = {0};
    struct error ignored;
    verdict_print(&entry, id, cause);
    if (append_path(&path, subject, id) && file_make_parents(buffer_string(&path), &ignored))
        file_replace(buffer_string(&path), entry.data, entry.size, &ignored);
    buffer_free(&entry);
    buffer_free(&path);
}
