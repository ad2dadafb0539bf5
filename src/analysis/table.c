#include "analysis/table.h"

#include "analysis/analysis.h"
#include "base/util.h"

/* These three only choose what a twin does. Other folders use the results. */
const struct analysis delay_analysis = {.needs = {.modes = BIT(MODE_DELAY), .records = NO_RECORDS}};
const struct analysis profile_analysis = {.needs.records = NO_RECORDS};
const struct analysis timeline_analysis = {
    .needs = {.extra_modes = BIT(MODE_TIME), .time_points = BIT(TIME_AT_SLICES)},
};

#define ANALYSIS_ADDRESS(kind, name, analysis) &(analysis),
#define ANALYSIS_NAME(kind, name, analysis) name,

const struct analysis *const analysis_table[] = {ANALYSES(ANALYSIS_ADDRESS) NULL};
const char *const analysis_names[] = {ANALYSES(ANALYSIS_NAME) NULL};

_Static_assert(COUNT_OF(analysis_names) - 1 <= MAX_ANALYSES, "a set of analyses is one word");
