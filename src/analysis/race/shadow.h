/* For each 16 bytes of a memory, the accesses that a later one could race with. */
#pragma once

#include "base/array.h"
#include "base/id_map.h"

#include <stdatomic.h>

enum {
    CELL_BYTES = 16,
    WORD_BYTES = 4,
    LINE_BYTES = 128,
    PAGE_LINES = 32,
    PAGE_BYTES = PAGE_LINES * LINE_BYTES,
    RECENT_PAGES = 64, /* enough for a block's shared memory */
    AGENT_MASK = (1 << 14) - 1,
    VIEW_MASK = (1 << 24) - 1,
    CELL_WORDS = CELL_BYTES / WORD_BYTES,
    NO_EPOCH = UINT8_MAX,
};

/* One execution of an instruction, as far as it concerns one cell. */
struct access {
    uint32_t cluster;
    uint32_t clock; /* of `agent` */
    uint32_t opcode_id : 31;
    uint32_t changes_nothing : 1; /* it writes back what it loaded, and the cell held that */
    uint32_t lanes;
    uint32_t view : 24;  /* see flags.h */
    uint32_t epoch : 8;  /* of the cell, once a store has been made; or NO_EPOCH */
    uint16_t bytes;      /* a bit for each byte of the cell */
    uint16_t agent : 14; /* its place in the cluster's clocks */
    uint16_t writes : 1;
    uint16_t is_atomic : 1;
};

struct cell {
    uint8_t stored[CELL_BYTES];  /* by the latest plain stores */
    uint8_t writers[CELL_WORDS]; /* the lane of the latest store to each word */
    uint8_t count;
    uint8_t epoch;            /* how often a store has changed what another left, up to NO_EPOCH */
    uint16_t written;         /* the bytes of `stored` that are known */
    uint16_t contended;       /* those that several clusters have used */
    uint16_t forgotten_reads; /* those whose plain readers are not all remembered */
    uint32_t crowd : 31;      /* the accesses that found no room here, from 1; see crowds.h */
    uint32_t crowd_writes : 1;
    struct access accesses[]; /* oldest first */
};

/* For a store by neighbouring lanes, from `lane` on, that fills the cell. */
static inline void cell_note_writers(struct cell *cell, unsigned lane, unsigned lane_bytes)
{
    for (unsigned word = 0; word < CELL_WORDS; word++)
        cell->writers[word] = (uint8_t)(lane + (word * WORD_BYTES >> __builtin_ctz(lane_bytes)));
}

/* Most of global memory is used once, by neighbouring lanes. So a line gets its cells only when one
   access to all of it does not describe it. */
struct line {
    char *cells;
    uint8_t *data;       /* that `first` stored, or NULL */
    struct access first; /* its `bytes` are 0 if there is none */
    uint8_t lane_bytes;  /* each lane has so many, in order; 0 if all lanes have all */
};

/* Start from zeros, a depth and a count of bytes. */
struct shadow {
    uint32_t depth; /* accesses that a cell keeps */
    struct id_map pages;
    ARRAY(struct crowd) crowds;
    atomic_size_t *crowd_bytes; /* of the whole memory */
    struct recent_page {
        uint64_t number;
        struct line *lines;
    } recent[RECENT_PAGES];
};

/* Accesses of one kind meet those of another either always as they are meant to, or never. */
enum access_kind {
    KIND_READ,
    KIND_PEEK, /* a load that may meet atomics */
    KIND_POLL, /* or strong stores too */
    KIND_STORE,
    KIND_STRONG_STORE,
    KIND_ATOMIC,
    KIND_BLOCK_ATOMIC,
    KIND_REDUCTION, /* by a transfer */
    ACCESS_KINDS,
};

struct crowd {
    ARRAY(struct access) accesses;
    struct cell *cell;
    uint64_t address;
    uint16_t bytes[ACCESS_KINDS];
    uint16_t forgotten[ACCESS_KINDS];
    bool is_mixed;    /* its accesses are of several clusters */
    bool is_disputed; /* one of them may conflict with an access of another cluster */
};

/* These return NULL if memory runs out. A line or a cell never moves. */
static inline struct line *shadow_line(struct shadow *shadow, uint64_t address)
{
    uint64_t number = address / PAGE_BYTES;
    struct recent_page *page = &shadow->recent[number % RECENT_PAGES];
    if (!page->lines || page->number != number)
        *page = (struct recent_page){
            number, id_map_obtain(&shadow->pages, number, PAGE_LINES * sizeof(struct line))};
    return page->lines ? &page->lines[address / LINE_BYTES % PAGE_LINES] : NULL;
}

char *line_expand(const struct shadow *shadow, struct line *line);

static inline size_t shadow_cell_size(const struct shadow *shadow)
{
    return sizeof(struct cell) + shadow->depth * sizeof(struct access);
}

static inline struct cell *shadow_cell(struct shadow *shadow, uint64_t address)
{
    struct line *line = shadow_line(shadow, address);
    if (!line || (!line->cells && !line_expand(shadow, line)))
        return NULL;
    return (struct cell *)(line->cells +
                           address % LINE_BYTES / CELL_BYTES * shadow_cell_size(shadow));
}

/* Takes an access to a whole line, if nothing has used that yet. `data` is what it stores. */
bool shadow_start_line(struct shadow *shadow, uint64_t address, const struct access *access,
                       unsigned lane_bytes, const uint8_t *data);

void shadow_free(struct shadow *shadow);
