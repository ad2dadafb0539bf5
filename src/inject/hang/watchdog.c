#include "inject/hang/watchdog.h"

#include "base/threads.h"
#include "base/util.h"
#include "inject/hang/outside.h"
#include "inject/hang/termination.h"
#include "inject/process/log.h"
#include "inject/process/session.h"
#include "sass/waiting.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A longer gap between checks means that the process was stopped, or that the host held up the
   channel. Neither is the kernel's silence. */
#define LONGEST_CREDIT MILLISECONDS(500)

enum {
    SECONDS_TO_FIRST_HIT = 2,
    HITS_TO_END = 3,
    SECONDS_OF_GRACE = 600,
    SECONDS_TO_EXPLAIN_POLLING = 15,
};

/* A kernel may be waiting for one in another context. */
static _Atomic uint64_t heard_count;
static _Atomic uint64_t advance_count;

static const struct stop deadlock = {STOP_DEADLOCK, REASON_DEADLOCK};
static const struct stop long_wait = {STOP_DEADLOCK, REASON_LONG_WAIT};
static const struct stop kernel_timeout = {STOP_TIMEOUT, REASON_KERNEL_TIMEOUT};
static const struct stop no_data_timeout = {STOP_TIMEOUT, REASON_NO_DATA_TIMEOUT};

void watchdog_add(struct watchdog *watchdog, struct running_launch *launch)
{
    launch->is_monitored = true;
    id_map_put(&watchdog->running, (uintptr_t)launch, launch);
}

void watchdog_remove(struct watchdog *watchdog, struct running_launch *launch)
{
    id_map_remove(&watchdog->running, (uintptr_t)launch);
}

void watchdog_set_stuck(struct watchdog *watchdog, struct running_launch *launch, bool is_stuck,
                        const char *doubt)
{
    watchdog->has_advanced |= launch->is_stuck && !is_stuck;
    launch->is_stuck = is_stuck;
    launch->doubt = is_stuck ? doubt : NULL;
    if (is_stuck)
        id_map_put(&watchdog->running, (uintptr_t)launch, launch);
    else if (!launch->is_monitored)
        watchdog_remove(watchdog, launch);
}

void watchdog_note_poll(struct watchdog *watchdog, uint64_t address)
{
    if (address)
        id_map_put(&watchdog->polled, address, (void *)address);
}

struct id_map *watchdog_polled(struct watchdog *watchdog)
{
    return watchdog->stuck_for > 0 ? &watchdog->polled : NULL;
}

void watchdog_add_queued(struct watchdog *watchdog, const struct launch_files *files)
{
    if (watchdog->queued_count++ > 0 && files->launch.launch_id > watchdog->first_queued)
        return;
    watchdog->first_queued = files->launch.launch_id;
    snprintf(watchdog->first_queued_name, sizeof watchdog->first_queued_name, "%s",
             files->kernel->info.unmangled_name);
}

static void report_queue(struct supervisor *supervisor, struct stop stop)
{
    struct watchdog *watchdog = (struct watchdog *)supervisor;
    uint64_t count = watchdog->queued_count;
    watchdog->queued_count = 0;
    if (count == 0)
        return;
    outputs_wait();
    if (count == 1)
        log_warning("launch %" PRIu64 " (%s) had not begun, so its trace is incomplete: %s",
                    watchdog->first_queued, watchdog->first_queued_name, stop.reason);
    else
        log_warning("launch %" PRIu64 " (%s) and %" PRIu64 " more had not begun, so their traces "
                    "are incomplete: %s",
                    watchdog->first_queued, watchdog->first_queued_name, count - 1, stop.reason);
}

struct survey {
    const struct running_launch *oldest; /* NULL if none is running */
    bool has_waiters; /* some launch has running warps, and waits for no earlier launch */
    bool has_marked;  /* some launch is stuck by its marks, and sends nothing */
    const char *doubt;
};

