#include "inject/hang/termination.h"

#include "base/threads.h"
#include "inject/output/output.h"
#include "inject/process/log.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    SECONDS_TO_SIGKILL = 2,
};

static void (*settle_contexts)(struct stop stop);
static const struct stop *_Atomic verdict; /* why the process is being ended; set once */
static atomic_bool has_signalled;

void termination_prepare(void (*settle)(struct stop stop))
{
    settle_contexts = settle;
}

const struct stop *termination_cause(void)
{
    return verdict;
}

void termination_await_signal(void)
{
    while (verdict && !has_signalled)
        usleep(1000);
}

static void signal_process(void)
{
    kill(getpid(), SIGTERM);
    has_signalled = true;
    sleep(SECONDS_TO_SIGKILL);
    log_notice("Process still alive after SIGTERM; sending SIGKILL.");
    kill(getpid(), SIGKILL);
}

/* On a thread of its own, since the collectors have to go on until the files are whole. */
static void *flush_and_signal(void *unused)
{
    (void)unused;
    settle_contexts(*verdict);
    outputs_wait();
    signal_process();
    return NULL;
}

void termination_begin(const struct stop *stop)
{
    const struct stop *none = NULL;
    struct error err;
    pthread_t thread;
    if (!atomic_compare_exchange_strong(&verdict, &none, stop) ||
        thread_start(&thread, "cutracer-end", flush_and_signal, NULL, &err))
        return;
    log_warning("the traces cannot be finished: %s", err.message);
    signal_process();
}
