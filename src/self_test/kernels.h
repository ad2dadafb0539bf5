/* The process that a check traces: it runs the test kernels and checks their results. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* It prints this, then how many threads of `waits` were held up for DELAY_SHORTEST_NS or more. */
#define DELAYED_THREADS_LABEL "Delayed threads: "
#define DELAY_SHORTEST_NS 200000

/* And this, on a GPU that has such instructions. */
#define ASYNC_MMAS_LINE "Asynchronous MMAs have run"

/* These are also the process's exit status. */
enum kernels_outcome {
    KERNELS_RIGHT = 0,
    KERNELS_NOT_RUN = 1,
    KERNELS_WRONG = 3, /* one faulted, or gave a wrong result */
};

enum kernels_outcome test_kernels_run(int ordinal, struct error *err);
