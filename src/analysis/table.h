/* The table of analyses. A row gives a value of CUTRACER_ANALYSIS and, if the analysis has a
 * `command`, a subcommand of `cutracer analyze`. */
#pragma once

/* The enumerator, the name, and the `struct analysis`. */
#define ANALYSES(X)                                                                                \
    X(ANALYSIS_HISTOGRAM, "proton_instr_histogram", histogram_analysis)                            \
    X(ANALYSIS_DELAY, "random_delay", delay_analysis)                                              \
    X(ANALYSIS_DEADLOCK, "deadlock_detection", deadlock_analysis)                                  \
    X(ANALYSIS_FLIGHT_RECORDER, "flight_recorder", fault_analysis)                                 \
    X(ANALYSIS_MEMORY, "memory", memory_analysis)                                                  \
    X(ANALYSIS_TMA, "tma", tma_analysis)                                                           \
    X(ANALYSIS_MMA, "mma", mma_analysis)                                                           \
    X(ANALYSIS_FIRST_NAN, "first_nan", first_nan_analysis)                                         \
    X(ANALYSIS_DATA_RACE, "data_race", data_race_analysis)                                         \
    X(ANALYSIS_PROFILE, "instr_profile", profile_analysis)                                         \
    X(ANALYSIS_TIMELINE, "timeline", timeline_analysis)                                            \
    X(ANALYSIS_BOUNDS, "bounds", bounds_analysis)

#define ANALYSIS_ENUMERATOR(kind, name, analysis) kind,
#define ANALYSIS_DECLARATION(kind, name, object) extern const struct analysis object;

enum analysis_kind {
    ANALYSES(ANALYSIS_ENUMERATOR) MAX_ANALYSES = 32 /* the bits of a set */
};

ANALYSES(ANALYSIS_DECLARATION)

/* By enum analysis_kind. Each ends with NULL. */
extern const struct analysis *const analysis_table[];
extern const char *const analysis_names[];
