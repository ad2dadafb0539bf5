/* A file in memory that can be opened by name. Close `fd`. */
#pragma once

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

struct scratch_file {
    int fd;
    char path[32];
};

static inline struct scratch_file scratch_file_new(void)
{
    struct scratch_file file = {.fd = memfd_create("scratch", 0)};
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}
