/* Plays a twin's warps on a thread, by the protocol of trace/channel_layout.h.
 *
 * In each pass a warp sends one event for every site, with all lanes active and every value equal
 * to the number of the pass. Resident warps take turns, one step each. */
#include "standin.h"

#include "trace/mark_layout.h"

#include <unistd.h>

/* The host reads open chunks with no fence, on purpose: see channel_peek. ThreadSanitizer would not
   see a real GPU's writes to them either. */
#define WRITES_CHUNK __attribute__((no_sanitize_thread))

struct warp {
    bool is_resident;
    bool is_chosen; /* so it sends every site's events, and its own end */
    bool has_ticket;
    uint32_t ticket;
    uint32_t number;
    uint32_t cursor; /* the low half of an address; 0 before the first chunk */
    uint64_t events_sent;
};

struct grid {
    struct channel_parameter channel;
    const struct wire_plan *plan;
    struct behaviour behaviour;
    uint64_t first_argument;
    struct bounds bounds[2]; /* of any memory, and of the kernel's first access */
    struct mark *marks;      /* one for each of `warps`, or NULL */
    bool is_quiet;
    bool samples;
    uint32_t chunk_size;
    uint32_t warps_per_cta;
    uint32_t warp_count;
    uint32_t next_warp;
    uint32_t resident_count;
    struct warp warps[RESIDENT_WARPS];
};

static _Atomic uint32_t *word_at(const struct grid *grid, uint32_t low_half)
{
    return (_Atomic uint32_t *)((grid->channel.host_block & ~(uint64_t)UINT32_MAX) | low_half);
}

static _Atomic uint32_t *slot_of(const struct grid *grid, uint32_t ring, uint32_t ticket)
{
    return (_Atomic uint32_t *)(grid->channel.host_block + ring) + ticket % CHANNEL_RING_SLOTS;
}

static uint32_t draw_ticket(const struct grid *grid, uint32_t counter)
{
    return atomic_fetch_add((_Atomic uint32_t *)(grid->channel.tickets + counter), 1);
}

static void publish(const struct grid *grid, const struct warp *warp, uint32_t flags)
{
    uint32_t ticket = draw_ticket(grid, CHANNEL_FULL_TICKETS);
    *slot_of(grid, CHANNEL_FULL_RING, ticket) = warp->cursor | flags;
}

WRITES_CHUNK static void write_header(const struct grid *grid, uint32_t chunk, uint32_t warp)
{
    *word_at(grid, chunk + offsetof(struct chunk_header, warp)) = warp;
    *word_at(grid, chunk + offsetof(struct chunk_header, route)) = grid->channel.route;
}

/* For the program to set: warps stop after they have handed a chunk back, and so hold none. */
atomic_uint standin_holds_warps_between_chunks;

static bool try_refill(const struct grid *grid, struct warp *warp)
{
    if (!warp->has_ticket)
        warp->ticket = draw_ticket(grid, CHANNEL_FREE_TICKETS);
    uint32_t slot = *slot_of(grid, CHANNEL_FREE_RING, warp->ticket);
    warp->has_ticket = (slot ^ warp->ticket >> CHANNEL_RING_BITS) & CHANNEL_LAP_MASK;
    if (warp->has_ticket)
        return false;

    if (warp->cursor)
        publish(grid, warp, CHANNEL_PUBLISHED);
    while (standin_holds_warps_between_chunks)
        usleep(1000);
    uint32_t chunk = slot & ~(uint32_t)CHANNEL_LAP_MASK;
    write_header(grid, chunk, warp->number);
    warp->cursor = chunk + sizeof(struct chunk_header);
    return true;
}

static bool is_opening(const struct wire_step *step)
{
    return step->value_count == BOUNDS_WORDS;
}

/* An access's first two values are the halves of its address. */
WRITES_CHUNK static void fill_bounds_event(const struct grid *grid, const struct wire_step *step,
                                           uint32_t *event)
{
    const struct wire_value *values = grid->plan->values + step->first_value;
    uint64_t address = grid->first_argument + grid->behaviour.stray_offset;
    uint32_t words[BOUNDS_WORDS];
    memcpy(words, &grid->bounds[!is_opening(step)], sizeof words);
    for (uint32_t i = 0; i < step->value_count; i++) {
        unsigned word = values[i].number - BOUNDS_FIRST_WORD;
        for (unsigned lane = 0; values[i].source == WIRE_LANES && lane < WARP_LANES; lane++)
            event[values[i].word + lane] = (uint32_t)(address >> 32 * i);
        if (values[i].source == WIRE_UNIFORM)
            event[values[i].word] = word < BOUNDS_WORDS ? words[word] : UINT32_MAX;
    }
}

