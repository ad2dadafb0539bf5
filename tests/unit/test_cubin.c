#include "../support/cubin_round_trip.h"
#include "base/file.h"
#include "base/util.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static const char *const samples[] = {
    TEST_DATA "/reference.cubin",           TEST_DATA "/proton_add.cubin",
    TEST_DATA "/tma_matmul.cubin",          TEST_DATA "/cubin/linked.cubin",
    TEST_DATA "/cubin/unlinked_sm80.cubin", TEST_DATA "/cubin/whole_sm100.cubin",
};

struct fixture {
    struct buffer image;
    struct cubin *cubin;
    struct cubin_edit *edit;
    struct error err;
};

static struct buffer read_sample(const char *path)
{
    struct buffer image = {0};
    struct error err;
    REQUIRE(file_read(path, CUBIN_SIZE_LIMIT, &image, &err));
    return image;
}

static int open_linked(void **state)
{
    static struct fixture fixture;
    fixture.image = read_sample(TEST_DATA "/cubin/linked.cubin");
    fixture.cubin = cubin_parse(fixture.image.data, fixture.image.size, &fixture.err);
    REQUIRE(fixture.cubin);
    fixture.edit = cubin_edit_new(fixture.cubin);
    *state = &fixture;
    return 0;
}

static int close_linked(void **state)
{
    struct fixture *fixture = *state;
    cubin_edit_free(fixture->edit);
    cubin_free(fixture->cubin);
    buffer_free(&fixture->image);
    return 0;
}

static void assert_refused(bool accepted, const struct error *err, const char *reason)
{
    assert_false(accepted);
    if (!strstr(err->message, reason))
        fail_msg("\"%s\" does not say \"%s\"", err->message, reason);
}

static void functions_are_found_by_name(void **state)
{
    const struct fixture *fixture = *state;
    for (size_t i = 0; i < cubin_function_count(fixture->cubin); i++) {
        const struct cubin_function *function = cubin_function_at(fixture->cubin, i);
        assert_ptr_equal(cubin_find_function(fixture->cubin, function->name), function);
    }
    assert_null(cubin_find_function(fixture->cubin, "call"));
    assert_null(cubin_find_function(fixture->cubin, "vprintf"));
}

static void refused_edits_change_nothing(void **state)
{
    struct fixture *fixture = *state;
    struct cubin_edit *edit = fixture->edit;
    struct error *err = &fixture->err;
    const struct cubin_function *kernel = cubin_find_function(fixture->cubin, "empty");
    const struct cubin_function *callee = cubin_find_function(fixture->cubin, "_Z5twicei");

    uint32_t moved_to[64] = {[3] = kernel->code_size / 16};
    struct cubin_new_code code = {kernel->code, kernel->code_size, moved_to, 32, 0};
    assert_refused(cubin_edit_replace_code(edit, kernel, &code, err), err, "instruction 3 moves");
    code.code_size -= 16;
    assert_refused(cubin_edit_replace_code(edit, kernel, &code, err), err, "no shorter");
    assert_refused(move_code(edit, kernel, 0, 256, 0, err), err, "256 registers");
    assert_refused(move_code(edit, kernel, 0, 32, UINT32_MAX, err), err, "cannot grow");
    assert_refused(cubin_edit_add_parameter(edit, callee, 8, err), err, "only a kernel");
    assert_refused(cubin_edit_add_parameter(edit, kernel, 0, err), err, "empty");
    assert_refused(cubin_edit_add_parameter(edit, kernel, UINT32_MAX, err), err, "limit is 32764");

    struct buffer written = {0};
    buffer_puts(&written, "odd");
    assert_true(cubin_edit_write(edit, &written, err));
    assert_int_equal(written.size, 3 + fixture->image.size);
    assert_memory_equal(written.data + 3, fixture->image.data, fixture->image.size);
    buffer_free(&written);
}

static void a_function_takes_each_edit_once(void **state)
{
    struct fixture *fixture = *state;
    struct error *err = &fixture->err;
    const struct cubin_function *kernel = cubin_find_function(fixture->cubin, "jumps");
    assert_true(move_code(fixture->edit, kernel, 8, 32, 0, err));
    assert_refused(move_code(fixture->edit, kernel, 8, 32, 0, err), err, "already");
    assert_true(cubin_edit_add_parameter(fixture->edit, kernel, 8, err));
    assert_refused(cubin_edit_add_parameter(fixture->edit, kernel, 8, err), err, "already");
}

static void an_image_over_the_limit_is_refused_unread(void **state)
{
    struct fixture *fixture = *state;
    struct cubin *cubin = cubin_parse(fixture->image.data, CUBIN_SIZE_LIMIT + 1, &fixture->err);
    assert_refused(cubin != NULL, &fixture->err, "1073741824 bytes at most");
}

static void random_edits_read_back(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct buffer image = read_sample(samples[i]);
        for (uint64_t seed = 0; seed < 100; seed++)
            assert_true(require_round_trip(image.data, image.size, seed));
        buffer_free(&image);
    }
}

static void every_truncation_is_refused(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct buffer image = read_sample(samples[i]);
        /* A copy of the exact size lets the sanitizer see a read past the end. */
        for (size_t size = 1; size < image.size; size += size < 128 ? 1 : 37) {
            char *part = malloc(size);
            REQUIRE(part);
            assert_false(require_round_trip(memcpy(part, image.data, size), size, size));
            free(part);
        }
        buffer_free(&image);
    }
}

static void damaged_cubins_are_refused_or_stay_sound(void **state)
{
    (void)state;
    enum {
        TRIALS = 1500
    };
    uint64_t random = 1;
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct buffer image = read_sample(samples[i]);
        size_t accepted = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            char *byte = &image.data[next_random(&random) % image.size];
            char original = *byte;
            *byte = (char)next_random(&random);
            accepted += require_round_trip(image.data, image.size, random);
            *byte = original;
        }
        assert_in_range(accepted, 1, TRIALS - 1);
        buffer_free(&image);
    }
}

#define linked_test(test) cmocka_unit_test_setup_teardown(test, open_linked, close_linked)

int main(void)
{
    const struct CMUnitTest tests[] = {
        linked_test(functions_are_found_by_name),
        linked_test(refused_edits_change_nothing),
        linked_test(a_function_takes_each_edit_once),
        linked_test(an_image_over_the_limit_is_refused_unread),
        cmocka_unit_test(random_edits_read_back),
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(damaged_cubins_are_refused_or_stay_sound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
