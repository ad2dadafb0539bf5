#include "inject/output/finisher_start.h"

#include "base/file.h"
#include "base/subprocess.h"
#include "inject/process/session.h"
#include "run/finishers.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The finisher's stdin, which this process keeps locked. Unlike a pipe, such a lock is not kept
   alive by a forked child. It is also let go early in the process's end, so that the finisher works
   while the driver frees the GPU. */
static int create_input(const char *journal)
{
    int fd = memfd_create("cutracer-finisher", MFD_CLOEXEC);
    if (fd < 0 || (file_write_all(fd, journal, strlen(journal)) && lseek(fd, 0, SEEK_SET) == 0 &&
                   lockf(fd, F_TLOCK, 0) == 0))
        return fd;
    close(fd);
    return -1;
}

/* With every signal blocked, since one that ends the job must not end the finisher. */
static int spawn(const struct finisher_command *command, int input, pid_t *child)
{
    sigset_t all;
    posix_spawnattr_t attributes;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, input, STDOUT_FILENO);

    char **environment = subprocess_environment(command->search_path.data);
    int failure = environment ? posix_spawn(child, command->arguments[0], &files, &attributes,
                                            (char *const *)command->arguments, environment)
                              : ENOMEM;
    free(environment);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

/* The finisher is made an orphan, so that the program never meets it among its children. */
static bool adopts_orphans(void)
{
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    return getpid() == 1 || is_subreaper;
}

bool finisher_start(const char *journal, struct error *err)
{
    if (adopts_orphans())
        return fail(err, "this process would become its parent");
    struct finisher_command command;
    pid_t child = 0;
    bool ok = finisher_command_init(&command, session_config()->format == FORMAT_CLP, err);
    if (ok) {
        int input = create_input(journal);
        int failure = input < 0 ? errno : spawn(&command, input, &child);
        ok = !failure || fail(err, "%s", strerror(failure));
    }
    if (ok)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    buffer_free(&command.search_path);
    return ok;
}
