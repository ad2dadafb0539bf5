#include "query/digest.h"

#include "base/dictionary.h"
#include "base/json/writer.h"
#include "base/util.h"
#include "query/warp_summary.h"
#include "trace/mnemonic.h"

#include <stdlib.h>

enum {
    SECTOR_BYTES = 32,
};

struct traffic {
    uint64_t requests; /* first, since rows are ranked by their first number */
    uint64_t lanes;
    uint64_t sectors;
    uint64_t bytes; /* known only from mem_value_trace */
};

struct instruction {
    uint64_t executions;
    uint64_t records[MODE_COUNT];
    struct traffic by_address;
    struct traffic by_value;
};

struct digest {
    size_t top;
    uint64_t record_count;
    uint64_t launch_count;
    uint64_t execution_count;
    struct buffer launches; /* the rows that are shown */

    /* A key is the pc and the SASS as JSON with a comma between, then the kernel's number. */
    struct dictionary instructions;
    struct dictionary kernels; /* by name, as JSON, and checksum */
    struct buffer key;

    /* The launch being read. */
    bool has_launch;
    size_t kernel;
    uint64_t launch_records;
    struct buffer launch_row;
    struct warp_census census;
};

static void add_access(struct traffic *traffic, const struct record *record)
{
    const struct record_memory *memory = &record->memory;
    uint64_t sectors[WARP_LANES];
    size_t sector_count = 0;
    for (int lane = 0; lane < WARP_LANES; lane++) {
        if (record->active_mask ? !(record->active_mask & BIT(lane)) : !memory->addresses[lane])
            continue;
        traffic->lanes++;
        traffic->bytes += record->type == MODE_MEM_VALUE ? memory->access_size : 0;

        uint64_t sector = memory->addresses[lane] / SECTOR_BYTES;
        size_t known = 0;
        while (known < sector_count && sectors[known] != sector)
            known++;
        if (known == sector_count)
            sectors[sector_count++] = sector;
    }
    traffic->requests++;
    traffic->sectors += sector_count;
}

static bool end_launch(struct digest *digest, struct error *err)
{
    struct warp_summary summary;
    bool ok = warp_census_summarize(&digest->census, &summary, err);
    if (digest->has_launch && digest->launch_count++ < digest->top) {
        json_open_object(&digest->launches, NULL);
        json_put_unsigned(&digest->launches, "records", digest->launch_records);
        json_put_unsigned(&digest->launches, "warps", summary.observed);
        json_put_all(&digest->launches, &digest->launch_row);
        json_close_object(&digest->launches);
    }
    warp_summary_free(&summary);
    warp_census_free(&digest->census);
    digest->census = (struct warp_census){0};
    digest->has_launch = false;
    digest->launch_records = 0;
    return ok;
}

/* Without metadata, the file's name stands for the kernel's. */
static bool start_launch(struct digest *digest, struct trace_reader *reader, struct error *err)
{
    if (!end_launch(digest, err))
        return false;
    struct fields fields = trace_reader_fields(reader);
    struct buffer *key = &digest->key;
    key->size = 0;
    if (fields_get(fields, "unmangled_name").text)
        json_put_value(key, NULL, fields_get(fields, "unmangled_name"));
    else
        json_put_string(key, NULL, trace_reader_name(reader));

    struct buffer *row = &digest->launch_row;
    row->size = 0;
    json_put_value(row, "grid", fields_get(fields, "grid"));
    json_put_value(row, "block", fields_get(fields, "block"));
    json_put_value(row, "kernel", span_of_buffer(key));

    json_put_value(key, NULL, fields_get(fields, "kernel_checksum"));
    size_t *number = dictionary_add(&digest->kernels, span_of_buffer(key));
    if (!number || key->failed || row->failed)
        return fail_memory(err);
    digest->kernel = (size_t)(number - (size_t *)dictionary_item(&digest->kernels, 0));
    digest->has_launch = true;
    return true;
}

