#include "inject/process/log.h"

#include "base/file.h"
#include "base/plain_text.h"
#include "inject/process/session.h"
#include "run/file_names.h"
#include "trace/stop.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct log_file main_log = LOG_FILE_CLOSED;
static atomic_bool has_lacked_room;

bool log_open(struct error *err)
{
    char name[64];
    snprintf(name, sizeof name, MAIN_LOG_PREFIX "%s_%d.log", session_time(), getpid());
    return log_file_open(&main_log, name, err);
}

const char *log_path(void)
{
    return main_log.path.open;
}

void log_to_stderr(const char *text, size_t size)
{
    if (!session_is_forked())
        file_write_without_signals(STDERR_FILENO, text, size);
}

static void copy_to_stderr(const struct buffer *lines)
{
    struct buffer marked = {0};
    struct span rest = {lines->data, lines->size};
    for (struct span line; rest.size > 0 && span_take_item(&rest, '\n', &line);) {
        buffer_puts(&marked, "cutracer: ");
        plain_text_append_lines(line, &marked);
        buffer_putc(&marked, '\n');
    }
    log_to_stderr(marked.data, marked.size);
    buffer_free(&marked);
}

void log_append(struct log_file *file, const struct buffer *lines)
{
    struct error err;
    if (!log_file_write(file, lines, &err))
        log_report_loss(&err);
}

void log_report_loss(const struct error *err)
{
    static atomic_flag was_said = ATOMIC_FLAG_INIT;
    session_mark_lost_lines();
    has_lacked_room = true;
    if (atomic_flag_test_and_set(&was_said))
        log_info("WARNING: %s", err->message);
    else
        log_warning("%s; the logs are incomplete, and the program goes on", err->message);
}

static void emit(const struct buffer *lines, bool is_for_stderr)
{
    if (is_for_stderr || session_config()->verbose > 0)
        copy_to_stderr(lines);
    log_append(&main_log, lines);
}

void log_resume(const char *path)
{
    log_file_reopen(&main_log, path);
}

void log_lines(const struct buffer *lines)
{
    emit(lines, false);
}

bool log_has_lacked_room(void)
{
    return has_lacked_room;
}

/* Every writer's failure ends up in a message, and by then only its words are left. */
static void note_lack_of_room(const char *message)
{
    if (strstr(message, strerror(ENOSPC)) || strstr(message, strerror(EDQUOT)) ||
        strstr(message, strerror(EFBIG)) || strstr(message, REASON_LOW_DISK))
        has_lacked_room = true;
}

static void emit_formatted(const char *label, bool is_for_stderr, const char *format, va_list args)
{
    int saved_errno = errno;
    char *message;
    if (vasprintf(&message, format, args) >= 0) {
        if (*label)
            note_lack_of_room(message);
        struct buffer line = {0};
        buffer_printf(&line, "%s%s\n", label, message);
        emit(&line, is_for_stderr);
        buffer_free(&line);
        free(message);
    }
    errno = saved_errno;
}

void log_debug(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (session_config()->verbose >= 2)
        emit_formatted("", false, format, args);
    va_end(args);
}

void log_info(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    emit_formatted("", false, format, args);
    va_end(args);
}

void log_notice(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    emit_formatted("", true, format, args);
    va_end(args);
}

void log_warning(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    emit_formatted("WARNING: ", true, format, args);
    va_end(args);
}
