#include "trace/native_reader.h"

#include "base/draft.h"
#include "base/util.h"
#include "trace/native_codec.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum {
    MAX_HEADER_SIZE = 1 << 16,
    KNOWN_FLAGS = NATIVE_SKIPPABLE | NATIVE_DELTA,
};

enum outcome {
    GOT,
    CUT_SHORT,
    BROKEN,
};

struct native_reader {
    char *name;
    int fd;
    bool owns_fd;
    off_t start;        /* of the trace in a regular file; -1 in a stream */
    struct buffer head; /* of a stream: what the caller had read of it */
    uint64_t offset;    /* of the next byte to read */

    ZSTD_DCtx *decompressor;
    uint64_t chunk_offset;
    struct native_chunk_header header;
    bool header_waits; /* opening reads one header too many */
    struct buffer stored;
    struct buffer content;

    struct buffer launch_content;
    struct buffer plan_content;
    struct stored_launch launch;
    struct wire_plan plan;
    bool has_launch;
    bool has_plan;

    struct buffer index;
    bool has_index;
    bool has_sought;
    bool has_ended;
    bool lost_a_chunk;
    uint64_t records;
    char incomplete[NATIVE_MAX_REASON + 1];
};

bool native_has_magic(const void *head, size_t size)
{
    return size >= NATIVE_MAGIC_SIZE && memcmp(head, NATIVE_MAGIC, NATIVE_MAGIC_SIZE) == 0;
}

static ssize_t read_some(struct native_reader *reader, char *bytes, size_t count)
{
    if (reader->start >= 0)
        return pread(reader->fd, bytes, count, (off_t)((uint64_t)reader->start + reader->offset));
    if (reader->offset >= reader->head.size)
        return read(reader->fd, bytes, count);
    count = min_u64(count, reader->head.size - reader->offset);
    memcpy(bytes, reader->head.data + reader->offset, count);
    return (ssize_t)count;
}

static enum outcome read_bytes(struct native_reader *reader, void *bytes, size_t count,
                               struct error *err)
{
    for (size_t done = 0; done < count;) {
        ssize_t got = TEMP_FAILURE_RETRY(read_some(reader, (char *)bytes + done, count - done));
        if (got == 0)
            return CUT_SHORT;
        if (got < 0) {
            error_set(err, "%s", strerror(errno));
            return BROKEN;
        }
        done += (size_t)got;
        reader->offset += (uint64_t)got;
    }
    return GOT;
}

static enum outcome got_if(bool ok)
{
    return ok ? GOT : BROKEN;
}

static enum outcome read_stored(struct native_reader *reader, size_t count, struct error *err)
{
    char *bytes = buffer_reserve(&reader->stored, count);
    return bytes ? read_bytes(reader, bytes, count, err) : got_if(fail_memory(err));
}

static bool is_known(uint32_t kind)
{
    return kind >= NATIVE_KIND_LAUNCH && kind <= NATIVE_KIND_END;
}

static bool check_chunk_header(const struct native_chunk_header *header, struct error *err)
{
    if (header->checksum != native_chunk_checksum(header))
        return fail(err, "its header is damaged (wrong checksum)");
    if (header->content_size > NATIVE_MAX_CONTENT ||
        header->stored_size > ZSTD_compressBound(NATIVE_MAX_CONTENT))
        return fail(err, "it is larger than the limit of %d bytes", NATIVE_MAX_CONTENT);
    if (!is_known(header->kind) && !(header->flags & NATIVE_SKIPPABLE))
        return fail(err, "its kind, %u, needs a newer cutracer", header->kind);
    if (is_known(header->kind) && header->flags & ~(uint32_t)KNOWN_FLAGS)
        return fail(err, "its flags, 0x%x, need a newer cutracer", header->flags);
    return true;
}

