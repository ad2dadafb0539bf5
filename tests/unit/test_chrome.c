#include "viewer/chrome.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail /* cmocka has its own */
#include <cmocka.h>

static bool collect(void *context, const char *bytes, size_t count)
{
    buffer_append(context, bytes, count);
    return true;
}

static void writes_nanoseconds_as_exact_fractions(void **state)
{
    (void)state;
    struct buffer text = {0};
    struct chrome_trace trace = {.drain = collect, .context = &text, .unit = CHROME_NANOSECONDS};
    struct chrome_label label = {"\"\x1f\\", "wait", &(struct chrome_argument){"pc", "0x10"}, 1};
    chrome_add_slice(&trace, &label, &(struct chrome_span){{3, 4}, UINT64_MAX, 7});
    chrome_flush(&trace);

    assert_string_equal(buffer_string(&text),
                        "{\"name\":\"\\\"\\u001f\\\\\",\"cat\":\"wait\",\"args\":{\"pc\":\"0x10\"},"
                        "\"ph\":\"X\",\"pid\":3,\"tid\":4,"
                        "\"ts\":18446744073709551.615,\"dur\":0.007},\n");
    chrome_free(&trace);
    buffer_free(&text);
}

static bool refuse(void *context, const char *bytes, size_t count)
{
    (void)bytes;
    (void)count;
    ++*(int *)context;
    return false;
}

static void stops_draining_after_a_refusal(void **state)
{
    (void)state;
    int calls = 0;
    struct chrome_trace trace = {.drain = refuse, .context = &calls};
    for (uint64_t process = 0; process < 100000; process++)
        chrome_name_process(&trace, process, "name");

    assert_true(chrome_failed(&trace));
    assert_int_equal(calls, 1);
    assert_in_range(trace.pending.capacity, 0, 1 << 20);
    chrome_free(&trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writes_nanoseconds_as_exact_fractions),
        cmocka_unit_test(stops_draining_after_a_refusal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
