/* What feeds each warpgroup MMA, and whether its operands are left alone until it is done.
 *
 * Order counts only within a warp. What ties two warps together is worked out at the end, from
 * offsets, which are alike in every block, and from how often each has come to a named barrier. */
#include "analysis/access_cost.h"
#include "analysis/analysis.h"
#include "analysis/cells.h"
#include "analysis/wgmma_operands.h"
#include "base/dictionary.h"
#include "base/util.h"
#include "code/decoded.h"
#include "code/operands.h"
#include "sass/modifiers.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_RUNNING = 1024,
    NO_BARRIER = 0, /* the first kilobyte is the system's */
    NAMED_BARRIERS = 16,
    WARPGROUP_WARPS = 4,
};

struct multiplier {
    uint64_t count;
    uint32_t depth;
    struct cells starts[MATRICES];
};

struct writer {
    bool is_store; /* or a cp.async, and so counted on no mbarrier */
    bool feeds;    /* false for an epilogue's store, which no MMA of its warp follows */
    struct cells written;
};

struct operand_key {
    uint64_t descriptor;
    uint32_t opcode_id;
    uint32_t matrix;
};

struct operand {
    uint32_t start; /* a cell, as are the others */
    struct cell_range bounds;
    struct cells read;
    uint32_t readers; /* a bit for each warp of a block */
};

/* One use of a named barrier. */
struct meeting {
    uint32_t barrier;
    uint32_t number; /* from 1; 0 for no meeting */
};

/* Warps count its meetings alike only if each of them takes part in all. */
struct named_barrier {
    uint32_t users;   /* a bit for each warp of a block */
    uint32_t threads; /* 0 for the whole block */
    bool threads_vary;
};

struct filled_buffer {
    struct cell_range range;
    struct meeting after;
};

/* An operand of an MMA that has not been waited for. */
struct running {
    uint32_t opcode_id;
    uint32_t group;
    uint32_t operand; /* its number in `operands` */
};

ARRAY_TYPE(number_list, uint32_t);

struct warp {
    bool has_multiplied;
    uint32_t groups;      /* committed so far */
    uint32_t groups_done; /* known to have ended */
    ARRAY(struct running) running;
    struct number_list recent_writers; /* opcode ids since its last MMA, or its start */
    uint32_t awaited;                  /* the barrier that it tested last */
    uint32_t filled;                   /* the barrier of the first transfer since then */

    uint32_t block;
    uint32_t place; /* in its block */
    uint32_t meetings[NAMED_BARRIERS];
    uint32_t lanes_met;            /* divergent paths come to one meeting apart */
    struct meeting met;            /* the last that it waited at, of those wider than a warpgroup */
    bool has_met_narrowly;         /* since then */
    struct number_list read_since; /* the operands of its MMAs since `met` */
    ARRAY(struct filled_buffer) buffers; /* of its transfers */
};

/* A warpgroup came to a meeting while its MMA was still reading an operand. */
struct unfinished_key {
    struct meeting meeting;
    uint32_t operand;
    uint32_t warpgroup;
};

/* A write to what other warpgroups may have been reading, and what its warp had waited for. */
struct refill_key {
    uint32_t opcode_id;
    uint32_t warpgroup;
    struct cell_range range;
    uint32_t awaited;
    struct meeting met;
    uint32_t is_exact; /* it writes all of the range, and no narrower meeting came between */
};

struct sighting {
    uint64_t count;
    uint32_t block; /* the lowest of each */
    uint32_t opcode_id;
};

/* An arrival on `barrier` while the MMA was still reading `operand`. */
struct release {
    uint32_t arrival;
    uint32_t mma;
    uint32_t barrier;
    uint32_t operand;
};

/* What transfers write once they have waited for one barrier. */
struct guard {
    bool counts_bytes; /* then it says that a buffer is full, not that it is free */
    uint32_t transfer;
    struct cells written;
};

/* `release` is NO_INSTRUCTION where the MMA's own warp does the writing. */
struct early_refill {
    uint32_t write;
    uint32_t release;
};

struct refill_tally {
    uint64_t count;
    uint32_t mma; /* the lowest, and its lowest operand */
    uint32_t cell;
};

