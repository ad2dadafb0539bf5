/* Ends the process for a watchdog: finishes the files, then sends SIGTERM and at last SIGKILL. */
#pragma once

#include "trace/stop.h"

/* At start-up. `settle` is to end every context's launches. */
void termination_prepare(void (*settle)(struct stop stop));

/* Only the first call counts. `stop` must last. */
void termination_begin(const struct stop *stop);

/* Why the process is being ended, or NULL. Any thread may ask. */
const struct stop *termination_cause(void);

/* If the process is being ended, waits until SIGTERM has been sent. */
void termination_await_signal(void);
