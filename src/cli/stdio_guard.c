#include "cli/stdio_guard.h"

#include "base/file.h"
#include "base/plain_text.h"
#include "base/util.h"

#include <stdio.h>
#include <unistd.h>

/* What stands behind stdout or stderr. */
static struct outlet {
    int fd;
    bool passes_all;
    bool holds_lead;
    struct buffer spelled;
} outlets[] = {{.fd = STDOUT_FILENO}, {.fd = STDERR_FILENO}};

static ssize_t write_plainly(void *context, const char *bytes, size_t count)
{
    struct outlet *outlet = context;
    if (outlet->passes_all)
        return file_write_all(outlet->fd, bytes, count) ? (ssize_t)count : 0;

    /* Stdio may part the two bytes of a control character, so a first one waits for the next. */
    char text[BUFSIZ + 1];
    for (size_t done = 0, size; done < count; done += size) {
        size = min_u64(count - done, BUFSIZ);
        text[0] = PLAIN_TEXT_LEAD;
        memcpy(text + 1, bytes + done, size);
        const char *start = text + !outlet->holds_lead;
        outlet->holds_lead = text[size] == PLAIN_TEXT_LEAD;
        outlet->spelled.size = 0;
        plain_text_append_lines(span_between(start, text + 1 + size - outlet->holds_lead),
                                &outlet->spelled);
        if (outlet->spelled.failed ||
            !file_write_all(outlet->fd, outlet->spelled.data, outlet->spelled.size))
            return 0;
    }
    return (ssize_t)count;
}

static FILE *open_outlet(struct outlet *outlet, int buffering)
{
    /* With room for the worst, so that running out of memory can still be told. */
    FILE *stream = buffer_reserve(&outlet->spelled, PLAIN_TEXT_GROWTH * (BUFSIZ + 1UL))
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
