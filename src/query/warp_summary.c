#include "query/warp_summary.h"

#include "base/json/writer.h"
#include "base/util.h"
#include "trace/mnemonic.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    PAGE_WARPS = 64,
    RULE_WIDTH = 50,
};

enum warp_state {
    WARP_SEEN = 1 << 0,
    WARP_SELECTED = 1 << 1,
    WARP_EXITED = 1 << 2,
};

static const struct {
    const char *key;
    const char *label;
} classes[WARP_CLASS_COUNT] = {
    {"completed", "Completed (EXIT):"},
    {"in_progress", "In-progress:"},
    {"missing", "Missing (never seen):"},
};

static uint8_t *find_state(struct warp_census *census, uint32_t warp)
{
    uint32_t number = warp / PAGE_WARPS;
    if (!census->last_page || number != census->last_page_number) {
        census->pages.item_size = PAGE_WARPS;
        census->last_page = dictionary_add(&census->pages, KEY_OF(number));
        census->last_page_number = number;
    }
    return census->last_page ? &census->last_page[warp % PAGE_WARPS] : NULL;
}

/* Ids have 32 bits, so no more than that many warps are told apart. */
static uint64_t warps_in_grid(const struct trace_launch *launch)
{
    uint64_t count = launch_warps_per_cta(launch);
    for (size_t i = 0; i < COUNT_OF(launch->grid); i++)
        count = min_u64(count * launch->grid[i], UINT32_MAX + UINT64_C(1));
    return count;
}

static bool is_exit(struct span sass)
{
    if (!value_opens_with(sass, '"'))
        return false;
    struct span mnemonic = mnemonic_in(value_inside(sass));
    return span_take(&mnemonic, "EXIT") && (mnemonic.size == 0 || mnemonic.text[0] == '.');
}

bool warp_census_note(struct warp_census *census, struct span warp, struct span sass, bool selected,
                      struct error *err)
{
    uint64_t id;
    if (!value_unsigned(warp, UINT32_MAX, &id))
        return fail(err, "the warp %.*s is not a whole number of 32 bits", SPAN_ARGS(warp));

    uint8_t *state = find_state(census, (uint32_t)id);
    if (!state)
        return fail_memory(err);
    *state = (*state & WARP_SELECTED) | WARP_SEEN | (selected ? WARP_SELECTED : 0) |
             (is_exit(sass) ? WARP_EXITED : 0);
    census->warp_count = max_u64(census->warp_count, id + 1);
    return true;
}

bool warp_census_add(struct warp_census *census, struct trace_reader *reader, bool selected,
                     struct error *err)
{
    if (trace_reader_kind(reader) == ENTRY_METADATA && trace_reader_launch(reader))
        census->warp_count =
            max_u64(census->warp_count, warps_in_grid(trace_reader_launch(reader)));

    /* In this order, the second value cannot overwrite the first. */
    struct span sass = trace_reader_field(reader, span_of("sass"));
    struct span warp = trace_reader_field(reader, span_of("warp"));
    return !warp.text || warp_census_note(census, warp, sass, selected, err) ||
           trace_reader_blame(reader, err);
}

void warp_census_free(struct warp_census *census)
{
    dictionary_free(&census->pages);
}

/* Adds the ids from `first` up to but not including `end`. */
static void add_ids(struct warp_set *set, uint64_t first, uint64_t end)
{
    if (first >= end)
        return;
    set->count += end - first;
    if (set->ranges.count > 0 && array_last(&set->ranges)->last + 1 == first)
        array_last(&set->ranges)->last = end - 1;
    else
        array_push(&set->ranges, (struct warp_range){first, end - 1});
}

static uint64_t first_of_page(const struct dictionary *pages, size_t page)
{
    uint32_t number;
    dictionary_copy_key(pages, page, &number);
    return (uint64_t)number * PAGE_WARPS;
}

static int order_pages(const struct dictionary *pages, size_t left, size_t right)
{
    return first_of_page(pages, left) < first_of_page(pages, right) ? -1 : 1;
}

static void add_observed(struct warp_summary *summary, uint64_t warp, bool has_exited)
{
    if (summary->observed++ == 0)
        summary->ids.first = warp;
    summary->ids.last = warp;
    add_ids(&summary->sets[has_exited ? WARPS_COMPLETED : WARPS_IN_PROGRESS], warp, warp + 1);
}

bool warp_census_summarize(const struct warp_census *census, struct warp_summary *summary,
                           struct error *err)
{
    *summary = (struct warp_summary){0};
    size_t *order = dictionary_sort(&census->pages, order_pages);
    if (!order)
        return fail_memory(err);

