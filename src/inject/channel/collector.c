#include "inject/channel/collector.h"

#include "base/id_map.h"
#include "base/threads.h"
#include "base/util.h"
#include "inject/channel/routes.h"
#include "inject/process/log.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* Events reach the disk within two sweeps, even from a warp that is stuck. */
#define SWEEP_INTERVAL MILLISECONDS(250)
#define SHORTEST_NAP (MILLISECONDS(1) / 100)
#define LONGEST_NAP MILLISECONDS(1)
/* Waking the thread costs a launch several microseconds, so it only naps between launches. */
#define DOZE MILLISECONDS(50)
#define SLOW_LOAD MILLISECONDS(3000)
#define STRAGGLER_LIMIT MILLISECONDS(20)
#define SETTLE_SILENCE MILLISECONDS(1000)
#define SETTLE_LIMIT MILLISECONDS(10000)

enum {
    /* A smaller launch fits in the channel, and so can wait for the end of a nap. */
    URGENT_WARPS = 4096,
};

/* A launch whose warps have not all ended. */
struct expected {
    struct event_sink *sink;
    uint64_t warps_left;
    struct expected *next; /* on the same route */
    bool is_unflushed;
};

struct collector {
    pthread_t thread;
    struct channel channel;
    _Atomic uint64_t chunks_taken;
    _Atomic uint64_t warps_ended;

    /* Held by whichever thread is draining the channel. The gate keeps one from starving another.
     */
    pthread_mutex_t drain_lock;
    pthread_mutex_t drain_gate;

    pthread_mutex_t lock; /* never held while a sink may block */
    pthread_cond_t wake;
    pthread_cond_t round_ended;
    struct id_map routes; /* to the oldest struct expected */
    struct id_map open_routes;
    bool is_settled; /* so open routes begin no more runs */
    uint64_t rounds;
    unsigned waiters;
    struct stop pending_stop; /* for which the thread is to abandon every launch */
    bool abandoned_some;
    bool stopping;
    bool is_asleep;
    uint64_t last_expected;
    uint64_t load_started;
    char loading[128];

    uint64_t last_sweep; /* the thread's own */

    /* Under the drain lock. */
    struct id_map unflushed; /* struct expected, by its address */
    struct supervisor *supervisor;
    struct chunk_returns returns;
};

bool collector_expect(struct collector *collector, uint32_t route, struct event_sink *sink,
                      uint64_t warp_count)
{
    struct expected *launch = malloc(sizeof *launch);
    if (!launch)
        return false;
    *launch = (struct expected){.sink = sink, .warps_left = warp_count};

    pthread_mutex_lock(&collector->lock);
    struct expected *last = id_map_get(&collector->routes, route);
    while (last && last->next)
        last = last->next;
    bool ok = last || id_map_put(&collector->routes, route, launch);
    if (last)
        last->next = launch;
    collector->last_expected = monotonic_now();
    if (collector->is_asleep || (collector->routes.count == 1 && warp_count >= URGENT_WARPS))
        pthread_cond_signal(&collector->wake);
    pthread_mutex_unlock(&collector->lock);
    if (ok)
        route_hold(route);
    else
        free(launch);
    return ok;
}

void collector_cancel(struct collector *collector, uint32_t route)
{
    pthread_mutex_lock(&collector->lock);
    struct expected *before = NULL;
    struct expected *last = id_map_get(&collector->routes, route);
    for (; last && last->next; last = last->next)
        before = last;
    if (before)
        before->next = NULL;
    else
        id_map_remove(&collector->routes, route);
    pthread_mutex_unlock(&collector->lock);

    if (last)
        route_release(route);
    if (last && last->sink)
        last->sink->discard(last->sink);
    free(last);
}

bool collector_open_route(struct collector *collector, struct open_route *route)
{
    pthread_mutex_lock(&collector->lock);
    bool was_open = id_map_get(&collector->open_routes, route->route);
    bool is_taken = !was_open && id_map_put(&collector->open_routes, route->route, route);
    if (is_taken)
        pthread_cond_signal(&collector->wake);
    pthread_mutex_unlock(&collector->lock);
    if (is_taken)
        route_hold(route->route);
    else
        route->free(route);
    return was_open || is_taken;
}

