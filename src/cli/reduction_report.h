#pragma once

#include "cli/reduction.h"

struct reduction_result {
    const struct delay_entries *entries; /* with only the essential points on */
    size_t total;
    size_t essential;
    size_t iterations;
};

/* Prints the essential points with their source lines, and writes the JSON report. */
bool reduction_report(const struct reduction *reduction, const struct reduction_result *result,
                      struct error *err);
