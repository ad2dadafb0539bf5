#include "trace/native_codec.h"

#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_BLOCK_THREADS = 1 << 16,
    DELTA_STRIDE = 8, /* a fixed count that compilers turn into vector instructions */
};

uint64_t native_file_checksum(const struct native_file_header *header)
{
    return fnv1a(FNV_BASIS, header, offsetof(struct native_file_header, checksum));
}

uint64_t native_chunk_checksum(const struct native_chunk_header *header)
{
    return fnv1a(FNV_BASIS, header, offsetof(struct native_chunk_header, checksum));
}

static void subtract_neighbours(uint32_t *restrict deltas, const uint32_t *restrict words,
                                size_t count)
{
    deltas[0] = words[0];
    size_t done = 1;
    for (; done + DELTA_STRIDE <= count; done += DELTA_STRIDE) {
        for (size_t i = 0; i < DELTA_STRIDE; i++)
            deltas[done + i] = words[done + i] - words[done + i - 1];
    }
    for (; done < count; done++)
        deltas[done] = words[done] - words[done - 1];
}

void native_append_deltas(const uint32_t *words, size_t count, struct buffer *out)
{
    void *deltas = buffer_reserve(out, count * sizeof *words);
    if (!deltas || count == 0)
        return;
    subtract_neighbours(deltas, words, count);
    out->size += count * sizeof *words;
}

void native_undo_deltas(uint32_t *words, size_t count)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < count; i++)
        words[i] = sum += words[i];
}

static void append_string(struct buffer *out, const char *text)
{
    buffer_puts(out, text ? text : "");
    buffer_putc(out, '\0');
}

static void append_instruction(const struct trace_instruction *from, struct buffer *out)
{
    struct native_instruction stored = {
        .register_count = from->register_count,
        .uniform_count = from->uniform_count,
        .has_sass = from->sass != NULL,
    };
    memcpy(stored.binary, from->binary, sizeof stored.binary);
    memcpy(stored.registers, from->registers, from->register_count);
    memcpy(stored.uniforms, from->uniforms, from->uniform_count);
    buffer_append(out, &stored, sizeof stored);
}

void native_append_launch(const struct trace_launch *launch, struct buffer *out)
{
    const struct trace_kernel *kernel = launch->kernel;
    struct native_launch fixed = {
        .context = launch->context,
        .launch_id = launch->launch_id,
        .checksum = kernel->checksum,
        .address = kernel->address,
        .cluster_source = launch->cluster_source,
        .shared_dynamic = launch->shared_dynamic,
        .shared_static = kernel->shared_static,
        .registers = kernel->registers,
        .sm_family = kernel->sm_family,
        .modes = kernel->modes,
        .categories = kernel->categories,
        .instruction_count = (uint32_t)kernel->instruction_count,
        .frame_count = (uint32_t)launch->callstack.count,
    };
    memcpy(fixed.grid, launch->grid, sizeof fixed.grid);
    memcpy(fixed.block, launch->block, sizeof fixed.block);
    memcpy(fixed.cluster, launch->cluster, sizeof fixed.cluster);
    buffer_append(out, &fixed, sizeof fixed);
    for (size_t i = 0; i < kernel->instruction_count; i++)
        append_instruction(&kernel->instructions[i], out);

    append_string(out, kernel->mangled_name);
    append_string(out, kernel->unmangled_name);
    append_string(out, kernel->cubin_path);
    append_string(out, launch->callstack.source);
    for (size_t i = 0; i < launch->callstack.count; i++)
        append_string(out, launch->callstack.frames[i]);
    for (size_t i = 0; i < kernel->instruction_count; i++) {
        if (kernel->instructions[i].sass)
            append_string(out, kernel->instructions[i].sass);
    }
}

void native_append_plan(const struct wire_plan *plan, struct buffer *out)
{
    struct native_plan counts = {
        .site_count = plan->site_count,
        .step_count = plan->step_count,
        .value_count = plan->value_count,
    };
    buffer_append(out, &counts, sizeof counts);
    buffer_append(out, plan->sites, plan->site_count * sizeof *plan->sites);
    buffer_append(out, plan->steps, plan->step_count * sizeof *plan->steps);
    buffer_append(out, plan->values, plan->value_count * sizeof *plan->values);
}

/* Content not yet parsed. Running out sticks, so that it is checked once. */
struct remainder {
    const char *at;
    size_t size;
    bool ran_out;
};

static const void *take(struct remainder *rest, size_t size)
{
    rest->ran_out |= size > rest->size;
    if (rest->ran_out)
        return NULL;
    rest->at += size;
    rest->size -= size;
    return rest->at - size;
}

static const char *take_string(struct remainder *rest)
{
    return take(rest, strnlen(rest->at, rest->size) + 1);
}

