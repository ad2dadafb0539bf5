#include "inject/finisher/backlog.h"

#include "base/file.h"
#include "inject/process/launch_log.h"
#include "inject/process/session.h"
#include "inject/process/startup.h"
#include "sass/decode.h"
#include "trace/native_codec.h"

#include <inttypes.h>
#include <stdio.h>

#define ENDS_EARLY "it ends early"

struct known_image {
    struct span bytes;
    struct image *image; /* made when it is first needed */
};

struct known_kernel {
    struct span description;
    struct kernel kernel; /* made when it is first needed, and then has its twin */
    struct twin twin;
    uint64_t profiled_launches;
    struct profile_counts *counts;
};

/* These two return NULL if `rest` is too short. */
static const void *take_bytes(struct span *rest, size_t size)
{
    if (size > rest->size)
        return NULL;
    *rest = (struct span){rest->text + size, rest->size - size};
    return rest->text - size;
}

static const char *take_string(struct span *rest)
{
    return take_bytes(rest, strnlen(rest->text, rest->size) + 1);
}

static struct image *open_image(struct backlog *backlog, uint64_t id, struct error *err)
{
    struct known_image *known = id_map_get(&backlog->images, id);
    error_set(err, known ? "out of memory" : "its cubin is missing");
    if (known && !known->image && (known->image = image_new(known->bytes.size))) {
        struct image *image = known->image;
        image->cubin =
            cubin_parse(memcpy(image->bytes, known->bytes.text, image->size), image->size, err);
    }
    return known && known->image && known->image->cubin ? known->image : NULL;
}

static bool find_functions(const struct cubin *cubin, struct span names, struct twin_code *code,
                           struct error *err)
{
    ARRAY(const struct cubin_function *) functions = {0};
    size_t code_bytes = 0;
    for (const char *name; (name = take_string(&names));) {
        const struct cubin_function *function = cubin_find_function(cubin, name);
        code_bytes += function ? function->code_size : 0;
        if (!function || functions.count == cubin_function_count(cubin) ||
            code_bytes > JOURNAL_MAX_BYTES || !array_push(&functions, function)) {
            array_free(&functions);
            return fail(err, "its functions are not those of its cubin");
        }
        code->instruction_count += (uint32_t)(function->code_size / SASS_WORD_BYTES);
    }
    code->functions = functions.items;
    code->function_count = functions.count;
    return code->instruction_count > 0 || fail(err, "it has no code");
}

static bool check_counters(const struct twin_code *code, struct error *err)
{
    bool ok = code->counter_count <= JOURNAL_MAX_COUNTERS;
    for (size_t i = 0; i < code->stretch_count; i++) {
        const struct stretch_counters *stretch = &code->stretches[i];
        ok &= stretch->warps < code->counter_count &&
              stretch->threads + UINT64_C(1) < code->counter_count &&
              stretch->block < code->instruction_count;
    }
    return ok || fail(err, "its counters are out of range");
}

/* Its arrays and names stay in the message. */
static bool make_kernel(struct backlog *backlog, struct known_kernel *known, struct error *err)
{
    struct span rest = known->description;
    const struct kernel_message *message = take_bytes(&rest, sizeof *message);
    if (!message || message->plan_bytes % sizeof(uint32_t) != 0)
        return fail(err, ENDS_EARLY);
    struct buffer plan = {.data = (char *)take_bytes(&rest, message->plan_bytes),
                          .size = message->plan_bytes};
    struct twin_code *code = &known->twin.code;
    code->counter_count = message->counter_count;
    code->stretch_count = message->stretch_count;
    code->stretches = (void *)take_bytes(&rest, code->stretch_count * sizeof *code->stretches);
    const char *uuid = take_string(&rest);
    const char *unmangled_name = take_string(&rest);
    if (!plan.data || !code->stretches || !unmangled_name)
        return fail(err, ENDS_EARLY);

    struct image *image = open_image(backlog, message->image_id, err);
    if (!image || !find_functions(image->cubin, rest, code, err) || !check_counters(code, err) ||
        !native_parse_plan(&plan, code->instruction_count, &code->plan, err) ||
        !twin_make_meters(&known->twin, err))
        return false;
    if (!sass_arch_find(cubin_sm(image->cubin)))
        return fail(err, "its code is for an unknown GPU");

    struct kernel *kernel = &known->kernel;
    *kernel = (struct kernel){
        .holders = 1,
        .device.ordinal = (int)message->device,
        .info.mangled_name = code->functions[0]->name,
        .info.unmangled_name = unmangled_name,
        .info.checksum = message->checksum,
        .info.address = message->address,
        .info.registers = message->registers,
        .info.shared_static = message->shared_static,
        .info.sm_family = cubin_sm(image->cubin),
        .info.modes = message->modes,
        .info.categories = message->categories,
        .counts = id_map_obtain(&backlog->counts, message->checksum, sizeof *kernel->counts),
        .image = image,
        .source = code->functions[0],
        .twin = &known->twin,
    };
    snprintf(kernel->device.uuid, sizeof kernel->device.uuid, "%s", uuid);
    return kernel->counts || fail_memory(err);
}