struct pipeline {
    const struct trace_launch *launch;
    const struct trace_kernel *kernel;
    struct decoded code;
    struct dictionary multipliers; /* by opcode_id */
    struct dictionary writers;     /* by opcode_id */
    struct dictionary operands;    /* by operand_key */
    struct dictionary warps;
    struct dictionary guards;   /* by barrier */
    struct dictionary releases; /* to a uint64_t count */
    struct dictionary early_refills;
    struct dictionary unfinished; /* unfinished_key to struct sighting */
    struct dictionary refills;    /* refill_key to struct sighting */
    struct named_barrier named[NAMED_BARRIERS];
    bool has_plain_arrivals; /* on an mbarrier, which may then be what frees a buffer */
    bool expects_copy_source;
    bool failed;
};

static void *mma_start(const struct trace_launch *launch)
{
    struct pipeline *pipeline = malloc(sizeof *pipeline);
    if (!pipeline)
        return NULL;
    *pipeline = (struct pipeline){
        .launch = launch,
        .kernel = launch->kernel,
        .unfinished.item_size = sizeof(struct sighting),
        .refills.item_size = sizeof(struct sighting),
        .multipliers.item_size = sizeof(struct multiplier),
        .writers.item_size = sizeof(struct writer),
        .operands.item_size = sizeof(struct operand),
        .warps.item_size = sizeof(struct warp),
        .guards.item_size = sizeof(struct guard),
        .releases.item_size = sizeof(uint64_t),
        .early_refills.item_size = sizeof(struct refill_tally),
    };
    decoded_init(&pipeline->code, launch->kernel);
    return pipeline;
}

static void add_early_refill(struct pipeline *pipeline, struct early_refill refill, uint32_t mma,
                             uint32_t cell, uint64_t count)
{
    struct refill_tally *tally = dictionary_add(&pipeline->early_refills, KEY_OF(refill));
    pipeline->failed |= !tally;
    if (!tally)
        return;
    if (tally->count == 0 || mma < tally->mma || (mma == tally->mma && cell < tally->cell)) {
        tally->mma = mma;
        tally->cell = cell;
    }
    tally->count += count;
}

static void add_sighting(struct pipeline *pipeline, struct dictionary *sightings, struct span key,
                         const struct warp *warp, uint32_t opcode_id)
{
    struct sighting *seen = dictionary_add(sightings, key);
    pipeline->failed |= !seen;
    if (!seen)
        return;
    bool is_first = seen->count++ == 0;
    seen->block = is_first ? warp->block : (uint32_t)min_u64(seen->block, warp->block);
    seen->opcode_id = is_first ? opcode_id : (uint32_t)min_u64(seen->opcode_id, opcode_id);
}

static void remember(struct number_list *list, uint32_t number)
{
    for (size_t i = list->count; i-- > 0;) {
        if (list->items[i] == number)
            return;
    }
    array_push(list, number);
}

static bool overlaps(const struct operand *operand, struct cell_range range)
{
    uint64_t end = min_u64(range.end, operand->bounds.end);
    for (uint64_t cell = max_u64(range.first, operand->bounds.first); cell < end; cell++) {
        if (cells_have(&operand->read, (uint32_t)cell))
            return true;
    }
    return false;
}

/* A meeting frees nothing that the warp has read after it, as the others will have too. */
static void add_refill(struct pipeline *pipeline, const struct warp *warp, struct refill_key key)
{
    for (size_t i = 0; i < warp->read_since.count; i++) {
        if (overlaps(dictionary_item(&pipeline->operands, warp->read_since.items[i]), key.range))
            key.met = (struct meeting){0};
    }
    key.warpgroup = warp->place / WARPGROUP_WARPS;
    add_sighting(pipeline, &pipeline->refills, KEY_OF(key), warp, key.opcode_id);
}

static void add_write(struct pipeline *pipeline, struct warp *warp, uint32_t opcode_id,
                      struct cell_range range, bool is_store)
{
    struct writer *writer = dictionary_add(&pipeline->writers, KEY_OF(opcode_id));
    pipeline->failed |= !writer;
    if (!writer)
        return;
    cells_add(&writer->written, range);
    writer->feeds |= !warp->has_multiplied;
    writer->is_store = is_store;
    if (!writer->feeds || !warp->has_multiplied)
        remember(&warp->recent_writers, opcode_id);

