#include "analysis/profile/profile_view.h"

#include "base/plain_text.h"
#include "base/util.h"
#include "trace/mnemonic.h"

#include <inttypes.h>
#include <stdlib.h>

struct group {
    const struct profile_row *first;
    const struct profile_row *last;
    uint64_t warps;
    uint64_t threads;
};

static int compare_keys(const struct profile_row *a, const struct profile_row *b,
                        enum profile_view view)
{
    if (view == VIEW_OPCODES)
        return span_compare(mnemonic_in(span_of(a->sass)), mnemonic_in(span_of(b->sass)));
    if (view == VIEW_BLOCKS)
        return compare_u64(a->block, b->block);
    int order = strcmp(a->file ? a->file : "", b->file ? b->file : "");
    return order ? order : compare_u64(a->line, b->line);
}

static int by_key(const void *left, const void *right, void *view)
{
    const struct profile_row *a = ((const struct group *)left)->first;
    const struct profile_row *b = ((const struct group *)right)->first;
    int order = compare_keys(a, b, *(enum profile_view *)view);
    return order ? order : compare_u64(a->opcode_id, b->opcode_id);
}

static int busiest_first(const void *left, const void *right)
{
    const struct group *a = left;
    const struct group *b = right;
    int order = compare_u64(b->warps, a->warps);
    return order ? order : compare_u64(a->first->opcode_id, b->first->opcode_id);
}

/* Returns how many groups ran. */
static size_t make_groups(const struct profile *profile, enum profile_view view,
                          struct group *groups)
{
    size_t count = 0;
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct profile_row *row = &profile->rows[i];
        if (row->warps > 0)
            groups[count++] = (struct group){row, row, row->warps, row->threads};
    }
    qsort_r(groups, count, sizeof *groups, by_key, &view);

    size_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        if (distinct == 0 || compare_keys(groups[distinct - 1].first, groups[i].first, view) != 0) {
            groups[distinct++] = groups[i];
            continue;
        }
        struct group *group = &groups[distinct - 1];
        group->last = groups[i].first;
        group->warps += groups[i].warps;
        group->threads += groups[i].threads;
    }
    qsort(groups, distinct, sizeof *groups, busiest_first);
    return distinct;
}

uint64_t profile_total_warps(const struct profile *profile)
{
    uint64_t total = 0;
    for (size_t i = 0; i < profile->row_count; i++)
        total += profile->rows[i].warps;
    return total;
}

static double ratio(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

void profile_append_heading(const struct profile *profile, struct buffer *out)
{
    uint64_t warps = profile_total_warps(profile);
    uint64_t threads = 0;
    for (size_t i = 0; i < profile->row_count; i++)
        threads += profile->rows[i].threads;
    plain_text_append(span_of(profile->unmangled_name), out);
    buffer_printf(
        out, "\n%" PRIu64 " launch%s, %" PRIu64 " warp instructions, %.1f of 32 lanes active\n",
        profile->launches, plural_es(profile->launches), warps, ratio(threads, warps));
    if (profile->incomplete) {
        buffer_puts(out, "Incomplete: ");
        plain_text_append(span_of(profile->incomplete), out);
        buffer_putc(out, '\n');
    }
}

static void append_counts(uint64_t warps, uint64_t threads, uint64_t total, struct buffer *out)
{
    buffer_printf(out, "%15" PRIu64 " %6.1f%% %6.1f  ", warps, 100 * ratio(warps, total),
                  ratio(threads, warps));
}

static void append_place(const struct profile_row *row, struct buffer *out)
{
    plain_text_append(span_of(row->file ? row->file : "(no line information)"), out);
    if (row->file)
        buffer_printf(out, ":%u", row->line);
}

static void append_name(const struct group *group, enum profile_view view, struct buffer *out)
{
    if (view == VIEW_OPCODES) {
        plain_text_append(mnemonic_in(span_of(group->first->sass)), out);
        return;
    }
    if (view == VIEW_BLOCKS)
        buffer_printf(out, "%u-%u%s", group->first->opcode_id, group->last->opcode_id,
                      group->first->file ? "  " : "");
    if (view == VIEW_LINES || group->first->file)
        append_place(group->first, out);
}

static void append_listing(const struct profile *profile, uint64_t total, struct buffer *out)
{
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct profile_row *row = &profile->rows[i];
        if (row->file && (i == 0 || compare_keys(row - 1, row, VIEW_LINES) != 0)) {
            buffer_printf(out, "%38s// ", "");
            append_place(row, out);
            buffer_putc(out, '\n');
        }
        append_counts(row->warps, row->threads, total, out);
        buffer_printf(out, "%5u%c", row->opcode_id, row->block == row->opcode_id ? ':' : ' ');
        buffer_putc(out, ' ');
        plain_text_append(span_of(row->sass), out);
        buffer_putc(out, '\n');
    }
}

void profile_append_view(const struct profile *profile, enum profile_view view, size_t top,
                         struct buffer *out)
{
    static const char *const titles[] = {"OPCODE", "BLOCK", "SOURCE LINE", "   ID  INSTRUCTION"};
    uint64_t total = profile_total_warps(profile);
    buffer_printf(out, "\n%15s %7s %6s  %s\n", "WARPS", "SHARE", "LANES", titles[view]);
    if (view == VIEW_LISTING) {
        append_listing(profile, total, out);
        return;
    }

    struct group *groups = calloc(profile->row_count + 1, sizeof *groups);
    size_t count = groups ? make_groups(profile, view, groups) : 0;
    out->failed |= !groups;
    for (size_t i = 0; i < count && i < top; i++) {
        append_counts(groups[i].warps, groups[i].threads, total, out);
        append_name(&groups[i], view, out);
        buffer_putc(out, '\n');
    }
    free(groups);
}