static struct known_kernel *open_kernel(struct backlog *backlog, uint64_t id, struct error *err)
{
    struct known_kernel *known = id_map_get(&backlog->kernels, id);
    if (known ? known->kernel.twin || make_kernel(backlog, known, err) : fail(err, "it is missing"))
        return known;
    error_prefix(err, "kernel %" PRIu64, id);
    return NULL;
}

static bool add_launch(struct backlog *backlog, uint64_t id, struct span rest, struct error *err)
{
    const struct launch_message *message = take_bytes(&rest, sizeof *message);
    struct known_kernel *known = message ? open_kernel(backlog, message->kernel_id, err) : NULL;
    if (!known)
        return message ? false : fail(err, ENDS_EARLY);
    struct open_launch *open = id_map_obtain(&backlog->launches, id, sizeof *open);
    if (!open)
        return fail_memory(err);

    struct stored_launch stored = {0};
    struct buffer content = {.data = (char *)rest.text, .size = rest.size};
    bool ok = native_parse_launch(&content, &stored, err);
    free(stored.instructions);
    open->launch = stored.launch; /* with its frames */
    open->launch.launch_id = id;
    open->launch.kernel = &known->kernel.info;
    open->launch.source =
        (struct launch_provenance){message->origin, message->stream, message->occurrence};
    open->kernel = &known->kernel;
    open->iteration = message->iteration;
    return ok;
}

/* The events in them are checked as those from a GPU are. */
static bool has_whole_runs(struct span rest)
{
    bool ok = take_bytes(&rest, sizeof(uint64_t));
    while (ok && rest.size > 0) {
        const struct wire_run *run = take_bytes(&rest, sizeof *run);
        ok = run && take_bytes(&rest, run->event_words * sizeof(uint32_t));
    }
    return ok;
}

static bool add_to_launch(struct open_launch *open, const struct message_header *message,
                          struct error *err)
{
    struct span rest = message_content(message);
    if (!open)
        return fail(err, "its launch is missing");
    if (message->kind == MESSAGE_BATCH)
        return (has_whole_runs(rest) || fail(err, ENDS_EARLY)) &&
               (array_push(&open->batches, rest) || fail_memory(err));
    if (message->kind == MESSAGE_END)
        return (open->end = take_bytes(&rest, sizeof *open->end)) || fail(err, ENDS_EARLY);

    const struct extent_message *extent = take_bytes(&rest, sizeof *extent);
    if (!extent || extent->role >= TRACE_ROLES)
        return fail(err, "it names no trace");
    open->extents[extent->role] = *extent;
    return true;
}

static bool read_counts(struct profile_counts *counts, struct span rest, struct error *err)
{
    size_t size = counts->kernel->twin->code.counter_count * sizeof *counts->totals;
    const struct counts_message *message = take_bytes(&rest, sizeof *message);
    const void *totals = take_bytes(&rest, size);
    const char *incomplete = take_string(&rest);
    if (!message || !totals || !incomplete)
        return fail(err, ENDS_EARLY);
    counts->launches_counted = message->launches_counted;
    counts->launches_seen = message->launches_seen;
    counts->is_unwritten = message->is_unwritten;
    counts->incomplete = *incomplete ? incomplete : NULL;
    memcpy(counts->totals, totals, size);
    return true;
}

static bool add_to_profile(struct backlog *backlog, const struct message_header *message,
                           struct error *err)
{
    struct span rest = message_content(message);
    struct known_kernel *known = open_kernel(backlog, message->key, err);
    if (!known)
        return false;
    if (!known->counts && !(known->counts = profile_counts_new(&known->kernel)))
        return fail_memory(err);
    if (message->kind == MESSAGE_COUNTS)
        return read_counts(known->counts, rest, err);
    const uint64_t *launches = take_bytes(&rest, sizeof *launches);
    known->profiled_launches = launches ? *launches : 0;
    return launches || fail(err, ENDS_EARLY);
}

/* For a struct whose first member is that span. */
static bool keep_for_later(struct id_map *map, size_t size, const struct message_header *message,
                           struct error *err)
{
    struct span *content = id_map_obtain(map, message->key, size);
    if (content)
        *content = message_content(message);
    return content || fail_memory(err);
}

