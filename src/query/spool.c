#include "query/spool.h"

#include "base/file.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MEMORY_LIMIT = 4 << 20,
    EXTENT_LIMIT = 256 << 10,
};

static bool flush(struct spool *spool, struct error *err)
{
    const char *folder = file_temporary_folder();
    if (!spool->has_file) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/cutracer-XXXXXX", folder);
        spool->fd = mkostemp(path, O_CLOEXEC);
        spool->has_file = spool->fd >= 0;
        if (spool->has_file)
            unlink(path);
    }
    if (!spool->has_file || !file_write_all(spool->fd, spool->recent.data, spool->recent.size))
        return fail(err, "cannot keep the selected records in %s: %s", folder, strerror(errno));
    spool->file_size += spool->recent.size;
    spool->recent.size = 0;
    return true;
}

bool spool_add(struct spool *spool, struct span line, struct extents *extents, struct error *err)
{
    if (spool->recent.size > MEMORY_LIMIT && !flush(spool, err))
        return false;
    struct extent added = {spool->file_size + spool->recent.size, line.size};
    buffer_append(&spool->recent, line.text, line.size);

    struct extent *latest = extents->count > 0 ? array_last(extents) : NULL;
    if (extents->count > 0 && latest->offset + latest->size == added.offset &&
        latest->size < EXTENT_LIMIT)
        latest->size += added.size;
    else
        array_push(extents, added);
    return !(spool->recent.failed || extents->failed) || fail_memory(err);
}

bool spool_read(const struct spool *spool, struct extent extent, struct buffer *lines,
                struct error *err)
{
    lines->size = 0;
    if (!buffer_reserve(lines, extent.size))
        return fail_memory(err);
    if (extent.offset < spool->file_size) {
        lines->size = min_u64(extent.size, spool->file_size - extent.offset);
        if (pread(spool->fd, lines->data, lines->size, (off_t)extent.offset) !=
            (ssize_t)lines->size)
            return fail(err, "cannot read the selected records back: %s", strerror(errno));
    }
    if (lines->size < extent.size) {
        uint64_t start = extent.offset + lines->size - spool->file_size;
        buffer_append(lines, spool->recent.data + start, extent.size - lines->size);
    }
    return true;
}

void spool_free(struct spool *spool)
{
    if (spool->has_file)
        close(spool->fd);
    buffer_free(&spool->recent);
}
