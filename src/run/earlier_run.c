#include "run/earlier_run.h"

#include "base/dictionary.h"
#include "base/file.h"
#include "base/leftovers.h"
#include "run/file_names.h"
#include "run/finishers.h"
#include "run/places.h"
#include "run/report_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct survey {
    const char *folder;
    const struct job *job;
    bool is_rank_taken;         /* by a process of another origin */
    ARRAY(struct place) places; /* each ahead of those inside it */
};

/* Where there are no locks, nothing is known to have ended. */
static bool is_claimed(DIR *folder)
{
    bool is_free = flock(dirfd(folder), LOCK_SH | LOCK_NB) == 0;
    if (is_free)
        flock(dirfd(folder), LOCK_UN);
    return !is_free;
}

static void read_place(const char *folder, struct place *place)
{
    place_read(folder, place);
    DIR *entries = place->has_files ? place_open(folder, place->name) : NULL;
    if (entries) {
        place->is_live |= is_claimed(entries);
        closedir(entries);
    }
}

bool folder_is_occupied(const char *folder)
{
    struct place place = {0};
    read_place(folder, &place);
    return place.has_results || place.is_live;
}

/* Ranks on different hosts, or each under its own `cutracer trace`, share only what the launcher
   tells them, and that may be the same in the next run. A run has each rank once, though. */
static bool is_of_job(const struct survey *survey, const struct place *place)
{
    const struct job *job = survey->job;
    return place->job.origin == job->origin ||
           (job->rank != NO_RANK && !survey->is_rank_taken && place->job.launcher == job->launcher);
}

/* Stops at a process of the job, since the first of those has cleared the folder. So a thousand
   ranks do not each read a thousand logs. */
static bool list_place(struct place *place, void *context)
{
    struct survey *survey = context;
    read_place(survey->folder, place);
    bool is_own = place->has_files && is_of_job(survey, place);
    if (is_own && !survey->is_rank_taken)
        return false;
    place->is_live |= is_own;
    array_push(&survey->places, *place);
    return true;
}

static bool is_rank_taken(const char *folder, const struct job *job)
{
    if (job->rank == NO_RANK)
        return false;
    struct place own = {0};
    snprintf(own.name, sizeof own.name, "rank%d/", job->rank);
    read_place(folder, &own);
    return own.has_files && own.job.origin != job->origin;
}

/* Leaves `has_files` set only in the places of runs that have ended. Returns the earliest of
   their times, or NULL if there are none. */
static const char *choose_ended(struct place *places, size_t count)
{
    struct dictionary live = {0};
    for (size_t i = 0; i < count; i++) {
        if (places[i].is_live)
            dictionary_add(&live, KEY_OF(places[i].job.origin));
    }
    const char *time = NULL;
    for (struct place *place = places; place < places + count; place++) {
        place->has_files &= !place->is_live && !dictionary_find(&live, KEY_OF(place->job.origin));
        if (place->has_files &&
            (!time || !time[0] || (place->time[0] && strcmp(place->time, time) < 0)))
            time = place->time;
    }
    dictionary_free(&live);
    return time;
}

static bool make_destination(const char *folder, const char *time, struct buffer *path,
                             struct error *err)
{
    for (int attempt = 1;; attempt++) {
        path->size = 0;
        buffer_printf(path, "%s" EARLIER_RUN_PREFIX "%s", folder, time[0] ? time : "run");
        if (attempt > 1)
            buffer_printf(path, "_%d", attempt);
        buffer_putc(path, '/');
        if (mkdir(buffer_string(path), 0777) == 0)
            return true;
        if (errno != EEXIST)
            return fail(err, "%s: %s", buffer_string(path), strerror(errno));
    }
}

static int is_run_file(const struct dirent *entry)
{
    return run_file_of(entry->d_name) != RUN_FILE_NONE;
}

static bool move_file(const char *from, const char *to, const char *name, struct error *err)
{
    struct buffer source = {0};
    struct buffer target = {0};
    buffer_printf(&source, "%s%s", from, name);
    buffer_printf(&target, "%s%s", to, name);
    bool ok = rename(buffer_string(&source), buffer_string(&target)) == 0 ||
              fail(err, "%s: %s", buffer_string(&source), strerror(errno));
    buffer_free(&source);
    buffer_free(&target);
    return ok;
}

/* A report that stayed would pass for the next run's. */
static bool move_report(const char *from, const char *to, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < RUN_REPORT_FILES; i++) {
        struct buffer path = {0};
        buffer_printf(&path, "%s%s", from, run_report_names[i]);
        ok = !is_run_report(buffer_string(&path)) || move_file(from, to, run_report_names[i], err);
        buffer_free(&path);
    }
    return ok;
}

/* The logs sort first and are moved last, so that files never stay behind without them. */
static bool move_files(const char *from, const char *to, struct error *err)
{
    /* A journal that cannot be finished goes with its run, whose readers hear of it. */
    struct messages pending = {0};
    finish_journals(from, &pending);
    messages_free(&pending);
    leftovers_clear_dead(from);
    struct dirent **entries;
    int count = scandir(from[0] ? from : ".", &entries, is_run_file, versionsort);
    if (count < 0)
        return fail(err, "%s: %s", from, strerror(errno));
    bool ok = file_make_folders(to, err);
    while (count-- > 0) {
        ok = ok && move_file(from, to, entries[count]->d_name, err);
        free(entries[count]);
    }
    free(entries);
    return ok;
}

/* Inner places first. A subfolder that has files of the user's stays. */
static bool move_places(const char *folder, const struct place *places, size_t count,
                        const char *destination, struct error *err)
{
    bool ok = true;
    for (const struct place *place = places + count; ok && place-- > places;) {
        if (!place->has_files)
            continue;
        struct buffer from = {0};
        struct buffer to = {0};
        buffer_printf(&from, "%s%s", folder, place->name);
        buffer_printf(&to, "%s%s", destination, place->name);
        ok = from.failed || to.failed ? fail_memory(err)
                                      : move_files(buffer_string(&from), buffer_string(&to), err);
        if (ok && place->name[0])
            rmdir(from.data);
        buffer_free(&from);
        buffer_free(&to);
    }
    return ok;
}

bool earlier_run_move_aside(const char *folder, const struct job *job, struct buffer *moved_to,
                            struct error *err)
{
    struct survey survey = {folder, job, is_rank_taken(folder, job), {0}};
    bool is_new_run = places_visit(folder, list_place, &survey);
    struct place *places = survey.places.items;
    size_t count = survey.places.count;
    const char *time = is_new_run ? choose_ended(places, count) : NULL;

    struct buffer destination = {0};
    bool ok = !survey.places.failed || fail_memory(err);
    if (ok && time) {
        ok = make_destination(folder, time, &destination, err) &&
             move_places(folder, places, count, destination.data, err) &&
             move_report(folder, destination.data, err);
        if (ok)
            buffer_puts(moved_to, destination.data + strlen(folder));
        else
            rmdir(buffer_string(&destination));
    }
    buffer_free(&destination);
    array_free(&survey.places);
    return ok || fail_at(err, "the earlier run's files cannot be moved aside");
}
