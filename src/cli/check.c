/* `cutracer check`: runs a job under the checks, and reports on it however it ends. */
#include "base/file.h"
#include "base/util.h"
#include "cli/environment.h"
#include "cli/reporting.h"
#include "run/job.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECKS_VARIABLE "CUTRACER_CHECKS"
#define FOLDER_VARIABLE "CUTRACER_OUTPUT_DIR"
#define DEFAULT_FOLDER "cutracer-check"

/* Leaves `*checks` alone if the flag is not given. */
static bool read_checks(const struct arguments *args, const char *flag, uint32_t *checks,
                        struct error *err)
{
    uint32_t named = 0;
    int position = 0;
    for (const char *list; (list = argument_each(args, flag, &position)); *checks = named) {
        struct config parsed;
        if (!setting_parse(setting_find(CHECKS_VARIABLE), list, &parsed, err))
            return fail_at(err, "--%s", flag);
        named |= parsed.checks;
    }
    return true;
}

static bool choose_checks(const struct arguments *args, struct error *err)
{
    uint32_t only = BIT(RUN_CHECKS) - 1, skipped = 0;
    if (!read_checks(args, "only", &only, err) || !read_checks(args, "skip", &skipped, err))
        return false;
    struct buffer list = {0};
    for (enum run_check check = 0; check < RUN_CHECKS; check++) {
        if (only & ~skipped & BIT(check))
            buffer_printf(&list, "%s%s", list.size > 0 ? "," : "", run_check_names[check]);
    }
    bool ok = list.size > 0 ? environment_set(CHECKS_VARIABLE, buffer_string(&list), err)
                            : fail(err, "--only and --skip leave no check");
    buffer_free(&list);
    return ok;
}

/* The values of a repeated flag are joined into one list. */
static bool pass_on(const struct arguments *args, const char *variable, struct error *err)
{
    const struct setting *setting = setting_find(variable);
    struct buffer list = {0};
    int position = 0;
    for (const char *value; (value = argument_each(args, setting->flag, &position));)
        buffer_printf(&list, "%s%s", list.size > 0 ? "," : "", value);
    bool ok = !argument_given(args, setting->flag) ||
              environment_apply(setting, buffer_string(&list), err) ||
              fail_at(err, "--%s", setting->flag);
    buffer_free(&list);
    return ok;
}

static bool apply_flags(const struct arguments *args, const char *folder, struct error *err)
{
    return choose_checks(args, err) && pass_on(args, "KERNEL_FILTERS", err) &&
           pass_on(args, "CUTRACER_EXCLUDE", err) &&
           pass_on(args, "CUTRACER_KERNEL_TIMEOUT_S", err) &&
           (!argument_given(args, "thorough") || environment_set("CUTRACER_THOROUGH", "1", err)) &&
           (*folder || fail(err, "--output needs a folder's name")) &&
           environment_apply(setting_find(FOLDER_VARIABLE), folder, err) && environment_check(err);
}

/* Returns an error number. The job is killed if we are, since SIGKILL cannot be passed on. */
static int start_job(char *const *words, const sigset_t *mask, pid_t *child)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    *child = fork();
    int failure = *child < 0 ? errno : 0;
    if (*child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(words[0], words);
        failure = errno;
        file_write_all(ends[1], &failure, sizeof failure);
        _exit(EXIT_CANNOT_RUN);
    }
    close(ends[1]);
    if (*child > 0 && read(ends[0], &failure, sizeof failure) > 0)
        waitpid(*child, NULL, 0);
    close(ends[0]);
    return failure;
}

/* A terminal sends its signals to the job as well. Those of a process are passed on. */
static int await_job(pid_t child, const sigset_t *signals)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t sent;
        if (sigwaitinfo(signals, &sent) > 0 && sent.si_signo != SIGCHLD && sent.si_code <= 0)
            kill(child, sent.si_signo);
    }
    if (WIFSIGNALED(status))
        fprintf(stderr, "cutracer: the program was killed by signal %d (%s)\n", WTERMSIG(status),
                strsignal(WTERMSIG(status)));
    return WIFSIGNALED(status) ? EXIT_AFTER_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

