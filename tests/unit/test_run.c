#include "base/file.h"
#include "run/run.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define LAUNCH_0 "kernel_0123456789abcdef_iter0_add"

static const char manifest[] =
    "{\"type\":\"launch\",\"launch_id\":4,\"mangled_name\":\"add\",\"file\":\"" LAUNCH_0
    ".ndjson\"}\n"
    "{\"type\":\"launch\",\"launch_id\":5,\"mangled_name\":\"mul\",\"declined\":\"too big\"}\n"
    "{\"type\":\"launch\",\"launch_id\":6,\"mangled_name\":\"add\"}\n";

static void write_file(const char *folder, const char *name, const char *text)
{
    struct error err;
    struct buffer path = {0};
    buffer_printf(&path, "%s/%s", folder, name);
    assert_true(file_make_parents(buffer_string(&path), &err));
    assert_true(file_replace(buffer_string(&path), text, strlen(text), &err));
    buffer_free(&path);
}

static void a_run_has_its_processes_launches_and_outputs(void **state)
{
    (void)state;
    struct error err;
    struct buffer temporary = {0};
    assert_true(file_make_temporary_folder(&temporary, &err));
    const char *folder = buffer_string(&temporary);
    write_file(folder, "rank3/cutracer_manifest_20260101_000000_1.jsonl", manifest);
    write_file(folder, "rank3/" LAUNCH_0 ".ndjson", "");
    write_file(folder, "rank3/" LAUNCH_0 ".cutrace", "");
    write_file(folder, "rank3/" LAUNCH_0 "_memory.json", "");
    write_file(folder, "rank3/kernel_0123456789abcdef_mul_profile.json", "");
    write_file(folder, "cutracer_earlier_run/" LAUNCH_0 ".ndjson", "");
    write_file(folder, "notes/plan.txt", "");

    struct run run = {0};
    assert_true(run_read(&run, folder, &err));
    assert_int_equal(run.processes.count, 1);
    const struct manifest *logged = &run.processes.items[0]->manifest;
    assert_int_equal(run_rank_of(run.processes.items[0]->prefix), 3);
    assert_int_equal(logged->kernels.count, 2);
    assert_int_equal(logged->launches.count, 3);
    assert_string_equal(logged->launches.items[1].declined, "too big");
    assert_true(span_is(dictionary_key(&logged->kernels, logged->launches.items[2].kernel), "add"));

    const struct run_output *outputs = run.outputs.items;
    assert_int_equal(run.outputs.count, 3);
    assert_string_equal(outputs[0].name, LAUNCH_0 ".cutrace");
    assert_int_equal(outputs[0].kind, RUN_TRACE);
    assert_int_equal(outputs[1].kind, RUN_REPORT);
    assert_int_equal(outputs[1].launch->id, 4);
    assert_int_equal(outputs[2].kind, RUN_PROFILE);
    run_free(&run);
    file_remove_temporary_folder(&temporary);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_has_its_processes_launches_and_outputs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
