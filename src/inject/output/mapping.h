#pragma once

#include "analysis/analysis.h"

/* Asks the driver what an address points to. That needs no context, and works after a fault. */
enum mapping mapping_of(uint64_t address);
