/* Decides where probes go and what each one sends.
 *
 * A site covers a straight run of instructions. It ends where the active lanes can change, where
 * a guard is computed that the probe could not yet see, or where an instruction's values are
 * wanted. */
#pragma once

#include "rewrite/steps.h"

/* Whether the instruction, or the collective region that it starts, yields any record. */
bool plan_wants(const struct planner *planner, const struct function *function, uint32_t index);

/* Plans the site that starts at `index`, where `hazards` hold. */
bool plan_site(struct planner *planner, const struct function *function, uint32_t index,
               const struct sass_hazards *hazards, struct site *site, struct error *err);

/* The same for a probe that sends its event by itself, and so shares the site with no other. */
bool plan_own_site(struct planner *planner, const struct function *function, uint32_t index,
                   const struct sass_hazards *hazards, enum mode mode,
                   void (*add_steps)(struct step_builder *builder), void *state, struct site *site,
                   struct error *err);

/* How far the plan has come, so that an attempt can be taken back. */
struct planner_mark {
    size_t sites;
    size_t steps;
    size_t values;
};

struct planner_mark plan_mark(const struct planner *planner);
void plan_rewind(struct planner *planner, struct planner_mark mark);

/* Hands the arrays over; free each of them. */
struct wire_plan plan_finish(struct planner *planner);
