#include "inject/finisher/backlog.h"

#include "inject/process/session.h"

#include <stdlib.h>

/* Few cubins are ever needed, and a job's cubins can add up to gigabytes. */
struct known_image {
    struct buffer packed;
    size_t size;
    struct image *image; /* made when it is first needed */
};

static bool keep(struct buffer *to, const char *content, size_t size)
{
    to->size = 0;
    buffer_append(to, content, size);
    return !to->failed;
}

static bool add_image(struct known_image *image, const char *cubin, size_t size)
{
    image->size = size;
    return image_pack(cubin, size, &image->packed);
}

static bool add_to_kernel(struct known_kernel *kernel, struct message_header header,
                          const char *content)
{
    if (header.kind != MESSAGE_PROFILED)
        return keep(header.kind == MESSAGE_KERNEL ? &kernel->message : &kernel->counts, content,
                    header.size);
    int64_t change;
    memcpy(&change, content, sizeof change);
    kernel->profiled_launches += change;
    return true;
}

static bool add_to_launch(struct open_launch *launch, struct message_header header,
                          const char *content)
{
    struct extent_message extent;
    switch (header.kind) {
    case MESSAGE_LAUNCH:
        return keep(&launch->begin, content, header.size);
    case MESSAGE_BATCH:
        buffer_append(&launch->batches, &header.size, sizeof header.size);
        buffer_append(&launch->batches, content, header.size);
        return true;
    case MESSAGE_END:
        memcpy(&launch->end, content, sizeof launch->end);
        launch->has_ended = !launch->batches.failed;
        return true;
    case MESSAGE_EXTENT:
        memcpy(&extent, content, sizeof extent);
        launch->extents[extent.role] = extent;
        return true;
    default:
        buffer_free(&launch->batches);
        return true;
    }
}

void backlog_remove_launch(struct backlog *backlog, uint64_t launch_id)
{
    struct open_launch *launch = id_map_remove(&backlog->launches, launch_id);
    if (!launch)
        return;
    buffer_free(&launch->begin);
    buffer_free(&launch->batches);
    free(launch);
}

static bool add(struct backlog *backlog, struct message_header header, const char *content)
{
    void *item;
    switch (header.kind) {
    case MESSAGE_SESSION:
        return keep(&backlog->session, content, header.size);
    case MESSAGE_NAME:
        if (header.size == 0)
            backlog->names.size = 0;
        buffer_append(&backlog->names, content, header.size);
        return !backlog->names.failed;
    case MESSAGE_IMAGE:
        item = id_map_obtain(&backlog->images, header.key, sizeof(struct known_image));
        return item && add_image(item, content, header.size);
    case MESSAGE_KERNEL:
    case MESSAGE_PROFILED:
    case MESSAGE_COUNTS:
        item = id_map_obtain(&backlog->kernels, header.key, sizeof(struct known_kernel));
        return item && add_to_kernel(item, header, content);
    case MESSAGE_DONE:
        backlog_remove_launch(backlog, header.key);
        return true;
    default:
        item = id_map_obtain(&backlog->launches, header.key, sizeof(struct open_launch));
        return item && add_to_launch(item, header, content);
    }
}

void backlog_add(struct backlog *backlog, struct message_header header, const char *content)
{
    backlog->failed = backlog->failed || !add(backlog, header, content);
}

static const void *take_bytes(const char **at, size_t size)
{
    *at += size;
    return *at - size;
}

static const char *take_string(const char **at)
{
    return take_bytes(at, strlen(*at) + 1);
}

static struct image *image_of(struct backlog *backlog, uint64_t id)
{
    struct known_image *known = id_map_get(&backlog->images, id);
    if (!known->image && (known->image = image_unpack(&known->packed, known->size))) {
        struct image *image = known->image;
        struct error ignored;
        image->cubin = cubin_parse(image->bytes, image->size, &ignored);
    }
    return known->image && known->image->cubin ? known->image : NULL;
}

/* Its arrays and names stay in the message. */
static struct kernel *make_kernel(struct backlog *backlog, const char *at)
{
    const struct kernel_message *message = take_bytes(&at, sizeof *message);
    struct kernel *kernel = malloc(sizeof *kernel);
    struct twin *twin = calloc(1, sizeof *twin);
    struct kernel_counts *counts =
        id_map_obtain(&backlog->counts, message->info.checksum, sizeof *counts);
    if (!kernel || !twin || !counts) {
        free(kernel);
        free(twin);
        return NULL;
    }

