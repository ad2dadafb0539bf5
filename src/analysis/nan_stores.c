#include "analysis/nan_stores.h"

#include "sass/float_format.h"

enum stored_kind {
    STORED_NAN,
    STORED_INFINITY,
    STORED_MINUS_INFINITY,
    STORED_KINDS,
};

struct source_key {
    uint32_t opcode_id; /* of the MMA, or else of the store */
    uint16_t is_mma;
    uint16_t may_be_integer;
};

/* The first such store in the lowest warp. */
struct sighting {
    bool is_seen;
    uint32_t store;
    struct witness witness;
};

struct source {
    struct sighting of[STORED_KINDS];
};

/* What a word holds under the types that it may have. */
struct reading {
    bool has[STORED_KINDS];
    bool is_sure; /* no type reads it as finite */
};

static bool is_store(const struct sass_insn *insn)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    return sass_memory_operands(insn, memory) > 0 && memory->stores;
}

/* Numbers are not followed into or out of a separately compiled function. */
static bool hides_stores(const struct sass_insn *insn)
{
    return insn->flow == FLOW_RETURN_ABSOLUTE || insn->op == OP_SUST || insn->op == OP_SURED ||
           insn->op == OP_SUATOM || insn->op == OP_USTGR || insn->op == OP_UREDGR;
}

bool nan_stores_are_traced(const struct trace_kernel *kernel)
{
    return kernel->modes & BIT(MODE_NAN_STORE) && !kernel_leaves_out(kernel, is_store) &&
           kernel_find(kernel, hides_stores) == NO_INSTRUCTION;
}

void nan_stores_init(struct nan_stores *stores, const struct trace_launch *launch)
{
    *stores = (struct nan_stores){launch, .warps.item_size = sizeof(struct escapes),
                                  .sources.item_size = sizeof(struct source)};
}

static struct reading read_word(uint32_t word, uint32_t places)
{
    struct reading reading = {.is_sure = true};
    for (enum float_type type = 0; type < FLOAT_TYPES; type++) {
        struct float_test test = float_test_for(places, type, FLOAT_INFINITE);
        uint32_t bad = float_test_apply(test, word);
        uint32_t nans = float_test_apply(float_test_for(places, type, FLOAT_NAN), word);
        reading.has[STORED_NAN] |= nans != 0;
        reading.has[STORED_INFINITY] |= (bad & ~nans & ~word) != 0;
        reading.has[STORED_MINUS_INFINITY] |= (bad & ~nans & word) != 0;
        reading.is_sure &= bad || !test.signs;
    }
    return reading;
}

/* Such integers look like NaNs, but not like any that a GPU makes. */
static bool is_small_negative(uint32_t word)
{
    return word > 0xfff80000;
}

static void raise_escapes(struct escapes *to, struct escapes from)
{
    to->nan = (enum escape)max_u64(to->nan, from.nan);
    to->infinity = (enum escape)max_u64(to->infinity, from.infinity);
}

static struct escapes escapes_of(struct reading reading, uint32_t facts, bool follows_mma)
{
    enum escape level = reading.is_sure ? ESCAPE_SURE : ESCAPE_POSSIBLE;
    struct escapes escapes = {.nan = reading.has[STORED_NAN] ? level : ESCAPE_NONE};
    if (reading.has[STORED_INFINITY] || reading.has[STORED_MINUS_INFINITY])
        escapes.infinity = facts & STORED_MAY_BE_CHOSEN ? ESCAPE_POSSIBLE : level;
    if (follows_mma)
        raise_escapes(&escapes, (struct escapes){.infinity = escapes.nan});
    return escapes;
}

static void add_sighting(struct nan_stores *stores, const struct record *record, unsigned lane,
                         enum stored_kind kind, struct source_key key)
{
    struct source *source = dictionary_add(&stores->sources, KEY_OF(key));
    stores->failed |= !source;
    if (source && (!source->of[kind].is_seen || record->warp < source->of[kind].witness.warp))
        source->of[kind] = (struct sighting){true, record->opcode_id, witness_of(record, lane)};
}