    uint64_t next = 0;
    for (size_t i = 0; i < census->pages.count; i++) {
        const uint8_t *states = dictionary_item(&census->pages, order[i]);
        uint64_t warp = first_of_page(&census->pages, order[i]);
        for (size_t at = 0; at < PAGE_WARPS; at++, warp++) {
            if (states[at] & WARP_SELECTED)
                add_observed(summary, warp, states[at] & WARP_EXITED);
            if (states[at] & WARP_SEEN) {
                add_ids(&summary->sets[WARPS_MISSING], next, warp);
                next = warp + 1;
            }
        }
    }
    add_ids(&summary->sets[WARPS_MISSING], next, census->warp_count);
    free(order);

    for (int kind = 0; kind < WARP_CLASS_COUNT; kind++) {
        struct warp_set *set = &summary->sets[kind];
        uint64_t whole = kind == WARPS_MISSING ? census->warp_count : summary->observed;
        set->percentage = whole > 0 ? (double)set->count / (double)whole * 100 : 0;
        if (set->ranges.failed)
            return fail_memory(err);
    }
    return true;
}

bool warp_summary_read(const char *path, const struct trace_reader_options *options,
                       struct warp_summary *summary, struct error *err)
{
    *summary = (struct warp_summary){0};
    struct trace_reader *reader = trace_reader_open(path, options, err);
    if (!reader)
        return false;

    struct warp_census census = {0};
    enum read_result result;
    do
        result = trace_reader_next(reader, err);
    while (result == READ_ENTRY && warp_census_add(&census, reader, true, err));

    bool ok = result == READ_END && warp_census_summarize(&census, summary, err);
    warp_census_free(&census);
    trace_reader_close(reader);
    return ok;
}

void warp_summary_free(struct warp_summary *summary)
{
    for (int kind = 0; kind < WARP_CLASS_COUNT; kind++)
        array_free(&summary->sets[kind].ranges);
}

static void append_rule(struct buffer *out)
{
    for (int i = 0; i < RULE_WIDTH; i++)
        buffer_puts(out, "─");
    buffer_putc(out, '\n');
}

static void append_ids(const struct warp_set *set, struct buffer *out)
{
    buffer_puts(out, set->count == 0 ? "    IDs: (none)" : "    IDs: ");
    for (size_t i = 0; i < set->ranges.count; i++) {
        struct warp_range range = set->ranges.items[i];
        buffer_printf(out, "%s%" PRIu64, i > 0 ? ", " : "", range.first);
        if (range.last > range.first)
            buffer_printf(out, "-%" PRIu64, range.last);
    }
    buffer_putc(out, '\n');
}

void warp_summary_append_text(const struct warp_summary *summary, struct buffer *out)
{
    buffer_putc(out, '\n');
    append_rule(out);
    buffer_puts(out, "Warp Summary\n");
    append_rule(out);
    buffer_printf(out, "  Total warps observed:   %" PRIu64 "\n", summary->observed);
    buffer_printf(out, "  Warp ID range:          %" PRIu64 " - %" PRIu64 "\n", summary->ids.first,
                  summary->ids.last);
    for (int kind = 0; kind < WARP_CLASS_COUNT; kind++) {
        const struct warp_set *set = &summary->sets[kind];
        buffer_printf(out, "\n  %-24s%6" PRIu64 "  (%.1f%%)\n", classes[kind].label, set->count,
                      set->percentage);
        append_ids(set, out);
    }
}

static void put_range(struct buffer *json, const char *key, struct warp_range range)
{
    json_put_u64s(json, key, (uint64_t[]){range.first, range.last}, 2);
}

void warp_summary_append_json(const struct warp_summary *summary, struct buffer *json)
{
    json_open_object(json, NULL);
    json_put_unsigned(json, "total_observed", summary->observed);
    put_range(json, "warp_id_range", summary->ids);
    for (int kind = 0; kind < WARP_CLASS_COUNT; kind++) {
        const struct warp_set *set = &summary->sets[kind];
        json_open_object(json, classes[kind].key);
        json_put_unsigned(json, "count", set->count);
        json_put_decimal(json, "percentage", set->percentage, 1);
        json_open_array(json, "ranges");
        for (size_t i = 0; i < set->ranges.count; i++)
            put_range(json, NULL, set->ranges.items[i]);
        json_close_array(json);
        json_close_object(json);
    }
    json_close_object(json);
}
