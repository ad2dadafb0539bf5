#include "run/job.h"

#include "base/environment.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/json/writer.h"
#include "base/modes.h"
#include "base/threads.h"
#include "base/util.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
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
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_MEMORY = 23,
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

/* The variables that a launcher sets. */
struct launcher {
    const char *rank;
    const char *world_size;
    const char *local_size; /* its ranks on this host */
};

static const struct launcher *find_launcher(void)
{
    /* Inner launchers first: Slurm may start one torchrun on each node. */
    static const struct launcher launchers[] = {
        {"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
        {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE"},
        {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
        {"PMIX_RANK", "SLURM_NTASKS", NULL},
    };
    static const struct launcher slurm = {"SLURM_PROCID", "SLURM_NTASKS", NULL};
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        if (number_in(launchers[i].rank) != NO_RANK)
            return &launchers[i];
    }
    /* Slurm numbers even the one task of an ordinary job. */
    return number_in(slurm.world_size) == 1 || number_in(slurm.rank) == NO_RANK ? NULL : &slurm;
}

static uint64_t size_in(const char *variable)
{
    int size = variable ? number_in(variable) : 0;
    return size > 0 ? (uint64_t)size : 0;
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

static uint64_t hash_boot(void)
{
    char host[HOST_NAME_MAX + 1];
    struct buffer boot = {0};
    struct error unused;
    file_read("/proc/sys/kernel/random/boot_id", MAX_PROC_BYTES, &boot, &unused);
    uint64_t hash = hash_text(FNV_BASIS, buffer_string(&boot));
    buffer_free(&boot);
    return hash_text(hash, gethostname(host, sizeof host) == 0 ? host : NULL);
}

static uint64_t hash_process(uint64_t pid, uint64_t time)
{
    return hash_mix(hash_mix(hash_boot() ^ pid) ^ time);
}

/* A container has pids of its own, and may count time from another start. */
static uint64_t hash_host(void)
{
    struct stat pids, clocks;
    if (stat("/proc/self/ns/pid", &pids) != 0)
        return 0;
    uint64_t hash = hash_mix(hash_boot() ^ pids.st_ino);
    return stat("/proc/self/ns/time", &clocks) == 0 ? hash_mix(hash ^ clocks.st_ino) : hash;
}

uint64_t job_fresh_number(void)
{
    return hash_process((uint64_t)getpid(), epoch_now());
}

/* Replaces a process by its oldest ancestor that was started under the tracer, if it has one. */
static void find_first_process(struct process *first)
{
    struct process parent;
    for (int i = 0; i < MAX_ANCESTORS && read_process(first->stat[STAT_PARENT], &parent) &&
                    works_for(first, &parent);
         i++)
        *first = parent;
}

/* A wrapper that traces one rank has the launcher's variables, and the launcher itself has not. */
static bool is_traced_launcher(const struct process *first, const struct launcher *launcher)
{
    return first->stat[STAT_PID] != (uint64_t)getpid() && size_in(launcher->local_size) > 0 &&
           proc_mentions(first, "environ", "CUDA_INJECTION64_PATH=") &&
           !proc_mentions(first, "environ", launcher->local_size);
}

struct job job_of_this_process(void)
{
    struct job job = {.start_ns = epoch_now(), .rank = NO_RANK, .pid = (uint64_t)getpid()};
    struct process first;
    if (read_process(job.pid, &first)) {
        job.host = hash_host();
        job.start_ticks = first.stat[STAT_START_TIME];
        find_first_process(&first);
        job.origin = hash_process(first.stat[STAT_PID], first.stat[STAT_START_TIME]);
    } else {
        job.origin = job_fresh_number();
    }

    const struct launcher *launcher = find_launcher();
    if (launcher) {
        job.rank = number_in(launcher->rank);
        job.launcher = hash_launcher();
        job.world_size = size_in(launcher->world_size);
    }
    if (launcher && is_traced_launcher(&first, launcher)) {
        job.starter = job.origin;
        job.local_size = size_in(launcher->local_size);
    }
    const char *name = setting_getenv(RUN_VARIABLE);
    if (name)
        job.origin = hash_text(FNV_BASIS, name);
    return job;
}

bool job_is_of_this_host(const struct job *job)
{
    return job->host != 0 && job->host == hash_host() && job->pid > 0 && job->pid <= INT_MAX;
}

bool job_has_ended(const struct job *job)
{
    struct process process;
    if (!read_process(job->pid, &process)) /* /proc may hide other users' */
        return kill((pid_t)job->pid, 0) != 0 && errno == ESRCH;
    bool is_zombie = process.stat[STAT_THREADS] <= 1 && process.stat[STAT_MEMORY] == 0;
    return is_zombie || process.stat[STAT_START_TIME] != job->start_ticks;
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

/* The numbers of the line, in hex with hyphens between them. */
static const size_t line_fields[] = {
    offsetof(struct job, origin),     offsetof(struct job, launcher),
    offsetof(struct job, start_ns),   offsetof(struct job, host),
    offsetof(struct job, pid),        offsetof(struct job, start_ticks),
    offsetof(struct job, world_size), offsetof(struct job, starter),
    offsetof(struct job, local_size),
};

void job_append_line(const struct job *job, struct buffer *lines)
{
    for (size_t i = 0; i < COUNT_OF(line_fields); i++)
        buffer_printf(lines, "%s%" PRIx64, i == 0 ? LINE_OPENING : "-",
                      *(const uint64_t *)((const char *)job + line_fields[i]));
    buffer_putc(lines, '\n');
}

bool job_parse_line(struct span line, struct job *job)
{
    size_t count = 0;
    while (count < COUNT_OF(line_fields) && span_take(&line, count == 0 ? LINE_OPENING : "-") &&
           span_take_number(&line, 16, (uint64_t *)((char *)job + line_fields[count])))
        count++;
    return count > 0;
}
