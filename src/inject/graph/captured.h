/* The origins of the launches that streams have captured, which their replays are given. */
#pragma once

#include "driver/driver.h"

/* Just after a launch that the stream has captured. */
void captured_note_launch(CUstream stream, CUfunction function);

/* 0 unless the node was captured, and still runs that kernel. */
uint32_t captured_origin(CUgraphNode node, const char *mangled_name);

/* The driver reuses handles. */
void captured_forget(CUgraphNode node);
