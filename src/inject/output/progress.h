/* A line on a terminal's stderr that shows that a long trace is moving. */
#pragma once

#include <stdint.h>

void progress_add(uint64_t records);

/* Wipes the line, if there is one. */
void progress_end(void);
