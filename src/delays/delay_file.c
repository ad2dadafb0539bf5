#include "delays/delay_file.h"

#include "base/file.h"
#include "base/span.h"
#include "sass/word.h"
#include "trace/json_file.h"

#include <stdlib.h>

#define POINTS "instrumentation_points"

enum {
    MAX_FILE_BYTES = 256 << 20,
};

const char *const delay_noted_variables[DELAY_NOTED_VARIABLES] = {
    "CUTRACER_DELAY_MODE",      "CUTRACER_DELAY_MIN_NS",       "CUTRACER_DELAY_PATTERNS",
    "CUTRACER_DELAY_WARP_MASK", "CUTRACER_DELAY_WARPGROUP_ID", "CUTRACER_CLUSTER_CTA_ID",
};

/* `*value` is NULL if the member is absent or null. */
static bool read_member(json_object *object, const char *key, json_type type, bool is_required,
                        json_object **value, struct error *err)
{
    static const char *const type_names[] = {
        [json_type_boolean] = "true or false",
        [json_type_int] = "a whole number",
        [json_type_object] = "an object",
        [json_type_string] = "a string",
    };
    *value = json_object_object_get(object, key);
    if (!*value)
        return !is_required || fail(err, "'%s' is missing", key);
    return json_object_is_type(*value, type) ||
           fail(err, "'%s' is %.40s, not %s", key, json_object_to_json_string(*value),
                type_names[type]);
}

/* These leave the result alone if the member is absent. */
static bool read_number(json_object *object, const char *key, bool is_required, uint32_t *number,
                        struct error *err)
{
    json_object *value;
    if (!read_member(object, key, json_type_int, is_required, &value, err))
        return false;
    int64_t wide = value ? json_object_get_int64(value) : *number;
    *number = (uint32_t)wide;
    return wide == *number || fail(err, "'%s' is %s, not from 0 to %u", key,
                                   json_object_to_json_string(value), UINT32_MAX);
}

static bool read_text(json_object *object, const char *key, bool is_required, const char **text,
                      struct error *err)
{
    json_object *value;
    if (!read_member(object, key, json_type_string, is_required, &value, err))
        return false;
    if (value)
        *text = json_object_get_string(value);
    return true;
}

static bool check_object(json_object *value, struct error *err)
{
    return json_object_is_type(value, json_type_object) || fail(err, "it is not an object");
}

static bool read_point(json_object *object, const char *key, bool is_complete,
                       struct delay_point *point, struct error *err)
{
    uint64_t pc;
    if (!span_number(span_of(key), 10, &pc) || pc > UINT32_MAX || pc % SASS_WORD_BYTES)
        return fail(err, "its key is not an instruction's offset: a decimal multiple of 16");

    json_object *on;
    point->pc = (uint32_t)pc;
    if (!check_object(object, err) || !read_number(object, "pc", is_complete, &point->pc, err) ||
        !read_text(object, "sass", is_complete, &point->sass, err) ||
        !read_number(object, "delay", is_complete || point->ns == 0, &point->ns, err) ||
        !read_number(object, "cluster_seed", false, &point->cluster_seed, err) ||
        !read_member(object, "on", json_type_boolean, true, &on, err))
        return false;
    point->is_on = json_object_get_boolean(on);
    return point->pc == pc || fail(err, "'pc' is %u, which is not its key", point->pc);
}

static bool read_checksum(json_object *object, struct delay_entry *entry, struct error *err)
{
    const char *text = "";
    if (!read_text(object, "kernel_checksum", false, &text, err))
        return false;
    struct span digits = span_of(text);
    span_take(&digits, "0x");
    entry->has_checksum = *text != '\0';
    return !entry->has_checksum || span_number(digits, 16, &entry->checksum) ||
           fail(err, "'kernel_checksum' is '%.40s', not a 64-bit hexadecimal number", text);
}