    for (size_t i = 0; i < warp->running.count; i++) {
        const struct running *read = &warp->running.items[i];
        const struct operand *operand = dictionary_item(&pipeline->operands, read->operand);
        if (overlaps(operand, range)) {
            add_early_refill(pipeline, (struct early_refill){opcode_id, NO_INSTRUCTION},
                             read->opcode_id, operand->start, 1);
            return;
        }
    }
}

static void widen(struct cell_range *bounds, struct cell_range range)
{
    bounds->first = (uint32_t)min_u64(bounds->first, range.first);
    bounds->end = (uint32_t)max_u64(bounds->end, range.end);
}

static void add_store(struct pipeline *pipeline, struct warp *warp, const struct record *record,
                      const struct sass_insn *insn)
{
    bool is_source = pipeline->expects_copy_source;
    pipeline->expects_copy_source = insn->op == OP_LDGSTS && !is_source;
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    if (is_source ||
        (insn->op != OP_STS && insn->op != OP_STSM && insn->op != OP_LDGSTS && insn->op != OP_ST))
        return;
    sass_memory_operands(insn, memory);
    uint32_t lanes = insn->op == OP_ST ? record->memory.cluster_shared_mask : record->active_mask;
    if (insn->op == OP_STSM)
        lanes &= matrix_row_lanes(memory->size);
    struct cell_range bounds = {CELLS, 0};
    FOR_EACH_LANE (lane, lanes) {
        if (insn->op == OP_ST && record->memory.target_ranks[lane] != record->memory.issuer_rank)
            continue;
        struct cell_range range =
            cell_range_of((uint32_t)record->memory.addresses[lane], memory->size);
        add_write(pipeline, warp, record->opcode_id, range, true);
        widen(&bounds, range);
    }
    if (warp->has_multiplied)
        add_refill(pipeline, warp,
                   (struct refill_key){record->opcode_id, .range = bounds, .met = warp->met});
}

/* The first transfer to a buffer waits for nobody. A later one needs a wait since the one before.
 */
static void follow_buffer(struct pipeline *pipeline, struct warp *warp, uint32_t opcode_id,
                          struct cell_range range)
{
    struct refill_key key = {opcode_id, .range = range, .awaited = warp->awaited, .met = warp->met,
                             .is_exact = !warp->has_met_narrowly};
    bool is_refill = false, is_listed = false;
    for (size_t i = 0; i < warp->buffers.count; i++) {
        struct filled_buffer *buffer = &warp->buffers.items[i];
        if (buffer->range.first >= range.end || range.first >= buffer->range.end)
            continue;
        is_refill = true;
        if (memcmp(&buffer->after, &warp->met, sizeof warp->met) == 0)
            key.met = (struct meeting){0};
        if (memcmp(&buffer->range, &range, sizeof range) == 0) {
            buffer->after = warp->met;
            is_listed = true;
        }
    }
    if (!is_listed && range.first < range.end)
        array_push(&warp->buffers, (struct filled_buffer){range, warp->met});
    if (is_refill)
        add_refill(pipeline, warp, key);
}

static struct guard *guard_at(struct pipeline *pipeline, uint32_t barrier)
{
    struct guard *guard = dictionary_add(&pipeline->guards, KEY_OF(barrier));
    pipeline->failed |= !guard;
    return guard;
}

/* A wait is taken to guard the transfers that follow it and fill one and the same barrier. */
static void add_delivery(struct pipeline *pipeline, struct warp *warp, uint32_t opcode_id,
                         struct delivery delivery)
{
    struct cell_range range = cell_range_of(delivery.address, delivery.bytes ? delivery.bytes : 1);
    uint32_t barrier = shared_offset(delivery.barrier);
    add_write(pipeline, warp, opcode_id, range, false);
    struct guard *guard = guard_at(pipeline, barrier);
    if (guard)
        guard->counts_bytes = true;

    if (warp->filled != NO_BARRIER && warp->filled != barrier)
        warp->awaited = NO_BARRIER;
    warp->filled = barrier;
    follow_buffer(pipeline, warp, opcode_id, range);
    if (warp->awaited != NO_BARRIER && (guard = guard_at(pipeline, warp->awaited))) {
        guard->transfer = (uint32_t)max_u64(guard->transfer, opcode_id);
        cells_add(&guard->written, range);
    }
}

