#include "config/checks.h"

#include "analysis/analysis.h"

const char *const run_check_names[] = {"nan", "race", "hang", "fault", NULL};

uint32_t run_check_light_modes(void)
{
    return first_nan_analysis.needs.extra_modes;
}

uint32_t run_check_analyses(uint32_t checks)
{
    static const enum analysis_kind kinds[RUN_CHECKS] = {
        ANALYSIS_FIRST_NAN, ANALYSIS_DATA_RACE, ANALYSIS_DEADLOCK, ANALYSIS_FLIGHT_RECORDER};
    uint32_t analyses = 0;
    for (enum run_check check = 0; check < RUN_CHECKS; check++)
        analyses |= checks & BIT(check) ? BIT(kinds[check]) : 0;
    return analyses;
}
