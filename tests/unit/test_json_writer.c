#include "base/json/writer.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void assert_written(struct buffer *json, const char *expected)
{
    assert_string_equal(buffer_string(json), expected);
    buffer_free(json);
}

static void commas_stand_only_between_values(void **state)
{
    (void)state;
    struct buffer json = {0};
    for (int line = 0; line < 2; line++) {
        json_open_object(&json, NULL);
        json_open_array(&json, "a");
        json_put_string(&json, NULL, "[");
        json_put_u32s(&json, NULL, NULL, 0);
        json_put_signed(&json, NULL, -line);
        json_close_array(&json);
        json_put_bool(&json, "b", line);
        json_close_line(&json);
    }
    assert_written(&json, "{\"a\":[\"[\",[],0],\"b\":false}\n"
                          "{\"a\":[\"[\",[],-1],\"b\":true}\n");
}

static void values_keep_their_spelling(void **state)
{
    (void)state;
    struct buffer json = {0};
    json_put_unsigned(&json, NULL, UINT64_MAX);
    json_put_decimal(&json, NULL, 2, 1);
    json_put_string(&json, NULL, NULL);
    json_put_value(&json, NULL, (struct span){0});
    json_put_format(&json, NULL, "%s/%x", "\n\x01é", 255);
    assert_written(&json, "18446744073709551615,2.0,null,null,\"\\n\\u0001é/ff\"");
}

static void parts_join_with_their_failure(void **state)
{
    (void)state;
    struct buffer json = {0};
    struct buffer parts = {0};
    json_put_null(&json, "a");
    json_put_all(&json, &parts);
    json_put_null(&parts, "b");
    json_put_all(&json, &parts);
    assert_written(&json, "\"a\":null,\"b\":null");

    parts.failed = true;
    json_put_all(&json, &parts);
    assert_true(json.failed);
    buffer_free(&parts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commas_stand_only_between_values),
        cmocka_unit_test(values_keep_their_spelling),
        cmocka_unit_test(parts_join_with_their_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
