/* Bounds the time that the checks spend on deep launches, as an autotuner would have them do. */
#pragma once

#include <stdint.h>

void deep_time_spend(uint64_t nanoseconds);

/* What has been spent, as a part of what the process may have spent by now. */
double deep_time_used(void);
