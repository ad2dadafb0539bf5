#include "vliw/program_file.h"

#include "base/file.h"
#include "base/modes.h"
#include "base/util.h"
#include "vliw/json_bundles.h"

#include <stdlib.h>
#include <string.h>

struct reader {
    struct json_stream stream;
    struct vliw_setup *setup;
    struct error *err;
    uint32_t members_seen;

    ARRAY(uint32_t) memory;
    struct json_object *value_trace; /* by each key's spelling */
    int64_t core_count;
    int64_t scratch_size;
    int64_t address; /* of the variable being read */
};

static bool is_pair(struct json_object *value)
{
    return json_object_is_type(value, json_type_array) && json_object_array_length(value) == 2;
}

static bool read_program(struct reader *reader)
{
    return vliw_read_bundles(&reader->stream, &reader->setup->program);
}

static bool use_word(void *context, struct json_object *value)
{
    struct reader *reader = context;
    int64_t number;
    if (!json_integer(value, 0, UINT32_MAX, &number, reader->err))
        return false;
    return array_push(&reader->memory, (uint32_t)number) || fail_memory(reader->err);
}

static bool read_word(void *context, size_t index)
{
    struct reader *reader = context;
    if (index == VLIW_MAX_MEMORY)
        return fail(reader->err, "more than the limit of %d words", VLIW_MAX_MEMORY);
    return json_stream_value(&reader->stream, use_word, reader) ||
           fail_at(reader->err, "word %zu", index);
}

static bool read_memory(struct reader *reader)
{
    return json_stream_array(&reader->stream, read_word, reader);
}

static bool use_variable(void *context, struct json_object *pair)
{
    struct reader *reader = context;
    const char *name;
    int64_t length;
    if (!is_pair(pair))
        return fail(reader->err, "expected [name, length]");
    return json_text(json_object_array_get_idx(pair, 0), &name, reader->err) &&
           json_integer(json_object_array_get_idx(pair, 1), INT64_MIN, INT64_MAX, &length,
                        reader->err) &&
           vliw_variables_add(&reader->setup->variables, reader->address, name, length,
                              reader->err);
}

static bool read_variable(void *context, const char *address)
{
    struct reader *reader = context;
    char *end;
    reader->address = strtoll(address, &end, 10);
    if (end == address || *end != '\0')
        return fail(reader->err, "the key \"%.80s\" is not an address", address);
    return json_stream_value(&reader->stream, use_variable, reader) ||
           fail_at(reader->err, "address %.80s", address);
}

static bool read_scratch_map(struct reader *reader)
{
    return json_stream_object(&reader->stream, read_variable, reader) &&
           vliw_variables_index(&reader->setup->variables, reader->err);
}

static bool use_traced_value(void *context, struct json_object *pair)
{
    struct reader *reader = context;
    if (!is_pair(pair))
        return fail(reader->err, "expected [key, value]");

    struct json_object *value = json_object_array_get_idx(pair, 1);
    struct buffer key = {0};
    int64_t number;
    bool ok = vliw_spell_key(&key, json_object_array_get_idx(pair, 0), reader->err) &&
              json_integer(value, INT64_MIN, INT64_MAX, &number, reader->err);
    if (ok && json_object_object_add(reader->value_trace, buffer_string(&key),
                                     json_object_get(value)) != 0)
        ok = fail_memory(reader->err);
    buffer_free(&key);
    return ok;
}

static bool read_traced_value(void *context, size_t index)
{
    struct reader *reader = context;
    return json_stream_value(&reader->stream, use_traced_value, reader) ||
           fail_at(reader->err, "entry %zu", index);
}

static bool read_value_trace(struct reader *reader)
{
    return json_stream_array(&reader->stream, read_traced_value, reader);
}

static bool use_core_count(void *context, struct json_object *value)
{
    struct reader *reader = context;
    return json_integer(value, 1, VLIW_MAX_CORES, &reader->core_count, reader->err);
}

static bool use_scratch_size(void *context, struct json_object *value)
{
    struct reader *reader = context;
    return json_integer(value, 0, VLIW_MAX_SCRATCH, &reader->scratch_size, reader->err);
}

static bool get_switch(struct json_object *value, bool *is_on, struct error *err)
{
    *is_on = json_object_get_boolean(value);
    return json_object_is_type(value, json_type_boolean) || fail(err, "expected true or false");
}

static bool use_enable_pause(void *context, struct json_object *value)
{
    struct reader *reader = context;
    return get_switch(value, &reader->setup->machine.enable_pause, reader->err);
}

