#include "trace/stop.h"

#include "base/util.h"

#include <string.h>

/* The first row that a reason contains gives its kind. */
static const struct stop known[] = {
    {STOP_EXCERPT, REASON_EXCERPT},
    {STOP_DEADLOCK, REASON_DEADLOCK},
    {STOP_DEADLOCK, REASON_LONG_WAIT},
    {STOP_TIMEOUT, REASON_KERNEL_TIMEOUT},
    {STOP_TIMEOUT, REASON_NO_DATA_TIMEOUT},
    {STOP_ILLEGAL_ADDRESS, REASON_FAULT(ILLEGAL_ADDRESS)},
    /* A wild global address gets this result when it lands in the shared or local window. */
    {STOP_ILLEGAL_ADDRESS, REASON_FAULT(INVALID_ADDRESS_SPACE)},
    {STOP_FAULT, REASON_FAULT()},
    {STOP_PROCESS_EXIT, REASON_PROGRAM_ENDED},
    {STOP_PROCESS_EXIT, REASON_CONTEXT_DESTROYED},
    {STOP_PROCESS_EXIT, REASON_NOT_WRITTEN},
    {STOP_LOW_DISK, REASON_LOW_DISK},
};

struct stop stop_from_reason(const char *reason)
{
    if (!reason)
        return (struct stop){STOP_NONE, NULL};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (strstr(reason, known[i].reason))
            return (struct stop){known[i].kind, reason};
    }
    return (struct stop){STOP_LOST_EVENTS, reason};
}