static bool add_record(struct digest *digest, struct trace_reader *reader, struct error *err)
{
    /* Decoding the others would be wasted. It also finds a type that is unknown. */
    int type = value_choice(trace_reader_field(reader, span_of("type")), mode_names);
    const struct record *record = NULL;
    if (type != MODE_OPCODE && type != MODE_REG) {
        record = trace_reader_record(reader, err);
        if (!record)
            return false;
        type = record->type;
    }

    struct buffer *key = &digest->key;
    key->size = 0;
    json_put_value(key, NULL, trace_reader_field(reader, span_of("pc")));
    struct span sass = trace_reader_field(reader, span_of("sass"));
    json_put_value(key, NULL, value_opens_with(sass, '"') ? sass : span_of("\"?\""));
    buffer_append(key, &digest->kernel, sizeof digest->kernel);
    struct instruction *instruction = dictionary_add(&digest->instructions, span_of_buffer(key));
    if (!instruction || key->failed)
        return fail_memory(err);

    instruction->records[type]++;
    if (type == MODE_MEM_ADDR || type == MODE_MEM_VALUE)
        add_access(type == MODE_MEM_ADDR ? &instruction->by_address : &instruction->by_value,
                   record);
    digest->launch_records++;
    digest->record_count++;
    return warp_census_add(&digest->census, reader, true, err);
}

static bool add_entry(struct digest *digest, struct trace_reader *reader, struct error *err)
{
    enum entry_kind kind = trace_reader_kind(reader);
    if (kind == ENTRY_METADATA)
        return start_launch(digest, reader, err);
    if (kind != ENTRY_RECORD)
        return fail(err, "%s: holds kernel events, not a trace", trace_reader_name(reader));
    return (digest->has_launch || start_launch(digest, reader, err)) &&
           add_record(digest, reader, err);
}

static bool add_trace(struct digest *digest, const char *path,
                      const struct trace_reader_options *options, struct error *err)
{
    struct trace_reader *reader = trace_reader_open(path, options, err);
    if (!reader)
        return false;
    enum read_result result;
    do
        result = trace_reader_next(reader, err);
    while (result == READ_ENTRY && add_entry(digest, reader, err));
    trace_reader_close(reader);
    return result == READ_END && end_launch(digest, err);
}

struct identity {
    struct span kernel;
    struct span pc;
    struct span sass;
};

static struct identity identify(const struct digest *digest, size_t number)
{
    struct span key = dictionary_key(&digest->instructions, number);
    size_t kernel;
    key.size -= sizeof kernel;
    memcpy(&kernel, span_end(key), sizeof kernel);

    struct identity identity = {0};
    struct span names = dictionary_key(&digest->kernels, kernel);
    value_next_item(&names, &identity.kernel);
    value_next_item(&key, &identity.pc);
    identity.sass = key;
    return identity;
}

/* Each mode records the same executions over again, and some once for each operand. */
static uint64_t count_executions(const struct instruction *instruction)
{
    for (int type = 0; type < MODE_COUNT; type++) {
        if (instruction->records[type] > 0)
            return instruction->records[type];
    }
    return 0;
}

static bool total_by_mnemonic(struct digest *digest, struct dictionary *mix,
                              struct dictionary *memory)
{
    struct buffer text = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < digest->instructions.count; i++) {
        struct instruction *instruction = dictionary_item(&digest->instructions, i);
        instruction->executions = count_executions(instruction);
        digest->execution_count += instruction->executions;

        struct span mnemonic = mnemonic_in(value_text(identify(digest, i).sass, &text));
        uint64_t *executions = dictionary_add(mix, mnemonic);
        if (executions)
            *executions += instruction->executions;

        const struct traffic *own =
            instruction->by_value.requests ? &instruction->by_value : &instruction->by_address;
        struct traffic *total = own->requests ? dictionary_add(memory, mnemonic) : NULL;
        if (total) {
            total->requests += own->requests;
            total->lanes += own->lanes;
            total->sectors += own->sectors;
            total->bytes += own->bytes;
        }
        ok = executions && (total || !own->requests);
    }
    buffer_free(&text);
    return ok;
}

static int order_by_rank(const struct dictionary *rows, size_t left, size_t right)
{
    uint64_t a = *(const uint64_t *)dictionary_item(rows, left);
    uint64_t b = *(const uint64_t *)dictionary_item(rows, right);
    if (a != b)
        return a > b ? -1 : 1;
    return left < right ? -1 : 1;
}

