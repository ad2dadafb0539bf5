/* Judges a check by what its traced process left behind. */
#pragma once

#include "self_test/verdicts.h"

/* `printed` is the process's output. The verdict is unknown if files are missing, for which the
   probes need not be to blame. */
enum verdict evidence_judge(enum check_id id, const char *folder, const char *printed,
                            struct error *cause);
