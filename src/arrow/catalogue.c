#include "arrow/catalogue.h"

#include "base/json/writer.h"
#include "base/modes.h"
#include "base/util.h"
#include "query/query.h"

static const struct label {
    const char *name;
    uint64_t max; /* 0 for text */
} labels[] = {
    {"rank", UINT32_MAX},
    {"kernel", 0},
    {"launch", UINT64_MAX},
    {QUERY_FILE_FIELD, 0},
};

/* See query/source_fields.h. */
static const struct member source_members[] = {
    {{"file", sizeof "file" - 1}, &(const struct rule){.shape = SHAPE_STRING}, false},
    {{"line", sizeof "line" - 1}, &(const struct rule){SHAPE_NUMBER, .max = UINT32_MAX}, false},
};

static bool makes_rows(const struct line_type *type)
{
    return strcmp(type->name, "kernel_metadata") != 0 && strcmp(type->name, "callstack_def") != 0;
}

/* A kernel's name can be thousands of bytes long, so it is stored once for each batch. */
static bool init_label(struct column *column, const struct label *label)
{
    struct span name = span_of(label->name);
    if (label->max > 0)
        return column_init_by_rule(column, name, &(struct rule){SHAPE_NUMBER, .max = label->max});
    return column_init(column, name, COLUMN_REPEATED, 1) &&
           column_init(column->children, span_of(""), COLUMN_TEXT, 0);
}

static uint32_t mode_bit(const struct line_type *type)
{
    for (enum mode mode = 0; mode < MODE_COUNT; mode++) {
        if (strcmp(type->name, mode_names[mode]) == 0)
            return BIT(mode);
    }
    return 0;
}

bool catalogue_init_column(struct column *column, const char *name, struct column_source *source,
                           struct error *err)
{
    *source = (struct column_source){0};
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        source->is_label = strcmp(name, labels[i].name) == 0;
        if (source->is_label)
            return init_label(column, &labels[i]) || fail_memory(err);
    }

    const struct member *found = NULL;
    for (const struct line_type *type = line_types; type->name; type++) {
        for (const struct member *member = type->members; member->rule; member++) {
            if (makes_rows(type) && span_is(member->name, name)) {
                found = member;
                source->modes |= mode_bit(type);
            }
        }
    }
    for (size_t i = 0; i < COUNT_OF(source_members); i++) {
        if (span_is(source_members[i].name, name)) {
            found = &source_members[i];
            source->modes = UINT32_MAX;
        }
    }
    if (!found)
        return fail(err, "no record has the field '%s'", name);
    return column_init_by_rule(column, found->name, found->rule) || fail_memory(err);
}

void catalogue_append_json(struct buffer *json)
{
    json_open_object(json, NULL);
    json_open_array(json, "labels");
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        json_put_string(json, NULL, labels[i].name);
    json_close_array(json);
    json_open_object(json, "types");
    for (const struct line_type *type = line_types; type->name; type++) {
        if (!makes_rows(type))
            continue;
        json_open_array(json, type->name);
        for (const struct member *member = type->members; member->rule; member++)
            json_put_span(json, NULL, member->name);
        json_close_array(json);
    }
    json_close_object(json);
    json_close_object(json);
}
