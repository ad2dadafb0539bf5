#include "run/other_runs.h"

#include "base/util.h"
#include "run/absent_ranks.h"
#include "run/places.h"

#include <inttypes.h>

struct process {
    struct place place;
    size_t first; /* the position of its run's oldest process */
};

ARRAY_TYPE(processes, struct process);

static bool add_place(struct place *place, void *context)
{
    struct processes *processes = context;
    return array_push(processes, (struct process){.place = *place});
}

static int in_order_of_start(const void *left, const void *right)
{
    const struct place *a = &((const struct process *)left)->place;
    const struct place *b = &((const struct process *)right)->place;
    int order = compare_u64(a->job.start_ns, b->job.start_ns);
    return order ? order : strverscmp(a->name, b->name);
}

/* Drops the places whose run is unknown, so that they are read with any. The first release's logs
   name no job, and count as one run. */
static void read_places(const char *folder, struct processes *processes)
{
    size_t kept = 0;
    for (size_t i = 0; i < processes->count; i++) {
        struct place *place = &processes->items[i].place;
        place_read(folder, place);
        struct span name = span_of(place->name);
        uint64_t rank;
        bool has_rank = span_take(&name, "rank") && span_take_number(&name, 10, &rank);
        place->job.rank = has_rank ? (int)min_u64(rank, INT_MAX) : NO_RANK;
        if (place->time[0] && (place->job.start_ns || !place->has_lost_lines))
            processes->items[kept++] = processes->items[i];
    }
    processes->count = kept;
    array_sort(processes, in_order_of_start);
}

/* By the rule that the processes themselves follow: one origin is one run, and a rank joins the
   latest run of its launcher unless that has the rank already. */
static size_t find_first(const struct process *all, size_t position)
{
    const struct job *job = &all[position].place.job;
    size_t launched = position;
    for (size_t i = position; i-- > 0;) {
        const struct job *earlier = &all[i].place.job;
        if (earlier->origin == job->origin)
            return all[i].first;
        if (job->launcher && earlier->launcher == job->launcher &&
            (launched == position || all[i].first > launched))
            launched = all[i].first;
    }
    for (size_t i = launched; i < position; i++) {
        if (all[i].first == launched && all[i].place.job.rank == job->rank)
            return position;
    }
    return launched;
}

/* When the processes of a run last logged anything. */
static uint64_t last_write_of(const struct processes *processes, size_t first)
{
    uint64_t last = 0;
    for (size_t i = first; i < processes->count; i++) {
        if (processes->items[i].first == first)
            last = max_u64(last, processes->items[i].place.last_write_ns);
    }
    return last;
}

/* Where runs worked at the same time, which is the newest is chance, so a gate must be told. */
static void tell_of(const char *folder, const struct processes *processes, size_t other,
                    size_t chosen, struct run *run)
{
    const struct place *left = &processes->items[other].place;
    const struct place *read = &processes->items[chosen].place;
    bool overlaps = last_write_of(processes, other) > read->job.start_ns;
    struct error text;
    error_set(&text,
              "%s%s holds %s run, which is left out. To read it, set " RUN_VARIABLE "=%" PRIx64
              "; the one that is read is %" PRIx64,
              folder, left->name, overlaps ? "an overlapping" : "an earlier", left->job.origin,
              read->job.origin);
    if (overlaps)
        omissions_add(&run->omissions, "%s", text.message);
    else
        messages_add(&run->notes, "%s", text.message);
}

bool other_runs_find(const char *folder, struct run *run, struct dictionary *left_out,
                     struct error *err)
{
    struct processes processes = {0};
    bool ok = places_visit(folder, add_place, &processes);
    if (processes.count > 1)
        read_places(folder, &processes);

    size_t chosen = 0;
    bool is_named = false;
    for (size_t i = 0; i < processes.count; i++) {
        struct process *process = &processes.items[i];
        process->first = find_first(processes.items, i);
        bool has_name = job_is_named(&process->place.job);
        if (has_name || (!is_named && process->first == i))
            chosen = process->first;
        is_named |= has_name;
    }

    struct buffer path = {0};
    struct rank_census census = {0};
    for (size_t i = 0; ok && i < processes.count; i++) {
        const struct process *process = &processes.items[i];
        if (process->first == chosen) {
            ok = rank_census_add(&census, &process->place.job);
            continue;
        }
        if (process->first == i && !is_named)
            tell_of(folder, &processes, i, chosen, run);
        path.size = 0;
        buffer_printf(&path, "%s%s", folder, process->place.name);
        ok = !path.failed && dictionary_add(left_out, span_of_buffer(&path));
    }
    rank_census_tell(&census, folder, run);
    rank_census_free(&census);
    buffer_free(&path);
    array_free(&processes);
    return ok || fail_memory(err);
}