static bool use_enable_debug(void *context, struct json_object *value)
{
    struct reader *reader = context;
    return get_switch(value, &reader->setup->machine.enable_debug, reader->err);
}

/* A member is either walked by `read`, or parsed whole and given to `use`. */
static const struct member {
    const char *key;
    bool is_required;
    bool (*read)(struct reader *reader);
    bool (*use)(void *reader, struct json_object *value);
} members[] = {
    {"program", .read = read_program, .is_required = true},
    {"mem", .read = read_memory, .is_required = true},
    {"scratch_map", .read = read_scratch_map},
    {"value_trace", .read = read_value_trace},
    {"n_cores", .use = use_core_count},
    {"scratch_size", .use = use_scratch_size},
    {"enable_pause", .use = use_enable_pause},
    {"enable_debug", .use = use_enable_debug},
};

static bool fail_unknown_member(const char *key, struct error *err)
{
    struct buffer known = {0};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        buffer_printf(&known, "%s%s", i > 0 ? ", " : "", members[i].key);
    error_set(err, "unknown key \"%.80s\"; the keys are %s", key, buffer_string(&known));
    buffer_free(&known);
    return false;
}

static bool read_member(void *context, const char *key)
{
    struct reader *reader = context;
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        const struct member *member = &members[i];
        if (strcmp(member->key, key) != 0)
            continue;
        if (reader->members_seen & BIT(i))
            return fail(reader->err, "\"%s\" is there twice", key);
        reader->members_seen |= BIT(i);
        bool ok = member->read ? member->read(reader)
                               : json_stream_value(&reader->stream, member->use, reader);
        return ok || fail_at(reader->err, "%s", key);
    }
    return fail_unknown_member(key, reader->err);
}

static bool read_members(struct reader *reader)
{
    if (!json_stream_object(&reader->stream, read_member, reader) ||
        !json_stream_finish(&reader->stream))
        return fail_at(reader->err, "line %zu", json_stream_line(&reader->stream));
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        if (members[i].is_required && !(reader->members_seen & BIT(i)))
            return fail(reader->err, "\"%s\" is missing", members[i].key);
    }
    return true;
}

static void look_up_expectations(struct vliw_program *program, struct json_object *value_trace)
{
    for (size_t i = 0; i < program->expectations.count; i++) {
        struct vliw_expectation *expectation = &program->expectations.items[i];
        struct json_object *value = NULL;
        expectation->is_known =
            json_object_object_get_ex(value_trace, program->text.data + expectation->key, &value);
        expectation->value = json_object_get_int64(value);
    }
}

static bool assemble(struct reader *reader)
{
    struct vliw_machine *machine = &reader->setup->machine;
    look_up_expectations(machine->program, reader->value_trace);
    machine->memory = (struct vliw_words){reader->memory.items, reader->memory.count};
    reader->memory.items = NULL; /* the machine owns them now */
    return vliw_machine_add_cores(machine, (size_t)reader->core_count,
                                  (size_t)reader->scratch_size) ||
           fail_memory(reader->err);
}

bool vliw_setup_parse(struct vliw_setup *setup, const char *text, size_t size, struct error *err)
{
    *setup = (struct vliw_setup){
        .machine = {.program = &setup->program, .enable_pause = true, .enable_debug = true},
    };
    struct reader reader = {
        .setup = setup,
        .err = err,
        .value_trace = json_object_new_object(),
        .core_count = 1,
        .scratch_size = VLIW_DEFAULT_SCRATCH,
    };
    bool ok = (reader.value_trace || fail_memory(err)) &&
              json_stream_open(&reader.stream, text, size, err) && read_members(&reader) &&
              assemble(&reader);
    json_stream_close(&reader.stream);
    json_object_put(reader.value_trace);
    array_free(&reader.memory);
    return ok;
}

bool vliw_setup_load(struct vliw_setup *setup, const char *path, struct error *err)
{
    *setup = (struct vliw_setup){0};
    struct buffer text = {0};
    bool ok = file_read_operand(path, VLIW_FILE_LIMIT, &text, err) &&
              (vliw_setup_parse(setup, text.data, text.size, err) || fail_at(err, "%s", path));
    buffer_free(&text);
    return ok;
}

void vliw_setup_free(struct vliw_setup *setup)
{
    vliw_program_free(&setup->program);
    vliw_machine_free(&setup->machine);
    vliw_variables_free(&setup->variables);
}
