/* Expands events to records. */
#include "trace/wire.h"

#include <stdlib.h>
#include <string.h>

enum {
    MULTICAST_MASK_SHIFT = 16,
    FIRST_SM_WITH_CLUSTERS = 90,
};

bool wire_plan_narrow(const struct wire_plan *plan, uint32_t modes, struct wire_plan *narrow,
                      struct error *err)
{
    struct wire_site *sites = calloc(plan->site_count + 1UL, sizeof *sites);
    struct wire_step *steps = calloc(plan->step_count + 1UL, sizeof *steps);
    *narrow =
        (struct wire_plan){sites, steps, plan->values, plan->site_count, 0, plan->value_count};
    if (!sites || !steps)
        return fail_memory(err);

    for (uint32_t i = 0; i < plan->site_count; i++) {
        const struct wire_site *site = &plan->sites[i];
        uint32_t first_step = narrow->step_count;
        for (uint32_t at = site->first_step; at < site->first_step + site->step_count; at++) {
            if (modes & BIT(plan->steps[at].type))
                steps[narrow->step_count++] = plan->steps[at];
        }
        sites[i] =
            (struct wire_site){first_step, narrow->step_count - first_step, site->event_words};
    }
    return true;
}

size_t wire_measure(const struct wire_plan *plan, const uint32_t *events, size_t word_limit,
                    uint64_t record_limit, uint64_t *record_count)
{
    size_t length = 0;
    while (length < word_limit && *record_count < record_limit) {
        const uint32_t *event = events + length;
        if (event[0] == 0 || event[0] > plan->site_count)
            break;
        const struct wire_site *site = &plan->sites[event[0] - 1];
        if (site->event_words > word_limit - length)
            break;
        const struct wire_step *steps = plan->steps + site->first_step;
        for (uint32_t i = 0; i < site->step_count; i++)
            *record_count += event[steps[i].mask_word] != 0;
        length += site->event_words;
    }
    return length;
}

static uint32_t value_of(const uint32_t *event, const struct wire_value *value, uint32_t lane)
{
    if (value->source == WIRE_ZERO)
        return 0;
    return event[value->word + (value->source == WIRE_LANES ? lane : 0)];
}

/* `values` is a low half followed by its high half. */
static uint64_t pair_of(const uint32_t *event, const struct wire_value *values, uint32_t lane)
{
    return (uint64_t)value_of(event, &values[1], lane) << 32 | value_of(event, &values[0], lane);
}

static void expand_registers(const uint32_t *event, const struct wire_step *step,
                             const struct wire_value *values, struct record *record)
{
    struct record_registers *registers = &record->registers;
    registers->count = step->value_count - step->uniform_count;
    registers->uniform_count = step->uniform_count;

    for (unsigned i = 0; i < registers->count; i++, values++) {
        uint32_t *lanes = registers->values[i];
        registers->numbers[i] = values->number;
        if (values->source == WIRE_LANES && record->active_mask == UINT32_MAX) {
            memcpy(lanes, event + values->word, sizeof registers->values[i]);
            continue;
        }
        memset(lanes, 0, sizeof registers->values[i]);
        FOR_EACH_LANE (lane, record->active_mask)
            lanes[lane] = value_of(event, values, lane);
    }
    for (unsigned i = 0; i < registers->uniform_count; i++, values++) {
        registers->uniform_numbers[i] = values->number;
        registers->uniform_values[i] = value_of(event, values, 0);
    }
}

static void expand_addresses(const uint32_t *event, const struct wire_step *step,
                             const struct wire_value *values, struct record *record)
{
    struct record_memory *memory = &record->memory;
    uint64_t common = pair_of(event, &values[WIRE_UNIFORM_LOW], 0) + (uint64_t)step->address_offset;
    uint64_t width_mask = step->flags & WIRE_WIDE_ADDRESS ? UINT64_MAX : UINT32_MAX;

    memory->after = step->flags & WIRE_AFTER;
    memory->space = step->space;
    memset(memory->addresses, 0, sizeof memory->addresses);
    FOR_EACH_LANE (lane, record->active_mask) {
        uint64_t base = pair_of(event, &values[WIRE_BASE_LOW], lane);
        memory->addresses[lane] = (base * step->address_scale + common) & width_mask;
    }
}

