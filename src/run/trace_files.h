/* The traces that a command's operands stand for, and what their manifests say of them. */
#pragma once

#include "run/run.h"
#include "trace/reader.h"

/* Start from all zeros, but for the first three. */
struct trace_files {
    bool wants_profiles; /* a folder stands for the reports of instr_profile instead */
    bool prefers_native; /* a trace that is named stands for the native one beside it */
    bool is_gate;        /* an empty folder, and a live process, are omissions */

    bool has_folder;
    struct dictionary listed;  /* by path, or by position unless `prefers_native` */
    struct run run;            /* what the folders among the operands hold */
    struct run_folder *latest; /* that of the last trace named, which the next may share */
};

/* `paths` ends with NULL. A folder stands for the launches in and below it, in order of name, one
   trace for each, and without the runs that were moved aside. */
bool trace_files_add(struct trace_files *files, char *const *paths, struct error *err);

/* Takes the path for a trace, even if it is a folder. */
bool trace_files_add_one(struct trace_files *files, const char *path, struct error *err);

size_t trace_files_count(const struct trace_files *files);
const char *trace_files_at(const struct trace_files *files, size_t number);

/* `options`, with what the manifest says of that trace. It lasts as long as `files`, and so may
   a reader from trace_files_open. */
struct trace_reader_options trace_files_options(const struct trace_files *files, size_t number,
                                                const struct trace_reader_options *options);

struct trace_reader *trace_files_open(const struct trace_files *files, size_t number,
                                      const struct trace_reader_options *options,
                                      struct error *err);

/* Whether a manifest says that the launch ended, with all its records written. */
bool trace_files_has_ended(const struct trace_files *files, size_t number);

/* Warns of files that were left out, and of what the runs were asked to trace and the traces do
   not hold. Returns whether there is any of the latter. */
bool trace_files_warn(const struct trace_files *files, const struct trace_reader_options *options);

void trace_files_free(struct trace_files *files);
