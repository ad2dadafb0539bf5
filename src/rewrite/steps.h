/* Builds the steps of a site. A step stands for one record, and lists the values that it needs. */
#pragma once

#include "rewrite/planner.h"

struct step_builder {
    struct planner *planner;
    const struct probe_options *options;
    void *state; /* the probe's */
    struct site *site;
    const struct function *function;
    uint32_t index;
    const struct sass_insn *insn;
    struct wire_step common;
    bool can_follow; /* whether values can be taken after the instruction */
};

/* For the steps of one instruction. Until the site is laid out, their words are capture numbers. */
struct step_builder step_builder_at(struct planner *planner, const struct function *function,
                                    uint32_t index, struct site *site);

/* A step's values are added between these two. It has WIRE_AFTER if the settings ask for that. */
struct wire_step step_start(const struct step_builder *builder);
void step_finish(struct step_builder *builder, struct wire_step *step);

/* `number` is what the record calls the value. */
void step_add_capture(struct step_builder *builder, struct capture capture, uint8_t number);
void step_add_numbered(struct step_builder *builder, sass_reg reg, uint8_t number, bool after);

static inline void step_add_register(struct step_builder *builder, sass_reg reg, bool after)
{
    step_add_numbered(builder, reg, 0, after);
}

/* Every register that the instruction reads, but for a warpgroup MMA's matrices. */
void step_add_inputs(struct step_builder *builder, struct wire_step *step);

/* The number of the capture, which is added unless the site has it. Beyond SITE_MAX_CAPTURES
   they are only counted. */
unsigned site_capture(struct site *site, struct capture capture);

/* Register `offset` of a group that starts at `first`. */
static inline sass_reg group_member(sass_reg first, unsigned offset)
{
    return reg_is_constant(first) ? first : (sass_reg)(first + offset);
}
