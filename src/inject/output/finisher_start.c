#include "inject/output/finisher_start.h"

#include "base/subprocess.h"
#include "inject/output/journal_layout.h"
#include "inject/process/log.h"
#include "run/finishers.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Unlike a pipe, such a lock is not kept alive by a forked child. It is also let go early in the
   process's end, so that the finisher works while the driver frees the GPU. */
static int create_ring(struct finisher *finisher)
{
    struct rlimit limit;
    errno = EFBIG; /* passing the limit would raise a signal */
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof *finisher->ring)
        return -1;

    int fd = memfd_create("cutracer-journal", MFD_CLOEXEC);
    void *memory = MAP_FAILED;
    if (fd >= 0 && ftruncate(fd, sizeof *finisher->ring) == 0 && lockf(fd, F_TLOCK, 0) == 0)
        memory = mmap(NULL, sizeof *finisher->ring, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) {
        close(fd);
        return -1;
    }
    finisher->ring = memory;
    return fd;
}

/* With every signal blocked, since one that ends the job must not end the finisher. */
static int spawn(int bell, int ring, pid_t *child)
{
    static const char in_library;
    Dl_info loader;
    Dl_info library;
    if (!dladdr((void *)_r_debug.r_ldbase, &loader) || !dladdr(&in_library, &library))
        return ENOENT;

    sigset_t all;
    posix_spawnattr_t attributes;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, bell, JOURNAL_BELL_FD);
    posix_spawn_file_actions_adddup2(&files, ring, JOURNAL_RING_FD);

    char *arguments[] = {(char *)loader.dli_fname, (char *)library.dli_fname, NULL};
    struct buffer path = {0};
    finisher_append_search_path(&path, session_config()->format == FORMAT_CLP);
    char **environment = path.failed ? NULL : subprocess_environment(buffer_string(&path));
    int failure =
        environment ? posix_spawn(child, arguments[0], &files, &attributes, arguments, environment)
                    : ENOMEM;
    free(environment);
    buffer_free(&path);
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

bool finisher_start(struct finisher *finisher, struct error *err)
{
    if (adopts_orphans())
        return fail(err, "this process would become its parent");
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(err, "%s", strerror(errno));

    const char *log = log_path() ? log_path() : "";
    send(ends[0], log, strlen(log) + 1, MSG_NOSIGNAL);
    pid_t child = 0;
    int ring = create_ring(finisher);
    int failure = ring < 0 ? errno : spawn(ends[1], ring, &child);
    close(ends[1]);
    if (!failure)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));

    char greeting;
    finisher->bell = ends[0];
    if (!failure && recv(finisher->bell, &greeting, 1, MSG_DONTWAIT) == 1)
        return true;
    close(finisher->bell);
    if (ring >= 0) {
        munmap(finisher->ring, sizeof *finisher->ring);
        close(ring);
    }
    return fail(err, "%s", failure ? strerror(failure) : "it did not start");
}