static void describe_operand(const struct sass_insn *insn, struct operand_key key,
                             struct operand *operand)
{
    operand->start = (uint32_t)(key.descriptor % CELLS);
    operand->bounds = (struct cell_range){operand->start, operand->start + 1};
    uint32_t offsets[MAX_MATRIX_CELLS];
    for (unsigned i = wgmma_cells(insn, key.matrix, key.descriptor, offsets); i-- > 0;) {
        struct cell_range cell = cell_range_of(offsets[i], CELL_BYTES);
        cells_add(&operand->read, cell);
        widen(&operand->bounds, cell);
    }
}

static void start_reading(struct pipeline *pipeline, struct warp *warp, struct operand_key key,
                          struct cells *starts)
{
    struct operand *operand = dictionary_add(&pipeline->operands, KEY_OF(key));
    pipeline->failed |= !operand;
    if (!operand)
        return;
    if (operand->bounds.end == 0)
        describe_operand(decoded_at(&pipeline->code, key.opcode_id), key, operand);
    operand->readers |= BIT(warp->place);
    cells_add(starts, (struct cell_range){operand->start, operand->start + 1});
    uint32_t number =
        (uint32_t)(operand - (struct operand *)dictionary_item(&pipeline->operands, 0));
    remember(&warp->read_since, number);
    if (warp->running.count < MAX_RUNNING)
        array_push(&warp->running, (struct running){key.opcode_id, warp->groups, number});
}

static void credit_writers(struct pipeline *pipeline, struct warp *warp)
{
    const uint32_t *recent = warp->recent_writers.items;
    for (size_t i = warp->recent_writers.count; i-- > 0;)
        ((struct writer *)dictionary_find(&pipeline->writers, KEY_OF(recent[i])))->feeds = true;
    warp->recent_writers.count = 0;
    warp->has_multiplied = true;
}

static void add_multiply(struct pipeline *pipeline, struct warp *warp, const struct record *record,
                         const struct sass_insn *insn)
{
    struct multiplier *multiplier =
        dictionary_add(&pipeline->multipliers, KEY_OF(record->opcode_id));
    pipeline->failed |= !multiplier;
    if (!multiplier)
        return;
    for (enum matrix_name matrix = 0; matrix < MATRICES; matrix++) {
        sass_reg low = wgmma_descriptor(insn, matrix);
        if (low == REG_URZ)
            continue;
        uint64_t descriptor = (uint64_t)operand_value(&record->registers, low + 1, 0) << 32 |
                              operand_value(&record->registers, low, 0);
        start_reading(pipeline, warp, (struct operand_key){descriptor, record->opcode_id, matrix},
                      &multiplier->starts[matrix]);
    }
    multiplier->count++;
    multiplier->depth = (uint32_t)max_u64(multiplier->depth, warp->groups - warp->groups_done + 1);
    credit_writers(pipeline, warp);
}

static void add_wait(struct warp *warp, uint32_t may_remain)
{
    if (warp->groups - warp->groups_done > may_remain)
        warp->groups_done = warp->groups - may_remain;
    size_t kept = 0;
    for (size_t i = 0; i < warp->running.count; i++) {
        if (warp->running.items[i].group >= warp->groups_done)
            warp->running.items[kept++] = warp->running.items[i];
    }
    warp->running.count = kept;
}

static void add_meeting(struct pipeline *pipeline, struct warp *warp, const struct record *record,
                        struct sass_sync sync, unsigned lane)
{
    uint32_t barrier = operand_amount(&record->registers, sync.barrier, lane) % NAMED_BARRIERS;
    uint32_t threads = operand_amount(&record->registers, sync.threads, lane);
    struct named_barrier *named = &pipeline->named[barrier];
    named->threads_vary |= named->users && named->threads != threads;
    named->threads = threads;
    named->users |= BIT(warp->place);

