/* Regions: the stretches of a program's run to which tracing can be limited. They belong to the
   process, not to a thread, because frameworks launch a step's kernels from threads of their own.
   Python opens them through entry.c, possibly before the session has started, and C++ with
   cudaProfilerStart. */
#pragma once

#include <stdbool.h>

/* The program uses regions. Unless CUTRACER_REGIONS is set, that limits tracing to them. */
void regions_expect(void);

/* These nest. */
void region_begin(void);
void region_end(void);

/* Whether this launch, of a kernel that is selected, may be traced. */
bool regions_admit_launch(void);

/* Warns if nothing was traced for want of a region. */
void regions_finish(void);
