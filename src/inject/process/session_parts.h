/* What the files behind session.h and launch_log.h need from each other. */
#pragma once

#include "inject/process/launch_log.h"
#include "inject/process/session.h"

/* For delays_start to complete, before any other thread reads it. */
struct delay_config *session_delay_config(void);

/* Local YYYYMMDD_HHMMSS at start-up. */
const char *session_time(void);

/* As it was at start-up; NO_RANK without a launcher. */
int session_rank(void);

/* Leaves the cause of a failure in errno. */
bool log_open(struct error *err);

/* NULL if it was not created. */
const char *log_path(void);

/* Leaves a sign for readers that a log of this process lacks lines. */
void session_mark_lost_lines(void);

/* Adds a line of the type `unchecked`. */
void manifest_write_unchecked(const char *reason);

/* As log_info, for lines that are ready, each with its newline. */
void log_lines(const struct buffer *lines);

void kernel_events_open(void);
void kernel_events_write(const struct trace_launch *launch, uint64_t stream);

/* Does ahead of the first launch what would need the dynamic loader's lock. */
void callstack_prepare(void);

/* For the finisher, which goes on with the log and the manifest of a process that has ended. That
   process describes itself, and thereby creates its manifest. */
void session_describe(struct buffer *strings);
bool session_load_settings(void);
void session_resume(const char *strings);
void log_resume(const char *path);
void manifest_resume(const char *path);

/* NULL if it could not be created. */
const char *manifest_path(void);
