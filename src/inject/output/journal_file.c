#include "inject/output/journal_file.h"

#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    CELL_ROOM = sizeof((struct journal_cell *)NULL)->bytes,
    /* The cells double in steps of these sizes, which are multiples of any page. */
    SMALLEST_STEP = 64 << 10,
    LARGEST_STEP = 4 << 20,
    /* The journal takes at most one part in so many of the disk's free space. */
    DISK_SHARE = 16,
};

static int fd = -1;
static bool is_sound;
static uint64_t length;
static uint64_t last_serial;

static struct journal_cell *cells; /* an address range for all that there can be */
static bool is_mapped;             /* if not, `cells` is a copy, and changes are written */
static uint64_t step_offsets[JOURNAL_MAX_CELL_BYTES / SMALLEST_STEP]; /* in the file */
static uint32_t cell_count;
static uint32_t touched_count; /* the rest have never been in a chain */
static uint32_t used_count;
static uint32_t first_free; /* of a list of the other touched cells */

/* Passing the limit on a file's size would raise a signal. */
static bool may_grow_to(uint64_t size)
{
    struct rlimit limit;
    struct statvfs disk;
    errno = ENOSPC;
    return size <= JOURNAL_MAX_BYTES && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
           size <= limit.rlim_cur && fstatvfs(fd, &disk) == 0 &&
           (disk.f_blocks == 0 || size <= (uint64_t)disk.f_bavail * disk.f_frsize / DISK_SHARE);
}

static bool write_at(uint64_t offset, const void *bytes, size_t size)
{
    return TEMP_FAILURE_RETRY(pwrite(fd, bytes, size, (off_t)offset)) == (ssize_t)size;
}

static bool set_length(uint64_t new_length)
{
    struct journal_header header = {.version = JOURNAL_VERSION, .length = new_length};
    memcpy(header.magic, JOURNAL_MAGIC, sizeof header.magic);
    bool ok = write_at(0, &header, sizeof header);
    length = ok ? new_length : length;
    return ok;
}

/* A store to a mapping raises SIGBUS if it needs a block and the disk is full, as where blocks are
   copied on write, or if another host has deleted the file. */
static bool is_safe_to_map(const char *path)
{
    struct statfs disk;
    return statfs(path, &disk) == 0 &&
           (disk.f_type == TMPFS_MAGIC || disk.f_type == EXT4_SUPER_MAGIC ||
            disk.f_type == OVERLAYFS_SUPER_MAGIC || disk.f_type == V9FS_MAGIC);
}

/* Brings a part of `cells` to the file. It must lie within one smallest step. */
static void write_through(const void *part, size_t size)
{
    size_t at = (size_t)((const char *)part - (const char *)cells);
    is_sound =
        is_sound && write_at(step_offsets[at / SMALLEST_STEP] + at % SMALLEST_STEP, part, size);
}

/* Neighbours in a chain go in one write. */
static void write_cells(uint32_t from, uint32_t last)
{
    for (uint32_t at = from; at != last; at = cells[at].next) {
        if (cells[at].next == at + 1 && (at + 1) * sizeof *cells % SMALLEST_STEP != 0)
            continue;
        write_through(&cells[from], (at + 1 - from) * sizeof *cells);
        from = cells[at].next;
    }
    write_through(&cells[from], (last + 1 - from) * sizeof *cells);
}

static void set_chain_length(uint32_t first, uint32_t bytes)
{
    atomic_store_explicit(&cells[first].length, bytes, memory_order_release);
    if (!is_mapped)
        write_through(&cells[first], offsetof(struct journal_cell, bytes));
}

static bool map_step(uint64_t start, size_t step)
{
    struct journal_cell *first = cells + cell_count;
    for (size_t at = 0; at < step; at += SMALLEST_STEP)
        step_offsets[(cell_count * sizeof *cells + at) / SMALLEST_STEP] = start + at;
    if (!is_mapped)
        return mprotect(first, step, PROT_READ | PROT_WRITE) == 0;
    return mmap(first, step, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, fd,
                (off_t)start) != MAP_FAILED;
}

/* The blocks are reserved, since a store to a mapping that finds the disk full raises SIGBUS. */
static bool add_cells(void)
{
    size_t have = cell_count * sizeof *cells;
    size_t step = min_u64(max_u64(have, SMALLEST_STEP), LARGEST_STEP);
    struct message_header header = {MESSAGE_CELLS, 0, step / sizeof *cells, ++last_serial, 0};
    uint64_t start = round_up(length + sizeof header, (uint64_t)getpagesize());
    header.size = (uint32_t)(start + step - length - sizeof header);
    header.checksum = journal_checksum((struct journal_sums){0}, &header);

    /* A write that failed may have left bytes where the cells must be zeros. */
    bool ok = may_grow_to(start + step) && ftruncate(fd, (off_t)length) == 0 &&
              (errno = posix_fallocate(fd, (off_t)start, (off_t)step)) == 0 &&
              map_step(start, step) && write_at(length, &header, sizeof header) &&
              set_length(start + step);
    cell_count += ok ? (uint32_t)header.key : 0;
    return ok;
}