    struct twin_code *code = &twin->code;
    struct wire_plan *plan = &code->plan;
    *code = (struct twin_code){
        .plan = message->code.plan,
        .stretch_count = message->code.stretch_count,
        .counter_count = message->code.counter_count,
        .function_count = message->code.function_count,
        .instruction_count = message->code.instruction_count,
    };
    plan->sites = take_bytes(&at, plan->site_count * sizeof *plan->sites);
    plan->steps = take_bytes(&at, plan->step_count * sizeof *plan->steps);
    plan->values = take_bytes(&at, plan->value_count * sizeof *plan->values);
    code->stretches = (void *)take_bytes(&at, code->stretch_count * sizeof *code->stretches);

    *kernel = (struct kernel){
        .holders = 1,
        .device = message->device,
        .info = message->info,
        .counts = counts,
        .twin = twin,
    };
    kernel->info.mangled_name = take_string(&at);
    kernel->info.unmangled_name = take_string(&at);
    return kernel;
}

static bool add_code(struct kernel *kernel, struct image *image)
{
    struct twin *twin = kernel->twin;
    struct twin_code *code = &twin->code;
    struct error ignored;
    code->functions = calloc(code->function_count, sizeof(struct cubin_function *));
    if (!image || !code->functions ||
        !wire_plan_narrow(&code->plan, session_config()->compatible_modes, &twin->compatible_plan,
                          &ignored) ||
        !wire_meter_init(&twin->meter, &code->plan, &ignored) ||
        !wire_meter_init(&twin->compatible_meter, &twin->compatible_plan, &ignored))
        return false;

    const char *at = kernel->info.unmangled_name;
    take_string(&at);
    for (size_t i = 0; i < code->function_count; i++)
        code->functions[i] = cubin_find_function(image->cubin, take_string(&at));
    kernel->source = code->functions[0];
    kernel->image = image;
    return true;
}

struct kernel *backlog_kernel(struct backlog *backlog, uint64_t id, bool with_code)
{
    struct known_kernel *known = id_map_get(&backlog->kernels, id);
    const struct kernel_message *message = (const void *)known->message.data;
    if (!known->kernel)
        known->kernel = make_kernel(backlog, known->message.data);
    if (!known->kernel || !with_code || known->kernel->image)
        return known->kernel;
    return add_code(known->kernel, image_of(backlog, message->image_id)) ? known->kernel : NULL;
}

struct profile_counts *backlog_counts(struct backlog *backlog, uint64_t kernel_id)
{
    const struct known_kernel *known = id_map_get(&backlog->kernels, kernel_id);
    struct kernel *kernel =
        known->profiled_launches > 0 ? backlog_kernel(backlog, kernel_id, false) : NULL;
    struct profile_counts *counts = kernel ? profile_counts_new(kernel) : NULL;
    if (!counts)
        return NULL;

    const char *at = known->counts.data;
    if (at) {
        const struct counts_message *message = take_bytes(&at, sizeof *message);
        size_t size = kernel->twin->code.counter_count * sizeof *counts->totals;
        counts->launches_counted = message->launches_counted;
        counts->launches_seen = message->launches_seen;
        counts->is_unwritten = message->is_unwritten;
        memcpy(counts->totals, take_bytes(&at, size), size);
        counts->incomplete = *at ? at : NULL;
    }
    if (counts->launches_seen < known->profiled_launches) {
        counts->launches_seen = known->profiled_launches;
        counts->incomplete = "the process ended before it had waited for its last launches";
        counts->is_unwritten = true;
    }
    return counts;
}

struct launch_message backlog_launch(const struct open_launch *launch)
{
    const char *at = launch->begin.data;
    struct launch_message message = *(const struct launch_message *)take_bytes(&at, sizeof message);
    size_t count = message.launch.callstack.count;
    const char **frames = count > 0 ? calloc(count, sizeof *frames) : NULL;
    message.launch.callstack = (struct trace_callstack){0};
    if (frames)
        message.launch.callstack = (struct trace_callstack){frames, count, take_string(&at)};
    for (size_t i = 0; frames && i < count; i++)
        frames[i] = take_string(&at);
    return message;
}