static struct expected *current_launch(struct collector *collector, uint32_t route)
{
    pthread_mutex_lock(&collector->lock);
    struct expected *launch = id_map_get(&collector->routes, route);
    struct open_route *open = launch || collector->is_settled || collector->abandoned_some
                                  ? NULL
                                  : id_map_get(&collector->open_routes, route);
    if (open) {
        pthread_mutex_unlock(&collector->lock);
        open->begin_run(open);
        pthread_mutex_lock(&collector->lock);
        launch = id_map_get(&collector->routes, route);
    }
    pthread_mutex_unlock(&collector->lock);
    return launch;
}

static void end_launch(struct collector *collector, uint32_t route, struct stop stop)
{
    pthread_mutex_lock(&collector->lock);
    struct expected *launch = id_map_remove(&collector->routes, route);
    if (launch && launch->next)
        id_map_put(&collector->routes, route, launch->next);
    pthread_mutex_unlock(&collector->lock);
    if (!launch)
        return;

    /* An abandoned launch may still be using its tally. */
    if (stop.kind == STOP_NONE)
        route_release(route);
    id_map_remove(&collector->unflushed, (uintptr_t)launch);
    if (launch->sink)
        launch->sink->end(launch->sink, stop);
    free(launch);
}

/* Returns whether the sink keeps the chunk. */
static bool pass_on(struct collector *collector, struct expected *launch,
                    const struct delivery *delivery, struct chunk_returns *returns)
{
    if (!launch->sink)
        return false;
    if (!launch->is_unflushed)
        id_map_put(&collector->unflushed, (uintptr_t)launch, launch);
    launch->is_unflushed = true;
    return launch->sink->take(launch->sink, delivery, returns);
}

static void begin_draining(struct collector *collector)
{
    pthread_mutex_lock(&collector->drain_gate);
    pthread_mutex_lock(&collector->drain_lock);
    pthread_mutex_unlock(&collector->drain_gate);
}

static void end_draining(struct collector *collector)
{
    pthread_mutex_unlock(&collector->drain_lock);
}

/* A round ends with all that had been handed back when it began. */
static uint32_t drain_round(struct collector *collector)
{
    struct channel *channel = &collector->channel;
    struct delivery delivery;
    uint32_t count = 0;
    uint32_t ended = 0;
    struct expected *launch = NULL;
    uint32_t route = 0;
    chunk_returns_reclaim(&collector->returns);
    for (; count < channel->chunk_count && channel_take(channel, &delivery); count++) {
        if (!launch || delivery.route != route)
            launch = current_launch(collector, route = delivery.route);
        channel->is_deferring =
            launch && pass_on(collector, launch, &delivery, &collector->returns);
        if (!channel->is_deferring)
            channel_recycle(channel, &delivery);
        chunk_returns_reclaim(&collector->returns);
        ended += delivery.warp_ended;
        if (launch && delivery.warp_ended && --launch->warps_left == 0) {
            end_launch(collector, route, (struct stop){0});
            launch = NULL;
        }
    }
    collector->chunks_taken += count;
    collector->warps_ended += ended;
    return count;
}

static void flush_sinks(struct collector *collector)
{
    for (size_t i = 0; i < collector->unflushed.capacity; i++) {
        struct expected *launch = collector->unflushed.slots[i].value;
        if (!launch)
            continue;
        launch->is_unflushed = false;
        launch->sink->flush(launch->sink);
    }
    id_map_free(&collector->unflushed);
}

/* Passes on what the previous sweep saw in the chunks that warps still hold. A round lies between
   two sweeps, so each warp's earlier chunks have been passed on by then. */
static void sweep(struct collector *collector, bool warps_may_run)
{
    struct channel *channel = &collector->channel;
    for (uint32_t chunk = 0; chunk < channel->chunk_count; chunk++) {
        struct delivery delivery;
        if (!channel_peek(channel, chunk, &delivery))
            continue;
        struct expected *launch = current_launch(collector, delivery.route);
        if (!launch || !launch->sink)
            continue;

        uint32_t *seen = channel_words_seen(channel, chunk);
        size_t visible = launch->sink->measure(launch->sink, delivery.events, delivery.word_count,
                                               warps_may_run);
        delivery.word_count = min_u64(*seen, visible);
        pass_on(collector, launch, &delivery, NULL);
        channel_consume(channel, chunk, delivery.word_count);
        *seen = (uint32_t)(visible - delivery.word_count);
    }
    flush_sinks(collector);
}

