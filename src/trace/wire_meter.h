/* Does what wire_measure does, at a cost that goes by an event's masks and not by its records. */
#pragma once

#include "trace/wire.h"

struct wire_meter {
    struct metered_site *sites;
    uint32_t *weights;
    uint32_t site_count;
};

/* The caller frees `meter` after a failure too. */
bool wire_meter_init(struct wire_meter *meter, const struct wire_plan *plan, struct error *err);
void wire_meter_free(struct wire_meter *meter);

size_t wire_meter_measure(const struct wire_meter *meter, const uint32_t *events, size_t word_limit,
                          uint64_t record_limit, uint64_t *record_count);
