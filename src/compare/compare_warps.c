/* Warps interleave differently in two runs, so a record waits until its partner has been read. */
#include "compare/compare.h"

#include "base/dictionary.h"
#include "base/json/writer.h"
#include "base/util.h"
#include "trace/mnemonic.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *const side_names[] = {"left", "right"};

/* A record, and what else is needed to describe it. */
struct step {
    bool has_pc;
    struct span sass;
    const struct record *record;
};

struct waiting {
    struct waiting *next;
    bool has_pc;
    size_t sass_size;
    size_t record_size;
    char bytes[]; /* the part of the record in use, then the SASS */
};

struct warp {
    struct waiting *first;
    struct waiting *last;
    int side;         /* of those that wait */
    uint64_t matched; /* records */
    char *difference;
};

struct walk {
    bool with_values;
    struct dictionary warps;
    uint64_t records[2];
    uint64_t waiting[2];
    struct buffer sass;
    struct buffer finding;
    struct record taken;
};

/* No two runs have the same times, so those do not count. */
static bool compares_values(const struct walk *walk, const struct record *record)
{
    return walk->with_values && record->type != MODE_OPCODE && record->type != MODE_TIME;
}

static size_t size_in_use(const struct walk *walk, const struct record *record)
{
    if (!compares_values(walk, record))
        return offsetof(struct record, registers);
    if (BIT(record->type) & REGISTER_MODES)
        return offsetof(struct record, registers.values) +
               record->registers.count * sizeof record->registers.values[0];
    return offsetof(struct record, memory) + sizeof record->memory;
}

_Static_assert(sizeof(struct record_tma) <= sizeof(struct record_memory), "see size_in_use");

static void append_instruction(const struct step *step, struct buffer *out)
{
    if (step->has_pc)
        buffer_printf(out, "pc 0x%" PRIx32 " ", step->record->pc);
    buffer_printf(out, "'%.*s'", SPAN_ARGS(step->sass));
}

/* Two disassemblers may spell operands differently, so with both pcs the mnemonic is enough. */
static bool same_instruction(const struct step *a, const struct step *b)
{
    bool have_text = a->sass.size > 0 && b->sass.size > 0;
    if (!a->has_pc || !b->has_pc)
        return !have_text || span_equal(a->sass, b->sass);
    return a->record->pc == b->record->pc &&
           (!have_text || span_equal(mnemonic_in(a->sass), mnemonic_in(b->sass)));
}

/* Says so if the two differ. `row` and `column` index the field, unless they are negative. */
static bool differ(struct buffer *out, const char *field, int row, int column, uint64_t a,
                   uint64_t b)
{
    if (a == b)
        return false;
    buffer_puts(out, field);
    if (row >= 0)
        buffer_printf(out, "[%d]", row);
    if (column >= 0)
        buffer_printf(out, "[%d]", column);
    buffer_printf(out, " is 0x%" PRIx64 " against 0x%" PRIx64, a, b);
    return true;
}

static bool registers_differ(struct buffer *out, const struct record_registers *a,
                             const struct record_registers *b, uint32_t lanes)
{
    if (differ(out, "the length of regs", -1, -1, a->count, b->count) ||
        differ(out, "the length of uregs", -1, -1, a->uniform_count, b->uniform_count))
        return true;
    for (int row = 0; row < a->count; row++) {
        for (int lane = 0; lane < WARP_LANES; lane++) {
            if (lanes & BIT(lane) &&
                differ(out, "regs", row, lane, a->values[row][lane], b->values[row][lane]))
                return true;
        }
    }
    for (int i = 0; i < a->uniform_count; i++) {
        if (differ(out, "uregs", i, -1, a->uniform_values[i], b->uniform_values[i]))
            return true;
    }
    return false;
}

static bool accesses_differ(struct buffer *out, const struct record_memory *a,
                            const struct record_memory *b, bool have_values, uint32_t lanes)
{
    if (have_values && differ(out, "access_size", -1, -1, a->access_size, b->access_size))
        return true;
    for (int lane = 0; lane < WARP_LANES; lane++) {
        if (!(lanes & BIT(lane)))
            continue;
        if (differ(out, "addrs", lane, -1, a->addresses[lane], b->addresses[lane]))
            return true;
        for (int word = 0; have_values && word < RECORD_MAX_VALUE_WORDS; word++) {
            if (differ(out, "values", lane, word, a->values[lane][word], b->values[lane][word]))
                return true;
        }
    }
    return false;
}

