/* cutracer_counts_<time>_<pid>.jsonl, which stands for the launches that the checks write nothing
   about. Its numbers are overwritten in place. Without counts_start, these do nothing. */
#pragma once

#include "run/launch_counts.h"
#include "trace/launch.h"

void counts_start(void);

void counts_add(const struct trace_kernel *kernel, enum launch_count which, int change);

/* Of all kernels. */
uint64_t counts_total(enum launch_count which);

/* Whether an earlier launch had the same outcome, under which this one is then counted. `of` is an
   analysis's name or "declined", and `outcome` is a hash of all that must agree. */
bool counts_add_repeat(const char *of, uint64_t outcome, uint64_t launch_id);

/* Each outcome is new again from now on. */
void counts_forget_outcomes(void);

/* Writes the numbers that have changed. */
void counts_save(void);