static void append_share(const struct digest *digest, const void *item, struct buffer *json)
{
    uint64_t executions = *(const uint64_t *)item;
    json_put_unsigned(json, "executions", executions);
    json_put_decimal(json, "percent", 100.0 * (double)executions / (double)digest->execution_count,
                     1);
}

static void append_mix_row(const struct digest *digest, const struct dictionary *rows,
                           size_t number, struct buffer *json)
{
    append_share(digest, dictionary_item(rows, number), json);
    json_put_span(json, "instruction", dictionary_key(rows, number));
}

static void append_hot_row(const struct digest *digest, const struct dictionary *rows,
                           size_t number, struct buffer *json)
{
    struct identity identity = identify(digest, number);
    append_share(digest, dictionary_item(rows, number), json);
    json_put_value(json, "pc", identity.pc);
    json_put_value(json, "sass", identity.sass);
    json_put_value(json, "kernel", identity.kernel);
}

static void append_memory_row(const struct digest *digest, const struct dictionary *rows,
                              size_t number, struct buffer *json)
{
    (void)digest;
    const struct traffic *traffic = dictionary_item(rows, number);
    json_put_unsigned(json, "requests", traffic->requests);
    json_put_unsigned(json, "lanes", traffic->lanes);
    json_put_unsigned(json, "sectors", traffic->sectors);
    if (traffic->bytes > 0)
        json_put_unsigned(json, "bytes", traffic->bytes);
    else
        json_put_null(json, "bytes");
    json_put_span(json, "instruction", dictionary_key(rows, number));
}

typedef void row_writer(const struct digest *digest, const struct dictionary *rows, size_t number,
                        struct buffer *json);

static void append_ranking(const struct digest *digest, const char *name,
                           const struct dictionary *rows, row_writer *append_row,
                           struct buffer *json)
{
    size_t *order = dictionary_sort(rows, order_by_rank);
    json_open_array(json, name);
    for (size_t i = 0; order && i < min_u64(rows->count, digest->top); i++) {
        json_open_object(json, NULL);
        append_row(digest, rows, order[i], json);
        json_close_object(json);
    }
    json_close_array(json);
    json->failed |= !order;
    free(order);
}

static bool append_report(struct digest *digest, struct buffer *json)
{
    struct dictionary mix = {.item_size = sizeof(uint64_t)};
    struct dictionary memory = {.item_size = sizeof(struct traffic)};
    bool ok = total_by_mnemonic(digest, &mix, &memory);
    json_open_object(json, NULL);
    json_open_object(json, "totals");
    json_put_unsigned(json, "launches", digest->launch_count);
    json_put_unsigned(json, "records", digest->record_count);
    json_put_unsigned(json, "executions", digest->execution_count);
    json_close_object(json);
    json_open_array(json, "launches");
    json_put_all(json, &digest->launches);
    json_close_array(json);
    append_ranking(digest, "instruction_mix", &mix, append_mix_row, json);
    append_ranking(digest, "hottest_instructions", &digest->instructions, append_hot_row, json);
    append_ranking(digest, "memory_traffic", &memory, append_memory_row, json);
    json_close_object(json);
    dictionary_free(&mix);
    dictionary_free(&memory);
    return ok && !json->failed;
}

bool digest_traces(const struct trace_files *files, const struct trace_reader_options *options,
                   size_t top, struct buffer *json, struct error *err)
{
    struct digest digest = {
        .top = top,
        .instructions.item_size = sizeof(struct instruction),
        .kernels.item_size = sizeof(size_t),
    };
    bool ok = true;
    for (size_t i = 0; ok && i < trace_files_count(files); i++) {
        struct trace_reader_options informed = trace_files_options(files, i, options);
        ok = add_trace(&digest, trace_files_at(files, i), &informed, err);
    }
    trace_files_warn(files, options);
    ok = ok && (append_report(&digest, json) || fail_memory(err));

    dictionary_free(&digest.instructions);
    dictionary_free(&digest.kernels);
    warp_census_free(&digest.census);
    buffer_free(&digest.launches);
    buffer_free(&digest.launch_row);
    buffer_free(&digest.key);
    return ok;
}
