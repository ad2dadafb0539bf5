#include "cli/terminal.h"

#include "base/util.h"

#include <stdarg.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    BAR_WIDTH = 24,
    NAME_WIDTH = 32,
    FIRST_DRAWING_MS = 500,
    REDRAWING_MS = 100,
};

static struct {
    uint64_t next_drawing_ms;
    bool is_shown;
} bar;

static bool is_capable(FILE *out)
{
    const char *terminal = getenv("TERM");
    return isatty(fileno(out)) && !(terminal && strcmp(terminal, "dumb") == 0);
}

bool terminal_has_colour(FILE *out)
{
    const char *refusal = getenv("NO_COLOR");
    return is_capable(out) && !(refusal && *refusal);
}

void terminal_print(FILE *out, enum colour colour, const char *format, ...)
{
    bool has_colour = terminal_has_colour(out);
    if (has_colour)
        fprintf(out, "\033[%dm", colour);
    va_list args;
    va_start(args, format);
    vfprintf(out, format, args);
    va_end(args);
    if (has_colour)
        fprintf(out, "\033[%dm", COLOUR_OFF);
}

static void erase_bar(void)
{
    if (bar.is_shown)
        fputs("\r\033[K", stderr);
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

static uint64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static void show_progress(const char *name, uint64_t done, uint64_t total)
{
    if (done == UINT64_MAX)
        erase_bar();
    if (done == UINT64_MAX || now_ms() < bar.next_drawing_ms)
        return;
    bar.next_drawing_ms = now_ms() + REDRAWING_MS;
    bar.is_shown = true;

    double share = total > 0 ? (double)min_u64(done, total) / (double)total : 0;
    char cells[BAR_WIDTH];
    for (int i = 0; i < BAR_WIDTH; i++)
        cells[i] = i < share * BAR_WIDTH ? '#' : '-';
    name += strlen(name) - min_u64(strlen(name), NAME_WIDTH);
    if (total > 0)
        fprintf(stderr, "\r[%.*s] %3.0f%% %s\033[K", BAR_WIDTH, cells, 100 * share, name);
    else
        fprintf(stderr, "\r%.0f MB of %s\033[K", (double)done / 1e6, name);
}

struct trace_reader_options terminal_reader_options(void)
{
    bar.next_drawing_ms = now_ms() + FIRST_DRAWING_MS;
    return (struct trace_reader_options){
        .warn = terminal_warn,
        .progress = is_capable(stderr) ? show_progress : NULL,
    };
}
