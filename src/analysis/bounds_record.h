/* Reads an access out of its `bounds_trace` record. */
#pragma once

#include "analysis/host_event.h"
#include "code/pointer_flow.h"
#include "trace/record.h"

struct suspect_access {
    struct sass_memory memory;
    uint32_t reach; /* the bytes from each address that it surely touches */
    uint32_t lanes; /* all that make it; some are misaligned or out of bounds */
    uint64_t addresses[WARP_LANES];
    bool has_bounds; /* of the memory that its pointer came from */
    struct host_memory bounds;
};

/* False for the record of a trap or a call. */
bool bounds_record_read(const struct record *record, const struct sass_insn *insn,
                        struct suspect_access *access);
