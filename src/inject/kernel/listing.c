#include "inject/kernel/listing.h"

#include "base/workers.h"
#include "inject/kernel/cubin_dump.h"
#include "inject/launch/delays.h"
#include "inject/process/session.h"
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

/* nvdisasm takes as long to start as to list tens of thousands of instructions, so the kernels that
   are waiting share one run of it. */
enum {
    BATCH_KERNELS = 256,
    BATCH_INSTRUCTIONS = 16 << 10,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t batch_done = PTHREAD_COND_INITIALIZER;
static struct kernel *first_waiting; /* each is held */
static struct kernel *last_waiting;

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

static void describe_function(struct kernel_text *text, const struct cubin_function *function,
                              const struct sass_listing *listing)
{
    const struct config *config = session_config();
    const struct sass_arch *arch = sass_arch_find(text->facts.sm_family);
    struct trace_instruction *instructions = text->instructions + text->facts.instruction_count;
    for (size_t i = config->instr_begin; i < listing->count && i < config->instr_end; i++) {
        struct sass_word word;
        memcpy(&word, function->code + i * sizeof word, sizeof word);
        describe_instruction(arch, word, listing->lines[i], &instructions[i]);
    }
    text->facts.instruction_count += listing->count;
    warn_of_plain_text(listing);
}

static struct kernel_text *new_text(const struct kernel *kernel, struct buffer *requests)
{
    const struct twin_code *code = &kernel->twin->code;
    struct kernel_text *text =
        calloc(1, sizeof *text + code->function_count * sizeof *text->listings);
    if (!text)
        return NULL;
    text->facts = kernel->facts;
    text->facts.instructions = text->instructions =
        calloc(code->instruction_count, sizeof *text->instructions);
    text->listing_count = code->function_count;
    for (size_t i = 0; i < code->function_count; i++) {
        struct sass_listing_request request = {
            sass_arch_find(text->facts.sm_family), code->functions[i]->code,
            code->functions[i]->code_size / SASS_WORD_BYTES, &text->listings[i]};
        buffer_append(requests, &request, sizeof request);
    }
    return text;
}

static struct kernel_text *finish_text(const struct kernel *kernel, struct kernel_text *text)
{
    bool ok = text && text->instructions;
    for (size_t i = 0; ok && i < text->listing_count; i++) {
        ok = text->listings[i].lines != NULL;
        if (ok)
            describe_function(text, kernel->twin->code.functions[i], &text->listings[i]);
    }
    if (!ok) {
        kernel_text_free(text);
        return NULL;
    }
    if (session_config()->dump_cubin && cubin_dump(kernel, &text->cubin_path))
        text->facts.cubin_path = text->cubin_path.shown;
    delays_log(kernel, &text->facts);
    return text;
}

/* Takes the oldest kernels that are waiting. With the lock held. */
static size_t take_batch(struct kernel *batch[BATCH_KERNELS])
{
    size_t count = 0;
    size_t instructions = 0;
    for (; first_waiting && count < BATCH_KERNELS && instructions < BATCH_INSTRUCTIONS; count++) {
        batch[count] = first_waiting;
        instructions += first_waiting->twin->code.instruction_count;
        first_waiting = first_waiting->next_without_text;
    }
    return count;
}

/* With the lock held, which it lets go of meanwhile. */
static void make_batch(void)
{
    struct kernel *batch[BATCH_KERNELS];
    struct kernel_text *texts[BATCH_KERNELS];
    struct buffer requests = {0};
    size_t count = take_batch(batch);
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < count; i++)
        texts[i] = new_text(batch[i], &requests);
    sass_listings_create((const struct sass_listing_request *)requests.data,
                         requests.size / sizeof(struct sass_listing_request));
    buffer_free(&requests);
    for (size_t i = 0; i < count; i++) {
        batch[i]->text = finish_text(batch[i], texts[i]);
        batch[i]->is_text_done = true;
        kernel_release(batch[i]);
    }
    pthread_mutex_lock(&lock);
    pthread_cond_broadcast(&batch_done);
}

/* Returns whether the kernel is new to the queue. */
static bool enqueue(struct kernel *kernel)
{
    if (kernel->text_requested)
        return false;
    pthread_mutex_lock(&lock);
    bool is_new = !atomic_exchange(&kernel->text_requested, true);
    if (is_new) {
        *(first_waiting ? &last_waiting->next_without_text : &first_waiting) = kernel;
        last_waiting = kernel_hold(kernel);
    }
    pthread_mutex_unlock(&lock);
    return is_new;
}

const struct trace_kernel *kernel_text_get(struct kernel *kernel)
{
    if (!kernel->is_text_done) {
        enqueue(kernel);
        pthread_mutex_lock(&lock);
        while (!kernel->is_text_done) {
            if (first_waiting)
                make_batch();
            else
                pthread_cond_wait(&batch_done, &lock);
        }
        pthread_mutex_unlock(&lock);
    }
    return kernel->text ? &kernel->text->facts : NULL;
}

static void run_prefetch(struct job *job)
{
    free(job);
    pthread_mutex_lock(&lock);
    if (first_waiting)
        make_batch();
    pthread_mutex_unlock(&lock);
}

void kernel_text_prefetch(struct kernel *kernel)
{
    struct job *job = enqueue(kernel) ? malloc(sizeof *job) : NULL;
    if (!job)
        return;
    *job = (struct job){.run = run_prefetch};
    workers_submit(&listers, job);
}
