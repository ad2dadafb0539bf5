#include "self_test/checks.h"

#define INSTRUMENT "CUTRACER_INSTRUMENT"
#define ANALYSIS "CUTRACER_ANALYSIS"

/* Somewhat above DELAY_SHORTEST_NS, since the GPU's timer moves in steps. */
#define DELAYS                                                                                     \
    {"KERNEL_FILTERS", "waits"}, {ANALYSIS, "random_delay"}, {"CUTRACER_DELAY_NS", "400000"},      \
    {                                                                                              \
        "CUTRACER_DELAY_ENABLE_PROB", "1"                                                          \
    }

const char *const check_names[] = {
    "opcodes",  "selection", "registers", "memory",         "tma",     "races", "nans", "times",
    "timeline", "counts",    "delays",    "cluster-delays", "torture", NULL,
};

const struct check checks[CHECK_COUNT] = {
    [CHECK_OPCODES] = {BIT(MODE_OPCODE), .settings = {{INSTRUMENT, "opcode_only"}}},
    [CHECK_SELECTION] = {BIT(MODE_OPCODE), .selects_ctas = true,
                         .settings = {{INSTRUMENT, "opcode_only"}}},
    [CHECK_REGISTERS] = {BIT(MODE_REG), .settings = {{INSTRUMENT, "reg_trace"}}},
    [CHECK_MEMORY] = {BIT(MODE_MEM_ADDR) | BIT(MODE_MEM_VALUE),
                      .settings = {{INSTRUMENT, "mem_addr_trace,mem_value_trace"}}},
    [CHECK_TMA] = {BIT(MODE_TMA), .needs_clusters = true, .settings = {{INSTRUMENT, "tma_trace"}}},
    [CHECK_RACES] = {BIT(MODE_RACE) | BIT(MODE_OPERANDS),
                     .settings = {{INSTRUMENT, "race_trace,operand_trace"}}},
    [CHECK_NANS] = {BIT(MODE_NAN), .settings = {{INSTRUMENT, "nan_trace"}}},
    [CHECK_TIMES] = {BIT(MODE_TIME), .settings = {{INSTRUMENT, "opcode_only,gpu_time"}}},
    [CHECK_TIMELINE] = {BIT(MODE_TIME), .selects_ctas = true, .settings = {{ANALYSIS, "timeline"}}},
    [CHECK_COUNTS] = {.settings = {{ANALYSIS, "instr_profile"}}},
    [CHECK_DELAYS] = {.settings = {DELAYS, {"CUTRACER_DELAY_MIN_NS", "300000"}}},
    [CHECK_CLUSTER_DELAYS] = {.needs_clusters = true,
                              .settings = {DELAYS, {"CUTRACER_DELAY_MODE", "cluster_fixed"}}},
    [CHECK_TORTURE] = {BIT(MODE_OPCODE),
                       .settings = {{INSTRUMENT, "opcode_only"}, {"CUTRACER_TORTURE", "1"}}},
};

bool check_is_needed(enum check_id id, const struct config *config)
{
    bool delays = config->modes & BIT(MODE_DELAY);
    switch (id) {
    case CHECK_OPCODES: /* it is also the hardest test of the channel, which every mode uses */
        return config->modes != 0;
    case CHECK_SELECTION:
        return config_selects_warps(config) || config_samples(config);
    case CHECK_TIMES:
        return config->modes & BIT(MODE_TIME) && config->modes != BIT(MODE_TIME);
    case CHECK_TIMELINE:
        return config->modes == BIT(MODE_TIME);
    case CHECK_COUNTS:
        return config_profiles(config);
    case CHECK_DELAYS:
        return delays;
    case CHECK_CLUSTER_DELAYS:
        return delays && delay_is_clustered(&config->delay);
    case CHECK_TORTURE: /* every probe borrows registers */
        return config_rewrites(config);
    default:
        return config->modes & checks[id].modes;
    }
}
