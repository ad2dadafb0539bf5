/* Writes a delay file that grows by one function at a time. */
#pragma once

#include "base/id_map.h"
#include "probes/delay/settings.h"
#include "trace/launch.h"

struct delay_dump {
    struct buffer text; /* the document, without its closing braces */
    struct id_map checksums;
    int saved; /* the file, open and locked; or -1 */
};

/* Notes this process's environment too. */
void delay_dump_init(struct delay_dump *dump, const struct delay_config *config);

/* `instructions` starts at the function's first. False if the dump has the function already. */
bool delay_dump_add(struct delay_dump *dump, const struct delay_entry *entry,
                    const struct trace_instruction *instructions);

/* Whether a process that is still running has saved its dump there. */
bool delay_dump_is_in_use(const char *path);

/* Returns once the whole file is on the disk. */
bool delay_dump_save(struct delay_dump *dump, const char *path, struct error *err);

/* Adds the member `timestamp`: the local time, as "2026-03-01T09:30:00.250". */
void delay_put_timestamp(struct buffer *json);
