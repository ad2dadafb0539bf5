/* Which job a process belongs to. See "One run to a folder" in docs/reference/output-folder.md. */
#pragma once

#include "base/buffer.h"
#include "base/span.h"

/* Processes that have the same value are one run. */
#define RUN_VARIABLE "CUTRACER_RUN"

enum {
    NO_RANK = -1,
};

struct job {
    uint64_t origin;   /* stands for the command that started it on this host; 0 if unknown */
    uint64_t launcher; /* for what the launcher tells all ranks alike; 0 without a rank */
    uint64_t start_ns; /* since 1970, of this process; 0 if unknown */
    int rank;          /* under torchrun, MPI or Slurm; else NO_RANK */

    /* These are 0 if they are unknown. */
    uint64_t host; /* stands for all within which a pid and a start time name one process */
    uint64_t pid;
    uint64_t start_ticks;
    uint64_t world_size;
    uint64_t starter;    /* stands for a launcher that passed the tracer on to all of its ranks */
    uint64_t local_size; /* how many those are */
};

struct job job_of_this_process(void);

bool job_is_of_this_host(const struct job *job);

/* For a job of this host: whether its process is certainly gone. */
bool job_has_ended(const struct job *job);

/* Whether RUN_VARIABLE picks the job: by the value that it ran with, or by its origin in hex. */
bool job_is_named(const struct job *job);

/* A value for RUN_VARIABLE that no other run has. */
uint64_t job_fresh_number(void);

/* A JSON member, which is null for NO_RANK. */
void rank_put(struct buffer *json, const char *key, int rank);

/* The main log's line that names the job, with its newline. */
void job_append_line(const struct job *job, struct buffer *lines);

/* Sets all but `rank` if this is such a line. */
bool job_parse_line(struct span line, struct job *job);
