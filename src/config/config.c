/* Reads each setting of the table, then applies the rules that span several. */
#include "config/config.h"

#include "analysis/analysis.h"
#include "config/settings.h"

#include <stdlib.h>

#define UNIFORM_POSITION "CUTRACER_INSTRUMENT_IPOINT_UNIFORM"
#define POSITION_LIST "CUTRACER_INSTRUMENT_IPOINT"

enum {
    MIB = 1 << 20,
};

struct loader {
    struct config *config;
    struct buffer *summary;
    struct buffer *warnings;
    bool dump_is_chosen;
};

void config_defaults(struct config *config)
{
    *config = (struct config){.after_modes = BIT(MODE_MEM_VALUE)};
    for (const struct setting *setting = settings; setting->variable; setting++) {
        struct error never;
        if (setting->fallback)
            setting_parse(setting, setting->fallback, config, &never);
    }
}

static const char **text_field(const struct setting *setting, struct config *config)
{
    bool is_text = setting->type == SETTING_TEXT || setting->type == SETTING_PATH;
    return is_text ? (const char **)((char *)config + setting->offset) : NULL;
}

void config_free(struct config *config)
{
    for (const struct setting *setting = settings; setting->variable; setting++) {
        const char **field = text_field(setting, config);
        if (field) {
            free((char *)*field);
            *field = NULL;
        }
    }
}

bool config_parse_modes(const char *list, uint32_t *modes, struct error *err)
{
    struct config parsed;
    if (!setting_parse(setting_find("CUTRACER_INSTRUMENT"), list, &parsed, err))
        return false;
    *modes = parsed.modes;
    return true;
}

static const char *variable_in_use(struct loader *loader, const struct setting *setting)
{
    const char *old = setting->old_variable;
    if (!old || !setting_getenv(old) || setting_getenv(setting->variable))
        return setting->variable;
    buffer_printf(loader->warnings, "%s is deprecated; use %s\n", old, setting->variable);
    return old;
}

static void summarise(struct loader *loader, const struct setting *setting, const char *text)
{
    const struct config *config = loader->config;
    if (setting->offset == offsetof(struct config, dump_cubin)) {
        loader->dump_is_chosen = text != NULL;
        return;
    }
    /* The one choice that is often given by number. */
    if (setting->names == trace_format_names)
        text = trace_format_names[config->format];
    if (!text)
        text = setting->fallback ? setting->fallback : "";
    buffer_printf(loader->summary, "%s = %s (%s)\n", setting->variable, text, setting->help);
}

static bool load_setting(struct loader *loader, const struct setting *setting, struct error *err)
{
    const char *variable = variable_in_use(loader, setting);
    const char *text = setting_getenv(variable);
    struct error problem;
    if (text && !setting_parse(setting, text, loader->config, &problem)) {
        if (!setting->is_lenient)
            return fail(err, "%s: %s", variable, problem.message);
        buffer_printf(loader->warnings, "%s: %s; %s%s\n", variable, problem.message,
                      setting->fallback ? "using " : "ignoring it",
                      setting->fallback ? setting->fallback : "");
        if (setting->type != SETTING_SET)
            text = NULL;
    }
    summarise(loader, setting, text);

    /* A program may overwrite its environment, as those that set their title do. */
    const char **field = text_field(setting, loader->config);
    if (field && text)
        *field = strdup(text);
    return !field || !text || *field || fail_memory(err);
}

static bool set_position(struct loader *loader, uint32_t modes, struct span position,
                         struct error *err)
{
    static const char *const words[] = {"before", "after", NULL};
    static const char *const letters[] = {"a", "b", NULL};
    struct config *config = loader->config;

    int is_after = names_find(words, position);
    int letter = names_find(letters, position);
    if (letter >= 0) {
        is_after = letter != config->binary_compat;
        buffer_printf(loader->summary, "Probe position '%.*s' means %s the instruction\n",
                      SPAN_ARGS(position), words[is_after]);
    }
    if (is_after < 0)
        return fail(err, "'%.*s' is not one of before, after, a, b", SPAN_ARGS(position));
    config->after_modes = is_after ? config->after_modes | modes : config->after_modes & ~modes;
    return true;
}

/* The modes as typed, then those that only an analysis brings in. */
struct mode_order {
    enum mode modes[MODE_COUNT];
    size_t typed;
    size_t count;
    uint32_t members;
};

