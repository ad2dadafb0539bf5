#include "trace/input.h"

#include "base/draft.h"
#include "base/file.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    READ_STEP = 256 << 10, /* small enough to be scanned from the processor's cache */
    HEAD_SIZE = 8,
    SHORTEST_HOLE = 16, /* fewer zeros are damage within a line */
};

/* Appends what one read gives, which is nothing at the end. */
static bool read_raw(struct input *input, struct buffer *to, size_t most, struct error *err)
{
    char *end = buffer_reserve(to, most);
    if (!end)
        return fail_memory(err);
    ssize_t count = TEMP_FAILURE_RETRY(read(input->fd, end, most));
    if (count < 0)
        return fail(err, "%s", strerror(errno));
    to->size += (size_t)count;
    input->bytes_read += (uint64_t)count;
    input->ended = count == 0;
    return true;
}

static bool read_packed(struct input *input, struct buffer *to, struct error *err)
{
    ZSTD_outBuffer out = {buffer_reserve(to, READ_STEP), READ_STEP, 0};
    if (!out.dst)
        return fail_memory(err);
    while (!input->ended) {
        ZSTD_inBuffer in = {input->packed.data, input->packed.size, input->packed_used};
        size_t wanted = ZSTD_decompressStream(input->zstd, &out, &in);
        if (ZSTD_getErrorCode(wanted) == ZSTD_error_memory_allocation)
            return fail_memory(err);
        if (ZSTD_isError(wanted))
            return fail(err, "damaged Zstd data: %s", ZSTD_getErrorName(wanted));
        if (in.pos > input->packed_used || out.pos > 0)
            input->inside_frame = wanted != 0;
        input->packed_used = in.pos;
        if (out.pos > 0)
            break;
        if (in.pos < in.size)
            continue;
        input->packed.size = input->packed_used = 0;
        if (!read_raw(input, &input->packed, READ_STEP, err))
            return false;
    }
    to->size += out.pos;
    return true;
}

/* The text ends at a hole: a file that grew before its bytes were stored, as in a crash. */
static bool read_plain(struct input *input, struct buffer *to, struct error *err)
{
    static const char zeros[SHORTEST_HOLE];
    size_t start = to->size;
    if (!read_raw(input, to, READ_STEP, err))
        return false;
    const char *zero = input->is_file ? memchr(to->data + start, 0, to->size - start) : NULL;
    size_t at = zero ? (size_t)(zero - to->data) : 0;
    if (zero && memcmp(zero, zeros, min_u64(to->size - at, sizeof zeros)) == 0) {
        to->size = at;
        input->met_hole = input->ended = true;
    }
    return true;
}

static bool read_text(struct input *input, struct buffer *to, struct error *err)
{
    return input->zstd ? read_packed(input, to, err) : read_plain(input, to, err);
}