    if (warp->meetings[barrier] == 0 || warp->lanes_met & record->active_mask) {
        warp->meetings[barrier]++;
        warp->lanes_met = 0;
    }
    warp->lanes_met |= record->active_mask;
    struct meeting meeting = {barrier, warp->meetings[barrier]};
    for (size_t i = 0; i < warp->running.count; i++) {
        struct unfinished_key key = {meeting, warp->running.items[i].operand,
                                     warp->place / WARPGROUP_WARPS};
        add_sighting(pipeline, &pipeline->unfinished, KEY_OF(key), warp, record->opcode_id);
    }
    if (!sync.waits)
        return;
    warp->has_met_narrowly = threads > 0 && threads <= WARPGROUP_WARPS * WARP_LANES;
    if (!warp->has_met_narrowly) {
        warp->met = meeting;
        warp->read_since.count = 0;
    }
    if (warp->filled != NO_BARRIER)
        warp->awaited = NO_BARRIER;
}

static void add_sync(struct pipeline *pipeline, struct warp *warp, const struct record *record,
                     const struct sass_insn *insn)
{
    struct sass_sync sync = sass_describe_sync(insn);
    unsigned lane = (unsigned)__builtin_ctz(record->active_mask);
    if (sync.kind == SYNC_NAMED_BARRIER)
        add_meeting(pipeline, warp, record, sync, lane);
    if (sync.kind != SYNC_MBARRIER_TEST && sync.kind != SYNC_MBARRIER_UPDATE)
        return;
    uint32_t barrier = shared_offset(operand_address(record, insn, lane));
    if (sync.kind == SYNC_MBARRIER_TEST) {
        warp->awaited = barrier;
        warp->filled = NO_BARRIER;
    }
    bool arrives = operand_amount(&record->registers, sync.arrivals, lane) > 0;
    pipeline->has_plain_arrivals |=
        arrives && operand_amount(&record->registers, sync.expected_bytes, lane) == 0;
    for (size_t i = 0; arrives && i < warp->running.count; i++) {
        const struct running *read = &warp->running.items[i];
        struct release release = {record->opcode_id, read->opcode_id, barrier, read->operand};
        uint64_t *count = dictionary_add(&pipeline->releases, KEY_OF(release));
        pipeline->failed |= !count;
        if (count)
            ++*count;
    }
}

static void add_operands(struct pipeline *pipeline, struct warp *warp, const struct record *record,
                         const struct sass_insn *insn)
{
    if (insn->flags & INSN_WGMMA) {
        /* To commit a group late, the compiler adds an MMA without a result. */
        if (insn->operands[0].reg != REG_RZ)
            add_multiply(pipeline, warp, record, insn);
        warp->groups += sass_get(insn->word, GROUP_SCOREBOARD) != SASS_NO_SCOREBOARD;
    } else if (insn->flags & INSN_WGMMA_WAIT) {
        add_wait(warp, insn->depbar_count);
    } else {
        add_sync(pipeline, warp, record, insn);
    }
}

static void mma_add(void *state, const struct record *record)
{
    struct pipeline *pipeline = state;
    if (!(BIT(record->type) & mma_analysis.needs.extra_modes) || !record->active_mask)
        return;
    const struct sass_insn *insn = decoded_at(&pipeline->code, record->opcode_id);
    struct warp *warp = dictionary_add(&pipeline->warps, KEY_OF(record->warp));
    pipeline->failed |= !warp;
    if (!warp)
        return;
    uint32_t warps_per_block = (uint32_t)max_u64(launch_warps_per_cta(pipeline->launch), 1);
    warp->block = record->warp / warps_per_block;
    warp->place = record->warp % warps_per_block % WARP_LANES;

    /* A st.async goes to another block, whose MMAs are not this warp's. */
    struct delivery deliveries[WARP_LANES];
    if (insn->op != OP_STAS && insn->op != OP_REDAS && operand_deliveries(record, insn, deliveries))
        add_delivery(pipeline, warp, record->opcode_id, deliveries[0]);
    else if (record->type == MODE_MEM_ADDR)
        add_store(pipeline, warp, record, insn);
    else if (record->type == MODE_OPERANDS)
        add_operands(pipeline, warp, record, insn);
}

static void find_early_releases(struct pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->releases.count; i++) {
        struct release release;
        dictionary_copy_key(&pipeline->releases, i, &release);
        const struct guard *guard = dictionary_find(&pipeline->guards, KEY_OF(release.barrier));
        const struct operand *operand = dictionary_item(&pipeline->operands, release.operand);
        if (guard && !guard->counts_bytes && cells_in_common(&guard->written, &operand->read))
            add_early_refill(pipeline, (struct early_refill){guard->transfer, release.arrival},
                             release.mma, operand->start,
                             *(const uint64_t *)dictionary_item(&pipeline->releases, i));
    }
}