static void order_add(struct mode_order *order, enum mode mode)
{
    if (!(order->members & BIT(mode)))
        order->modes[order->count++] = mode;
    order->members |= BIT(mode);
}

static struct mode_order order_modes(const struct config *config)
{
    struct mode_order order = {0};
    const char *typed = setting_getenv("CUTRACER_INSTRUMENT");
    struct span rest = span_of(typed ? typed : "");
    for (struct span name; list_take(&rest, &name);)
        order_add(&order, (enum mode)names_find(mode_names, name));
    order.typed = order.count;
    for (unsigned kind = 0; analysis_table[kind]; kind++) {
        for (enum mode mode = 0; config->analyses & BIT(kind) && mode < MODE_COUNT; mode++) {
            if (analysis_table[kind]->needs.modes & BIT(mode))
                order_add(&order, mode);
        }
    }
    return order;
}

static void resolve_modes(struct config *config, uint32_t modes)
{
    config->modes = modes;
    config->compatible_modes = modes & ~NATIVE_MODES;
    if (modes & BIT(MODE_TIME))
        config->time_points = DEFAULT_TIME_POINTS;
    for (unsigned kind = 0; analysis_table[kind]; kind++) {
        if (config->analyses & BIT(kind)) {
            config->modes |= analysis_table[kind]->needs.extra_modes;
            config->time_points |= analysis_table[kind]->needs.time_points;
        }
    }
    /* Blocks outside a deep twin's sample get the light tests. */
    if (config_has_light_twins(config))
        config->modes |= run_check_light_tests(config->checks);
    if (config->checks)
        config->compatible_modes = config->modes;
}

static bool load_position_list(struct loader *loader, const char *list,
                               const struct mode_order *order, struct error *err)
{
    size_t count = 0;
    struct span rest = span_of(list);
    for (struct span position; list_take(&rest, &position); count++) {
        struct error problem;
        if (count < order->count &&
            !set_position(loader, BIT(order->modes[count]), position, &problem))
            buffer_printf(loader->warnings, POSITION_LIST ": %s; %s keeps its default\n",
                          problem.message, mode_names[order->modes[count]]);
    }
    if (count < order->typed || count > order->count)
        return fail(err, POSITION_LIST ": needs one position for each mode (%zu), but has %zu",
                    count < order->typed ? order->typed : order->count, count);
    return true;
}

static bool load_positions(struct loader *loader, const struct mode_order *order, struct error *err)
{
    const char *uniform = setting_getenv(UNIFORM_POSITION);
    const char *list = setting_getenv(POSITION_LIST);
    if (uniform && list)
        return fail(err, UNIFORM_POSITION " and " POSITION_LIST " are both set; keep one");
    if (list)
        return load_position_list(loader, list, order, err);
    return !uniform ||
           set_position(loader, BIT(MODE_COUNT) - 1, span_trim(span_of(uniform)), err) ||
           fail_at(err, UNIFORM_POSITION);
}

static void resolve_dump(struct loader *loader)
{
    struct config *config = loader->config;
    if (!loader->dump_is_chosen)
        config->dump_cubin = config_rewrites(config) && !config->checks;
    buffer_printf(loader->summary, "CUTRACER_DUMP_CUBIN = %s%s\n",
                  config->dump_cubin ? "enabled" : "disabled",
                  loader->dump_is_chosen ? "" : " (auto)");
}

static bool is_narrowed(const struct config *config)
{
    return config->categories || config->instr_begin > 0 || config->instr_end < UINT32_MAX ||
           !range_is_everything(config->ctas) || !range_is_everything(config->warps);
}

static bool check_profile(const struct config *config, struct error *err)
{
    if (config_profiles(config) && config->tortures)
        return fail(err, "instr_profile does not run under CUTRACER_TORTURE");
    if (config_profiles(config) && is_narrowed(config))
        return fail(err, "instr_profile counts every instruction of every warp, so it takes no "
                         "categories, instruction interval, CTAs or warps");
    return true;
}

