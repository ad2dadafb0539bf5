#include "delays/delay_dump.h"

#include "base/environment.h"
#include "base/file.h"
#include "base/json/writer.h"
#include "delays/delay_file.h"
#include "sass/word.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

enum {
    NS_PER_MS = 1000000,
};

void delay_put_timestamp(struct buffer *json)
{
    struct timespec now;
    struct tm local;
    char seconds[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", localtime_r(&now.tv_sec, &local));
    json_put_format(json, "timestamp", "%s.%03ld", seconds, now.tv_nsec / NS_PER_MS);
}

static void append_notes(struct buffer *json)
{
    json_open_object(json, NULL);
    for (size_t i = 0; i < DELAY_NOTED_VARIABLES; i++) {
        const char *value = setting_getenv(delay_noted_variables[i]);
        if (value)
            json_put_string(json, delay_noted_variables[i], value);
    }
    json_close_object(json);
}

/* Takes over `tidy`. */
static void append_indented(struct delay_dump *dump, struct buffer *tidy, int depth)
{
    value_append_indented(tidy, depth, &dump->text);
    buffer_free(tidy);
}

void delay_dump_init(struct delay_dump *dump, const struct delay_config *config)
{
    struct buffer notes = {0};
    *dump = (struct delay_dump){.saved = -1};
    buffer_printf(&dump->text,
                  "{\n  \"version\": \"1.0\",\n  \"delay_ns\": %u,\n  \"seed\": %" PRId64
                  ",\n  \"settings\": ",
                  config->ns, config->seed);
    append_notes(&notes);
    append_indented(dump, &notes, 1);
    buffer_puts(&dump->text, ",\n  \"kernels\": {");
}

static void append_point(const struct delay_point *point, const char *sass, struct buffer *json)
{
    char key[16];
    snprintf(key, sizeof key, "%u", point->pc);
    json_open_object(json, key);
    json_put_unsigned(json, "pc", point->pc);
    json_put_string(json, "sass", sass);
    json_put_unsigned(json, "delay", point->ns);
    json_put_bool(json, "on", point->is_on);
    if (point->cluster_seed)
        json_put_unsigned(json, "cluster_seed", point->cluster_seed);
    json_close_object(json);
}

static void append_entry(const struct delay_entry *entry,
                         const struct trace_instruction *instructions, struct buffer *json)
{
    json_open_object(json, NULL);
    json_put_string(json, "kernel_name", entry->name);
    json_put_format(json, "kernel_checksum", "%" PRIx64, entry->checksum);
    delay_put_timestamp(json);
    json_open_object(json, "instrumentation_points");
    for (const struct delay_point *point = entry->points; point < entry->points + entry->count;
         point++)
        append_point(point, instructions[point->pc / SASS_WORD_BYTES].sass, json);
    json_close_object(json);
    json_close_object(json);
}

bool delay_dump_add(struct delay_dump *dump, const struct delay_entry *entry,
                    const struct trace_instruction *instructions)
{
    if (id_map_get(&dump->checksums, entry->checksum))
        return false;
    buffer_puts(&dump->text, dump->checksums.count > 0 ? ",\n    " : "\n    ");
    dump->text.failed |= !id_map_put(&dump->checksums, entry->checksum, dump);

    struct buffer piece = {0};
    json_put_format(&dump->text, NULL, "%s_%" PRIx64, entry->name, entry->checksum);
    buffer_puts(&dump->text, ": ");
    append_entry(entry, instructions, &piece);
    append_indented(dump, &piece, 2);
    return true;
}

static int open_saved(const char *path)
{
    return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

bool delay_dump_is_in_use(const char *path)
{
    int fd = open_saved(path);
    if (fd < 0)
        return false;
    bool is_locked = flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(fd);
    return is_locked;
}

/* Syncs the dump, since a race can crash the machine. Failing to sync or lock is no error. */
static void hold_saved(struct delay_dump *dump, const char *path)
{
    if (dump->saved >= 0)
        close(dump->saved);
    dump->saved = open_saved(path);
    if (dump->saved >= 0) {
        flock(dump->saved, LOCK_SH | LOCK_NB);
        fsync(dump->saved);
    }
}

bool delay_dump_save(struct delay_dump *dump, const char *path, struct error *err)
{
    size_t open_size = dump->text.size;
    buffer_puts(&dump->text, dump->checksums.count > 0 ? "\n  }\n}\n" : "}\n}\n");
    bool ok = dump->text.failed ? fail_memory(err)
                                : file_replace(path, dump->text.data, dump->text.size, err);
    dump->text.size = open_size;
    if (ok)
        hold_saved(dump, path);
    return ok;
}
