#include "cli/reduction.h"

#include "base/array.h"
#include "base/file.h"
#include "base/util.h"
#include "cli/environment.h"
#include "cli/output_guard.h"
#include "cli/reduction_report.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_CONFIDENCE_RUNS = 1000,
};

struct search {
    const struct reduction *reduction;
    struct trials *trials;
    struct delay_file file;
    struct minimiser minimiser;
    ARRAY(struct delay_point *) points; /* the minimiser's */
    size_t iterations;
};

bool reduction_init(struct reduction *reduction, const struct arguments *args, struct error *err)
{
    *reduction = (struct reduction){
        .strategy = (enum strategy)argument_choice(args, "strategy"),
        .minimal_path = argument_text(args, "minimal-config"),
    };
    return argument_integer(args, "confidence-runs", 1, MAX_CONFIDENCE_RUNS,
                            &reduction->confidence_runs, err);
}

bool reduction_guard(const struct reduction *reduction, char *const *command, struct error *err)
{
    return guard_pair(reduction->report_path, reduction->minimal_path, err) &&
           guard_words(reduction->report_path, command, err) &&
           guard_words(reduction->minimal_path, command, err);
}

static bool run_once(struct search *search, bool *shows, struct error *err)
{
    struct run_result result;
    if (!trials_run(search->trials, &result, err))
        return false;
    if (search->reduction->race_is_failure) {
        *shows = !run_exited_with(result, 0);
    } else if (run_exited_with(result, 0) || run_exited_with(result, 1)) {
        *shows = run_exited_with(result, 0);
    } else {
        trials_show_output(search->trials);
        return fail(err, "the test %s; it must exit with 0 if the race shows, and 1 if not",
                    run_describe(result).text);
    }
    return *shows || trials_dump_cubins(search->trials, false, err);
}

/* Stops as soon as the majority is settled. A tie counts against the race. */
static bool run_for_majority(struct search *search, bool *shows, struct error *err)
{
    int64_t runs = search->reduction->confidence_runs;
    int64_t votes[2] = {0};
    if (!delay_file_write(&search->file, search->trials->delay_path.data, err))
        return false;
    while (2 * votes[true] <= runs && 2 * votes[false] < runs) {
        if (!run_once(search, shows, err))
            return false;
        votes[*shows]++;
    }
    return true;
}

static bool try_points(void *context, bool *shows, struct error *err)
{
    struct search *search = context;
    const struct minimiser *minimiser = &search->minimiser;
    size_t on = 0;
    for (size_t i = 0; i < minimiser->count; i++)
        on += minimiser->points[i]->is_on;
    if (!run_for_majority(search, shows, err))
        return false;
    printf("  try %zu: with %zu of %zu points, %s\n", ++search->iterations, on, minimiser->count,
           *shows ? "the race shows" : "it does not show");
    return true;
}

static bool gather_points(struct search *search, struct error *err)
{
    const struct delay_entries *entries = &search->file.entries;
    for (size_t i = 0; i < entries->count; i++) {
        for (size_t k = 0; k < entries->items[i].count; k++) {
            struct delay_point *point = &entries->items[i].points[k];
            if (point->is_on)
                array_push(&search->points, point);
        }
    }
    if (search->points.failed)
        return fail_memory(err);
    search->minimiser = (struct minimiser){
        .points = search->points.items,
        .count = search->points.count,
        .try_points = try_points,
        .context = search,
    };
    return search->minimiser.count > 0 ||
           fail(err, "%s: no delay point is on", search->reduction->config_path);
}

static bool set_up_replay(struct search *search, struct error *err)
{
    const struct delay_file *file = &search->file;
    uint64_t longest = max_u64(file->ns, 1);
    for (size_t i = 0; file->ns == 0 && i < search->minimiser.count; i++)
        longest = max_u64(longest, search->minimiser.points[i]->ns);
    for (size_t i = 0; i < DELAY_NOTED_VARIABLES; i++) {
        if (file->noted[i] && !environment_offer(delay_noted_variables[i], file->noted[i], err))
            return false;
    }
    unsetenv("CUTRACER_DELAY_DUMP_PATH");
    return environment_set_number("CUTRACER_DELAY_NS", longest, err) &&
           environment_set("CUTRACER_DELAY_LOAD_PATH", search->trials->delay_path.data, err) &&
           trials_dump_cubins(search->trials, true, err);
}

static bool check_that_it_shows(struct search *search, struct error *err)
{
    const char *path = search->reduction->config_path;
    bool shows = false;
    printf("Replaying %s, with %zu points on\n", path, search->minimiser.count);
    if (!run_for_majority(search, &shows, err))
        return false;
    if (shows)
        return true;
    trials_show_output(search->trials);
    if (search->reduction->race_is_failure)
        return fail(err, "%s does not trigger the race again, so it cannot be reduced", path);
    return fail(err,
                "%s does not trigger the race: the test exited with status 1, and must exit "
                "with 0 if the race shows",
                path);
}

static bool save_minimal(const struct search *search, struct error *err)
{
    const char *path = search->reduction->minimal_path;
    return file_make_parents(path, err) && delay_file_write(&search->file, path, err);
}

static bool search_and_report(struct search *search, struct error *err)
{
    size_t total = search->minimiser.count;
    if (!minimise(&search->minimiser, search->reduction->strategy, err)) {
        struct error ignored;
        if (search->minimiser.count < total && save_minimal(search, &ignored))
            printf("The %zu points that were enough so far are in %s\n", search->minimiser.count,
                   search->reduction->minimal_path);
        return false;
    }
    struct reduction_result result = {&search->file.entries, total, search->minimiser.count,
                                      search->iterations};
    return save_minimal(search, err) && reduction_report(search->reduction, &result, err);
}

bool reduction_run(const struct reduction *reduction, struct trials *trials, struct error *err)
{
    struct search search = {.reduction = reduction, .trials = trials};
    bool ok = delay_file_read(reduction->config_path, reduction->checks, &search.file, err) &&
              gather_points(&search, err) && set_up_replay(&search, err) &&
              check_that_it_shows(&search, err) && search_and_report(&search, err);
    array_free(&search.points);
    delay_file_free(&search.file);
    return ok;
}
