/* What the files behind session.h and launch_log.h need from each other. */
#pragma once

#include "inject/launch_log.h"
#include "inject/session.h"

/* For delays_start to complete, before any other thread reads it. */
struct delay_config *session_delay_config(void);

/* Local YYYYMMDD_HHMMSS at start-up. */
const char *session_time(void);

/* As it was at start-up; NO_RANK without a launcher. */
int session_rank(void);

/* Leaves the cause of a failure in errno. */
bool log_open(struct error *err);

/* As log_info, for lines that are ready, each with its newline. */
void log_lines(const struct buffer *lines);

void kernel_events_open(void);
void kernel_events_write(const struct trace_launch *launch, uint64_t stream);

/* Does ahead of the first launch what would need the dynamic loader's lock. */
void callstack_prepare(void);
