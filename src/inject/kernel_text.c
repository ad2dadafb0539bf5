#include "inject/kernel_text.h"

#include "base/file.h"
#include "inject/delays.h"
#include "inject/session.h"
#include "inject/workers.h"
#include "sass/listing.h"
#include "sass/traced_registers.h"

#include <stdlib.h>
#include <string.h>

struct kernel_text {
    struct trace_kernel facts;
    struct output_path cubin_path;
    struct trace_instruction *instructions;
    size_t listing_count;
    struct sass_listing listings[]; /* one for each of the twin's functions */
};

struct prefetch {
    struct job job;
    struct kernel *kernel;
};

/* Apart from the writers, which may all be waiting for one of these. */
static struct workers listers = WORKERS_INITIALIZER;

void kernel_text_free(struct kernel_text *text)
{
    if (!text)
        return;
    for (size_t i = 0; i < text->listing_count; i++)
        sass_listing_free(&text->listings[i]);
    output_path_free(&text->cubin_path);
    free(text->instructions);
    free(text);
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

static void warn_of_plain_text(const struct sass_listing *listing)
{
    static atomic_bool warned;
    if (listing->plain_reason && !atomic_exchange(&warned, true))
        log_warning("instructions are shown without their modifiers: %s", listing->plain_reason);
}

static bool describe_function(struct kernel_text *text, const struct cubin_function *function)
{
    const struct config *config = session_config();
    const struct sass_arch *arch = sass_arch_find(text->facts.sm_family);
    size_t count = function->code_size / SASS_WORD_BYTES;
    struct sass_listing *listing = &text->listings[text->listing_count++];
    struct sass_word *code = malloc(function->code_size);
    struct error err;
    bool ok = code && sass_listing_create(arch, memcpy(code, function->code, function->code_size),
                                          count, listing, &err);

    struct trace_instruction *instructions = text->instructions + text->facts.instruction_count;
    for (size_t i = config->instr_begin; ok && i < count && i < config->instr_end; i++)
        describe_instruction(arch, code[i], listing->lines[i], &instructions[i]);
    text->facts.instruction_count += count;
    warn_of_plain_text(listing);
    free(code);
    return ok;
}

static void dump_cubin(const struct kernel *kernel, struct kernel_text *text)
{
    char name[NAME_MAX + 1];
    struct error err;
    kernel_file_name(kernel, "", ".cubin", name);
    if (session_path(name, &text->cubin_path, &err) &&
        (atomic_exchange(&kernel->counts->cubin_dumped, true) ||
         file_replace(text->cubin_path.open, kernel->image->bytes, kernel->image->size, &err)))
        text->facts.cubin_path = text->cubin_path.shown;
    else
        log_warning("the cubin was not dumped: %s", err.message);
}

static struct kernel_text *make_text(const struct kernel *kernel)
{
    const struct twin_code *code = &kernel->twin->code;
    struct kernel_text *text =
        calloc(1, sizeof *text + code->function_count * sizeof *text->listings);
    if (!text)
        return NULL;
    text->facts = kernel->facts;
    text->facts.instructions = text->instructions =
        calloc(code->instruction_count, sizeof *text->instructions);

    if (session_config()->dump_cubin)
        dump_cubin(kernel, text);
    bool ok = text->instructions != NULL;
    for (size_t i = 0; ok && i < code->function_count; i++)
        ok = describe_function(text, code->functions[i]);
    if (!ok) {
        kernel_text_free(text);
        return NULL;
    }
    delays_log(kernel, &text->facts);
    return text;
}

const struct trace_kernel *kernel_text_get(struct kernel *kernel)
{
    pthread_mutex_lock(&kernel->text_lock);
    if (!kernel->text)
        kernel->text = make_text(kernel);
    const struct trace_kernel *facts = kernel->text ? &kernel->text->facts : NULL;
    pthread_mutex_unlock(&kernel->text_lock);
    return facts;
}

static void run_prefetch(struct job *job)
{
    struct prefetch *prefetch = (struct prefetch *)job;
    kernel_text_get(prefetch->kernel);
    kernel_release(prefetch->kernel);
    free(prefetch);
}

void kernel_text_prefetch(struct kernel *kernel)
{
    if (atomic_exchange(&kernel->text_requested, true))
        return;
    struct prefetch *prefetch = malloc(sizeof *prefetch);
    if (!prefetch)
        return;
    *prefetch = (struct prefetch){{.run = run_prefetch}, kernel_hold(kernel)};
    workers_submit(&listers, &prefetch->job);
}