static void attribute_to_cluster(const uint32_t *event, const struct wire_step *step,
                                 const struct wire_value *values, struct record *record)
{
    struct record_memory *memory = &record->memory;
    memory->attribution = CLUSTER_SUPPORTED;
    memory->cluster_shared_mask = 0;
    memory->issuer_rank = RECORD_NO_RANK;
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        memory->target_ranks[lane] = RECORD_NO_RANK;
    if (!(step->flags & (WIRE_GENERIC_ADDRESS | WIRE_CLUSTER_ADDRESS)))
        return;

    uint32_t window = value_of(event, &values[WIRE_SHARED_WINDOW], 0);
    FOR_EACH_LANE (lane, record->active_mask) {
        uint64_t address = memory->addresses[lane];
        if (step->flags & WIRE_GENERIC_ADDRESS && address >> 32 != window)
            continue;
        memory->cluster_shared_mask |= BIT(lane);
        memory->target_ranks[lane] = (uint32_t)address >> CLUSTER_RANK_SHIFT;
        memory->issuer_rank = value_of(event, &values[WIRE_CLUSTER_RANK], 0);
    }
}

/* CUTracer's formats leave the mask out here, but the analyses need it. */
static void find_shared_lanes(const uint32_t *event, const struct wire_step *step,
                              const struct wire_value *values, struct record *record)
{
    struct record_memory *memory = &record->memory;
    uint64_t window = (uint64_t)value_of(event, &values[WIRE_SHARED_WINDOW], 0) << 32 |
                      value_of(event, &values[WIRE_CLUSTER_RANK], 0);
    memory->attribution = CLUSTER_UNSUPPORTED_ARCH;
    memory->cluster_shared_mask = 0;
    FOR_EACH_LANE (lane, step->flags & WIRE_GENERIC_ADDRESS ? record->active_mask : 0) {
        if (memory->addresses[lane] - window < MEMORY_WINDOW_BYTES)
            memory->cluster_shared_mask |= BIT(lane);
    }
}

static void expand_data(const uint32_t *event, const struct wire_step *step,
                        const struct wire_value *values, struct record *record)
{
    struct record_memory *memory = &record->memory;
    const struct wire_value *data = &values[WIRE_ADDRESS_VALUES];
    unsigned word_count = step->value_count - WIRE_ADDRESS_VALUES;
    /* A narrow load extends its value; a narrow store ignores the rest of the register. */
    bool is_narrow_store = step->access_size < 4 && !(step->flags & WIRE_LOAD);
    uint32_t kept = is_narrow_store ? BIT(8 * step->access_size) - 1 : UINT32_MAX;

    memory->is_load = step->flags & WIRE_LOAD;
    memory->access_size = step->access_size;
    memset(memory->values, 0, sizeof memory->values);
    FOR_EACH_LANE (lane, record->active_mask) {
        for (unsigned word = 0; word < word_count; word++)
            memory->values[lane][word] = value_of(event, &data[word], lane) & kept;
    }
}

static void expand_tma(const uint32_t *event, const struct wire_step *step,
                       const struct wire_value *values, struct record *record)
{
    struct record_tma *tma = &record->tma;
    uint32_t multicast = value_of(event, &values[WIRE_TMA_MULTICAST], 0);
    *tma = (struct record_tma){
        .descriptor_address = pair_of(event, &values[WIRE_TMA_ADDRESS_LOW], 0),
        .is_load = step->flags & WIRE_LOAD,
        .is_im2col = step->flags & WIRE_IM2COL,
        .is_multicast = step->flags & WIRE_MULTICAST,
        .rank = step->value_count - WIRE_TMA_VALUES,
        .multicast_mask = (uint16_t)(multicast >> MULTICAST_MASK_SHIFT),
        .shared_address = value_of(event, &values[WIRE_TMA_SHARED], 0),
        .barrier_address = value_of(event, &values[WIRE_TMA_BARRIER], 0),
    };
    memcpy(tma->descriptor, event + values[WIRE_TMA_DESCRIPTOR].word, sizeof tma->descriptor);
    for (unsigned i = 0; i < tma->rank; i++)
        tma->coordinates[i] = (int32_t)value_of(event, &values[WIRE_TMA_VALUES + i], 0);
}

