#include "inject/hang/stalls.h"

#include "base/threads.h"
#include "base/util.h"
#include "inject/hang/marked_waits.h"
#include "inject/hang/outside.h"
#include "inject/hang/streams.h"
#include "inject/hang/termination.h"
#include "inject/process/counts.h"
#include "inject/process/log.h"
#include "inject/process/manifest.h"
#include "inject/process/origins.h"

#include <inttypes.h>

#define TICK MILLISECONDS(250)
#define LONGEST_CREDIT (2 * TICK) /* a longer gap means that the process was stopped */
#define STALL (10 * SECOND)
#define WORTH_A_LOOK MILLISECONDS(700)

ARRAY_TYPE(launch_list, struct watched_launch *);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct watched_launch *oldest, *newest;
static uint64_t ended_count;
static void (*tick)(void);

static bool has_stalled(const struct watched_launch *launch)
{
    return launch->running_for >= STALL && session_config()->checks & BIT(RUN_CHECK_HANG);
}

/* With the lock held. */
static void set_sight(struct watched_launch *launch, bool is_unseen, bool is_stuck)
{
    outside_count_unseen((is_unseen && !is_stuck) - (launch->is_unseen && !launch->is_stuck));
    launch->is_unseen = is_unseen;
    launch->is_stuck = is_stuck;
}

void stalls_add(struct watched_launch *launch)
{
    pthread_mutex_lock(&lock);
    launch->older = newest;
    *(newest ? &newest->newer : &oldest) = launch;
    newest = launch;
    pthread_mutex_unlock(&lock);
}

void stalls_begin(struct watched_launch *launch, bool is_unseen)
{
    pthread_mutex_lock(&lock);
    launch->began = monotonic_now();
    launch->has_begun = true;
    set_sight(launch, is_unseen, false);
    pthread_mutex_unlock(&lock);
}

void stalls_set_followed(struct watched_launch *launch, bool is_followed)
{
    pthread_mutex_lock(&lock);
    launch->is_followed = is_followed;
    pthread_mutex_unlock(&lock);
}

static void let_go(struct watched_launch *launch)
{
    if (launch->running)
        watchdog_set_stuck(launch->watchdog, launch->running, false, NULL);
    launch->running = NULL;
}

void stalls_lose_sight(struct watched_launch *launch)
{
    let_go(launch);
    pthread_mutex_lock(&lock);
    launch->is_followed = false;
    set_sight(launch, true, false);
    pthread_mutex_unlock(&lock);
}

void stalls_remove(struct watched_launch *launch, bool has_ended)
{
    let_go(launch);
    if (launch->was_adopted)
        streams_end_launch(launch->info.launch_id);
    pthread_mutex_lock(&lock);
    if (has_ended && has_stalled(launch)) {
        manifest_write_stall(&launch->info, launch->running_for / SECOND, true);
        log_notice("Launch %" PRIu64 " has ended after all.", launch->info.launch_id);
    }
    ended_count += has_ended;
    *(launch->older ? &launch->older->newer : &oldest) = launch->newer;
    *(launch->newer ? &launch->newer->older : &newest) = launch->older;
    set_sight(launch, false, false);
    pthread_mutex_unlock(&lock);
}

/* A kernel that the tracer has left out may run beside it, in a graph or by programmatic launch. */
static void adopt(struct watched_launch *launch)
{
    if (launch->was_adopted || !launch->kernel->is_light)
        return;
    launch->was_adopted = true;
    streams_adopt_launch(launch->stream, launch->info.launch_id,
                         counts_total(COUNT_DECLINED) + counts_total(COUNT_UNSELECTED) > 0);
}

static void act_on_marks(struct watched_launch *launch, struct marked_launch *marked,
                         bool can_be_stuck)
{
    if (!launch->running && marked->waits.count > 0)
        launch->running = launch->open(launch);
    bool is_stuck = launch->running && marked->is_stuck && can_be_stuck;
    pthread_mutex_lock(&lock);
    set_sight(launch, launch->is_unseen, is_stuck);
    uint64_t stalled_seconds = has_stalled(launch) ? launch->running_for / SECOND : 0;
    pthread_mutex_unlock(&lock);
    if (!launch->running)
        return;

    bool has_waits = marked->waits.count > 0;
    output_note_waits(launch->running->output, &marked->waits);
    watchdog_set_stuck(launch->watchdog, launch->running, is_stuck, marked->doubt);
    if (is_stuck) {
        adopt(launch);
        for (size_t i = 0; i < marked->polled.count; i++)
            watchdog_note_poll(launch->watchdog, marked->polled.items[i]);
    } else if (has_waits && stalled_seconds > 0 && !launch->was_explained) {
        launch->was_explained = true;
        output_report_status(launch->running->output, 0,
                             "a warp that still runs, or by a count of tries or a clock");
    }
}

