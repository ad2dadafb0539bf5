/* cutracer_manifest_<time>_<pid>.jsonl: what CUTracer's formats have no field for. */
#pragma once

#include "base/buffer.h"
#include "trace/launch.h"

struct manifest_entry {
    const struct trace_launch *launch;
    int device; /* the CUDA ordinal */
    const char *device_uuid;
    const char *file;          /* the trace's name within the folder; NULL if there is none */
    const uint64_t *iteration; /* as in the names of its files; NULL if it can have none */
    uint64_t records;
    uint64_t bytes;
    uint64_t folded_loops;
    uint64_t folded_records;
    bool lacks_stream;
    bool was_queued;        /* it had not been seen to begin when it was stopped */
    const char *incomplete; /* why records are missing, or NULL */
    const char *declined;   /* why a selected launch ran untraced, or NULL */
};

/* Notes what became of a selected launch. */
void manifest_write(const struct manifest_entry *entry);

/* Notes that a launch has run for long, and later that it has ended. */
void manifest_write_stall(const struct trace_launch *launch, uint64_t seconds, bool has_ended);

/* `members` are as from origin_put. */
void manifest_write_origin(uint32_t id, const struct buffer *members);

/* A warning that something was asked for and not done, where no launch's `declined` or
   `incomplete` says so. It also goes to the manifest, and so fails a gate. */
void log_unchecked(const char *format, ...) PRINTF_LIKE(1);

/* Says whether there are launches that a sudden end would leave no sign of. */
void manifest_write_pending(bool has_launches);

/* Ahead of the first line: a reader is to expect either a journal or manifest_end's line. */
void manifest_expect_end(void);

/* Ahead of deleting the journal. False if there is a manifest, and it could not be written. */
bool manifest_end(void);

/* Creates the file if need be. NULL if that fails. */
const char *manifest_path(void);

/* Goes on with the manifest of a process that has ended. */
void manifest_resume(const char *path);
