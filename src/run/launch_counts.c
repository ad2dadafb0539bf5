#include "run/launch_counts.h"

#include "base/hash.h"
#include "trace/reader.h"

#include <stdlib.h>

const char *const launch_count_names[LAUNCH_COUNTS] = {
    "unselected", "declined", "started",     "light",     "sampled",
    "whole",      "shapes",   "deep_shapes", "unbounded",
};

struct repeat_key {
    uint64_t analysis; /* a hash of its name */
    uint64_t launch_id;
};

static struct repeat_key key_of(const char *analysis, uint64_t launch_id)
{
    return (struct repeat_key){fnv1a(FNV_BASIS, analysis, strlen(analysis)), launch_id};
}

/* The bound keeps sums from overflowing. */
static bool read_number(struct fields fields, const char *name, uint64_t *number, struct error *err)
{
    return value_unsigned(fields_get(fields, name), UINT64_C(1) << 48, number) ||
           fail(err, "a line lacks its %s", name);
}

static bool add_kernel(struct launch_counts *counts, struct fields fields, const char *name,
                       struct omissions *omissions, struct error *err)
{
    uint64_t values[LAUNCH_COUNTS];
    for (enum launch_count which = 0; which < LAUNCH_COUNTS; which++) {
        if (!read_number(fields, launch_count_names[which], &values[which], err))
            return false;
    }
    for (enum launch_count which = 0; which < LAUNCH_COUNTS; which++)
        counts->totals[which] += values[which];
    if (values[COUNT_STARTED] > 0)
        unmatched_filters_see(&omissions->filters, span_of(name));
    counts->shallow_kernels.item_size = 1;
    return values[COUNT_DEEP_SHAPES] >= values[COUNT_SHAPES] ||
           dictionary_add(&counts->shallow_kernels, span_of(name)) || fail_memory(err);
}

static bool add_repeats(struct launch_counts *counts, struct fields fields, const char *analysis,
                        struct error *err)
{
    uint64_t launch_id, repeats;
    if (!read_number(fields, "launch_id", &launch_id, err) ||
        !read_number(fields, "repeats", &repeats, err))
        return false;
    struct repeat_key key = key_of(analysis, launch_id);
    counts->repeats.item_size = sizeof repeats;
    uint64_t *sum = dictionary_add(&counts->repeats, KEY_OF(key));
    if (sum)
        *sum += repeats;
    return sum || fail_memory(err);
}

static bool add_line(struct launch_counts *counts, struct fields fields,
                     struct omissions *omissions, struct error *err)
{
    bool is_kernel = value_is_string(fields_get(fields, "type"), "kernel");
    if (!is_kernel && !value_is_string(fields_get(fields, "type"), "repeats"))
        return true;
    const char *member = is_kernel ? "mangled_name" : "of";
    char *name = value_copy_string(fields_get(fields, member));
    bool ok = !name       ? fail(err, "a line lacks its %s", member)
              : is_kernel ? add_kernel(counts, fields, name, omissions, err)
                          : add_repeats(counts, fields, name, err);
    free(name);
    return ok;
}

void launch_counts_read(struct launch_counts *counts, const char *path, struct omissions *omissions)
{
    struct error err;
    enum read_result result = READ_FAILED;
    struct trace_reader_options options = {.syntax = SYNTAX_JSON};
    struct trace_reader *reader = trace_reader_open(path, &options, &err);
    for (bool ok = reader; ok && (result = trace_reader_next(reader, &err)) == READ_ENTRY;)
        ok = add_line(counts, trace_reader_fields(reader), omissions, &err) ||
             fail_at(&err, "%s", path);
    if (result != READ_END)
        omissions_add(omissions, "the counts of launches cannot be read: %s", err.message);
    else if (trace_reader_incomplete(reader))
        omissions_add(omissions, "%s is incomplete: %s", path, trace_reader_incomplete(reader));
    trace_reader_close(reader);
}

uint64_t launch_counts_repeats(const struct launch_counts *counts, const char *analysis,
                               uint64_t launch_id)
{
    struct repeat_key key = key_of(analysis, launch_id);
    const uint64_t *repeats = dictionary_find(&counts->repeats, KEY_OF(key));
    return repeats ? *repeats : 0;
}

void launch_counts_free(struct launch_counts *counts)
{
    dictionary_free(&counts->shallow_kernels);
    dictionary_free(&counts->repeats);
}
