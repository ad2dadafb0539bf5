/* The child reads and writes files in memory. A pipe could raise SIGPIPE in the host, and would
   never reach its end if the host forked while it was open. */
#include "sass/nvdisasm.h"

#include "base/file.h"
#include "sass/tables/form.h"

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

static bool is_setting(const char *entry, const char *name)
{
    size_t length = strlen(name);
    return strncmp(entry, name, length) == 0 && entry[length] == '=';
}

/* The host's environment without what would load a tool, such as this one, into the child. */
static char **child_environment(void)
{
    char **entries = environ;
    size_t count = 0;
    while (entries && entries[count])
        count++;

    char **kept = calloc(count + 1, sizeof *kept);
    for (size_t from = 0, to = 0; kept && from < count && entries[from]; from++) {
        if (!is_setting(entries[from], "CUDA_INJECTION64_PATH") &&
            !is_setting(entries[from], "LD_PRELOAD"))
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

static bool start(const char *const arguments[], int input, int output, pid_t *child,
                  struct error *err)
{
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t files;
    set_attributes(&attributes);
    char **environment = child_environment();

    int failure = ENOMEM;
    if (set_files(&files, input, output) && environment)
        failure = posix_spawn(child, arguments[0], &files, &attributes, (char *const *)arguments,
                              environment);
    free(environment);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return failure == 0 || fail(err, "%s", strerror(failure));
}

/* A host that reaps children or ignores SIGCHLD takes the exit status, so only output is judged. */
static bool await(pid_t child, unsigned timeout_ms, struct error *err)
{
    for (unsigned waited = 0; waitpid(child, NULL, WNOHANG) == 0; waited += POLL_MS) {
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

static bool capture(const char *const arguments[], const void *bytes, size_t size,
                    unsigned timeout_ms, struct buffer *printed, struct error *err)
{
    int input = memfd_create("code", MFD_CLOEXEC);
    int output = memfd_create("listing", MFD_CLOEXEC);
    char output_path[32];
    snprintf(output_path, sizeof output_path, "/proc/self/fd/%d", output);

    pid_t child = 0;
    bool ok = (input >= 0 && output >= 0 && file_write_all(input, bytes, size)) ||
              fail(err, "cannot pass it the code: %s", strerror(errno));
    ok = ok && start(arguments, input, output, &child, err) && await(child, timeout_ms, err) &&
         file_read(output_path, OUTPUT_LIMIT, printed, err);
    if (input >= 0)
        close(input);
    if (output >= 0)
        close(output);
    return ok;
}

/* An instruction's line is its address in a comment, its text, and a semicolon. */
static bool take_instruction(const char *line, const char *end, size_t index, struct buffer *text)
{
    line += strspn(line, " \t");
    if (strncmp(line, "/*", 2) != 0)
        return false;
    char *rest = NULL;
    if (strtoull(line + 2, &rest, 16) != index * SASS_WORD_BYTES || rest > end ||
        strncmp(rest, "*/", 2) != 0)
        return false;

    const char *first = rest + 2 + strspn(rest + 2, " \t");
    const char *last = memrchr(first, ';', (size_t)(end - first));
    if (!last)
        return false;
    buffer_append(text, first, (size_t)(last + 1 - first));
    buffer_putc(text, '\n');
    return true;
}

static bool take_instructions(const char *printed, size_t count, struct buffer *text,
                              struct error *err)
{
    size_t taken = 0;
    for (const char *line = printed; *line && taken < count;) {
        const char *end = strchrnul(line, '\n');
        taken += take_instruction(line, end, taken, text);
        line = *end ? end + 1 : end;
    }
    if (taken == count)
        return true;
    if (taken == 0 && *printed && *printed != '\t')
        return fail(err, "%.*s", (int)strcspn(printed, "\n"), printed);
    return fail(err, "printed nothing for the instruction at 0x%zx", taken * SASS_WORD_BYTES);
}

bool nvdisasm_run(const char *program, unsigned timeout_ms, const struct sass_arch *arch,
                  const struct sass_word *code, size_t count, struct buffer *text,
                  struct error *err)
{
    const char *arguments[] = {program, "--binary", arch->nvdisasm_name, "/proc/self/fd/0", NULL};
    struct buffer printed = {0};
    bool ok = capture(arguments, code, count * sizeof *code, timeout_ms, &printed, err) &&
              take_instructions(buffer_string(&printed), count, text, err);
    buffer_free(&printed);
    return ok || fail_at(err, "%s", program);
}
