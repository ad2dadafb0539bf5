/* Keeps the files of a hang small. Folding cannot, since each warp's first passes are written
   before anything shows them to repeat. So a trace that has grown too large is written anew, with
   only the end of each unfinished warp. */
#pragma once

#include "inject/output/launch_files.h"

/* After the last batch of a launch that the watchdog has ended. */
void excerpt_large_traces(struct launch_files *files, const char *verdict);
