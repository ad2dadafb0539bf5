/* A file of lines that any thread may add to. It only ever holds whole lines. */
#pragma once

#include "base/buffer.h"
#include "inject/process/session.h"

#include <pthread.h>

enum {
    LOG_COUNT_WIDTH = 12,
};

struct log_file {
    pthread_mutex_t mutex;
    int fd; /* -1 before it is open, and after a failure */
    struct output_path path;
    uint64_t size;
    uint64_t size_limit;   /* RLIMIT_FSIZE: a write beyond it would kill the program */
    uint64_t count_offset; /* unless 0, where LOG_COUNT_WIDTH bytes hold the number of writes */
    uint64_t write_count;
};

#define LOG_FILE_CLOSED                                                                            \
    {                                                                                              \
        .mutex = PTHREAD_MUTEX_INITIALIZER, .fd = -1                                               \
    }

/* Creates the file in the session's folder. Leaves the cause of a failure in errno. */
bool log_file_open(struct log_file *file, const char *name, struct error *err);

/* Goes on with the file of a process that has ended, after its last whole line. */
void log_file_reopen(struct log_file *file, const char *path);

/* Adds the lines with one write. Only the first failure returns false, and closes the file. */
bool log_file_write(struct log_file *file, const struct buffer *lines, struct error *err);

/* False once a write has failed. */
bool log_file_is_open(struct log_file *file);
