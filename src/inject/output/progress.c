#include "inject/output/progress.h"

#include "base/threads.h"
#include "inject/process/log.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FIRST_SHOWN MILLISECONDS(2000)
#define REFRESH MILLISECONDS(500)

/* The cursor goes back to the line's start, so that the program's own output overwrites it. */
#define CLEAR_REST_OF_LINE "\033[K\r"

static _Atomic uint64_t total;
static _Atomic uint64_t next_refresh;
static atomic_bool is_shown;

void progress_add(uint64_t records)
{
    uint64_t sum = atomic_fetch_add(&total, records) + records;
    uint64_t now = monotonic_now();
    uint64_t due = next_refresh;
    if (now < due ||
        !atomic_compare_exchange_strong(&next_refresh, &due, now + (due ? REFRESH : FIRST_SHOWN)))
        return;
    if (due == 0 || !isatty(STDERR_FILENO))
        return;

    char line[64];
    snprintf(line, sizeof line, "cutracer: %.1f million records" CLEAR_REST_OF_LINE,
             (double)sum / 1e6);
    log_to_stderr(line, strlen(line));
    is_shown = true;
}

void progress_end(void)
{
    if (atomic_exchange(&is_shown, false))
        log_to_stderr(CLEAR_REST_OF_LINE, strlen(CLEAR_REST_OF_LINE));
}