static bool add_message(struct backlog *backlog, const struct message_header *message,
                        struct error *err)
{
    struct span rest = message_content(message);
    if (!backlog->shown_folder != (message->kind == MESSAGE_SESSION))
        return fail(err, "the settings must come first, and once");
    switch (message->kind) {
    case MESSAGE_SESSION:
        backlog->shown_folder = take_string(&rest);
        return backlog->shown_folder ? session_load_settings(rest, err) : fail(err, ENDS_EARLY);
    case MESSAGE_NAME:
        buffer_append(&backlog->names, rest.text, rest.size);
        return !backlog->names.failed || fail_memory(err);
    case MESSAGE_IMAGE:
        return keep_for_later(&backlog->images, sizeof(struct known_image), message, err);
    case MESSAGE_KERNEL:
        return keep_for_later(&backlog->kernels, sizeof(struct known_kernel), message, err);
    case MESSAGE_LAUNCH:
        return add_launch(backlog, message->key, rest, err);
    case MESSAGE_BATCH:
    case MESSAGE_END:
    case MESSAGE_EXTENT:
        return add_to_launch(id_map_get(&backlog->launches, message->key), message, err);
    case MESSAGE_PROFILED:
    case MESSAGE_COUNTS:
        return add_to_profile(backlog, message, err);
    default:
        return fail(err, "its kind is unknown");
    }
}

/* Only a profile that changed is written, but with the counts of all its kernel's copies. */
static void list_profiles(struct backlog *backlog)
{
    for (size_t i = 0; i < backlog->kernels.capacity; i++) {
        const struct known_kernel *known = backlog->kernels.slots[i].value;
        if (!known || known->profiled_launches == 0)
            continue;
        struct profile_counts *counts = known->counts;
        if (counts->launches_seen < known->profiled_launches) {
            counts->launches_seen = known->profiled_launches;
            counts->incomplete = "the process ended before it had waited for its last launches";
            counts->is_unwritten = true;
        }
        backlog->has_unwritten_profile |= counts->is_unwritten;
        counts->next = backlog->profiles;
        backlog->profiles = counts;
    }
}

/* The id of the journal's kernel that a line of the main log names, or 0. */
static uint64_t find_kernel(const struct backlog *backlog, const struct logged_line *line)
{
    for (size_t i = 0; i < backlog->kernels.capacity; i++) {
        const struct known_kernel *known = backlog->kernels.slots[i].value;
        struct span rest = known ? known->description : (struct span){0};
        const struct kernel_message *message = take_bytes(&rest, sizeof *message);
        if (message && message->checksum == line->checksum && message->address == line->address)
            return backlog->kernels.slots[i].key;
    }
    return 0;
}

static bool add_from_log(struct backlog *backlog, const struct logged_line *line, struct error *err)
{
    uint64_t id = find_kernel(backlog, line);
    struct known_kernel *known = id ? open_kernel(backlog, id, err) : NULL;
    if (!known)
        return id == 0;
    if (config_profiles(session_config())) {
        if (!known->counts && !(known->counts = profile_counts_new(&known->kernel)))
            return fail_memory(err);
        known->profiled_launches++;
    }
    if (!session_config()->modes || id_map_get(&backlog->launches, line->launch_id))
        return true;
    struct open_launch *open = id_map_obtain(&backlog->launches, line->launch_id, sizeof *open);
    if (open)
        *open = (struct open_launch){
            .launch = {.launch_id = line->launch_id, .kernel = &known->kernel.info},
            .kernel = &known->kernel,
            .is_from_log = true,
        };
    return open || fail_memory(err);
}

/* A launch costs no write to the journal, so those since its last frame are only in the log. */
static bool add_last_launches(struct backlog *backlog, const char *path,
                              const struct manifest *manifest, struct error *err)
{
    if (backlog->journal.next_launch == NO_LAUNCH)
        return true;
    FILE *log = file_is_regular(path) ? fopen(path, "re") : NULL;
    backlog->lacks_log = !log;
    if (!log)
        return true;
    struct id_map declined = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < manifest->launches.count; i++) {
        const struct logged_launch *launch = &manifest->launches.items[i];
        ok = !launch->declined || id_map_put(&declined, launch->id, launch->declined) ||
             fail_memory(err);
    }
    char *text = NULL;
    for (size_t capacity = 0; ok && getline(&text, &capacity, log) > 0;) {
        struct logged_line line;
        if (launch_log_parse(span_of(text), &line) &&
            line.launch_id >= backlog->journal.next_launch &&
            !id_map_get(&declined, line.launch_id))
            ok = add_from_log(backlog, &line, err);
    }
    backlog->lacks_log = ok && !feof(log);
    free(text);
    id_map_free(&declined);
    fclose(log);
    return ok;
}

bool backlog_load(struct backlog *backlog, const char *path, const char *log,
                  const struct manifest *manifest, struct error *err)
{
    if (!journal_read(path, &backlog->journal, err))
        return false;
    for (size_t i = 0; i < backlog->journal.messages.count; i++) {
        const struct message_header *message = backlog->journal.messages.items[i];
        if (!add_message(backlog, message, err))
            return fail_at(err, "it is damaged: message %" PRIu64, message->serial);
    }
    if (!add_last_launches(backlog, log, manifest, err))
        return fail_at(err, "it is damaged");
    for (size_t i = 0; i < manifest->launches.count; i++)
        id_map_remove(&backlog->launches, manifest->launches.items[i].id);
    list_profiles(backlog);
    return true;
}