/* Reads up to the content of the next chunk of a known kind. */
static enum outcome read_chunk_header(struct native_reader *reader, struct error *err)
{
    if (reader->header_waits) {
        reader->header_waits = false;
        return GOT;
    }
    for (;;) {
        reader->chunk_offset = reader->offset;
        enum outcome outcome = read_bytes(reader, &reader->header, sizeof reader->header, err);
        if (outcome == GOT)
            outcome = got_if(check_chunk_header(&reader->header, err));
        if (outcome != GOT || is_known(reader->header.kind))
            return outcome;
        outcome = read_stored(reader, reader->header.stored_size, err);
        if (outcome != GOT)
            return outcome;
    }
}

static bool decompress(struct native_reader *reader, struct buffer *content, struct error *err)
{
    const struct native_chunk_header *header = &reader->header;
    content->size = 0;
    void *bytes = buffer_reserve(content, header->content_size);
    if (!bytes)
        return fail_memory(err);
    size_t size = ZSTD_decompressDCtx(reader->decompressor, bytes, header->content_size,
                                      reader->stored.data, header->stored_size);
    if (ZSTD_isError(size))
        return fail(err, "its content is damaged (%s)", ZSTD_getErrorName(size));
    if (size != header->content_size)
        return fail(err, "its content is damaged (%zu bytes of %u)", size, header->content_size);
    content->size = size;
    if (header->flags & NATIVE_DELTA)
        native_undo_deltas(bytes, size / sizeof(uint32_t));
    return true;
}

static enum outcome read_content(struct native_reader *reader, struct buffer *content,
                                 struct error *err)
{
    enum outcome outcome = read_stored(reader, reader->header.stored_size, err);
    return outcome == GOT ? got_if(decompress(reader, content, err)) : outcome;
}

static bool check_file_header(const struct native_file_header *header, struct error *err)
{
    if (header->checksum != native_file_checksum(header))
        return fail(err, "the file header is damaged (wrong checksum)");
    if (header->version != NATIVE_VERSION)
        return fail(err, "format version %u needs a newer cutracer", header->version);
    if (header->required_features != 0)
        return fail(err, "features 0x%x need a newer cutracer", header->required_features);
    if (header->header_size < sizeof *header || header->header_size > MAX_HEADER_SIZE)
        return fail(err, "the file header gives its size as %u", header->header_size);
    return true;
}

static bool read_file_header(struct native_reader *reader, struct error *err)
{
    struct native_file_header header = {0};
    enum outcome outcome = read_bytes(reader, &header, sizeof header, err);
    if (outcome != BROKEN && !native_has_magic(&header, reader->offset))
        return fail(err, "not a native trace");
    if (outcome == GOT && !check_file_header(&header, err))
        return false;
    if (outcome == GOT)
        outcome = read_stored(reader, header.header_size - sizeof header, err);
    if (outcome == CUT_SHORT)
        return fail(err, "the file ends at byte %" PRIu64 ", inside its header", reader->offset);
    return outcome == GOT;
}

/* Reads the next chunk's content if it is of this kind, and otherwise leaves the chunk waiting. */
static enum outcome read_if(struct native_reader *reader, enum native_kind kind,
                            struct buffer *content, bool *found, struct error *err)
{
    enum outcome outcome = read_chunk_header(reader, err);
    if (outcome != GOT)
        return outcome;
    reader->header_waits = reader->header.kind != kind;
    if (reader->header_waits)
        return GOT;
    outcome = read_content(reader, content, err);
    *found = outcome == GOT;
    return outcome;
}

static enum outcome read_description(struct native_reader *reader, struct error *err)
{
    enum outcome outcome =
        read_if(reader, NATIVE_KIND_LAUNCH, &reader->launch_content, &reader->has_launch, err);
    if (!reader->has_launch)
        return outcome;
    if (!native_parse_launch(&reader->launch_content, &reader->launch, err))
        return BROKEN;

    outcome = read_if(reader, NATIVE_KIND_PLAN, &reader->plan_content, &reader->has_plan, err);
    if (!reader->has_plan)
        return outcome;
    return got_if(native_parse_plan(&reader->plan_content, reader->launch.kernel.instruction_count,
                                    &reader->plan, err));
}

