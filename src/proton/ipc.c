#include "proton/ipc.h"

#include "base/cell.h"
#include "base/util.h"

#include <inttypes.h>
#include <stdlib.h>

struct warp_sides {
    uint64_t events;
    uint64_t regions;
};

/* With 15 digits, 2.449 microseconds are 2449 cycles and not 2448.9999999999995. */
static void append_timing(const struct proton_event *event, struct buffer *csv)
{
    cell_append_csv(event->name, false, csv);
    buffer_putc(csv, ',');
    cell_append_csv(event->category, false, csv);
    buffer_printf(csv, ",%.15g,%.15g,", event->cycles, event->timestamp_ns);
}

static void append_place(const struct proton_event *event, struct buffer *csv)
{
    buffer_printf(csv, "%" PRIu64 ",%" PRIu64 ",%" PRIu64, event->core, event->cta,
                  event->local_warp);
}

void ipc_append_events(const struct proton_trace *trace, struct buffer *csv)
{
    buffer_puts(csv, "name,category,cycles,timestamp_ns,core,cta,local_warp_id\n");
    for (size_t i = 0; i < trace->count; i++) {
        append_timing(&trace->events[i], csv);
        append_place(&trace->events[i], csv);
        buffer_putc(csv, '\n');
    }
}

static struct region region_at(const struct dictionary *totals, size_t number)
{
    struct region region;
    dictionary_copy_key(totals, number, &region);
    return region;
}

static int order_regions(const struct dictionary *totals, size_t left, size_t right)
{
    struct region a = region_at(totals, left);
    struct region b = region_at(totals, right);
    return a.warp != b.warp ? compare_u64(a.warp, b.warp) : compare_u64(a.id, b.id);
}

void ipc_append_totals(const struct dictionary *totals, struct buffer *csv)
{
    size_t *order = dictionary_sort(totals, order_regions);
    buffer_puts(csv, "global_warp_id,region_id,total_instruction_count\n");
    for (size_t i = 0; order && i < totals->count; i++) {
        struct region region = region_at(totals, order[i]);
        buffer_printf(csv, "%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n", region.warp, region.id,
                      *(const uint64_t *)dictionary_item(totals, order[i]));
    }
    csv->failed |= !order;
    free(order);
}

/* A Chrome trace covers every kernel of its run, and gives each one's name as the category. */
static void keep_own_kernel(struct proton_trace *trace, const struct logged_launch *launch,
                            struct messages *warnings)
{
    struct span kernel = span_of_buffer(&launch->kernel_name);
    size_t kept = 0;
    for (size_t i = 0; kernel.size > 0 && i < trace->count; i++) {
        if (span_equal(trace->events[i].category, kernel))
            trace->events[kept++] = trace->events[i];
    }
    if (kept == 0 || kept == trace->count)
        return;
    messages_add(warnings, "events left out as not of %.*s: %zu", SPAN_ARGS(kernel),
                 trace->count - kept);
    trace->count = kept;
}

static int order_events(const void *left, const void *right)
{
    const struct proton_event *a = left;
    const struct proton_event *b = right;
    if (a->cta != b->cta)
        return compare_u64(a->cta, b->cta);
    if (a->local_warp != b->local_warp)
        return compare_u64(a->local_warp, b->local_warp);
    if (a->timestamp_ns != b->timestamp_ns)
        return a->timestamp_ns < b->timestamp_ns ? -1 : 1;
    return compare_u64(a->position, b->position);
}

static void append_pair(const struct proton_event *event, struct region region,
                        const uint64_t *total, struct buffer *csv)
{
    append_place(event, csv);
    buffer_printf(csv, ",%" PRIu64 ",", region.warp);
    if (total)
        buffer_printf(csv, "%" PRIu64, region.id);
    buffer_putc(csv, ',');
    append_timing(event, csv);
    if (total)
        buffer_printf(csv, "%" PRIu64, *total);
    buffer_putc(csv, ',');
    if (total && *total > 0 && event->cycles > 0)
        buffer_printf(csv, "%.15g", (double)*total / event->cycles);
    buffer_putc(csv, '\n');
}

static bool append_pairs(const struct proton_trace *trace, const struct dictionary *totals,
                         const struct logged_launch *launch, struct dictionary *warps,
                         struct buffer *csv, struct error *err)
{
    buffer_puts(csv, "core,cta,local_warp_id,global_warp_id,region_id,name,category,cycles,"
                     "timestamp_ns,total_instruction_count,ipc\n");
    for (const struct proton_event *event = trace->events; event < trace->events + trace->count;
         event++) {
        /* Such an event would be counted for a warp of the next CTA. */
        if (event->local_warp >= launch->warps_per_cta)
            return fail(err,
                        "the Chrome trace has warp %" PRIu64 " in a CTA, but the logged launch "
                        "has only %" PRIu64 "; are the two of the same kernel?",
                        event->local_warp, launch->warps_per_cta);

        struct region region = {.warp = event->cta * launch->warps_per_cta + event->local_warp};
        struct warp_sides *sides = dictionary_add(warps, KEY_OF(region.warp));
        if (!sides)
            return fail_memory(err);
        region.id = sides->events++;
        append_pair(event, region, dictionary_find(totals, KEY_OF(region)), csv);
    }
    return true;
}

static bool warn_of_strays(struct dictionary *warps, const struct dictionary *totals,
                           struct messages *warnings)
{
    for (size_t i = 0; i < totals->count; i++) {
        struct region region = region_at(totals, i);
        struct warp_sides *sides = dictionary_add(warps, KEY_OF(region.warp));
        if (!sides)
            return false;
        sides->regions++;
    }

    size_t untimed = 0;
    size_t uncounted = 0;
    size_t uneven = 0;
    for (size_t i = 0; i < warps->count; i++) {
        const struct warp_sides *sides = dictionary_item(warps, i);
        untimed += sides->events == 0;
        uncounted += sides->regions == 0;
        uneven += sides->events > 0 && sides->regions > 0 && sides->events != sides->regions;
    }
    if (untimed > 0)
        messages_add(warnings, "warps only in the histogram, which get no row: %zu", untimed);
    if (uncounted > 0)
        messages_add(warnings, "warps only in the Chrome trace, which get no ipc: %zu", uncounted);
    if (uneven > 0)
        messages_add(warnings, "warps whose events and regions differ in number: %zu", uneven);
    return true;
}

bool ipc_append_merged(struct proton_trace *trace, const struct dictionary *totals,
                       const struct logged_launch *launch, struct buffer *csv,
                       struct messages *warnings, struct error *err)
{
    keep_own_kernel(trace, launch, warnings);
    qsort(trace->events, trace->count, sizeof *trace->events, order_events);

    struct dictionary warps = {.item_size = sizeof(struct warp_sides)};
    bool ok = append_pairs(trace, totals, launch, &warps, csv, err) &&
              (warn_of_strays(&warps, totals, warnings) || fail_memory(err));
    dictionary_free(&warps);
    return ok;
}
