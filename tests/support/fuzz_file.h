#pragma once

#include "base/file.h"
#include "scratch_file.h"

#include <stdint.h>
#include <stdlib.h>

/* The path of a file in memory that holds these bytes until the next call. */
static inline char *fuzz_file(const uint8_t *data, size_t size)
{
    static struct scratch_file file = {.fd = -1};
    if (file.fd >= 0)
        close(file.fd);
    file = scratch_file_new();
    if (!file_write_all(file.fd, data, size))
        abort();
    return file.path;
}
