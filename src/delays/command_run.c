#include "delays/command_run.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* Time for a launcher to stop the workers that it keeps in other process groups. */
    GRACE_S = 2,
};

/* The command has a process group of its own, so that a time-out ends all of it. */
static int start(const struct command_run *run, const sigset_t *usual_mask, pid_t *child)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, usual_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (run->output_path) {
        posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, run->output_path,
                                         O_WRONLY | O_CREAT | O_TRUNC, 0666);
        posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    }
    fflush(stdout);
    int failure = posix_spawnp(child, run->words[0], &files, &attributes, run->words, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

/* Returns SIGCHLD once the child has ended, SIGALRM at the limit, or a signal that we were sent.
   The child is left unreaped, so that its group's number cannot be reused. */
static int await(pid_t child, const sigset_t *signals, unsigned seconds)
{
    int number = SIGCHLD;
    siginfo_t ended = {0};
    alarm(seconds);
    while (number == SIGCHLD &&
           waitid(P_PID, (id_t)child, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && !ended.si_pid)
        sigwait(signals, &number);

    sigset_t late;
    alarm(0);
    sigemptyset(&late);
    sigaddset(&late, SIGALRM);
    sigtimedwait(&late, NULL, &(struct timespec){0});
    return number;
}

static bool finish(pid_t child, const sigset_t *signals, unsigned timeout_s,
                   struct run_result *result, struct error *err)
{
    int cause = await(child, signals, timeout_s);
    if (cause != SIGCHLD) {
        kill(-child, SIGTERM);
        await(child, signals, GRACE_S);
    }
    int status = 0;
    kill(-child, SIGKILL);
    waitpid(child, &status, 0);

    if (cause == SIGALRM)
        *result = (struct run_result){RUN_TIMED_OUT, (int)timeout_s};
    else if (WIFSIGNALED(status))
        *result = (struct run_result){RUN_KILLED, WTERMSIG(status)};
    else
        *result = (struct run_result){RUN_EXITED, WEXITSTATUS(status)};
    return cause == SIGCHLD || cause == SIGALRM || fail(err, "interrupted");
}

/* A signal that was ignored when we started, as under nohup, stays ignored. */
static void add_unless_ignored(sigset_t *signals, int number)
{
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
        sigaddset(signals, number);
}

bool command_run(const struct command_run *run, struct run_result *result, struct error *err)
{
    sigset_t signals;
    sigset_t usual_mask;
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGALRM);
    add_unless_ignored(&signals, SIGINT);
    add_unless_ignored(&signals, SIGTERM);
    add_unless_ignored(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, &usual_mask);

    pid_t child;
    int failure = start(run, &usual_mask, &child);
    bool ok = failure ? fail(err, "cannot run %s: %s", run->words[0], strerror(failure))
                      : finish(child, &signals, run->timeout_s, result, err);
    sigprocmask(SIG_SETMASK, &usual_mask, NULL);
    return ok;
}

struct run_phrase run_describe(struct run_result result)
{
    struct run_phrase phrase;
    if (result.ending == RUN_TIMED_OUT)
        snprintf(phrase.text, sizeof phrase.text, "timed out after %d s", result.number);
    else if (result.ending == RUN_KILLED)
        snprintf(phrase.text, sizeof phrase.text, "was killed by signal %d (%s)", result.number,
                 strsignal(result.number));
    else
        snprintf(phrase.text, sizeof phrase.text, "exited with status %d", result.number);
    return phrase;
}
