/* The `kernel_metadata` line. json-c keeps keys in the order given, which here is byte order. */
#include "trace/ndjson_encoder.h"

#include "base/digits.h"
#include "trace/names.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <stdio.h>

enum {
    LONGEST_INSTRUCTION = 512, /* less its SASS */
};

static const char *serialize(json_object *value)
{
    return json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);
}

/* Each of these sets `*failed` when memory runs out, and takes NULL as a sign of the same. */
static void add(json_object *object, const char *key, json_object *value, bool *failed)
{
    if (object && value && json_object_object_add(object, key, value) == 0)
        return;
    json_object_put(value);
    *failed = true;
}

static void push(json_object *array, json_object *value, bool *failed)
{
    if (array && value && json_object_array_add(array, value) == 0)
        return;
    json_object_put(value);
    *failed = true;
}

static json_object *new_triple(const uint32_t values[3], bool *failed)
{
    json_object *array = json_object_new_array_ext(3);
    for (size_t i = 0; i < 3; i++)
        push(array, json_object_new_int64(values[i]), failed);
    return array;
}

static json_object *new_name_list(const char *const *names, uint32_t members, bool *failed)
{
    json_object *array = json_object_new_array();
    for (size_t i = 0; names[i]; i++) {
        if (members & BIT(i))
            push(array, json_object_new_string(names[i]), failed);
    }
    return array;
}

static json_object *new_hex(const char *prefix, uint64_t value)
{
    char text[32];
    snprintf(text, sizeof text, "%s%" PRIx64, prefix, value);
    return json_object_new_string(text);
}

static char *put_register_list(char *at, const char *key, const uint8_t *numbers, size_t count)
{
    if (count == 0)
        return at;
    at = put_text(at, key);
    for (size_t i = 0; i < count; i++)
        at = put_u32(put_text(at, i == 0 ? "[" : ","), numbers[i]);
    return put_text(at, "]");
}

static char *put_binary(char *at, const uint8_t bytes[INSTRUCTION_BYTES])
{
    for (size_t i = 0; i < INSTRUCTION_BYTES; i++) {
        *at++ = "0123456789abcdef"[bytes[i] >> 4];
        *at++ = "0123456789abcdef"[bytes[i] & 15];
    }
    return at;
}

/* `quoter` is a string object through which json-c escapes the text. */
static const char *quote(json_object *quoter, const char *text)
{
    if (*text == '\0') /* json-c leaks the old text when given an empty one */
        return "\"\"";
    return json_object_set_string(quoter, text) ? serialize(quoter) : NULL;
}

static void append_instruction(size_t id, const struct trace_instruction *from, json_object *quoter,
                               struct buffer *out)
{
    const char *sass = quote(quoter, from->sass);
    char *at = sass ? buffer_reserve(out, LONGEST_INSTRUCTION + strlen(sass)) : NULL;
    if (!at) {
        out->failed = true;
        return;
    }
    at = put_u64(put_text(at, out->size > 1 ? ",\"" : "\""), id);
    at = put_text(put_binary(put_text(at, "\":{\"binary\":\""), from->binary), "\"");
    at = put_register_list(at, ",\"regs\":", from->registers, from->register_count);
    at = put_text(put_text(at, ",\"sass\":"), sass);
    at = put_register_list(at, ",\"uregs\":", from->uniforms, from->uniform_count);
    out->size = (size_t)(put_text(at, "}") - out->data);
}

/* Counts through the numbers below `count` as their text sorts: 0, 1, 10, 11, 2. Ends with 0. */
static size_t next_in_byte_order(size_t id, size_t count)
{
    if (id > 0 && id * 10 < count)
        return id * 10;
    while (id > 0 && (id % 10 == 9 || id + 1 >= count)) {
        id /= 10;
        if (id == 0)
            return 0;
    }
    return id + 1 < count ? id + 1 : 0;
}