static bool read_entry(json_object *object, uint32_t ns, bool is_complete,
                       struct delay_entry *entry, struct error *err)
{
    json_object *points;
    if (!check_object(object, err) || !read_checksum(object, entry, err) ||
        !read_text(object, "kernel_name", is_complete || !entry->has_checksum, &entry->name, err) ||
        !read_member(object, POINTS, json_type_object, true, &points, err))
        return false;
    entry->points = calloc((size_t)json_object_object_length(points) + 1, sizeof *entry->points);
    if (!entry->points)
        return fail_memory(err);

    struct json_object_iter member;
    json_object_object_foreachC(points, member)
    {
        struct delay_point *point = &entry->points[entry->count++];
        point->ns = ns;
        if (!read_point(member.val, member.key, is_complete, point, err))
            return fail_at(err, "point '%.40s'", member.key);
    }
    return true;
}

static bool read_entries(struct delay_file *file, bool is_complete, struct error *err)
{
    json_object *kernels;
    if (!read_member(file->document, "kernels", json_type_object, true, &kernels, err))
        return false;
    struct delay_entries *entries = &file->entries;
    entries->items = calloc((size_t)json_object_object_length(kernels) + 1, sizeof *entries->items);
    if (!entries->items)
        return fail_memory(err);

    struct json_object_iter member;
    json_object_object_foreachC(kernels, member)
    {
        struct delay_entry *entry = &entries->items[entries->count++];
        entry->key = entry->name = member.key;
        if (!read_entry(member.val, file->ns, is_complete, entry, err))
            return fail_at(err, "kernel '%.200s'", member.key);
    }
    return true;
}

static bool read_notes(struct delay_file *file, struct error *err)
{
    json_object *notes;
    if (!read_member(file->document, "settings", json_type_object, false, &notes, err))
        return false;
    for (size_t i = 0; notes && i < DELAY_NOTED_VARIABLES; i++) {
        if (!read_text(notes, delay_noted_variables[i], false, &file->noted[i], err))
            return fail_at(err, "settings");
    }
    return true;
}

static bool read_document(struct delay_file *file, bool is_complete, struct error *err)
{
    const char *version = "1.0";
    uint32_t seed = 0;
    if (!check_object(file->document, err) ||
        !read_text(file->document, "version", is_complete, &version, err))
        return false;
    if (strncmp(version, "1.", 2) != 0)
        return fail(err, "its version is '%.40s', and this program reads 1.x", version);

    if (!read_number(file->document, "delay_ns", is_complete, &file->ns, err) ||
        !read_number(file->document, "seed", false, &seed, err))
        return false;
    if (json_object_object_get(file->document, "seed"))
        file->seed = seed;
    return read_notes(file, err) && read_entries(file, is_complete, err);
}

bool delay_file_read(const char *path, enum delay_file_checks checks, struct delay_file *file,
                     struct error *err)
{
    *file = (struct delay_file){
        .seed = DELAY_UNSET,
        .document = json_file_read(path, MAX_FILE_BYTES, err),
    };
    return file->document &&
           (read_document(file, checks == DELAY_FILE_COMPLETE, err) || fail_at(err, "%s", path));
}

void delay_file_free(struct delay_file *file)
{
    for (size_t i = 0; i < file->entries.count; i++)
        free(file->entries.items[i].points);
    free(file->entries.items);
    json_object_put(file->document);
    *file = (struct delay_file){0};
}

bool delay_file_write(const struct delay_file *file, const char *path, struct error *err)
{
    json_object *kernels = json_object_object_get(file->document, "kernels");
    for (size_t i = 0; i < file->entries.count; i++) {
        const struct delay_entry *entry = &file->entries.items[i];
        const struct delay_point *point = entry->points;
        json_object *kernel = json_object_object_get(kernels, entry->key);
        struct json_object_iter member;
        json_object_object_foreachC(json_object_object_get(kernel, POINTS), member)
        {
            json_object_set_boolean(json_object_object_get(member.val, "on"), point++->is_on);
        }
    }

    struct buffer text = {0};
    const char *json = json_object_to_json_string_ext(
        file->document,
        JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE);
    if (json)
        buffer_printf(&text, "%s\n", json);
    bool ok = text.data && !text.failed ? file_replace(path, text.data, text.size, err)
                                        : fail_memory(err);
    buffer_free(&text);
    return ok;
}
