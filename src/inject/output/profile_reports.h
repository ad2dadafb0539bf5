/* The files of `instr_profile`, from counts that have been read off the device. */
#pragma once

#include "inject/kernel/kernel.h"

/* Of one kernel in one context. */
struct profile_counts {
    struct profile_counts *next;
    struct kernel *kernel;
    uint64_t launches_counted; /* in the totals */
    uint64_t launches_seen;    /* by the last attempt to read them */
    const char *incomplete;
    bool is_unwritten;
    uint64_t totals[];
};

/* For a kernel that has its twin, which it does not hold. NULL if memory runs out. */
struct profile_counts *profile_counts_new(struct kernel *kernel);

/* Writes the files that have unwritten counts, and returns whether there were any. If `is_last`,
   the log hears of each. */
bool profile_reports_write(struct profile_counts *list, bool is_last);
