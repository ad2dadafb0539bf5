/* Holds the records of one test kernel's trace against the known answers. */
#pragma once

#include "base/error.h"
#include "self_test/answers.h"
#include "self_test/checks.h"
#include "trace/launch.h"

enum {
    TEST_WARPS = TEST_THREADS / WARP_LANES,
};

/* Start from the first two fields and zeros. */
struct tally {
    enum check_id check;
    enum test_kernel_id kernel;
    uint64_t answers; /* where the first thread's goes, once a record has told */
    uint32_t answered[MODE_COUNT][TEST_WARPS]; /* lanes */
    uint32_t exited[TEST_WARPS];
    uint32_t trips[TEST_THREADS];
    uint64_t latest_time[TEST_WARPS];
    unsigned sightings; /* of what the check looks for in just one kernel */
};

bool tally_add(struct tally *tally, const struct record *record, const char *sass,
               struct error *err);

/* Checks that nothing is missing. */
bool tally_finish(const struct tally *tally, struct error *err);
