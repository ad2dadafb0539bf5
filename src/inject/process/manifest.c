#include "inject/process/manifest.h"

#include "base/file.h"
#include "base/json/writer.h"
#include "inject/process/log.h"
#include "inject/process/output_folder.h"
#include "inject/process/session.h"
#include "run/file_names.h"
#include "run/program_name.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
    MANIFEST_VERSION = 1,
    MAX_COMMAND_BYTES = 8 << 20,
    WORDS_READ = 32,
};

static struct log_file manifest = LOG_FILE_CLOSED;
static pthread_once_t manifest_once = PTHREAD_ONCE_INIT;
static atomic_bool exists;
static atomic_bool has_journal;

static struct buffer start_line(const char *type)
{
    struct buffer line = {0};
    json_open_object(&line, NULL);
    json_put_string(&line, "type", type);
    return line;
}

static void write_line(struct buffer *line)
{
    json_close_line(line);
    log_append(&manifest, line);
    buffer_free(line);
}

/* A program that sets its title puts its arguments in the first word too, so that comes from
   the path that was executed. */
static void put_command(struct buffer *line)
{
    struct buffer text = {0};
    struct error unused;
    file_read("/proc/self/cmdline", MAX_COMMAND_BYTES, &text, &unused);
    const char *first = buffer_string(&text);
    const char *words[WORDS_READ + 1] = {(const char *)getauxval(AT_EXECFN)};
    size_t at = strlen(first) + 1;
    for (size_t i = 1; i < WORDS_READ && !text.failed && at < text.size; i++) {
        words[i] = first + at;
        at += strlen(words[i]) + 1;
    }

    const char *named[MAX_NAMING_WORDS];
    json_put_strings(line, "command", named, words[0] ? program_name_words(words, named) : 0);
    buffer_free(&text);
}

static void write_process_line(void)
{
    struct buffer line = start_line("process");
    buffer_puts(&line, ",\"lines\":");
    manifest.count_offset = line.size;
    buffer_printf(&line, "%*d", LOG_COUNT_WIDTH, 1);
    json_put_unsigned(&line, "version", MANIFEST_VERSION);
    json_put_signed(&line, "pid", getpid());
    rank_put(&line, "rank", session_rank());

    char host[HOST_NAME_MAX + 1];
    json_put_string(&line, "host", gethostname(host, sizeof host) == 0 ? host : NULL);
    put_command(&line);
    /* A profile's launches have no lines, by which to tell whether a filter matched. */
    if (session_config()->kernel_filters &&
        (session_config()->modes || !config_profiles(session_config())))
        json_put_string(&line, "kernel_filters", session_config()->kernel_filters);
    if (has_journal)
        json_put_bool(&line, "has_journal", true);
    json_put_string(&line, "tracer_version", CUTRACER_VERSION);
    write_line(&line);
}

static void create_manifest(void)
{
    char name[64];
    snprintf(name, sizeof name, MANIFEST_PREFIX "%s_%d.jsonl", session_time(), getpid());
    struct error err;
    exists = log_file_open(&manifest, name, &err);
    if (!exists) {
        log_report_loss(&err);
        return;
    }
    write_process_line();
    log_info(MANIFEST_LOGGED "%s", name);
}

const char *manifest_path(void)
{
    pthread_once(&manifest_once, create_manifest);
    return manifest.path.open;
}

static void keep_manifest(void)
{
}

void manifest_resume(const char *path)
{
    pthread_once(&manifest_once, keep_manifest);
    log_file_reopen(&manifest, path);
    exists = access(path, F_OK) == 0;
}

void manifest_write_pending(bool has_launches)
{
    pthread_once(&manifest_once, create_manifest);
    struct buffer line = start_line("pending");
    json_put_bool(&line, "has_launches", has_launches);
    write_line(&line);
}

void manifest_expect_end(void)
{
    has_journal = true;
}

bool manifest_end(void)
{
    has_journal = false;
    if (!exists)
        return true;
    struct buffer line = start_line("end");
    write_line(&line);
    return log_file_is_open(&manifest);
}

void manifest_write(const struct manifest_entry *entry)
{
    if (session_is_forked())
        return;
    pthread_once(&manifest_once, create_manifest);

    const struct trace_launch *launch = entry->launch;
    struct buffer line = start_line("launch");
    json_put_unsigned(&line, "launch_id", launch->launch_id);
    json_put_string(&line, "mangled_name", launch->kernel->mangled_name);
    json_put_format(&line, "kernel_checksum", "%" PRIx64, launch->kernel->checksum);
    json_put_signed(&line, "device", entry->device);
    json_put_string(&line, "device_uuid", entry->device_uuid);
    if (!entry->lacks_stream)
        json_put_unsigned(&line, "stream", launch->source.stream);
    if (launch->source.origin) {
        json_put_unsigned(&line, "origin", launch->source.origin);
        json_put_unsigned(&line, "occurrence", launch->source.occurrence);
    }
    json_put_string(&line, "file", entry->file);
    if (!entry->file && entry->iteration)
        json_put_unsigned(&line, "iteration", *entry->iteration);
    json_put_unsigned(&line, "records", entry->records);
    json_put_unsigned(&line, "bytes", entry->bytes);
    if (entry->folded_loops > 0) {
        json_put_unsigned(&line, "folded_loops", entry->folded_loops);
        json_put_unsigned(&line, "folded_records", entry->folded_records);
    }
    if (config_selects_warps(session_config()) && !has_chosen_warps(launch))
        json_put_bool(&line, "has_chosen_warps", false);
    if (entry->was_queued && session_config()->checks)
        json_put_bool(&line, "has_begun", false);
    json_put_string(&line, "incomplete", entry->incomplete);
    json_put_string(&line, "declined", entry->declined);
    write_line(&line);
}

void manifest_write_stall(const struct trace_launch *launch, uint64_t seconds, bool has_ended)
{
    pthread_once(&manifest_once, create_manifest);
    struct buffer line = start_line("stall");
    json_put_unsigned(&line, "launch_id", launch->launch_id);
    json_put_string(&line, "mangled_name", launch->kernel->mangled_name);
    json_put_unsigned(&line, "origin", launch->source.origin);
    json_put_unsigned(&line, "seconds", seconds);
    json_put_bool(&line, "has_ended", has_ended);
    write_line(&line);
}

void manifest_write_origin(uint32_t id, const struct buffer *members)
{
    pthread_once(&manifest_once, create_manifest);
    struct buffer line = start_line("origin");
    json_put_unsigned(&line, "id", id);
    json_put_all(&line, members);
    write_line(&line);
}

static void write_unchecked(const char *reason)
{
    if (session_is_forked())
        return;
    pthread_once(&manifest_once, create_manifest);

    struct buffer line = start_line("unchecked");
    json_put_string(&line, "reason", reason);
    write_line(&line);
}

void log_unchecked(const char *format, ...)
{
    struct error reason;
    va_list args;
    va_start(args, format);
    vsnprintf(reason.message, sizeof reason.message, format, args);
    va_end(args);
    log_warning("%s", reason.message);
    write_unchecked(reason.message);
}
