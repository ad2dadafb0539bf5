/* Whole-file operations. They use no stdio, so a forked child has nothing of ours to flush. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>
#include <sys/stat.h>

/* On a command line, "-" stands for standard input or output. */
static inline bool path_is_standard(const char *path)
{
    return strcmp(path, "-") == 0;
}

/* What goes between a folder and a name in it. An empty folder is the working directory. */
static inline const char *path_separator(const char *folder)
{
    return !folder[0] || folder[strlen(folder) - 1] == '/' ? "" : "/";
}

static inline bool file_is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Follows links. Opening anything else, such as a pipe, may block or use it up. */
bool file_is_regular(const char *path);

/* In nanoseconds since the epoch; 0 if there is no such file. */
uint64_t file_modification_time(const char *path);

/* Appends the file to `content`, refusing one of more than `limit` bytes. */
bool file_read(const char *path, size_t limit, struct buffer *content, struct error *err);

/* The same for a path that may be "-". */
bool file_read_operand(const char *path, size_t limit, struct buffer *content, struct error *err);

/* Readers see the old file or the whole new one, never a part. */
bool file_replace(const char *path, const void *bytes, size_t count, struct error *err);

/* Like write(2), but writes everything. Leaves the cause of a failure in errno. */
bool file_write_all(int fd, const void *bytes, size_t count);

/* The same for a guest in a process, which the SIGPIPE of a closed pipe or the SIGXFSZ of a size
   limit must not end. Returns how much was written. */
size_t file_write_without_signals(int fd, const void *bytes, size_t count);

/* Creates the folder and any missing parents. */
bool file_make_folders(const char *path, struct error *err);

/* Creates the folder that a file is to go in. */
bool file_make_parents(const char *path, struct error *err);

/* TMPDIR, or the system's. */
const char *file_temporary_folder(void);

/* Makes a new folder there, and leaves its absolute path in the empty `path`. */
bool file_make_temporary_folder(struct buffer *path, struct error *err);

/* Removes it with all that it holds, and frees the path. Accepts one that was never made. */
void file_remove_temporary_folder(struct buffer *path);

/* Appends the folder for our caches. False if the user has none. */
bool file_append_cache_folder(struct buffer *path);
