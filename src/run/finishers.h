/* A finisher is the injected library, run as a program by the dynamic loader. It writes what a
   traced process left in the journal whose path is on its stdin, and then deletes that. */
#pragma once

#include "base/messages.h"

#include <limits.h>

/* Between a journal's path and the cause. */
#define JOURNAL_UNFINISHED " has pending launches, which cannot be written: "

struct finisher_command {
    const char *arguments[3];
    char library[PATH_MAX];
    struct buffer search_path; /* PATH=..., with the programs that this process would find */
};

/* The caller frees `search_path`, whatever comes of it. */
bool finisher_command_init(struct finisher_command *command, bool needs_clp, struct error *err);

/* Sees to it that the processes that have ended in that very folder have all their files, and adds
   a message for each journal of which that cannot be said. An empty name stands for the working
   directory. Returns whether the folder gained files of launches meanwhile. */
bool finish_journals(const char *folder, struct messages *pending);

/* The same for the folder of a file that is named like a kernel's. False if launches stay pending.
 */
bool finish_journals_beside(const char *file, struct error *err);
