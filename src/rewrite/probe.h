/* What the rewriter asks of a probe. Each probe is a file of src/probes. */
#pragma once

#include "base/modes.h"
#include "code/function.h"
#include "trace/twin_parameter.h"

struct delay_config;
struct inserter;
struct planner;
struct probe_set;
struct scratch;
struct step_builder;

/* The settings that bear on a twin's code. */
struct probe_options {
    uint32_t modes;       /* BIT(enum mode) */
    uint32_t after_modes; /* those whose values are taken after the instruction */
    uint32_t time_points; /* BIT(enum time_point) */
    uint32_t categories;  /* BIT(enum category); 0 for no filter */
    uint32_t instr_begin;
    uint32_t instr_end;
    bool counts;
    bool tortures;
    bool selects_warps;
    bool samples;     /* it selects blocks, but not for the probes that send rarely */
    bool marks_waits; /* see trace/mark_layout.h */
    bool is_checked;  /* so the host counts what is not covered, and the events need not say */
    bool selects_few_ctas;
    bool binary_compat;
    bool has_kernel_timeout;
    const struct delay_config *delay;
};

/* Every hook is optional. `state` is `state_size` bytes, zeroed for each attempt at a function. */
struct probe {
    enum mode mode;
    bool (*is_on)(const struct probe_options *options); /* for a probe that has no mode */
    void (*size_chunks)(struct probe_set *set);
    size_t state_size;
    uint32_t parameter_regions; /* BIT(enum parameter_region); 0 stands for the channel alone */
    bool sends_rarely;          /* a healthy warp has no event of it */

    /* A probe that only yields records needs these two. Its steps join those of the other modes in
       one event, and the rewriter emits the code. Without `wants`, it wants every instruction. */
    bool (*wants)(const struct probe_options *options, const struct function *function,
                  uint32_t index);
    void (*add_steps)(struct step_builder *builder);
    bool leads;           /* its records come ahead of the other modes' */
    bool wants_never_run; /* it is also asked about an instruction whose guard never holds */

    /* The rest is for a probe that emits its own code. `prepare` is called once for each function,
       and `begin` before each attempt at it. `end` follows the attempt, if there is a state. */
    bool (*prepare)(struct planner *planner, struct function *function, struct error *err);
    bool (*begin)(struct inserter *in, void *state, struct error *err);
    void (*end)(struct inserter *in, void *state, bool succeeded);
    void (*emit_prologue)(struct inserter *in, void *state);

    /* Both stand before the instruction: one ahead of the event's probe, the other behind it. */
    bool (*emit_before)(struct inserter *in, void *state, uint32_t index, struct error *err);
    bool (*emit_last)(struct inserter *in, void *state, uint32_t index, struct error *err);

    /* Before an EXIT, while the warp still has its chunk. */
    void (*emit_exit)(struct inserter *in, void *state, const struct scratch *scratch,
                      uint32_t index);

    /* Last before an EXIT, when its lanes are no longer among the warp's STATE_LANES. */
    void (*emit_exited)(struct inserter *in, void *state, const struct scratch *scratch);
};

enum {
    MAX_PROBES = 32,
};

struct probe_set {
    struct probe_options options;
    const struct probe *probes[MAX_PROBES]; /* in the order of their code and of their records */
    size_t count;
    uint32_t parameter_regions; /* all that they ask for */
    uint32_t leading_modes;
    uint32_t chunk_size;
    uint32_t spare_room; /* the bytes at the end of a chunk that channel_emit_reserve leaves free */
    bool is_quiet;       /* see trace/channel_layout.h */
};

static inline bool probe_set_uses(const struct probe_set *set, enum parameter_region region)
{
    return set->parameter_regions & BIT(region);
}

/* Whether the instruction is in the user's interval and categories. */
static inline bool probe_options_select(const struct probe_options *options,
                                        const struct function *function, uint32_t index)
{
    return index >= options->instr_begin && index < options->instr_end &&
           (!options->categories || options->categories & function->insns[index].categories);
}