void nan_stores_add(struct nan_stores *stores, const struct record *record)
{
    const struct record_registers *registers = &record->registers;
    uint32_t facts = record_uniform(registers, STORE_FACTS, 0);
    uint32_t mma = record_uniform(registers, STORE_MMA, 0);
    if (mma > stores->launch->kernel->instruction_count)
        mma = 0;
    struct source_key key = {mma ? mma - 1 : record->opcode_id, mma != 0,
                             (facts & STORED_MAY_BE_INTEGER) != 0};
    /* Shared memory may hold anything, so integers that come from it show nothing by themselves. */
    uint32_t doubts = facts & (STORED_MAY_BE_INTEGER | STORED_WAS_SHARED);
    bool is_typed = doubts != (STORED_MAY_BE_INTEGER | STORED_WAS_SHARED);
    struct escapes found = {0};
    FOR_EACH_LANE (lane, record->active_mask) {
        for (unsigned i = 0; i < registers->count; i++) {
            uint32_t word = registers->values[i][lane];
            if (doubts && is_small_negative(word))
                continue;
            struct reading reading =
                read_word(word, record_uniform(registers, STORE_PLACES + i, 0));
            raise_escapes(&found, escapes_of(reading, facts, mma));
            for (enum stored_kind kind = 0; kind < STORED_KINDS; kind++) {
                bool is_wanted = kind == STORED_NAN || (mma && !(facts & STORED_MAY_BE_CHOSEN));
                if (reading.has[kind] && reading.is_sure && is_typed && is_wanted)
                    add_sighting(stores, record, lane, kind, key);
            }
        }
    }
    struct escapes *escapes = facts & STORED_WAS_SHARED
                                  ? &stores->shared
                                  : dictionary_add(&stores->warps, KEY_OF(record->warp));
    stores->failed |= !escapes;
    if (escapes)
        raise_escapes(escapes, found);
}

struct escapes nan_stores_escapes(const struct nan_stores *stores, uint32_t warp)
{
    struct escapes escapes = stores->shared;
    const struct escapes *own = dictionary_find(&stores->warps, KEY_OF(warp));
    if (own)
        raise_escapes(&escapes, *own);
    return escapes;
}

static struct finding *blame_mma(struct source_key key, enum stored_kind kind,
                                 const struct sighting *sighting, struct findings *findings)
{
    static const struct {
        const char *kind;
        enum severity severity;
        const char *message;
    } wording[] = {
        [STORED_NAN] = {"nan", SEVERITY_ERROR, "a NaN. The MMA makes it, unless it is given one."},
        [STORED_INFINITY] = {"infinity", SEVERITY_ERROR,
                             "an infinity. The MMA overflows, unless it is given one."},
        [STORED_MINUS_INFINITY] = {"infinity", SEVERITY_WARNING,
                                   "minus infinity. The MMA overflows, unless a mask is added."},
    };
    enum severity severity = key.may_be_integer ? SEVERITY_WARNING : wording[kind].severity;
    struct finding *finding =
        findings_add(findings, wording[kind].kind, severity, key.opcode_id, 0);
    buffer_printf(&finding->message, "A number that is computed from its result is stored as %s",
                  wording[kind].message);
    finding_relate(finding, "store", sighting->store);
    json_put_bool(&finding->facts, FINDING_MAY_BE_PASSED_ON, true);
    return finding;
}

static struct finding *note_passing_on(uint32_t store, struct findings *findings)
{
    struct finding *finding = findings_add(findings, FINDING_PASSED_ON, SEVERITY_NOTE, store, 0);
    buffer_puts(&finding->message, "It stores a NaN that the kernel was given.");
    return finding;
}

void nan_stores_report(const struct nan_stores *stores, bool has_mask, struct findings *findings)
{
    for (size_t i = 0; i < stores->sources.count; i++) {
        const struct source *source = dictionary_item(&stores->sources, i);
        struct source_key key;
        dictionary_copy_key(&stores->sources, i, &key);
        enum stored_kind kind = 0;
        while (!source->of[kind].is_seen)
            kind++;
        if (kind == STORED_MINUS_INFINITY && has_mask)
            continue;
        struct finding *finding = key.is_mma ? blame_mma(key, kind, &source->of[kind], findings)
                                             : note_passing_on(key.opcode_id, findings);
        finding->group = "stored";
        witness_describe(&source->of[kind].witness, stores->launch, finding);
        buffer_putc(&finding->message, '.');
    }
}

void nan_stores_free(struct nan_stores *stores)
{
    dictionary_free(&stores->warps);
    dictionary_free(&stores->sources);
}

struct witness witness_of(const struct record *record, unsigned lane)
{
    return (struct witness){record->warp, {record->cta[0], record->cta[1], record->cta[2]}, lane};
}

void witness_describe(const struct witness *witness, const struct trace_launch *launch,
                      struct finding *finding)
{
    uint32_t warps = (uint32_t)max_u64(launch_warps_per_cta(launch), 1);
    uint32_t thread = witness->warp % warps * WARP_LANES + witness->lane;
    const uint32_t *cta = witness->cta;
    json_put_u32s(&finding->facts, "cta", cta, 3);
    json_put_unsigned(&finding->facts, "thread", thread);
    buffer_printf(&finding->message, "\nIn thread %u of block (%u, %u, %u)", thread, cta[0], cta[1],
                  cta[2]);
}
