/* What the finisher keeps of the journal: the work that the traced process has not yet done. */
#pragma once

#include "base/id_map.h"
#include "inject/output/journal_layout.h"
#include "inject/output/profile_reports.h"

struct open_launch {
    struct buffer begin;   /* its MESSAGE_LAUNCH */
    struct buffer batches; /* each MESSAGE_BATCH, after its size as a uint64_t */
    bool has_ended;        /* so that the batches are all of its events */
    struct end_message end;
    struct extent_message extents[TRACE_ROLES];
};

struct known_kernel {
    struct buffer message; /* its MESSAGE_KERNEL */
    struct buffer counts;  /* its latest MESSAGE_COUNTS */
    uint64_t profiled_launches;
    struct kernel *kernel; /* made when it is first needed */
};

struct backlog {
    struct buffer session;
    struct buffer names;    /* each MESSAGE_NAME */
    struct id_map images;   /* struct known_image */
    struct id_map kernels;  /* struct known_kernel */
    struct id_map launches; /* struct open_launch */
    struct id_map counts;   /* struct kernel_counts, by checksum */
    bool failed;            /* memory ran out, so something is missing */
};

void backlog_add(struct backlog *backlog, struct message_header header, const char *content);
void backlog_remove_launch(struct backlog *backlog, uint64_t launch_id);

/* As much of the kernel as its files need, which is never freed. It has an image only `with_code`.
   NULL if memory runs out. */
struct kernel *backlog_kernel(struct backlog *backlog, uint64_t id, bool with_code);

/* The kernel's profile, as it was last read. NULL if it has none, or memory runs out. */
struct profile_counts *backlog_counts(struct backlog *backlog, uint64_t kernel_id);

/* With a call stack that the caller frees. */
struct launch_message backlog_launch(const struct open_launch *launch);