static bool transfers_differ(struct buffer *out, const struct record_tma *a,
                             const struct record_tma *b)
{
    for (int i = 0; i < TMA_MAX_RANK; i++) {
        if (differ(out, "coords", i, -1, (uint32_t)a->coordinates[i], (uint32_t)b->coordinates[i]))
            return true;
    }
    for (int i = 0; i < TMA_DESCRIPTOR_WORDS; i++) {
        if (differ(out, "desc_raw", i, -1, a->descriptor[i], b->descriptor[i]))
            return true;
    }
    return differ(out, "data_address", -1, -1, a->shared_address, b->shared_address) ||
           differ(out, "mbar_address", -1, -1, a->barrier_address, b->barrier_address);
}

static bool contents_differ(struct walk *walk, const struct record *a, const struct record *b)
{
    struct buffer *out = &walk->finding;
    if (a->type != b->type) {
        buffer_printf(out, "type is %s against %s", mode_names[a->type], mode_names[b->type]);
        return true;
    }
    /* A mask of 0 is one that the trace does not state. */
    if (a->active_mask && b->active_mask &&
        differ(out, "active_mask", -1, -1, a->active_mask, b->active_mask))
        return true;
    uint32_t lanes = a->active_mask | b->active_mask ? a->active_mask | b->active_mask : UINT32_MAX;

    if (!compares_values(walk, a))
        return false;
    if (BIT(a->type) & REGISTER_MODES)
        return registers_differ(out, &a->registers, &b->registers, lanes);
    if (a->type == MODE_TMA)
        return transfers_differ(out, &a->tma, &b->tma);
    return accesses_differ(out, &a->memory, &b->memory, a->type == MODE_MEM_VALUE, lanes);
}

/* If the steps differ, `finding` says how. */
static bool steps_differ(struct walk *walk, const struct step *left, const struct step *right)
{
    struct buffer *out = &walk->finding;
    out->size = 0;
    if (!same_instruction(left, right)) {
        append_instruction(left, out);
        buffer_puts(out, " against ");
        append_instruction(right, out);
        return true;
    }
    if (!contents_differ(walk, left->record, right->record))
        return false;
    buffer_puts(out, " at ");
    append_instruction(left->has_pc ? left : right, out);
    return true;
}

static bool add_waiting(struct walk *walk, struct warp *warp, int side, const struct step *step)
{
    size_t record_size = size_in_use(walk, step->record);
    struct waiting *added = malloc(sizeof *added + record_size + step->sass.size);
    if (!added)
        return false;
    *added = (struct waiting){NULL, step->has_pc, step->sass.size, record_size};
    memcpy(mempcpy(added->bytes, step->record, record_size), step->sass.text, step->sass.size);
    if (warp->first)
        warp->last->next = added;
    else
        warp->first = added;
    warp->last = added;
    warp->side = side;
    walk->waiting[side]++;
    return true;
}

static struct step first_waiting(struct walk *walk, const struct warp *warp)
{
    const struct waiting *first = warp->first;
    memcpy(&walk->taken, first->bytes, first->record_size);
    struct span sass = {first->bytes + first->record_size, first->sass_size};
    return (struct step){first->has_pc, sass, &walk->taken};
}

static void drop_waiting(struct walk *walk, struct warp *warp)
{
    struct waiting *first = warp->first;
    warp->first = first->next;
    walk->waiting[warp->side]--;
    free(first);
}

static bool note_difference(struct walk *walk, struct warp *warp)
{
    while (warp->first)
        drop_waiting(walk, warp);
    warp->difference = strdup(buffer_string(&walk->finding));
    return warp->difference != NULL;
}

static bool take_step(struct walk *walk, int side, const struct step *step, bool other_has_ended)
{
    struct warp *warp = dictionary_add(&walk->warps, KEY_OF(step->record->warp));
    walk->records[side]++;
    if (!warp || warp->difference)
        return warp != NULL;
    /* Once no partner can come, only a warp's first spare record is of interest. */
    if (!warp->first || warp->side == side)
        return (warp->first && other_has_ended) || add_waiting(walk, warp, side, step);

    struct step other = first_waiting(walk, warp);
    if (side == 0 ? steps_differ(walk, step, &other) : steps_differ(walk, &other, step))
        return note_difference(walk, warp);
    drop_waiting(walk, warp);
    warp->matched++;
    return true;
}

/* Two files of kernel events must not pass for equal traces without records. */
static enum read_result next_record(struct trace_reader *reader, const struct record **record,
                                    struct error *err)
{
    enum read_result result;
    do
        result = trace_reader_next(reader, err);
    while (result == READ_ENTRY && trace_reader_kind(reader) == ENTRY_METADATA);
    if (result != READ_ENTRY)
        return result;
    if (trace_reader_kind(reader) != ENTRY_RECORD) {
        error_set(err, "%s: holds kernel events, not a trace", trace_reader_name(reader));
        return READ_FAILED;
    }
    *record = trace_reader_record(reader, err);
    return *record ? READ_ENTRY : READ_BAD_LINE;
}

