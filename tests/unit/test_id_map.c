#include "base/id_map.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum {
    KEYS = 200,
};

/* Handles are aligned addresses, and 0 is a key like any other. */
static uint64_t key_of(size_t number)
{
    return (uint64_t)number << (number % 2 ? 12 : 40);
}

static void it_agrees_with_an_array_through_random_changes(void **state)
{
    (void)state;
    static char values[KEYS];
    void *expected[KEYS] = {0};
    struct id_map map = {0};
    unsigned seed = 1;
    assert_null(id_map_remove(&map, 0));
    for (size_t round = 0; round < 5000; round++) {
        size_t number = (size_t)rand_r(&seed) % KEYS;
        void *value = rand_r(&seed) % 2 ? &values[round % KEYS] : NULL;
        if (value)
            assert_true(id_map_put(&map, key_of(number), value));
        else
            assert_ptr_equal(id_map_remove(&map, key_of(number)), expected[number]);
        expected[number] = value;

        size_t count = 0;
        for (size_t i = 0; i < KEYS; i++) {
            assert_ptr_equal(id_map_get(&map, key_of(i)), expected[i]);
            count += expected[i] != NULL;
        }
        assert_int_equal(map.count, count);
    }
    id_map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_an_array_through_random_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
