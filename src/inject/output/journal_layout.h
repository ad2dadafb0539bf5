/* The contract between a traced process and its finisher: messages in a ring of shared memory.
 * Both run the same library, so structures travel as they are, with their pointers ignored. */
#pragma once

#include "inject/output/launch_files.h"

enum {
    JOURNAL_RING_BYTES = 4 << 20,

    /* The finisher's descriptors. */
    JOURNAL_BELL_FD =
        0, /* a socket: the main log's path, then bytes that ask it to empty the ring */
    JOURNAL_RING_FD = 1, /* the traced process has this locked for as long as it lives */
};

/* Both counts run on for ever. */
struct journal_ring {
    _Alignas(64) _Atomic uint64_t written;
    _Alignas(64) _Atomic uint64_t taken;
    _Alignas(64) char bytes[JOURNAL_RING_BYTES];
};

/* With each kind, what its key is and what follows the header. Strings have their terminators. */
enum message_kind {
    MESSAGE_SESSION, /* the strings of session_describe */
    MESSAGE_IMAGE,   /* an image's id: the cubin */
    MESSAGE_KERNEL,  /* a kernel's id: struct kernel_message */
    MESSAGE_NAME,    /* the mangled name of a kernel that ran; nothing, to forget them all */

    MESSAGE_LAUNCH, /* these have a launch's id: struct launch_message */
    MESSAGE_BATCH,  /* its timestamp, then its runs of events */
    MESSAGE_DROP,   /* nothing; the rest of its events will not come */
    MESSAGE_END,    /* struct end_message, once all of its events have come */
    MESSAGE_EXTENT, /* struct extent_message */
    MESSAGE_DONE,   /* nothing; it is in the manifest, or was never made */

    MESSAGE_PROFILED, /* these have a kernel's id: an int64_t to add to its launches */
    MESSAGE_COUNTS,   /* struct counts_message */
};

struct message_header {
    uint64_t kind;
    uint64_t key;
    uint64_t size;
};

/* Then the plan's sites, steps and values, the stretches, and as strings the two names and those of
   the functions. */
struct kernel_message {
    struct trace_kernel info;
    struct device device;
    struct twin_code code;
    uint64_t image_id;
};

/* If there are frames, their source and they follow as strings. */
struct launch_message {
    struct trace_launch launch;
    uint64_t kernel_id;
    uint64_t iteration;
};

struct end_message {
    struct folded folded;
    bool has_traces;
};

/* How much of one trace is whole on disk. */
struct extent_message {
    enum trace_role role;
    uint64_t records;
    uint64_t bytes;
};

/* Then the totals, and as a string why they are incomplete, if they are. */
struct counts_message {
    uint64_t launches_counted;
    uint64_t launches_seen;
    bool is_unwritten;
};