static bool check_launch(const struct native_launch *fixed, struct error *err)
{
    uint64_t threads = 1;
    for (size_t axis = 0; axis < 3; axis++) {
        threads *= fixed->block[axis];
        if (fixed->grid[axis] == 0 || threads == 0 || threads > MAX_BLOCK_THREADS)
            return fail(err, "the launch has an impossible grid or block");
    }
    if (fixed->cluster_source > CLUSTER_SOURCE_FUNCTION)
        return fail(err, "unknown cluster source %u", fixed->cluster_source);
    return true;
}

static void copy_fixed_fields(const struct native_launch *fixed, struct stored_launch *stored)
{
    stored->kernel = (struct trace_kernel){
        .checksum = fixed->checksum,
        .address = fixed->address,
        .registers = fixed->registers,
        .shared_static = fixed->shared_static,
        .sm_family = fixed->sm_family,
        .modes = fixed->modes,
        .categories = fixed->categories,
        .instructions = stored->instructions,
        .instruction_count = fixed->instruction_count,
    };
    stored->launch = (struct trace_launch){
        .kernel = &stored->kernel,
        .context = fixed->context,
        .launch_id = fixed->launch_id,
        .cluster_source = fixed->cluster_source,
        .shared_dynamic = fixed->shared_dynamic,
        .callstack = {.frames = stored->frames, .count = fixed->frame_count},
    };
    memcpy(stored->launch.grid, fixed->grid, sizeof fixed->grid);
    memcpy(stored->launch.block, fixed->block, sizeof fixed->block);
    memcpy(stored->launch.cluster, fixed->cluster, sizeof fixed->cluster);
}

static void take_names(struct remainder *rest, struct stored_launch *stored)
{
    stored->kernel.mangled_name = take_string(rest);
    stored->kernel.unmangled_name = take_string(rest);
    const char *cubin_path = take_string(rest);
    stored->kernel.cubin_path = cubin_path && *cubin_path ? cubin_path : NULL;
    stored->launch.callstack.source = take_string(rest);
    for (size_t i = 0; i < stored->launch.callstack.count && !rest->ran_out; i++)
        stored->frames[i] = take_string(rest);
}

static bool take_instructions(struct remainder *rest, const struct native_instruction *from,
                              struct stored_launch *stored, struct error *err)
{
    for (size_t i = 0; i < stored->kernel.instruction_count && !rest->ran_out; i++, from++) {
        struct trace_instruction *to = &stored->instructions[i];
        if (from->register_count > sizeof to->registers ||
            from->uniform_count > sizeof to->uniforms)
            return fail(err, "instruction %zu lists too many registers", i);
        to->sass = from->has_sass ? take_string(rest) : NULL;
        to->register_count = from->register_count;
        to->uniform_count = from->uniform_count;
        memcpy(to->binary, from->binary, sizeof to->binary);
        memcpy(to->registers, from->registers, sizeof to->registers);
        memcpy(to->uniforms, from->uniforms, sizeof to->uniforms);
    }
    return !rest->ran_out || fail(err, "the launch's strings end early");
}

bool native_parse_launch(const struct buffer *content, struct stored_launch *stored,
                         struct error *err)
{
    struct remainder rest = {.at = content->data, .size = content->size};
    const struct native_launch *fixed = take(&rest, sizeof *fixed);
    const struct native_instruction *instructions =
        fixed ? take(&rest, fixed->instruction_count * sizeof *instructions) : NULL;
    if (!instructions || fixed->frame_count > rest.size)
        return fail(err, "the launch ends early");
    if (!check_launch(fixed, err))
        return false;

    stored->instructions =
        calloc((size_t)fixed->instruction_count + 1, sizeof *stored->instructions);
    stored->frames = (const char **)calloc((size_t)fixed->frame_count + 1, sizeof *stored->frames);
    if (!stored->instructions || !stored->frames)
        return fail_memory(err);
    copy_fixed_fields(fixed, stored);
    take_names(&rest, stored);
    return take_instructions(&rest, instructions, stored, err);
}

void stored_launch_free(struct stored_launch *stored)
{
    free(stored->instructions);
    free((void *)stored->frames);
}

bool native_parse_plan(const struct buffer *content, size_t instruction_count,
                       struct wire_plan *plan, struct error *err)
{
    struct remainder rest = {.at = content->data, .size = content->size};
    const struct native_plan *counts = take(&rest, sizeof *counts);
    if (counts) {
        plan->site_count = counts->site_count;
        plan->step_count = counts->step_count;
        plan->value_count = counts->value_count;
        plan->sites = take(&rest, counts->site_count * sizeof *plan->sites);
        plan->steps = take(&rest, counts->step_count * sizeof *plan->steps);
        plan->values = take(&rest, counts->value_count * sizeof *plan->values);
    }
    if (rest.ran_out)
        return fail(err, "the plan ends early");
    return wire_plan_check(plan, instruction_count, err);
}
