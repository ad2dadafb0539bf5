/* Relocates one function by itself, so that a test can spoil the result and have it verified. */
#pragma once

#include "assemble.h"
#include "config/probes.h"
#include "rewrite/relocate.h"
#include "rewrite/rewrite.h"
#include "rewrite/verify/verify.h"

#include <stdlib.h>

/* `function` is decoded. It gets no spare registers, which makes its probes spill more. */
static inline struct relocated relocate_with(struct function *function, const struct config *config)
{
    struct error err;
    struct probe_set set = config_probes(config);
    struct twin_code twin = {0};
    struct planner planner = {
        .set = &set, .twin = &twin, .probe_uniform = REG_UR0 + STATE_REGISTERS};
    struct probe_channel channel = {.state = REG_UR0,
                                    .parameter = 0x300,
                                    .chunk_size = set.chunk_size,
                                    .selects_warps = set.options.selects_warps,
                                    .is_quiet = set.is_quiet};
    for (size_t i = 0; i < set.count; i++)
        assert_true(!set.probes[i]->prepare || set.probes[i]->prepare(&planner, function, &err));
    struct relocated code = {0};
    uint32_t registers = function->source->registers < 16 ? 16 : function->source->registers;
    bool ok = function_analyse(function, registers, registers, &err) &&
              relocate(function, &planner, channel, &code, &err);
    code.registers = registers;
    if (!ok || !verify(function, &code, &err)) {
        fail_msg("%s", err.message);
        abort();
    }
    twin.plan = plan_finish(&planner);
    twin_code_free(&twin);
    return code;
}

static inline struct relocated relocate_alone(struct function *function, uint32_t modes,
                                              bool selects_warps)
{
    struct config config;
    config_defaults(&config);
    config.modes = modes;
    config.warps.first = selects_warps;
    return relocate_with(function, &config);
}

/* A NOP with the word's stall and waits. */
static inline struct sass_word erased(struct sass_word word)
{
    struct sass_word nop = with(encode_nop(), SASS_STALL, sass_get(word, SASS_STALL));
    return with(nop, SASS_WAIT_MASK, sass_get(word, SASS_WAIT_MASK));
}

#define DESTINATION SASS_FIELD(16, 8)
#define SOURCE_A SASS_FIELD(24, 8)
#define SOURCE_B SASS_FIELD(32, 8)
