#include "inject/process/deep_time.h"

#include "base/threads.h"

#include <stdatomic.h>

#define FIRST_ALLOWANCE (15 * SECOND)

enum {
    SECONDS_TO_EARN_ONE = 10,
};

static _Atomic uint64_t spent;
static _Atomic uint64_t start; /* of the first question */

void deep_time_spend(uint64_t nanoseconds)
{
    spent += nanoseconds;
}

double deep_time_used(void)
{
    atomic_compare_exchange_strong(&start, &(uint64_t){0}, monotonic_now());
    uint64_t allowed = FIRST_ALLOWANCE + (monotonic_now() - start) / SECONDS_TO_EARN_ONE;
    return (double)spent / (double)allowed;
}
