#include "base/util.h"
#include "trace/stop.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* The sentences are spelled out, since stored files hold them. */
static void stored_reasons_keep_their_kinds(void **state)
{
    (void)state;
    static const struct stop stored[] = {
        {STOP_NONE, NULL},
        {STOP_DEADLOCK, "the process was ended for a deadlock"},
        {STOP_DEADLOCK, "the process was ended after a wait of ten minutes"},
        {STOP_TIMEOUT, "the process was ended by the kernel timeout"},
        {STOP_TIMEOUT, "the process was ended by the no-data timeout"},
        {STOP_EXCERPT, "the process was ended for a deadlock, and only the end of each unfinished "
                       "warp was kept"},
        {STOP_ILLEGAL_ADDRESS, "a kernel faulted with CUDA_ERROR_ILLEGAL_ADDRESS"},
        {STOP_ILLEGAL_ADDRESS, "a kernel faulted with CUDA_ERROR_INVALID_ADDRESS_SPACE"},
        {STOP_FAULT, "a kernel faulted with CUDA_ERROR_ASSERT"},
        {STOP_PROCESS_EXIT, "its context was destroyed before it ended"},
        {STOP_LOW_DISK, "recording stopped to leave room on the disk"},
        {STOP_LOST_EVENTS, "it is cut off in line 7"},
    };
    for (size_t i = 0; i < COUNT_OF(stored); i++) {
        struct stop stop = stop_from_reason(stored[i].reason);
        assert_int_equal(stop.kind, stored[i].kind);
        assert_ptr_equal(stop.reason, stored[i].reason);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(stored_reasons_keep_their_kinds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
