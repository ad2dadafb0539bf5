/* cutracer_manifest_<time>_<pid>.jsonl: what CUTracer's formats have no field for. */
#include "base/file.h"
#include "inject/launch/unmatched.h"
#include "inject/process/log_file.h"
#include "inject/process/output_folder.h"
#include "inject/process/session_parts.h"
#include "run/file_names.h"
#include "run/program_name.h"

#include <inttypes.h>
#include <limits.h>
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

static void put_field(struct buffer *line, const char *key, const char *text)
{
    buffer_printf(line, ",\"%s\":", key);
    put_json_string(line, text);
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
    buffer_puts(line, ",\"command\":");
    put_json_strings(line, named, words[0] ? program_name_words(words, named) : 0);
    buffer_free(&text);
}

static void write_process_line(void)
{
    struct buffer line = {0};
    buffer_printf(&line, "{\"type\":\"process\",\"version\":%d,\"pid\":%d", MANIFEST_VERSION,
                  getpid());
    int rank = session_rank();
    if (rank == NO_RANK)
        buffer_puts(&line, ",\"rank\":null");
    else
        buffer_printf(&line, ",\"rank\":%d", rank);

    char host[HOST_NAME_MAX + 1];
    put_field(&line, "host", gethostname(host, sizeof host) == 0 ? host : NULL);
    put_command(&line);
    /* A profile's launches have no lines, by which to tell whether a filter matched. */
    if (session_config()->kernel_filters && !config_profiles(session_config()))
        put_field(&line, "kernel_filters", session_config()->kernel_filters);
    put_field(&line, "tracer_version", CUTRACER_VERSION);
    buffer_puts(&line, "}\n");
    log_file_write(&manifest, &line);
    buffer_free(&line);
}

static void create_manifest(void)
{
    char name[64];
    snprintf(name, sizeof name, MANIFEST_PREFIX "%s_%d.jsonl", session_time(), getpid());
    struct error err;
    if (log_file_open(&manifest, name, &err))
        write_process_line();
    else
        log_file_report(&err);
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
}

void manifest_write(const struct manifest_entry *entry)
{
    if (session_is_forked())
        return;
    pthread_once(&manifest_once, create_manifest);

    const struct trace_launch *launch = entry->launch;
    struct buffer line = {0};
    buffer_printf(&line, "{\"type\":\"launch\",\"launch_id\":%" PRIu64, launch->launch_id);
    put_field(&line, "mangled_name", launch->kernel->mangled_name);
    buffer_printf(&line, ",\"kernel_checksum\":\"%" PRIx64 "\",\"device\":%d",
                  launch->kernel->checksum, entry->device);
    put_field(&line, "device_uuid", entry->device_uuid);
    put_field(&line, "file", entry->file);
    buffer_printf(&line, ",\"records\":%" PRIu64 ",\"bytes\":%" PRIu64, entry->records,
                  entry->bytes);
    if (entry->folded_loops > 0)
        buffer_printf(&line, ",\"folded_loops\":%" PRIu64 ",\"folded_records\":%" PRIu64,
                      entry->folded_loops, entry->folded_records);
    if (config_selects_warps(session_config()) && !has_chosen_warps(launch))
        buffer_puts(&line, ",\"has_chosen_warps\":false");
    put_field(&line, "incomplete", entry->incomplete);
    put_field(&line, "declined", entry->declined);
    buffer_puts(&line, "}\n");
    log_file_write(&manifest, &line);
    buffer_free(&line);
}

void manifest_write_unchecked(const char *reason)
{
    if (session_is_forked())
        return;
    pthread_once(&manifest_once, create_manifest);

    struct buffer line = {0};
    buffer_puts(&line, "{\"type\":\"unchecked\"");
    put_field(&line, "reason", reason);
    buffer_puts(&line, "}\n");
    log_file_write(&manifest, &line);
    buffer_free(&line);
}
