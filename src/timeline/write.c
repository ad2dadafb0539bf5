/* Gives the slices their names and arguments, and their tracks. */
#include "timeline/model.h"

#include "base/demangle.h"
#include "trace/mnemonic.h"
#include "viewer/chrome.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_ARGUMENTS = 8,
    MAX_CALLERS = 32,
    /* Perfetto wants thread numbers to be unique, and none to equal its process's. */
    FIRST_THREAD = 1000,
};

static const struct {
    const char *name;
    const char *category;
} activities[ACTIVITY_COUNT] = {
    [ACTIVITY_NONE] = {"", "instruction"},
    [ACTIVITY_BARRIER] = {"barrier", "wait"},
    [ACTIVITY_CLUSTER_BARRIER] = {"cluster barrier", "wait"},
    [ACTIVITY_MBARRIER] = {"mbarrier wait", "wait"},
    [ACTIVITY_MMA_WAIT] = {"MMA wait", "wait"},
    [ACTIVITY_COPY_WAIT] = {"copy wait", "wait"},
    [ACTIVITY_GRID_WAIT] = {"grid dependency wait", "wait"},
    [ACTIVITY_FENCE] = {"fence", "wait"},
    [ACTIVITY_SLEEP] = {"sleep", "wait"},
    [ACTIVITY_TMA] = {"TMA issue", "tma"},
    [ACTIVITY_MMA] = {"MMA issue", "mma"},
    [ACTIVITY_CLOCK] = {"", "instruction"},
};

struct writer {
    const struct warp_timeline *timeline;
    struct chrome_trace *out;
    struct dictionary named_processes;
    const struct warp_path *path;
    struct chrome_track track; /* the warp's own; those of its registers follow */
    uint32_t named_registers;

    struct buffer name;
    struct buffer texts[MAX_ARGUMENTS];
    struct chrome_argument arguments[MAX_ARGUMENTS];
    size_t argument_count;
};

static struct buffer *emptied(struct buffer *text)
{
    text->size = 0;
    return text;
}

/* Returns the buffer for its text. */
static struct buffer *add_argument(struct writer *writer, const char *name)
{
    writer->arguments[writer->argument_count].name = name;
    return emptied(&writer->texts[writer->argument_count++]);
}

static const char *sass_of(const struct warp_timeline *timeline, uint32_t opcode_id)
{
    const char *sass = kernel_sass(timeline->launch->kernel, opcode_id);
    return sass ? sass : "?";
}

static void describe_inlining(struct buffer *text, const struct source_place *place)
{
    for (unsigned i = 0; place->inlined_at && i < MAX_CALLERS; i++, place = place->inlined_at) {
        char *function = demangle(place->function);
        buffer_printf(text, "%s%s%sat %s:%" PRIu32, i > 0 ? "; " : "", function ? function : "",
                      function && *function ? " " : "", place->inlined_at->file,
                      place->inlined_at->line);
        free(function);
    }
}

static void add_source(struct writer *writer, const struct source_place *place)
{
    if (!place)
        return;
    buffer_printf(add_argument(writer, "source"), "%s:%" PRIu32, place->file, place->line);
    if (place->inlined_at)
        describe_inlining(add_argument(writer, "inlined"), place);
}

static void add_instruction(struct writer *writer, const struct point *point)
{
    buffer_puts(add_argument(writer, "sass"), sass_of(writer->timeline, point->opcode_id));
    buffer_printf(add_argument(writer, "pc"), "0x%" PRIx32, point->pc);
    add_source(writer, kernel_code_place(writer->timeline->code, point->opcode_id));
}

/* The branch back has the line of the `for` or `while`. */
static void describe_loop(struct writer *writer, const struct slice *slice)
{
    const struct code_map *map = &writer->timeline->map;
    const struct loop *loop = code_map_loop(map, code_map_at(map, slice->point->opcode_id).loop);
    const struct source_place *place = kernel_code_place(writer->timeline->code, loop->latch);
    if (place)
        buffer_printf(&writer->name, "loop at %s:%" PRIu32, basename(place->file), place->line);
    else
        buffer_printf(&writer->name, "loop at 0x%" PRIx32, slice->point->pc);
    buffer_printf(add_argument(writer, "iterations"), "%" PRIu64, slice->number);
    buffer_printf(add_argument(writer, "pc"), "0x%" PRIx32, slice->point->pc);
    add_source(writer, place);
}

/* Fills in the name and most arguments, and returns the category. */
static const char *describe(struct writer *writer, const struct slice *slice)
{
    const struct warp_timeline *timeline = writer->timeline;
    struct buffer *name = emptied(&writer->name);
    switch (slice->kind) {
    case SLICE_KERNEL:
        buffer_puts(name, timeline->launch->kernel->unmangled_name);
        return "kernel";
    case SLICE_LOOP:
        describe_loop(writer, slice);
        return "loop";
    case SLICE_ITERATION:
        buffer_printf(name, "iteration %" PRIu64, slice->number);
        return "iteration";
    case SLICE_REGION:
        buffer_printf(name, "region %" PRIu64, slice->number);
        add_instruction(writer, slice->point);
        return "region";
    case SLICE_ACTIVITY:
        buffer_printf(name, "%s%s", activities[slice->activity].name,
                      slice->is_unfinished ? " (unfinished)" : "");
        add_instruction(writer, slice->point);
        return activities[slice->activity].category;
    case SLICE_INSTRUCTION:
        buffer_printf(name, "%.*s",
                      SPAN_ARGS(mnemonic_in(span_of(sass_of(timeline, slice->point->opcode_id)))));
        add_instruction(writer, slice->point);
        return activities[slice->activity].category;
    case SLICE_TRACER:
        buffer_puts(name, "tracer");
        return "tracer";
    default:
        buffer_puts(name, timeline->value_texts.data + slice->change->text);
        return "value";
    }
}

