#include "inject/kernel/listing.h"

#include "base/workers.h"
#include "inject/kernel/cubin_dump.h"
#include "inject/launch/delays.h"
#include "inject/process/session.h"
#include "sass/listing.h"
#include "sass/traced_registers.h"

#include <stdlib.h>
#include <string.h>

struct kernel_listing {
    struct trace_kernel info;
    struct output_path cubin_path;
    struct trace_instruction *instructions;
    size_t part_count;
    struct sass_listing parts[]; /* one for each of the twin's functions */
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

static struct kernel_listing *new_listing(const struct kernel *kernel, struct buffer *requests)
{
    const struct twin_code *code = &kernel->twin->code;
    struct kernel_listing *listing =
        calloc(1, sizeof *listing + code->function_count * sizeof *listing->parts);
    if (!listing)
        return NULL;
    listing->info = kernel->info;
    listing->info.instructions = listing->instructions =
        calloc(code->instruction_count, sizeof *listing->instructions);
    listing->part_count = code->function_count;
    for (size_t i = 0; i < code->function_count; i++) {
        struct sass_listing_request request = {
            sass_arch_find(listing->info.sm_family), code->functions[i]->code,
            code->functions[i]->code_size / SASS_WORD_BYTES, &listing->parts[i]};
        buffer_append(requests, &request, sizeof request);
    }
    return listing;
}

static struct kernel_listing *finish_listing(const struct kernel *kernel,
                                             struct kernel_listing *listing)
{
    bool ok = listing && listing->instructions;
    for (size_t i = 0; ok && i < listing->part_count; i++) {
        ok = listing->parts[i].lines != NULL;
        if (ok)
            describe_function(listing, kernel->twin->code.functions[i], &listing->parts[i]);
    }
    if (!ok) {
        kernel_listing_free(listing);
        return NULL;
    }
    if (session_config()->dump_cubin && cubin_dump(kernel, &listing->cubin_path))
        listing->info.cubin_path = listing->cubin_path.shown;
    delays_log(kernel, &listing->info);
    return listing;
}

/* Takes the oldest kernels that are waiting. With the lock held. */
static size_t take_batch(struct kernel *batch[BATCH_KERNELS])
{
    size_t count = 0;
    size_t instructions = 0;
    for (; first_waiting && count < BATCH_KERNELS && instructions < BATCH_INSTRUCTIONS; count++) {
        batch[count] = first_waiting;
        instructions += first_waiting->twin->code.instruction_count;
        first_waiting = first_waiting->next_unlisted;
    }
    return count;
}

/* With the lock held, which it lets go of meanwhile. */
static void make_batch(void)
{
    struct kernel *batch[BATCH_KERNELS];
    struct kernel_listing *listings[BATCH_KERNELS];
    struct buffer requests = {0};
    size_t count = take_batch(batch);
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < count; i++)
        listings[i] = new_listing(batch[i], &requests);
    sass_listings_create((const struct sass_listing_request *)requests.data,
                         requests.size / sizeof(struct sass_listing_request));
    buffer_free(&requests);
    for (size_t i = 0; i < count; i++) {
        batch[i]->listing = finish_listing(batch[i], listings[i]);
        batch[i]->is_listed = true;
        kernel_release(batch[i]);
    }
    pthread_mutex_lock(&lock);
    pthread_cond_broadcast(&batch_done);
}

/* Returns whether the kernel is new to the queue. */
static bool enqueue(struct kernel *kernel)
{
    if (kernel->is_listing_requested)
        return false;
    pthread_mutex_lock(&lock);
    bool is_new = !atomic_exchange(&kernel->is_listing_requested, true);
    if (is_new) {
        *(first_waiting ? &last_waiting->next_unlisted : &first_waiting) = kernel;
        last_waiting = kernel_hold(kernel);
    }
    pthread_mutex_unlock(&lock);
    return is_new;
}

const struct trace_kernel *kernel_listing_get(struct kernel *kernel)
{
    if (!kernel->is_listed) {
        enqueue(kernel);
        pthread_mutex_lock(&lock);
        while (!kernel->is_listed) {
            if (first_waiting)
                make_batch();
            else
                pthread_cond_wait(&batch_done, &lock);
        }
        pthread_mutex_unlock(&lock);
    }
    return kernel->listing ? &kernel->listing->info : NULL;
}

static void run_prefetch(struct job *job)
{
    free(job);
    pthread_mutex_lock(&lock);
    if (first_waiting)
        make_batch();
    pthread_mutex_unlock(&lock);
}

void kernel_listing_prefetch(struct kernel *kernel)
{
    struct job *job = enqueue(kernel) ? malloc(sizeof *job) : NULL;
    if (!job)
        return;
    *job = (struct job){.run = run_prefetch};
    workers_submit(&listers, job);
}
