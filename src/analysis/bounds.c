/* Global accesses outside the allocation or the tensor that their pointer came from. */
#include "analysis/analysis.h"
#include "analysis/bounds_record.h"
#include "analysis/libraries.h"
#include "analysis/nan_stores.h"
#include "base/dictionary.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    WIDEST_ELEMENT = 16,
    PADDING = 512, /* the driver and PyTorch round sizes up to this */
};

struct stray_key {
    uint32_t opcode_id;
    uint32_t is_before; /* the start of its bounds */
};

/* The accesses of one instruction on one side of their bounds. */
struct strays {
    struct host_memory bounds;
    struct witness witness; /* of the nearest */
    uint64_t nearest;       /* of the bytes outside them */
    uint64_t farthest;
    bool is_seen;
    bool stores;
};

struct search {
    const struct trace_launch *launch;
    struct decoded code;
    struct dictionary strays;
    struct allocation_list allocations;
    bool lacks_bounds;
    bool failed;
};

/* One finding in the making. */
struct verdict {
    const struct search *search;
    const struct launch_end *end;
    const struct strays *strays;
    struct finding *finding;
};

static void *start(const struct trace_launch *launch)
{
    struct search *search = malloc(sizeof *search);
    if (!search)
        return NULL;
    *search = (struct search){launch, .strays.item_size = sizeof(struct strays)};
    decoded_init(&search->code, launch->kernel);
    return search;
}

static void add_stray(struct search *search, const struct record *record,
                      const struct suspect_access *access, unsigned lane)
{
    uint64_t first = access->addresses[lane], last = first + access->reach - 1;
    struct host_memory bounds = access->bounds;
    struct stray_key key = {record->opcode_id, first < bounds.address};
    uint64_t nearest = key.is_before ? min_u64(last, bounds.address - 1)
                                     : max_u64(first, bounds.address + bounds.size);
    uint64_t farthest = key.is_before ? first : last;
    struct strays *strays = dictionary_add(&search->strays, KEY_OF(key));
    search->failed |= !strays;
    if (!strays)
        return;
    if (!strays->is_seen)
        *strays = (struct strays){bounds, witness_of(record, lane), nearest, farthest,
                                  true,   access->memory.stores};
    if (key.is_before ? nearest > strays->nearest : nearest < strays->nearest) {
        strays->nearest = nearest;
        strays->witness = witness_of(record, lane);
    }
    if (key.is_before ? farthest < strays->farthest : farthest > strays->farthest)
        strays->farthest = farthest;
}

static void add(void *state, const struct record *record)
{
    struct search *search = state;
    struct suspect_access access;
    if (record->type != MODE_BOUNDS)
        return;
    bool is_access =
        bounds_record_read(record, decoded_at(&search->code, record->opcode_id), &access);
    search->lacks_bounds |= !is_access && bounds_record_lacks_some(record);
    if (!is_access || !access.has_bounds)
        return;
    FOR_EACH_LANE (lane, access.lanes) {
        uint64_t offset = access.addresses[lane] - access.bounds.address;
        if (offset >= access.bounds.size || offset + access.reach > access.bounds.size)
            add_stray(search, record, &access, lane);
    }
}

static void join_allocations(void *state, const struct allocation_log *log)
{
    struct search *search = state;
    if (search->strays.count > 0)
        allocation_log_copy(log, search->launch->launch_id, true, &search->allocations);
}

static bool was_live(const struct search *search, const struct allocation *allocation)
{
    return allocation && allocation->end_launch > search->launch->launch_id;
}

static void say_origin(const struct verdict *v, const char *lead, const char *key, uint32_t origin)
{
    struct buffer words = {0};
    if (origin && v->end->describe_origin)
        v->end->describe_origin(origin, &words);
    if (words.size > 0) {
        buffer_printf(&v->finding->message, ", %s at %s", lead, buffer_string(&words));
        json_put_string(&v->finding->facts, key, buffer_string(&words));
    }
    buffer_free(&words);
}

