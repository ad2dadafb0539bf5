/* Where and when streams have captured launches, which their replays are told. */
#pragma once

#include "analysis/allocations.h"
#include "driver/driver.h"

/* Just after a launch that the stream has captured. */
void captured_note_launch(CUstream stream, CUfunction function);

struct captured {
    uint32_t origin;
    struct moment moment;
};

/* Zeros unless the node was captured, and still runs that kernel. */
struct captured captured_find(CUgraphNode node, const char *mangled_name);

/* The driver reuses handles. */
void captured_forget(CUgraphNode node);