static struct survey take_survey(const struct watchdog *watchdog)
{
    struct survey survey = {0};
    for (size_t i = 0; i < watchdog->running.capacity; i++) {
        const struct running_launch *launch = watchdog->running.slots[i].value;
        if (!launch)
            continue;
        if (!survey.oldest || launch->began < survey.oldest->began)
            survey.oldest = launch;
        survey.has_waiters |= launch->is_stuck || (launch->has_warps && launch->parked.count == 0);
        survey.has_marked |= launch->is_stuck;
        survey.doubt = survey.doubt ? survey.doubt : launch->doubt;
    }
    return survey;
}

/* Whether any context has raised its flag since this one last asked. */
static bool take_news(_Atomic uint64_t *count, uint64_t *known, bool *flag)
{
    uint64_t before = *known;
    *known = atomic_fetch_add(count, *flag) + *flag;
    *flag = false;
    return *known != before;
}

static void advance_timers(struct watchdog *watchdog, uint64_t now, bool has_waiters)
{
    uint64_t elapsed = min_u64(now - watchdog->last_check, LONGEST_CREDIT);
    bool heard = take_news(&heard_count, &watchdog->heard_count, &watchdog->has_heard);
    bool advanced = take_news(&advance_count, &watchdog->advance_count, &watchdog->has_advanced);
    watchdog->last_check = now;
    watchdog->silent_for = heard || !has_waiters ? 0 : watchdog->silent_for + elapsed;
    watchdog->stuck_for = advanced || !has_waiters ? 0 : watchdog->stuck_for + elapsed;
    bool works = watchdog->traits & LOOP_WORKS;
    watchdog->workless_for = works || !has_waiters ? 0 : watchdog->workless_for + elapsed;
    watchdog->has_explained &= watchdog->workless_for > 0;
    if (watchdog->stuck_for == 0) {
        watchdog->hits = 0;
        id_map_free(&watchdog->polled);
    }
}

static void report_status(const struct watchdog *watchdog, uint64_t stuck_seconds,
                          const char *outside_cause)
{
    for (size_t i = 0;
         session_config()->analyses & BIT(ANALYSIS_DEADLOCK) && i < watchdog->running.capacity;
         i++) {
        const struct running_launch *launch = watchdog->running.slots[i].value;
        if (launch)
            output_report_status(launch->output, stuck_seconds, outside_cause);
    }
}

static void announce_wait_limit(void)
{
    uint32_t timeout = session_config()->kernel_timeout;
    outputs_wait();
    if (timeout)
        log_notice("The wait may go on until the kernel timeout of %u seconds.", timeout);
    else
        log_notice("The wait may go on for ten minutes; --kernel-timeout-s sets another limit.");
}

/* An outside cause counts for a few more hits, time to hear the kernel move on. They are not
   seconds, since the process may be stopped between a question and its answer. */
static void renew_outside_cause(struct watchdog *watchdog, const struct running_launch *oldest)
{
    if (watchdog->hits == 1) {
        outside_take_cause(&watchdog->cause_count);
        watchdog->outside_cause = NULL;
    }
    outside_inquire(&watchdog->polled, output_files(oldest->output)->kernel->device.ordinal);
    const char *news = outside_take_cause(&watchdog->cause_count);
    if (news)
        watchdog->last_hit_with_cause = watchdog->hits;
    if (news || watchdog->hits >= watchdog->last_hit_with_cause + HITS_TO_END)
        watchdog->outside_cause = news;
}

static void check_for_deadlock(struct watchdog *watchdog, const struct survey *survey)
{
    const struct config *config = session_config();
    uint64_t seconds = watchdog->stuck_for / SECOND;
    if (!config->folds_loops || seconds < SECONDS_TO_FIRST_HIT + watchdog->hits)
        return;
    unsigned hits = ++watchdog->hits;
    renew_outside_cause(watchdog, survey->oldest);
    const char *any_cause = watchdog->outside_cause ? watchdog->outside_cause : survey->doubt;
    const char *outside_cause = hits < HITS_TO_END ? NULL : any_cause;
    if (hits <= HITS_TO_END)
        report_status(watchdog, seconds, outside_cause);
    if (hits == HITS_TO_END && outside_cause)
        announce_wait_limit();
    if (hits < HITS_TO_END ||
        (outside_cause && (config->kernel_timeout || seconds < SECONDS_OF_GRACE)))
        return;
    outputs_wait();
    log_notice("Deadlock sustained for %u checks; sending SIGTERM.", hits);
    termination_begin(outside_cause ? &long_wait : &deadlock);
}

