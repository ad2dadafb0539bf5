/* Checks a line of JSON and finds its fields, without building anything.
 *
 * A line that passes is left *tidy*: no spaces between tokens, and only the escapes that JSON
 * requires, each spelled one way. Equal strings and arrays of integers then have equal bytes. */
#pragma once

#include "base/json/value.h"

enum {
    SCAN_PADDING = 64, /* bytes past the newline that must be readable */
    SCAN_MAX_DEPTH = 64,
    SCAN_MAX_FIELDS = 1024,
};

struct scan_fault {
    const char *cause; /* NULL if all is well */
    uint32_t column;   /* in bytes, from 1 */
    bool at_end;       /* more text might have made the line whole */
};

struct scanned_line {
    struct span text; /* absent if the line is blank or faulty */
    uint32_t field_count;
    struct scan_fault fault;
};

/* Scans the object on `line`, which ends with a newline, and returns the start of the next line.
   `fields` has room for SCAN_MAX_FIELDS. */
char *scan_line(char *line, struct field *fields, struct scanned_line *scanned);

/* Whether `text` is one JSON value of any kind. If so, it is left tidy. */
bool scan_value(struct buffer *text);

/* Ends the text with a newline and padding, which are not counted in its size. */
bool scan_pad(struct buffer *text);
