/* Notices a field that a user named and no record has. */
#pragma once

#include "base/dictionary.h"
#include "trace/reader.h"

/* Start from all zeros. */
struct unseen_fields {
    ARRAY(struct span) names;
    struct dictionary present; /* names to suggest */
    uint64_t entry_count;
};

/* The name must outlive `unseen`. */
void unseen_fields_add(struct unseen_fields *unseen, struct span name);

static inline bool unseen_fields_remain(const struct unseen_fields *unseen)
{
    return unseen->names.count > 0;
}

/* Looks at the reader's current entry. */
void unseen_fields_see(struct unseen_fields *unseen, struct trace_reader *reader);

/* Warns of each name not seen, with the nearest that were. */
void unseen_fields_report(const struct unseen_fields *unseen, bool read_all,
                          const struct trace_reader_options *options);

void unseen_fields_free(struct unseen_fields *unseen);
