#include "run/places.h"

#include "base/threads.h"
#include "run/file_names.h"
#include "run/log_locks.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    OPENING_BYTES = 256 << 10, /* of a main log: the settings, then the job's line */
    DEEPEST_PLACE = 2,         /* rank<r>/pid<p>/ */
};

DIR *place_open(const char *folder, const char *name)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s%s.", folder, name);
    DIR *entries = opendir(buffer_string(&path));
    buffer_free(&path);
    return entries;
}

static struct job read_job(int log)
{
    struct job job = {0};
    char *opening = malloc(OPENING_BYTES);
    ssize_t size = opening ? read(log, opening, OPENING_BYTES) : 0;
    struct span rest = {opening, size > 0 ? (size_t)size : 0};
    struct span line;
    while (span_take_item(&rest, '\n', &line) && !job_parse_line(line, &job))
        continue;
    free(opening);
    return job;
}

static void read_main_log(DIR *folder, const char *name, struct place *place)
{
    int fd = openat(dirfd(folder), name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    place->is_live |= log_is_held(fd, HELD_BY_PROCESS);
    struct job job = read_job(fd);
    struct stat log;
    if (job.start_ns >= place->job.start_ns && fstat(fd, &log) == 0) {
        snprintf(place->time, sizeof place->time, "%.*s", PLACE_TIME_LENGTH,
                 name + strlen(MAIN_LOG_PREFIX));
        place->job = job;
        place->last_write_ns =
            (uint64_t)log.st_mtim.tv_sec * SECOND + (uint64_t)log.st_mtim.tv_nsec;
    }
    close(fd);
}

void place_read(const char *folder, struct place *place)
{
    DIR *entries = place_open(folder, place->name);
    if (!entries)
        return;
    for (struct dirent *entry; (entry = readdir(entries));) {
        enum run_file kind = run_file_of(entry->d_name);
        place->has_files |= kind != RUN_FILE_NONE;
        place->has_results |=
            kind != RUN_FILE_NONE && kind != RUN_FILE_MAIN_LOG && kind != RUN_FILE_JOURNAL;
        place->has_lost_lines |= kind == RUN_FILE_LOST_LINES;
        if (kind == RUN_FILE_MAIN_LOG)
            read_main_log(entries, entry->d_name, place);
    }
    closedir(entries);
}

static bool is_process_folder(DIR *parent, const char *name)
{
    struct stat status;
    return is_process_folder_name(name) &&
           fstatat(dirfd(parent), name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

static bool visit_from(const char *folder, const char *name, int depth, place_visitor *visit,
                       void *context)
{
    struct place place = {0};
    snprintf(place.name, sizeof place.name, "%s", name);
    bool goes_on = visit(&place, context);
    DIR *entries = goes_on && depth < DEEPEST_PLACE ? place_open(folder, name) : NULL;
    for (struct dirent *entry; goes_on && entries && (entry = readdir(entries));) {
        if (!is_process_folder(entries, entry->d_name))
            continue;
        snprintf(place.name, sizeof place.name, "%.256s%s/", name, entry->d_name);
        goes_on = visit_from(folder, place.name, depth + 1, visit, context);
    }
    if (entries)
        closedir(entries);
    return goes_on;
}

bool places_visit(const char *folder, place_visitor *visit, void *context)
{
    return visit_from(folder, "", 0, visit, context);
}
