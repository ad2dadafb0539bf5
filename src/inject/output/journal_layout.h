/* The frozen, little-endian layout of a journal. See docs/reference/journal-format.md. */
#pragma once

#include "base/hash.h"
#include "base/span.h"
#include "trace/counter_layout.h"

#define JOURNAL_MAGIC "\211CUTJRNL"
#define NO_LAUNCH UINT64_MAX

enum {
    JOURNAL_VERSION = 1,
    JOURNAL_MAX_BYTES = 512 << 20,
    JOURNAL_MAX_COUNTERS = 1 << 22, /* of one kernel */
    JOURNAL_ALIGNMENT = 8,
};

/* Messages follow, up to `length`. */
struct journal_header {
    char magic[8];
    uint32_t version;
    uint32_t reserved;
    uint64_t length;
};

/* With each kind, what its key is and what follows the header. Strings have their terminators. */
enum message_kind {
    MESSAGE_ROOM = 1,    /* space for frames, which the checksum leaves out */
    MESSAGE_SESSION = 2, /* the strings of session_describe */
    MESSAGE_IMAGE = 3,   /* an image's id: the cubin */
    MESSAGE_KERNEL = 4,  /* a kernel's id: struct kernel_message */
    MESSAGE_NAME = 5,    /* the mangled name of a kernel that ran while a filter was unmatched */

    MESSAGE_LAUNCH = 6, /* these have a launch's id: struct launch_message */
    MESSAGE_BATCH = 7,  /* its timestamp, then its runs of events */
    MESSAGE_END = 8,    /* struct end_message, once all of its events have come */
    MESSAGE_EXTENT = 9, /* struct extent_message */

    MESSAGE_PROFILED = 10, /* these have a kernel's id: a uint64_t, its launches so far */
    MESSAGE_COUNTS = 11,   /* struct counts_message */

    MESSAGE_FRAME = 12, /* its number, from 1: struct frame_message */
};

/* Its content is padded to JOURNAL_ALIGNMENT. */
struct message_header {
    uint32_t kind;
    uint32_t size;
    uint64_t key;
    uint64_t serial; /* the order in which messages were written */
    uint64_t checksum;
};

/* Fletcher's sums, which keep up with a copy. Start from zeros. */
struct journal_sums {
    uint64_t words;
    uint64_t sums;
};

/* A frame is one write: this message, and then messages that are soon outdated. A run of frames
   begins with all that still matter, so the space of earlier runs can be used again. */
struct frame_message {
    uint64_t run_offset; /* in the file */
    uint64_t size;       /* these two are of the messages that follow */
    struct journal_sums sums;
    /* The main log's launches of the journal's kernels, from this id on, were selected after this
       frame. Or NO_LAUNCH. */
    uint64_t next_launch;
};

/* Then the plan as a native trace has it, the stretches, and as strings the device's UUID, the
   unmangled name, and the mangled ones of the kernel and its callees. */
struct kernel_message {
    uint64_t image_id;
    uint64_t checksum;
    uint64_t address;
    uint32_t device;
    uint32_t registers;
    uint32_t shared_static;
    uint32_t modes;
    uint32_t categories;
    uint32_t plan_bytes;
    uint32_t stretch_count;
    uint32_t counter_count;
};

/* Then the launch as a native trace has it, with an empty kernel. */
struct launch_message {
    uint64_t kernel_id;
    uint64_t iteration;
    uint32_t origin; /* these three are as in the manifest */
    uint32_t stream;
    uint64_t occurrence;
};

struct end_message {
    uint64_t folded_loops;
    uint64_t folded_records;
    uint64_t has_traces;
};

/* How much of one trace is whole on disk. */
struct extent_message {
    uint64_t role; /* 0 for the chosen format, 1 for the native trace beside it */
    uint64_t records;
    uint64_t bytes;
};

/* Then the totals, and as a string why they are incomplete, if they are. */
struct counts_message {
    uint64_t launches_counted;
    uint64_t launches_seen;
    uint64_t is_unwritten;
};

_Static_assert(sizeof(struct journal_header) == 24, "stored layout");
_Static_assert(sizeof(struct message_header) == 32, "stored layout");
_Static_assert(sizeof(struct kernel_message) == 56, "stored layout");
_Static_assert(sizeof(struct stretch_counters) == 20, "stored layout");

/* A last part of a word is filled up with zeros. */
static inline struct journal_sums journal_sum(struct journal_sums so_far, struct span bytes)
{
    for (size_t at = 0; at < bytes.size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        if (bytes.size - at >= sizeof word)
            memcpy(&word, bytes.text + at, sizeof word);
        else
            memcpy(&word, bytes.text + at, bytes.size - at);
        so_far.words += word;
        so_far.sums += so_far.words;
    }
    return so_far;
}

/* From the sums of the content. */
static inline uint64_t journal_checksum(struct journal_sums sums,
                                        const struct message_header *header)
{
    sums = journal_sum(
        sums, (struct span){(const char *)header, offsetof(struct message_header, checksum)});
    return hash_mix(sums.words) ^ sums.sums;
}
