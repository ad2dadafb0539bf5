#include "run/job.h"

#include "base/environment.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/json/writer.h"
#include "base/modes.h"
#include "base/threads.h"
#include "base/util.h"

#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define LINE_OPENING "INFO: Run "

enum {
    MAX_PROC_BYTES = 16 << 20,
    MAX_ANCESTORS = 256,
    FORKED_WITHOUT_EXEC = 0x40, /* the kernel's PF_FORKNOEXEC */
};

/* As proc(5) numbers those of /proc/PID/stat. */
enum stat_field {
    STAT_PID = 1,
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_GROUP = 5,
    STAT_FLAGS = 9,
    STAT_START_TIME = 22,
    STAT_IGNORED_SIGNALS = 33,
    STAT_FIELDS,
};

struct process {
    uint64_t stat[STAT_FIELDS];
};

static int number_in(const char *variable)
{
    const char *text = setting_getenv(variable);
    uint64_t number;
    bool is_number = text && span_number(span_of(text), 10, &number) && number <= INT_MAX;
    return is_number ? (int)number : NO_RANK;
}

static int launcher_rank(void)
{
    /* Inner launchers first: Slurm may start one torchrun on each node. */
    static const char *const variables[] = {
        "RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK",
    };
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        int rank = number_in(variables[i]);
        if (rank != NO_RANK)
            return rank;
    }
    /* Slurm numbers even the one task of an ordinary job. */
    return number_in("SLURM_NTASKS") == 1 ? NO_RANK : number_in("SLURM_PROCID");
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return fnv1a(hash, text ? text : "", text ? strlen(text) + 1 : 1);
}

static uint64_t hash_launcher(void)
{
    static const char *const variables[] = {
        "WORLD_SIZE",     "MASTER_PORT",          "TORCHELASTIC_RUN_ID", "SLURM_JOB_ID",
        "PMIX_NAMESPACE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE",
    };
    uint64_t hash = FNV_BASIS;
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        hash = hash_text(hash, setting_getenv(variables[i]));
    return hash;
}

static bool read_proc(uint64_t pid, const char *name, struct buffer *content)
{
    char path[64];
    struct error unused;
    snprintf(path, sizeof path, "/proc/%" PRIu64 "/%s", pid, name);
    return file_read(path, MAX_PROC_BYTES, content, &unused);
}

static bool proc_mentions(const struct process *process, const char *name, const char *text)
{
    struct buffer content = {0};
    bool mentions = read_proc(process->stat[STAT_PID], name, &content) &&
                    memmem(content.data, content.size, text, strlen(text));
    buffer_free(&content);
    return mentions;
}

static bool read_process(uint64_t pid, struct process *process)
{
    *process = (struct process){.stat[STAT_PID] = pid};
    struct buffer line = {0};
    /* The program's name comes in brackets, and may hold anything. */
    const char *name_end =
        read_proc(pid, "stat", &line) ? strrchr(buffer_string(&line), ')') : NULL;
    struct span rest = span_trim(span_of(name_end ? name_end + 1 : ""));
    struct span field;
    for (int at = STAT_STATE; at < STAT_FIELDS && span_take_item(&rest, ' ', &field); at++)
        span_number(field, 10, &process->stat[at]);
    buffer_free(&line);
    return name_end != NULL;
}

/* An interactive shell ignores Ctrl-Z, and gives each command a process group. */
static bool was_typed(const struct process *child, const struct process *parent)
{
    return parent->stat[STAT_IGNORED_SIGNALS] & BIT(SIGTSTP - 1) &&
           child->stat[STAT_GROUP] != parent->stat[STAT_GROUP];
}

/* /proc shows the environment that a program started with. One that sets the variable itself is
   known by its workers: forked ones, and those of Python's multiprocessing. */
static bool works_for(const struct process *child, const struct process *parent)
{
    return !was_typed(child, parent) &&
           (child->stat[STAT_FLAGS] & FORKED_WITHOUT_EXEC ||
            proc_mentions(parent, "environ", "CUDA_INJECTION64_PATH=") ||
            proc_mentions(child, "cmdline", "from multiprocessing."));
}

static uint64_t hash_process(uint64_t pid, uint64_t time)
{
    char host[HOST_NAME_MAX + 1];
    struct buffer boot = {0};
    struct error unused;
    file_read("/proc/sys/kernel/random/boot_id", MAX_PROC_BYTES, &boot, &unused);
    uint64_t hash = hash_text(FNV_BASIS, buffer_string(&boot));
    buffer_free(&boot);
    hash = hash_text(hash, gethostname(host, sizeof host) == 0 ? host : NULL);
    return hash_mix(hash_mix(hash ^ pid) ^ time);
}

uint64_t job_fresh_number(void)
{
    return hash_process((uint64_t)getpid(), epoch_now());
}

/* Of the oldest ancestor that was started under the tracer, or of this process. */
static uint64_t hash_first_process(void)
{
    struct process first;
    struct process parent;
    if (!read_process((uint64_t)getpid(), &first))
        return job_fresh_number();
    for (int i = 0; i < MAX_ANCESTORS && read_process(first.stat[STAT_PARENT], &parent) &&
                    works_for(&first, &parent);
         i++)
        first = parent;
    return hash_process(first.stat[STAT_PID], first.stat[STAT_START_TIME]);
}

struct job job_of_this_process(void)
{
    const char *name = setting_getenv(RUN_VARIABLE);
    int rank = launcher_rank();
    return (struct job){
        .origin = name ? hash_text(FNV_BASIS, name) : hash_first_process(),
        .launcher = rank == NO_RANK ? 0 : hash_launcher(),
        .start_ns = epoch_now(),
        .rank = rank,
    };
}

bool job_is_named(const struct job *job)
{
    const char *name = setting_getenv(RUN_VARIABLE);
    uint64_t origin;
    return name && (hash_text(FNV_BASIS, name) == job->origin ||
                    (span_number(span_of(name), 16, &origin) && origin == job->origin));
}

void rank_put(struct buffer *json, const char *key, int rank)
{
    if (rank == NO_RANK)
        json_put_null(json, key);
    else
        json_put_signed(json, key, rank);
}

void job_append_line(const struct job *job, struct buffer *lines)
{
    buffer_printf(lines, LINE_OPENING "%" PRIx64 "-%" PRIx64 "-%" PRIx64 "\n", job->origin,
                  job->launcher, job->start_ns);
}

bool job_parse_line(struct span line, struct job *job)
{
    return span_take(&line, LINE_OPENING) && span_take_number(&line, 16, &job->origin) &&
           span_take(&line, "-") && span_take_number(&line, 16, &job->launcher) &&
           span_take(&line, "-") && span_take_number(&line, 16, &job->start_ns);
}