static bool any_route(struct collector *collector, uint32_t *route)
{
    pthread_mutex_lock(&collector->lock);
    const struct id_map *routes = &collector->routes;
    size_t at = 0;
    while (at < routes->capacity && !routes->slots[at].value)
        at++;
    bool found = at < routes->capacity;
    *route = found ? (uint32_t)routes->slots[at].key : 0;
    pthread_mutex_unlock(&collector->lock);
    return found;
}

static bool abandon_launches(struct collector *collector, struct stop stop)
{
    bool warps_may_run = stop_is_hang(stop.kind);
    sweep(collector, warps_may_run);
    drain_round(collector);
    sweep(collector, warps_may_run);
    bool some = false;
    for (uint32_t route; any_route(collector, &route); some = true)
        end_launch(collector, route, stop);
    collector->supervisor->note_abandoned(collector->supervisor, stop);
    return some;
}

static void warn_of_slow_load(struct collector *collector, uint64_t now)
{
    if (collector->load_started == 0 || now < collector->load_started + SLOW_LOAD)
        return;
    collector->load_started = 0;
    log_warning("loading the traced copy of %s is waiting for running kernels to end. If they are "
                "waiting for it, call cudaFuncGetAttributes on it before launching them",
                collector->loading);
}

/* With the lock held. Returns whether there is anything to sweep. */
static bool end_round(struct collector *collector, uint64_t nap)
{
    if (collector->pending_stop.kind != STOP_NONE) {
        struct stop stop = collector->pending_stop;
        pthread_mutex_unlock(&collector->lock);
        begin_draining(collector);
        bool some = abandon_launches(collector, stop);
        end_draining(collector);
        pthread_mutex_lock(&collector->lock);
        collector->abandoned_some |= some;
        collector->pending_stop = (struct stop){0};
    }
    collector->rounds++;
    pthread_cond_broadcast(&collector->round_ended);
    warn_of_slow_load(collector, monotonic_now());

    bool is_idle =
        collector->routes.count + collector->open_routes.count == 0 && !collector->abandoned_some;
    if (is_idle && collector->waiters == 0) {
        collector->is_asleep = monotonic_now() > collector->last_expected + DOZE;
        nap = collector->is_asleep ? SWEEP_INTERVAL : LONGEST_NAP;
    }
    if (nap > 0 && !collector->stopping)
        condition_wait_for(&collector->wake, &collector->lock, nap);
    collector->is_asleep = false;
    return !is_idle;
}

static void *collect(void *argument)
{
    struct collector *collector = argument;
    uint64_t nap = 0;
    for (bool stopping = false; !stopping;) {
        begin_draining(collector);
        bool was_empty = drain_round(collector) == 0;
        nap = was_empty ? min_u64(nap + nap / 4 + SHORTEST_NAP, LONGEST_NAP) : 0;
        struct stop verdict = {0};
        if (monotonic_now() >= collector->last_sweep + SWEEP_INTERVAL) {
            sweep(collector, true);
            verdict = collector->supervisor->check(collector->supervisor);
            collector->last_sweep = monotonic_now();
        }
        end_draining(collector);

        pthread_mutex_lock(&collector->lock);
        if (verdict.kind != STOP_NONE)
            collector->pending_stop = verdict;
        if (!end_round(collector, nap)) {
            collector->last_sweep = monotonic_now();
            nap = 0;
        }
        stopping = collector->stopping;
        pthread_mutex_unlock(&collector->lock);
    }
    return NULL;
}

