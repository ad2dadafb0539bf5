/* Reads an instruction histogram, as the tracer wrote it or as a spreadsheet saved it. */
#pragma once

#include "base/dictionary.h"

struct region {
    uint64_t warp;
    uint64_t id;
};

/* Fills `totals`, from struct region to the sum of its counts as a uint64_t. */
bool histogram_csv_read(const char *path, struct dictionary *totals, struct error *err);