static void expand_time(const uint32_t *event, const struct wire_step *step,
                        const struct wire_value *values, struct record *record)
{
    struct record_time *time = &record->time;
    *time = (struct record_time){
        .nanoseconds = pair_of(event, &values[WIRE_TIME_LOW], 0),
        .cycles = value_of(event, &values[WIRE_TIME_CYCLES], 0),
        .sm = value_of(event, &values[WIRE_TIME_SM], 0),
        .guard_mask = record->active_mask,
    };
    if (step->value_count > WIRE_TIME_GUARD)
        time->guard_mask = value_of(event, &values[WIRE_TIME_GUARD], 0);
    if (step->value_count > WIRE_TIME_DEPARTURE)
        time->probe_cycles = value_of(event, &values[WIRE_TIME_DEPARTURE], 0) - time->cycles +
                             (uint32_t)step->address_offset;
}

static void expand_payload(struct wire_cursor *cursor, const struct wire_step *step)
{
    const struct wire_value *values = cursor->plan->values + step->first_value;
    struct record *record = &cursor->record;
    switch (mode_payloads[record->type]) {
    case PAYLOAD_REGISTERS:
        expand_registers(cursor->event, step, values, record);
        break;
    case PAYLOAD_ADDRESSES:
        expand_addresses(cursor->event, step, values, record);
        if (cursor->launch->kernel->sm_family < FIRST_SM_WITH_CLUSTERS)
            find_shared_lanes(cursor->event, step, values, record);
        else
            attribute_to_cluster(cursor->event, step, values, record);
        break;
    case PAYLOAD_VALUES:
        expand_addresses(cursor->event, step, values, record);
        expand_data(cursor->event, step, values, record);
        break;
    case PAYLOAD_TMA:
        expand_tma(cursor->event, step, values, record);
        break;
    case PAYLOAD_TIME:
        expand_time(cursor->event, step, values, record);
        break;
    default:
        break;
    }
}

static void start_run(struct wire_cursor *cursor)
{
    struct wire_run run;
    memcpy(&run, cursor->next, sizeof run);
    cursor->next += WIRE_RUN_WORDS;
    cursor->run_end = cursor->next + run.event_words;

    const uint32_t *grid = cursor->launch->grid;
    uint32_t cta = run.warp / launch_warps_per_cta(cursor->launch);
    cursor->record.warp = run.warp;
    cursor->record.cta[0] = cta % grid[0];
    cursor->record.cta[1] = cta / grid[0] % grid[1];
    cursor->record.cta[2] = cta / grid[0] / grid[1];
}

static bool start_event(struct wire_cursor *cursor)
{
    while (cursor->next == cursor->run_end) {
        if (cursor->next == cursor->batch_end)
            return false;
        start_run(cursor);
    }
    const struct wire_site *site = &cursor->plan->sites[cursor->next[0] - 1];
    cursor->event = cursor->next;
    cursor->next += site->event_words;
    cursor->step = cursor->plan->steps + site->first_step;
    cursor->step_end = cursor->step + site->step_count;
    return true;
}

void wire_cursor_init(struct wire_cursor *cursor, const struct wire_plan *plan,
                      const struct trace_launch *launch, const struct wire_batch *batch)
{
    *cursor = (struct wire_cursor){
        .record.context = launch->context,
        .record.launch_id = launch->launch_id,
        .record.trace_index = batch->first_index - 1,
        .record.timestamp = batch->timestamp,
        .plan = plan,
        .launch = launch,
        .next = batch->words,
        .run_end = batch->words,
        .batch_end = batch->words + batch->word_count,
    };
}

void wire_cursor_restart(struct wire_cursor *cursor, const uint32_t *events, size_t word_count)
{
    cursor->next = events;
    cursor->run_end = cursor->batch_end = events + word_count;
}

const struct record *wire_cursor_next(struct wire_cursor *cursor)
{
    struct record *record = &cursor->record;
    for (;;) {
        while (cursor->step == cursor->step_end) {
            if (!start_event(cursor))
                return NULL;
        }
        const struct wire_step *step = cursor->step++;
        record->active_mask = cursor->event[step->mask_word];
        if (!record->active_mask)
            continue;
        record->type = step->type;
        record->opcode_id = step->opcode_id;
        record->pc = step->pc;
        record->trace_index++;
        if (BIT(record->type) & VALUE_MODES)
            expand_payload(cursor, step);
        return record;
    }
}
