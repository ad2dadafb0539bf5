#include "cli/stdio_guard.h"

#include "base/file.h"
#include "base/plain_text.h"
#include "base/utf8.h"
#include "base/util.h"

#include <stdio.h>
#include <unistd.h>

/* What stands behind stdout or stderr. */
static struct outlet {
    int fd;
    bool passes_all;
    char held[UTF8_MOST_BYTES];
    size_t held_size;
    struct buffer spelled;
} outlets[] = {{.fd = STDOUT_FILENO}, {.fd = STDERR_FILENO}};

static ssize_t write_plainly(void *context, const char *bytes, size_t count)
{
    struct outlet *outlet = context;
    if (outlet->passes_all)
        return file_write_all(outlet->fd, bytes, count) ? (ssize_t)count : 0;

    /* Stdio may part the bytes of a character, so its first ones wait for the rest. */
    char text[BUFSIZ + UTF8_MOST_BYTES];
    for (size_t done = 0, size; done < count; done += size) {
        size = min_u64(count - done, BUFSIZ);
        memcpy(text, outlet->held, outlet->held_size);
        memcpy(text + outlet->held_size, bytes + done, size);
        struct span whole = {text, outlet->held_size + size};
        outlet->held_size = utf8_unfinished_size(whole);
        whole.size -= outlet->held_size;
        memcpy(outlet->held, span_end(whole), outlet->held_size);
        outlet->spelled.size = 0;
        plain_text_append_lines(whole, &outlet->spelled);
        if (outlet->spelled.failed ||
            !file_write_all(outlet->fd, outlet->spelled.data, outlet->spelled.size))
            return 0;
    }
    return (ssize_t)count;
}

static FILE *open_outlet(struct outlet *outlet, int buffering)
{
    /* With room for the worst, so that running out of memory can still be told. */
    FILE *stream =
        buffer_reserve(&outlet->spelled, PLAIN_TEXT_GROWTH * (BUFSIZ + (size_t)UTF8_MOST_BYTES))
            ? fopencookie(outlet, "w", (cookie_io_functions_t){.write = write_plainly})
            : NULL;
    if (stream)
        setvbuf(stream, NULL, buffering, 0);
    return stream;
}

bool stdio_guard_start(void)
{
    FILE *out = open_outlet(&outlets[0], isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF);
    FILE *errors = open_outlet(&outlets[1], _IONBF);
    stdout = out ? out : stdout;
    stderr = errors ? errors : stderr;
    return out && errors;
}

void stdio_guard_lift(void)
{
    fflush(stdout);
    outlets[0].passes_all = true;
}