/* Launches that end show that the program is at work, perhaps on what these wait for. A warp of no
   known launch may be one of theirs that has lost its mark. */
static void judge_launches(struct watchdog *watchdog, const struct launch_list *begun,
                           struct mark_copies copies, uint64_t ended)
{
    struct marked_launch *marked = calloc(begun->count, sizeof *marked);
    size_t known_warps = 0;
    for (size_t i = 0; marked && i < begun->count; i++) {
        const struct watched_launch *launch = begun->items[i];
        marked_launch_judge(&marked[i], copies, launch->route, &launch->kernel->twin->code);
        known_warps += marked[i].warp_count;
    }
    bool can_be_stuck =
        known_warps == marks_count_holders(copies.newer) && ended == watchdog->ended_count;
    watchdog->ended_count = ended;
    for (size_t i = 0; marked && i < begun->count; i++) {
        if (begun->items[i]->is_unseen)
            act_on_marks(begun->items[i], &marked[i], can_be_stuck);
        marked_launch_free(&marked[i]);
    }
    free(marked);
}

/* Only the caller can end a launch that has begun in its context, so they outlast the lock. */
void stalls_review(struct watchdog *watchdog)
{
    struct launch_list begun = {0};
    bool is_worth_a_look = false;
    uint64_t now = monotonic_now();
    pthread_mutex_lock(&lock);
    for (struct watched_launch *launch = oldest; launch; launch = launch->newer) {
        if (launch->watchdog != watchdog || !launch->has_begun ||
            !launch->kernel->twin->code.keeps_marks)
            continue;
        array_push(&begun, launch);
        is_worth_a_look |= launch->is_unseen && now >= launch->began + WORTH_A_LOOK;
    }
    uint64_t ended = ended_count;
    pthread_mutex_unlock(&lock);

    struct mark_copies copies;
    if (!is_worth_a_look) {
        mark_reader_forget(watchdog->marks);
        watchdog->ended_count = ended;
    } else if (mark_reader_poll(watchdog->marks, &copies)) {
        judge_launches(watchdog, &begun, copies, ended);
    }
    array_free(&begun);
}

static void report_stall(const struct watched_launch *launch)
{
    manifest_write_stall(&launch->info, launch->running_for / SECOND, false);
    struct launch_words words = origins_describe(&launch->info);
    log_warning("launch %" PRIu64 " (%s%s) has not ended after %" PRIu64 " seconds, and may hang",
                launch->info.launch_id, words.kernel, words.origin, launch->running_for / SECOND);
}

static void check_timeout(const struct watched_launch *launch)
{
    static const struct stop timeout = {STOP_TIMEOUT, REASON_KERNEL_TIMEOUT};
    uint32_t limit = session_config()->kernel_timeout;
    if (!limit || launch->running_for / SECOND < limit || termination_cause())
        return;
    log_notice("Kernel timeout: running for %" PRIu64
               " seconds (limit: %u seconds); sending SIGTERM.",
               launch->running_for / SECOND, limit);
    termination_begin(&timeout);
}

static bool is_timed(const struct watched_launch *launch)
{
    return launch->has_begun && !launch->is_followed && !launch->kernel->twin->code.cancels_blocks;
}

static void time_launches(uint64_t elapsed)
{
    pthread_mutex_lock(&lock);
    for (struct watched_launch *launch = oldest; launch; launch = launch->newer) {
        if (!is_timed(launch))
            continue;
        bool had_stalled = has_stalled(launch);
        launch->running_for += elapsed;
        if (has_stalled(launch) && !had_stalled)
            report_stall(launch);
        check_timeout(launch);
    }
    pthread_mutex_unlock(&lock);
}

static void *watch(void *unused)
{
    (void)unused;
    pthread_detach(pthread_self());
    pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&own);
    for (uint64_t last = monotonic_now();;) {
        condition_wait_for(&never, &own, TICK);
        uint64_t now = monotonic_now();
        tick();
        time_launches(min_u64(now - last, LONGEST_CREDIT));
        last = now;
    }
    return NULL;
}

void stalls_start(void (*each_tick)(void))
{
    pthread_t thread;
    struct error err;
    tick = each_tick;
    if (!thread_start(&thread, "cutracer-watch", watch, NULL, &err))
        log_unchecked("launches are not timed: %s", err.message);
}
