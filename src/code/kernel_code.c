#include "code/kernel_code.h"

#include "base/array.h"
#include "base/file.h"
#include "base/util.h"
#include "code/callees.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LONGEST_MMA_RUN = 1024, /* instructions */
};

struct kernel_code {
    struct buffer image; /* this and `own_cubin` only if it was read from a file */
    struct cubin *own_cubin;
    const struct cubin *cubin;
    struct cubin_lines *lines;
    ARRAY(const struct cubin_function *) functions; /* in the order of their opcode ids */
};

static bool index_kernel(struct kernel_code *code, const char *name, struct error *err)
{
    const struct cubin_function *kernel = cubin_find_function(code->cubin, name);
    if (!kernel)
        return fail(err, "it has no kernel %s", name);
    array_push(&code->functions, kernel);

    /* A kernel that we would decline can still have been traced by CUTracer; its own ids hold. */
    struct call_tree tree;
    struct error ignored;
    if (call_tree_decode(&tree, code->cubin, kernel, &ignored)) {
        for (size_t i = 1; i < tree.count; i++)
            array_push(&code->functions, tree.functions[i].source);
    }
    call_tree_free(&tree);
    if (code->functions.failed)
        return fail_memory(err);
    code->lines = cubin_lines_read(code->cubin, err);
    return code->lines != NULL;
}

static bool check_same_code(const struct kernel_code *code, const struct trace_kernel *kernel,
                            struct error *err)
{
    static const uint8_t not_recorded[INSTRUCTION_BYTES];
    for (uint32_t id = 0; id < kernel->instruction_count; id++) {
        const uint8_t *traced = kernel->instructions[id].binary;
        struct code_location location = kernel_code_locate(code, id);
        if (location.function && memcmp(traced, not_recorded, INSTRUCTION_BYTES) != 0 &&
            memcmp(traced, location.function->code + location.offset, INSTRUCTION_BYTES) != 0)
            return fail(err, "it differs from the traced code at 0x%x", location.offset);
    }
    return true;
}

static bool load(struct kernel_code *code, const struct trace_kernel *kernel, const char *path,
                 struct error *err)
{
    if (!file_read(path, CUBIN_SIZE_LIMIT, &code->image, err))
        return false;
    code->own_cubin = cubin_parse(code->image.data, code->image.size, err);
    code->cubin = code->own_cubin;
    return (code->cubin && index_kernel(code, kernel->mangled_name, err) &&
            check_same_code(code, kernel, err)) ||
           fail_at(err, "%s", path);
}

/* The copy beside the trace comes first: a folder that was moved keeps the two together. */
static bool find_and_load(struct kernel_code *code, const struct trace_kernel *kernel,
                          const char *trace_path, struct error *err)
{
    if (!kernel->cubin_path)
        return fail(err, "%s: its cubin was not saved; trace with CUTRACER_DUMP_CUBIN=1",
                    trace_path);
    struct buffer beside = {0};
    buffer_append(&beside, trace_path, (size_t)(basename(trace_path) - trace_path));
    buffer_puts(&beside, basename(kernel->cubin_path));
    const char *path = buffer_string(&beside);
    bool ok = load(code, kernel, access(path, F_OK) == 0 ? path : kernel->cubin_path, err);
    buffer_free(&beside);
    return ok;
}

struct kernel_code *kernel_code_open(const struct trace_kernel *kernel, const char *trace_path,
                                     struct error *err)
{
    struct kernel_code *code = calloc(1, sizeof *code);
    if (code ? find_and_load(code, kernel, trace_path, err) : fail_memory(err))
        return code;
    kernel_code_free(code);
    return NULL;
}

struct kernel_code *kernel_code_new(const struct cubin *cubin, const char *kernel_name,
                                    struct error *err)
{
    struct kernel_code *code = calloc(1, sizeof *code);
    if (code)
        code->cubin = cubin;
    if (code ? index_kernel(code, kernel_name, err) : fail_memory(err))
        return code;
    kernel_code_free(code);
    return NULL;
}

void kernel_code_free(struct kernel_code *code)
{
    if (!code)
        return;
    array_free(&code->functions);
    cubin_lines_free(code->lines);
    cubin_free(code->own_cubin);
    buffer_free(&code->image);
    free(code);
}

const struct cubin *kernel_code_cubin(const struct kernel_code *code)
{
    return code->cubin;
}

struct code_location kernel_code_locate(const struct kernel_code *code, uint32_t opcode_id)
{
    const struct cubin_function **functions = code->functions.items;
    uint64_t offset = (uint64_t)opcode_id * INSTRUCTION_BYTES;
    for (size_t i = 0; i < code->functions.count; i++) {
        if (offset + INSTRUCTION_BYTES <= functions[i]->code_size)
            return (struct code_location){functions[i], (uint32_t)offset};
        offset -= min_u64(offset, functions[i]->code_size);
    }
    return (struct code_location){0};
}

static struct sass_insn decode_at(const struct kernel_code *code, struct code_location location)
{
    const struct sass_arch *arch = sass_arch_find(cubin_sm(code->cubin));
    struct sass_insn insn;
    struct sass_word word;
    memcpy(&word, location.function->code + location.offset, sizeof word);
    return arch && sass_decode(arch, word, &insn) ? insn : (struct sass_insn){.op = OP_UNKNOWN};
}

/* ptxas gives a wgmma no row in the line table, so it seems to belong to whatever was scheduled
   ahead of it. The wgmma.fence that opens its run does have a row. */
static struct code_location opening_fence(const struct kernel_code *code, struct code_location mma)
{
    struct code_location at = mma;
    while (at.offset > 0 && mma.offset - at.offset < LONGEST_MMA_RUN * INSTRUCTION_BYTES) {
        at.offset -= INSTRUCTION_BYTES;
        struct sass_insn insn = decode_at(code, at);
        if (insn.op == OP_WARPGROUP && !(insn.flags & INSN_WGMMA_WAIT))
            return at;
    }
    return mma;
}

const struct source_place *kernel_code_place(const struct kernel_code *code, uint32_t opcode_id)
{
    struct code_location location =
        code ? kernel_code_locate(code, opcode_id) : (struct code_location){0};
    if (!location.function)
        return NULL;
    if (decode_at(code, location).flags & INSN_WGMMA)
        location = opening_fence(code, location);
    return cubin_lines_find(code->lines, location.function, location.offset);
}
