#include "inject/output/journal_file.h"

#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    /* Runs of frames take turns in the two halves of a room, so a cut write harms no older run. */
    SMALLEST_HALF = 256 << 10,
    LARGEST_HALF = 16 << 20,
    GROWTH = 8,
    /* The journal takes at most one part in so many of the disk's free space. */
    DISK_SHARE = 16,
};

struct frame_start {
    struct message_header header;
    struct frame_message content;
};

static int fd = -1;
static bool is_sound;
static uint64_t length;
static uint64_t last_serial;

static uint64_t room_offset; /* of the newest room */
static uint64_t half_bytes;
static uint64_t run_offset; /* 0 until that room has a run */
static uint64_t run_bytes;
static uint64_t frame_count;

LIST_HEAD(chain_list, journal_chain);
static struct chain_list queued_chains;
static struct chain_list written_chains;
static size_t chain_bytes; /* of all chains */

/* Passing the limit on a file's size would raise a signal. Growing a file that someone has cut
   would hide the cut. */
static bool may_grow_to(uint64_t size)
{
    struct stat status;
    struct rlimit limit;
    struct statvfs disk;
    is_sound = is_sound && fstat(fd, &status) == 0 && (uint64_t)status.st_size >= length;
    errno = ENOSPC;
    return is_sound && size <= JOURNAL_MAX_BYTES && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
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

/* The blocks are reserved, so that the journal goes on when the disk is full. */
static bool add_room(uint64_t half)
{
    struct message_header header = {MESSAGE_ROOM, (uint32_t)(2 * half), 0, ++last_serial, 0};
    header.checksum = journal_checksum((struct journal_sums){0}, &header);
    uint64_t start = length + sizeof header;
    if (!may_grow_to(start + header.size) ||
        (errno = posix_fallocate(fd, (off_t)start, header.size)) != 0 ||
        !write_at(length, &header, sizeof header) || !set_length(start + header.size))
        return false;
    room_offset = start;
    half_bytes = half;
    run_offset = 0;
    return true;
}

bool journal_file_create(const char *path, struct error *err)
{
    fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail(err, "%s", strerror(errno));
    is_sound = true;
    if (may_grow_to(SMALLEST_HALF) && set_length(sizeof(struct journal_header)) &&
        add_room(SMALLEST_HALF))
        return true;
    error_set(err, "%s", strerror(errno));
    journal_file_close();
    unlink(path);
    return false;
}

void journal_file_close(void)
{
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
    return may_grow_to(length + pieces.size) &&
           TEMP_FAILURE_RETRY(pwritev(fd, pieces.items, COUNT_OF(pieces.items), (off_t)length)) ==
               (ssize_t)pieces.size &&
           set_length(length + pieces.size);
}

/* With room for twice the chains, beginning a run at most doubles what is written. */
static bool make_room(size_t bytes, enum message_kind kind)
{
    uint64_t half = half_bytes;
    while (half < 2 * bytes && half < LARGEST_HALF)
        half *= GROWTH;
    if (half > half_bytes)
        add_room(half);
    bool is_events = kind == MESSAGE_BATCH || kind == MESSAGE_END;
    return is_sound && bytes <= half_bytes - half_bytes / (is_events ? 4 : 16);
}

/* Puts the message after the first `kept` bytes of the chain. */
static bool put_message(struct journal_chain *chain, size_t kept, const struct message *message)
{
    struct buffer *messages = &chain->messages;
    struct pieces pieces;
    lay_out(message, &pieces);
    size_t bytes = chain_bytes - messages->size + kept + pieces.size;
    if (!is_sound || !make_room(bytes, message->kind))
        return false;
    messages->size = kept;
    for (size_t i = 0; i < COUNT_OF(pieces.items); i++)
        buffer_append(messages, pieces.items[i].iov_base, pieces.items[i].iov_len);
    chain->written = min_u64(chain->written, kept);
    chain_bytes = bytes;
    return is_sound = !messages->failed;
}

bool journal_chain_add(struct journal_chain *chain, const struct message *message)
{
    return put_message(chain, chain->messages.size, message);
}

static void move_to(struct chain_list *list, struct journal_chain *chain)
{
    if (chain->is_queued)
        LIST_REMOVE(chain, link);
    LIST_INSERT_HEAD(list, chain, link);
    chain->is_queued = true;
}

void journal_chain_queue(struct journal_chain *chain)
{
    move_to(&queued_chains, chain);
}

bool journal_chain_replace(struct journal_chain *chain, const struct message *message)
{
    bool ok = put_message(chain, 0, message);
    if (ok)
        journal_chain_queue(chain);
    return ok;
}

void journal_chain_clear(struct journal_chain *chain)
{
    if (chain->is_queued)
        LIST_REMOVE(chain, link);
    chain_bytes -= chain->messages.size;
    buffer_free(&chain->messages);
    *chain = (struct journal_chain){0};
}

bool journal_file_has_queue(void)
{
    return !LIST_EMPTY(&queued_chains);
}

static bool run_has_room(void)
{
    size_t size = sizeof(struct frame_start);
    struct journal_chain *chain;
    for (chain = LIST_FIRST(&queued_chains); chain; chain = LIST_NEXT(chain, link))
        size += chain->messages.size - chain->written;
    return run_offset > 0 && run_bytes + size <= half_bytes;
}

static void begin_run(void)
{
    run_offset = run_offset == room_offset ? room_offset + half_bytes : room_offset;
    run_bytes = 0;
    struct journal_chain *chain;
    while ((chain = LIST_FIRST(&written_chains)))
        journal_chain_queue(chain);
    for (chain = LIST_FIRST(&queued_chains); chain; chain = LIST_NEXT(chain, link))
        chain->written = 0;
}

static void fill_frame(struct buffer *frame, uint64_t next_launch)
{
    struct frame_start start = {0};
    buffer_append(frame, &start, sizeof start);
    for (struct journal_chain *chain; (chain = LIST_FIRST(&queued_chains));) {
        buffer_append(frame, chain->messages.data + chain->written,
                      chain->messages.size - chain->written);
        chain->written = chain->messages.size;
        move_to(&written_chains, chain);
    }
    if (frame->failed)
        return;
    struct span messages = {frame->data + sizeof start, frame->size - sizeof start};
    start.content = (struct frame_message){
        run_offset, messages.size, journal_sum((struct journal_sums){0}, messages), next_launch};
    struct span content = {(const char *)&start.content, sizeof start.content};
    struct pieces pieces;
    lay_out(&(struct message){MESSAGE_FRAME, ++frame_count, {content}}, &pieces);
    start.header = pieces.header;
    memcpy(frame->data, &start, sizeof start);
}

void journal_file_write_frame(uint64_t next_launch, bool begins_run)
{
    if (!is_sound)
        return;
    if (begins_run || !run_has_room())
        begin_run();
    struct buffer frame = {0};
    fill_frame(&frame, next_launch);
    is_sound = !frame.failed && write_at(run_offset + run_bytes, frame.data, frame.size);
    run_bytes += frame.size;
    buffer_free(&frame);
}
