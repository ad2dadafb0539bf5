#include "arrow/from_record.h"

#include "base/util.h"
#include "trace/names.h"
#include "trace/record_fields.h"

#include <stddef.h>

static inline void add_list(struct column *column, const void *numbers, size_t count)
{
    column_add_numbers(column->children, numbers, count);
    column_end_list(column);
}

/* NDJSON leaves such a field out if it is empty. */
static void add_list_or_null(struct column *column, const void *numbers, size_t count)
{
    if (count > 0)
        add_list(column, numbers, count);
    else
        column_add_null(column);
}

static void add_type(struct column *column, const struct record *record)
{
    column_add_text(column, span_of(mode_names[record->type]));
}

static void add_cta(struct column *column, const struct record *record)
{
    add_list(column, record->cta, COUNT_OF(record->cta));
}

static void add_registers(struct column *column, const struct record *record)
{
    for (unsigned i = 0; i < record->registers.count; i++)
        add_list(column->children, record->registers.values[i], WARP_LANES);
    column_end_list(column);
}

static void add_register_numbers(struct column *column, const struct record *record)
{
    add_list_or_null(column, record->registers.numbers, record->registers.count);
}

static void add_uniforms(struct column *column, const struct record *record)
{
    add_list_or_null(column, record->registers.uniform_values, record->registers.uniform_count);
}

static void add_uniform_numbers(struct column *column, const struct record *record)
{
    add_list_or_null(column, record->registers.uniform_numbers, record->registers.uniform_count);
}

static void add_addresses(struct column *column, const struct record *record)
{
    add_list(column, record->memory.addresses, WARP_LANES);
}

static void add_ipoint(struct column *column, const struct record *record)
{
    column_add_text(column, span_of(record->memory.after ? "A" : "B"));
}

static void add_attribution(struct column *column, const struct record *record)
{
    const char *name = cluster_attribution_names[record->memory.attribution - CLUSTER_SUPPORTED];
    column_add_text(column, span_of(name));
}

static void add_if_attributed(struct column *column, const struct record *record, uint32_t number)
{
    if (record->memory.attribution == CLUSTER_SUPPORTED)
        column_add_number(column, number);
    else
        column_add_null(column);
}

static void add_cluster_mask(struct column *column, const struct record *record)
{
    add_if_attributed(column, record, record->memory.cluster_shared_mask);
}

static void add_issuer_rank(struct column *column, const struct record *record)
{
    add_if_attributed(column, record, record->memory.issuer_rank);
}

static void add_target_ranks(struct column *column, const struct record *record)
{
    bool is_attributed = record->memory.attribution == CLUSTER_SUPPORTED;
    add_list_or_null(column, record->memory.target_ranks, is_attributed ? WARP_LANES : 0);
}

static void add_values(struct column *column, const struct record *record)
{
    size_t words = min_u64(divide_up(record->memory.access_size, 4), RECORD_MAX_VALUE_WORDS);
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        add_list(column->children, record->memory.values[lane], words);
    column_end_list(column);
}

#define AS_FIELD(name, presence, rule, place) {name, .offset = offsetof(struct record, place)},

/* The first row of a name counts, so a number that may be null has its own ahead of the lists. */
static const struct record_field record_fields[] = {
    {"type", .add = add_type},
    {"cta", .add = add_cta},
    {"regs", .add = add_registers},
    {"regs_indices", .add = add_register_numbers},
    {"uregs", .add = add_uniforms},
    {"uregs_indices", .add = add_uniform_numbers},
    {"addrs", .add = add_addresses},
    {"ipoint", .add = add_ipoint},
    {"cluster_attribution", .add = add_attribution},
    {"cluster_shared_mask", .add = add_cluster_mask},
    {"issuer_cluster_rank", .add = add_issuer_rank},
    {"target_cluster_ranks", .add = add_target_ranks},
    {"is_load", .offset = offsetof(struct record, memory.is_load)},
    {"values", .add = add_values},
    /* clang-format off */
    COMMON_FIELDS(AS_FIELD, SKIP_FIELD)
    ADDRESS_FIELDS(AS_FIELD, SKIP_FIELD)
    VALUE_FIELDS(AS_FIELD, SKIP_FIELD)
    TMA_FIELDS(AS_FIELD, SKIP_FIELD)
    TIME_FIELDS(AS_FIELD, SKIP_FIELD)
    /* clang-format on */
};

const struct record_field *record_field_find(struct span name)
{
    for (size_t i = 0; i < COUNT_OF(record_fields); i++) {
        if (span_is(name, record_fields[i].name))
            return &record_fields[i];
    }
    return NULL;
}
