/* Runs the programs of a .debug_line section: DWARF 2 to 4, with NVIDIA's opcodes for inlining.
   Private to this folder. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "cubin/container.h"

#define LINE_NONE UINT32_MAX

struct line_row {
    const struct section *code; /* NULL if the linker dropped it */
    uint64_t address;
    uint32_t file; /* an offset in `file_names`, or LINE_NONE */
    uint32_t line;
    uint32_t caller;      /* an earlier row, or LINE_NONE */
    const char *function; /* the inlined one, or NULL */
    bool ends_sequence;
};

struct line_rows {
    ARRAY(struct line_row) rows;
    struct buffer file_names; /* C strings */
};

/* The caller frees both members, after a failure too. */
bool line_programs_run(const struct container *elf, struct line_rows *result, struct error *err);