/* The job shares our terminal and process group. The signals stay blocked, so that a second one
   cannot cost the report. False if it does not start. */
static bool run_job(char *const *words, int *status, struct error *err)
{
    static const int awaited[] = {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
    sigset_t signals, usual_mask;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(awaited); i++)
        sigaddset(&signals, awaited[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &usual_mask);

    pid_t child = 0;
    int failure = start_job(words, &usual_mask, &child);
    *status = !failure            ? await_job(child, &signals)
              : failure == ENOENT ? EXIT_NOT_FOUND
                                  : EXIT_CANNOT_RUN;
    /* Whatever read the job's output may have ended with it. */
    signal(SIGPIPE, SIG_IGN);
    return !failure || fail(err, "cannot run %s: %s", words[0], strerror(failure));
}

/* The summary goes to stderr, as stdout belongs to the program. */
static int check_job(const struct arguments *args, struct reporting *reporting, const char *folder,
                     struct error *err)
{
    if (!environment_inject(argument_text(args, "cutracer-so"), err) ||
        !file_make_folders(folder, err) ||
        (!setting_getenv(RUN_VARIABLE) && !environment_begin_run(err)))
        return EXIT_ERROR;
    environment_clear_earlier_run(false);
    int status;
    if (!run_job(args->operands, &status, err))
        return status;
    int verdict = reporting_run(reporting, folder, folder, stderr, err);
    return status != 0 ? status : verdict;
}

static int run_check(const struct arguments *args, struct error *err)
{
    const char *folder = argument_text(args, "output");
    if (!folder)
        folder = setting_getenv(FOLDER_VARIABLE) ? setting_getenv(FOLDER_VARIABLE) : DEFAULT_FOLDER;
    struct reporting reporting;
    int status = reporting_open(&reporting, args, err) && apply_flags(args, folder, err)
                     ? check_job(args, &reporting, folder, err)
                     : EXIT_USAGE;
    reporting_close(&reporting);
    return status;
}

static const struct flag flags[] = {
    {"output", 'o', .alias = "output-dir", .value = "DIR",
     .help = "The folder for the report and the run's files (default: " DEFAULT_FOLDER ")"},
    {"only", .value = "CHECKS", .suggestions = run_check_names, .repeatable = true,
     .help = "Run only these, of: nan, race, hang, fault, memory"},
    {"skip", .value = "CHECKS", .suggestions = run_check_names, .repeatable = true,
     .help = "Run all but these"},
    {"kernel-filters", 'k', .value = "TEXTS", .repeatable = true,
     .help = "Check only kernels whose name contains one of these"},
    {"exclude", .value = "TEXTS", .repeatable = true,
     .help = "Leave out kernels whose name contains one of these"},
    {"thorough", .help = "Run every check on every block of every launch, which is far slower"},
    {"kernel-timeout-s", .value = "SECONDS", .help = "End a process when a launch has run so long"},
    REPORTING_FLAGS,
    {"cutracer-so", .value = "FILE", .is_input = true,
     .help = "The library to inject, in place of the installed one"},
    {0},
};

const struct command check_command = {
    .name = "check",
    .summary = "Run a program, and report its kernels' NaNs, overruns, races, hangs and faults",
    .description =
        "Launches are tested for NaNs and stray accesses, and explained if they hang or fault. "
        "The first ones of each kernel and shape are also checked for races; of a large one, only "
        "a sample of the blocks is. However the program ends, a summary goes to standard error, "
        "and "
        "report.json, report.sarif and report.html to the folder.\n"
        "The exit status is the program's own if that is not 0. Otherwise it is 1 for an error, "
        "3 if nothing was checked, and else 0.",
    .examples =
        (const struct example[]){
            {"Check a training job", "cutracer check -- python train.py"},
            {"Look for races in all launches of one kernel",
             "cutracer check --only race --thorough -k attention -- ./app"},
            {0},
        },
    .flags = flags,
    .operands = "-- COMMAND...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .flags_come_first = true,
    .run = run_check,
};
