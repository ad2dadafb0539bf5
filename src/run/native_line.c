#include "run/native_line.h"

#include "base/demangle.h"
#include "base/locate.h"
#include "base/subprocess.h"
#include "base/util.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    TIMEOUT_MS = 20000,
};

/* What stands between the user's line and the driver: CUDA's runtime, nvcc's stubs, and the
   templates of libraries. */
static const char *const launcher_functions[] = {
    "cuda[A-Z]*", "__cuda*", "libcudart_static*", "*__device_stub_*", "*cub::*", "*thrust::*",
};
static const char *const library_files[] = {
    "/usr/include/*", "*/include/c++/*", "*/cuda*/include/*",   "*/targets/*/include/*",
    "*-packages/*",   "*/tmpxft_*",      "*/include/cutlass/*", "*/cuda_runtime.h",
};

static bool matches_any(const char *text, const char *const *patterns, size_t count)
{
    while (count > 0 && fnmatch(patterns[count - 1], text, 0) != 0)
        count--;
    return count > 0;
}

/* Appends two lines for each call, inlined ones included: its function, and its file and line. */
static void look_up(const struct caller *callers, size_t count, struct buffer *lines)
{
    char program[PATH_MAX];
    struct stat status;
    if (stat(callers->object, &status) != 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_mtime != callers->modified ||
        !locate_file("addr2line", LOCATE_PROGRAM, program))
        return;
    char addresses[MAX_CALLERS][20];
    const char *arguments[MAX_CALLERS + 5] = {program, "-fi", "-e", callers->object};
    for (size_t i = 0; i < count; i++) {
        snprintf(addresses[i], sizeof addresses[i], "%#" PRIx64, callers[i].address);
        arguments[4 + i] = addresses[i];
    }
    /* Some builds of it would fetch debug information over the network. */
    struct subprocess run = {arguments, .variable = "DEBUGINFOD_URLS=", .timeout_ms = TIMEOUT_MS};
    struct error ignored;
    struct span rest =
        subprocess_run(&run, &ignored) ? span_of_buffer(&run.printed) : (struct span){0};
    for (struct span line; span_take_item(&rest, '\n', &line);) {
        if (line.size > 0 && !memmem(line.text, line.size, "addr2line: ", strlen("addr2line: ")))
            buffer_printf(lines, "%.*s\n", SPAN_ARGS(line));
    }
    buffer_free(&run.printed);
}

/* Cuts "file:line (discriminator 1)" down to its file. Returns 0 if it has no line. */
static uint32_t take_line(char *place)
{
    char *colon = strrchr(place, ':');
    if (!colon)
        return 0;
    *colon = '\0';
    /* For the first lines of some functions, binutils 2.40 names nvcc's scratch file. */
    if (span_ends_with(span_of(place), ".cudafe1.cpp"))
        return 0;
    return (uint32_t)strtoul(colon + 1, NULL, 10);
}

/* Debug information lacks the namespaces of some inlined functions. */
static const char *unqualified(const char *function)
{
    const char *colon = strrchr(function, ':');
    return colon ? colon + 1 : function;
}

/* Lets one call, going outwards, improve on `site`. */
static void consider(const char *symbol, char *place, const char *kernel, struct call_site *site)
{
    uint32_t line = take_line(place);
    char *function = plain_function_name(symbol);
    if (!function)
        return;
    if ((kernel && strcmp(unqualified(function), unqualified(kernel)) == 0 && !site->function) ||
        matches_any(function, launcher_functions, COUNT_OF(launcher_functions))) {
        /* What came before it had no line, and so was the runtime's own. */
        free(site->function);
        site->function = NULL;
    } else if (line > 0 && !matches_any(place, library_files, COUNT_OF(library_files))) {
        free(site->function);
        site->function = strdup(function);
        site->file = strdup(place);
        site->line = line;
    } else if (line == 0 && !site->function && strcmp(function, "??") != 0) {
        site->function = strdup(function);
    }
    free(function);
}

void native_line_find(const struct origin *origin, struct call_site *site)
{
    const struct caller *callers = origin->callers.items;
    size_t count = min_u64(origin->callers.count, MAX_CALLERS);
    char *kernel = origin->kernel ? plain_function_name(origin->kernel) : NULL;
    for (size_t first = 0, end = 0; first < count && !site->file; first = end) {
        while (end < count && strcmp(callers[end].object, callers[first].object) == 0)
            end++;
        struct buffer lines = {0};
        look_up(callers + first, end - first, &lines);
        char *rest = *buffer_string(&lines) ? lines.data : NULL;
        for (char *symbol; !site->file && (symbol = strsep(&rest, "\n")) && rest;)
            consider(symbol, strsep(&rest, "\n"), kernel, site);
        buffer_free(&lines);
    }
    free(kernel);
}