static void say_allocation(const struct verdict *v, const char *key,
                           const struct allocation *allocation)
{
    struct buffer *facts = &v->finding->facts;
    bool is_tensor = allocation->kind == ALLOCATION_BLOCK;
    buffer_printf(&v->finding->message, "%s of %" PRIu64 " bytes",
                  is_tensor ? "a tensor" : "an allocation", allocation->size);
    json_open_object(facts, key);
    json_put_string(facts, "kind", is_tensor ? "tensor" : "allocation");
    json_put_format(facts, "address", "0x%" PRIx64, allocation->address);
    json_put_unsigned(facts, "size", allocation->size);
    say_origin(v, "made", "made_at", allocation->origin);
    if (!was_live(v->search, allocation))
        say_origin(v, "freed", "freed_at", allocation->end_origin);
    json_close_object(facts);
    buffer_putc(&v->finding->message, '.');
}

static void open_finding(struct verdict *v, struct findings *findings, const char *kind,
                         enum severity severity, uint32_t opcode_id)
{
    const struct strays *strays = v->strays;
    v->finding = findings_add(findings, kind, severity, opcode_id, strays->stores);
    v->finding->group = strays->stores ? "write" : "read";
    json_put_string(&v->finding->facts, "access", v->finding->group);
    json_put_format(&v->finding->facts, "address", "0x%" PRIx64, strays->nearest);
    buffer_printf(&v->finding->message, "It %ss ", v->finding->group);
}

static void close_finding(const struct verdict *v)
{
    witness_describe(&v->strays->witness, v->search->launch, v->finding);
    buffer_printf(&v->finding->message, ", at 0x%" PRIx64 ".", v->strays->nearest);
}

/* An index that has lost its upper bits misses by 2^32 elements. */
static void say_wrap(const struct verdict *v)
{
    const struct strays *strays = v->strays;
    for (uint64_t element = 1; element <= WIDEST_ELEMENT; element *= 2) {
        if (strays->nearest + (element << 32) - strays->bounds.address >= strays->bounds.size)
            continue;
        json_put_bool(&v->finding->facts, "wraps", true);
        buffer_printf(&v->finding->message,
                      "\nThe offset has wrapped at 32 bits: with 2^32 added, it would lie within.");
        return;
    }
}

/* Libraries round their reads up to whole vectors, and discard the rest. */
static bool reads_padding(const struct verdict *v, const struct allocation *own)
{
    const struct strays *strays = v->strays;
    uint64_t room = own->kind == ALLOCATION_BLOCK ? own->room : round_up(own->size, PADDING);
    return !strays->stores && strays->farthest - own->address < room &&
           library_of(v->search->launch->kernel->mangled_name);
}

static void report_overrun(struct verdict *v, struct stray_key key, const struct allocation *own,
                           struct findings *findings)
{
    const struct strays *strays = v->strays;
    bool is_padding = reads_padding(v, own);
    uint64_t distance = key.is_before ? own->address - strays->farthest
                                      : strays->farthest + 1 - own->address - own->size;
    open_finding(v, findings, is_padding ? "padding" : "out_of_bounds",
                 is_padding ? SEVERITY_NOTE : SEVERITY_ERROR, key.opcode_id);
    json_put_unsigned(&v->finding->facts, key.is_before ? "bytes_before_start" : "bytes_past_end",
                      distance);
    buffer_printf(&v->finding->message, "as far as %" PRIu64 " byte%s %s ", distance,
                  plural_s(distance), key.is_before ? "before the start of" : "past the end of");
    say_allocation(v, "allocation", own);
    say_wrap(v);

    const uint64_t addresses[] = {strays->nearest, strays->farthest};
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        const struct allocation *other =
            allocations_find_last(&v->search->allocations, addresses[i]);
        if (!was_live(v->search, other) || other->address == own->address || other->has_blocks ||
            addresses[i] - other->address >= other->size)
            continue;
        buffer_printf(&v->finding->message, "\nThat %s ", strays->stores ? "damages" : "reads");
        say_allocation(v, "other_allocation", other);
        break;
    }
    close_finding(v);
}

