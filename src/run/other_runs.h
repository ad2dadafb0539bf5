/* Parts the runs that share a folder because none could be moved aside. See "One run to a folder"
   in docs/reference/output-folder.md. */
#pragma once

#include "run/run.h"

/* Chooses the run that RUN_VARIABLE names, or else the newest. Adds the paths of the other runs'
   places to `left_out`, and tells `run` of them and of its absent ranks. `folder` and those paths
   end with a slash. */
bool other_runs_find(const char *folder, struct run *run, struct dictionary *left_out,
                     struct error *err);