WRITES_CHUNK static void send_event(const struct grid *grid, struct warp *warp,
                                    const struct wire_site *site)
{
    const struct wire_plan *plan = grid->plan;
    uint32_t *event = (uint32_t *)word_at(grid, warp->cursor);
    uint32_t pass = (uint32_t)(warp->events_sent / plan->site_count);
    uint32_t last_change = grid->behaviour.passes - grid->behaviour.still_passes;
    for (uint32_t i = 1; i < site->event_words; i++)
        event[i] = grid->behaviour.first_value + (pass < last_change ? pass : last_change);
    for (uint32_t i = 0; i < site->step_count; i++)
        event[plan->steps[site->first_step + i].mask_word] = UINT32_MAX;
    if (plan->steps[site->first_step].type == MODE_BOUNDS)
        fill_bounds_event(grid, &plan->steps[site->first_step], event);
    *word_at(grid, warp->cursor) = (uint32_t)(site - plan->sites) + 1;
    warp->cursor += site->event_words * sizeof *event;
    warp->events_sent++;
}

static bool is_held_up(const struct grid *grid, const struct warp *warp)
{
    int32_t number = (int32_t)warp->number;
    if (warp->events_sent != grid->plan->site_count)
        return false;
    if (number == grid->behaviour.parked_warp)
        return grid->resident_count > 1;
    return number == grid->behaviour.stuck_warp &&
           number == *(volatile int32_t *)&standin_behaviour.stuck_warp;
}

/* For the program to set: warps end, however many passes they have left. */
atomic_uint standin_releases_warps;

/* Returns whether it ends the launch, and so needs a chunk to say so. */
static bool count_quiet_end(const struct grid *grid, struct warp *warp)
{
    _Atomic uint32_t *ended_warps =
        (_Atomic uint32_t *)(grid->channel.tickets + CHANNEL_FIRST_SHARE) + grid->channel.tally;
    if (warp->cursor)
        publish(grid, warp, CHANNEL_PUBLISHED | (warp->is_chosen ? CHANNEL_WARP_ENDED : 0));
    warp->cursor = 0;
    if (atomic_fetch_add(ended_warps, 1) < grid->channel.last_warp)
        return false;
    *ended_warps = 0;
    return true;
}

static void retire(struct grid *grid, struct warp *warp)
{
    if (!grid->is_quiet || count_quiet_end(grid, warp)) {
        while (!warp->cursor && !try_refill(grid, warp))
            usleep(20);
        publish(grid, warp, CHANNEL_PUBLISHED | CHANNEL_WARP_ENDED);
    }
    warp->is_resident = false;
    grid->resident_count--;
}

static bool sends(const struct grid *grid, const struct warp *warp, const struct wire_step *step)
{
    if (step->type == MODE_BOUNDS)
        return is_opening(step) ? warp->number == 0 : grid->behaviour.stray_offset != 0;
    return warp->is_chosen || step->type == MODE_NAN || step->type == MODE_NAN_STORE;
}

/* The host copies the marks with no fence too. */
WRITES_CHUNK static void keep_mark(const struct grid *grid, const struct warp *warp, bool waits)
{
    if (grid->marks)
        grid->marks[warp - grid->warps] = (struct mark){
            .holders = warp->is_resident,
            .route = grid->channel.route,
            .warp = warp->number,
            .wait = waits ? grid->behaviour.marked_wait : 0,
            .polls = {grid->first_argument},
        };
}

/* Returns whether the warp got anywhere. */
static bool step(struct grid *grid, struct warp *warp)
{
    const struct wire_plan *plan = grid->plan;
    if (!warp->cursor && (warp->is_chosen || warp->number == 0))
        return try_refill(grid, warp);
    bool waits = is_held_up(grid, warp);
    keep_mark(grid, warp, waits);
    if (waits)
        return false;
    if (warp->events_sent == (uint64_t)grid->behaviour.passes * plan->site_count ||
        standin_releases_warps) {
        retire(grid, warp);
        keep_mark(grid, warp, false);
        return true;
    }
    const struct wire_site *site = &plan->sites[warp->events_sent % plan->site_count];
    if (!sends(grid, warp, &plan->steps[site->first_step])) {
        warp->events_sent++;
        return true;
    }
    if (!warp->cursor ||
        warp->cursor % grid->chunk_size + site->event_words * sizeof(uint32_t) >= grid->chunk_size)
        return try_refill(grid, warp);
    send_event(grid, warp, site);
    return true;
}

