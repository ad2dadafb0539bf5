/* What commands show on the side: warnings, progress and colour. */
#pragma once

#include "trace/reader.h"

#include <stdio.h>

enum colour {
    COLOUR_RED = 31,
    COLOUR_GREEN = 32,
    COLOUR_YELLOW = 33,
};

/* From now on stdout and stderr spell out control characters, but for line breaks and tabs. Pipes
   too lead to terminals. False if memory runs out. */
bool terminal_guard(void);

/* Lifts that for stdout: for data that no terminal is to show, or text that is already plain. */
void terminal_pass_all(void);

/* Whether `out` is a terminal, and the user has not set NO_COLOR. */
bool terminal_has_colour(FILE *out);

void terminal_print(FILE *out, enum colour colour, const char *format, ...) PRINTF_LIKE(3);

/* Each is a line on stderr. */
void terminal_note(const char *format, ...) PRINTF_LIKE(1);
void terminal_warn(const char *message);

/* Warnings, and a progress bar once reading has taken half a second, both on stderr. */
struct trace_reader_options terminal_reader_options(void);