bool journal_file_create(const char *path, struct error *err)
{
    fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail(err, "%s", strerror(errno));
    is_sound = true;
    is_mapped = is_safe_to_map(path);
    cells = mmap(NULL, JOURNAL_MAX_CELL_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (cells != MAP_FAILED && may_grow_to(SMALLEST_STEP) &&
        set_length(sizeof(struct journal_header)) && add_cells())
        return true;
    error_set(err, "%s", strerror(errno));
    journal_file_close();
    unlink(path);
    return false;
}

void journal_file_close(void)
{
    if (cells != MAP_FAILED)
        munmap(cells, JOURNAL_MAX_CELL_BYTES);
    close(fd);
    fd = -1;
    is_sound = false;
}

bool journal_file_is_sound(void)
{
    return is_sound;
}

/* A message as it is stored. */
struct pieces {
    struct message_header header;
    struct iovec items[COUNT_OF(((struct message *)NULL)->parts) + 2];
    size_t size;
};

static void lay_out(const struct message *message, struct pieces *pieces)
{
    static const char zeros[JOURNAL_ALIGNMENT];
    struct journal_sums sums = {0};
    struct iovec *item = pieces->items;
    size_t size = 0;
    *item++ = (struct iovec){&pieces->header, sizeof pieces->header};
    for (size_t i = 0; i < COUNT_OF(message->parts); i++) {
        struct span part = message->parts[i];
        *item++ = (struct iovec){(void *)part.text, part.size};
        sums = journal_sum(sums, part);
        size += part.size;
    }
    *item = (struct iovec){(void *)zeros, round_up(size, JOURNAL_ALIGNMENT) - size};
    pieces->header =
        (struct message_header){message->kind, (uint32_t)size, message->key, ++last_serial, 0};
    pieces->header.checksum = journal_checksum(sums, &pieces->header);
    pieces->size = sizeof pieces->header + size + item->iov_len;
}

bool journal_file_append(const struct message *message)
{
    struct pieces pieces;
    lay_out(message, &pieces);
    return is_sound && may_grow_to(length + pieces.size) &&
           TEMP_FAILURE_RETRY(pwritev(fd, pieces.items, COUNT_OF(pieces.items), (off_t)length)) ==
               (ssize_t)pieces.size &&
           set_length(length + pieces.size);
}

static size_t cells_for(size_t bytes)
{
    return (bytes + CELL_ROOM - 1) / CELL_ROOM;
}

/* The one that was freed last, so that few pages are ever touched. */
static uint32_t take_cell(void)
{
    if (used_count++ == touched_count)
        return touched_count++;
    uint32_t cell = first_free;
    first_free = cells[cell].next;
    return cell;
}

static void copy_to_chain(struct journal_chain *chain, const char *bytes, size_t size)
{
    while (size > 0) {
        size_t at = chain->length % CELL_ROOM;
        if (at == 0) {
            uint32_t cell = take_cell();
            *(chain->length > 0 ? &cells[chain->last].next : &chain->first) = cell;
            chain->last = cell;
        }
        size_t count = min_u64(size, CELL_ROOM - at);
        memmove(cells[chain->last].bytes + at, bytes, count); /* memcpy would be inlined, slowly */
        chain->length += (uint32_t)count;
        bytes += count;
        size -= count;
    }
}

bool journal_chain_add(struct journal_chain *chain, const struct message *message, size_t limit)
{
    if (!is_sound)
        return false;
    struct pieces pieces;
    lay_out(message, &pieces);
    size_t needed = used_count + cells_for(chain->length + pieces.size) - cells_for(chain->length);
    if (needed * sizeof *cells > limit)
        return false;
    while (cell_count < needed) {
        if (!add_cells())
            return false;
    }
    struct journal_chain before = *chain;
    for (size_t i = 0; i < COUNT_OF(pieces.items); i++)
        copy_to_chain(chain, pieces.items[i].iov_base, pieces.items[i].iov_len);
    if (!is_mapped)
        write_cells(before.length > 0 ? before.last : chain->first, chain->last);
    set_chain_length(chain->first, chain->length);
    return is_sound;
}

bool journal_chain_replace(struct journal_chain *chain, const struct message *message)
{
    struct journal_chain fresh = {0};
    if (!journal_chain_add(&fresh, message, JOURNAL_MAX_CELL_BYTES))
        return false;
    journal_chain_clear(chain);
    *chain = fresh;
    return true;
}

void journal_chain_clear(struct journal_chain *chain)
{
    if (chain->length == 0 || !is_sound)
        return;
    set_chain_length(chain->first, 0);
    atomic_signal_fence(memory_order_seq_cst); /* ahead of any store to its cells */
    cells[chain->last].next = first_free;
    first_free = chain->first;
    used_count -= (uint32_t)cells_for(chain->length);
    *chain = (struct journal_chain){0};
}