static bool has_met_all(const struct pipeline *pipeline, struct meeting meeting, uint32_t warps)
{
    const struct named_barrier *named = &pipeline->named[meeting.barrier];
    uint32_t threads = (uint32_t)__builtin_popcount(named->users) * WARP_LANES;
    return meeting.number > 0 && !(warps & ~named->users) && !named->threads_vary &&
           (named->threads == 0 || named->threads == threads);
}

/* Judges a refill against the MMAs of other warpgroups, by the meeting before it. Returns false if
   that leaves doubt. A warp's own MMAs stand for those of its warpgroup. */
static bool judge_refill(struct pipeline *pipeline, struct refill_key key,
                         const struct sighting *refill, bool meetings_are_all)
{
    bool is_judged = true, is_early = false;
    for (uint32_t number = 0; number < pipeline->operands.count; number++) {
        const struct operand *operand = dictionary_item(&pipeline->operands, number);
        uint32_t own = (BIT(WARPGROUP_WARPS) - 1) << key.warpgroup * WARPGROUP_WARPS;
        uint32_t others = operand->readers & ~own;
        if (!others || !overlaps(operand, key.range))
            continue;
        if (!has_met_all(pipeline, key.met, others)) {
            is_judged = false;
            continue;
        }
        FOR_EACH_LANE (place, others) {
            struct unfinished_key wanted = {key.met, number, place / WARPGROUP_WARPS};
            const struct sighting *arrival = dictionary_find(&pipeline->unfinished, KEY_OF(wanted));
            is_judged &= !arrival;
            if (!arrival || !key.is_exact || !meetings_are_all || arrival->block != refill->block)
                continue;
            struct operand_key read;
            dictionary_copy_key(&pipeline->operands, number, &read);
            add_early_refill(pipeline, (struct early_refill){key.opcode_id, arrival->opcode_id},
                             read.opcode_id, operand->start, arrival->count);
            is_early = true;
            break;
        }
    }
    return is_judged || is_early;
}

static bool is_cluster_barrier(const struct sass_insn *insn)
{
    return sass_describe_sync(insn).kind == SYNC_CLUSTER_BARRIER;
}

/* Judges those that no mbarrier guards. Returns the first instruction that is left in doubt. */
static uint32_t judge_refills(struct pipeline *pipeline)
{
    bool meetings_are_all = !pipeline->has_plain_arrivals &&
                            kernel_find(pipeline->kernel, is_cluster_barrier) == NO_INSTRUCTION;
    uint32_t first = NO_INSTRUCTION;
    for (size_t i = 0; i < pipeline->refills.count; i++) {
        struct refill_key key;
        dictionary_copy_key(&pipeline->refills, i, &key);
        const struct guard *guard = dictionary_find(&pipeline->guards, KEY_OF(key.awaited));
        if ((!guard || guard->counts_bytes) &&
            !judge_refill(pipeline, key, dictionary_item(&pipeline->refills, i), meetings_are_all))
            first = (uint32_t)min_u64(first, key.opcode_id);
    }
    return first;
}

static void report_early_refill(struct early_refill refill, const struct refill_tally *tally,
                                struct findings *findings)
{
    bool is_release = refill.release != NO_INSTRUCTION;
    uint32_t offset = tally->cell * CELL_BYTES;
    struct finding *finding =
        findings_add(findings, is_release ? "released_early" : "refilled_early", SEVERITY_ERROR,
                     is_release ? refill.release : refill.write, tally->count);
    finding_relate(finding, "mma", tally->mma);
    finding_relate(finding, "refill", is_release ? refill.write : NO_INSTRUCTION);
    json_put_unsigned(&finding->facts, "shared_offset", offset);
    buffer_printf(&finding->message,
                  "This %s the buffer at 0x%x, which an MMA may still read.\n"
                  "No wgmma.wait_group between the two covers that MMA's group.",
                  is_release ? "arrival lets a transfer refill" : "instruction refills", offset);
}

