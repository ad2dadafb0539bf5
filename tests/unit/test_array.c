#include "base/array.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

struct pair {
    size_t key, value;
};

ARRAY_TYPE(pairs, struct pair);

static int by_key(const void *a, const void *b)
{
    return (int)((const struct pair *)a)->key - (int)((const struct pair *)b)->key;
}

static void items_outlast_growing_and_can_be_sorted(void **state)
{
    (void)state;
    struct pairs pairs = {0};
    array_sort(&pairs, by_key);
    for (size_t i = 0; i < 1000; i++)
        array_push(&pairs, (struct pair){999 - i, pairs.count});
    assert_int_equal(array_last(&pairs)->value, 999);

    array_sort(&pairs, by_key);
    assert_int_equal(pairs.count, 1000);
    for (size_t i = 0; i < pairs.count; i++)
        assert_int_equal(pairs.items[i].value, 999 - i);
    array_free(&pairs);
    assert_int_equal(pairs.count, 0);
}

static void extending_zeroes_only_the_new_items(void **state)
{
    (void)state;
    ARRAY(const char *) names = {0};
    array_push(&names, "kept");
    array_push(&names, "dropped");
    names.count--;
    assert_true(array_extend_to(&names, 100));
    assert_true(array_extend_to(&names, 3));
    assert_int_equal(names.count, 100);
    assert_string_equal(names.items[0], "kept");
    for (size_t i = 1; i < names.count; i++)
        assert_null(names.items[i]);
    array_free(&names);
}

static void a_failure_sticks_and_loses_nothing(void **state)
{
    (void)state;
    ARRAY(int) numbers = {0};
    assert_true(array_push(&numbers, 7));
    assert_false(array_reserve(&numbers, SIZE_MAX));
    assert_false(array_push(&numbers, 8));
    assert_false(array_extend_to(&numbers, 2));
    assert_true(numbers.failed);
    assert_int_equal(numbers.count, 1);
    assert_int_equal(numbers.items[0], 7);
    array_free(&numbers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_outlast_growing_and_can_be_sorted),
        cmocka_unit_test(extending_zeroes_only_the_new_items),
        cmocka_unit_test(a_failure_sticks_and_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
