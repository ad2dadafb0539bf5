/* Finds the delay points that a race needs, by replaying fewer and fewer of them. */
#pragma once

#include "cli/trials.h"
#include "delays/delay_file.h"
#include "delays/minimise.h"

/* The flags that reduction_init reads. `reduce` and `stress` differ in their usual strategy. */
/* clang-format off */
#define REDUCTION_FLAGS(usual_strategy) \
    {"strategy", 's', .value = "NAME", .choices = strategy_names, .fallback = (usual_strategy), \
     .help = "Switch points off one at a time, or by halves"}, \
    {"confidence-runs", .value = "N", .fallback = "1", .help = "Judge each candidate by the majority of N runs"}, \
    {"minimal-config", 'm', .value = "FILE", .fallback = "minimal_config.json", .is_output = true, \
     .help = "Where to write the delay file with only the needed points on"}
/* clang-format on */

#define USUAL_REPORT_PATH "reduce_report.json"

struct reduction {
    enum strategy strategy;
    int64_t confidence_runs;
    const char *minimal_path;

    /* The caller sets these. */
    const char *config_path;
    const char *report_path;
    const char *command; /* for the report */
    enum delay_file_checks checks;
    /* The command is a test that the race makes fail. Otherwise it exits with 0 for the race. */
    bool race_is_failure;
};

bool reduction_init(struct reduction *reduction, const struct arguments *args, struct error *err);

/* Fails if one of its two files is the other, or is named in the command. */
bool reduction_guard(const struct reduction *reduction, char *const *command, struct error *err);

/* Prints its progress and the result, and writes both files. */
bool reduction_run(const struct reduction *reduction, struct trials *trials, struct error *err);
