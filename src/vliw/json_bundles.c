#include "vliw/json_bundles.h"

#include "vliw/program_file.h"
#include "vliw/spelling.h"

#include <inttypes.h>

struct bundle_reader {
    struct json_stream *stream;
    struct vliw_program *program;
    struct vliw_builder builder;
    struct buffer text;
};

bool vliw_spell_key(struct buffer *out, struct json_object *key, struct error *err)
{
    if (json_object_is_type(key, json_type_string)) {
        vliw_spell_string(out, json_object_get_string(key),
                          (size_t)json_object_get_string_len(key));
        return true;
    }
    if (!json_object_is_type(key, json_type_array)) {
        int64_t number;
        if (!json_integer(key, INT64_MIN, INT64_MAX, &number, err))
            return fail_at(err, "a key is a string, an integer or an array of keys");
        buffer_printf(out, "%" PRId64, number);
        return true;
    }

    size_t count = json_object_array_length(key);
    buffer_putc(out, '(');
    for (size_t i = 0; i < count; i++) {
        buffer_puts(out, i > 0 ? ", " : "");
        if (!vliw_spell_key(out, json_object_array_get_idx(key, i), err))
            return false;
    }
    buffer_puts(out, count == 1 ? ",)" : ")");
    return true;
}

static bool read_key(struct bundle_reader *reader, struct json_object *key)
{
    reader->text.size = 0;
    if (!vliw_spell_key(&reader->text, key, reader->stream->err))
        return false;
    uint32_t spelling = vliw_program_add_text(reader->program, buffer_string(&reader->text));
    vliw_build_expectation(&reader->builder, (struct vliw_expectation){.key = spelling});
    return !reader->text.failed || fail_memory(reader->stream->err);
}

static bool read_keys(struct bundle_reader *reader, enum vliw_opcode opcode,
                      struct json_object *keys, int64_t *first_expectation)
{
    *first_expectation = (int64_t)reader->program->expectations.count;
    if (opcode == VLIW_OP_COMPARE)
        return read_key(reader, keys);
    if (!json_object_is_type(keys, json_type_array) || json_object_array_length(keys) != VLIW_LANES)
        return fail(reader->stream->err, "expected an array of %d keys", VLIW_LANES);
    for (size_t lane = 0; lane < VLIW_LANES; lane++) {
        if (!read_key(reader, json_object_array_get_idx(keys, lane)))
            return false;
    }
    return true;
}

static bool use_slot(void *context, struct json_object *slot)
{
    struct bundle_reader *reader = context;
    struct error *err = reader->stream->err;
    if (!json_object_is_type(slot, json_type_array) || json_object_array_length(slot) == 0)
        return fail(err, "a slot is an array of an opcode and its operands");

    const char *name;
    enum vliw_opcode opcode;
    size_t operand_count = json_object_array_length(slot) - 1;
    if (!json_text(json_object_array_get_idx(slot, 0), &name, err))
        return fail_at(err, "opcode");
    if (!vliw_build_opcode(&reader->builder, name, operand_count, &opcode))
        return true;

    int64_t operands[VLIW_MAX_OPERANDS] = {0};
    for (size_t i = 0; i < operand_count; i++) {
        struct json_object *operand = json_object_array_get_idx(slot, i + 1);
        bool ok = vliw_opcodes[opcode].operands[i] == '?'
                      ? read_keys(reader, opcode, operand, &operands[i])
                      : json_integer(operand, INT64_MIN, INT64_MAX, &operands[i], err);
        if (!ok)
            return fail_at(err, "operand %zu of \"%s\"", i + 1, name);
    }
    vliw_build_slot(&reader->builder, opcode, operands);
    return true;
}

static bool read_slot(void *context, size_t position)
{
    struct bundle_reader *reader = context;
    reader->builder.position = (uint32_t)position;
    return json_stream_value(reader->stream, use_slot, reader);
}

static bool ignore_value(void *context, struct json_object *value)
{
    (void)context;
    (void)value;
    return true;
}

static bool read_engine(void *context, const char *name)
{
    struct bundle_reader *reader = context;
    if (!vliw_build_engine(&reader->builder, name))
        return json_stream_value(reader->stream, ignore_value, NULL);

    if (!json_stream_array(reader->stream, read_slot, reader))
        return false;
    reader->builder.position = VLIW_WHOLE_BUNDLE;
    return true;
}

static bool read_bundle(void *context, size_t index)
{
    struct bundle_reader *reader = context;
    struct error *err = reader->stream->err;
    if (index == VLIW_MAX_BUNDLES)
        return fail(err, "more than the limit of %d bundles", VLIW_MAX_BUNDLES);
    if (!vliw_program_extend(reader->program, 1))
        return fail_memory(err);

    reader->builder = vliw_build_begin(reader->program, index);
    if (json_stream_object(reader->stream, read_engine, reader))
        return vliw_build_finish(&reader->builder) || fail_memory(err);

    reader->text.size = 0;
    vliw_describe_place(&reader->text, index, reader->builder.engine, reader->builder.position);
    return fail_at(err, "%s", buffer_string(&reader->text));
}

bool vliw_read_bundles(struct json_stream *stream, struct vliw_program *program)
{
    struct bundle_reader reader = {.stream = stream, .program = program};
    bool ok = json_stream_array(stream, read_bundle, &reader);
    buffer_free(&reader.text);
    return ok;
}
