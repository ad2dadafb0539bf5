/* Checks that a plan and its batches can be expanded without reading out of bounds. */
#include "trace/wire.h"

#include <inttypes.h>
#include <string.h>

static bool has_valid_counts(const struct wire_step *step)
{
    unsigned count = step->value_count;
    unsigned size = step->access_size;
    switch (step->type < MODE_COUNT ? mode_payloads[step->type] : PAYLOAD_NO_RECORD) {
    case PAYLOAD_EMPTY:
        return true;
    case PAYLOAD_REGISTERS:
        return step->uniform_count <= count && step->uniform_count <= RECORD_MAX_REGISTERS &&
               count - step->uniform_count <= RECORD_MAX_REGISTERS;
    case PAYLOAD_ADDRESSES:
        return count == WIRE_CLUSTER_VALUES;
    case PAYLOAD_VALUES:
        return __builtin_popcount(size) == 1 && size <= 4 * RECORD_MAX_VALUE_WORDS &&
               count == WIRE_ADDRESS_VALUES + (size + 3) / 4;
    case PAYLOAD_TMA:
        return count >= WIRE_TMA_VALUES && count <= WIRE_TMA_VALUES + TMA_MAX_RANK;
    case PAYLOAD_TIME:
        return count >= WIRE_TIME_GUARD && count <= WIRE_TIME_VALUES;
    default:
        return false;
    }
}

static bool check_step(const struct wire_plan *plan, const struct wire_step *step,
                       uint32_t event_words, struct error *err)
{
    if (!has_valid_counts(step))
        return fail(err, "%u values do not suit record type %u", step->value_count, step->type);
    if (step->mask_word >= event_words)
        return fail(err, "its mask lies outside the event");
    if ((uint64_t)step->first_value + step->value_count > plan->value_count)
        return fail(err, "its values lie outside the plan");

    for (unsigned i = 0; i < step->value_count; i++) {
        const struct wire_value *value = &plan->values[step->first_value + i];
        bool is_descriptor = mode_payloads[step->type] == PAYLOAD_TMA && i == WIRE_TMA_DESCRIPTOR;
        unsigned words = is_descriptor || value->source == WIRE_LANES ? WARP_LANES : 1;
        if (value->source > WIRE_LANES || value->word + words > event_words)
            return fail(err, "value %u lies outside the event", i);
    }
    return true;
}

bool wire_plan_check(const struct wire_plan *plan, size_t instruction_count, struct error *err)
{
    uint32_t next_step = 0;
    for (uint32_t i = 0; i < plan->site_count; i++) {
        const struct wire_site *site = &plan->sites[i];
        if (site->event_words == 0)
            return fail(err, "site %u has an empty event", i);
        if (site->first_step != next_step || site->step_count > plan->step_count - next_step)
            return fail(err, "the steps of site %u do not follow those before them", i);

        for (uint32_t end = next_step + site->step_count; next_step < end; next_step++) {
            const struct wire_step *step = &plan->steps[next_step];
            if (step->opcode_id >= instruction_count)
                return fail(err, "step %u names instruction %u of %zu", next_step, step->opcode_id,
                            instruction_count);
            if (!check_step(plan, step, site->event_words, err))
                return fail_at(err, "step %u", next_step);
        }
    }
    return true;
}

bool wire_batch_check(const struct wire_plan *plan, const struct wire_batch *batch,
                      struct error *err)
{
    uint64_t record_count = 0;
    for (size_t at = 0; at < batch->word_count;) {
        struct wire_run run;
        if (batch->word_count - at < WIRE_RUN_WORDS)
            return fail(err, "word %zu: a run's header is cut off", at);
        memcpy(&run, batch->words + at, sizeof run);
        at += WIRE_RUN_WORDS;
        if (run.event_words > batch->word_count - at)
            return fail(err, "word %zu: the run of warp %u is cut off", at, run.warp);

        size_t whole =
            wire_measure(plan, batch->words + at, run.event_words, UINT64_MAX, &record_count);
        if (whole != run.event_words)
            return fail(err, "word %zu: not a whole event of a known site", at + whole);
        at += whole;
    }
    if (record_count != batch->record_count)
        return fail(err, "the batch holds %" PRIu64 " records, not the stated %" PRIu64,
                    record_count, batch->record_count);
    return true;
}
