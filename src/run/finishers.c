#include "run/finishers.h"

#include "base/file.h"
#include "base/locate.h"
#include "base/subprocess.h"
#include "run/file_names.h"
#include "run/log_locks.h"
#include "run/places.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LIBRARY "lib/cutracer.so"

enum {
    POLL_US = 2000,
    MOST_POLLS = 60 * 1000 * 1000 / POLL_US,
};

static bool find_beside(const char *file, const char *relative, char found[PATH_MAX])
{
    char real[PATH_MAX];
    char path[2 * PATH_MAX];
    return realpath(file, real) &&
           snprintf(path, sizeof path, "%s/%s", dirname(real), relative) > 0 &&
           realpath(path, found);
}

/* This code is part of the command, of the Python package, or of the library itself. */
static bool find_library(char found[PATH_MAX])
{
    static const char here;
    Dl_info unused;
    struct link_map *own;
    if (!dladdr1(&here, &unused, (void **)&own, RTLD_DL_LINKMAP))
        return false;
    if (!own->l_name[0])
        return find_beside("/proc/self/exe", "../" LIBRARY, found);
    if (!span_ends_with(span_of(own->l_name), ".abi3.so"))
        return realpath(own->l_name, found);
    return find_beside(own->l_name, LIBRARY, found) ||
           find_beside(own->l_name, "../../" LIBRARY, found); /* in a checkout */
}

/* It may lie in a wheel that only the libraries or the interpreter of this process lead to. */
static void add_folder_of(const char *program, struct buffer *search_path)
{
    char path[PATH_MAX];
    if (locate_file(program, LOCATE_PROGRAM, path))
        buffer_printf(search_path, ":%s", dirname(path));
}

bool finisher_command_init(struct finisher_command *command, bool needs_clp, struct error *err)
{
    Dl_info loader;
    *command = (struct finisher_command){.arguments[1] = command->library};
    if (!dladdr((void *)_r_debug.r_ldbase, &loader) || !find_library(command->library))
        return fail(err, LIBRARY " was not found");
    command->arguments[0] = loader.dli_fname;

    const char *inherited = getenv("PATH");
    buffer_printf(&command->search_path, "PATH=%s", inherited ? inherited : "");
    add_folder_of("nvdisasm", &command->search_path);
    if (needs_clp)
        add_folder_of("clp-s", &command->search_path);
    return *buffer_string(&command->search_path) || fail_memory(err);
}

/* A finisher's last warning says why it gave up. */
static bool explain_failure(const char *printed, struct error *err)
{
    const char *cause = "the finisher ended early";
    for (const char *at = printed; (at = strstr(at, JOURNAL_UNFINISHED));)
        cause = at += strlen(JOURNAL_UNFINISHED);
    return fail(err, "%.*s", (int)strcspn(cause, "\n"), cause);
}

static bool run_finisher(const char *journal, struct error *err)
{
    struct finisher_command command;
    bool ok = finisher_command_init(&command, true, err);
    struct subprocess process = {
        .arguments = command.arguments,
        .input = journal,
        .input_size = strlen(journal),
        .variable = command.search_path.data,
    };
    ok = ok && subprocess_run(&process, err) &&
         (process.status == 0 || access(journal, F_OK) != 0 ||
          explain_failure(buffer_string(&process.printed), err));
    buffer_free(&process.printed);
    buffer_free(&command.search_path);
    return ok;
}

/* A job may be suspended for any time, and would lose what it wrote to files that were finished. */
static bool finish_without_locks(const char *journal, struct error *err)
{
    struct buffer folder = {0};
    struct place place = {0};
    const char *slash = strrchr(journal, '/');
    buffer_append(&folder, journal, (size_t)(slash ? slash + 1 - journal : 0));
    place_read(buffer_string(&folder), &place);
    buffer_free(&folder);
    if (!job_is_of_this_host(&place.job))
        return fail(err, "without file locks, only its own host or container can tell that its "
                         "process has ended; read it there, or read a copy of the folder on a "
                         "local disk");
    return job_has_ended(&place.job) ? run_finisher(journal, err)
                                     : fail(err, "its process is still running");
}

/* The process's own finisher goes first, if it lives. */
static bool finish_opened(int fd, const char *journal, struct error *err)
{
    if (!log_has_locks(fd))
        return finish_without_locks(journal, err);
    if (log_is_held(fd, HELD_BY_PROCESS))
        return true;
    for (int polls = 0; log_is_held(fd, HELD_BY_FINISHER); polls++) {
        if (polls == MOST_POLLS)
            return fail(err, "its finisher is still at work");
        usleep(POLL_US);
    }
    return access(journal, F_OK) != 0 || run_finisher(journal, err);
}

/* Returns whether the journal is gone. */
static bool finish_journal(const char *folder, const char *name, struct messages *pending)
{
    struct buffer path = {0};
    struct error err;
    buffer_printf(&path, "%s%s%s", folder, path_separator(folder), name);
    const char *journal = buffer_string(&path);
    int fd = open(journal, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool ok = fd >= 0 ? finish_opened(fd, journal, &err)
                      : (errno == ENOENT && !path.failed) || fail(&err, "%s", strerror(errno));
    if (!ok)
        messages_add(pending, "%s" JOURNAL_UNFINISHED "%s", journal, err.message);
    if (fd >= 0)
        close(fd);
    bool is_gone = access(journal, F_OK) != 0;
    buffer_free(&path);
    return is_gone;
}

/* Returns the number of files of launches. */
static size_t list_journals(const char *folder, struct messages *journals)
{
    size_t count = 0;
    DIR *entries = opendir(folder[0] ? folder : ".");
    for (struct dirent *entry; entries && (entry = readdir(entries));) {
        if (launch_prefix_of(entry->d_name).text)
            count++;
        else if (journals && run_file_of(entry->d_name) == RUN_FILE_JOURNAL)
            messages_add(journals, "%s", entry->d_name);
    }
    if (entries)
        closedir(entries);
    return count;
}

bool finish_journals(const char *folder, struct messages *pending)
{
    struct messages journals = {0};
    size_t before = list_journals(folder, &journals);
    bool has_finished = false;
    for (const char *name = NULL; (name = messages_next(&journals, name));)
        has_finished |= finish_journal(folder, name, pending);
    messages_free(&journals);
    return has_finished && list_journals(folder, NULL) > before;
}

bool finish_journals_beside(const char *file, struct error *err)
{
    const char *slash = strrchr(file, '/');
    struct span name = span_of(slash ? slash + 1 : file);
    struct buffer folder = {0};
    struct messages pending = {0};
    buffer_append(&folder, file, (size_t)(name.text - file));
    if (span_take(&name, "kernel_"))
        finish_journals(buffer_string(&folder), &pending);
    bool ok = pending.count == 0 || fail(err, "%s", messages_next(&pending, NULL));
    messages_free(&pending);
    buffer_free(&folder);
    return ok;
}
