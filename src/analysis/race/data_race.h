/* Finds the accesses of one launch that nothing orders, whether or not the race struck. */
#pragma once

#include "analysis/analysis.h"

extern const struct analysis data_race_analysis;