static bool walk_both(struct walk *walk, struct trace_reader *const readers[2], struct error *err)
{
    bool has_ended[2] = {false, false};
    while (!has_ended[0] || !has_ended[1]) {
        int side = has_ended[0] || (!has_ended[1] && walk->waiting[0] > walk->waiting[1]);
        struct step step;
        enum read_result result = next_record(readers[side], &step.record, err);
        has_ended[side] = result == READ_END;
        if (result == READ_END)
            continue;
        if (result != READ_ENTRY)
            return false;

        step.has_pc = trace_reader_field(readers[side], span_of("pc")).text;
        struct span sass = trace_reader_field(readers[side], span_of("sass"));
        step.sass = sass.text ? value_text(sass, &walk->sass) : span_of("");
        if (!take_step(walk, side, &step, has_ended[!side]))
            return fail_memory(err);
    }
    return true;
}

static uint32_t id_of(const struct dictionary *warps, size_t number)
{
    uint32_t id;
    dictionary_copy_key(warps, number, &id);
    return id;
}

static int order_by_id(const struct dictionary *warps, size_t left, size_t right)
{
    return compare_u64(id_of(warps, left), id_of(warps, right));
}

static bool list_differences(struct walk *walk, struct messages *differences)
{
    size_t *order = dictionary_sort(&walk->warps, order_by_id);
    bool ok = order != NULL;
    for (size_t i = 0; ok && i < walk->warps.count; i++) {
        struct warp *warp = dictionary_item(&walk->warps, order[i]);
        if (warp->first) {
            struct step spare = first_waiting(walk, warp);
            walk->finding.size = 0;
            buffer_printf(&walk->finding, "only the %s trace has ", side_names[warp->side]);
            append_instruction(&spare, &walk->finding);
            ok = note_difference(walk, warp);
        }
        if (warp->difference)
            messages_add(differences, "warp %" PRIu32 ", record %" PRIu64 ": %s",
                         id_of(&walk->warps, order[i]), warp->matched, warp->difference);
    }
    free(order);
    return ok;
}

static void add_figures(const struct walk *walk, struct trace_reader *const readers[2],
                        struct comparison *result)
{
    buffer_printf(&result->text, "Left:  %s (%" PRIu64 " records)\n", trace_reader_name(readers[0]),
                  walk->records[0]);
    buffer_printf(&result->text, "Right: %s (%" PRIu64 " records)\n", trace_reader_name(readers[1]),
                  walk->records[1]);
    buffer_printf(&result->text, "Warps: %zu, of which %zu differ\n", walk->warps.count,
                  result->differences.count);
    json_put_unsigned(&result->json, "left_records", walk->records[0]);
    json_put_unsigned(&result->json, "right_records", walk->records[1]);
    json_put_unsigned(&result->json, "warps", walk->warps.count);
    json_put_unsigned(&result->json, "differing_warps", result->differences.count);
}

/* Two traces that lack the same records agree only as far as they go. */
static void list_unchecked(const struct walk *walk, struct trace_reader *const readers[2],
                           struct messages *differences)
{
    for (int side = 0; side < 2; side++) {
        if (trace_reader_incomplete(readers[side]))
            messages_add(differences, "the %s trace is incomplete: %s", side_names[side],
                         trace_reader_incomplete(readers[side]));
    }
    if (walk->records[0] + walk->records[1] == 0)
        messages_add(differences, "neither trace has a record, so nothing was compared");
}

bool compare_warps(struct trace_reader *const readers[2], bool with_values,
                   struct comparison *result, struct error *err)
{
    struct walk walk = {.with_values = with_values, .warps.item_size = sizeof(struct warp)};
    bool ok = walk_both(&walk, readers, err) &&
              (list_differences(&walk, &result->differences) || fail_memory(err));
    add_figures(&walk, readers, result);
    if (ok)
        list_unchecked(&walk, readers, &result->differences);

    for (size_t i = 0; i < walk.warps.count; i++) {
        struct warp *warp = dictionary_item(&walk.warps, i);
        while (warp->first)
            drop_waiting(&walk, warp);
        free(warp->difference);
    }
    dictionary_free(&walk.warps);
    buffer_free(&walk.sass);
    buffer_free(&walk.finding);
    return ok;
}
