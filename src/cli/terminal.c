#include "cli/terminal.h"

#include "base/file.h"
#include "base/threads.h"
#include "base/util.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BAR_WIDTH = 24,
    NAME_WIDTH = 32,
};

#define FIRST_DRAWING MILLISECONDS(500)
#define REDRAWING MILLISECONDS(100)

static struct {
    uint64_t next_drawing;
    bool is_shown;
} bar;

static int descriptor_of(FILE *out)
{
    return out == stdout ? STDOUT_FILENO : out == stderr ? STDERR_FILENO : fileno(out);
}

/* Our own control sequences go around stdio_guard.c. */
static void send_code(FILE *out, const char *code)
{
    fflush(out);
    file_write_all(descriptor_of(out), code, strlen(code));
}

static bool is_capable(FILE *out)
{
    const char *terminal = getenv("TERM");
    return isatty(descriptor_of(out)) && !(terminal && strcmp(terminal, "dumb") == 0);
}

bool terminal_has_colour(FILE *out)
{
    const char *refusal = getenv("NO_COLOR");
    return is_capable(out) && !(refusal && *refusal);
}

void terminal_print(FILE *out, enum colour colour, const char *format, ...)
{
    bool has_colour = terminal_has_colour(out);
    char code[16];
    snprintf(code, sizeof code, "\033[%dm", colour);
    if (has_colour)
        send_code(out, code);
    va_list args;
    va_start(args, format);
    vfprintf(out, format, args);
    va_end(args);
    if (has_colour)
        send_code(out, "\033[0m");
}

static void erase_bar(void)
{
    if (bar.is_shown)
        send_code(stderr, "\r\033[K");
    bar.is_shown = false;
}

void terminal_note(const char *format, ...)
{
    erase_bar();
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
}

void terminal_warn(const char *message)
{
    erase_bar();
    terminal_print(stderr, COLOUR_YELLOW, "Warning:");
    fprintf(stderr, " %s\n", message);
}

static void show_progress(const char *name, uint64_t done, uint64_t total)
{
    if (done == UINT64_MAX)
        erase_bar();
    if (done == UINT64_MAX || monotonic_now() < bar.next_drawing)
        return;
    bar.next_drawing = monotonic_now() + REDRAWING;
    bar.is_shown = true;

    double share = total > 0 ? (double)min_u64(done, total) / (double)total : 0;
    char cells[BAR_WIDTH];
    for (int i = 0; i < BAR_WIDTH; i++)
        cells[i] = i < share * BAR_WIDTH ? '#' : '-';
    name += strlen(name) - min_u64(strlen(name), NAME_WIDTH);
    send_code(stderr, "\r");
    if (total > 0)
        fprintf(stderr, "[%.*s] %3.0f%% %s", BAR_WIDTH, cells, 100 * share, name);
    else
        fprintf(stderr, "%.0f MB of %s", (double)done / 1e6, name);
    send_code(stderr, "\033[K");
}

struct trace_reader_options terminal_reader_options(void)
{
    bar.next_drawing = monotonic_now() + FIRST_DRAWING;
    return (struct trace_reader_options){
        .warn = terminal_warn,
        .progress = is_capable(stderr) ? show_progress : NULL,
    };
}
