#include "inject/launch/unmatched.h"

#include "inject/output/journal.h"
#include "inject/process/log.h"
#include "inject/process/session.h"
#include "run/unmatched_filters.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

static pthread_mutex_t unmatched_lock = PTHREAD_MUTEX_INITIALIZER;
static struct unmatched_filters unmatched;
static atomic_bool have_all_matched;

static _Atomic uint64_t launches;
static _Atomic uint64_t admitted;
static atomic_bool was_one_selected;
static atomic_bool was_a_warp_chosen;

void unmatched_see_kernel(const char *mangled_name)
{
    if (have_all_matched || !config_rewrites(session_config()))
        return;
    pthread_mutex_lock(&unmatched_lock);
    size_t known = unmatched.kernels.count;
    if (known == 0)
        unmatched_filters_add(&unmatched, session_config()->kernel_filters);
    unmatched_filters_see(&unmatched, span_of(mangled_name));
    struct error unused;
    if (unmatched.kernels.count > known && !have_all_matched) {
        have_all_matched = !unmatched_filters_next(&unmatched, &(size_t){0}, &unused);
        journal_kernel_name(have_all_matched ? NULL : mangled_name);
    }
    pthread_mutex_unlock(&unmatched_lock);
}

void unmatched_see_launch(const struct trace_launch *launch, bool is_admitted, bool is_selected)
{
    if (was_a_warp_chosen)
        return;
    launches++;
    admitted += is_admitted;
    if (is_selected)
        was_one_selected = true;
    if (is_selected && has_chosen_warps(launch))
        was_a_warp_chosen = true;
}

static void report_filters(void)
{
    pthread_mutex_lock(&unmatched_lock);
    unmatched_filters_add(&unmatched, session_config()->kernel_filters);
    struct error message;
    for (size_t position = 0; unmatched_filters_next(&unmatched, &position, &message);) {
        unmatched_filters_suggest(&unmatched, position, &message);
        log_warning("%s%s", message.message,
                    unmatched.kernels.count > 0 ? "" : "; this process launched none");
    }
    journal_kernel_name(NULL);
    pthread_mutex_unlock(&unmatched_lock);
}

void unmatched_report(void)
{
    const struct config *config = session_config();
    if (!config_rewrites(config))
        return;
    report_filters();
    bool has_range =
        !range_is_everything(config->launches) || !range_is_everything(config->iterations);
    if (has_range && admitted > 0 && !was_one_selected)
        log_warning("--launches and --iterations chose no launch. They count from 0; the process "
                    "made %" PRIu64 ", of which %" PRIu64 " could have been traced",
                    launches, admitted);
    if (was_one_selected && !was_a_warp_chosen)
        log_warning("--ctas and --warps chose no warp of any traced launch. They count from 0");
}

void unmatched_report_for(struct span mangled_names)
{
    if (mangled_names.size == 0)
        return;
    for (struct span name; span_take_item(&mangled_names, '\0', &name) && name.size > 0;)
        unmatched_filters_see(&unmatched, name);
    report_filters();
}