/* Ends the trace where the file was cut short, or says where it is broken. */
static bool settle(struct native_reader *reader, enum outcome outcome, struct error *err)
{
    if (outcome == BROKEN)
        return fail_at(err, "%s: chunk at byte %" PRIu64, reader->name, reader->chunk_offset);
    if (outcome == CUT_SHORT) {
        reader->has_ended = true;
        reader->lost_a_chunk = reader->offset > reader->chunk_offset;
        if (!reader->incomplete[0])
            snprintf(reader->incomplete, sizeof reader->incomplete,
                     "the file was cut short at byte %" PRIu64, reader->offset);
    }
    return true;
}

static bool start_reading(struct native_reader *reader, const char *name, const void *head,
                          size_t head_size, struct error *err)
{
    struct stat status;
    bool is_file = fstat(reader->fd, &status) == 0 && S_ISREG(status.st_mode);
    off_t position = is_file ? lseek(reader->fd, 0, SEEK_CUR) : -1;
    reader->start = position >= (off_t)head_size ? position - (off_t)head_size : -1;
    reader->name = strdup(name);
    reader->decompressor = ZSTD_createDCtx();
    buffer_append(&reader->head, head, head_size);
    if (!reader->name || !reader->decompressor || reader->head.failed)
        return fail_memory(err);
    if (!read_file_header(reader, err))
        return fail_at(err, "%s", name);
    return settle(reader, read_description(reader, err), err);
}

struct native_reader *native_reader_attach(int fd, const char *name, const void *head,
                                           size_t head_size, struct error *err)
{
    struct native_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        (void)fail_memory(err);
        return NULL;
    }
    reader->fd = fd;
    if (start_reading(reader, name, head, head_size, err))
        return reader;
    native_reader_close(reader);
    return NULL;
}

struct native_reader *native_reader_open(const char *path, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        error_set(err, "%s: %s", path, strerror(errno));
        return NULL;
    }
    draft_note_input(fd);
    struct native_reader *reader = native_reader_attach(fd, path, NULL, 0, err);
    if (reader)
        reader->owns_fd = true;
    else
        close(fd);
    return reader;
}

void native_reader_close(struct native_reader *reader)
{
    if (!reader)
        return;
    if (reader->owns_fd)
        close(reader->fd);
    ZSTD_freeDCtx(reader->decompressor);
    stored_launch_free(&reader->launch);
    buffer_free(&reader->head);
    buffer_free(&reader->stored);
    buffer_free(&reader->content);
    buffer_free(&reader->launch_content);
    buffer_free(&reader->plan_content);
    buffer_free(&reader->index);
    free(reader->name);
    free(reader);
}

const struct trace_launch *native_reader_launch(const struct native_reader *reader)
{
    return reader->has_launch ? &reader->launch.launch : NULL;
}

const struct wire_plan *native_reader_plan(const struct native_reader *reader)
{
    return reader->has_launch ? &reader->plan : NULL;
}

static bool take_events(struct native_reader *reader, struct native_chunk *chunk, struct error *err)
{
    if (!reader->has_plan)
        return fail(err, "events come without a plan");
    if (reader->content.size % sizeof(uint32_t) != 0)
        return fail(err, "events end inside a word");
    chunk->batch = (struct wire_batch){
        .words = (const uint32_t *)reader->content.data,
        .word_count = reader->content.size / sizeof(uint32_t),
        .first_index = chunk->span.first_index,
        .record_count = chunk->span.record_count,
        .timestamp = reader->header.argument,
    };
    return wire_batch_check(&reader->plan, &chunk->batch, err);
}

static bool take_lines(struct native_reader *reader, struct native_chunk *chunk, struct error *err)
{
    chunk->lines = reader->content.data;
    chunk->lines_size = reader->content.size;
    if (chunk->lines_size == 0 || chunk->lines[chunk->lines_size - 1] != '\n')
        return fail(err, "its last line has no newline");
    return true;
}

