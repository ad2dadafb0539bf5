/* The report of `instr_profile`: how often each instruction of one kernel ran. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

enum {
    PROFILE_VERSION = 1,
};

struct profile_row {
    uint32_t opcode_id;
    uint32_t block; /* the opcode id that its basic block starts at */
    const char *sass;
    const char *file; /* NULL without line information */
    uint32_t line;
    /* Both count an instruction whether or not its guard holds. */
    uint64_t warps;
    uint64_t threads;
};

struct profile {
    const char *mangled_name;
    const char *unmangled_name;
    uint64_t launches;
    const char *incomplete; /* why counts are missing, or NULL */
    struct profile_row *rows;
    size_t row_count;
};

void profile_write(const struct profile *profile, uint64_t checksum, struct buffer *json);
