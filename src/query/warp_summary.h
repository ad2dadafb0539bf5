/* Which warps finished, which were still running, and which were never seen. */
#pragma once

#include "base/array.h"
#include "base/dictionary.h"
#include "trace/reader.h"

/* Each warp's state so far. Start from all zeros. */
struct warp_census {
    struct dictionary pages;
    uint32_t last_page_number;
    uint8_t *last_page;
    uint64_t warp_count; /* by the metadata or the highest id, whichever says more */
};

/* Notes the reader's current entry. A warp is reported only if one of its records is `selected`,
   but it is judged by the last of them all. */
bool warp_census_add(struct warp_census *census, struct trace_reader *reader, bool selected,
                     struct error *err);

/* The same for a record's `warp` and `sass`, as JSON. */
bool warp_census_note(struct warp_census *census, struct span warp, struct span sass, bool selected,
                      struct error *err);
void warp_census_free(struct warp_census *census);

enum warp_class {
    WARPS_COMPLETED,
    WARPS_IN_PROGRESS,
    WARPS_MISSING,
    WARP_CLASS_COUNT,
};

struct warp_range {
    uint64_t first;
    uint64_t last;
};

struct warp_set {
    uint64_t count;
    double percentage;
    ARRAY(struct warp_range) ranges; /* in order */
};

struct warp_summary {
    uint64_t observed;
    struct warp_range ids;
    struct warp_set sets[WARP_CLASS_COUNT];
};

/* Free the summary even if these fail. */
bool warp_census_summarize(const struct warp_census *census, struct warp_summary *summary,
                           struct error *err);
bool warp_summary_read(const char *path, const struct trace_reader_options *options,
                       struct warp_summary *summary, struct error *err);
void warp_summary_free(struct warp_summary *summary);

void warp_summary_append_text(const struct warp_summary *summary, struct buffer *out);
void warp_summary_append_json(const struct warp_summary *summary, struct buffer *json);
