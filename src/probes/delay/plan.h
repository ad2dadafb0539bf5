/* Decides which instructions of a function are delay points, and which of those are on. */
#pragma once

#include "base/array.h"
#include "probes/delay/settings.h"
#include "rewrite/probe.h"

struct delay_plan {
    struct delay_entry entry;
    uint32_t first_opcode_id;
    sass_reg visit_counter; /* a uniform register that the kernel leaves unused, or URZ */

    /* In a replay. */
    bool is_in_file;
    char *mismatch;           /* how the file fails to fit the function, or NULL */
    ARRAY(uint32_t) unlisted; /* the pcs of points that the file lacks */
};

/* Free the plan even if this fails. */
bool delay_plan_init(struct delay_plan *plan, const struct probe_options *options,
                     const struct function *function, struct error *err);
void delay_plan_free(struct delay_plan *plan);

/* The point at that instruction if it is on, else NULL. */
const struct delay_point *delay_plan_at(const struct delay_plan *plan, uint32_t index);

/* A number that follows from the seed and the point alone. */
uint64_t delay_plan_draw(const struct delay_plan *plan, const struct delay_config *config,
                         uint32_t pc);
