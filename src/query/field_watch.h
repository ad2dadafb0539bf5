/* Notices a field that a user named and no record has. */
#pragma once

#include "base/dictionary.h"
#include "trace/reader.h"

/* Start from all zeros. */
struct field_watch {
    ARRAY(struct span) unseen;
    struct dictionary present; /* names to suggest */
    uint64_t entry_count;
};

/* The name must outlive the watch. */
void field_watch_add(struct field_watch *watch, struct span name);

static inline bool field_watch_is_waiting(const struct field_watch *watch)
{
    return watch->unseen.count > 0;
}

/* Looks at the reader's current entry. */
void field_watch_see(struct field_watch *watch, struct trace_reader *reader);

/* Warns of each name not seen, with the nearest that were. */
void field_watch_report(const struct field_watch *watch, bool read_all,
                        const struct trace_reader_options *options);

void field_watch_free(struct field_watch *watch);