static void take_reason(struct native_reader *reader)
{
    const char *reason = buffer_string(&reader->content);
    snprintf(reader->incomplete, sizeof reader->incomplete, "%s",
             *reason ? reason : "no reason was given");
}

static bool take_end(struct native_reader *reader, struct error *err)
{
    uint64_t written = reader->header.span.record_count;
    if (!reader->has_sought && reader->records != written)
        return fail(err, "%" PRIu64 " records were written, but the file holds %" PRIu64, written,
                    reader->records);
    char extra;
    enum outcome outcome = read_bytes(reader, &extra, 1, err);
    if (outcome == GOT)
        return fail(err, "the trace ends here, but the file goes on");
    reader->has_ended = true;
    return outcome == CUT_SHORT;
}

static bool take_chunk(struct native_reader *reader, struct native_chunk *chunk, struct error *err)
{
    *chunk = (struct native_chunk){.span = reader->header.span};
    switch (reader->header.kind) {
    case NATIVE_KIND_EVENTS:
        return take_events(reader, chunk, err);
    case NATIVE_KIND_LINES:
        return take_lines(reader, chunk, err);
    case NATIVE_KIND_INCOMPLETE:
        take_reason(reader);
        return true;
    case NATIVE_KIND_INDEX:
        return true;
    case NATIVE_KIND_END:
        return take_end(reader, err);
    default:
        return fail(err, "a launch or plan is out of place");
    }
}

enum native_read_result native_reader_next(struct native_reader *reader, struct native_chunk *chunk,
                                           struct error *err)
{
    while (!reader->has_ended) {
        enum outcome outcome = read_chunk_header(reader, err);
        if (outcome == GOT)
            outcome = read_content(reader, &reader->content, err);
        if (outcome == GOT)
            outcome = got_if(take_chunk(reader, chunk, err));
        if (!settle(reader, outcome, err))
            return NATIVE_READ_FAILED;
        if (outcome == GOT && (chunk->batch.words || chunk->lines)) {
            reader->records += chunk->span.record_count;
            return NATIVE_READ_CHUNK;
        }
    }
    return NATIVE_READ_END;
}

static bool read_header_at(struct native_reader *reader, uint64_t offset, enum native_kind kind)
{
    struct error ignored;
    reader->offset = offset;
    reader->header_waits = false;
    return read_chunk_header(reader, &ignored) == GOT && reader->header.kind == kind;
}

/* What is wrong with an index comes to light when the file is read in order. */
static bool load_index(struct native_reader *reader)
{
    struct error ignored;
    struct stat status;
    if (fstat(reader->fd, &status) != 0)
        return false;
    uint64_t end_offset = (uint64_t)(status.st_size - reader->start) - sizeof reader->header;
    return read_header_at(reader, end_offset, NATIVE_KIND_END) &&
           read_header_at(reader, reader->header.argument, NATIVE_KIND_INDEX) &&
           read_content(reader, &reader->index, &ignored) == GOT &&
           reader->index.size % sizeof(struct native_index_entry) == 0;
}

const struct native_index_entry *native_reader_index(struct native_reader *reader, size_t *count)
{
    if (!reader->has_index && reader->start >= 0) {
        uint64_t resume = reader->header_waits ? reader->chunk_offset : reader->offset;
        reader->has_index = load_index(reader);
        reader->offset = resume;
        reader->header_waits = false;
    }
    *count = reader->has_index ? reader->index.size / sizeof(struct native_index_entry) : 0;
    return reader->has_index ? (const struct native_index_entry *)reader->index.data : NULL;
}

void native_reader_seek(struct native_reader *reader, const struct native_index_entry *entry)
{
    reader->offset = entry->offset;
    reader->header_waits = false;
    reader->has_sought = true;
    reader->has_ended = false;
}

const char *native_reader_incomplete(const struct native_reader *reader)
{
    return reader->incomplete[0] ? reader->incomplete : NULL;
}

bool native_reader_lost_a_chunk(const struct native_reader *reader)
{
    return reader->lost_a_chunk;
}