static uint32_t opcode_id_at(const struct dictionary *instructions, size_t number)
{
    uint32_t opcode_id;
    dictionary_copy_key(instructions, number, &opcode_id);
    return opcode_id;
}

static int by_opcode_id(const struct dictionary *dictionary, size_t left, size_t right)
{
    uint32_t a = opcode_id_at(dictionary, left), b = opcode_id_at(dictionary, right);
    return compare_u64(a, b);
}

/* `order` sorts the writers. */
static void describe_matrix(const struct pipeline *pipeline, const size_t *order,
                            const struct cells *starts, enum matrix_name matrix,
                            struct finding *finding)
{
    static const char *const roles[MATRICES] = {"a_from", "b_from"};
    struct buffer *facts = &finding->facts;
    unsigned buffers = cells_in_common(starts, starts), count = 0;
    json_open_object(facts, matrix == MATRIX_A ? "a" : "b");
    json_put_string(facts, "space", buffers > 0 ? "shared" : "registers");
    json_put_unsigned(facts, "buffers", buffers);
    json_open_array(facts, "producers");
    for (size_t i = 0; i < pipeline->writers.count; i++) {
        const struct writer *writer = dictionary_item(&pipeline->writers, order[i]);
        uint32_t id = opcode_id_at(&pipeline->writers, order[i]);
        if (!writer->feeds || !cells_in_common(starts, &writer->written))
            continue;
        json_put_unsigned(facts, NULL, id);
        if (count++ < FINDING_MAX_RELATED / MATRICES)
            finding_relate(finding, roles[matrix], id);
    }
    json_close_array(facts);
    json_close_object(facts);

    buffer_printf(&finding->message, "\n%c is in ", 'A' + matrix);
    if (buffers > 0)
        buffer_printf(&finding->message, "%u shared buffer%s, filled by %u instruction%s.", buffers,
                      plural_s(buffers), count, plural_s(count));
    else
        buffer_puts(&finding->message, "registers.");
}

static void report_multipliers(struct pipeline *pipeline, struct findings *findings)
{
    size_t *order = dictionary_sort(&pipeline->writers, by_opcode_id);
    pipeline->failed |= !order;
    uint32_t depth = 0;
    for (size_t i = 0; order && i < pipeline->multipliers.count; i++) {
        const struct multiplier *multiplier = dictionary_item(&pipeline->multipliers, i);
        struct finding *finding =
            findings_add(findings, "mma", SEVERITY_NOTE, opcode_id_at(&pipeline->multipliers, i),
                         multiplier->count);
        json_put_unsigned(&finding->facts, "groups_in_flight", multiplier->depth);
        buffer_printf(&finding->message,
                      "Warps run it %" PRIu64 " time%s, with up to %u group%s in flight.",
                      multiplier->count, plural_s(multiplier->count), multiplier->depth,
                      plural_s(multiplier->depth));
        for (enum matrix_name matrix = 0; matrix < MATRICES; matrix++)
            describe_matrix(pipeline, order, &multiplier->starts[matrix], matrix, finding);
        depth = (uint32_t)max_u64(depth, multiplier->depth);
    }
    free(order);
    json_put_unsigned(&findings->facts, "groups_in_flight", depth);
    buffer_printf(&findings->summary, "Most groups of MMAs in flight in one warp: %u.\n", depth);
}

static bool is_other_mma(const struct sass_insn *insn)
{
    static const bool others[OP_COUNT] = {
        [OP_HMMA] = true,    [OP_IMMA] = true,    [OP_DMMA] = true,    [OP_BMMA] = true,
        [OP_QMMA] = true,    [OP_OMMA] = true,    [OP_UTCHMMA] = true, [OP_UTCIMMA] = true,
        [OP_UTCQMMA] = true, [OP_UTCOMMA] = true,
    };
    return others[insn->op];
}

static bool waits(const struct sass_insn *insn)
{
    enum sass_sync_kind kind = sass_describe_sync(insn).kind;
    return insn->flags & INSN_WGMMA_WAIT || kind == SYNC_MBARRIER_TEST ||
           kind == SYNC_NAMED_BARRIER;
}

static bool fills_operand(const struct pipeline *pipeline, const struct writer *writer)
{
    for (size_t i = 0; i < pipeline->operands.count; i++) {
        const struct operand *operand = dictionary_item(&pipeline->operands, i);
        if (cells_in_common(&writer->written, &operand->read))
            return true;
    }
    return false;
}

