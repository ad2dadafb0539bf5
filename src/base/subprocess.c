/* The child reads and writes files in memory. A pipe could raise SIGPIPE in the host, and would
   never reach its end if the host forked while it was open. */
#include "base/subprocess.h"

#include "base/file.h"
#include "base/leftovers.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    POLL_MS = 5,
    OUTPUT_LIMIT = 1 << 30,
};

/* `name` may go on with "=" and a value. */
static bool is_setting(const char *entry, const char *name)
{
    size_t length = strcspn(name, "=");
    return strncmp(entry, name, length) == 0 && entry[length] == '=';
}

char **subprocess_environment(const char *variable)
{
    char **entries = environ;
    size_t count = 0;
    while (entries && entries[count])
        count++;

    char **kept = calloc(count + 2, sizeof *kept);
    size_t to = 0;
    if (kept && variable)
        kept[to++] = (char *)variable;
    for (size_t from = 0; kept && from < count && entries[from]; from++) {
        if (!is_setting(entries[from], "CUDA_INJECTION64_PATH") &&
            !is_setting(entries[from], "LD_PRELOAD") &&
            !(variable && is_setting(entries[from], variable)))
            kept[to++] = entries[from];
    }
    return kept;
}

/* In a process group of its own, the child survives a Ctrl-C that the host survives. */
static void set_attributes(posix_spawnattr_t *attributes)
{
    sigset_t signals;
    posix_spawnattr_init(attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(attributes, &signals);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                             POSIX_SPAWN_SETPGROUP);
}

static bool set_files(posix_spawn_file_actions_t *files, int input, int output)
{
    posix_spawn_file_actions_init(files);
    bool ok = posix_spawn_file_actions_adddup2(files, input, STDIN_FILENO) == 0 &&
              posix_spawn_file_actions_adddup2(files, output, STDOUT_FILENO) == 0 &&
              posix_spawn_file_actions_adddup2(files, output, STDERR_FILENO) == 0;
#if __GLIBC_PREREQ(2, 34)
    ok = ok && posix_spawn_file_actions_addclosefrom_np(files, STDERR_FILENO + 1) == 0;
#endif
    return ok;
}

static bool start(const struct subprocess *process, int input, int output, pid_t *child,
                  struct error *err)
{
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t files;
    set_attributes(&attributes);
    char **environment = subprocess_environment(process->variable);

    int failure = ENOMEM;
    if (set_files(&files, input, output) && environment)
        failure = posix_spawn(child, process->arguments[0], &files, &attributes,
                              (char *const *)process->arguments, environment);
    free(environment);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return failure == 0 || fail(err, "%s", strerror(failure));
}

static bool await(pid_t child, unsigned timeout_ms, int *status, struct error *err)
{
    int options = timeout_ms > 0 ? WNOHANG : 0;
    *status = SUBPROCESS_STATUS_LOST;
    for (unsigned waited = 0; TEMP_FAILURE_RETRY(waitpid(child, status, options)) == 0;
         waited += POLL_MS) {
        if (waited >= timeout_ms) {
            kill(-child, SIGKILL);
            TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
            return fail(err, "gave no answer within %u ms", timeout_ms);
        }
        struct timespec pause = {.tv_nsec = POLL_MS * 1000000L};
        TEMP_FAILURE_RETRY(nanosleep(&pause, &pause));
    }
    return true;
}

bool subprocess_run(struct subprocess *process, struct error *err)
{
    int input = memfd_create("input", MFD_CLOEXEC);
    int output = memfd_create("output", MFD_CLOEXEC);
    char output_path[32];
    snprintf(output_path, sizeof output_path, "/proc/self/fd/%d", output);

    pid_t child = 0;
    bool ok = input >= 0 && output >= 0 &&
              file_write_all(input, process->input, process->input_size) &&
              lseek(input, 0, SEEK_SET) == 0;
    if (!ok)
        error_set(err, "cannot pass it its input: %s", strerror(errno));
    ok = ok && start(process, input, output, &child, err);
    leftovers_set_writer(ok ? child : 0);
    ok = ok && await(child, process->timeout_ms, &process->status, err);
    leftovers_set_writer(0);
    ok = ok && file_read(output_path, OUTPUT_LIMIT, &process->printed, err);
    if (input >= 0)
        close(input);
    if (output >= 0)
        close(output);
    return ok;
}
