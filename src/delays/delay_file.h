/* The JSON file that CUTRACER_DELAY_DUMP_PATH writes and CUTRACER_DELAY_LOAD_PATH reads. */
#pragma once

#include "probes/delay/settings.h"

/* The variables that a replay takes from its environment. A dump notes the values they had. */
enum {
    DELAY_NOTED_VARIABLES = 6,
};
extern const char *const delay_noted_variables[DELAY_NOTED_VARIABLES];

struct delay_file {
    struct delay_entries entries;
    uint32_t ns;
    int64_t seed;                             /* or DELAY_UNSET */
    const char *noted[DELAY_NOTED_VARIABLES]; /* NULL where it was unset */
    struct json_object *document;             /* owns all the text */
};

enum delay_file_checks {
    DELAY_FILE_USABLE,   /* what a replay can do without may be missing */
    DELAY_FILE_COMPLETE, /* every field that CUTracer writes is there */
};

/* Errors name the file and the place. Free the result even if this fails. */
bool delay_file_read(const char *path, enum delay_file_checks checks, struct delay_file *file,
                     struct error *err);
void delay_file_free(struct delay_file *file);

/* Writes the document that was read, with each `on` as its point now has it. */
bool delay_file_write(const struct delay_file *file, const char *path, struct error *err);
