/* What commands show on the side: warnings, progress and colour. */
#pragma once

#include "trace/reader.h"

#include <stdio.h>

enum colour {
    COLOUR_RED = 31,
    COLOUR_GREEN = 32,
    COLOUR_YELLOW = 33,
};

/* Whether `out` is a terminal, and the user has not set NO_COLOR. */
bool terminal_has_colour(FILE *out);

void terminal_print(FILE *out, enum colour colour, const char *format, ...) PRINTF_LIKE(3);

/* Each is a line on stderr. */
void terminal_note(const char *format, ...) PRINTF_LIKE(1);
void terminal_warn(const char *message);

/* Warnings, and a progress bar once reading has taken half a second, both on stderr. */
struct trace_reader_options terminal_reader_options(void);
