/* What the subcommands of `analyze` that print findings have in common. */
#pragma once

#include "analysis/analysis.h"
#include "cli/command.h"

extern const struct flag findings_flags[];

int findings_run(const struct analysis *analysis, const struct arguments *args, struct error *err);

/* The last members of such a `struct command`, whose `run` calls findings_run. */
#define FINDINGS_ARGUMENTS                                                                         \
    .flags = findings_flags, .operands = "TRACE", .min_operands = 1, .max_operands = 1,            \
    .operands_are_inputs = true
