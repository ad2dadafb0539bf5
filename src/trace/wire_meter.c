#include "trace/wire_meter.h"

#include "base/util.h"

#include <stdlib.h>

enum {
    PLAIN_EVENT_WORDS = 2, /* the site and one mask */
};

struct metered_site {
    uint32_t event_words;
    uint32_t mask_end;       /* no mask lies at or after this word */
    const uint32_t *weights; /* by word: the records that it stands for, unless it is 0 */
};

static uint32_t mask_end_of(const struct wire_plan *plan, const struct wire_site *site)
{
    uint64_t end = min_u64(site->event_words, PLAIN_EVENT_WORDS);
    for (uint32_t i = 0; i < site->step_count; i++)
        end = max_u64(end, plan->steps[site->first_step + i].mask_word + 1U);
    return (uint32_t)end;
}

bool wire_meter_init(struct wire_meter *meter, const struct wire_plan *plan, struct error *err)
{
    size_t weight_count = 0;
    for (uint32_t i = 0; i < plan->site_count; i++)
        weight_count += mask_end_of(plan, &plan->sites[i]);
    *meter = (struct wire_meter){
        .sites = calloc(plan->site_count + 1UL, sizeof *meter->sites),
        .weights = calloc(weight_count + 1, sizeof *meter->weights),
        .site_count = plan->site_count,
    };
    if (!meter->sites || !meter->weights)
        return fail_memory(err);

    uint32_t *weights = meter->weights;
    for (uint32_t i = 0; i < plan->site_count; i++) {
        const struct wire_site *site = &plan->sites[i];
        meter->sites[i] =
            (struct metered_site){site->event_words, mask_end_of(plan, site), weights};
        for (uint32_t step = 0; step < site->step_count; step++)
            weights[plan->steps[site->first_step + step].mask_word]++;
        weights += meter->sites[i].mask_end;
    }
    return true;
}

void wire_meter_free(struct wire_meter *meter)
{
    free(meter->sites);
    free(meter->weights);
    *meter = (struct wire_meter){0};
}

size_t wire_meter_measure(const struct wire_meter *meter, const uint32_t *events, size_t word_limit,
                          uint64_t record_limit, uint64_t *record_count)
{
    uint64_t records = *record_count;
    size_t length = 0;
    while (length < word_limit && records < record_limit) {
        const uint32_t *event = events + length;
        if (event[0] - 1 >= meter->site_count)
            break;
        const struct metered_site *site = &meter->sites[event[0] - 1];
        if (site->event_words > word_limit - length)
            break;

        /* On this path the processor reaches the next event without waiting for the site. */
        if (site->event_words == PLAIN_EVENT_WORDS) {
            records += site->weights[0] + (event[1] ? site->weights[1] : 0);
            length += PLAIN_EVENT_WORDS;
            continue;
        }
        for (uint32_t word = 0; word < site->mask_end; word++)
            records += (uint64_t)(event[word] != 0) * site->weights[word];
        length += site->event_words;
    }
    *record_count = records;
    return length;
}
