/* For each 16 bytes of a memory, the latest accesses that a later one could race with. */
#pragma once

#include "base/id_map.h"

enum {
    CELL_BYTES = 16,
};

/* One execution of an instruction, as far as it concerns one cell. */
struct access {
    uint32_t cluster;
    uint32_t clock; /* of `agent` */
    uint32_t opcode_id;
    uint32_t lanes;
    uint32_t flag_reads; /* how many of its cluster's may have come before it */
    uint16_t bytes;      /* a bit for each byte of the cell */
    uint16_t agent : 15; /* its place in the cluster's clocks */
    uint16_t writes : 1;
};

struct cell {
    uint8_t stored[CELL_BYTES]; /* by the latest plain stores */
    uint32_t count;
    struct access accesses[]; /* oldest first */
};

/* Start from zeros and a depth. */
struct shadow {
    uint32_t depth; /* accesses that a cell keeps */
    struct id_map pages;
    uint64_t latest_number;
    char *latest_page;
};

/* NULL if memory runs out. */
struct cell *shadow_cell(struct shadow *shadow, uint64_t address);

/* A full cell forgets its oldest read, or else its oldest write. That can only hide a race. */
void shadow_remember(const struct shadow *shadow, struct cell *cell, const struct access *access);

/* Whether a write is remembered at an address from `first` up to `end`. */
bool shadow_has_write(const struct shadow *shadow, uint64_t first, uint64_t end);

void shadow_free(struct shadow *shadow);
