/* Follows each warp's MMAs, writes to shared memory and waits. */
#include "analysis/mma/pipeline.h"

#include "analysis/access_cost.h"
#include "base/util.h"
#include "code/operands.h"
#include "sass/modifiers.h"

#include <stdlib.h>

enum {
    MAX_RUNNING = 1024,
    NO_BARRIER = 0, /* the first kilobyte is the system's */
};

void *mma_start(const struct trace_launch *launch)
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

void mma_add_early_refill(struct pipeline *pipeline, struct early_refill refill, uint32_t mma,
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

bool mma_operand_overlaps(const struct operand *operand, struct cell_range range)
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
        if (mma_operand_overlaps(dictionary_item(&pipeline->operands, warp->read_since.items[i]),
                                 key.range))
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
        if (mma_operand_overlaps(operand, range)) {
            mma_add_early_refill(pipeline, (struct early_refill){opcode_id, NO_INSTRUCTION},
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

void mma_add(void *state, const struct record *record)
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

void mma_free(void *state)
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