static void warn_of_surprises(const struct config *config, struct buffer *warnings)
{
    bool traces_values = config->compatible_modes & BIT(MODE_MEM_VALUE) && !config->checks;
    if (traces_values && (config->compatible_modes & BIT(MODE_MEM_ADDR)))
        buffer_puts(warnings, "mem_addr_trace and mem_value_trace are both on; mem_value_trace "
                              "alone records the addresses too\n");
    if (traces_values && !(config->after_modes & BIT(MODE_MEM_VALUE)))
        buffer_puts(warnings, "mem_value_trace is set to before the instruction, where a load's "
                              "value has not arrived yet\n");
    if (config->instr_begin >= config->instr_end)
        buffer_puts(warnings, "INSTR_BEGIN is not below INSTR_END, so nothing is recorded\n");

    bool events_have_stacks =
        config->kernel_events == EVENTS_DEDUP || config->kernel_events == EVENTS_FULL;
    if (events_have_stacks && config->callstack == CALLSTACK_OFF)
        buffer_puts(warnings, "CUTRACER_KERNEL_EVENTS asks for call stacks, but "
                              "CUTRACER_CPU_CALLSTACK is 0; events will have none\n");
}

/* The checks choose what to record, and keep no trace. */
static bool resolve_checks(struct config *config, struct error *err)
{
    if (!config->checks)
        return true;
    if (config->modes || config->analyses || config->tortures || is_narrowed(config))
        return fail(err, "the checks choose what to record, so they take no modes, analyses, "
                         "torture, categories, instruction interval, CTAs or warps");
    config->analyses = run_check_analyses(config->checks);
    config->format = FORMAT_NONE;
    return true;
}

void config_all_checks(struct config *config)
{
    config->checks = BIT(RUN_CHECKS) - 1;
    config->analyses = run_check_analyses(config->checks);
    resolve_modes(config, order_modes(config).members);
}

void config_only_torture(struct config *config)
{
    config->tortures = config->only_tortures = true;
    config->modes = config->compatible_modes = BIT(MODE_OPCODE);
    config->format = FORMAT_NONE;
}

/* Silence and repetition mean something only if every step of every warp is seen. */
static void resolve_guards(struct config *config, struct buffer *warnings)
{
    bool seeks_deadlocks = false;
    uint32_t wanted = 0; /* BIT(enum wanted_records) */
    for (unsigned kind = 0; analysis_table[kind]; kind++) {
        const struct analysis_needs *needs = &analysis_table[kind]->needs;
        if (!(config->analyses & BIT(kind)))
            continue;
        seeks_deadlocks |= needs->folds_loops;
        wanted |= BIT(needs->records);
        if (!(needs->folds_loops && is_narrowed(config)))
            config->host_events |= needs->host_events;
    }
    config->keeps_last_records = wanted & BIT(LAST_RECORDS) && !(wanted & BIT(ALL_RECORDS));
    config->folds_loops = seeks_deadlocks && !is_narrowed(config);
    if (seeks_deadlocks && is_narrowed(config))
        buffer_puts(warnings,
                    "deadlock_detection cannot tell a hang when instructions or warps are "
                    "left out; it only explains a kernel timeout\n");
    if (is_narrowed(config) || !(config->modes & (BIT(MODE_OPCODE) | BIT(MODE_REG))) ||
        (config->checks && !seeks_deadlocks))
        config->no_data_timeout = 0;

    if (config->kernel_timeout && config_profiles(config) && !config->modes)
        buffer_puts(warnings, "CUTRACER_KERNEL_TIMEOUT_S has no effect with instr_profile alone\n");
    if (config->tortures && !config_rewrites(config))
        config_only_torture(config);
    /* A twin that records nothing still tells when its warps begin and end. */
    if (config->kernel_timeout && !config_rewrites(config)) {
        config->modes = config->compatible_modes = BIT(MODE_OPCODE);
        config->instr_begin = config->instr_end = 0;
        config->format = FORMAT_NONE;
    }
}

bool config_load(struct config *config, struct buffer *summary, struct buffer *warnings,
                 struct error *err)
{
    struct loader loader = {.config = config, .summary = summary, .warnings = warnings};
    config_defaults(config);
    for (const struct setting *setting = settings; setting->variable; setting++) {
        if (!load_setting(&loader, setting, err))
            return false;
    }

    if (!resolve_checks(config, err))
        return false;
    struct mode_order order = order_modes(config);
    resolve_modes(config, order.members);
    config->regions_are_chosen = setting_getenv("CUTRACER_REGIONS") != NULL;
    config->size_limit *= MIB;
    config->hang_limit *= MIB;
    if ((int64_t)config->channel_records < 0)
        config->channel_records = 0;
    resolve_dump(&loader);
    if (!check_profile(config, err) || !load_positions(&loader, &order, err) ||
        !delay_config_resolve(&config->delay, config->modes & BIT(MODE_DELAY), warnings, err))
        return false;
    warn_of_surprises(config, warnings);
    resolve_guards(config, warnings);
    return true;
}
