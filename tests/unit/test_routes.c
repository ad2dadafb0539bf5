/* No two launches that may run at once share a tally. */
#include "inject/channel/routes.h"
#include "trace/channel_layout.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void a_tally_is_used_again_only_when_nothing_holds_it(void **state)
{
    (void)state;
    static bool is_taken[CHANNEL_TALLIES];
    uint32_t route = 0;
    for (uint32_t i = 0; i < CHANNEL_TALLIES; i++) {
        route = route_new(true);
        uint32_t tally = route_tally(route);
        assert_true(route != 0 && tally < CHANNEL_TALLIES && !is_taken[tally]);
        is_taken[tally] = true;
    }
    route_hold(route);
    route_release(route);
    route_release(route_new(false));
    assert_int_equal(route_new(true), 0);
    route_release(route);
    assert_int_equal(route_new(true), route);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tally_is_used_again_only_when_nothing_holds_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
