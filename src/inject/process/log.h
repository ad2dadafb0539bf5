/* The main log, and its copy on stderr. Any thread may write to it. */
#pragma once

#include "inject/process/log_file.h"

/* Leaves the cause of a failure in errno. */
bool log_open(struct error *err);

/* Goes on with the log of a process that has ended. */
void log_resume(const char *path);

/* NULL if it was not created. */
const char *log_path(void);

/* One line each. `log_info` reaches stderr only with TOOL_VERBOSE, and `log_debug` is dropped
   below level 2. A warning always reaches stderr. */
void log_info(const char *format, ...) PRINTF_LIKE(1);
void log_debug(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);

/* Always reaches stderr too, but is no warning. */
void log_notice(const char *format, ...) PRINTF_LIKE(1);

/* Writes to stderr alone, with nothing added. A closed pipe raises no signal. */
void log_to_stderr(const char *text, size_t size);

/* As log_info, for lines that are ready, each with its newline. */
void log_lines(const struct buffer *lines);

/* Adds lines to any of the process's logs, and reports a failure. */
void log_append(struct log_file *file, const struct buffer *lines);

/* Warns of a lost log. A full disk fails them all, so only the first reaches stderr. */
void log_report_loss(const struct error *err);

/* Whether a log was lost, or a warning has said that something did not fit on the disk. */
bool log_has_lacked_room(void);