static void append_cta(struct buffer *text, const struct warp_path *path)
{
    buffer_printf(text, "CTA %" PRIu32 ",%" PRIu32 ",%" PRIu32, path->cta[0], path->cta[1],
                  path->cta[2]);
}

static void name_process(struct writer *writer)
{
    struct buffer *name = emptied(&writer->name);
    if (writer->timeline->has_clocks) {
        buffer_printf(name, "SM %" PRIu64, writer->track.process);
    } else {
        append_cta(name, writer->path);
        buffer_puts(name, " (instruction order, not time)");
    }
    chrome_name_process(writer->out, writer->track.process, buffer_string(name));
}

static struct buffer *warp_name(struct writer *writer)
{
    struct buffer *name = emptied(&writer->name);
    append_cta(name, writer->path);
    buffer_printf(name, " warp %" PRIu32, writer->path->warp % writer->timeline->warps_per_cta);
    return name;
}

static void start_warp(struct writer *writer, const struct warp_path *path)
{
    const struct warp_timeline *timeline = writer->timeline;
    writer->track.process =
        timeline->has_clocks ? path->points.items[0].time.sm : path->warp / timeline->warps_per_cta;
    writer->track.thread += writer->path ? 1 + timeline->options.register_count : 0;
    writer->path = path;
    writer->named_registers = 0;

    bool *is_named = dictionary_add(&writer->named_processes, KEY_OF(writer->track.process));
    if (!is_named || !*is_named)
        name_process(writer);
    if (is_named)
        *is_named = true;
    chrome_name_thread(writer->out, writer->track, buffer_string(warp_name(writer)));
}

static struct chrome_track register_track(struct writer *writer, uint32_t index)
{
    struct chrome_track track = {writer->track.process, writer->track.thread + 1 + index};
    if (!(writer->named_registers & BIT(index))) {
        struct chosen_register chosen = writer->timeline->options.registers[index];
        buffer_printf(warp_name(writer), " %s%u", chosen.is_uniform ? "UR" : "R", chosen.number);
        chrome_name_thread(writer->out, track, buffer_string(&writer->name));
    }
    writer->named_registers |= BIT(index);
    return track;
}

static bool states_length(const struct slice *slice)
{
    return slice->kind <= SLICE_ACTIVITY && !slice->is_unfinished;
}

static void write_slice(struct writer *writer, const struct slice *slice)
{
    if (!writer->path || slice->path != writer->path)
        start_warp(writer, slice->path);
    struct chrome_span span = {
        .track = slice->kind == SLICE_VALUE ? register_track(writer, slice->change->chosen)
                                            : writer->track,
        .start = slice->start,
        .duration = slice->end - slice->start,
    };

    writer->argument_count = 0;
    const char *category = describe(writer, slice);
    if (states_length(slice))
        buffer_printf(
            add_argument(writer, writer->timeline->has_clocks ? "cycles" : "instructions"),
            "%" PRIu64, slice->length);
    for (size_t i = 0; i < writer->argument_count; i++)
        writer->arguments[i].text = buffer_string(&writer->texts[i]);
    struct chrome_label label = {buffer_string(&writer->name), category, writer->arguments,
                                 writer->argument_count};
    chrome_add_slice(writer->out, &label, &span);
}

static void write_slices(const struct warp_timeline *timeline, struct chrome_trace *out)
{
    const struct slice *slices = timeline->slices.items;
    size_t count = timeline->slices.count;
    uint32_t last_cta = slices[count - 1].path->warp / timeline->warps_per_cta;
    struct writer writer = {
        .timeline = timeline,
        .out = out,
        .named_processes.item_size = sizeof(bool),
        .track.thread = FIRST_THREAD + (timeline->has_clocks ? 0 : (uint64_t)last_cta),
    };
    for (size_t i = 0; i < count && !chrome_failed(out); i++)
        write_slice(&writer, &slices[i]);

    out->pending.failed |= writer.name.failed;
    buffer_free(&writer.name);
    for (size_t i = 0; i < MAX_ARGUMENTS; i++) {
        out->pending.failed |= writer.texts[i].failed;
        buffer_free(&writer.texts[i]);
    }
    dictionary_free(&writer.named_processes);
}

bool warp_timeline_write(const struct warp_timeline *timeline,
                         bool (*drain)(void *context, const char *bytes, size_t count),
                         void *context)
{
    struct chrome_trace out = {drain, context, .unit = CHROME_NANOSECONDS};
    chrome_begin_document(&out);
    write_slices(timeline, &out);
    chrome_end_document(&out);
    bool ok = !chrome_failed(&out);
    chrome_free(&out);
    return ok;
}
