/* Reads the steps of a launch's threads: its records, less those that waits.h leaves out. */
#pragma once

#include "trace/reader.h"

struct step {
    uint64_t instruction; /* its id and pc, or without those a hash of its text */
    uint32_t warp;
    uint32_t lanes;
    const struct record *record; /* until the next step */
};

struct steps {
    struct trace_reader *reader;
    bool has_begun;
    bool *uninformative; /* by opcode_id */
    size_t instruction_count;
};

/* Close them even if this fails. */
bool steps_open(struct steps *steps, const char *path, const struct trace_reader_options *options,
                struct error *err);
void steps_close(struct steps *steps);

enum read_result steps_next(struct steps *steps, struct step *step, struct error *err);
