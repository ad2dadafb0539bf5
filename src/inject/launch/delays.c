#include "inject/launch/delays.h"

#include "config/settings.h"
#include "delays/delay_dump.h"
#include "delays/delay_file.h"
#include "inject/kernel/listing_queue.h"
#include "inject/process/log.h"
#include "inject/process/session.h"
#include "probes/delay/plan.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static struct delay_file replayed;
static atomic_bool has_launched;
static atomic_bool has_matched;

static pthread_mutex_t dump_lock = PTHREAD_MUTEX_INITIALIZER;
static struct delay_dump dump;
static struct buffer dump_path; /* absolute */
static bool has_saved;

static void warn_of_other_settings(void)
{
    for (size_t i = 0; i < DELAY_NOTED_VARIABLES; i++) {
        const char *variable = delay_noted_variables[i];
        if (replayed.noted[i] && !setting_getenv(variable))
            log_warning("the delay file was made with %s=%s, which this run lacks", variable,
                        replayed.noted[i]);
    }
}

/* The program may change its working directory before it launches a kernel. */
static void start_dump(const struct delay_config *config)
{
    char folder[PATH_MAX];
    if (config->dump_path[0] != '/' && getcwd(folder, sizeof folder))
        buffer_printf(&dump_path, "%s/", folder);
    buffer_puts(&dump_path, config->dump_path);
    delay_dump_init(&dump, config);
}

bool delays_start(struct error *err)
{
    struct delay_config *delay = &session_to_fill()->config.delay;
    if (!(session_config()->modes & BIT(MODE_DELAY)))
        return true;
    if (delay->load_path) {
        if (!delay_file_read(delay->load_path, DELAY_FILE_USABLE, &replayed, err))
            return fail_at(err, "CUTRACER_DELAY_LOAD_PATH");
        delay->replay = &replayed.entries;
        if (delay->seed == DELAY_UNSET)
            delay->seed = replayed.seed;
        warn_of_other_settings();
    }
    if (delay->seed == DELAY_UNSET)
        delay->seed = delay_fresh_seed();
    log_info("Delay seed: %" PRId64, delay->seed);
    if (delay->dump_path)
        start_dump(delay);
    return true;
}

/* Processes that run side by side each keep a dump of their own. */
static void save_dump(void)
{
    if (!has_saved && session_rank() > 0)
        buffer_printf(&dump_path, ".rank%d", session_rank());
    else if (!has_saved && delay_dump_is_in_use(buffer_string(&dump_path)))
        buffer_printf(&dump_path, ".pid%d", getpid());

    struct error err;
    if (!delay_dump_save(&dump, buffer_string(&dump_path), &err)) {
        char line[sizeof err.message + 64];
        snprintf(line, sizeof line, "ERROR: the delay dump was not written: %s\n", err.message);
        log_to_stderr(line, strlen(line));
    } else if (!has_saved) {
        log_info("Delay points dumped to %s", dump_path.data);
    }
    has_saved = true;
}

static void add_to_dump(struct kernel *kernel)
{
    const struct twin_code *code = &kernel->twin->code;
    const struct trace_kernel *described = kernel_listing_get(kernel);
    bool has_grown = false;
    pthread_mutex_lock(&dump_lock);
    dump.text.failed |= !described;
    for (size_t i = 0; described && i < code->function_count; i++) {
        const struct delay_plan *plan = &code->delays[i];
        has_grown |=
            delay_dump_add(&dump, &plan->entry, described->instructions + plan->first_opcode_id);
    }
    if (has_grown || !described)
        save_dump();
    pthread_mutex_unlock(&dump_lock);
}

static void report_replay(const struct kernel *kernel)
{
    const struct twin_code *code = &kernel->twin->code;
    for (size_t i = 0; i < code->function_count; i++) {
        const struct delay_plan *plan = &code->delays[i];
        if (plan->is_in_file)
            has_matched = true;
        if (plan->mismatch)
            log_warning("the delay file does not fit %.200s: %s",
                        i == 0 ? kernel->info.unmangled_name : plan->entry.name, plan->mismatch);
    }
}

static void report_cluster(const struct kernel *kernel, const uint32_t cluster[3])
{
    static atomic_bool has_warned;
    uint32_t size = cluster[0] * cluster[1] * cluster[2];
    const char *name = kernel->info.unmangled_name;
    log_info("[CLUSTER] %skernel=%s cluster_dim=(%u,%u,%u) size=%u - %s",
             size > 1 ? "" : "WARNING: ", name, cluster[0], cluster[1], cluster[2], size,
             size > 1 ? "each point delays one CTA of every cluster" : "nothing is delayed");
    if (size <= 1 && !atomic_exchange(&has_warned, true))
        log_warning("the cluster modes delay nothing in kernels without clusters, such as %.200s",
                    name);
}

void delays_before_launch(struct kernel *kernel, const struct trace_launch *launch)
{
    const struct delay_config *config = &session_config()->delay;
    if (!kernel->twin->code.delays)
        return;
    if (config->dump_path)
        add_to_dump(kernel);
    if (atomic_exchange(&kernel->delays_reported, true))
        return;
    has_launched = true;
    report_replay(kernel);
    if (delay_is_clustered(config))
        report_cluster(kernel, launch->cluster);
}

void delays_finish(void)
{
    const struct delay_config *config = &session_config()->delay;
    if (config->replay && has_launched && !has_matched)
        log_warning("nothing was delayed: no kernel that ran matches one in %s", config->load_path);
}