/* A wait that counts its tries or reads a clock never repeats itself, and may give up at any time.
   So it is explained, but left to go on. */
static void check_for_polling(struct watchdog *watchdog)
{
    uint64_t seconds = watchdog->workless_for / SECOND;
    if (seconds < SECONDS_TO_EXPLAIN_POLLING || !(watchdog->traits & LOOP_POLLS) ||
        watchdog->hits > 0 || watchdog->has_explained)
        return;
    watchdog->has_explained = true;
    report_status(watchdog, seconds, "a count of tries or a clock, since its values keep changing");
    outputs_wait();
    if (!session_config()->kernel_timeout)
        log_notice("Such a wait is never ended; --kernel-timeout-s sets a limit.");
}

static void end_by_timeout(const struct watchdog *watchdog, const struct running_launch *oldest,
                           const struct stop *stop)
{
    const struct launch_files *files = output_files(oldest->output);
    log_notice("The launch that ran over is launch %" PRIu64 ", %.200s.", files->launch.launch_id,
               files->kernel->info.unmangled_name);
    report_status(watchdog, 0, NULL);
    termination_begin(stop);
}

static void check_timeouts(const struct watchdog *watchdog, const struct running_launch *oldest,
                           uint64_t now)
{
    const struct config *config = session_config();
    uint64_t running = (now - oldest->began) / SECOND;
    uint64_t silent = watchdog->silent_for / SECOND;
    if (config->kernel_timeout && running >= config->kernel_timeout) {
        log_notice("Kernel timeout: running for %" PRIu64
                   " seconds (limit: %u seconds); sending SIGTERM.",
                   running, config->kernel_timeout);
        end_by_timeout(watchdog, oldest, &kernel_timeout);
    } else if (config->no_data_timeout && silent >= config->no_data_timeout) {
        log_notice("No-data hang detected: no trace data received for %" PRIu64
                   " seconds (limit: %u seconds); sending SIGTERM.",
                   silent, config->no_data_timeout);
        end_by_timeout(watchdog, oldest, &no_data_timeout);
    }
}

static struct stop check(struct supervisor *supervisor)
{
    struct watchdog *watchdog = (struct watchdog *)supervisor;
    uint64_t now = monotonic_now();
    if (watchdog->review)
        watchdog->review(watchdog);
    struct survey survey = take_survey(watchdog);
    watchdog->has_heard |= survey.has_marked;
    advance_timers(watchdog, now, survey.has_waiters);
    if (!termination_cause() && survey.oldest)
        check_for_deadlock(watchdog, &survey);
    if (!termination_cause() && survey.oldest)
        check_for_polling(watchdog);
    if (!termination_cause() && survey.oldest)
        check_timeouts(watchdog, survey.oldest, now);
    watchdog->traits = 0;
    const struct stop *verdict = termination_cause();
    return verdict ? *verdict : (struct stop){0};
}

struct watchdog *watchdog_new(void)
{
    struct watchdog *watchdog = malloc(sizeof *watchdog);
    if (watchdog)
        *watchdog = (struct watchdog){.supervisor = {check, report_queue}};
    return watchdog;
}

void watchdog_free(struct watchdog *watchdog)
{
    if (!watchdog)
        return;
    id_map_free(&watchdog->running);
    id_map_free(&watchdog->polled);
    array_free(&watchdog->kept);
    mark_reader_release(watchdog->marks);
    free(watchdog);
}