static bool has_zstd_magic(const struct buffer *head)
{
    uint32_t magic = 0;
    if (head->size >= sizeof magic)
        memcpy(&magic, head->data, sizeof magic);
    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static void swap_buffers(struct buffer *a, struct buffer *b)
{
    struct buffer was = *a;
    *a = *b;
    *b = was;
}

bool input_adopt(struct input *input, int fd, const char *name, struct error *err)
{
    *input = (struct input){.fd = fd, .name = name};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return fail(err, "%s: %s", name, strerror(errno));
    draft_note_input(fd);
    input->is_file = S_ISREG(status.st_mode);
    input->size = input->is_file ? (uint64_t)status.st_size : 0;

    while (!input->ended && input->ahead.size < HEAD_SIZE) {
        if (!read_raw(input, &input->ahead, HEAD_SIZE - input->ahead.size, err))
            return fail_at(err, "%s", name);
    }
    if (!has_zstd_magic(&input->ahead))
        return true;
    swap_buffers(&input->ahead, &input->packed);
    input->ended = false;
    input->zstd = ZSTD_createDCtx();
    return input->zstd || fail_memory(err);
}

const char *input_name(const char *path)
{
    return path_is_standard(path) ? "standard input" : path;
}

bool input_open(struct input *input, const char *path, struct error *err)
{
    int fd = path_is_standard(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC);
    return input_adopt(input, fd, input_name(path), err);
}

void input_close(struct input *input)
{
    if (input->fd >= 0)
        close(input->fd);
    ZSTD_freeDCtx(input->zstd);
    buffer_free(&input->ahead);
    buffer_free(&input->packed);
    buffer_free(&input->lines);
}

/* Leaves the first bytes of the text in `ahead`, without their byte-order mark. */
static bool start_text(struct input *input, struct error *err)
{
    if (input->started)
        return true;
    input->started = true;
    while (!input->ended && input->ahead.size < HEAD_SIZE) {
        if (!read_text(input, &input->ahead, err))
            return false;
    }
    struct span text = span_of_buffer(&input->ahead);
    if (span_take(&text, BYTE_ORDER_MARK)) {
        memmove(input->ahead.data, text.text, text.size);
        input->ahead.size = text.size;
    }
    return true;
}

bool input_peek(struct input *input, struct span *start, struct error *err)
{
    if (!start_text(input, err))
        return false;
    for (;;) {
        *start = span_trim(span_of_buffer(&input->ahead));
        if (start->size >= HEAD_SIZE || input->ended || input->ahead.size >= READ_STEP)
            return true;
        if (!read_text(input, &input->ahead, err))
            return false;
    }
}

bool input_read_lines(struct input *input, struct buffer *lines, struct error *err)
{
    if (!start_text(input, err))
        return false;
    lines->size = 0;
    buffer_append(lines, input->ahead.data, input->ahead.size);
    input->ahead.size = 0;
    if (lines->failed)
        return fail_memory(err);

    const char *newline;
    for (size_t searched = 0;;) {
        newline = memchr(lines->data + searched, '\n', lines->size - searched);
        searched = newline ? (size_t)(newline - lines->data) : lines->size;
        if (searched > INPUT_MAX_LINE)
            return fail(err, "the line is longer than 64 MiB");
        if (newline || input->ended)
            break;
        if (!read_text(input, lines, err))
            return false;
    }
    if (newline) {
        const char *end = lines->data + lines->size;
        const char *rest = (char *)memrchr(newline, '\n', (size_t)(end - newline)) + 1;
        buffer_append(&input->ahead, rest, (size_t)(end - rest));
        lines->size = (size_t)(rest - lines->data);
    } else if (lines->size > 0) {
        buffer_putc(lines, '\n');
        input->unterminated = true;
    }
    return !(lines->failed || input->ahead.failed) || fail_memory(err);
}

bool input_next_line(struct input *input, struct span *line, struct error *err)
{
    *line = (struct span){0};
    input->line_number++;
    if (input->lines_used == input->lines.size) {
        input->lines_used = 0;
        if (!input_read_lines(input, &input->lines, err))
            return false;
        if (input->lines.size == 0)
            return true;
    }
    const char *start = input->lines.data + input->lines_used;
    *line = span_between(start, rawmemchr(start, '\n'));
    input->lines_used += line->size + 1;
    line->size -= span_ends_with(*line, "\r");
    return true;
}

bool input_at_open_end(const struct input *input)
{
    return input->unterminated && input->lines_used == input->lines.size;
}

const char *input_why_cut(const struct input *input)
{
    if (input->met_hole)
        return "it runs into zeros, where the writing had not finished";
    return input->inside_frame ? "the Zstd data is cut off" : NULL;
}

static bool read_rest(struct input *input, size_t limit, struct buffer *text, struct error *err)
{
    if (!start_text(input, err))
        return false;
    swap_buffers(&input->ahead, text);
    while (text->size <= limit && input->size <= limit) {
        if (input->ended)
            return !input_why_cut(input) || fail(err, "%s", input_why_cut(input));
        if (!read_text(input, text, err))
            return false;
    }
    return fail(err, "larger than the limit of %zu MiB", limit >> 20);
}

bool input_read_whole(const char *path, size_t limit, struct buffer *text, struct error *err)
{
    struct input input;
    bool ok = input_open(&input, path, err) &&
              (read_rest(&input, limit, text, err) || fail_at(err, "%s", input.name));
    input_close(&input);
    return ok;
}
