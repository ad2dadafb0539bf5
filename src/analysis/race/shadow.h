/* For each 16 bytes of a memory, the latest accesses that a later one could race with. */
#pragma once

#include "base/array.h"
#include "base/id_map.h"

enum {
    CELL_BYTES = 16,
    WORD_BYTES = 4,
    RECENT_PAGES = 128, /* enough for the operands of a wgmma */
    AGENT_MASK = (1 << 14) - 1,
    CELL_WORDS = CELL_BYTES / WORD_BYTES,
};

/* One execution of an instruction, as far as it concerns one cell. */
struct access {
    uint32_t cluster;
    uint32_t clock; /* of `agent` */
    uint32_t opcode_id;
    uint32_t lanes;
    uint32_t view;       /* see flags.h */
    uint16_t bytes;      /* a bit for each byte of the cell */
    uint16_t agent : 14; /* its place in the cluster's clocks */
    uint16_t writes : 1;
    uint16_t is_atomic : 1;
};

enum access_kind {
    KIND_READ = 1,
    KIND_STORE = 2,
    KIND_ATOMIC = 4,
};

static inline uint8_t access_kind(const struct access *access)
{
    return !access->writes ? KIND_READ : access->is_atomic ? KIND_ATOMIC : KIND_STORE;
}

struct cell {
    uint8_t stored[CELL_BYTES];  /* by the latest plain stores */
    uint8_t writers[CELL_WORDS]; /* the lane of the latest store to each word */
    uint8_t count;
    uint8_t spilled_count;
    uint8_t spilled_kinds; /* enum access_kind */
    uint8_t forgotten_kinds;
    uint32_t spilled;         /* a list of the accesses that found no room here; 0 for none */
    struct access accesses[]; /* oldest first */
};

struct spill {
    struct access access;
    uint32_t next;
};

/* Start from zeros and a depth. */
struct shadow {
    uint32_t depth; /* accesses that a cell keeps */
    struct id_map pages;
    ARRAY(struct spill) spills;
    uint32_t free_spill;
    struct recent_page {
        uint64_t number;
        char *cells;
    } recent[RECENT_PAGES];
};

/* NULL if memory runs out. */
struct cell *shadow_cell(struct shadow *shadow, uint64_t address);

/* A full cell spills its oldest read, or else its oldest write. It forgets what exceeds the
   limits of the lists. That can only hide a race. */
void shadow_remember(struct shadow *shadow, struct cell *cell, const struct access *access);

/* Takes the spill that `link` names out of the cell's list. */
void shadow_drop_spill(struct shadow *shadow, struct cell *cell, uint32_t *link);

/* Whether a write is remembered at an address from `first` up to `end`. */
bool shadow_has_write(const struct shadow *shadow, uint64_t first, uint64_t end);

void shadow_free(struct shadow *shadow);
