#include "analysis/profile/profile_file.h"

#include "trace/input.h"
#include "trace/json_file.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_FILE_SIZE = 256 << 20,
};

/* NULL unless the member is a string. */
static const char *text_in(json_object *object, const char *key)
{
    json_object *value = json_object_object_get(object, key);
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

static bool read_count(json_object *object, const char *key, uint64_t *count, struct error *err)
{
    json_object *value = json_object_object_get(object, key);
    if (!json_object_is_type(value, json_type_int) || json_object_get_int64(value) < 0)
        return fail(err, "'%s' is not a whole number of 0 or more", key);
    *count = json_object_get_uint64(value);
    return true;
}

static bool read_index(json_object *object, const char *key, uint32_t *index, struct error *err)
{
    uint64_t number = 0;
    if (!read_count(object, key, &number, err))
        return false;
    *index = (uint32_t)number;
    return number <= UINT32_MAX || fail(err, "'%s' is too large", key);
}

static bool read_row(json_object *object, struct profile_row *row, struct error *err)
{
    if (!json_object_is_type(object, json_type_object) || !(row->sass = text_in(object, "sass")))
        return fail(err, "it has no 'sass'");
    row->file = text_in(object, "file");
    return read_index(object, "opcode_id", &row->opcode_id, err) &&
           read_index(object, "block", &row->block, err) &&
           read_count(object, "warps", &row->warps, err) &&
           read_count(object, "threads", &row->threads, err) &&
           (!row->file || read_index(object, "line", &row->line, err));
}

static bool read_profile(json_object *document, struct profile *profile, struct error *err)
{
    uint64_t version = 0;
    const char *type =
        json_object_is_type(document, json_type_object) ? text_in(document, "type") : NULL;
    if (!type || strcmp(type, "instr_profile") != 0)
        return fail(err, "not a profile; `cutracer trace -a instr_profile` writes *_profile.json");
    if (!read_count(document, "version", &version, err) || version != PROFILE_VERSION)
        return fail(err, "this release reads profiles of version %d only", PROFILE_VERSION);

    json_object *rows = json_object_object_get(document, "instructions");
    profile->mangled_name = text_in(document, "mangled_name");
    profile->unmangled_name = text_in(document, "unmangled_name");
    profile->incomplete = text_in(document, "incomplete");
    if (!profile->unmangled_name || !json_object_is_type(rows, json_type_array))
        return fail(err, "it lacks 'unmangled_name' or 'instructions'");
    profile->row_count = json_object_array_length(rows);
    profile->rows = calloc(profile->row_count + 1, sizeof *profile->rows);
    if (!profile->rows)
        return fail_memory(err);
    for (size_t i = 0; i < profile->row_count; i++) {
        if (!read_row(json_object_array_get_idx(rows, i), &profile->rows[i], err))
            return fail_at(err, "instructions[%zu]", i);
    }
    return read_count(document, "launches", &profile->launches, err);
}

bool profile_file_read(struct profile_file *file, const char *path, struct error *err)
{
    *file = (struct profile_file){.document = json_file_read(path, MAX_FILE_SIZE, err)};
    return file->document && (read_profile(file->document, &file->profile, err) ||
                              fail_at(err, "%s", input_name(path)));
}

void profile_file_free(struct profile_file *file)
{
    json_object_put(file->document);
    free(file->profile.rows);
}