static bool selects(struct channel_selector selector, uint32_t number)
{
    return number + selector.minus_first <= selector.span;
}

static void admit(struct grid *grid, struct warp *warp)
{
    while (!warp->is_resident && grid->next_warp < grid->warp_count) {
        uint32_t number = grid->next_warp++;
        *warp = (struct warp){.number = number};
        warp->is_chosen =
            selects(grid->channel.ctas, number / grid->warps_per_cta) &&
            (grid->is_quiet ? grid->samples
                            : selects(grid->channel.warps, number % grid->warps_per_cta));
        warp->is_resident = warp->is_chosen || grid->is_quiet;
        grid->resident_count += warp->is_resident;
    }
}

static void *run_grid(void *argument)
{
    struct grid *grid = argument;
    while (grid->next_warp < grid->warp_count || grid->resident_count > 0) {
        bool has_moved = false;
        for (struct warp *warp = grid->warps; warp < grid->warps + RESIDENT_WARPS; warp++) {
            has_moved |= warp->is_resident && step(grid, warp);
            admit(grid, warp);
        }
        if (!has_moved)
            usleep(20);
    }
    free(grid);
    return NULL;
}

void gpu_wait(CUstream stream)
{
    if (stream->is_busy)
        pthread_join(stream->thread, NULL);
    stream->is_busy = false;
}

static void read_region(const struct run *run, enum parameter_region region, void *to)
{
    const struct twin_code *code = &run->function->code;
    uint32_t offset = parameter_region_offset(code->parameter_regions, region);
    memcpy(to, run->arguments + code->parameter_offset + offset, PARAMETER_REGION_BYTES);
}

/* Counts are added at once. Each warp, taken to be full, runs every stretch in each pass. */
static void count(const struct run *run, uint64_t threads)
{
    const struct twin_code *code = &run->function->code;
    struct counter_parameter parameter;
    read_region(run, PARAMETER_COUNTERS, &parameter);
    uint64_t *copy =
        (uint64_t *)(parameter.counters + (uint64_t)parameter.copy_mask * parameter.copy_bytes);
    for (size_t i = 0; i < code->stretch_count; i++)
        copy[code->stretches[i].warps] += threads / WARP_LANES * standin_behaviour.passes;
    copy[COUNTER_OF_ENDED_THREADS] += threads;
}

/* A stream's queue holds one launch. */
void gpu_start(const struct run *run, CUstream stream)
{
    CUfunction twin = run->function;
    uint32_t threads = run->block[0] * run->block[1] * run->block[2];
    if (twin->code.parameter_regions & BIT(PARAMETER_COUNTERS))
        count(run, (uint64_t)threads * run->grid[0] * run->grid[1] * run->grid[2]);
    if (!(twin->code.parameter_regions & BIT(PARAMETER_CHANNEL)))
        return;
    struct grid *grid = malloc(sizeof *grid);
    *grid = (struct grid){
        .plan = &twin->code.plan,
        .behaviour = standin_behaviour,
        .is_quiet = twin->code.is_quiet,
        .samples = twin->samples,
        .chunk_size = twin->chunk_size,
        .warps_per_cta = (threads + WARP_LANES - 1) / WARP_LANES,
    };
    grid->warp_count = run->grid[0] * run->grid[1] * run->grid[2] * grid->warps_per_cta;
    read_region(run, PARAMETER_CHANNEL, &grid->channel);
    memcpy(&grid->first_argument, run->arguments, sizeof grid->first_argument);
    const struct twin_code *code = &twin->code;
    memcpy(grid->bounds,
           run->arguments + code->parameter_offset + code->parameter_size -
               code->bounds_count * sizeof(struct bounds),
           (code->bounds_count < 2 ? code->bounds_count : 2) * sizeof(struct bounds));
    static atomic_uint launch_count;
    if (code->keeps_marks)
        grid->marks = (struct mark *)(grid->channel.tickets + FIRST_MARK) +
                      (size_t)launch_count++ % 16 * RESIDENT_WARPS;
    gpu_wait(stream);
    stream->is_busy = pthread_create(&stream->thread, NULL, run_grid, grid) == 0;
}
