#include "config/probes.h"

#include "probes/table.h"

enum {
    FEW_CTAS = 32,
};

static struct probe_options options_of(const struct config *config)
{
    return (struct probe_options){
        .modes = config->only_tortures ? 0 : config->modes,
        .after_modes = config->after_modes,
        .time_points = config->time_points,
        .categories = config->categories,
        .instr_begin = config->instr_begin,
        .instr_end = config->instr_end,
        .counts = config_profiles(config),
        .tortures = config->tortures,
        .selects_warps = config_selects_warps(config) || config_samples(config),
        .samples = config_samples(config),
        .marks_waits = config_marks_waits(config),
        .selects_few_ctas = (config->ctas.last - config->ctas.first < FEW_CTAS),
        .binary_compat = config->binary_compat,
        .has_kernel_timeout = config->kernel_timeout != 0,
        .delay = &config->delay,
    };
}

struct probe_set config_probes(const struct config *config)
{
    struct probe_options options = options_of(config);
    return probes_choose(&options);
}

struct probe_set config_light_probes(const struct config *config)
{
    struct probe_options options = options_of(config);
    options.modes = run_check_light_modes(config->checks);
    options.time_points = 0;
    options.selects_warps = options.samples = false;
    if (!run_check_light_tests(config->checks))
        options.instr_end = 0;
    return probes_choose(&options);
}
