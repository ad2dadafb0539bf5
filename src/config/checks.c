#include "config/checks.h"

#include "analysis/analysis.h"

const char *const run_check_names[] = {"nan", "race", "hang", "fault", "memory", NULL};

uint32_t run_check_light_tests(uint32_t checks)
{
    return (checks & BIT(RUN_CHECK_NAN) ? first_nan_analysis.needs.extra_modes : 0) |
           (checks & (BIT(RUN_CHECK_FAULT) | BIT(RUN_CHECK_MEMORY)) ? BIT(MODE_BOUNDS) : 0);
}

uint32_t run_check_light_modes(uint32_t checks)
{
    uint32_t modes = run_check_light_tests(checks);
    return modes ? modes : BIT(MODE_BOUNDS);
}

uint32_t run_check_analyses(uint32_t checks)
{
    static const enum analysis_kind kinds[RUN_CHECKS] = {ANALYSIS_FIRST_NAN, ANALYSIS_DATA_RACE,
                                                         ANALYSIS_DEADLOCK,
                                                         ANALYSIS_FLIGHT_RECORDER, ANALYSIS_BOUNDS};
    uint32_t analyses = 0;
    for (enum run_check check = 0; check < RUN_CHECKS; check++)
        analyses |= checks & BIT(check) ? BIT(kinds[check]) : 0;
    return analyses;
}
