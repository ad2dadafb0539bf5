/* cutracer_manifest_<time>_<pid>.jsonl: what CUTracer's formats have no field for. */
#include "base/file.h"
#include "inject/log_file.h"
#include "inject/output_folder.h"
#include "inject/session_parts.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MANIFEST_VERSION = 1,
    MAX_COMMAND_BYTES = 8 << 20,
};

static struct log_file manifest = LOG_FILE_CLOSED;
static pthread_once_t manifest_once = PTHREAD_ONCE_INIT;

static void put_field(struct buffer *line, const char *key, const char *text)
{
    buffer_printf(line, ",\"%s\":", key);
    put_json_string(line, text);
}

static void put_command(struct buffer *line)
{
    struct buffer words = {0};
    struct error unused;
    file_read("/proc/self/cmdline", MAX_COMMAND_BYTES, &words, &unused);
    const char *text = buffer_string(&words);

    buffer_puts(line, ",\"command\":[");
    for (size_t at = 0; !words.failed && at < words.size; at += strlen(text + at) + 1) {
        buffer_puts(line, at > 0 ? "," : "");
        put_json_string(line, text + at);
    }
    buffer_putc(line, ']');
    buffer_free(&words);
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
    put_field(&line, "tracer_version", CUTRACER_VERSION);
    buffer_puts(&line, "}\n");
    log_file_write(&manifest, &line);
    buffer_free(&line);
}

static void create_manifest(void)
{
    char name[64];
    snprintf(name, sizeof name, "cutracer_manifest_%s_%d.jsonl", session_time(), getpid());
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
    put_field(&line, "incomplete", entry->incomplete);
    put_field(&line, "declined", entry->declined);
    buffer_puts(&line, "}\n");
    log_file_write(&manifest, &line);
    buffer_free(&line);
}