/* Every launch writes this table, and a tree of its thousands of objects is slow to build. So it is
   made as text, which json-c prints in place of an empty object. */
static json_object *new_instructions(const struct trace_kernel *kernel)
{
    struct buffer text = {0};
    json_object *quoter = json_object_new_string("");
    buffer_putc(&text, '{');
    size_t id = 0;
    for (size_t done = 0; done < kernel->instruction_count; done++) {
        if (kernel->instructions[id].sass)
            append_instruction(id, &kernel->instructions[id], quoter, &text);
        id = next_in_byte_order(id, kernel->instruction_count);
    }
    buffer_append(&text, "}", sizeof "}");
    json_object_put(quoter);

    json_object *table = text.failed ? NULL : json_object_new_object();
    if (table)
        json_object_set_serializer(table, json_object_userdata_to_json_string, text.data,
                                   json_object_free_userdata);
    else
        buffer_free(&text);
    return table;
}

static void add_cluster(json_object *line, const struct trace_launch *launch, bool *failed)
{
    const uint32_t *size = launch->cluster;
    const char *source = cluster_source_names[launch->cluster_source];
    add(line, "cluster_dim", new_triple(size, failed), failed);
    add(line, "cluster_dim_source", json_object_new_string(source), failed);
    add(line, "cluster_size", json_object_new_uint64((uint64_t)size[0] * size[1] * size[2]),
        failed);
}

static void add_callstack(json_object *line, const struct trace_callstack *stack, bool *failed)
{
    if (stack->count == 0)
        return;
    json_object *frames = json_object_new_array();
    for (size_t i = 0; i < stack->count; i++)
        push(frames, json_object_new_string(stack->frames[i]), failed);
    add(line, "cpu_callstack", frames, failed);
    add(line, "cpu_callstack_source", json_object_new_string(stack->source), failed);
}

static void add_categories(json_object *line, uint32_t categories, bool *failed)
{
    if (categories)
        add(line, "instr_categories", new_name_list(category_names, categories, failed), failed);
    else if (!line || json_object_object_add(line, "instr_categories", NULL) != 0)
        *failed = true;
}

static json_object *new_metadata(const struct trace_launch *launch, bool *failed)
{
    const struct trace_kernel *kernel = launch->kernel;
    json_object *line = json_object_new_object();
    add(line, "block", new_triple(launch->block, failed), failed);
    add_cluster(line, launch, failed);
    add_callstack(line, &launch->callstack, failed);
    if (kernel->cubin_path)
        add(line, "cubin_path", json_object_new_string(kernel->cubin_path), failed);
    add(line, "func_addr", new_hex("0x", kernel->address), failed);
    add(line, "grid", new_triple(launch->grid, failed), failed);
    add_categories(line, kernel->categories, failed);
    add(line, "instructions", new_instructions(kernel), failed);
    add(line, "instrument_modes", new_name_list(mode_names, kernel->modes, failed), failed);
    add(line, "kernel_checksum", new_hex("", kernel->checksum), failed);
    add(line, "mangled_name", json_object_new_string(kernel->mangled_name), failed);
    add(line, "nregs", json_object_new_int64(kernel->registers), failed);
    add(line, "shmem_dynamic", json_object_new_int64(launch->shared_dynamic), failed);
    add(line, "shmem_static", json_object_new_int64(kernel->shared_static), failed);
    add(line, "sm_family", json_object_new_int64(kernel->sm_family), failed);
    add(line, "type", json_object_new_string("kernel_metadata"), failed);
    add(line, "unmangled_name", json_object_new_string(kernel->unmangled_name), failed);
    return line;
}

void ndjson_append_metadata(const struct trace_launch *launch, struct buffer *out)
{
    json_object *line = new_metadata(launch, &out->failed);
    const char *text = serialize(line);
    out->failed |= !text;
    buffer_puts(out, text ? text : "");
    buffer_putc(out, '\n');
    json_object_put(line);
}