struct collector *collector_start(const struct channel *channel, struct supervisor *supervisor,
                                  struct error *err)
{
    struct collector *collector = malloc(sizeof *collector);
    if (!collector) {
        error_set(err, "out of memory");
        return NULL;
    }
    *collector = (struct collector){
        .channel = *channel,
        .supervisor = supervisor,
        .drain_lock = PTHREAD_MUTEX_INITIALIZER,
        .drain_gate = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wake = PTHREAD_COND_INITIALIZER,
        .round_ended = PTHREAD_COND_INITIALIZER,
    };
    chunk_returns_init(&collector->returns, &collector->channel);
    if (thread_start(&collector->thread, "cutracer-drain", collect, collector, err))
        return collector;
    free(collector);
    return NULL;
}

uint64_t collector_warps_ended(const struct collector *collector)
{
    return collector ? collector->warps_ended : 0;
}

void collector_time_load(struct collector *collector, const char *kernel_name)
{
    if (!collector)
        return;
    pthread_mutex_lock(&collector->lock);
    collector->load_started = kernel_name ? monotonic_now() : 0;
    snprintf(collector->loading, sizeof collector->loading, "%s", kernel_name ? kernel_name : "");
    pthread_mutex_unlock(&collector->lock);
}

/* With the lock held. The round under way may have begun before the call, so this waits for the end
 * of the next one. */
static void await_round(struct collector *collector)
{
    collector->waiters++;
    pthread_cond_signal(&collector->wake);
    for (uint64_t last = collector->rounds + 2; collector->rounds < last;)
        pthread_cond_wait(&collector->round_ended, &collector->lock);
    collector->waiters--;
}

static bool expects_nothing(struct collector *collector, bool counts_open_routes)
{
    pthread_mutex_lock(&collector->lock);
    bool is_empty =
        collector->routes.count == 0 && !(counts_open_routes && collector->open_routes.count > 0);
    pthread_mutex_unlock(&collector->lock);
    return is_empty;
}

/* A running kernel's warp may have drawn a ticket and not yet used it. The last chunks of a launch
   that has ended can lie behind that one. */
static void drain_past_stragglers(struct collector *collector)
{
    uint32_t end = channel_end_of_handed_back(&collector->channel);
    uint64_t deadline = monotonic_now() + STRAGGLER_LIMIT;
    while ((int32_t)(end - collector->channel.next_full) > 0 && monotonic_now() < deadline)
        drain_round(collector);
}

/* The caller drains, since waking the thread and hearing from it would take far longer. */
bool collector_flush(struct collector *collector)
{
    begin_draining(collector);
    if (!expects_nothing(collector, true))
        drain_round(collector);
    if (!expects_nothing(collector, true))
        drain_past_stragglers(collector);
    bool all_ended = expects_nothing(collector, false);
    end_draining(collector);
    return all_ended;
}

bool collector_settle(struct collector *collector, struct stop stop)
{
    pthread_mutex_lock(&collector->lock);
    if (collector->open_routes.count > 0)
        await_round(collector);
    uint64_t start = monotonic_now();
    uint64_t last_heard = start;
    for (uint64_t now = start; collector->routes.count > 0 && now < start + SETTLE_LIMIT &&
                               now < last_heard + SETTLE_SILENCE;) {
        uint64_t taken = collector->chunks_taken;
        await_round(collector);
        now = monotonic_now();
        if (collector->chunks_taken != taken)
            last_heard = now;
    }
    collector->is_settled = true;
    if (collector->routes.count > 0)
        collector->pending_stop = stop;
    await_round(collector);
    bool all_ended = !collector->abandoned_some;
    pthread_mutex_unlock(&collector->lock);
    return all_ended;
}

void collector_free(struct collector *collector)
{
    pthread_mutex_lock(&collector->lock);
    collector->stopping = true;
    pthread_cond_signal(&collector->wake);
    pthread_mutex_unlock(&collector->lock);
    pthread_join(collector->thread, NULL);

    chunk_returns_wait(&collector->returns);
    channel_free(&collector->channel);
    for (size_t i = 0; i < collector->open_routes.capacity; i++) {
        struct open_route *route = collector->open_routes.slots[i].value;
        if (route)
            route->free(route);
    }
    id_map_free(&collector->open_routes);
    id_map_free(&collector->routes);
    id_map_free(&collector->unflushed);
    free(collector);
}
