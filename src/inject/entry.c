/* The driver calls InitializeInjection during cuInit, in the library that CUDA_INJECTION64_PATH
   names. */
#include "base/plain_text.h"
#include "inject/hang/blocking.h"
#include "inject/hang/checked_launch.h"
#include "inject/hang/termination.h"
#include "inject/hooks/hooks.h"
#include "inject/host/events.h"
#include "inject/launch/context.h"
#include "inject/launch/delays.h"
#include "inject/launch/regions.h"
#include "inject/launch/unmatched.h"
#include "inject/output/journal.h"
#include "inject/output/progress.h"
#include "inject/process/counts.h"
#include "inject/process/manifest.h"
#include "inject/process/session.h"
#include "inject/process/startup.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

EXPORTED int InitializeInjection(void);

/* For the Python package, which may call them before CUDA has started. */
EXPORTED void cutracer_regions_expect(void);
EXPORTED void cutracer_region_begin(void);
EXPORTED void cutracer_region_end(void);
EXPORTED bool cutracer_flush(void);

/* For the program's own allocators; see docs/guides/find-a-stray-access.md. */
EXPORTED void cutracer_allocated(const void *address, size_t size);
EXPORTED void cutracer_freed(const void *address);

/* Makes no CUDA call: the driver may have shut down already. */
static void finish(void)
{
    if (session_is_forked())
        return;
    hooks_stop();
    blocking_begin();
    contexts_settle((struct stop){STOP_PROCESS_EXIT, REASON_PROGRAM_ENDED});
    outputs_wait();
    counts_save();
    progress_end();
    termination_await_signal();
    delays_finish();
    regions_finish();
    unmatched_report();
    journal_stop();
}

static void start(void)
{
    struct error err;
    if (!session_start(&err) || !delays_start(&err)) {
        struct buffer cause = {0};
        plain_text_append_lines(span_of(err.message), &cause);
        dprintf(STDERR_FILENO, "FATAL: %s\n", buffer_string(&cause));
        /* The exit handlers would call into the driver, which is in the middle of cuInit. */
        fflush(NULL);
        _exit(1);
    }
    termination_prepare(contexts_settle);
    if (!driver_load(&err) || !hooks_install(&err)) {
        log_unchecked("nothing is traced: %s", err.message);
        return;
    }
    if (config_rewrites(session_config()))
        journal_start();
    if (session_config()->checks)
        checked_launches_start();
    /* A child has our locks but not our threads. */
    pthread_atfork(NULL, NULL, hooks_stop);
    atexit(finish);
}

int InitializeInjection(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return 1;
}

void cutracer_regions_expect(void)
{
    regions_expect();
}

void cutracer_region_begin(void)
{
    region_begin();
}

void cutracer_region_end(void)
{
    region_end();
}

void cutracer_allocated(const void *address, size_t size)
{
    host_send_block(HOST_TAKE_BLOCK, address, size);
    host_send_block(HOST_SIZE_BLOCK, address, size);
}

void cutracer_freed(const void *address)
{
    host_send_block(HOST_RETURN_BLOCK, address, 0);
}

/* Writes out what has arrived. Returns whether every traced launch had ended. */
bool cutracer_flush(void)
{
    if (session_is_forked())
        return true;
    bool all_ended = contexts_flush();
    outputs_wait();
    /* What comes next may be another test, which needs findings of its own. */
    counts_forget_outcomes();
    checked_launches_secure();
    /* A program that went on would be ended in the middle of something else. */
    return all_ended && !termination_cause();
}
