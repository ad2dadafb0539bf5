#include "inject/kernel/listing.h"

#include "inject/process/log.h"
#include "inject/process/session.h"
#include "sass/traced_registers.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

void kernel_listing_free(struct kernel_listing *listing)
{
    if (!listing)
        return;
    for (size_t i = 0; i < listing->part_count; i++)
        sass_listing_free(&listing->parts[i]);
    output_path_free(&listing->cubin_path);
    free(listing->instructions);
    free(listing);
}

static void describe_instruction(const struct sass_arch *arch, struct sass_word word,
                                 const char *sass, struct trace_instruction *instruction)
{
    struct sass_insn insn;
    struct sass_traced_registers traced;
    sass_decode(arch, word, &insn);
    sass_trace_registers(&insn, &traced);

    instruction->sass = sass;
    memcpy(instruction->binary, &word, sizeof word);
    instruction->register_count = traced.count;
    instruction->uniform_count = traced.uniform_count;
    for (unsigned i = 0; i < traced.count; i++)
        instruction->registers[i] = (uint8_t)traced.registers[i];
    memcpy(instruction->uniforms, traced.uniform_numbers, traced.uniform_count);
}

static void warn_of_plain_text(const struct sass_listing *part)
{
    static atomic_bool warned;
    if (part->plain_reason && !atomic_exchange(&warned, true))
        log_warning("instructions are shown without their modifiers: %s", part->plain_reason);
}

static void describe_function(struct kernel_listing *listing, const struct cubin_function *function,
                              const struct sass_listing *part)
{
    const struct config *config = session_config();
    const struct sass_arch *arch = sass_arch_find(listing->info.sm_family);
    struct trace_instruction *instructions =
        listing->instructions + listing->info.instruction_count;
    for (size_t i = config->instr_begin; i < part->count && i < config->instr_end; i++) {
        struct sass_word word;
        memcpy(&word, function->code + i * sizeof word, sizeof word);
        describe_instruction(arch, word, part->lines[i], &instructions[i]);
    }
    listing->info.instruction_count += part->count;
    warn_of_plain_text(part);
}

struct kernel_listing *kernel_listing_new(const struct trace_kernel *info,
                                          const struct twin_code *code,
                                          struct listing_requests *requests)
{
    struct kernel_listing *listing =
        calloc(1, sizeof *listing + code->function_count * sizeof *listing->parts);
    if (!listing)
        return NULL;
    listing->info = *info;
    listing->info.instructions = listing->instructions =
        calloc(code->instruction_count, sizeof *listing->instructions);
    listing->part_count = code->function_count;
    for (size_t i = 0; i < code->function_count; i++) {
        struct sass_listing_request request = {
            sass_arch_find(listing->info.sm_family), code->functions[i]->code,
            code->functions[i]->code_size / SASS_WORD_BYTES, &listing->parts[i]};
        array_push(requests, request);
    }
    return listing;
}

bool kernel_listing_fill(struct kernel_listing *listing, const struct twin_code *code)
{
    bool ok = listing && listing->instructions;
    for (size_t i = 0; ok && i < listing->part_count; i++) {
        ok = listing->parts[i].lines != NULL;
        if (ok)
            describe_function(listing, code->functions[i], &listing->parts[i]);
    }
    return ok;
}
