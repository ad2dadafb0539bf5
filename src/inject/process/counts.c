#include "inject/process/counts.h"

#include "base/hash.h"
#include "base/id_map.h"
#include "base/json/writer.h"
#include "inject/process/log.h"
#include "inject/process/manifest.h"
#include "run/file_names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    NUMBER_WIDTH = 14,
    /* Writing so many unchanged bytes again costs less than another system call. */
    BRIDGED_BYTES = 16 << 10,
};

struct line {
    size_t count;
    uint64_t values[LAUNCH_COUNTS];
    size_t offsets[LAUNCH_COUNTS]; /* in the file */
    bool has_changed;
};

struct outcome {
    uint64_t launch_id; /* of the launch that stands for it */
    struct line *repeats;
};

static atomic_bool is_started;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct log_file file = LOG_FILE_CLOSED;
static struct buffer text; /* of the whole file */
static ARRAY(struct line *) lines;
static struct id_map kernels;  /* struct line, by checksum */
static struct id_map outcomes; /* struct outcome */
static uint64_t totals[LAUNCH_COUNTS];
static bool has_changes;
static bool shows_open_launch; /* the file does, so a sudden end will not seem clean */

void counts_start(void)
{
    is_started = true;
}

static void lose_file(const char *why)
{
    struct error err;
    error_set(&err, "the counts of launches: %s", why);
    log_report_loss(&err);
    is_started = false;
}

static bool create_file(void)
{
    char name[64];
    struct error err;
    snprintf(name, sizeof name, COUNTS_PREFIX "%s_%d.jsonl", session_time(), getpid());
    manifest_path();
    if (!log_file_open(&file, name, &err))
        lose_file(err.message);
    return is_started;
}

/* Ends the object in `start` with a zero for each name, and frees it. NULL after a failure. */
static struct line *add_line(struct buffer *start, const char *const *names, size_t count)
{
    struct line *line = file.fd >= 0 || create_file() ? calloc(1, sizeof *line) : NULL;
    for (; line && line->count < count; line->count++) {
        buffer_printf(start, ",\"%s\":%*d", names[line->count], NUMBER_WIDTH, 0);
        line->offsets[line->count] = text.size + start->size - NUMBER_WIDTH;
    }
    json_close_line(start);
    buffer_append(&text, start->data, start->size);
    if (line && !start->failed && !text.failed && array_push(&lines, line)) {
        log_append(&file, start);
        is_started = log_file_is_open(&file);
    } else {
        free(line);
        line = NULL;
        if (is_started)
            lose_file("out of memory");
    }
    buffer_free(start);
    return is_started ? line : NULL;
}

static void write_range(size_t start, size_t end)
{
    if (start < end && is_started &&
        pwrite(file.fd, text.data + start, end - start, (off_t)start) != (ssize_t)(end - start))
        lose_file(strerror(errno));
}

static void save(void)
{
    size_t start = 0, end = 0;
    for (size_t i = 0; has_changes && is_started && i < lines.count; i++) {
        struct line *line = lines.items[i];
        if (!line->has_changed)
            continue;
        line->has_changed = false;
        for (size_t at = 0; at < line->count; at++) {
            char digits[32];
            snprintf(digits, sizeof digits, "%*" PRIu64, NUMBER_WIDTH, line->values[at]);
            memcpy(text.data + line->offsets[at], digits, NUMBER_WIDTH);
        }
        if (end == 0 || line->offsets[0] > end + BRIDGED_BYTES) {
            write_range(start, end);
            start = line->offsets[0];
        }
        end = line->offsets[line->count - 1] + NUMBER_WIDTH;
    }
    write_range(start, end);
    has_changes = false;
    shows_open_launch = launch_counts_open(totals) > 0;
}

static bool enter(void)
{
    if (!is_started)
        return false;
    pthread_mutex_lock(&lock);
    if (is_started)
        return true;
    pthread_mutex_unlock(&lock);
    return false;
}

static void add_to(struct line *line, size_t at, int change)
{
    if (!line)
        return;
    line->values[at] += (uint64_t)change;
    has_changes = line->has_changed = true;
}

static struct line *line_of(const struct trace_kernel *kernel)
{
    struct line *line = id_map_get(&kernels, kernel->checksum);
    if (line)
        return line;
    struct buffer start = {0};
    json_open_object(&start, NULL);
    json_put_string(&start, "type", "kernel");
    json_put_string(&start, "mangled_name", kernel->mangled_name);
    json_put_format(&start, "kernel_checksum", "%" PRIx64, kernel->checksum);
    if ((line = add_line(&start, launch_count_names, LAUNCH_COUNTS)))
        id_map_put(&kernels, kernel->checksum, line);
    return line;
}

void counts_add(const struct trace_kernel *kernel, enum launch_count which, int change)
{
    if (!enter())
        return;
    add_to(line_of(kernel), which, change);
    totals[which] += (uint64_t)change;
    if (which == COUNT_STARTED && !shows_open_launch)
        save();
    pthread_mutex_unlock(&lock);
}

uint64_t counts_total(enum launch_count which)
{
    pthread_mutex_lock(&lock);
    uint64_t total = totals[which];
    pthread_mutex_unlock(&lock);
    return total;
}

static struct line *add_repeats_line(const char *of, uint64_t launch_id)
{
    struct buffer start = {0};
    json_open_object(&start, NULL);
    json_put_string(&start, "type", "repeats");
    json_put_string(&start, "of", of);
    json_put_unsigned(&start, "launch_id", launch_id);
    return add_line(&start, (const char *const[]){"repeats"}, 1);
}

/* Launches are analysed side by side, so the earliest may come after others. It is no repeat. */
bool counts_add_repeat(const char *of, uint64_t outcome, uint64_t launch_id)
{
    if (!enter())
        return false;
    uint64_t key = fnv1a(hash_mix(outcome), of, strlen(of));
    struct outcome *known = id_map_get(&outcomes, key);
    bool is_repeat = known && known->launch_id < launch_id &&
                     (known->repeats || (known->repeats = add_repeats_line(of, known->launch_id)));
    if (is_repeat)
        add_to(known->repeats, 0, 1);
    else if ((known = id_map_obtain(&outcomes, key, sizeof *known)))
        *known = (struct outcome){.launch_id = launch_id};
    pthread_mutex_unlock(&lock);
    return is_repeat;
}

void counts_forget_outcomes(void)
{
    if (!enter())
        return;
    id_map_free_values(&outcomes);
    pthread_mutex_unlock(&lock);
}

void counts_save(void)
{
    if (!enter())
        return;
    save();
    pthread_mutex_unlock(&lock);
}
