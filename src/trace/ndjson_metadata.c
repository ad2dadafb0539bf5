/* The `kernel_metadata` line. Keys are in byte order. */
#include "trace/ndjson_encoder.h"

#include "base/digits.h"
#include "base/json/writer.h"
#include "trace/names.h"

#include <inttypes.h>

enum {
    USUAL_INSTRUCTION = 128,
    LONGEST_INSTRUCTION = 512, /* less its SASS */
};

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

/* Every launch writes thousands of these, so they are spelled by hand. */
static void append_instruction(size_t id, const struct trace_instruction *from, bool is_first,
                               struct buffer *out)
{
    char *at = buffer_reserve(out, LONGEST_INSTRUCTION);
    if (!at)
        return;
    at = put_u64(put_text(at, is_first ? "\"" : ",\""), id);
    at = put_text(put_binary(put_text(at, "\":{\"binary\":\""), from->binary), "\"");
    at = put_register_list(at, ",\"regs\":", from->registers, from->register_count);
    out->size = (size_t)(at - out->data);

    json_put_string(out, "sass", from->sass);
    at = buffer_reserve(out, LONGEST_INSTRUCTION);
    if (!at)
        return;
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

static void put_instructions(struct buffer *out, const struct trace_kernel *kernel)
{
    buffer_reserve(out, kernel->instruction_count * USUAL_INSTRUCTION);
    json_open_object(out, "instructions");
    size_t start = out->size;
    size_t id = 0;
    for (size_t done = 0; done < kernel->instruction_count; done++) {
        if (kernel->instructions[id].sass)
            append_instruction(id, &kernel->instructions[id], out->size == start, out);
        id = next_in_byte_order(id, kernel->instruction_count);
    }
    json_close_object(out);
}

static void put_names(struct buffer *out, const char *key, const char *const *names,
                      uint32_t members)
{
    json_open_array(out, key);
    for (size_t i = 0; names[i]; i++) {
        if (members & BIT(i))
            json_put_string(out, NULL, names[i]);
    }
    json_close_array(out);
}

void ndjson_append_metadata(const struct trace_launch *launch, struct buffer *out)
{
    const struct trace_kernel *kernel = launch->kernel;
    const struct trace_callstack *stack = &launch->callstack;
    const uint32_t *cluster = launch->cluster;
    json_open_object(out, NULL);
    json_put_u32s(out, "block", launch->block, 3);
    json_put_u32s(out, "cluster_dim", cluster, 3);
    json_put_string(out, "cluster_dim_source", cluster_source_names[launch->cluster_source]);
    json_put_unsigned(out, "cluster_size", (uint64_t)cluster[0] * cluster[1] * cluster[2]);
    if (stack->count > 0) {
        json_put_strings(out, "cpu_callstack", stack->frames, stack->count);
        json_put_string(out, "cpu_callstack_source", stack->source);
    }
    if (kernel->cubin_path)
        json_put_string(out, "cubin_path", kernel->cubin_path);
    json_put_format(out, "func_addr", "0x%" PRIx64, kernel->address);
    json_put_u32s(out, "grid", launch->grid, 3);
    if (kernel->categories)
        put_names(out, "instr_categories", category_names, kernel->categories);
    else
        json_put_null(out, "instr_categories");
    put_instructions(out, kernel);
    put_names(out, "instrument_modes", mode_names, kernel->modes);
    json_put_format(out, "kernel_checksum", "%" PRIx64, kernel->checksum);
    json_put_string(out, "mangled_name", kernel->mangled_name);
    json_put_unsigned(out, "nregs", kernel->registers);
    json_put_unsigned(out, "shmem_dynamic", launch->shared_dynamic);
    json_put_unsigned(out, "shmem_static", kernel->shared_static);
    json_put_unsigned(out, "sm_family", kernel->sm_family);
    json_put_string(out, "type", "kernel_metadata");
    json_put_string(out, "unmangled_name", kernel->unmangled_name);
    json_close_line(out);
}