/* The first store or cp.async by which a warp that runs no MMA fills an operand. */
static uint32_t find_storing_producer(const struct pipeline *pipeline)
{
    uint32_t first = NO_INSTRUCTION;
    struct dictionary tried = {.item_size = sizeof(bool)};
    for (size_t i = 0; i < pipeline->warps.count; i++) {
        const struct warp *warp = dictionary_item(&pipeline->warps, i);
        for (size_t k = 0; !warp->has_multiplied && k < warp->recent_writers.count; k++) {
            uint32_t id = warp->recent_writers.items[k];
            const struct writer *writer = dictionary_find(&pipeline->writers, KEY_OF(id));
            if (id >= first || !writer->is_store || dictionary_find(&tried, KEY_OF(id)))
                continue;
            dictionary_add(&tried, KEY_OF(id));
            first = fills_operand(pipeline, writer) ? id : first;
        }
    }
    dictionary_free(&tried);
    return first;
}

static void report_early_refills(struct pipeline *pipeline, struct findings *findings)
{
    if (kernel_leaves_out(pipeline->kernel, waits)) {
        findings_add_narrowed(findings, "no refill is called early");
        return;
    }
    findings_add_unmodelled(findings, find_storing_producer(pipeline),
                            "This fills an operand of another warp's MMA without TMA, so it is not "
                            "checked whether the buffer was free. data_race checks that.");
    findings_add_unmodelled(findings, judge_refills(pipeline),
                            "This refills an operand of another warpgroup's MMA, and no barrier "
                            "shows whether the buffer was free. data_race checks that.");
    find_early_releases(pipeline);
    for (size_t i = 0; i < pipeline->early_refills.count; i++) {
        struct early_refill refill;
        dictionary_copy_key(&pipeline->early_refills, i, &refill);
        report_early_refill(refill, dictionary_item(&pipeline->early_refills, i), findings);
    }
}

static bool mma_finish(void *state, const struct launch_end *end, struct report *report,
                       struct error *err)
{
    (void)end;
    struct pipeline *pipeline = state;
    struct findings *findings = &report->findings;
    findings_add_unmodelled(findings, kernel_find(pipeline->kernel, is_other_mma),
                            "Only wgmma is followed, not mma.sync or tcgen05.mma such as this.");
    report_early_refills(pipeline, findings);
    report_multipliers(pipeline, findings);
    for (size_t i = 0; i < pipeline->warps.count; i++) {
        struct warp *warp = dictionary_item(&pipeline->warps, i);
        pipeline->failed |= warp->running.failed || warp->recent_writers.failed ||
                            warp->buffers.failed || warp->read_since.failed;
    }
    return !pipeline->failed || fail_memory(err);
}

static void mma_free(void *state)
{
    struct pipeline *pipeline = state;
    for (size_t i = 0; i < pipeline->warps.count; i++) {
        struct warp *warp = dictionary_item(&pipeline->warps, i);
        array_free(&warp->running);
        array_free(&warp->recent_writers);
        array_free(&warp->buffers);
        array_free(&warp->read_since);
    }
    struct dictionary *all[] = {
        &pipeline->multipliers, &pipeline->writers,    &pipeline->warps,
        &pipeline->guards,      &pipeline->releases,   &pipeline->early_refills,
        &pipeline->operands,    &pipeline->unfinished, &pipeline->refills};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        dictionary_free(all[i]);
    decoded_free(&pipeline->code);
    free(pipeline);
}

const struct analysis mma_analysis = {
    .needs.extra_modes = BIT(MODE_MEM_ADDR) | BIT(MODE_TMA) | BIT(MODE_OPERANDS),
    .command =
        {
            .name = "mma",
            .summary = "Show what feeds each wgmma, and find buffers that are refilled too early",
            .description = "Needs a trace of `cutracer trace -a mma`.",
            .example_purpose = "Check a pipeline",
            .example = "cutracer analyze mma kernel.cutrace",
        },
    .report = REPORT_FINDINGS,
    .file_suffix = "_mma.json",
    .start = mma_start,
    .add = mma_add,
    .finish = mma_finish,
    .free = mma_free,
};
