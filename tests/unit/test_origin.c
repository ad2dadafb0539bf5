#include "base/file.h"
#include "run/manifest.h"

#include <setjmp.h>
#include <stdarg.h>

/* cmocka has a `fail` of its own, and needs the headers above. */
#undef fail
#include <cmocka.h>

#define LAUNCH(fields) "{\"type\":\"launch\",\"launch_id\":0,\"mangled_name\":\"k\"" fields "}\n"
#define ORIGIN(fields) "{\"type\":\"origin\",\"id\":1," fields "}\n"
#define NAMING LAUNCH(",\"origin\":1,\"stream\":2,\"occurrence\":50")

static struct manifest manifest;

static const struct logged_launch *read_lines(const char *lines)
{
    struct buffer folder = {0}, path = {0};
    struct omissions omissions = {0};
    struct error err;
    assert_true(file_make_temporary_folder(&folder, &err));
    buffer_printf(&path, "%s/manifest.jsonl", buffer_string(&folder));
    assert_true(file_replace(buffer_string(&path), lines, strlen(lines), &err));
    manifest_read(&manifest, path.data, (struct span){0}, &omissions);
    assert_null(manifest.damage);
    omissions_free(&omissions);
    buffer_free(&path);
    file_remove_temporary_folder(&folder);
    return array_last(&manifest.launches);
}

static void assert_reads_as(const char *lines, const char *words)
{
    struct buffer text = {0};
    origin_describe(read_lines(lines)->origin, &text);
    assert_string_equal(buffer_string(&text), words);
    buffer_free(&text);
    manifest_free(&manifest);
}

static void an_origin_is_told_in_words(void **state)
{
    (void)state;
    assert_reads_as(ORIGIN("\"file\":\"a.py\",\"line\":3,\"function\":\"f\",\"operator\":\"aten::"
                           "log\",\"module\":\"A > B\"") NAMING,
                    "a.py:3 in f (aten::log, in A > B)");
    assert_reads_as(ORIGIN("\"operator\":\"aten::div\",\"backward\":\"LogBackward0\",\"forward\":{"
                           "\"file\":\"a.py\",\"line\":3,\"operator\":\"aten::log\"}") NAMING,
                    "the backward pass (LogBackward0, aten::div) of a.py:3 (aten::log)");
    assert_reads_as(ORIGIN("\"backward\":\"SumBackward0\"") NAMING,
                    "the backward pass (SumBackward0)");
    assert_reads_as(ORIGIN("\"function\":\"first\"") NAMING ORIGIN("\"function\":\"second\""),
                    "second");
}

static void fields_of_the_wrong_kind_are_left_out(void **state)
{
    (void)state;
    assert_reads_as(
        ORIGIN("\"file\":1,\"forward\":[],\"frames\":[1,{}],\"callers\":[2,{\"object\":\"/\"}]")
            NAMING,
        "");
}

static void a_launch_names_only_origins_of_its_own_manifest(void **state)
{
    (void)state;
    const struct logged_launch *launch = read_lines(ORIGIN("\"frames\":[\"a\",\"b\"]") NAMING);
    assert_string_equal(launch->origin->frames.items[1], "b");
    assert_int_equal(launch->stream, 2);
    assert_int_equal(launch->occurrence, 50);
    assert_null(read_lines(NAMING)->origin);
    assert_int_equal(read_lines(LAUNCH(""))->occurrence, 0);
    manifest_free(&manifest);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_origin_is_told_in_words),
        cmocka_unit_test(fields_of_the_wrong_kind_are_left_out),
        cmocka_unit_test(a_launch_names_only_origins_of_its_own_manifest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