/* A pointer into free space may also be one that a library has moved back from its tensor. */
static void report_freed(struct verdict *v, uint32_t opcode_id, struct findings *findings)
{
    const struct allocation_list *list = &v->search->allocations;
    const struct allocation *freed = allocations_find_last(list, v->strays->nearest);
    if (v->end->describe_origin &&
        (!freed || was_live(v->search, freed) ||
         freed != allocations_find_last(list, v->strays->bounds.address)))
        return;
    open_finding(v, findings, "use_after_free", SEVERITY_ERROR, opcode_id);
    buffer_puts(&v->finding->message, freed ? "freed memory, which was " : "freed memory.");
    if (freed)
        say_allocation(v, "allocation", freed);
    close_finding(v);
}

/* The allocation or the block that had those bounds. A graph's block may be long gone from the log,
   and a trace file has no log. */
static struct allocation owner_of(const struct search *search, struct host_memory bounds)
{
    struct allocation own = {bounds.address, bounds.size, bounds.size,
                             .end_launch = ALLOCATION_IS_LIVE};
    for (size_t i = 0; i < search->allocations.count; i++) {
        const struct allocation *each = &search->allocations.items[i];
        bool is_better = own.number == 0 || was_live(search, each) ||
                         (!was_live(search, &own) && each->number > own.number);
        if (each->address == bounds.address && each->size == bounds.size && is_better)
            own = *each;
        else if (own.number == 0 && each->has_blocks && bounds.address - each->address < each->size)
            own = (struct allocation){bounds.address, bounds.size, round_up(bounds.size, PADDING),
                                      .end_launch = ALLOCATION_IS_LIVE, .kind = ALLOCATION_BLOCK};
    }
    return own;
}

/* A graph's node keeps the bounds of its first replay. The driver may since have given their place
   to a larger allocation, or mapped more behind them. */
static bool has_outgrown(const struct search *search, const struct allocation *own,
                         uint64_t address)
{
    const struct allocation *landing = allocations_find_last(&search->allocations, address);
    return own->kind != ALLOCATION_BLOCK &&
           (!was_live(search, own) ||
            (was_live(search, landing) && landing->kind == ALLOCATION_MAPPED));
}

static void report(struct verdict *v, struct stray_key key, struct findings *findings)
{
    struct allocation own = owner_of(v->search, v->strays->bounds);
    if (v->strays->bounds.size == 0) {
        report_freed(v, key.opcode_id, findings);
    } else if (!has_outgrown(v->search, &own, v->strays->nearest)) {
        own.end_launch = ALLOCATION_IS_LIVE; /* to its graph */
        report_overrun(v, key, &own, findings);
    }
}

static bool finish(void *state, const struct launch_end *end, struct report *out, struct error *err)
{
    struct search *search = state;
    for (size_t i = 0; i < search->strays.count; i++) {
        struct stray_key key;
        dictionary_copy_key(&search->strays, i, &key);
        struct verdict verdict = {search, end, .strays = dictionary_item(&search->strays, i)};
        report(&verdict, key, &out->findings);
    }
    if (search->lacks_bounds)
        buffer_puts(&findings_add(&out->findings, "not_modelled", SEVERITY_NOTE, NO_INSTRUCTION, 0)
                         ->message,
                    "Some of its accesses have no known bounds: their pointers are not arguments, "
                    "or they go through a tensor map or a texture.");
    return !(search->failed || search->allocations.failed) || fail_memory(err);
}

static bool wants_code(const void *state)
{
    return ((const struct search *)state)->strays.count > 0;
}

static void free_state(void *state)
{
    struct search *search = state;
    dictionary_free(&search->strays);
    array_free(&search->allocations);
    decoded_free(&search->code);
    free(search);
}

const struct analysis bounds_analysis = {
    .needs = {.extra_modes = BIT(MODE_BOUNDS),
              .host_events = HOST_ALLOCATION_EVENTS | HOST_BLOCK_EVENTS},
    .command =
        {
            .name = "bounds",
            .summary = "Find accesses outside the tensor that their pointer came from",
            .description =
                "Needs a trace of `cutracer trace -a bounds`. Only the live analysis can "
                "name the lines that made and freed the memory.",
            .example_purpose = "See how far a store ran past its tensor",
            .example = "cutracer analyze bounds kernel.cutrace",
        },
    .report = REPORT_FINDINGS,
    .file_suffix = "_bounds.json",
    .start = start,
    .add = add,
    .finish = finish,
    .free = free_state,
    .wants_code = wants_code,
    .join_allocations = join_allocations,
};
