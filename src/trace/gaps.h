/* Lets several threads fill one large file in memory, which takes plain writes from only one at a
 * time. Room is made at the file's end in order, and stays zeros until its bytes are copied in. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    GAP_WINDOWS = 2, /* one takes new gaps while the other's are being filled */
    GAP_WINDOW_BYTES = 32 << 20,

    /* A reader, or a kill, can find unfilled gaps only between these bounds. */
    GAPS_START = 64 << 20,
    GAPS_REACH = GAP_WINDOWS * GAP_WINDOW_BYTES, /* back from the file's end */
};

/* A mapped stretch of the file. */
struct gap_window {
    pthread_rwlock_t unfilled; /* held for reading by each gap */
    char *memory;              /* NULL if there is none */
    uint64_t offset;
};

struct gap {
    uint64_t offset;
    uint64_t records_before;
    const char *bytes;
    size_t size;
    struct gaps *gaps; /* NULL if there is nothing to fill */
    struct gap_window *window;
};

/* Those of one file. */
struct gaps {
    struct gap_window windows[GAP_WINDOWS];
    unsigned newest;
    bool was_opened;
    int fd; /* for mapping; -1 if that would gain nothing */

    pthread_mutex_t loss_lock;
    struct gap first_lost;  /* of those that could not be filled */
    _Atomic int loss_cause; /* its errno, or 0 if there is none */
};

void gaps_init(struct gaps *gaps);

/* Lengthens the file, which ends at the gap's offset, and moves `fd` to the new end. False if the
   bytes are better written. One thread at a time, which must then fill the gap. */
bool gap_leave(struct gaps *gaps, int fd, struct gap *gap);

/* Any number of threads at once. The file may be closed as soon as its last gap is filled. */
void gap_fill(const struct gap *gap);

/* Waits until each gap is filled or lost, and leaves no more. Safe to call twice. */
void gaps_close(struct gaps *gaps);
